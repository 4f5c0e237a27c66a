//! How a sandbox starts, and how much it may use.

use std::{ffi::OsString, path::PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Settings {
    /// A program that calls [`keep`](crate::keep) when it is given `keeper_args`.
    pub keeper: PathBuf,
    pub keeper_args: Vec<OsString>,
    /// Folders of the host that commands may read, at the same path. The `bin` of each joins `PATH`.
    pub mounts: Vec<PathBuf>,
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// For all commands together, with what they keep in `/tmp` and `/dev/shm`.
    pub memory_bytes: u64,
    /// For all commands together. A thread counts as one.
    pub processes: u32,
    /// The size of the workspace, which is held in memory too.
    pub disk_bytes: u64,
    /// Files, folders and links in the workspace.
    pub files: u32,
    /// For one command, or for a job between two looks.
    pub output_bytes: usize,
    /// Jobs and servers that run at once.
    pub jobs: usize,
    /// Connections that one command may ask of the proxy, in all.
    pub connections: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: 512 << 20,
            processes: 128,
            disk_bytes: 256 << 20,
            files: 20_000,
            output_bytes: 1 << 20,
            jobs: 8,
            connections: 64,
        }
    }
}
