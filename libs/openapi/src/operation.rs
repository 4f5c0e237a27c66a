//! A method on a path.

use std::fmt;

use serde_json::Value;

use crate::{
    budget::Budget,
    document::{Document, items},
    limits,
};

const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];

pub(crate) struct Operation<'a> {
    /// In upper case.
    pub(crate) method: String,
    pub(crate) path: &'a str,
    pub(crate) own: &'a Value,
    /// What the path's operations share.
    pub(crate) shared: &'a Value,
}

pub(crate) fn all<'a>(document: &Document<'a>, skipped: &mut Vec<String>) -> Result<Vec<Operation<'a>>, String> {
    let paths = document.root["paths"].as_object().ok_or("the document has no `paths`")?;
    let mut operations = Vec::new();
    for (path, item) in paths.iter().filter(|(path, _)| !path.starts_with("x-")) {
        match document.follow(item, &mut Budget::default()) {
            Ok(shared) if shared.is_object() => operations.extend(METHODS.iter().filter_map(|method| {
                Some(Operation { method: method.to_ascii_uppercase(), path, own: shared.get(method)?, shared })
            })),
            Ok(_) => skipped.push(format!("{path}: the path item is not an object")),
            Err(reason) => skipped.push(format!("{path}: {reason}")),
        }
    }
    match operations.len() {
        0 if skipped.is_empty() => Err("the document has no operations".into()),
        0..=limits::OPERATIONS => Ok(operations),
        _ => Err(format!("the document has more than {} operations", limits::OPERATIONS)),
    }
}

impl Operation<'_> {
    pub(crate) fn id(&self) -> Option<&str> {
        self.own["operationId"].as_str()
    }

    pub(crate) fn is_called(&self, label: &str) -> bool {
        self.id() == Some(label) || items(&self.own["tags"]).iter().any(|tag| tag == label)
    }

    pub(crate) fn only_reads(&self) -> bool {
        matches!(&*self.method, "GET" | "HEAD")
    }

    /// Unless a tool says otherwise, these send the arguments that no template uses.
    pub(crate) fn sends_the_rest(&self) -> bool {
        matches!(&*self.method, "POST" | "PUT" | "PATCH")
    }

    pub(crate) fn description(&self) -> String {
        let texts = |from: &Value| {
            let texts = ["summary", "description"].iter().filter_map(|key| from[key].as_str());
            let mut texts: Vec<_> = texts.map(shortened).filter(|text| !text.is_empty()).collect();
            texts.dedup();
            (!texts.is_empty()).then(|| texts.join("\n\n"))
        };
        let text = texts(self.own).or_else(|| texts(self.shared)).unwrap_or_else(|| self.to_string());
        shortened(&if self.own["deprecated"] == true { format!("Deprecated. {text}") } else { text })
    }
}

impl fmt::Display for Operation<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.method, self.path)
    }
}

/// A description goes into every prompt.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(limits::DESCRIPTION_LETTERS - 1) {
        Some((end, _)) => format!("{}…", text[..end].trim()),
        None => text.trim().to_owned(),
    }
}
