//! The journal's entries: the only state that a session has.

use std::{ops::AddAssign, sync::Arc};

use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    Actor, Approver, Billing, CallId, Consent, EngineKind, FileRef, HookOutcome, HostPattern, Label, ModelName,
    PrincipalId, Provenance, Rule, RunId, RunStatus, ScopeName, Seq, Shadow, Text, Timestamp, ToolName, TraceId,
    Verdict, Version, Visit,
};

/// An envelope and its content. They are stored apart, so that content can be erased and the journal still folds.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub seq: Seq,
    pub run: RunId,
    pub at: Timestamp,
    pub provenance: Arc<Provenance>,
    pub event: Event,
    pub content: Option<Content>,
}

impl Entry {
    /// The entry's prose: a message, a result or a reason.
    pub fn text(&self) -> Option<&Text> {
        self.content.as_ref().map(|content| &content.text)
    }

    /// Whether it is of a kind that always has content, and an erasure or retention has removed it.
    pub fn is_erased(&self) -> bool {
        let may_have_none = matches!(
            self.event,
            Event::RunStarted { .. }
                | Event::ModelCall { .. }
                | Event::HookCall(_)
                | Event::Approval { .. }
                | Event::RunEnded { ending: Ending::Cancelled { .. }, .. }
        );
        self.content.is_none() && !may_have_none
    }

    /// For an input: the JSON Schema that it demands.
    pub fn schema(&self) -> Option<&str> {
        let (Event::Input { schema_bytes: bytes @ 1.., .. }, Some(text)) = (&self.event, self.text()) else {
            return None;
        };
        text.get(text.len().checked_sub(*bytes as usize)?..)
    }

    pub fn calls(&self) -> &[CallRequest] {
        self.content.as_ref().map_or(&[], |content| &content.calls)
    }

    pub fn files(&self) -> &[FileRef] {
        self.content.as_ref().map_or(&[], |content| &content.files)
    }

    /// For an entry about one call: its arguments, if they are a JSON object.
    pub fn arguments(&self) -> Option<Map<String, Value>> {
        crate::json::arguments(&self.calls().first()?.arguments).ok()
    }
}

/// What happened. It never holds anything that was said in the session, by a person, a model or a tool.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A message, which queues a run.
    Input {
        actor: Actor,
        trace: Option<TraceId>,
        /// As in [`crate::Input`].
        schema_bytes: u32,
    },
    /// A message for a run that is under way. From here on, the run has only the rights that all its actors have.
    Steer {
        actor: Actor,
    },
    RunStarted {
        agent_version: Version,
        engine: EngineKind,
    },
    /// The intent to call a model. Its content is the engine's direction, if it gave one.
    ModelCall {
        model: ModelName,
        purpose: Purpose,
        billing: Billing,
        /// Its text is to be held as a draft, for the output hooks.
        screened: bool,
    },
    /// A reply whose content nobody is shown. A `ModelReply` follows, if the hooks pass it.
    ModelDraft {
        calls: u32,
        stop: Stop,
        usage: Usage,
    },
    ModelReply {
        calls: u32,
        stop: Stop,
        usage: Usage,
    },
    ModelFailure {
        fault: ModelFault,
        /// The provider may have worked on it, and may charge for it.
        begun: bool,
    },
    /// The gate's verdict. `tool` is absent if the model named none that exists.
    ToolCall {
        call: CallId,
        tool: Option<ToolRef>,
        verdict: Verdict,
        rules: Vec<Rule>,
        shadow: Option<Shadow>,
    },
    /// The intent to call a hook.
    HookCall(Visit),
    /// Its content is the hook's reason, and a call if it changed one; or else the text that it put in another's place.
    HookResult {
        visit: Visit,
        outcome: HookOutcome,
        changed: bool,
        approvers: Option<ScopeName>,
    },
    /// Its content is the comment.
    Approval {
        call: CallId,
        approver: Approver,
        consent: Consent,
        by: Actor,
    },
    /// An app or a remote agent has the call, and its result will come as mail, under this entry's label.
    ToolPending {
        call: CallId,
        tool: Option<ToolRef>,
        expires: Timestamp,
        /// The remote agent's id for its task.
        task: Option<String>,
    },
    /// A tool has stopped to ask the audience. Its content is the tool's state, and the question as a call's arguments.
    ToolQuestion {
        call: CallId,
        tool: Option<ToolRef>,
        expires: Timestamp,
        /// The call is open on this worker, which therefore keeps the session.
        is_held: bool,
    },
    /// It counts as steering the run.
    ToolAnswer {
        call: CallId,
        by: Actor,
    },
    /// The gate's verdict on a connection from the sandbox. Its content is the host and port.
    Connection {
        call: CallId,
        tool: Option<ToolRef>,
        /// Absent if it is denied.
        allowed_by: Option<HostPattern>,
    },
    ToolResult {
        call: CallId,
        tool: Option<ToolRef>,
        outcome: Outcome,
        /// Who answered, if the call was a question. That counts as steering the run.
        by: Option<Actor>,
        /// The workspace was saved with it, and from here on has its label.
        saves: bool,
    },
    /// Its content is the output or the error. `read` is the union of the labels of all the run's entries.
    RunEnded {
        ending: Ending,
        usage: Usage,
        read: Label,
    },
}

