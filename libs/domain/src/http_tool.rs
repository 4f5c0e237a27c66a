//! How a call's arguments become an HTTP request.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    Endpoint,
    json::{is_default, or_empty},
};

words! {
    #[derive(Default)]
    HttpMethod { Get = "GET", Head = "HEAD", #[default] Post = "POST", Put = "PUT", Patch = "PATCH", Delete = "DELETE" }
}

/// With only a `url`, the arguments are posted to it as a JSON body.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpTool {
    pub url: Endpoint,
    #[serde(default, skip_serializing_if = "is_default")]
    pub method: HttpMethod,
    /// Added to the URL's own. An argument stays within one segment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<Template>,
    /// One whose argument is absent is left out. An array repeats the key.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub query: BTreeMap<String, Template>,
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, Template>,
    /// `{name}` for one argument, or empty for no body. By default, POST, PUT and PATCH send those that no template uses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Template>,
    /// Sends the body as a form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub form: bool,
    /// It may answer 202, and post its result to `/v1/callbacks` later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callback: bool,
    /// Is asked whether a call that got no answer took effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub probe: Option<Endpoint>,
}

impl HttpTool {
    /// Those of the path, the query and the headers.
    pub fn placed_arguments(&self) -> BTreeSet<&str> {
        self.path.iter().chain(self.query.values()).chain(self.headers.values()).flat_map(Template::arguments).collect()
    }

    pub fn body_of(&self, arguments: &Map<String, Value>) -> Option<Value> {
        match (&self.body, self.method) {
            (Some(body), _) => arguments.get(body.arguments().next()?).cloned(),
            (None, HttpMethod::Get | HttpMethod::Head | HttpMethod::Delete) => None,
            (None, HttpMethod::Post | HttpMethod::Put | HttpMethod::Patch) => {
                let (placed, mut rest) = (self.placed_arguments(), arguments.clone());
                rest.retain(|name, _| !placed.contains(name.as_str()));
                Some(rest.into())
            }
        }
    }
}

/// Text in which `{name}` stands for an argument, and `{name,}` for an array's items with commas between.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Template(pub String);

enum Piece<'a> {
    Text(&'a str),
    Argument(&'a str),
}

impl Template {
    fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let mut rest = self.0.as_str();
        std::iter::from_fn(move || {
            let is_name = |name: &str| {
                !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_-,".contains(letter))
            };
            if let Some((name, after)) =
                rest.strip_prefix('{').and_then(|open| open.split_once('}')).filter(|(name, _)| is_name(name))
            {
                rest = after;
                return Some(Piece::Argument(name.trim_end_matches(',')));
            }
            let first = rest.chars().next()?.len_utf8();
            let text;
            (text, rest) = rest.split_at(rest[first..].find('{').map_or(rest.len(), |next| first + next));
            Some(Piece::Text(text))
        })
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.pieces().filter_map(|piece| if let Piece::Argument(name) = piece { Some(name) } else { None })
    }

    /// The argument, if the template is that and nothing else.
    pub fn lone_argument(&self) -> Option<&str> {
        self.arguments().next().filter(|name| self.0.len() == name.len() + 2)
    }

    /// `None` if an argument is absent or null.
    pub fn fill(&self, arguments: &Map<String, Value>, escape: impl Fn(&str) -> String) -> Option<String> {
        let fill = |piece| match piece {
            Piece::Text(text) => Some(text.to_owned()),
            Piece::Argument(name) => match arguments.get(name)? {
                Value::Null => None,
                Value::Array(items) => {
                    Some(items.iter().map(|item| escape(&as_text(item))).collect::<Vec<_>>().join(","))
                }
                value => Some(escape(&as_text(value))),
            },
        };
        self.pieces().map(fill).collect()
    }
}

/// A string without its quotes, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Whether a gateway that answers with this status has passed the request on, and has had no answer that it could use.
/// 520 and 524 are Cloudflare's, which stands before many providers.
pub fn is_unanswered(status: u16) -> bool {
    matches!(status, 502 | 504 | 520 | 524)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_argument_is_filled_in_once_and_other_braces_stay() {
        let arguments = json!({"a": "{b}", "b": [1, "é"], "c": null}).as_object().unwrap().clone();
        let fill = |text: &str| Template(text.into()).fill(&arguments, str::to_uppercase);
        assert_eq!(fill(r#"é/{a}/{b,}{"x": {}}{"#).unwrap(), r#"é/{B}/1,É{"x": {}}{"#);
        assert_eq!([fill("{c}"), fill("x{d}")], [None, None]);
    }
}
