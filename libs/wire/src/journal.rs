//! Entries.

use remit_domain::{
    Actor, Billing, CallRequest, Content, Ending, Event, FileRef, Money, Price, Reasoning, Shadow, Stop, Timestamp,
    ToolRef, Usage, Visit,
};

use crate::{
    Corrupt, Wire,
    field::{each, id, optional, optional_id, required, trace_bytes},
    proto::{self, envelope::Event as Stored, run_ended},
    verdict,
};

impl Wire for Event {
    type Proto = proto::Envelope;

    fn to_proto(&self) -> proto::Envelope {
        let reply = |calls, stop: Stop, usage: &Usage| proto::ModelReply {
            calls,
            stop: stop.to_string(),
            usage: Some(usage.to_proto()),
        };
        let event = match self {
            Self::Input { actor, trace, schema_bytes, prompting } => Stored::Input(proto::Input {
                actor: Some(actor.to_proto()),
                trace: trace_bytes(*trace),
                schema_bytes: *schema_bytes,
                prompting: prompting.as_ref().map(Wire::to_proto),
            }),
            Self::Steer { actor } => {
                Stored::Steer(proto::Input { actor: Some(actor.to_proto()), ..proto::Input::default() })
            }
            Self::RunStarted { agent_version, engine } => {
                Stored::RunStarted(proto::RunStarted { agent_version: *agent_version, engine: engine.to_string() })
            }
            Self::ModelCall { model, purpose, billing, screened, framing } => Stored::ModelCall(proto::ModelCall {
                model: model.to_string(),
                purpose: purpose.to_string(),
                billing: Some(billing.to_proto()),
                screened: *screened,
                framing: Some(framing.to_proto()),
            }),
            Self::ModelDraft { calls, stop, usage } => Stored::ModelDraft(reply(*calls, *stop, usage)),
            Self::ModelReply { calls, stop, usage } => Stored::ModelReply(reply(*calls, *stop, usage)),
            Self::ModelFailure { fault, begun } => {
                Stored::ModelFailure(proto::ModelFailure { fault: fault.to_string(), begun: *begun })
            }
            Self::ToolCall { call, tool, verdict, rules, shadow } => Stored::ToolCall(proto::ToolCall {
                call: call.to_string(),
                tool: tool.as_ref().map(Wire::to_proto),
                rules: rules.iter().map(Wire::to_proto).collect(),
                verdict: Some(verdict::write(verdict)),
                shadow: shadow.as_ref().map(Wire::to_proto),
            }),
            Self::HookCall(visit) => Stored::HookCall(visit.to_proto()),
            Self::HookResult { visit, outcome, changed, approvers } => Stored::HookResult(proto::HookResult {
                visit: Some(visit.to_proto()),
                outcome: outcome.to_string(),
                changed: *changed,
                approvers: approvers.as_ref().map(ToString::to_string),
            }),
            Self::Approval { call, approver, consent, by } => Stored::Approval(proto::Approval {
                call: call.to_string(),
                approver: approver.to_string(),
                consent: consent.to_string(),
                by: Some(by.to_proto()),
            }),
            Self::ToolPending { call, tool, expires, task } => Stored::ToolPending(proto::ToolPending {
                call: call.to_string(),
                tool: tool.as_ref().map(Wire::to_proto),
                expires_micros: expires.micros(),
                task: task.clone(),
            }),
            Self::ToolQuestion { call, tool, expires, is_held } => Stored::ToolQuestion(proto::ToolQuestion {
                call: call.to_string(),
                tool: tool.as_ref().map(Wire::to_proto),
                expires_micros: expires.micros(),
                is_held: *is_held,
            }),
            Self::ToolAnswer { call, by } => {
                Stored::ToolAnswer(proto::ToolAnswer { call: call.to_string(), by: Some(by.to_proto()) })
            }
            Self::Connection { call, tool, allowed_by } => Stored::Connection(proto::Connection {
                call: call.to_string(),
                tool: tool.as_ref().map(Wire::to_proto),
                allowed_by: allowed_by.as_ref().map(ToString::to_string),
            }),
            Self::ToolResult { call, tool, outcome, by, saves, outlay } => Stored::ToolResult(proto::ToolResult {
                saves: *saves,
                outlay: outlay.as_ref().map(Wire::to_proto),
                by: by.as_ref().map(Wire::to_proto),
                call: call.to_string(),
                tool: tool.as_ref().map(Wire::to_proto),
                outcome: outcome.to_string(),
            }),
            Self::Note(note) => Stored::Note(note.to_proto()),
            Self::RunEnded { ending, usage, read, outlay } => Stored::RunEnded(proto::RunEnded {
                outlay: outlay.as_ref().map(Wire::to_proto),
                usage: Some(usage.to_proto()),
                read: Some(read.to_proto()),
                ending: Some(match ending {
                    Ending::Completed => run_ended::Ending::Completed(run_ended::Completed {}),
                    Ending::Failed(failure) => run_ended::Ending::Failed(failure.to_string()),
                    Ending::Cancelled { by } => run_ended::Ending::CancelledBy(by.to_proto()),
                }),
            }),
        };
        proto::Envelope { event: Some(event) }
    }

