//! All that goes into a prompt besides the conversation. The journal keeps it whenever it changes, so that any prompt
//! can be put together again.

use std::{collections::BTreeMap, sync::Arc};

use remit_domain::{FileRef, Framing, ModelApi, ModelSpec, PrincipalId, Text, ToolEffect, ToolName, ToolSpec, ToolUse};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Context, digest, summary};
use crate::{Message, Prompt, prompt::name_speakers};

/// It is stored as JSON, so a field can be added, with a default, but never renamed or removed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub(crate) instructions: String,
    #[serde(serialize_with = "signatures", deserialize_with = "signed")]
    pub(crate) tools: Vec<Arc<ToolSpec>>,
    /// Empty unless more than one person is there.
    pub(crate) speakers: BTreeMap<PrincipalId, String>,
    /// A hash that stands for the model whose reasoning is sent back, if any is.
    pub(crate) reasoner: Option<u64>,
    /// Its provider checks that nothing before a piece of reasoning has changed.
    pub(crate) is_strict: bool,
    pub(crate) vision: bool,
    pub(crate) is_cached: bool,
}

fn signatures<S: Serializer>(tools: &[Arc<ToolSpec>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tools.iter().map(|tool| (&tool.name, &tool.description, &tool.input)))
}

fn signed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Arc<ToolSpec>>, D::Error> {
    let tool = |(name, description, input)| {
        Arc::new(ToolSpec { description, ..ToolSpec::bare(name, ToolEffect::Read, input) })
    };
    Ok(Vec::<(ToolName, String, Map<String, Value>)>::deserialize(deserializer)?.into_iter().map(tool).collect())
}

impl Frame {
    pub(crate) fn for_model(model: &ModelSpec, keeps_reasoning: bool) -> Self {
        let reasoner =
            keeps_reasoning.then(|| digest([model.api.as_str(), model.base_url.url().as_str(), &model.model]));
        Self { reasoner, is_strict: model.api == ModelApi::Anthropic, vision: model.vision, ..Self::default() }
    }

    pub(crate) fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The static parts come first, and each message keeps its bytes, so that a provider's cache of the last prompt hits.
    pub(crate) fn around(self, context: Context, direction: Option<Text>, framing: Framing) -> Prompt {
        let mut messages = Vec::from_iter(context.lines.into_iter().map(|line| line.message));
        name_speakers(&mut messages, &self.speakers);
        let (tool_use, binding) = (framing.tool_use, 0);
        if let Some(stretch) = framing.summarizes {
            let messages =
                vec![Message::User(None, Context::to_summarize(&messages, context.has_summary, stretch).into())];
            let instructions = summary::INSTRUCTIONS.into();
            return Prompt {
                instructions,
                messages,
                pictures: Vec::new(),
                tools: Vec::new(),
                tool_use,
                is_cached: false,
                binding,
            };
        }
        messages.extend(direction.map(|direction| Message::User(None, direction)));
        self.prompt(messages, context.pictures, tool_use)
    }

    /// So that it is not counted.
    pub(crate) fn drop_unsent_reasoning(&self, context: &mut Context) {
        if context.messages().any(|message| matches!(message, Message::Assistant { reasoning: Some(_), .. })) {
            let mut messages = Vec::from_iter(context.messages().cloned());
            name_speakers(&mut messages, &self.speakers);
            let sent = self.clone().prompt(messages, context.pictures.clone(), ToolUse::Allowed).messages;
            let replies =
                context.lines.iter_mut().zip(sent).filter(|(_, sent)| matches!(sent, Message::Assistant { .. }));
            replies.for_each(|(line, sent)| line.message = sent);
        }
    }

    fn prompt(self, messages: Vec<Message>, pictures: Vec<(usize, FileRef)>, tool_use: ToolUse) -> Prompt {
        let Self { instructions, tools, is_cached, .. } = self;
        let pictures = if self.vision { pictures } else { Vec::new() };
        let mut prompt = Prompt { instructions, messages, pictures, tools, tool_use, is_cached, binding: 0 };
        prompt.bind_reasoning(self.reasoner, self.is_strict);
        prompt
    }
}
