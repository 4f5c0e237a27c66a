//! Puts a message together from its events. Unknown events, blocks and fields are normal.

use remit_domain::{Stop, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::model::{
    escaped::{self, Escaped, Growing, Raw},
    reply::{Extras, Piece, Reader, Reply, within_limits},
    trouble::Trouble,
};

/// An event, or a whole message.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: Option<String>,
    index: Option<u64>,
    message: Raw,
    content_block: Raw,
    delta: Raw,
    content: Raw,
    stop_reason: Option<String>,
    usage: Option<Counts>,
    error: Option<Value>,
}

/// A block, or more of one.
#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Raw,
    thinking: Raw,
    partial_json: Raw,
    input: Raw,
    data: Raw,
    signature: Option<String>,
    id: Option<String>,
    name: Option<String>,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

struct Block {
    index: Option<u64>,
    start: Fields,
    /// Its text, its thinking or its arguments.
    body: Growing,
}

#[derive(Default)]
pub(crate) struct Events {
    blocks: Vec<Block>,
    bytes: usize,
    calls: usize,
    counts: Counts,
    reason: Option<String>,
    stop: Option<Stop>,
}

impl Reader for Events {
    fn take(&mut self, json: &str, show: &mut dyn FnMut(&str)) -> Result<(), Trouble> {
        let event: Event = parse(json)?;
        if let Some(error) = &event.error {
            return Err(Trouble::in_stream(error));
        }
        self.counts.update(event.usage);
        match event.kind.as_deref().unwrap_or_default() {
            "message_start" => self.counts.update(parse::<Event>(spelled(&event.message))?.usage),
            "content_block_start" => self.open(event.index, spelled(&event.content_block), show)?,
            "content_block_delta" => self.grow(event.index, parse(spelled(&event.delta))?, show)?,
            "message_delta" => self.reason = parse::<Fields>(spelled(&event.delta))?.stop_reason.or(self.reason.take()),
            "message_stop" => self.stop = Some(stop(self.reason.as_deref())?),
            "message" => {
                for block in parse::<Vec<Raw>>(spelled(&event.content))? {
                    self.open(None, spelled(&block), &mut |_| {})?;
                }
                self.stop = Some(stop(event.stop_reason.as_deref())?);
            }
            _ => {}
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.stop.is_some()
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let (stop, usage) = (self.stop?, self.counts.usage());
        Some(Reply {
            pieces: self.blocks.into_iter().filter_map(|block| block.into_piece(stop)).collect(),
            stop,
            usage,
        })
    }
}

impl Events {
    fn open(&mut self, index: Option<u64>, json: &str, show: &mut dyn FnMut(&str)) -> Result<(), Trouble> {
        let (start, mut body): (Fields, _) = (parse(json)?, Growing::default());
        let first = body.add(&start.words());
        match start.kind.as_deref() {
            Some("text") => show(first),
            Some("tool_use") => self.calls += 1,
            _ => {}
        }
        self.bytes += json.len();
        self.blocks.push(Block { index, start, body });
        within_limits(self.bytes, self.calls)
    }

    fn grow(&mut self, index: Option<u64>, delta: Fields, show: &mut dyn FnMut(&str)) -> Result<(), Trouble> {
        let block = self.blocks.iter_mut().rfind(|block| block.index == index);
        let block = block.ok_or_else(|| Trouble::passing("it sent more of a block that it had not begun"))?;
        let more = block.body.add(&delta.words());
        if block.start.kind.as_deref() == Some("text") && delta.text.is_some() {
            show(more);
        }
        self.bytes += more.len() + delta.signature.as_ref().map_or(0, String::len);
        block.start.signature = delta.signature.or(block.start.signature.take());
        within_limits(self.bytes, self.calls)
    }
}

impl Fields {
    fn words(&self) -> Escaped {
        [&self.text, &self.thinking, &self.partial_json, &self.data].into_iter().map(Escaped::of_field).collect()
    }
}

impl Block {
    fn into_piece(self, stop: Stop) -> Option<Piece> {
        let (Fields { kind, id, name, input, signature, .. }, body) = (self.start, self.body.whole());
        let (kind, signature) = (kind?, signature.unwrap_or_default());
        let reasoning = |fields: &[(&str, &str)]| {
            let fields = [("type", kind.as_str())].into_iter().chain(fields.iter().copied());
            Piece::Reasoning(fields.map(|(name, value)| (name.into(), value.into())).collect())
        };
        match kind.as_str() {
            "text" => Some(Piece::Text(body, Extras::new())),
            // It was cut off before it was signed, and would be refused.
            "thinking" if signature.is_empty() && stop != Stop::Done => None,
            "thinking" => Some(reasoning(&[("thinking", &body), ("signature", &signature)])),
            "redacted_thinking" => Some(reasoning(&[("data", &body)])),
            "tool_use" => {
                let arguments = input.filter(|_| body.is_empty()).map_or(body, |whole| whole.get().into());
                let (id, name) = (id.unwrap_or_default(), name.unwrap_or_default());
                Some(Piece::Call { id, name, arguments, extras: Extras::new() })
            }
            _ => None,
        }
    }
}

impl Counts {
    /// Later counts are totals, and leave out what has not changed.
    fn update(&mut self, later: Option<Self>) {
        let Some(later) = later else { return };
        *self = Self {
            input_tokens: later.input_tokens.or(self.input_tokens),
            cache_creation_input_tokens: later.cache_creation_input_tokens.or(self.cache_creation_input_tokens),
            cache_read_input_tokens: later.cache_read_input_tokens.or(self.cache_read_input_tokens),
            output_tokens: later.output_tokens.or(self.output_tokens),
        };
    }

    fn usage(&self) -> Usage {
        let input = [self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens];
        let input_tokens = input.into_iter().flatten().fold(0, u64::saturating_add);
        Usage { input_tokens, output_tokens: self.output_tokens.unwrap_or(0) }
    }
}

fn stop(reason: Option<&str>) -> Result<Stop, Trouble> {
    match reason {
        Some("end_turn" | "tool_use" | "stop_sequence") => Ok(Stop::Done),
        Some("max_tokens") => Ok(Stop::Length),
        Some("refusal") => Ok(Stop::Filtered),
        Some("model_context_window_exceeded") => Err(Trouble::overflow("its context window filled up as it replied")),
        // Such as `schema_enforcement_failed`, or `pause_turn`, which is for tools that the provider runs itself.
        Some(other) => Err(Trouble::passing(format!("its reply ended with `{other}`"))),
        None => Err(Trouble::passing("its reply ended with no reason")),
    }
}

fn spelled(field: &Raw) -> &str {
    field.as_deref().map_or("null", |raw| raw.get())
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Trouble> {
    escaped::parse(json).map_err(|error| Trouble::passing(format!("it sent what is not part of a message: {error}")))
}
