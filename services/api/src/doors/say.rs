//! Gives an agent a message: in a new session, in one that exists, or to a run that has not ended.

use std::collections::BTreeMap;

use remit_domain::{AgentSpec, ApprovalId, Consent, Input, RunId, Session, SessionId};
use remit_store::{Delivery, RunRow, SessionFilter, TenantTx, Wait};

use crate::{
    approvals,
    auth::{Caller, Reading},
    http::{Problem, Result},
    runs::{self, check_input, check_open, full},
    sessions::CreateSession,
};

/// The caller's session that a name of their own stands for: its metadata has the name under `key`.
pub(crate) async fn named_session(
    tx: &mut TenantTx,
    caller: &Caller,
    agent: &AgentSpec,
    (key, name): (&str, &str),
) -> Result<Option<Session>> {
    let metadata = BTreeMap::from([(key.into(), name.into())]);
    let filter =
        SessionFilter { agent: Some(&agent.name), archived: false, metadata, words: None, before: None, most: 100 };
    Ok(tx.sessions(&caller.rights, &filter).await?.into_iter().rfind(|session| session.creator == caller.rights.id()))
}

/// Another agent's session looks the same as none.
pub(crate) async fn session_with(
    tx: &mut TenantTx,
    caller: &Caller,
    agent: &AgentSpec,
    id: SessionId,
) -> Result<Reading> {
    caller
        .try_open(tx, id)
        .await?
        .filter(|reading| reading.session.agent == agent.name)
        .ok_or_else(|| Problem::unseen("session", id))
}

pub(crate) async fn run_of(
    tx: &mut TenantTx,
    caller: &Caller,
    agent: &AgentSpec,
    id: RunId,
) -> Result<(RunRow, Reading)> {
    Some(runs::open(tx, caller, id).await?)
        .filter(|(_, reading)| reading.session.agent == agent.name)
        .ok_or_else(|| Problem::unseen("run", id))
}

pub(crate) async fn new_session(
    tx: &mut TenantTx,
    caller: &Caller,
    agent: &AgentSpec,
    metadata: BTreeMap<String, String>,
) -> Result<Session> {
    CreateSession::with(agent, metadata).create(tx, caller, agent).await
}

pub(crate) async fn start(
    tx: &mut TenantTx,
    caller: &Caller,
    session: &Session,
    text: &str,
) -> Result<(RunId, Delivery)> {
    check_input(text)?;
    check_open(session)?;
    let (run, delivery) =
        tx.create_run(&caller.access, session, Input::plain(text), caller.actor()).await?.map_err(full)?;
    Ok((run.id, delivery))
}

/// Answers the run's first question that the caller may read, or else steers it.
pub(crate) async fn reply(
    tx: &mut TenantTx,
    caller: &Caller,
    (run, reading): &(RunRow, Reading),
    text: &str,
) -> Result<Delivery> {
    check_input(text)?;
    check_open(&reading.session)?;
    for (wait, entry) in tx.waits(run).await? {
        if let (Wait::Question(id), true) = (wait, reading.clearance.covers(&entry.provenance.label))
            && let Some(card) = tx.question(id).await?
            && let Some(asked_in) = tx.session(card.session).await?
        {
            let delivery = tx.answer(&asked_in, &card, text.into(), caller.actor()).await?;
            return delivery.ok_or_else(|| Problem::conflict("not_pending", "The question has just been closed."));
        }
    }
    match tx.steer(&reading.session, Input::plain(text), caller.actor()).await?.transpose().map_err(full)? {
        Some((steered, delivery)) if steered == run.id => Ok(delivery),
        _ => Err(Problem::conflict("not_under_way", "It has ended, or has not begun, so it takes no message.")),
    }
}

pub(crate) async fn decide(
    tx: &mut TenantTx,
    caller: &Caller,
    run: &RunRow,
    id: ApprovalId,
    consent: Consent,
) -> Result<Delivery> {
    if !caller.rights.is_person()
        || !tx.waits(run).await?.iter().any(|(wait, _)| matches!(wait, Wait::Approval(it) if *it == id))
    {
        return Err(Problem::forbidden("Only a person decides an approval, and only one that this task waits for."));
    }
    Ok(approvals::vote(tx, caller, id, consent, None).await?.0)
}
