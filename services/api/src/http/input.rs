//! Extractors whose refusals are problems that name the cause.

use std::{
    future::{Ready, ready},
    str::FromStr,
};

use actix_web::{
    FromRequest, HttpMessage, HttpRequest,
    dev::Payload,
    http::header::CONTENT_LENGTH,
    web::{Bytes, BytesMut},
};
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use remit_domain::{Invalid, json::Unambiguous, limits};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Problem, Result, typed};

/// A request's body, up to the limit.
pub(crate) struct Body(pub(crate) Bytes);

impl Body {
    /// The middleware does this before it looks up the caller's rights. Otherwise a caller could hold back the body,
    /// and act later with rights that had since been taken away.
    pub(crate) async fn read(request: &HttpRequest, mut payload: Payload) -> Result<Self> {
        let declared = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let most = match request.path() {
            "/v1/files" => limits::FILE_BYTES,
            path if path.starts_with("/v1/events/") => limits::EVENT_BYTES,
            _ => limits::BODY_BYTES,
        };
        let too_large = || Problem::too_large(format!("The body is over the limit of {most} bytes."));
        let within_limit = |bytes: usize| (bytes <= most).then_some(()).ok_or_else(too_large);
        within_limit(declared.unwrap_or(0))?;
        let mut body = BytesMut::new();
        while let Some(chunk) = payload.next().await {
            body.extend_from_slice(
                &chunk
                    .map_err(|error| Problem::malformed("incomplete_body", format!("The body broke off: {error}.")))?,
            );
            within_limit(body.len())?;
        }
        Ok(Self(body.freeze()))
    }
}

impl FromRequest for Body {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(request.extensions_mut().remove().ok_or_else(|| Problem::internal("a route's body was not read")))
    }
}

/// A JSON object, whatever the `Content-Type` says.
pub(crate) struct Json<T> {
    pub(crate) value: T,
    document: Value,
}

impl<T: DeserializeOwned> Json<T> {
    pub(crate) fn parse(Body(body): Body) -> Result<Self> {
        let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        let malformed = |cause: &dyn std::fmt::Display| {
            Problem::malformed("malformed_json", format!("The body is not a JSON object: {cause}."))
        };
        let Unambiguous(document) = serde_json::from_slice(text).map_err(|error| malformed(&error))?;
        if !document.is_object() {
            return Err(malformed(&"it does not start with `{`"));
        }
        let value = typed(&document).map_err(Problem::invalid_body)?;
        Ok(Self { value, document })
    }

    /// The same for two bodies that differ only in spacing or in the order of keys.
    pub(crate) fn canonical(&self) -> Vec<u8> {
        let mut document = self.document.clone();
        document.sort_all_objects();
        document.to_string().into_bytes()
    }
}

impl<T: DeserializeOwned> FromRequest for Json<T> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        ready(Body::from_request(request, payload).into_inner().and_then(Self::parse))
    }
}

/// The query string. A parameter with an empty value counts as absent.
pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequest for Query<T> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let given: Vec<&str> =
            request.query_string().split('&').filter(|pair| pair.find('=') != pair.len().checked_sub(1)).collect();
        let given = given.join("&");
        let parsed = typed(serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(given.as_bytes())));
        ready(parsed.map(Self).map_err(|fault| {
            Problem::malformed("invalid_query", format!("In the query, {fault}")).at(None, fault.key())
        }))
    }
}

/// The route's first variable, or the one at `PLACE`. Nothing exists under a malformed id or name.
pub(crate) struct Path<T, const PLACE: usize = 0>(pub(crate) T);

impl<T: FromStr<Err = Invalid>, const PLACE: usize> FromRequest for Path<T, PLACE> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        // The router has decoded all but `%`, `/` and `+`.
        let text = percent_decode_str(request.match_info().iter().nth(PLACE).map_or("", |(_, value)| value))
            .decode_utf8_lossy();
        ready(text.parse().map(Self).map_err(|error| Problem::not_found(format!("In the path, {error}."))))
    }
}

/// A short text that a person adds, such as a comment. An empty one is none.
pub(crate) fn note<'a>(key: &str, text: Option<&'a str>) -> Result<Option<&'a str>> {
    if text.is_some_and(|text| text.len() > limits::COMMENT_BYTES || text.contains('\0')) {
        let rule = format!("expected up to {} bytes, with no NUL", limits::COMMENT_BYTES);
        return Err(Problem::invalid_body(super::KeyPath::of(key).fault(rule)));
    }
    Ok(text.map(str::trim).filter(|text| !text.is_empty()))
}

/// As `note`, where one must be given.
pub(crate) fn reason(text: &str) -> Result<&str> {
    let missing =
        || Problem::invalid_body(super::KeyPath::of("reason").fault("say why; it is kept with the audit log"));
    note("reason", Some(text))?.ok_or_else(missing)
}
