//! What the host and the keeper say to each other: one request, then its answer.
//!
//! A frame is two lengths, a message and a body of raw bytes. Both ends are one program, so there are no versions.

use std::{io, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Changes, Hash, Limits, Node, Ran};

pub(crate) const FRAME_BYTES: usize = 64 << 20;
pub(crate) const PROXY_PORT: u16 = 3128;

/// The first request.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub bwrap: PathBuf,
    pub mounts: Vec<PathBuf>,
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Restore(Vec<Node>),
    RestoreChunk(Hash),
    Restored,
    Changes,
    Chunk(Hash),
    Read { path: String, first_line: usize, lines: Option<usize> },
    Write { path: String, text: String },
    Edit { path: String, old: String, new: String, all: bool },
    List { path: String, depth: usize },
    Search { pattern: String, path: String, glob: Option<String> },
    PutBytes { path: String },
    GetBytes { path: String, most: usize },
    Run { command: String, timeout: Duration, read_only: bool, env: Vec<(String, String)> },
    StartJob { command: String, timeout: Duration, read_only: bool },
    Job { id: u32, wait: Duration, stop: bool },
    Serve { argv: Vec<String>, env: Vec<(String, String)>, read_only: bool },
}

/// A socket follows the answer to [`Setup`] and to [`Request::Serve`], unless that is a refusal.
#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Done,
    Refused(String),
    Text(String),
    Changes(Changes),
    Ran(Ran),
    Job(u32),
}

/// All of a frame but its body.
pub(crate) fn head(message: &impl Serialize, body: &[u8]) -> io::Result<Vec<u8>> {
    let message = postcard::to_stdvec(message).map_err(io::Error::other)?;
    if message.len() + body.len() > FRAME_BYTES {
        return Err(too_large());
    }
    Ok([&(message.len() as u32).to_be_bytes()[..], &(body.len() as u32).to_be_bytes(), &message].concat())
}

/// The lengths of a frame's message and body, if they come to no more than `most`.
pub(crate) fn lengths(prefix: [u8; 8], most: usize) -> io::Result<(usize, usize)> {
    let both = u64::from_be_bytes(prefix);
    let (message, body) = (both >> 32, both & u64::from(u32::MAX));
    if message + body > most.min(FRAME_BYTES) as u64 {
        return Err(too_large());
    }
    Ok((message as usize, body as usize))
}

fn too_large() -> io::Error {
    io::Error::other("a message is too large")
}
