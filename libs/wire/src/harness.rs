//! The host's notes, and what goes with prompted runs and sub-agents.

use std::time::Duration;

use remit_domain::{Amount, EntryKind, Framing, Money, Note, Origins, Outlay, Prompting, Stretch, ToolUse};

use crate::{
    Corrupt, Wire,
    field::{each, id, required},
    proto::{self, framing},
};

impl Wire for Note {
    type Proto = proto::Note;

    fn to_proto(&self) -> proto::Note {
        let (entry, count) = match *self {
            Self::Checks { answer, calls } => (answer, calls),
            Self::Shortening { through, keep } => (through, keep),
            Self::Summary { through } => (through, 0),
            _ => (0, 0),
        };
        let (word, failed) = match *self {
            Self::Call(caller) => (caller.to_string(), false),
            Self::Reported { kind, failed } => (kind.to_string(), failed),
            _ => Default::default(),
        };
        let reminder = if let Self::Reminder(reminder) = self { reminder.to_string() } else { String::new() };
        proto::Note { kind: self.kind().to_string(), reminder, entry, count, word, failed }
    }

    fn from_proto(proto::Note { kind, reminder, entry, count, word, failed }: proto::Note) -> Result<Self, Corrupt> {
        Ok(match kind.parse()? {
            EntryKind::Todos => Self::Todos,
            EntryKind::Decision => Self::Decision,
            EntryKind::Plan => Self::Plan,
            EntryKind::Notification => Self::Notification,
            EntryKind::Guidance => Self::Guidance,
            EntryKind::Reminder => Self::Reminder(reminder.parse()?),
            EntryKind::Checks => Self::Checks { answer: entry, calls: count },
            EntryKind::Shortening => Self::Shortening { through: entry, keep: count },
            EntryKind::Summary => Self::Summary { through: entry },
            EntryKind::Step => Self::Step,
            EntryKind::Call => Self::Call(word.parse()?),
            EntryKind::Reported => Self::Reported { kind: word.parse()?, failed },
            EntryKind::Draft => Self::Draft,
            EntryKind::Output => Self::Output,
            _ => return Err(Corrupt::Missing("kind of note")),
        })
    }
}

impl Wire for Framing {
    type Proto = proto::Framing;

    fn to_proto(&self) -> proto::Framing {
        let summarizes = self.summarizes.map(|Stretch { through, room }| framing::Stretch { through, room });
        proto::Framing {
            bytes: self.bytes,
            forbids_tools: self.tool_use == ToolUse::Forbidden,
            has_frame: self.has_frame,
            summarizes,
        }
    }

    fn from_proto(
        proto::Framing { bytes, forbids_tools, has_frame, summarizes }: proto::Framing,
    ) -> Result<Self, Corrupt> {
        let tool_use = if forbids_tools { ToolUse::Forbidden } else { ToolUse::Allowed };
        Ok(Self {
            bytes,
            tool_use,
            has_frame,
            summarizes: summarizes.map(|framing::Stretch { through, room }| Stretch { through, room }),
        })
    }
}

impl Wire for Prompting {
    type Proto = proto::Prompting;

    fn to_proto(&self) -> proto::Prompting {
        proto::Prompting { cause: self.cause.to_string(), steerers: self.steerers.iter().map(Wire::to_proto).collect() }
    }

    fn from_proto(prompting: proto::Prompting) -> Result<Self, Corrupt> {
        Ok(Self { cause: prompting.cause.parse()?, steerers: each(prompting.steerers)? })
    }
}

impl Wire for Origins {
    type Proto = proto::Origins;

    fn to_proto(&self) -> proto::Origins {
        proto::Origins {
            sessions: self.sessions.iter().map(|id| id.uuid().into()).collect(),
            authors: self.authors.iter().map(|id| id.uuid().into()).collect(),
        }
    }

    fn from_proto(origins: proto::Origins) -> Result<Self, Corrupt> {
        Ok(Self {
            sessions: origins.sessions.iter().map(|bytes| id(bytes)).collect::<Result<_, _>>()?,
            authors: origins.authors.iter().map(|bytes| id(bytes)).collect::<Result<_, _>>()?,
        })
    }
}

impl Wire for Outlay {
    type Proto = proto::Outlay;

    fn to_proto(&self) -> proto::Outlay {
        let (Amount { tokens, money, steps }, worked_micros) =
            (self.spent, self.worked.as_micros().try_into().unwrap_or(u64::MAX));
        proto::Outlay { usage: Some(self.usage.to_proto()), tokens, money: money.0, steps, worked_micros }
    }

    fn from_proto(
        proto::Outlay { usage, tokens, money, steps, worked_micros }: proto::Outlay,
    ) -> Result<Self, Corrupt> {
        Ok(Self {
            usage: required(usage)?,
            spent: Amount { tokens, money: Money(money), steps },
            worked: Duration::from_micros(worked_micros),
        })
    }
}
