//! The journal's entries: the only state that a session has.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Actor, Approver, Billing, BuiltIn, CallId, Consent, Ending, EngineKind, FileRef, Framing, HookOutcome, HostPattern,
    Label, ModelFault, ModelName, Note, Outcome, Outlay, Prompting, Provenance, Rule, RunId, ScopeName, Seq, SessionId,
    Shadow, Stop, Text, Timestamp, ToolName, TraceId, Usage, Verdict, Version, Visit,
};

/// An envelope and its content. They are stored apart, so that content can be erased and the journal still folds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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

    /// For a model call: the engine's words, if it gave any.
    pub fn direction(&self) -> Option<&Text> {
        self.text().filter(|text| !text.is_empty())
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// A message, which queues a run.
    Input {
        actor: Actor,
        trace: Option<TraceId>,
        /// As in [`crate::Input`].
        schema_bytes: u32,
        prompting: Option<Prompting>,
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
        framing: Framing,
    },
    /// A reply whose content nobody is shown. If the hooks pass it, a `ModelReply` or a summary follows.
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
        /// A sub-agent's, which counts as the run's own.
        outlay: Option<Outlay>,
    },
    Note(Note),
    /// Its content is the output or the error. `read` is the union of the labels of all the run's entries.
    RunEnded {
        ending: Ending,
        usage: Usage,
        read: Label,
        /// If the run is a sub-agent's.
        outlay: Option<Outlay>,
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
        Todos = "todos",
        Decision = "decision",
        Plan = "plan",
        Notification = "notification",
        Guidance = "guidance",
        Reminder = "reminder",
        Checks = "checks",
        Shortening = "shortening",
        Summary = "summary",
        Step = "step",
        Call = "call",
        Reported = "reported",
        Draft = "draft",
        Output = "output",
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

    /// The author, if these are their own words.
    pub fn speaker(&self) -> Option<Actor> {
        self.author().filter(|_| self.prompting().is_none())
    }

    /// For a call that has started a sub-agent: its session.
    pub fn subagent(&self) -> Option<SessionId> {
        let Self::ToolPending { tool: Some(tool), task: Some(task), .. } = self else { return None };
        task.parse().ok().filter(|_| tool.spawns())
    }

    pub fn prompting(&self) -> Option<&Prompting> {
        if let Self::Input { prompting, .. } = self { prompting.as_ref() } else { None }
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
            Self::Note(note) => note.kind(),
        }
    }
}

/// What people, models and tools wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub text: Text,
    /// The calls that a reply asks for, or the one that a verdict is about.
    pub calls: Vec<CallRequest>,
    pub files: Vec<FileRef>,
    pub reasoning: Option<Arc<Reasoning>>,
    /// For a model call: its instructions and tools, as JSON, if they are not those of the call before. For a guest's:
    /// the parts of its prompt that are new.
    pub frame: Option<Text>,
}

/// What a provider wants back with one of its replies.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// A hash of the provider's model and, if the provider checks that, of all that came before the reply.
    pub bound_to: u64,
    /// JSON, which only the provider's adapter reads.
    pub blocks: Text,
}

impl Content {
    pub fn text(text: impl Into<Text>) -> Self {
        Self::with_calls(text, Vec::new())
    }

    pub fn with_calls(text: impl Into<Text>, calls: Vec<CallRequest>) -> Self {
        Self { text: text.into(), calls, files: Vec::new(), reasoning: None, frame: None }
    }
}

/// A tool call as a model wrote it. None of it has been checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CallRequest {
    /// The provider's id for the call. It may be empty, or used twice.
    pub id: Text,
    pub name: Text,
    pub arguments: Text,
}

/// One version of a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRef {
    pub name: ToolName,
    pub version: Version,
}

impl ToolRef {
    /// For one that can give way to a tenant's own tool, which never has the version 0.
    pub fn is(&self, built_in: BuiltIn) -> bool {
        self.version == 0 && self.name.as_str() == built_in.as_str()
    }

    pub fn spawns(&self) -> bool {
        self.version == 0 && BuiltIn::names_a_spawner(self.name.as_str())
    }
}

words! {
    /// What an engine wants from a model call, so that a client can tell working notes from the answer.
    Purpose {
        Answer = "answer",
        Plan = "plan",
        Step = "step",
        /// The host's own: an answer again, because the last did not fit its schema.
        Repair = "repair",
        /// The host's own: a summary, to take the place of earlier turns.
        Summary = "summary",
        /// An outside harness has written the prompt. It is no part of the session's conversation.
        Guest = "guest",
    }
}
