//! The dialects that the model proxy speaks. A request is read into a prompt, and never passed on as it is. So a
//! guest can use any of the tenant's models, and none of a provider's own tools, such as a web search.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use hyper::StatusCode;
use remit_domain::{CallRequest, Stop, ToolUse, Usage, is_plain_name};
use remit_kernel::{GuestMessage, GuestPrompt, GuestTool};
use serde_json::{Map, Value};

use super::doors::Page;

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Chat,
    Responses,
    Anthropic,
    /// Its route says whether to stream.
    Gemini {
        streams: bool,
    },
}

/// A whole reply. It is in the journal before the guest gets any of it.
struct Reply<'a> {
    id: String,
    request: &'a Value,
    text: &'a str,
    calls: Vec<CallRequest>,
    stop: Stop,
    usage: Usage,
}

impl Dialect {
    pub(super) fn read(self, request: &Value) -> Result<GuestPrompt, String> {
        let mut prompt = GuestPrompt::default();
        let schema = match self {
            Self::Chat => chat::read(request, &mut prompt),
            Self::Responses => responses::read(request, &mut prompt),
            Self::Anthropic => anthropic::read(request, &mut prompt),
            Self::Gemini { .. } => gemini::read(request, &mut prompt),
        }?;
        if schema.is_object() {
            instruct(&mut prompt, &format!("Answer with JSON alone, which must fit this JSON Schema: {schema}"));
        }
        let (choice, mode) = (&request["tool_choice"], &request["toolConfig"]["functionCallingConfig"]["mode"]);
        if choice == "none" || choice["type"] == "none" || mode == "NONE" {
            prompt.tool_use = ToolUse::Forbidden;
        }
        if prompt.messages.is_empty() { Err("The request has no message.".into()) } else { Ok(prompt) }
    }

    pub(super) fn write(
        self,
        request: &Value,
        (text, mut calls): (&str, Vec<CallRequest>),
        stop: Stop,
        usage: Usage,
    ) -> Page {
        let id = format!("{:016x}", rand::random::<u64>());
        // A provider may give calls no ids, or the same in each reply.
        calls.iter_mut().enumerate().for_each(|(place, call)| call.id = format!("call_{id}_{place}").into());
        let stops = [&request["stop"], &request["stop_sequences"], &request["generationConfig"]["stopSequences"]]
            .into_iter()
            .flat_map(|stop| items(stop).iter().chain([stop]));
        let end = stops.filter_map(|stop| text.find(stop.as_str().filter(|stop| !stop.is_empty())?)).min();
        let reply = Reply { id, request, text: &text[..end.unwrap_or(text.len())], calls, stop, usage };
        let streams = if let Self::Gemini { streams } = self { streams } else { request["stream"] == true };
        if !streams {
            return Page::json(&match self {
                Self::Chat => chat::whole(&reply),
                Self::Responses => responses::whole(&reply),
                Self::Anthropic => anthropic::whole(&reply),
                Self::Gemini { .. } => gemini::whole(&reply),
            });
        }
        let named = |event: &Value| format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]));
        let body = match self {
            Self::Chat => {
                chat::chunks(&reply).iter().map(|chunk| format!("data: {chunk}\n\n")).collect::<String>()
                    + "data: [DONE]\n\n"
            }
            Self::Responses => responses::events(&reply).iter().map(named).collect(),
            Self::Anthropic => anthropic::events(&reply).iter().map(named).collect(),
            Self::Gemini { .. } => format!("data: {}\n\n", gemini::whole(&reply)),
        };
        Page { status: StatusCode::OK, media_type: "text/event-stream", body }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A text, or a list of parts.
fn text_of(content: &Value) -> String {
    let part = |part: &Value| part["text"].as_str().unwrap_or("[Something other than text is left out.]").to_owned();
    content.as_str().map_or_else(|| items(content).iter().map(part).collect::<Vec<_>>().join("\n"), Into::into)
}

fn instruct(prompt: &mut GuestPrompt, text: &str) {
    let gap = if prompt.instructions.is_empty() || text.trim().is_empty() { "" } else { "\n\n" };
    prompt.instructions.extend([gap, text.trim()]);
}

fn offer(prompt: &mut GuestPrompt, tool: &Value, schema: &str) -> Result<(), String> {
    let name = tool["name"].as_str().filter(|name| is_plain_name(name)).and_then(|name| name.parse().ok());
    let input = tool[schema].as_object().cloned().unwrap_or_else(|| Map::from_iter([("type".into(), "object".into())]));
    let name = name.ok_or("A tool's name has 1 to 64 letters, digits, `_` or `-`.")?;
    prompt.tools.push(GuestTool { name, description: text_of(&tool["description"]), input });
    Ok(())
}

/// Some dialects have a reply's text and each of its calls apart.
fn reply<'a>(prompt: &mut GuestPrompt, said: &str, asked: impl IntoIterator<Item = [&'a Value; 3]>) {
    let call = |[id, name, arguments]: [&Value; 3]| {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
        let is_sendable = serde_json::from_str::<Map<String, Value>>(&arguments).is_ok();
        CallRequest {
            id: text_of(id).into(),
            name: text_of(name).into(),
            arguments: if is_sendable { &arguments } else { "{}" }.into(),
        }
    };
    let asked = Vec::from_iter(asked.into_iter().map(call));
    match prompt.messages.last_mut() {
        _ if said.trim().is_empty() && asked.is_empty() => {}
        Some(GuestMessage::Assistant { text, calls }) if said.is_empty() || text.is_empty() => {
            if !said.is_empty() {
                *text = said.into();
            }
            calls.extend(asked);
        }
        _ => prompt.messages.push(GuestMessage::Assistant { text: said.into(), calls: asked }),
    }
}

fn hear(prompt: &mut GuestPrompt, role: &Value, content: &Value) -> Result<(), String> {
    match role.as_str() {
        Some("system" | "developer") if prompt.messages.is_empty() => instruct(prompt, &text_of(content)),
        Some("system" | "developer" | "user") => {
            prompt.messages.push(GuestMessage::User { text: text_of(content).into() })
        }
        Some("assistant") => reply(prompt, &text_of(content), []),
        _ => return Err("A message has a role that is not known.".into()),
    }
    Ok(())
}

fn answer(prompt: &mut GuestPrompt, call: &Value, content: &Value) {
    prompt.messages.push(GuestMessage::Tool { call: text_of(call).into(), text: text_of(content).into() });
}
