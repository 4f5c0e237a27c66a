//! What a model was shown at one step. It is put together again from the journal, as the worker put it together then.

use std::sync::LazyLock;

use actix_web::{
    HttpResponse,
    web::{self, Data},
};
use remit_domain::{Entry, Event, FileRef, ModelName, Purpose, Seq, SessionId, TenantId, ToolName};
use remit_kernel::{Hindsight, Message, Prompt};
use remit_platform::PerTenant;
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use utoipa::ToSchema;

use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Path, Problem, Result},
    names,
};

static AT_ONCE: Semaphore = Semaphore::const_new(2);
static TENANTS: LazyLock<PerTenant<Semaphore>> = LazyLock::new(PerTenant::default);

/// A turn at folding a whole journal, which is then in memory. A tenant has one at a time.
pub(crate) async fn turn_to_fold(tenant: TenantId) -> Result<impl Sized> {
    let own = TENANTS.get(tenant, || Semaphore::new(1)).acquire_owned().await.map_err(Problem::internal)?;
    Ok((own, AT_ONCE.acquire().await.map_err(Problem::internal)?))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Prompt)]
struct PromptView {
    model: ModelName,
    instructions: String,
    tools: Vec<OfferedTool>,
    messages: Vec<PromptMessage>,
    /// The label: what it was made from.
    sources: Vec<String>,
    untrusted: bool,
    /// An erasure or retention has removed content from before it, so the model may have seen more.
    erased: bool,
}

#[derive(Serialize, ToSchema)]
struct OfferedTool {
    name: ToolName,
    description: String,
    #[schema(value_type = Object)]
    input: Map<String, Value>,
}

#[derive(Default, Serialize, ToSchema)]
struct PromptMessage {
    /// `user`, `assistant` or `tool`.
    role: &'static str,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    calls: Vec<PromptCall>,
    /// For a result: the id of its call.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<String>,
    /// The provider's blocks that went back with it, as JSON. Left out if output hooks have screened the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pictures: Vec<FileRef>,
}

#[derive(Serialize, ToSchema)]
struct PromptCall {
    id: String,
    tool: String,
    arguments: String,
}

/// Show what the model saw at a `model_call` entry. For those in the audience who may read that entry, and the session's scope.
#[utoipa::path(get, path = "/v1/sessions/{id}/entries/{seq}/prompt", tag = "sessions",
    params(("id" = String, Path), ("seq" = u64, Path)), responses((status = 200, description = "The prompt.", body = PromptView)))]
pub(crate) async fn get_prompt(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Path(Number(seq)): Path<Number, 1>,
) -> Result<HttpResponse> {
    let _turn = turn_to_fold(caller.tenant()).await?;
    let (caller, mut tx) = (caller.now(&api).await?, api.store.begin(caller.tenant()).await?);
    let Reading { session, clearance } = caller.open(&mut tx, id).await?;
    let unseen = || Problem::not_found(format!("The session has no model call {seq} that you may read."));
    let call = tx
        .history(&session, seq, 1)
        .await?
        .pop()
        .filter(|call| call.seq == seq && clearance.covers(&call.provenance.label));
    let call = call.ok_or_else(unseen)?;
    let Event::ModelCall { model, .. } = call.event.clone() else { return Err(unseen()) };
    if !caller.rights.reads(&session.scope) {
        return Err(Problem::forbidden(
            "A prompt has the instructions of the session's scope, which you may not read.",
        ));
    }
    let (before, label) = (tx.history(&session, 1, seq - 1).await?, call.provenance.label.clone());
    drop(tx);
    let is_screened = before.iter().any(
        |entry| matches!(entry.event, Event::ModelCall { screened: true, purpose, .. } if purpose != Purpose::Summary),
    );
    let erased = before.iter().any(|entry: &Entry| entry.is_erased() && label.includes(&entry.provenance.label));
    let rebuilt =
        web::block(move || Hindsight::of(&session, &before).prompt(&call)).await.map_err(Problem::internal)?;
    let (prompt, has_frame) = rebuilt.ok_or_else(unseen)?;
    caller.is_given(Some(id), &label);
    let tools = prompt.tools.iter().map(|tool| OfferedTool {
        name: tool.name.clone(),
        description: tool.description.clone(),
        input: tool.input.clone(),
    });
    Ok(HttpResponse::Ok().json(PromptView {
        model,
        tools: tools.collect(),
        messages: messages(&prompt, !is_screened),
        instructions: prompt.instructions,
        sources: names::sources(caller.directory(), &label),
        untrusted: label.is_untrusted(),
        erased: erased || !has_frame,
    }))
}

fn messages(prompt: &Prompt, shows_reasoning: bool) -> Vec<PromptMessage> {
    let show = |(place, message): (usize, &Message)| {
        let pictures = prompt.pictures.iter().filter(|(of, _)| *of == place).map(|(_, file)| file.clone()).collect();
        let plain = |role, text: &str| PromptMessage { role, text: text.into(), pictures, ..PromptMessage::default() };
        match message {
            Message::User(_, text) => plain("user", text),
            Message::Tool { call, text, .. } => PromptMessage { call: Some(call.to_string()), ..plain("tool", text) },
            Message::Assistant { text, calls, reasoning } => PromptMessage {
                calls: Vec::from_iter(calls.iter().map(|call| PromptCall {
                    id: call.id.to_string(),
                    tool: call.name.to_string(),
                    arguments: call.arguments.to_string(),
                })),
                reasoning: reasoning.as_ref().filter(|_| shows_reasoning).map(|it| it.blocks.to_string()),
                ..plain("assistant", text)
            },
        }
    };
    prompt.messages.iter().enumerate().map(show).collect()
}

pub(crate) struct Number(Seq);

impl std::str::FromStr for Number {
    type Err = remit_domain::Invalid;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self).map_err(|_| remit_domain::Invalid("expected the seq of an entry".into()))
    }
}
