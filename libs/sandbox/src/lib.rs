//! A workspace and its commands, confined by bubblewrap. It knows nothing of tenants, policy or storage.
//!
//! A [`Sandbox`] is one long-lived *outer* bubblewrap, with the workspace in memory. In it runs the *keeper*, which is
//! the host's own program in [`keep`]. The keeper works on the files, and starts each command in an *inner* bubblewrap
//! from which the keeper cannot be seen. The host opens no path of the workspace, and bounds all that the keeper says.

mod error;
mod host;
#[cfg(target_os = "linux")]
mod keeper;
mod ran;
mod settings;
mod tree;
mod wire;

#[cfg(target_os = "linux")]
pub use crate::keeper::keep;
pub use crate::{
    error::Error,
    host::{Dial, Sandbox},
    ran::{End, Ran},
    settings::{Limits, Settings},
    tree::{CHUNK_BYTES, Changes, Hash, Kind, Node},
};

/// Only Linux has a sandbox to keep.
#[cfg(not(target_os = "linux"))]
pub fn keep() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
