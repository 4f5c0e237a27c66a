//! Sessions, their runs, and the mail that reaches them from outside.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    ATTACHED, Actor, AgentName, Approver, Audience, Brief, CallId, Consent, DocumentAccess, DocumentId, FileRef, Label,
    ModelName, Origins, Outcome, Outlay, PrincipalId, Prompting, Provenance, RunId, Scope, Seq, SessionId, Text,
    Timestamp, TraceId,
};

#[derive(Debug, Clone)]
pub struct Session {
    pub id: SessionId,
    pub agent: AgentName,
    pub scope: Scope,
    pub creator: PrincipalId,
    pub audience: Audience,
    /// The sessions that it was forked from, the first one first.
    pub ancestors: Vec<Ancestor>,
    /// The documents that its content draws on.
    pub documents: BTreeMap<DocumentId, DocumentAccess>,
    pub details: SessionDetails,
    /// If it is a sub-agent's. Its parent is then its last ancestor, of whose entries it has none.
    pub brief: Option<Brief>,
    pub created_at: Timestamp,
}

/// What a fork takes from an earlier session stays under that session's audience.
#[derive(Debug, Clone)]
pub struct Ancestor {
    pub id: SessionId,
    /// The last of its entries that the fork has.
    pub through: Seq,
    pub audience: Audience,
}

/// Written by the creator, for the audience. No model sees any of it.
#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct SessionDetails {
    pub title: Option<String>,
    pub metadata: BTreeMap<String, String>,
    pub archived: bool,
    /// One of the agent's `fallback_models`, to use in place of its `model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
}

impl Session {
    /// How many of its entries come from its ancestors.
    pub fn inherited(&self) -> Seq {
        self.ancestors.last().map_or(0, |parent| parent.through)
    }

    /// Its agent, and those of the runs above it.
    pub fn agents(&self) -> impl Iterator<Item = &AgentName> {
        let above = self.brief.iter().flat_map(|brief| &brief.agents).filter(|agent| **agent != self.agent);
        [&self.agent].into_iter().chain(above)
    }

    /// The sessions that hold its history, in order, each with the last entry that counts.
    pub fn stretches(&self) -> impl Iterator<Item = (SessionId, Seq)> {
        self.ancestors.iter().map(|ancestor| (ancestor.id, ancestor.through)).chain([(self.id, Seq::MAX)])
    }
}

words! {
    RunStatus {
        Queued = "queued",
        Running = "running",
        /// Parked until someone decides an approval or answers a question. It holds no worker.
        Waiting = "waiting",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl RunStatus {
    /// The run will move on by itself.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

/// A journal has one writer, so everything from outside waits in the session's inbox as mail.
#[derive(Debug, Clone, PartialEq)]
pub struct Mail {
    pub run: RunId,
    pub from: Actor,
    /// Of the request that posted it.
    pub trace: Option<TraceId>,
    pub says: Says,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    pub text: Text,
    /// Of whatever in it comes from elsewhere, such as an attachment.
    pub label: Option<Label>,
    /// That many bytes at the end of the text are a JSON Schema, which the run's output must fit.
    pub schema_bytes: u32,
    pub files: Vec<FileRef>,
    /// As `label`.
    pub origins: Origins,
    pub prompting: Option<Prompting>,
}

impl Input {
    pub fn plain(text: impl Into<Text>) -> Self {
        Self {
            text: text.into(),
            label: None,
            schema_bytes: 0,
            files: Vec::new(),
            origins: Origins::default(),
            prompting: None,
        }
    }

    pub fn prompted(text: impl Into<Text>, Provenance { label, origins }: Provenance, prompting: Prompting) -> Self {
        Self { label: Some(label), origins, prompting: Some(prompting), ..Self::plain(text) }
    }

    /// The schema is part of the text, so the model, hooks, exports and erasure all treat it as what it is: a message.
    pub fn demanding(self, schema: &str) -> Self {
        let text = format!(
            "{}{ATTACHED}the JSON Schema that your answer must fit; answer with the JSON alone]\n{schema}",
            self.text
        );
        Self { text: text.into(), schema_bytes: schema.len().try_into().unwrap_or(u32::MAX), ..self }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Says {
    Input(Input),
    Steer(Input),
    Approval {
        call: CallId,
        approver: Approver,
        consent: Consent,
        comment: Option<Text>,
    },
    Answer {
        call: CallId,
        text: Text,
    },
    /// For a call that is pending with an app or a remote agent.
    Result {
        call: CallId,
        outcome: Outcome,
        text: Text,
    },
    /// A sub-agent has ended.
    Report {
        call: CallId,
        outcome: Outcome,
        text: Text,
        provenance: Provenance,
        outlay: Outlay,
    },
    Cancel,
}
