//! Takes a message: a new task, or a reply to one.

use std::collections::BTreeMap;

use remit_a2a::{CONTEXT_KEY, Message, Part, Task, Version, field};
use remit_domain::{ATTACHED, ApprovalId, Consent, DocumentFormat, Invalid, RunId, Session};
use remit_store::{Delivery, TenantTx};
use serde::Deserialize;
use serde_json::Value;

use super::{Desk, card::FILE_TYPES, count, error, invalid, tasks};
use crate::{
    documents::extract,
    doors::{decide, named_session, new_session, reply, run_of, session_with, start},
    http::{Attempt, Idempotency, Problem, Result},
    runs::{Heed, Watch},
};

/// A data part by which a person decides what a task waits for.
#[derive(Deserialize)]
struct Decision {
    approval: ApprovalId,
    decision: Consent,
}

impl Desk {
    pub(super) async fn send(&self, tx: TenantTx, params: &Value) -> Result<Value> {
        let configuration = &params["configuration"];
        let (history, mut watch) =
            (count(configuration, "historyLength")?, self.take(tx, params, Heed::Outcome).await?);
        let at_once = if self.version == Version::V1 {
            field(configuration, "returnImmediately") == true
        } else {
            configuration["blocking"] == false
        };
        if !at_once {
            watch.settle().await?;
        }
        Ok(tasks::watched(&watch, history.unwrap_or(0)).await?.event(self.version))
    }

    pub(super) async fn take(&self, mut tx: TenantTx, params: &Value, heed: Heed) -> Result<Watch> {
        let message = Message::read(&params["message"]).map_err(invalid)?;
        if message.is_agents {
            return Err(invalid(Invalid("`role` must be the user's".into())));
        }
        let push = self.push_config_in(&params["configuration"])?;
        if message.parts.iter().any(|part| matches!(part, Part::File { .. })) {
            // Reading a file can take longer than a transaction may stand idle.
            drop(tx);
            let text = text_of(&message.parts).await?;
            tx = self.api.store.begin(self.caller.tenant()).await?;
            return self.post(tx, &message, &text, push, heed).await;
        }
        self.post(tx, &message, &text_of(&message.parts).await?, push, heed).await
    }

    async fn post(
        &self,
        mut tx: TenantTx,
        message: &Message,
        text: &str,
        push: Option<super::push::Config>,
        heed: Heed,
    ) -> Result<Watch> {
        let key = Idempotency::of_message(
            format!(
                "a2a/{}/{}",
                self.agent.name,
                message.task.as_deref().or(message.context.as_deref()).unwrap_or_default()
            ),
            &message.id,
        );
        let (place, mail) = match key
            .attempt(&mut tx, self.caller.rights.id().uuid(), || message.write(Version::V1).to_string().into_bytes())
            .await
            .map_err(error::as_reused_id)?
        {
            Attempt::Repeat(run) => {
                let (run, _) = run_of(&mut tx, &self.caller, &self.agent, run).await.map_err(error::as_no_task)?;
                drop(tx);
                ((run.session, run.id), None)
            }
            Attempt::First(memo) => {
                let (run, mail) = match &message.task {
                    Some(task) => self.go_on(&mut tx, task, message, text).await?,
                    None => self.begin(&mut tx, message, text).await?,
                };
                if let Some(push) = push {
                    self.add_push(&mut tx, run, push).await?;
                }
                memo.commit(tx, run).await?;
                ((mail.session, run), Some(mail))
            }
        };
        Watch::begin(self.api.clone(), self.caller.clone(), place, mail, heed).await
    }

    /// The run keeps the chain of delegation that it came by, for the tokens of its own remote calls.
    async fn begin(&self, tx: &mut TenantTx, message: &Message, text: &str) -> Result<(RunId, Delivery)> {
        let chain = &self.caller.chain;
        if chain.contains(&format!("agent:{}/{}", self.caller.access.people.tenant_name, self.agent.name)) {
            return Err(Problem::conflict("delegation_cycle", "This task has come through this agent already."));
        }
        let session = self.context(tx, message.context.as_deref()).await?;
        let (run, mail) = start(tx, &self.caller, &session, text).await?;
        if !chain.is_empty() {
            tx.set_chain(run, chain).await?;
        }
        Ok((run, mail))
    }

