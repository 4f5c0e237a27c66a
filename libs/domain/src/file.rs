//! Files that come with an entry, and the changes to a workspace. Both are committed with their entry, and have its label.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{DocumentId, Fact, FileId, Invalid, MemoryId, Origins, Outlay, ScheduleId, ScheduleTerms, Spawn};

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
        /// A skill's, or a parent's attachment. It goes into the workspace, and its name is its path there.
        Supply = "supply",
    }
}

/// Part of an entry's content, so the audit log's hash of that covers the file too.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema, Deserialize)]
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
    /// Where it goes in the workspace, if it does.
    pub fn path(&self) -> Option<String> {
        match self.role {
            FileRole::Attachment => Some(format!("attachments/{}", self.name)),
            FileRole::Supply => Some(self.name.clone()),
            FileRole::Artifact | FileRole::Media | FileRole::Result => None,
        }
    }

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

/// Whether a file of this name has instructions for agents.
pub fn is_guidance(name: &str) -> bool {
    ["AGENTS.md", "CLAUDE.md"].iter().any(|known| name.eq_ignore_ascii_case(known))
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

/// What comes with a result, besides its text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Baggage {
    pub files: Vec<File>,
    pub workspace: Option<WorkspaceChange>,
    /// The workspace's `AGENTS.md` and `CLAUDE.md` that bear on the call: each one's path and text.
    pub guidance: Vec<(String, String)>,
    /// Of what the result copies from other sessions.
    pub origins: Origins,
    pub deed: Option<Deed>,
    /// For a sub-agent's report.
    pub outlay: Option<Outlay>,
}

/// What a built-in tool changes outside its session. It commits with the call's entry or not at all, so it happens once.
#[derive(Debug, Clone, PartialEq)]
pub enum Deed {
    Remember(Fact),
    /// The result stands only if the versions with these stamps have not been erased since they were read.
    Recall(Vec<MemoryId>),
    Forget(MemoryId),
    Schedule(Box<ScheduleTerms>),
    Unschedule(ScheduleId),
    Spawn(Box<Spawn>),
}
