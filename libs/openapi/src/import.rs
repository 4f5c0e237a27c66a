//! Goes through a document's operations, and makes a tool or a reason of each.

use serde_json::Value;

use crate::{
    budget::Budget,
    document::Document,
    limits,
    names::{self, Distinct},
    operation::{self, Operation},
    servers::Servers,
    tool::Tool,
};

#[derive(Debug, Default)]
pub struct Options {
    /// Replaces every server. If it has no path, that of a relative server is kept.
    pub base_url: Option<String>,
    /// Goes before each tool's name, with `_` between unless it ends in `_` or `-`.
    pub prefix: Option<String>,
    /// Operation ids or tags. None means all.
    pub only: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub tools: Vec<Value>,
    /// Operations that got no tool, and optional inputs that a tool lacks, each with the reason.
    pub skipped: Vec<String>,
}

pub fn import(document: &Value, options: &Options) -> Result<Imported, String> {
    let document = Document::new(document)?;
    let servers = Servers::new(&document, options.base_url.as_deref())?;
    let prefix = names::prefix(options.prefix.as_deref())?;
    let (mut imported, mut names, mut work) = (Imported::default(), Distinct::default(), 0);
    for operation in chosen(operation::all(&document, &mut imported.skipped)?, &options.only)? {
        // Without the document's own server, there is no point in going on.
        let url = match servers.own(&operation) {
            Some(url) => url,
            None => Ok(servers.shared()?),
        };
        let mut budget = Budget::default();
        match url.and_then(|url| Tool::new(&document, &operation, url, &mut budget)) {
            Ok(tool) => {
                imported.skipped.extend(tool.left_out.iter().map(|reason| format!("{operation}: {reason}")));
                imported.tools.push(tool.into_json(names.claim(names::tool(&prefix, &operation)), &operation));
            }
            Err(reason) => imported.skipped.push(format!("{operation}: {reason}")),
        }
        work += budget.spent;
        if work > limits::DOCUMENT_WORK {
            return Err("with its references written out, the document is too large; choose fewer operations".into());
        }
    }
    Ok(imported)
}

fn chosen<'a>(mut operations: Vec<Operation<'a>>, only: &[String]) -> Result<Vec<Operation<'a>>, String> {
    if let Some(label) = only.iter().find(|label| !operations.iter().any(|operation| operation.is_called(label))) {
        return Err(format!("no operation has the id or the tag `{label}`"));
    }
    operations.retain(|operation| only.is_empty() || only.iter().any(|label| operation.is_called(label)));
    Ok(operations)
}
