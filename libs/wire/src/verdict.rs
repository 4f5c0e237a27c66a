//! Verdicts, the rules behind them, and visits to hooks.

use remit_domain::{Need, Rule, Shadow, Subject, Timestamp, Verdict, Visit};

use crate::{
    Corrupt, Wire,
    field::each,
    proto::{self, tool_call, visit},
};

pub(crate) fn write(verdict: &Verdict) -> tool_call::Verdict {
    match verdict {
        Verdict::Allow { retry, attempt } => {
            tool_call::Verdict::Allow(tool_call::Allow { retry: retry.to_string(), attempt: *attempt })
        }
        Verdict::Pose { expires } => tool_call::Verdict::Pose(tool_call::Pose { expires_micros: expires.micros() }),
        Verdict::Ask { needs, expires } => tool_call::Verdict::Ask(tool_call::Ask {
            needs: needs.iter().map(Wire::to_proto).collect(),
            expires_micros: expires.micros(),
        }),
        Verdict::FollowUp(kind) => tool_call::Verdict::FollowUp(kind.to_string()),
        Verdict::Deny(denial) => tool_call::Verdict::Deny(denial.to_string()),
    }
}

pub(crate) fn read(verdict: tool_call::Verdict) -> Result<Verdict, Corrupt> {
    Ok(match verdict {
        tool_call::Verdict::Allow(allow) => Verdict::Allow { retry: allow.retry.parse()?, attempt: allow.attempt },
        tool_call::Verdict::Pose(pose) => Verdict::Pose { expires: Timestamp::from_micros(pose.expires_micros) },
        tool_call::Verdict::Ask(ask) => {
            Verdict::Ask { needs: each(ask.needs)?, expires: Timestamp::from_micros(ask.expires_micros) }
        }
        tool_call::Verdict::FollowUp(kind) => Verdict::FollowUp(kind.parse()?),
        tool_call::Verdict::Deny(denial) => Verdict::Deny(denial.parse()?),
    })
}

impl Wire for Need {
    type Proto = tool_call::Need;

    fn to_proto(&self) -> tool_call::Need {
        tool_call::Need { approver: self.approver.to_string(), quorum: self.quorum }
    }

    fn from_proto(need: tool_call::Need) -> Result<Self, Corrupt> {
        Ok(Self { approver: need.approver.parse()?, quorum: need.quorum })
    }
}

impl Wire for Rule {
    type Proto = proto::Rule;

    fn to_proto(&self) -> proto::Rule {
        proto::Rule { name: self.name.clone(), version: self.version, reason: self.reason.clone() }
    }

    fn from_proto(proto::Rule { name, version, reason }: proto::Rule) -> Result<Self, Corrupt> {
        Ok(Self { name, version, reason })
    }
}

impl Wire for Shadow {
    type Proto = tool_call::Shadow;

    fn to_proto(&self) -> tool_call::Shadow {
        let rules = self.rules.iter().map(Wire::to_proto).collect();
        tool_call::Shadow { decision: self.decision.to_string(), rules, differs: self.differs }
    }

    fn from_proto(shadow: tool_call::Shadow) -> Result<Self, Corrupt> {
        Ok(Self { decision: shadow.decision.parse()?, rules: each(shadow.rules)?, differs: shadow.differs })
    }
}

impl Wire for Visit {
    type Proto = proto::Visit;

    fn to_proto(&self) -> proto::Visit {
        let subject = match self.subject {
            Subject::Call(call) => visit::Subject::Call(call.to_string()),
            Subject::Entry(seq) => visit::Subject::Entry(seq),
        };
        proto::Visit {
            hook: self.hook.to_string(),
            version: self.version,
            point: self.point.to_string(),
            subject: Some(subject),
        }
    }

    fn from_proto(stored: proto::Visit) -> Result<Self, Corrupt> {
        let subject = match stored.subject.ok_or(Corrupt::Missing("subject"))? {
            visit::Subject::Call(call) => Subject::Call(call.parse()?),
            visit::Subject::Entry(seq) => Subject::Entry(seq),
        };
        Ok(Self { hook: stored.hook.parse()?, version: stored.version, point: stored.point.parse()?, subject })
    }
}
