//! The small values that many messages hold.

use remit_domain::{Actor, Invalid, Label, ToolRef, TraceId, Usage};
use uuid::Uuid;

use crate::{Wire, proto};

/// Bytes that this version did not write, or cannot read.
#[derive(Debug, thiserror::Error)]
pub enum Corrupt {
    #[error(transparent)]
    Protobuf(#[from] prost::DecodeError),
    #[error(transparent)]
    Value(#[from] Invalid),
    #[error("a message has no {0}")]
    Missing(&'static str),
}

pub fn id<T: From<Uuid>>(bytes: &[u8]) -> Result<T, Corrupt> {
    Uuid::from_slice(bytes).map(T::from).map_err(|_| Corrupt::Missing("16-byte id"))
}

/// An id that is empty when absent.
pub fn optional_id<T: From<Uuid>>(bytes: &[u8]) -> Result<Option<T>, Corrupt> {
    (!bytes.is_empty()).then(|| id(bytes)).transpose()
}

pub(crate) fn trace_bytes(trace: Option<TraceId>) -> Vec<u8> {
    trace.map(|trace| trace.0.into()).unwrap_or_default()
}

pub(crate) fn required<T: Wire>(field: Option<T::Proto>) -> Result<T, Corrupt> {
    T::from_proto(field.ok_or(Corrupt::Missing(std::any::type_name::<T>()))?)
}

pub(crate) fn optional<T: Wire>(field: Option<T::Proto>) -> Result<Option<T>, Corrupt> {
    field.map(T::from_proto).transpose()
}

pub(crate) fn each<T: Wire>(field: Vec<T::Proto>) -> Result<Vec<T>, Corrupt> {
    field.into_iter().map(T::from_proto).collect()
}

impl Wire for Actor {
    type Proto = proto::Actor;

    fn to_proto(&self) -> proto::Actor {
        proto::Actor { principal: self.principal.uuid().into(), via: self.via.map(|via| via.uuid().into()) }
    }

    fn from_proto(actor: proto::Actor) -> Result<Self, Corrupt> {
        Ok(Self { principal: id(&actor.principal)?, via: actor.via.as_deref().map(id).transpose()? })
    }
}

impl Wire for Label {
    type Proto = proto::Label;

    fn to_proto(&self) -> proto::Label {
        proto::Label { sources: self.source_names(), untrusted: self.is_untrusted() }
    }

    fn from_proto(label: proto::Label) -> Result<Self, Corrupt> {
        Ok(Self::parse(&label.sources, label.untrusted)?)
    }
}

impl Wire for Usage {
    type Proto = proto::Usage;

    fn to_proto(&self) -> proto::Usage {
        proto::Usage { input_tokens: self.input_tokens, output_tokens: self.output_tokens }
    }

    fn from_proto(usage: proto::Usage) -> Result<Self, Corrupt> {
        Ok(Self { input_tokens: usage.input_tokens, output_tokens: usage.output_tokens })
    }
}

impl Wire for ToolRef {
    type Proto = proto::ToolRef;

    fn to_proto(&self) -> proto::ToolRef {
        proto::ToolRef { name: self.name.to_string(), version: self.version }
    }

    fn from_proto(tool: proto::ToolRef) -> Result<Self, Corrupt> {
        Ok(Self { name: tool.name.parse()?, version: tool.version })
    }
}