    /// A session's id, or any other text, which then names a session of the caller's own.
    async fn context(&self, tx: &mut TenantTx, id: Option<&str>) -> Result<Session> {
        let Some(id) = id else { return new_session(tx, &self.caller, &self.agent, BTreeMap::new()).await };
        if id.parse::<remit_domain::SessionId>().is_err() {
            tx.hold_name(&format!("{}{}", self.caller.rights.id(), remit_domain::hex(id.as_bytes()))).await?;
        }
        match self.find_context(tx, id).await? {
            Some(session) => Ok(session),
            None if id.parse::<remit_domain::SessionId>().is_ok() => Err(error::no_task()),
            None => new_session(tx, &self.caller, &self.agent, [(CONTEXT_KEY.into(), id.into())].into()).await,
        }
    }

    pub(super) async fn find_context(&self, tx: &mut TenantTx, id: &str) -> Result<Option<Session>> {
        if id.len() > remit_domain::limits::DETAIL_BYTES || id.contains(char::is_control) {
            return Err(invalid(Invalid(format!(
                "`contextId` is one line of up to {} bytes",
                remit_domain::limits::DETAIL_BYTES
            ))));
        }
        let Ok(session) = id.parse() else {
            return named_session(tx, &self.caller, &self.agent, (CONTEXT_KEY, id)).await;
        };
        match session_with(tx, &self.caller, &self.agent, session).await {
            Err(problem) if problem.is_the_callers() => Ok(None),
            reading => Ok(Some(reading?.session)),
        }
    }

    async fn go_on(&self, tx: &mut TenantTx, task: &str, message: &Message, text: &str) -> Result<(RunId, Delivery)> {
        let open = self.find(tx, task).await?;
        let (run, contexts) = (&open.0, [Task::context_of(&open.1.session), open.1.session.id.to_string()]);
        if message.context.as_ref().is_some_and(|context| !contexts.contains(context)) {
            return Err(invalid(Invalid("`contextId` is not that of the task".into())));
        }
        if run.status.has_ended() {
            return Err(error::unsupported(
                "The task has ended. Send a message with its `contextId` alone, to start another.",
            ));
        }
        let decision = message
            .parts
            .iter()
            .find_map(|part| if let Part::Data(data) = part { Decision::deserialize(data).ok() } else { None });
        let mail = match decision {
            Some(Decision { approval, decision }) => decide(tx, &self.caller, run, approval, decision).await,
            None => reply(tx, &self.caller, &open, text).await,
        };
        Ok((
            run.id,
            mail.map_err(|problem| {
                if problem.code() == "not_under_way" { error::unsupported(problem.to_string()) } else { problem }
            })?,
        ))
    }
}

/// Files come last, as attachments do, so that nothing in them counts as typed. A link is never fetched.
async fn text_of(parts: &[Part]) -> Result<String> {
    let (mut typed, mut attached) = (Vec::new(), String::new());
    for part in parts {
        match part {
            Part::Text(text) => typed.push(text.clone()),
            Part::Data(data) => typed.push(data.to_string()),
            Part::Link { name, url, .. } => {
                typed.push(format!("[A link to {}: {url}]", name.as_deref().unwrap_or("a file")))
            }
            Part::File { name, media_type, bytes } => {
                let name = name.as_deref().unwrap_or("a file").replace(char::is_control, " ");
                let essence =
                    media_type.as_deref().and_then(|it| it.split(';').next()).map(|it| it.trim().to_lowercase());
                let format = match essence.as_deref() {
                    None | Some("application/octet-stream") => None,
                    Some("application/pdf") => Some(DocumentFormat::Pdf),
                    Some("text/html") => Some(DocumentFormat::Html),
                    Some(other) if other.starts_with("text/") || other.ends_with("json") => Some(DocumentFormat::Text),
                    Some(_) => {
                        return Err(error::content_type(format!("A file must be one of: {}.", FILE_TYPES.join(", "))));
                    }
                };
                let read = extract::text_of(bytes, &name, format)
                    .await
                    .map_err(|problem: Problem| error::content_type(problem.to_string()))?;
                attached += &format!("{ATTACHED}{name}]\n{}", read.text);
            }
        }
    }
    Ok(typed.join("\n\n") + &attached)
}
