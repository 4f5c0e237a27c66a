//! Puts a reply together from its chunks.

use remit_domain::{CallRequest, Content, ModelReport, Stop, Usage, limits};
use remit_platform::mask::ProseMask;
use serde::de::IgnoredAny;

use super::{
    chunk::{Chunk, Escaped, Fragment, Part},
    trouble::Trouble,
};

#[derive(Default)]
pub(super) struct Reply {
    text: String,
    undecoded: Escaped,
    calls: Vec<Call>,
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
}

impl Reply {
    /// Takes one chunk, or one whole completion. After an error, the reply never counts as finished.
    pub(super) fn take(&mut self, json: &str, show: &mut impl FnMut(&str)) -> Result<(), Trouble> {
        self.try_take(json, show).inspect_err(|_| self.stop = None)
    }

    fn try_take(&mut self, json: &str, show: &mut impl FnMut(&str)) -> Result<(), Trouble> {
        let chunk = Chunk::parse(json)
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
        if let Some(delta) = choice.delta.filter(|delta| !delta.is_empty()) {
            let text = self.undecoded.feed(&delta.text());
            show(&text);
            self.text += &text;
            delta.tool_calls.into_iter().flatten().for_each(|fragment| self.add(fragment.into()));
        } else if let Some(whole) = choice.message.filter(|_| self.text.is_empty() && self.calls.is_empty()) {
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
        let bytes = self.text.len()
            + self.calls.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len()).sum::<usize>();
        if bytes > limits::REPLY_BYTES || self.calls.len() > limits::REPLY_CALLS {
            Err(Trouble::too_long())
        } else {
            Ok(())
        }
    }

    fn take_whole(&mut self, message: Part) {
        self.stop = (!message.is_empty()).then_some(Stop::Done);
        self.text = message.text().decode();
        self.calls = message.tool_calls.into_iter().flatten().map(|call| Call::from(call).opened()).collect();
    }

    /// Some servers send no index, the same index for every call, or no ids. A new id opens a call; a fragment with no
    /// id continues the latest call at its index.
    fn add(&mut self, fragment: Call) {
        let continues = |call: &&mut Call| {
            (fragment.id.is_empty() || fragment.id == call.id)
                && (fragment.index.is_none() || fragment.index == call.index)
        };
        match self.calls.iter_mut().rfind(continues) {
            // The same call, sent again whole.
            Some(call)
                if !fragment.id.is_empty()
                    && fragment.follows(call)
                    && fragment.undecoded.decode() == call.arguments => {}
            Some(call) if !fragment.follows(call) => {
                if call.name != fragment.name {
                    call.name += &fragment.name;
                }
                call.arguments += &call.undecoded.feed(&fragment.undecoded);
            }
            _ => self.calls.push(fragment.opened()),
        }
    }

    /// A reply with a finish reason is whole, even if the stream then broke before its usage came. One without is not,
    /// even if the stream closed cleanly.
    pub(super) fn finish(self, ended: Result<(), Trouble>, mask: &ProseMask<'_>) -> Result<ModelReport, Trouble> {
        let Some(stop) = self.stop else {
            return Err(ended.err().unwrap_or_else(|| Trouble::passing("its reply ended before it was finished")));
        };
        let request = |call: Call| {
            // Some servers spell "no arguments" with a stray empty string.
            let arguments = Some(call.arguments + &call.undecoded.decode())
                .filter(|text| !matches!(text.trim(), "\"\"" | "{}\"\""));
            let arguments = arguments.unwrap_or_default();
            CallRequest {
                id: mask.whole(call.id).into(),
                name: mask.whole(call.name).into(),
                arguments: mask.whole(arguments).into(),
            }
        };
        let content = Content {
            files: Vec::new(),
            text: mask.whole(self.text + &self.undecoded.decode()).into(),
            calls: self.calls.into_iter().map(request).collect(),
        };
        Ok(ModelReport::Replied { content, stop, usage: self.usage })
    }
}

impl Call {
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
    fn from(Fragment { index, id, function }: Fragment) -> Self {
        let function = function.unwrap_or_default();
        Self {
            index,
            id: id.unwrap_or_default(),
            arguments: String::new(),
            undecoded: function.arguments(),
            name: function.name.unwrap_or_default(),
        }
    }
}
