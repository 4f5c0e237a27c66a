//! A workspace as it is saved: nodes, and chunks that are named by their content.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The size of every chunk of a file but its last.
pub const CHUNK_BYTES: usize = 256 << 10;

/// A chunk's SHA-256.
pub type Hash = [u8; 32];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// Relative to the workspace, which has no node of its own.
    pub path: Vec<u8>,
    pub kind: Kind,
    /// The permission bits.
    pub mode: u32,
    pub modified_nanos: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Folder,
    Link(Vec<u8>),
    File(Vec<Hash>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    pub put: Vec<Node>,
    /// Every path that is gone, those inside a removed folder too.
    pub removed: Vec<Vec<u8>>,
    pub new_chunks: Vec<Hash>,
    /// Chunks that no file uses any longer.
    pub dropped_chunks: Vec<Hash>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.put.is_empty() && self.removed.is_empty() && self.new_chunks.is_empty() && self.dropped_chunks.is_empty()
    }
}

pub(crate) fn hash_of(body: &[u8]) -> Hash {
    Sha256::digest(body).into()
}

/// Whether a path is made of names alone, so that it stays beneath the workspace.
pub(crate) fn is_plain(path: &[u8]) -> bool {
    !path.contains(&0) && path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}
