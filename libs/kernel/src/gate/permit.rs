//! Proof that the gate allowed an effect.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use remit_domain::{
    Address, Allowance, CallId, FileRef, GuestSpec, HookPoint, HookSpec, Label, ModelSpec, Party, PrincipalId, Retry,
    Rights, RunId, Scope, Seq, Session, SkillCard, Source, Text, ToolSpec, Versioned, limits,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Prompt;

/// Owns the effect that it allows, so what is done is what was checked. It can be neither built nor copied:
///
/// ```compile_fail,E0451
/// fn forge(run: remit_domain::RunId, act: remit_kernel::Act) -> remit_kernel::Permit {
///     remit_kernel::Permit { run, intent: 1, act }
/// }
/// ```
#[derive(Debug)]
pub struct Permit {
    run: RunId,
    intent: Seq,
    act: Act,
}

impl Permit {
    pub(super) fn new(run: RunId, intent: Seq, act: Act) -> Self {
        Self { run, intent, act }
    }

    pub fn run(&self) -> RunId {
        self.run
    }

    /// The entry that records the intent.
    pub fn intent(&self) -> Seq {
        self.intent
    }

    pub fn act(&self) -> &Act {
        &self.act
    }
}

#[derive(Debug)]
pub enum Act {
    Model(Box<ModelAct>),
    Tool(Box<ToolAct>),
    Hook(HookAct),
    Connect(ConnectAct),
}

impl Act {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Model(_) => "model",
            Self::Tool(_) => "tool",
            Self::Hook(_) => "hook",
            Self::Connect(_) => "connection",
        }
    }

    /// Whether there can be another attempt, if this one gets no answer.
    pub fn is_repeatable(&self) -> bool {
        match self {
            Self::Model(act) => act.attempt < limits::MODEL_ATTEMPTS,
            Self::Tool(act) => act.retry != Retry::Never && act.attempt < limits::TOOL_ATTEMPTS,
            Self::Hook(_) | Self::Connect(_) => true,
        }
    }
}

#[derive(Debug)]
pub struct ModelAct {
    pub model: Arc<ModelSpec>,
    pub prompt: Prompt,
    /// The label of whatever the model writes, known before its first token.
    pub label: Label,
    pub attempt: u32,
    pub max_output_tokens: Option<u32>,
    /// Nobody may see its text before the output hooks have.
    pub screened: bool,
    pub allowances: Vec<Allowance>,
    /// As for a tool.
    pub holders: Arc<[Scope]>,
}

#[derive(Debug)]
pub struct HookAct {
    pub hook: Arc<Versioned<HookSpec>>,
    pub point: HookPoint,
    pub body: String,
}

#[derive(Debug)]
pub struct ToolAct {
    pub call: CallId,
    pub actor: PrincipalId,
    pub sending: Sending,
    pub tool: Arc<ToolSpec>,
    pub arguments: Map<String, Value>,
    /// Of the arguments.
    pub label: Label,
    /// The same for every attempt at one call, on any worker.
    pub idempotency_key: String,
    /// For a built-in tool: who must be able to read whatever it returns, each as the parties that include them.
    pub readers: Vec<BTreeSet<Party>>,
    /// For a `labelled` tool: the sources that the whole audience may read, by each name that it may give them.
    pub readable: BTreeMap<String, Source>,
    /// For `find_tools`.
    pub searchable: Vec<Arc<ToolSpec>>,
    /// Whose secrets the call may use, the nearest first.
    pub holders: Arc<[Scope]>,
    pub workspace: Option<WorkspaceAct>,
    pub service: Option<Box<ServiceAct>>,
    /// For `run_script`.
    pub script: Option<String>,
    pub guest: Option<Box<GuestAct>>,
    /// For `web_fetch`.
    pub connect: Option<ConnectAct>,
    pub retry: Retry,
    pub attempt: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Sending {
    Call,
    Probe,
    /// With the tool's question as it was put, and the state that came with it.
    Answer {
        asked: Text,
        state: Option<Text>,
        answer: Text,
    },
}

#[derive(Debug)]
pub struct WorkspaceAct {
    /// The intent of the call that last saved it. A copy that has been used since holds changes that do not count.
    pub after: Option<Seq>,
    /// Those that are not in it yet.
    pub attachments: Vec<FileRef>,
    pub read_only: bool,
    pub reads_guidance: bool,
    /// The audience may no longer read the session's workspace. The call gets an empty one, which is not kept.
    pub is_scratch: bool,
}

/// For `run_guest`.
#[derive(Debug)]
pub struct GuestAct {
    pub spec: GuestSpec,
    pub speaks_acp: bool,
    /// The new message, after as much of the conversation as the audience may read.
    pub task: String,
    /// Those that the gateway lists.
    pub tools: Vec<Arc<ToolSpec>>,
    /// Of the agent's model.
    pub context_tokens: Option<u32>,
}

/// For the tools of memory, skills, schedules and history.
#[derive(Debug)]
pub struct ServiceAct {
    pub session: Arc<Session>,
    pub requester: Rights,
    pub steerers: Vec<Rights>,
    /// Those that may enter the context. A document that the session has not drawn on yet is not among them.
    pub sources: Vec<Source>,
    /// Where a memory is saved.
    pub home: Source,
    pub embedder: Option<Embedder>,
    pub skills: Arc<[SkillCard]>,
    pub has_workspace: bool,
}

#[derive(Debug)]
pub struct Embedder {
    pub model: Arc<ModelSpec>,
    /// The sources that it may be sent, unless it is cleared for all.
    pub only: Option<Vec<Source>>,
}

#[derive(Debug, Clone)]
pub struct ConnectAct {
    /// The worker's number for the request.
    pub knock: u64,
    pub address: Address,
    /// `org` names this very host, so it may be on a private network that the operator allows.
    pub may_be_private: bool,
}
