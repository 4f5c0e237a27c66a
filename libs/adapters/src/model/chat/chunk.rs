//! The JSON of a streamed chunk or a whole completion. Any field may be missing or null, and unknown ones are normal.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::model::escaped::{self, Escaped, Raw};

#[derive(Deserialize)]
pub(super) struct Chunk {
    pub(super) choices: Option<Vec<Choice>>,
    pub(super) usage: Option<Counts>,
    pub(super) error: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct Counts {
    pub(super) prompt_tokens: Option<u64>,
    pub(super) completion_tokens: Option<u64>,
    pub(super) total_tokens: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    pub(super) delta: Option<Part>,
    pub(super) message: Option<Part>,
    pub(super) finish_reason: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Part {
    content: Raw,
    refusal: Raw,
    pub(super) reasoning_content: Raw,
    pub(super) reasoning: Raw,
    pub(super) extra_content: Option<Value>,
    pub(super) tool_calls: Option<Vec<Fragment>>,
}

#[derive(Deserialize)]
pub(super) struct Fragment {
    pub(super) index: Option<i64>,
    pub(super) id: Option<String>,
    pub(super) function: Option<Function>,
    pub(super) extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
pub(super) struct Function {
    pub(super) name: Option<String>,
    arguments: Raw,
}

impl Part {
    /// It has no text and no calls.
    pub(super) fn is_empty(&self) -> bool {
        self.text().is_empty() && self.tool_calls.as_ref().is_none_or(Vec::is_empty)
    }

    /// Content is a string, or a list of typed parts.
    pub(super) fn text(&self) -> Escaped {
        let text = |raw: &RawValue| {
            Escaped::of_string(raw).unwrap_or_else(|| {
                let parts: Vec<Value> = escaped::parse(raw.get()).unwrap_or_default();
                parts.iter().filter_map(|part| part["text"].as_str()).map(Escaped::of_text).collect()
            })
        };
        self.content.iter().chain(&self.refusal).map(|raw| text(raw)).collect()
    }
}

impl Function {
    pub(super) fn arguments(&self) -> Escaped {
        self.arguments.as_deref().map(Escaped::of_arguments).unwrap_or_default()
    }
}
