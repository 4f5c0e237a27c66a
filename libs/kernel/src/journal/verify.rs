//! An agent's checks. The host runs them on each answer, through the gate, before the run may complete.

use std::sync::Arc;

use remit_domain::{
    CallRequest, CheckSpec, Content, Entry, Failure, Note, Provenance, Reminder, Seq, Timestamp, schema::validator,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Journal, Run, demand::fitting};
use crate::gate::{Halt, Passage};

const USUAL_RETRIES: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Verification {
    /// The answer whose checks have been called.
    pub(super) answer: Seq,
    /// Each by its name, with its result's provenance.
    pub(super) failed: Vec<(String, Arc<Provenance>)>,
    pub(super) retries: u32,
}

impl Journal {
    /// Whether the answer has passed. If not, its checks have been called, or it has gone back to the model.
    pub(super) fn verify(&mut self, passage: &Passage<'_>, reply: &Entry, now: Timestamp) -> Result<bool, Halt> {
        let Some(Run { verification: Verification { answer, failed, retries }, engine_kind, .. }) = &self.state.active
        else {
            return Ok(false);
        };
        let (checks, text) = (&passage.agent.checks, reply.text().map_or("", |text| text));
        let mut faults =
            Vec::from_iter(checks.iter().filter_map(|check| Some((misfit(check, text)?, reply.provenance.clone()))));
        if *answer == reply.seq {
            faults.extend(failed.iter().map(|(name, provenance)| (format!("`{name}` failed."), provenance.clone())));
        } else if faults.is_empty() && checks.iter().any(|check| check.tool().is_some()) {
            let calls = Vec::from_iter(checks.iter().filter_map(|check| call(check, text)));
            let note = Note::Checks { answer: reply.seq, calls: calls.len() as u32 };
            self.note(reply.provenance.clone(), note, Content::with_calls("", calls), now);
            return Ok(false);
        }
        let Some(provenance) = Provenance::union(faults.iter().map(|(_, provenance)| &**provenance)) else {
            return Ok(true);
        };
        let detail = faults.iter().map(|(fault, _)| fault.as_str()).collect::<Vec<_>>().join(" ");
        if *retries >= passage.agent.check_retries.unwrap_or(USUAL_RETRIES) || !engine_kind.converses() {
            return Err(Halt(Failure::CheckFailed, format!("The answer did not pass the agent's checks. {detail}")));
        }
        self.add_reminder(Reminder::FailedChecks, Arc::new(provenance), &detail, now);
        Ok(false)
    }
}

fn misfit(check: &CheckSpec, answer: &str) -> Option<String> {
    let problems = validator(check.schema.as_ref()?)
        .map_or_else(|error| Some(error.message), |schema| fitting(&schema, answer).err())?;
    Some(format!("`{}` failed: {problems}.", check.name))
}

fn call(check: &CheckSpec, answer: &str) -> Option<CallRequest> {
    let arguments = Value::from(check.arguments(answer)).to_string().into();
    Some(CallRequest { id: check.name.as_str().into(), name: check.tool()?.as_str().into(), arguments })
}
