//! Files that come with an entry, and the changes to a workspace. Both are committed with their entry, and have its label.

use std::{fmt, str::FromStr, sync::Arc};

use serde::Serialize;
use utoipa::ToSchema;

use crate::{DocumentId, FileId, Invalid};

/// What can come with an input.
#[derive(Debug, Clone, Copy)]
pub enum Attachment {
    Document(DocumentId),
    File(FileId),
}

impl fmt::Display for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Document(id) => id.fmt(f),
            Self::File(id) => id.fmt(f),
        }
    }
}

impl FromStr for Attachment {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.starts_with("fil_") { text.parse().map(Self::File) } else { text.parse().map(Self::Document) }
    }
}

spelled!(Attachment, "doc_019b5443a1c07d6e8f2b3c4d5e6f7a8b");

words! {
    FileRole {
        /// It came with an input, and goes into the workspace.
        Attachment = "attachment",
        /// The agent has shared it from the workspace.
        Artifact = "artifact",
        /// An image or other bytes in a tool's result.
        Media = "media",
        /// The whole of a result that is too large to show.
        Result = "result",
    }
}

/// Part of an entry's content, so the audit log's hash of that covers the file too.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = File)]
pub struct FileRef {
    pub id: FileId,
    pub role: FileRole,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    /// In hex.
    pub sha256: String,
}

impl FileRef {
    /// Whether it is of a kind and size that providers take in a prompt.
    pub fn is_picture(&self) -> bool {
        ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&self.media_type.as_str())
            && self.size <= 5_000_000
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub about: FileRef,
    pub body: Arc<[u8]>,
}

/// The SHA-256 of a piece of a file.
pub type ChunkId = [u8; 32];

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub path: Vec<u8>,
    pub kind: NodeKind,
    pub mode: u32,
    pub modified_nanos: i64,
}

impl Node {
    pub fn chunks(&self) -> &[ChunkId] {
        if let NodeKind::File(chunks) = &self.kind { chunks } else { &[] }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum NodeKind {
    Folder,
    Link(Vec<u8>),
    File(Vec<ChunkId>),
}

/// What one call has done to a workspace. The chunks that it names are stored already.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WorkspaceChange {
    pub put: Vec<Node>,
    pub removed: Vec<Vec<u8>>,
    pub dropped_chunks: Vec<ChunkId>,
}

/// What is stored beside a result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Baggage {
    pub files: Vec<File>,
    pub workspace: Option<WorkspaceChange>,
}
