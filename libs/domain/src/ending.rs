//! How model calls, tool calls and runs end, and what they have used.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Actor, PrincipalId, RunStatus};

words! {
    /// Why a model stopped writing.
    Stop { Done = "done", Length = "length", Filtered = "filtered" }
}

words! {
    ModelFault {
        /// Worth another attempt.
        Transient = "transient",
        Permanent = "permanent",
        /// The context is larger than the model's window.
        Overflow = "overflow",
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
        /// The context does not fit in the model's window, and nothing more can be taken out.
        ContextFull = "context_full",
        /// It went on repeating a call, or failing.
        Loop = "loop",
        /// Its answer did not pass the agent's checks.
        CheckFailed = "check_failed",
        /// A node of its graph failed, and has no edge for that; or the graph reached a limit.
        NodeFailed = "node_failed",
        /// Its outside harness did not start, hung, ended badly, or was lost with its worker.
        GuestFailed = "guest_failed",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema, Deserialize)]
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
