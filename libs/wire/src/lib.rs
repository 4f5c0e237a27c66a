//! Bytes at rest and on the wire: the protobuf types from `proto/`, their conversions, and event-stream framing.
//!
//! It knows formats, and nothing of where the bytes go.

mod audit;
mod field;
mod harness;
mod journal;
mod live;
mod mail;
pub mod sse;
mod verdict;

pub use audit::SealedRecord;
pub use field::{Corrupt, id, optional_id};
pub use live::{Delta, Live};
pub use prost::Message;

/// Generated from `proto/remit/v1`.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/remit.v1.rs"));
}

/// A domain value with a protobuf form.
pub trait Wire: Sized {
    type Proto: Message + Default;

    fn to_proto(&self) -> Self::Proto;

    fn from_proto(proto: Self::Proto) -> Result<Self, Corrupt>;

    fn to_bytes(&self) -> Vec<u8> {
        self.to_proto().encode_to_vec()
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Corrupt> {
        Self::from_proto(Self::Proto::decode(bytes)?)
    }
}
