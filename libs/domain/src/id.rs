//! Identifiers. The host mints the UUIDs; the others follow from a position in the journal.

use std::{fmt, str::FromStr};

use uuid::Uuid;

use crate::Invalid;

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident = $prefix:literal;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Uuid);

        impl $name {
            pub fn uuid(self) -> Uuid {
                self.0
            }
        }

        impl From<Uuid> for $name {
            fn from(uuid: Uuid) -> Self {
                Self(uuid)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0.simple())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                text.strip_prefix($prefix)
                    .filter(|digits| digits.len() == 32)
                    .and_then(|digits| Uuid::try_parse(digits).ok())
                    .map(Self)
                    .ok_or_else(|| Invalid::expected(text, concat!("an id: `", $prefix, "` and 32 hex digits")))
            }
        }

        spelled!($name, concat!($prefix, "019b5443a1c07d6e8f2b3c4d5e6f7a8b"));
    )+};
}

ids! {
    TenantId = "ten_";
    /// Opaque, so that a name can change or be erased while records keep their meaning.
    PrincipalId = "prn_";
    /// A group that was provisioned over SCIM.
    GroupId = "grp_";
    SessionId = "ses_";
    RunId = "run_";
    DocumentId = "doc_";
    FileId = "fil_";
    MemoryId = "mem_";
    ScheduleId = "sch_";
    ApprovalId = "apr_";
    QuestionId = "qst_";
    GrantId = "grt_";
    HoldId = "hld_";
    ErasureId = "era_";
    WebhookId = "whk_";
    /// One event, on its way to one webhook.
    NoticeId = "msg_";
    SecretId = "sec_";
    /// The audit service drops a record whose id it already has.
    RecordId = "rec_";
    /// One life of one worker process.
    WorkerId = "wrk_";
}

impl PrincipalId {
    /// Stands for the operator where something must have an author. No principal has it.
    pub const OPERATOR: Self = Self(Uuid::max());
}

/// A W3C trace id: the caller's, or one made for the request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TraceId(pub Uuid);

impl From<Uuid> for TraceId {
    fn from(uuid: Uuid) -> Self {
        Self(uuid)
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

impl FromStr for TraceId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let id = Uuid::try_parse(text).ok().filter(|id| text.len() == 32 && !id.is_nil());
        id.map(Self).ok_or_else(|| Invalid::expected(text, "a trace id: 32 hex digits"))
    }
}

spelled!(TraceId, "4bf92f3577b34da6a3ce929d0e0e4736");

/// An entry's position in its session's journal, from 1.
pub type Seq = u64;

/// A definition's version, from 1.
pub type Version = u32;

/// A tool call within a session: the entry that asked for it, and its place there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId {
    pub asked_in: Seq,
    pub index: u32,
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "call_{}_{}", self.asked_in, self.index)
    }
}

impl FromStr for CallId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts = text.strip_prefix("call_").and_then(|rest| rest.split_once('_'));
        parts
            .and_then(|(seq, index)| Some(Self { asked_in: seq.parse().ok()?, index: index.parse().ok()? }))
            .ok_or_else(|| Invalid::expected(text, "a call id such as `call_4_0`"))
    }
}

spelled!(CallId, "call_4_0");
