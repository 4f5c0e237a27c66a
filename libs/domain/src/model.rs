//! A model's definition. As with the others, a field can be added, with a default, but never renamed or removed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CredentialName, Endpoint, ModelName, Price, ScopeName, Seconds, json::is_default};

words! {
    /// The protocol that a model provider speaks.
    #[derive(Default)]
    ModelApi {
        #[default]
        OpenAiChat = "openai-chat",
        OpenAiResponses = "openai-responses",
        Anthropic = "anthropic",
        /// For recalling memories. No agent can converse with it.
        OpenAiEmbeddings = "openai-embeddings",
    }
}

impl ModelApi {
    /// What is added to a model's `base_url`.
    pub fn route(self) -> &'static str {
        match self {
            Self::OpenAiChat => "/chat/completions",
            Self::OpenAiResponses => "/responses",
            Self::Anthropic => "/messages",
            Self::OpenAiEmbeddings => "/embeddings",
        }
    }
}

words! {
    /// How hard a model is to think. Each model takes only some of these.
    Effort {
        None = "none",
        Minimal = "minimal",
        Low = "low",
        Medium = "medium",
        High = "high",
        ExtraHigh = "xhigh",
        Max = "max",
    }
}

/// One of the two.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReasoningSpec {
    #[serde(default, skip_serializing_if = "is_default")]
    pub effort: Option<Effort>,
    /// For Anthropic's older models, which take no effort.
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget_tokens: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    pub name: ModelName,
    #[serde(default)]
    pub api: ModelApi,
    /// Remit adds the route of the `api`, such as `/chat/completions`.
    pub base_url: Endpoint,
    /// The provider's name for the model.
    pub model: String,
    /// The size of the model's context window.
    #[serde(default)]
    pub context_tokens: Option<u32>,
    /// For one reply, with its reasoning.
    #[serde(default)]
    pub max_output_tokens: Option<u32>,
    /// Required once a budget counts money.
    #[serde(default)]
    pub price: Option<Price>,
    /// The scopes whose content it may be sent. By default, all.
    #[serde(default)]
    pub cleared_for: Option<Vec<ScopeName>>,
    #[serde(default = "yes")]
    pub stream: bool,
    /// The name of a stored credential.
    #[serde(default)]
    pub credential: Option<CredentialName>,
    /// For one whole reply.
    #[serde(default = "Seconds::of::<600>")]
    pub timeout_seconds: Seconds,
    /// For silence within a streamed reply.
    #[serde(default = "Seconds::of::<120>")]
    pub idle_timeout_seconds: Seconds,
    /// It is shown the images in tools' results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vision: bool,
    /// Left out, the model reasons as its provider's default has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning: Option<ReasoningSpec>,
    /// Sent as `anthropic-version`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_version: Option<String>,
}

fn yes() -> bool {
    true
}