words! {
    EntryKind {
        Input = "input",
        Steer = "steer",
        RunStarted = "run_started",
        ModelCall = "model_call",
        ModelReply = "model_reply",
        ModelDraft = "model_draft",
        ModelFailure = "model_failure",
        ToolCall = "tool_call",
        HookCall = "hook_call",
        HookResult = "hook_result",
        Approval = "approval",
        ToolPending = "tool_pending",
        ToolQuestion = "tool_question",
        ToolAnswer = "tool_answer",
        Connection = "connection",
        ToolResult = "tool_result",
        RunEnded = "run_ended",
    }
}

impl Event {
    /// For a message or an answer.
    pub fn author(&self) -> Option<Actor> {
        match self {
            Self::Input { actor, .. } | Self::Steer { actor } | Self::ToolAnswer { by: actor, .. } => Some(*actor),
            Self::ToolResult { by, .. } => *by,
            _ => None,
        }
    }

    /// For an input: the trace that its whole run belongs to.
    pub fn trace(&self) -> Option<TraceId> {
        if let Self::Input { trace, .. } = self { *trace } else { None }
    }

    pub fn kind(&self) -> EntryKind {
        match self {
            Self::Input { .. } => EntryKind::Input,
            Self::Steer { .. } => EntryKind::Steer,
            Self::RunStarted { .. } => EntryKind::RunStarted,
            Self::ModelCall { .. } => EntryKind::ModelCall,
            Self::ModelReply { .. } => EntryKind::ModelReply,
            Self::ModelDraft { .. } => EntryKind::ModelDraft,
            Self::HookCall(_) => EntryKind::HookCall,
            Self::HookResult { .. } => EntryKind::HookResult,
            Self::ModelFailure { .. } => EntryKind::ModelFailure,
            Self::ToolCall { .. } => EntryKind::ToolCall,
            Self::Approval { .. } => EntryKind::Approval,
            Self::ToolPending { .. } => EntryKind::ToolPending,
            Self::ToolQuestion { .. } => EntryKind::ToolQuestion,
            Self::ToolAnswer { .. } => EntryKind::ToolAnswer,
            Self::Connection { .. } => EntryKind::Connection,
            Self::ToolResult { .. } => EntryKind::ToolResult,
            Self::RunEnded { .. } => EntryKind::RunEnded,
        }
    }
}

/// What people, models and tools wrote.
#[derive(Debug, Clone, PartialEq)]
pub struct Content {
    pub text: Text,
    /// The calls that a reply asks for, or the one that a verdict is about.
    pub calls: Vec<CallRequest>,
    pub files: Vec<FileRef>,
}

impl Content {
    pub fn text(text: impl Into<Text>) -> Self {
        Self::with_calls(text, Vec::new())
    }

    pub fn with_calls(text: impl Into<Text>, calls: Vec<CallRequest>) -> Self {
        Self { text: text.into(), calls, files: Vec::new() }
    }
}

/// A tool call as a model wrote it. None of it has been checked.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CallRequest {
    /// The provider's id for the call. It may be empty, or used twice.
    pub id: Text,
    pub name: Text,
    pub arguments: Text,
}

/// One version of a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolRef {
    pub name: ToolName,
    pub version: Version,
}

words! {
    /// What an engine wants from a model call, so that a client can tell working notes from the answer.
    Purpose {
        Answer = "answer",
        Plan = "plan",
        Step = "step",
        /// The host's own: an answer again, because the last did not fit its schema.
        Repair = "repair",
    }
}

words! {
    /// Why a model stopped writing.
    Stop { Done = "done", Length = "length", Filtered = "filtered" }
}

words! {
    ModelFault {
        /// Worth another attempt.
        Transient = "transient",
        Permanent = "permanent",
        /// The worker stopped, or the run did.
        Interrupted = "interrupted",
    }
}

words! {
    Outcome {
        Ok = "ok",
        Error = "error",
        /// The call was sent and no answer came. It may have taken effect.
        Unknown = "unknown",
        NotRun = "not_run",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Failed(Failure),
    Cancelled { by: Actor },
}

impl Ending {
    pub fn status(self) -> RunStatus {
        match self {
            Self::Completed => RunStatus::Completed,
            Self::Failed(_) => RunStatus::Failed,
            Self::Cancelled { .. } => RunStatus::Cancelled,
        }
    }

    /// `remit recover` ended the run, which may have gone further than its journal shows.
    pub fn is_by_recovery(self) -> bool {
        matches!(self, Self::Cancelled { by } if by.principal == PrincipalId::OPERATOR)
    }

    pub fn failure(self) -> Option<Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            Self::Completed | Self::Cancelled { .. } => None,
        }
    }
}

words! {
    /// Why a run failed.
    Failure {
        ModelError = "model_error",
        ModelRefused = "model_refused",
        OutputCut = "output_cut",
        /// Its output did not fit the schema that its input demands.
        OutputInvalid = "output_invalid",
        StepLimit = "step_limit",
        Timeout = "timeout",
        /// Its agent or model is no longer defined.
        Undefined = "undefined",
        AccessLost = "access_lost",
        /// The settings of its scope do not allow its engine or model.
        NotAllowed = "not_allowed",
        Budget = "budget",
        Stopped = "stopped",
        /// A hook denied its input or its output, or failed.
        Hook = "hook",
        EngineStuck = "engine_stuck",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}
