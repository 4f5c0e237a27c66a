//! Puts a reply together from its chunks.

use remit_domain::{Stop, Usage};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::chunk::{Chunk, Fragment, Part};
use crate::model::{
    escaped::{self, Escaped, Growing},
    reply::{Extras, Piece, Reader, Reply, within_limits},
    trouble::Trouble,
};

/// Where Gemini puts its signatures.
const EXTRA: &str = "extra_content";

#[derive(Default)]
pub(crate) struct Chunks {
    text: Growing,
    calls: Vec<Call>,
    /// Servers have two names for it, and each wants its own back.
    reasoning_content: Growing,
    reasoning: Growing,
    extra: Option<Value>,
    stop: Option<Stop>,
    usage: Usage,
}

#[derive(Default)]
struct Call {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
    undecoded: Escaped,
    extra: Option<Value>,
}

impl Reader for Chunks {
    /// After an error, the reply never counts as finished.
    fn take(&mut self, json: &str, show: &mut dyn FnMut(&str)) -> Result<(), Trouble> {
        self.try_take(json, show).inspect_err(|_| self.stop = None)
    }

    /// Usage may follow the finish reason.
    fn has_ended(&self) -> bool {
        false
    }

    /// A reply with a finish reason is whole, even if the stream then broke before its usage came.
    fn finish(mut self: Box<Self>) -> Option<Reply> {
        // A signature that comes beside the calls is the first one's.
        if let Some(first) = self.calls.first_mut().filter(|call| call.extra.is_none()) {
            first.extra = self.extra.take();
        }
        let texts = [("reasoning_content", self.reasoning_content.whole()), ("reasoning", self.reasoning.whole())];
        let texts = texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name, text.into()));
        let fields: Extras =
            texts.chain(self.extra.map(|extra| (EXTRA, extra))).map(|(name, value)| (name.into(), value)).collect();
        let reasoning = (!fields.is_empty()).then_some(Piece::Reasoning(fields));
        let text = Piece::Text(self.text.whole(), Extras::new());
        let pieces = reasoning.into_iter().chain([text]).chain(self.calls.into_iter().map(Call::into_piece)).collect();
        Some(Reply { pieces, stop: self.stop?, usage: self.usage })
    }
}

impl Chunks {
    fn try_take(&mut self, json: &str, show: &mut dyn FnMut(&str)) -> Result<(), Trouble> {
        let chunk: Chunk = escaped::parse(json)
            .map_err(|error| Trouble::passing(format!("it sent what is not a chat completion: {error}")))?;
        if let Some(error) = &chunk.error {
            return Err(Trouble::in_stream(error));
        }
        if let Some(counts) = chunk.usage {
            let [input, output, total] =
                [counts.prompt_tokens, counts.completion_tokens, counts.total_tokens].map(|count| count.unwrap_or(0));
            // Some providers count reasoning only in the total.
            self.usage = Usage { input_tokens: input, output_tokens: output.max(total.saturating_sub(input)) };
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        choice.delta.iter().for_each(|delta| self.take_reasoning(delta));
        if let Some(delta) = choice.delta.filter(|delta| !delta.is_empty()) {
            show(self.text.add(&delta.text()));
            delta.tool_calls.into_iter().flatten().for_each(|fragment| self.add(fragment.into()));
        } else if let Some(whole) = choice.message.filter(|_| self.text.so_far().is_empty() && self.calls.is_empty()) {
            self.take_whole(whole);
        }
        // The reason says only whether the reply is whole. Whether it calls tools is read from the reply itself.
        self.stop = match choice.finish_reason.unwrap_or_default().to_lowercase().as_str() {
            "" => self.stop,
            "stop" | "tool_calls" | "function_call" | "tool_use" | "end_turn" | "stop_sequence" | "eos"
            | "eos_token" => Some(Stop::Done),
            "length" | "max_tokens" | "model_length" => Some(Stop::Length),
            "content_filter" => Some(Stop::Filtered),
            other => return Err(Trouble::passing(format!("its reply ended with `{other}`"))),
        };
        let texts = [&self.text, &self.reasoning_content, &self.reasoning].map(|text| text.so_far().len());
        let calls = self.calls.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len());
        within_limits(calls.chain(texts).sum(), self.calls.len())
    }

    fn take_reasoning(&mut self, part: &Part) {
        self.reasoning_content.add(&Escaped::of_field(&part.reasoning_content));
        self.reasoning.add(&Escaped::of_field(&part.reasoning));
        self.extra = part.extra_content.clone().or(self.extra.take());
    }

    fn take_whole(&mut self, message: Part) {
        self.stop = (!message.is_empty()).then_some(Stop::Done);
        if self.reasoning_content.so_far().is_empty() && self.reasoning.so_far().is_empty() {
            self.take_reasoning(&message);
        }
        self.text.add(&message.text());
        self.calls = message.tool_calls.into_iter().flatten().map(|call| Call::from(call).opened()).collect();
    }

    /// Some servers send no index, the same index for every call, or no ids. A new id opens a call; a fragment with no
    /// id continues the latest call at its index.
    fn add(&mut self, fragment: Call) {
        let continues = |call: &&mut Call| {
            (fragment.id.is_empty() || fragment.id == call.id || call.is_only_signed())
                && (fragment.index.is_none() || fragment.index == call.index)
        };
        match self.calls.iter_mut().rfind(continues) {
            // The same call, sent again whole.
            Some(call)
                if !fragment.id.is_empty()
                    && fragment.follows(call)
                    && fragment.undecoded.decode() == call.arguments => {}
            Some(call) if !fragment.follows(call) => {
                if call.is_only_signed() {
                    call.id = fragment.id;
                }
                call.extra = fragment.extra.or(call.extra.take());
                if call.name != fragment.name {
                    call.name += &fragment.name;
                }
                call.arguments += &call.undecoded.feed(&fragment.undecoded);
            }
            _ => self.calls.push(fragment.opened()),
        }
    }
}

impl Call {
    /// Its signature came ahead of it.
    fn is_only_signed(&self) -> bool {
        self.extra.is_some() && self.id.is_empty() && self.name.is_empty()
    }

    fn into_piece(self) -> Piece {
        // Some servers spell "no arguments" with a stray empty string.
        let arguments =
            Some(self.arguments + &self.undecoded.decode()).filter(|text| !matches!(text.trim(), "\"\"" | "{}\"\""));
        let extras = self.extra.map(|extra| (EXTRA.into(), extra)).into_iter().collect();
        Piece::Call { id: self.id, name: self.name, arguments: arguments.unwrap_or_default(), extras }
    }

    /// Whether this fragment starts a call of its own, because `earlier` is already complete.
    fn follows(&self, earlier: &Self) -> bool {
        if self.name.is_empty() || earlier.name.is_empty() {
            return false;
        }
        match earlier.arguments.as_str() {
            "" => self.id.is_empty() && self.index.is_none(),
            arguments => {
                self.undecoded.decode().starts_with('{') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
            }
        }
    }

    fn opened(mut self) -> Self {
        let first = std::mem::take(&mut self.undecoded);
        self.arguments = self.undecoded.feed(&first);
        self
    }
}

impl From<Fragment> for Call {
    fn from(Fragment { index, id, function, extra_content }: Fragment) -> Self {
        let function = function.unwrap_or_default();
        Self {
            index,
            id: id.unwrap_or_default(),
            arguments: String::new(),
            undecoded: function.arguments(),
            name: function.name.unwrap_or_default(),
            extra: extra_content,
        }
    }
}
