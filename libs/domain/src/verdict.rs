//! What the gate says about a tool call, and who settles an ask.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Invalid, Label, PrincipalId, Retry, Rights, Role, Scope, ScopeName, Session, Source, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// The intent to send the call. An `attempt` above 1 repeats a call that got no answer.
    Allow {
        retry: Retry,
        attempt: u32,
    },
    /// The intent to go on with a call that has been allowed and sent.
    FollowUp(FollowUp),
    /// A question is put to the audience.
    Pose {
        expires: Timestamp,
    },
    /// Each need must be met by then.
    Ask {
        needs: Vec<Need>,
        expires: Timestamp,
    },
    Deny(Denial),
}

impl Verdict {
    pub fn decision(&self) -> Decision {
        match self {
            Self::Allow { .. } | Self::FollowUp(_) | Self::Pose { .. } => Decision::Allow,
            Self::Ask { .. } => Decision::Ask,
            Self::Deny(_) => Decision::Deny,
        }
    }

    pub fn needs(&self) -> &[Need] {
        if let Self::Ask { needs, .. } = self { needs } else { &[] }
    }
}

words! {
    FollowUp {
        /// Asks whether a call that got no answer took effect.
        Probe = "probe",
        /// Gives the tool the answer to its question.
        Answer = "answer",
    }
}

words! {
    Decision { Allow = "allow", Ask = "ask", Deny = "deny" }
}

words! {
    /// Why a call was denied.
    Denial {
        Policy = "policy",
        PolicyError = "policy_error",
        Audience = "audience",
        /// The call needs more than the agent's permission.
        Permission = "permission",
        /// The agent is in plan mode, and its plan has not been approved.
        Planning = "planning",
        /// Its host is not on the scope's allow-list.
        Host = "host",
        Hook = "hook",
        Stopped = "stopped",
        /// Nobody decided in time.
        Expired = "expired",
        NoApprover = "no_approver",
        UnknownTool = "unknown_tool",
        BadArguments = "bad_arguments",
        /// The reply that asked for it was cut short.
        CutOff = "cut_off",
        /// The run moved on, or ended, without it.
        NotWanted = "not_wanted",
    }
}

/// This many different people must agree, each as this approver.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, utoipa::ToSchema, Deserialize)]
pub struct Need {
    pub approver: Approver,
    pub quorum: u32,
}

/// Whose agreement one approval stands for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Approver {
    /// The person who asked confirms.
    Requester,
    /// Another person, with the `approver` role in this scope.
    Scope(ScopeName),
    /// The owner of a personal document that was shared with the requester.
    Owner(PrincipalId),
}

impl Approver {
    /// The name of the rule by which this approver is asked to release their content.
    pub fn release_rule(&self) -> String {
        format!("release:{self}")
    }

    /// Whether `decider` may see and decide a card with this label. Asking lifts the requester's own sources, and
    /// no others.
    pub fn is(&self, decider: &Rights, requester: PrincipalId, label: &Label, session: &Session) -> bool {
        let in_role = match self {
            Self::Requester => decider.id() == requester,
            Self::Owner(owner) => decider.id() == *owner,
            Self::Scope(scope) => decider.id() != requester && decider.holds(Role::Approver, scope),
        };
        let readable = |source: &Source| match source {
            Source::Session(_) => true,
            _ => session.scope_of(source) == Some(&Scope::Personal(requester)) || session.lets_read(decider, source),
        };
        in_role && decider.is_person() && label.sources().all(readable)
    }
}

impl fmt::Display for Approver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requester => f.write_str("requester"),
            Self::Owner(owner) => owner.fmt(f),
            Self::Scope(scope) => write!(f, "scope:{scope}"),
        }
    }
}

impl FromStr for Approver {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.strip_prefix("scope:") {
            Some(scope) => scope.parse().map(Self::Scope),
            None if text == "requester" => Ok(Self::Requester),
            None => text.parse().map(Self::Owner),
        }
    }
}

spelled!(Approver, "scope:finance");

words! {
    /// A person's answer to an ask.
    Consent { Approve = "approve", Deny = "deny" }
}

words! {
    ApprovalStatus {
        Pending = "pending",
        Approved = "approved",
        Denied = "denied",
        Expired = "expired",
        /// Its call ended before anyone decided.
        Void = "void",
    }
}

words! {
    QuestionStatus { Pending = "pending", Answered = "answered", Expired = "expired", Void = "void" }
}
