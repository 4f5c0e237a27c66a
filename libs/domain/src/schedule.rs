//! Timers, cron schedules and subscriptions to events. Each starts runs in one session.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Actor, Clearance, Directory, EventSourceName, Label, Provenance, Rights, RunId, ScheduleId, Session, SessionId,
    Text, Timestamp,
};

/// It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Trigger {
    Cron { cron: String, time_zone: String },
    Once { at: Timestamp },
    Event { source: EventSourceName, topic: String },
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScheduleTerms {
    pub id: ScheduleId,
    pub trigger: Trigger,
    /// The input of each run.
    pub message: Text,
    pub owner: Actor,
    /// Those who had steered the run that set it. Its runs have only the rights that they have too.
    pub steerers: Vec<Actor>,
    pub next_at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub terms: ScheduleTerms,
    pub session: SessionId,
    pub provenance: Provenance,
    pub paused: Option<Pause>,
    pub last_run: Option<RunId>,
    /// Of the runs before the last, in a row.
    pub failures: u32,
    pub created_at: Timestamp,
    /// When a person or an app last asked: for it, or for the first of the schedules whose runs have set it.
    pub asked_at: Timestamp,
    /// How many schedules have each set the next since then.
    pub generation: u32,
}

impl Schedule {
    /// A schedule is authorized again at each firing, whose input would have this label.
    pub fn hindrance(&self, session: &Session, label: &Label, directory: &Directory, now: Timestamp) -> Option<Pause> {
        let reads = |one: &Rights| Clearance::of_reader(one, session).is_some_and(|clearance| clearance.covers(label));
        let is_allowed =
            self.terms.actors().all(|actor| directory.rights(actor, now).is_some_and(|rights| reads(&rights)))
                && session.audience.members(directory, now).iter().all(reads);
        (!is_allowed).then_some(Pause::AccessLost).or(session.details.archived.then_some(Pause::SessionClosed))
    }
}

impl ScheduleTerms {
    pub fn actors(&self) -> impl Iterator<Item = Actor> {
        [self.owner].into_iter().chain(self.steerers.iter().copied())
    }
}

/// A schedule as a person or a model asks for it. It has one of `cron`, `at`, `in_seconds` and `event_source`.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleRequest {
    /// The input of each run.
    pub message: String,
    /// Five fields.
    pub cron: Option<String>,
    /// With an offset, or local to `time_zone`.
    pub at: Option<String>,
    /// By default UTC.
    pub time_zone: Option<String>,
    pub in_seconds: Option<u32>,
    pub event_source: Option<EventSourceName>,
    /// Which of the source's events.
    pub topic: Option<String>,
}

words! {
    /// Why a schedule does not fire.
    Pause {
        ByHand = "by_hand",
        /// Several of its runs have failed in a row.
        Failing = "failing",
        /// Its owner may no longer start runs in the session, or the audience may not read its message.
        AccessLost = "access_lost",
        /// The session is archived, or full.
        SessionClosed = "session_closed",
        /// The database was restored from a backup, so it may have fired since.
        Restored = "restored",
        /// Too many schedules have each set the next, with nobody asking.
        Unattended = "unattended",
    }
}

words! {
    Cause { Parent = "parent", Schedule = "schedule", Event = "event" }
}

/// For an input that its actor did not type. Policy never takes it for their words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prompting {
    pub cause: Cause,
    pub steerers: Vec<Actor>,
}