    fn from_proto(envelope: proto::Envelope) -> Result<Self, Corrupt> {
        Ok(match envelope.event.ok_or(Corrupt::Missing("event that this version knows"))? {
            Stored::Input(it) => Self::Input {
                actor: required(it.actor)?,
                trace: optional_id(&it.trace)?,
                schema_bytes: it.schema_bytes,
                prompting: optional(it.prompting)?,
            },
            Stored::Steer(it) => Self::Steer { actor: required(it.actor)? },
            Stored::RunStarted(it) => Self::RunStarted { agent_version: it.agent_version, engine: it.engine.parse()? },
            Stored::ModelCall(it) => Self::ModelCall {
                model: it.model.parse()?,
                purpose: it.purpose.parse()?,
                billing: required(it.billing)?,
                screened: it.screened,
                framing: optional(it.framing)?.unwrap_or_default(),
            },
            Stored::ModelDraft(it) => {
                Self::ModelDraft { calls: it.calls, stop: it.stop.parse()?, usage: required(it.usage)? }
            }
            Stored::ModelReply(it) => {
                Self::ModelReply { calls: it.calls, stop: it.stop.parse()?, usage: required(it.usage)? }
            }
            Stored::ModelFailure(it) => Self::ModelFailure { fault: it.fault.parse()?, begun: it.begun },
            Stored::ToolCall(it) => Self::ToolCall {
                call: it.call.parse()?,
                tool: it.tool.map(ToolRef::from_proto).transpose()?,
                verdict: verdict::read(it.verdict.ok_or(Corrupt::Missing("verdict"))?)?,
                rules: each(it.rules)?,
                shadow: it.shadow.map(Shadow::from_proto).transpose()?,
            },
            Stored::HookCall(it) => Self::HookCall(Visit::from_proto(it)?),
            Stored::HookResult(it) => Self::HookResult {
                visit: required(it.visit)?,
                outcome: it.outcome.parse()?,
                changed: it.changed,
                approvers: it.approvers.map(|scope| scope.parse()).transpose()?,
            },
            Stored::Approval(it) => Self::Approval {
                call: it.call.parse()?,
                approver: it.approver.parse()?,
                consent: it.consent.parse()?,
                by: required(it.by)?,
            },
            Stored::ToolPending(it) => Self::ToolPending {
                call: it.call.parse()?,
                tool: it.tool.map(ToolRef::from_proto).transpose()?,
                expires: Timestamp::from_micros(it.expires_micros),
                task: it.task,
            },
            Stored::ToolQuestion(it) => Self::ToolQuestion {
                call: it.call.parse()?,
                tool: it.tool.map(ToolRef::from_proto).transpose()?,
                expires: Timestamp::from_micros(it.expires_micros),
                is_held: it.is_held,
            },
            Stored::ToolAnswer(it) => Self::ToolAnswer { call: it.call.parse()?, by: required(it.by)? },
            Stored::Connection(it) => Self::Connection {
                call: it.call.parse()?,
                tool: it.tool.map(ToolRef::from_proto).transpose()?,
                allowed_by: it.allowed_by.map(|pattern| pattern.parse()).transpose()?,
            },
            Stored::ToolResult(it) => Self::ToolResult {
                saves: it.saves,
                outlay: optional(it.outlay)?,
                call: it.call.parse()?,
                tool: it.tool.map(ToolRef::from_proto).transpose()?,
                outcome: it.outcome.parse()?,
                by: it.by.map(Actor::from_proto).transpose()?,
            },
            Stored::Note(it) => Self::Note(Wire::from_proto(it)?),
            Stored::RunEnded(it) => Self::RunEnded {
                outlay: optional(it.outlay)?,
                ending: match it.ending.ok_or(Corrupt::Missing("ending"))? {
                    run_ended::Ending::Completed(_) => Ending::Completed,
                    run_ended::Ending::Failed(failure) => Ending::Failed(failure.parse()?),
                    run_ended::Ending::CancelledBy(by) => Ending::Cancelled { by: Actor::from_proto(by)? },
                },
                usage: required(it.usage)?,
                read: required(it.read)?,
            },
        })
    }
}

