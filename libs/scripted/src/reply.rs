//! A well-formed model reply, for any dialect.

use serde_json::Value;

use crate::{Answer, dialect::Dialect, window};

#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub(crate) thoughts: Vec<Thought>,
    pub(crate) text: String,
    pub(crate) calls: Vec<(String, Value)>,
}

#[derive(Debug, Clone)]
pub(crate) enum Thought {
    Open(String),
    Redacted,
}

impl Reply {
    pub fn say(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and(tool, arguments)
    }

    pub fn and(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments));
        self
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Adds reasoning, which comes before the text and the calls.
    pub fn thinking(mut self, text: impl Into<String>) -> Self {
        self.thoughts.push(Thought::Open(text.into()));
        self
    }

    /// Adds reasoning that only the provider can read. Chat completions has none.
    pub fn redacted(mut self) -> Self {
        self.thoughts.push(Thought::Redacted);
        self
    }

    /// In the request's dialect, and streamed word by word if it asks for a stream.
    pub fn to(&self, request: &Value) -> Answer {
        Dialect::of(request).answer(self, request)
    }

    /// The tokens in and out: 10 and 5, unless the model has a window.
    pub(crate) fn usage(&self, request: &Value) -> (u64, u64) {
        let Some(input) = request[window::COUNTED].as_u64() else { return (10, 5) };
        let calls = self.calls.iter().map(|(name, arguments)| name.len() + arguments.to_string().len());
        let thoughts = self.thoughts.iter().map(|thought| thought.text().len());
        (input, window::tokens(calls.chain(thoughts).chain([self.text.len()]).sum()) as u64)
    }
}

impl Thought {
    pub(crate) fn text(&self) -> &str {
        if let Self::Open(text) = self { text } else { "" }
    }
}

/// The pieces in which a text is streamed.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}
