//! Puts arguments into a request, where each stays one value and can reach no other part.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use remit_domain::{Endpoint, HttpTool, as_text};
use remit_kernel::ToolAct;
use reqwest::{
    Method, RequestBuilder,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde_json::{Map, Value};
use url::Url;

const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Draft {
    pub(super) method: Method,
    pub(super) url: Url,
    headers: HeaderMap,
    body: Option<Value>,
    is_form: bool,
}

pub(super) fn probe(url: &Endpoint, act: &ToolAct) -> Draft {
    Draft {
        method: Method::POST,
        url: url.url().clone(),
        headers: HeaderMap::new(),
        body: Some(act.arguments.clone().into()),
        is_form: false,
    }
}

pub(super) fn call(http: &HttpTool, arguments: &Map<String, Value>) -> Result<Draft, String> {
    let mut url = http.url.url().clone();
    if let Some(template) = &http.path {
        let path = template.fill(arguments, |text| utf8_percent_encode(text, IN_SEGMENT).to_string());
        let path = path.ok_or("an argument of the path is missing")?;
        let is_blank =
            |name| arguments.get(name).is_some_and(|value| *value == "" || value.as_array().is_some_and(Vec::is_empty));
        if template.arguments().any(is_blank) || path.split('/').any(|segment| segment == "." || segment == "..") {
            return Err("an argument of the path may not be empty, `.` or `..`".into());
        }
        url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), path.trim_start_matches('/')));
    }
    for (key, template) in &http.query {
        let values = match template.lone_argument().and_then(|name| arguments.get(name)?.as_array()) {
            Some(items) => items.iter().map(as_text).collect(),
            None => Vec::from_iter(template.fill(arguments, str::to_owned)),
        };
        values.iter().for_each(|value| _ = url.query_pairs_mut().append_pair(key, value));
    }
    let mut headers = HeaderMap::new();
    for (name, template) in &http.headers {
        let Some(value) = template.fill(arguments, str::to_owned) else { continue };
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        headers.extend([header
            .ok_or_else(|| format!("the header `{name}` may not hold a line end or another control character"))?]);
    }
    let method = http.method.as_str().parse().map_err(|_| "its method is not known")?;
    Ok(Draft { method, url, headers, body: http.body_of(arguments), is_form: http.form })
}

impl Draft {
    pub(super) fn fill(self, request: RequestBuilder) -> RequestBuilder {
        let request = request.headers(self.headers);
        match self.body {
            // Some servers refuse such a request unless it says that it is empty.
            None if ["POST", "PUT", "PATCH"].contains(&self.method.as_str()) => request.header("content-length", 0),
            None => request,
            Some(Value::Object(fields)) if self.is_form => {
                let pairs = fields.iter().filter(|(_, value)| !value.is_null()).flat_map(|(key, value)| {
                    value
                        .as_array()
                        .map_or(std::slice::from_ref(value), Vec::as_slice)
                        .iter()
                        .map(move |item| (key, as_text(item)))
                });
                request.form(&pairs.collect::<Vec<_>>())
            }
            Some(body) => request.json(&body),
        }
    }
}