impl Wire for Billing {
    type Proto = proto::Billing;

    fn to_proto(&self) -> proto::Billing {
        proto::Billing {
            input_price: self.price.input.0,
            output_price: self.price.output.0,
            reserved: self.reserved.as_ref().map(Wire::to_proto),
            scopes: self.scopes.iter().map(ToString::to_string).collect(),
        }
    }

    fn from_proto(billing: proto::Billing) -> Result<Self, Corrupt> {
        Ok(Self {
            price: Price { input: Money(billing.input_price), output: Money(billing.output_price) },
            reserved: billing.reserved.map(Usage::from_proto).transpose()?,
            scopes: billing.scopes.iter().map(|scope| scope.parse()).collect::<Result<_, _>>()?,
        })
    }
}

impl Wire for Content {
    type Proto = proto::Payload;

    fn to_proto(&self) -> proto::Payload {
        let call = |call: &CallRequest| proto::CallRequest {
            id: call.id.to_string(),
            name: call.name.to_string(),
            arguments: call.arguments.to_string(),
        };
        let files = self.files.iter().map(Wire::to_proto).collect();
        let reasoning =
            self.reasoning.as_ref().map(|it| proto::Reasoning { bound_to: it.bound_to, blocks: it.blocks.to_string() });
        proto::Payload {
            text: self.text.to_string(),
            calls: self.calls.iter().map(call).collect(),
            files,
            reasoning,
            frame: self.frame.as_deref().map(Into::into),
        }
    }

    fn from_proto(payload: proto::Payload) -> Result<Self, Corrupt> {
        let call = |it: proto::CallRequest| CallRequest {
            id: it.id.into(),
            name: it.name.into(),
            arguments: it.arguments.into(),
        };
        Ok(Self {
            text: payload.text.into(),
            calls: payload.calls.into_iter().map(call).collect(),
            files: each(payload.files)?,
            frame: payload.frame.map(Into::into),
            reasoning: payload.reasoning.map(|it| Reasoning { bound_to: it.bound_to, blocks: it.blocks.into() }.into()),
        })
    }
}

impl Wire for FileRef {
    type Proto = proto::FileRef;

    fn to_proto(&self) -> proto::FileRef {
        let Self { id, role, name, media_type, size, sha256 } = self.clone();
        proto::FileRef { id: id.uuid().into(), role: role.to_string(), name, media_type, size, sha256 }
    }

    fn from_proto(file: proto::FileRef) -> Result<Self, Corrupt> {
        let proto::FileRef { name, media_type, size, sha256, .. } = file;
        Ok(Self { id: id(&file.id)?, role: file.role.parse()?, name, media_type, size, sha256 })
    }
}
