//! What a model is shown.

use std::sync::Arc;

use remit_domain::{CallRequest, Directory, FileRef, PrincipalId, Text, ToolSpec, ToolUse};

/// A model's context. Every call in it is answered once, straight after it is asked, as providers demand.
#[derive(Debug, Clone)]
pub struct Prompt {
    pub instructions: String,
    pub messages: Vec<Message>,
    /// The latest images in results, newest first, each with its call's id.
    pub pictures: Vec<(Text, FileRef)>,
    pub tools: Vec<Arc<ToolSpec>>,
    pub tool_use: ToolUse,
}

impl Prompt {
    /// No tokenizer makes more than a token of a byte, and each part gets room for the provider's framing.
    pub(crate) fn most_tokens(&self) -> u64 {
        const FRAMING: usize = 32;
        const PICTURE: usize = 8192;
        let call = |call: &CallRequest| FRAMING + call.id.len() + call.name.len() + call.arguments.len();
        let message = |message: &Message| match message {
            Message::User(_, text) => text.len(),
            Message::Assistant { text, calls } => text.len() + calls.iter().map(call).sum::<usize>(),
            Message::Tool { call, text, .. } => call.len() + text.len(),
        };
        let tool =
            |tool: &Arc<ToolSpec>| serde_json::json!([tool.name, tool.description, tool.input]).to_string().len();
        let parts =
            self.messages.iter().map(message).chain(self.tools.iter().map(tool)).chain([self.instructions.len()]);
        parts.chain(self.pictures.iter().map(|_| PICTURE)).map(|bytes| (FRAMING + bytes) as u64).sum()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    /// With its author, unless an engine wrote it.
    User(Option<PrincipalId>, Text),
    /// The calls have distinct ids, plain names, and JSON objects for arguments.
    Assistant { text: Text, calls: Vec<CallRequest> },
    Tool {
        call: Text,
        text: Text,
        /// Who answered, if the call was a question.
        by: Option<PrincipalId>,
    },
}

/// When more than one person is there, each message starts with a line that says whose it is. A line in the message
/// that looks like one is marked as quoted, so that nobody can speak as another.
pub(crate) fn name_speakers(messages: &mut [Message], directory: &Directory, is_shared: bool) {
    let mut authors = messages.iter().filter_map(|message| match message {
        Message::User(author, _) | Message::Tool { by: author, .. } => *author,
        Message::Assistant { .. } => None,
    });
    let first = authors.next();
    if !is_shared && authors.all(|author| Some(author) == first) {
        return;
    }
    for message in messages {
        if let Message::User(Some(author), text) | Message::Tool { by: Some(author), text, .. } = message {
            let name = directory.name_of(*author).map_or_else(|| author.to_string(), |name| name.to_string());
            let quoted = |line: &str| {
                if line.trim_start().to_lowercase().starts_with("[from ") {
                    format!("> {line}")
                } else {
                    line.to_owned()
                }
            };
            *text =
                format!("[from {name}]\n{}", text.split_inclusive(['\n', '\r']).map(quoted).collect::<String>()).into();
        }
    }
}
