//! The URL that an operation's path goes after.

use serde_json::Value;

use crate::{
    document::{Document, items},
    operation::Operation,
};

const MOST_BYTES: usize = 2_000;

pub(crate) struct Servers<'a> {
    base_url: Option<String>,
    document: &'a Document<'a>,
}

impl<'a> Servers<'a> {
    pub(crate) fn new(document: &'a Document<'a>, base_url: Option<&str>) -> Result<Self, String> {
        let base_url = base_url.map(checked).transpose().map_err(|reason| format!("the base URL {reason}"))?;
        Ok(Self { base_url, document })
    }

    pub(crate) fn own(&self, operation: &Operation<'_>) -> Option<Result<String, String>> {
        let server = operation.own["servers"].get(0).or(operation.shared["servers"].get(0))?;
        Some(self.settle(filled(server)))
    }

    pub(crate) fn shared(&self) -> Result<String, String> {
        let root = self.document.root;
        self.settle(if self.document.is_swagger { Ok(swagger(root)) } else { filled(&root["servers"][0]) })
    }

    fn settle(&self, server: Result<String, String>) -> Result<String, String> {
        let is_relative = |url: &str| !url.contains("//");
        let url = match (&self.base_url, server) {
            (Some(base), Ok(path)) if is_relative(&path) && base.matches('/').count() == 2 => {
                checked(&format!("{base}/{}", path.trim_start_matches(['.', '/'])))
            }
            (Some(base), _) => Ok(base.clone()),
            (None, Ok(url)) if url.is_empty() => Err("is missing".into()),
            (None, Ok(url)) if is_relative(&url) => Err(format!("`{url}` is relative")),
            (None, url) => url.and_then(|url| checked(&url)),
        };
        url.map_err(|reason| format!("the server {reason}; give a base URL"))
    }
}

/// The server's URL, with the default of each variable.
fn filled(server: &Value) -> Result<String, String> {
    let template = server["url"].as_str().unwrap_or_default();
    let (mut url, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{')
        && let Some((name, after)) = after.split_once('}')
        && url.len() + rest.len() <= MOST_BYTES
    {
        url.push_str(before);
        match &server["variables"][name]["default"] {
            Value::String(text) => url.push_str(text),
            Value::Number(number) => url.push_str(&number.to_string()),
            _ => return Err(format!("`{template}` has no default for `{name}`")),
        }
        rest = after;
    }
    if url.len() + rest.len() > MOST_BYTES { Err("is too long".into()) } else { Ok(url + rest) }
}

fn swagger(root: &Value) -> String {
    let path = root["basePath"].as_str().unwrap_or_default();
    let Some(host) = root["host"].as_str() else { return path.to_owned() };
    let offers = |scheme: &str| items(&root["schemes"]).iter().any(|offered| offered == scheme);
    let scheme = if offers("http") && !offers("https") { "http" } else { "https" };
    format!("{scheme}://{host}/{}", path.trim_start_matches('/'))
}

/// Without a slash at the end, as every path has one at its start.
fn checked(url: &str) -> Result<String, String> {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
    let host = rest.and_then(|rest| rest.split('/').next()).unwrap_or_default();
    if url.len() > MOST_BYTES {
        Err("is too long".into())
    } else if host.contains('@') {
        // It may be a password, so it is not repeated.
        Err("has a user's name in it".into())
    } else if host.is_empty() || url.contains(|letter: char| letter.is_whitespace() || "{}?#\\".contains(letter)) {
        Err(format!("`{url}` is not a plain http or https URL"))
    } else {
        Ok(url.trim_end_matches('/').to_owned())
    }
}
