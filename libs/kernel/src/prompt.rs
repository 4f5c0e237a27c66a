//! What a model is shown.

use std::{collections::BTreeMap, sync::Arc};

use remit_domain::{CallRequest, FileRef, PrincipalId, Reasoning, Text, ToolSpec, ToolUse};
use serde_json::json;
use xxhash_rust::xxh3::Xxh3;

const FRAMING: usize = 32;
/// As text, this takes about as many tokens as a large picture does.
pub(crate) const PICTURE_BYTES: usize = 6000;

/// A model's context. Every call in it is answered once, straight after it is asked, as providers demand.
#[derive(Debug, Clone)]
pub struct Prompt {
    pub instructions: String,
    pub messages: Vec<Message>,
    /// In order, each with the place of the message or result that it came with.
    pub pictures: Vec<(usize, FileRef)>,
    pub tools: Vec<Arc<ToolSpec>>,
    pub tool_use: ToolUse,
    /// The provider is asked to cache it, if it needs asking.
    pub is_cached: bool,
    pub(crate) binding: u64,
}

impl Prompt {
    /// For the reply to this prompt.
    pub fn reasoning(&self, blocks: Text) -> Arc<Reasoning> {
        Arc::new(Reasoning { bound_to: self.binding, blocks })
    }

    /// Drops the reasoning of other models and, if the provider checks that, whatever was written after other words
    /// than those that now come before it.
    pub(crate) fn bind_reasoning(&mut self, reasoner: Option<u64>, is_strict: bool) {
        let mut prefix = Xxh3::with_seed(reasoner.unwrap_or_default());
        let feed = |prefix: &mut Xxh3, text: &str| {
            if is_strict {
                prefix.update(&(text.len() as u64).to_le_bytes());
                prefix.update(text.as_bytes());
            }
        };
        feed(&mut prefix, &self.instructions);
        self.tools
            .iter()
            .filter(|_| is_strict)
            .for_each(|tool| feed(&mut prefix, &json!([tool.name, tool.description, tool.input]).to_string()));
        for (place, message) in self.messages.iter_mut().enumerate() {
            match message {
                Message::User(_, text) | Message::Tool { text, .. } => feed(&mut prefix, text),
                Message::Assistant { text, calls, reasoning } => {
                    reasoning.take_if(|reasoning| reasoner.is_none() || reasoning.bound_to != prefix.digest());
                    let calls = calls.iter().flat_map(|call| [&call.id, &call.name, &call.arguments]);
                    calls
                        .chain([&*text])
                        .chain(reasoning.as_ref().map(|it| &it.blocks))
                        .for_each(|text| feed(&mut prefix, text));
                }
            }
            self.pictures.iter().filter(|(of, _)| *of == place).for_each(|(_, file)| feed(&mut prefix, &file.sha256));
        }
        self.binding = prefix.digest();
    }

    /// No tokenizer makes more than a token of a byte, and each part gets room for the provider's framing.
    pub(crate) fn most_tokens(&self) -> u64 {
        const PICTURE_TOKENS: usize = 8192;
        let tool = |tool: &Arc<ToolSpec>| json!([tool.name, tool.description, tool.input]).to_string().len();
        let others = self
            .tools
            .iter()
            .map(tool)
            .chain([self.instructions.len()])
            .chain(self.pictures.iter().map(|_| PICTURE_TOKENS));
        self.messages.iter().map(Message::bytes).chain(others.map(|bytes| FRAMING + bytes)).sum::<usize>() as u64
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    /// With its author, unless an engine or the host wrote it.
    User(Option<PrincipalId>, Text),
    /// The calls have distinct ids, plain names, and JSON objects for arguments.
    Assistant {
        text: Text,
        calls: Vec<CallRequest>,
        /// Only what is to be sent back.
        reasoning: Option<Arc<Reasoning>>,
    },
    Tool {
        call: Text,
        text: Text,
        /// Who answered, if the call was a question.
        by: Option<PrincipalId>,
    },
}

impl Message {
    /// With room for the provider's framing.
    pub(crate) fn bytes(&self) -> usize {
        let call = |call: &CallRequest| FRAMING + call.id.len() + call.name.len() + call.arguments.len();
        FRAMING
            + match self {
                Self::User(_, text) => text.len(),
                Self::Assistant { text, calls, reasoning } => {
                    text.len()
                        + calls.iter().map(call).sum::<usize>()
                        + reasoning.as_ref().map_or(0, |it| it.blocks.len())
                }
                Self::Tool { call, text, .. } => call.len() + text.len(),
            }
    }

    pub(crate) fn author(&self) -> Option<PrincipalId> {
        if let Self::User(author, _) | Self::Tool { by: author, .. } = self { *author } else { None }
    }
}

/// Each message of a named speaker starts with a line that says whose it is.
pub(crate) fn name_speakers(messages: &mut [Message], speakers: &BTreeMap<PrincipalId, String>) {
    for message in messages {
        if let Message::User(Some(author), text) | Message::Tool { by: Some(author), text, .. } = message
            && let Some(name) = speakers.get(author)
        {
            *text = format!("[from {name}]\n{}", quote_speakers(text)).into();
        }
    }
}

/// Marks each line that looks as if it named a speaker, so that nobody can speak as another.
pub(crate) fn quote_speakers(text: &str) -> String {
    let quoted = |line: &str| {
        if line.trim_start().to_lowercase().starts_with("[from ") { format!("> {line}") } else { line.to_owned() }
    };
    text.split_inclusive(['\n', '\r']).map(quoted).collect()
}
