//! A tool's result, as text, data and files. A part that cannot be read leaves a note, so that it cannot lose the
//! result of a call that ran.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use serde_json::Value;

use crate::Error;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub is_error: bool,
    /// Text parts, embedded text resources and links to resources, each on its own line.
    pub text: String,
    pub structured: Option<Value>,
    /// Images, audio and binary resources.
    pub files: Vec<Blob>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    /// As the server gave it.
    pub media_type: String,
    pub body: Vec<u8>,
}

enum Part {
    Text(String),
    File(Blob),
}

impl Outcome {
    pub(crate) fn read(mut result: Value) -> Result<Self, Error> {
        if !result.is_object() || result["resultType"].as_str().is_some_and(|kind| kind != "complete") {
            return Err(Error::unreadable());
        }
        let (mut texts, mut files) = (Vec::new(), Vec::new());
        let parts = match &result["content"] {
            Value::Null => &[],
            Value::Array(parts) => parts.as_slice(),
            part => std::slice::from_ref(part),
        };
        for part in parts {
            match Part::read(part) {
                Some(Part::Text(text)) => texts.push(text),
                Some(Part::File(file)) => files.push(file),
                None => texts.push("[A part of the result could not be read.]".into()),
            }
        }
        let structured = result.get_mut("structuredContent").map(Value::take).filter(|data| !data.is_null());
        Ok(Self { is_error: result["isError"] == true, text: texts.join("\n"), structured, files })
    }
}

impl Part {
    fn read(part: &Value) -> Option<Self> {
        match part["type"].as_str()? {
            "text" => Self::text(part),
            "image" | "audio" => Self::file(part, "data"),
            "resource" => Self::text(&part["resource"]).or_else(|| Self::file(&part["resource"], "blob")),
            "resource_link" => Self::link(part),
            _ => None,
        }
    }

    fn text(part: &Value) -> Option<Self> {
        Some(Self::Text(part["text"].as_str()?.into()))
    }

    fn file(part: &Value, field: &str) -> Option<Self> {
        let encoded: Vec<u8> = part[field].as_str()?.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        let media_type = part["mimeType"].as_str().unwrap_or("application/octet-stream").into();
        Some(Self::File(Blob { media_type, body: BASE64.decode(encoded).ok()? }))
    }

    fn link(part: &Value) -> Option<Self> {
        let link = format!("[{}]({})", part["name"].as_str().unwrap_or("Resource"), part["uri"].as_str()?);
        Some(Self::Text(match part["description"].as_str() {
            Some(description) => format!("{link}: {description}"),
            None => link,
        }))
    }
}
