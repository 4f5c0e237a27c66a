//! Mail.

use remit_domain::{CallId, Input, Label, Mail, Outcome, Provenance, Says};

use crate::{
    Corrupt, Wire,
    field::{each, id, optional, optional_id, required, trace_bytes},
    proto::{self, mail},
};

impl Wire for Input {
    type Proto = mail::Text;

    fn to_proto(&self) -> mail::Text {
        mail::Text {
            text: self.text.to_string(),
            label: self.label.as_ref().map(Wire::to_proto),
            schema_bytes: self.schema_bytes,
            files: self.files.iter().map(Wire::to_proto).collect(),
            origins: Some(self.origins.to_proto()),
            prompting: self.prompting.as_ref().map(Wire::to_proto),
        }
    }

    fn from_proto(input: mail::Text) -> Result<Self, Corrupt> {
        Ok(Self {
            text: input.text.into(),
            label: input.label.map(Label::from_proto).transpose()?,
            schema_bytes: input.schema_bytes,
            files: each(input.files)?,
            origins: optional(input.origins)?.unwrap_or_default(),
            prompting: optional(input.prompting)?,
        })
    }
}

impl Wire for Mail {
    type Proto = proto::Mail;

    fn to_proto(&self) -> proto::Mail {
        let supplied = |call: &CallId, outcome: &Outcome, text: &str| mail::Supplied {
            call: call.to_string(),
            outcome: outcome.to_string(),
            text: text.into(),
        };
        let says = match &self.says {
            Says::Input(input) => mail::Says::Input(input.to_proto()),
            Says::Approval { call, approver, consent, comment } => mail::Says::Approval(mail::Decision {
                call: call.to_string(),
                approver: approver.to_string(),
                consent: consent.to_string(),
                comment: comment.as_deref().map(Into::into),
            }),
            Says::Answer { call, text } => {
                mail::Says::Answer(mail::Answer { call: call.to_string(), text: text.to_string() })
            }
            Says::Steer(input) => mail::Says::Steer(input.to_proto()),
            Says::Result { call, outcome, text } => mail::Says::Result(supplied(call, outcome, text)),
            Says::Report { call, outcome, text, provenance, outlay } => mail::Says::Report(mail::Report {
                result: Some(supplied(call, outcome, text)),
                label: Some(provenance.label.to_proto()),
                origins: Some(provenance.origins.to_proto()),
                outlay: Some(outlay.to_proto()),
            }),
            Says::Cancel => mail::Says::Cancel(mail::Cancel {}),
        };
        proto::Mail {
            run: self.run.uuid().into(),
            from: Some(self.from.to_proto()),
            trace: trace_bytes(self.trace),
            says: Some(says),
        }
    }

    fn from_proto(stored: proto::Mail) -> Result<Self, Corrupt> {
        let says = match stored.says.ok_or(Corrupt::Missing("mail that this version knows"))? {
            mail::Says::Input(input) => Says::Input(Input::from_proto(input)?),
            mail::Says::Approval(it) => Says::Approval {
                call: it.call.parse()?,
                approver: it.approver.parse()?,
                consent: it.consent.parse()?,
                comment: it.comment.map(Into::into),
            },
            mail::Says::Answer(it) => Says::Answer { call: it.call.parse()?, text: it.text.into() },
            mail::Says::Steer(input) => Says::Steer(Input::from_proto(input)?),
            mail::Says::Result(it) => {
                Says::Result { call: it.call.parse()?, outcome: it.outcome.parse()?, text: it.text.into() }
            }
            mail::Says::Report(it) => {
                let mail::Supplied { call, outcome, text } = it.result.ok_or(Corrupt::Missing("result"))?;
                let provenance = Provenance { label: required(it.label)?, origins: required(it.origins)? };
                Says::Report {
                    call: call.parse()?,
                    outcome: outcome.parse()?,
                    text: text.into(),
                    provenance,
                    outlay: required(it.outlay)?,
                }
            }
            mail::Says::Cancel(_) => Says::Cancel,
        };
        Ok(Self { run: id(&stored.run)?, from: required(stored.from)?, trace: optional_id(&stored.trace)?, says })
    }
}
