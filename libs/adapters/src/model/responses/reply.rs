//! Puts a response together from its events. Unknown events, items and fields are normal.
//!
//! Deltas are for showing. The reply is made of finished items, since only those hold the whole of the reasoning.

use remit_domain::{Stop, Usage};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::can_go_back;
use crate::model::{
    escaped::{self, Escaped, Growing, Raw},
    reply::{Extras, Piece, Reader, Reply, within_limits},
    trouble::Trouble,
};

/// Between the messages of one response.
const BREAK: &str = "\n\n";

/// A whole response has no type.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: Option<String>,
    output_index: Option<u64>,
    delta: Raw,
    item: Raw,
    response: Raw,
}

#[derive(Deserialize)]
struct Response {
    status: Option<String>,
    output: Option<Vec<Box<RawValue>>>,
    incomplete_details: Option<Value>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    phase: Option<String>,
    content: Option<Value>,
    call_id: Option<String>,
    name: Option<String>,
    arguments: Raw,
}

#[derive(Default)]
pub(crate) struct Events {
    shown: Growing,
    shown_item: Option<u64>,
    delta_bytes: usize,
    items: Vec<Box<RawValue>>,
    item_bytes: usize,
    reply: Option<Reply>,
}

impl Reader for Events {
    fn take(&mut self, json: &str, show: &mut dyn FnMut(&str)) -> Result<(), Trouble> {
        let event: Event = parse(json)?;
        self.delta_bytes += Escaped::of_field(&event.delta).decode().len();
        match event.kind.as_deref() {
            Some("response.output_text.delta" | "response.refusal.delta") => self.show(&event, show),
            Some("response.output_item.done") => {
                self.item_bytes += event.item.as_ref().map_or(0, |item| item.get().len());
                self.items.extend(event.item);
            }
            Some(kind @ ("response.completed" | "response.incomplete" | "response.failed")) => {
                let response: Response = parse(event.response.as_deref().map_or("{}", RawValue::get))?;
                self.end(Response { status: kind.strip_prefix("response.").map(Into::into), ..response })?;
            }
            // Its fields are either its own or under `error`.
            Some("error") => {
                let event: Value = parse(json)?;
                return Err(Trouble::in_stream(event.get("error").filter(|error| !error.is_null()).unwrap_or(&event)));
            }
            Some(_) => {}
            None => self.end(parse(json)?)?,
        }
        within_limits(self.delta_bytes.max(self.item_bytes), 0)
    }

    fn has_ended(&self) -> bool {
        self.reply.is_some()
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        self.reply
    }
}

impl Events {
    fn show(&mut self, event: &Event, show: &mut dyn FnMut(&str)) {
        let is_new = std::mem::replace(&mut self.shown_item, event.output_index) != event.output_index;
        if is_new && !self.shown.so_far().is_empty() {
            show(self.shown.add(&Escaped::of_text(BREAK)));
        }
        show(self.shown.add(&Escaped::of_field(&event.delta)));
    }

    fn end(&mut self, Response { status, output, incomplete_details, usage, error }: Response) -> Result<(), Trouble> {
        if let Some(error) = &error {
            return Err(Trouble::in_stream(error));
        }
        let Some(status) = status else { return Ok(()) };
        let stop = stop(&status, &incomplete_details.unwrap_or_default())?;
        // An item that was cut off has no event of its own.
        let mut pieces = pieces(output.as_ref().filter(|all| all.len() > self.items.len()).unwrap_or(&self.items))?;
        if !pieces.iter().any(|piece| matches!(piece, Piece::Text(..))) {
            pieces.insert(0, Piece::Text(std::mem::take(&mut self.shown).whole(), Extras::new()));
        }
        let count = |name: &str| usage.as_ref().and_then(|usage| usage[name].as_u64()).unwrap_or(0);
        let usage = Usage { input_tokens: count("input_tokens"), output_tokens: count("output_tokens") };
        self.reply = Some(Reply { pieces, stop, usage });
        Ok(())
    }
}

fn stop(status: &str, details: &Value) -> Result<Stop, Trouble> {
    match (status, details["reason"].as_str()) {
        ("completed", _) => Ok(Stop::Done),
        ("incomplete", Some("max_output_tokens")) => Ok(Stop::Length),
        ("incomplete", Some("content_filter")) => Ok(Stop::Filtered),
        (_, reason) => Err(Trouble::passing(format!("its reply ended with `{}`", reason.unwrap_or(status)))),
    }
}

fn pieces(items: &[Box<RawValue>]) -> Result<Vec<Piece>, Trouble> {
    // An item's id ties it to the reasoning before it, and is refused if that does not go back too.
    let (mut pieces, mut is_tied) = (Vec::new(), false);
    for raw in items {
        let item: Item = parse(raw.get())?;
        let fields = [("id", item.id.filter(|_| is_tied)), ("phase", item.phase)];
        let extras = fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        match item.kind.as_str() {
            "reasoning" => {
                let mut whole: Extras = parse(raw.get())?;
                whole.retain(|_, value| !value.is_null());
                is_tied = can_go_back(&whole);
                pieces.push(Piece::Reasoning(whole));
            }
            "message" => add_text(&mut pieces, &item.content.unwrap_or_default(), extras),
            "function_call" => {
                let arguments = item.arguments.as_deref().map(Escaped::of_arguments).unwrap_or_default().decode();
                let (id, name) = (item.call_id.unwrap_or_default(), item.name.unwrap_or_default());
                pieces.push(Piece::Call { id, name, arguments, extras });
            }
            _ => {}
        }
    }
    Ok(pieces)
}

fn add_text(pieces: &mut Vec<Piece>, content: &Value, extras: Extras) {
    let parts = content.as_array().into_iter().flatten();
    let text: String = parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect();
    if text.is_empty() {
        return;
    }
    if let Some(Piece::Text(earlier, _)) = pieces.iter_mut().rfind(|piece| matches!(piece, Piece::Text(..))) {
        *earlier += BREAK;
    }
    pieces.push(Piece::Text(text, extras));
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Trouble> {
    escaped::parse(json).map_err(|error| Trouble::passing(format!("it sent what is not part of a response: {error}")))
}
