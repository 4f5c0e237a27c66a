//! A session as its audience sees it.

use remit_domain::{AgentName, SessionDetails, SessionId, Source, Timestamp, Who};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    auth::{Caller, Reading},
    names,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Session)]
pub(crate) struct SessionView {
    pub(super) id: SessionId,
    agent: AgentName,
    scope: String,
    creator: String,
    audience: Vec<Who>,
    #[serde(flatten)]
    details: SessionDetails,
    /// Null too if the caller may not read that session.
    forked_from: Option<SessionId>,
    /// For a sub-agent's session: its parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    spawned_by: Option<SessionId>,
    created_at: Timestamp,
}

impl SessionView {
    pub(super) fn new(Reading { session, clearance }: Reading, caller: &Caller) -> Self {
        let directory = caller.directory();
        let mut audience: Vec<Who> =
            session.audience.0.iter().filter_map(|party| names::who(directory, party)).collect();
        audience.sort();
        let parent = session.ancestors.last().map(|parent| parent.id);
        let parent = parent.filter(|id| clearance.covers_source(&Source::Session(*id)));
        Self {
            id: session.id,
            agent: session.agent,
            scope: names::scope(directory, &session.scope),
            creator: names::principal(directory, session.creator),
            audience,
            details: session.details,
            forked_from: parent.filter(|_| session.brief.is_none()),
            spawned_by: parent.filter(|_| session.brief.is_some()),
            created_at: session.created_at,
        }
    }
}
