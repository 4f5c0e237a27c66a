//! What the host itself writes in a journal, for every engine.

use serde::{Deserialize, Serialize};

use crate::{ActionKind, EntryKind, Seq, ToolUse};

/// Each has content, under a label, as any other entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// The whole list. Its content has the call that set it.
    Todos,
    Decision,
    /// A person has approved it.
    Plan,
    Notification,
    /// An `AGENTS.md` or `CLAUDE.md` of the workspace. The first line says which.
    Guidance,
    Reminder(Reminder),
    /// Its content has the calls that check this answer.
    Checks {
        answer: Seq,
        calls: u32,
    },
    /// Of each result that had joined the conversation by then, models see this many bytes.
    Shortening {
        through: Seq,
        keep: u32,
    },
    /// Models see it in place of all that had joined the conversation by then.
    Summary {
        through: Seq,
    },
    /// The nodes of a graph that have run in one super-step, one on each line.
    Step,
    /// Its content has one call, which no reply of the session's conversation has asked for.
    Call(Caller),
    /// A guest says that it has used a tool of its own. Its content is the guest's title for that.
    Reported {
        kind: ActionKind,
        failed: bool,
    },
    /// An engine's answer, which nobody is shown. If the hooks pass it, an output follows.
    Draft,
    /// An engine's answer, where that is no model's reply.
    Output,
}

words! {
    Caller {
        /// A graph's node. The call's id says which.
        Node = "node",
        /// The host, to start a guest.
        Launch = "launch",
        /// A guest, through the gateway.
        Guest = "guest",
        /// A guest, for leave to use a tool of its own.
        Permission = "permission",
    }
}

impl Note {
    pub fn kind(self) -> EntryKind {
        match self {
            Self::Todos => EntryKind::Todos,
            Self::Decision => EntryKind::Decision,
            Self::Plan => EntryKind::Plan,
            Self::Notification => EntryKind::Notification,
            Self::Guidance => EntryKind::Guidance,
            Self::Reminder(_) => EntryKind::Reminder,
            Self::Checks { .. } => EntryKind::Checks,
            Self::Shortening { .. } => EntryKind::Shortening,
            Self::Summary { .. } => EntryKind::Summary,
            Self::Step => EntryKind::Step,
            Self::Call(_) => EntryKind::Call,
            Self::Reported { .. } => EntryKind::Reported,
            Self::Draft => EntryKind::Draft,
            Self::Output => EntryKind::Output,
        }
    }
}

words! {
    Reminder {
        Clock = "clock",
        Repeating = "repeating",
        Failing = "failing",
        NearLimit = "near_limit",
        OpenTodos = "open_todos",
        FailedChecks = "failed_checks",
    }
}

impl Reminder {
    /// It comes after an answer, which is then not the last.
    pub fn reopens(self) -> bool {
        matches!(self, Self::OpenTodos | Self::FailedChecks)
    }
}

/// With a model call's label and the entries before it, this says what the model was shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Framing {
    /// The size of the prompt.
    pub bytes: u32,
    pub tool_use: ToolUse,
    /// The call's content has instructions and tools.
    pub has_frame: bool,
    pub summarizes: Option<Stretch>,
}

/// The earlier part of a conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub through: Seq,
    /// The bytes that the whole conversation may take in a prompt.
    pub room: u32,
}
