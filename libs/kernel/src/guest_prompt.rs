//! A prompt that a guest has written, in no provider's dialect.
//!
//! A guest sends its whole conversation each time. The journal keeps only the parts that differ from its last prompt's,
//! as JSON, so a field can be added here, with a default, but never renamed or removed.

use std::sync::Arc;

use remit_domain::{CallRequest, Text, ToolEffect, ToolName, ToolSpec, ToolUse};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use crate::{Message, Prompt};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct GuestPrompt {
    pub instructions: String,
    pub tools: Vec<GuestTool>,
    pub messages: Vec<GuestMessage>,
    pub tool_use: ToolUse,
}

/// The model may ask for it. Only the guest can run it, unless it is one of the gateway's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GuestTool {
    pub name: ToolName,
    pub description: String,
    pub input: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum GuestMessage {
    User { text: Text },
    Assistant { text: Text, calls: Vec<CallRequest> },
    Tool { call: Text, text: Text },
}

/// The JSON of a prompt's instructions, of its tools, and of each message.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Parts(Vec<Text>);

impl Parts {
    /// A list of the prompt's parts, with null for each that is the same as here.
    pub(crate) fn changes_to(&self, prompt: &GuestPrompt) -> String {
        let parts = [json!(prompt.instructions), json!(prompt.tools)]
            .into_iter()
            .chain(prompt.messages.iter().map(|one| json!(one)));
        let new = |(place, part): (usize, Value)| {
            Some(part.to_string())
                .filter(|text| self.0.get(place).is_none_or(|old| **old != **text))
                .unwrap_or("null".into())
        };
        format!("[{}]", parts.enumerate().map(new).collect::<Vec<_>>().join(","))
    }

    /// What has been erased is an empty part.
    pub(crate) fn with(&self, changes: Option<&str>) -> Self {
        let changes: Vec<Option<&RawValue>> =
            changes.and_then(|changes| serde_json::from_str(changes).ok()).unwrap_or_default();
        let part = |(place, new): (usize, Option<&RawValue>)| {
            new.map(|new| new.get().into()).or_else(|| self.0.get(place).cloned())
        };
        Self(changes.into_iter().enumerate().map(|change| part(change).unwrap_or_default()).collect())
    }

    pub(crate) fn read(&self, tool_use: ToolUse) -> Option<GuestPrompt> {
        let [instructions, tools, messages @ ..] = &self.0[..] else { return None };
        let messages = messages.iter().map(|message| serde_json::from_str(message).ok()).collect::<Option<_>>()?;
        let (instructions, tools) = (serde_json::from_str(instructions).ok()?, serde_json::from_str(tools).ok()?);
        Some(GuestPrompt { instructions, tools, messages, tool_use })
    }
}

impl GuestPrompt {
    pub(crate) fn into_prompt(self, is_cached: bool) -> Prompt {
        let tool = |GuestTool { name, description, input }| {
            Arc::new(ToolSpec { description, ..ToolSpec::bare(name, ToolEffect::Read, input) })
        };
        let message = |message| match message {
            GuestMessage::User { text } => Message::User(None, text),
            GuestMessage::Assistant { text, calls } => Message::Assistant { text, calls, reasoning: None },
            GuestMessage::Tool { call, text } => Message::Tool { call, text, by: None },
        };
        Prompt {
            instructions: self.instructions,
            messages: self.messages.into_iter().map(message).collect(),
            pictures: Vec::new(),
            tools: self.tools.into_iter().map(tool).collect(),
            tool_use: self.tool_use,
            is_cached,
            binding: 0,
        }
    }
}
