//! Why an input is refused, whichever door it has come through.

use actix_web::http::{StatusCode, header::RETRY_AFTER};
use remit_domain::{Session, limits};
use remit_store::SessionFull;

use crate::http::{Problem, Result};

pub(crate) fn check_input(input: &str) -> Result<()> {
    if input.len() > limits::INPUT_BYTES {
        return Err(Problem::too_large(format!(
            "`input` is {} bytes, and the limit is {}.",
            input.len(),
            limits::INPUT_BYTES
        )));
    }
    if input.trim().is_empty() {
        return Err(Problem::invalid("invalid_body", "`input` is empty. Say what the agent should do.")
            .at(None, Some("input".into())));
    }
    Ok(())
}

pub(crate) fn check_own(session: &Session) -> Result<()> {
    let detail = "That is a sub-agent's session, which follows its parent's. Turn to the one in `spawned_by`.";
    session.brief.is_none().then_some(()).ok_or_else(|| Problem::conflict("subagent_session", detail))
}

pub(crate) fn check_open(session: &Session) -> Result<()> {
    check_own(session)?;
    let detail = "The session is archived. Its creator can restore it, or you can fork it.";
    (!session.details.archived).then_some(()).ok_or_else(|| Problem::conflict("session_archived", detail))
}

pub(crate) fn full(reason: SessionFull) -> Problem {
    match reason {
        SessionFull::OpenRuns => {
            let detail = format!(
                "The session has {} unfinished runs, which is the limit. Wait for one, or cancel one.",
                limits::OPEN_RUNS
            );
            Problem::conflict("session_busy", detail)
        }
        SessionFull::Tenant(most) => {
            let detail = format!(
                "The tenant has {most} runs queued or running, which is its `max_active_runs`. Try again shortly."
            );
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_runs", detail).with_header(RETRY_AFTER, 1)
        }
        SessionFull::Queue => {
            let detail =
                "As many of the tenant's sessions wait for a worker as the operator allows. Try again shortly.";
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", detail).with_header(RETRY_AFTER, 5)
        }
        SessionFull::Entries => Problem::conflict(
            "session_full",
            format!("The session has reached {} entries. Start a new one.", limits::SESSION_ENTRIES),
        ),
    }
}
