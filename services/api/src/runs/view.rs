//! A run, as one reader may see it.

use remit_domain::{Ending, Entry, Event, Failure, FileRef, RunId, RunStatus, SessionId, Text, Timestamp, Usage};
use remit_store::RunRow;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    auth::{Caller, Reading},
    names,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Run)]
pub(crate) struct RunView {
    pub(crate) id: RunId,
    pub(crate) session: SessionId,
    actor: String,
    pub(crate) status: RunStatus,
    #[serde(flatten)]
    pub(crate) result: RunResult,
    /// As of when the run last waited or ended. Null for a reader who may not see all that the run read.
    #[schema(required)]
    pub(crate) usage: Option<Usage>,
    created_at: Timestamp,
    #[schema(required)]
    ended_at: Option<Timestamp>,
}

/// The output and the error are null for a reader who may not see them.
#[derive(Default, Serialize, ToSchema)]
pub(crate) struct RunResult {
    /// The final text of a completed run.
    #[schema(required, value_type = Option<String>)]
    pub(crate) output: Option<Text>,
    #[schema(required)]
    pub(crate) error: Option<RunError>,
    /// The files that a completed run has shared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(crate) artifacts: Vec<FileRef>,
    /// An erasure or retention has removed the output or the error's message.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    erased: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct RunError {
    pub(crate) code: Failure,
    #[schema(value_type = String)]
    pub(crate) message: Text,
}

impl RunResult {
    pub(crate) fn of(end: &Entry) -> Self {
        let (text, erased) = (end.text().cloned(), end.is_erased());
        match end.event {
            Event::RunEnded { ending: Ending::Completed, .. } => {
                Self { output: text, error: None, artifacts: end.files().into(), erased }
            }
            Event::RunEnded { ending: Ending::Failed(code), .. } => {
                Self { error: Some(RunError { code, message: text.unwrap_or_default() }), erased, ..Self::default() }
            }
            _ => Self::default(),
        }
    }
}

impl RunView {
    pub(crate) fn new(run: RunRow, Reading { clearance, .. }: &Reading, caller: &Caller) -> Self {
        let end = run.end.as_ref().filter(|end| clearance.covers(&end.provenance.label));
        end.filter(|end| end.content.is_some())
            .inspect(|end| caller.is_given(Some(run.session), &end.provenance.label));
        Self {
            id: run.id,
            session: run.session,
            actor: names::principal(caller.directory(), run.actor),
            status: run.status,
            result: end.map(RunResult::of).unwrap_or_default(),
            usage: clearance.covers(&run.read).then_some(run.usage),
            created_at: run.created_at,
            ended_at: run.end.map(|end| end.at),
        }
    }
}
