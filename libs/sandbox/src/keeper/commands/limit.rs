//! The limits that a command can meet, and the sentences that name them.

use std::time::Duration;

use crate::{Limits, keeper::words::size};

/// What programs print when the kernel refuses them something, which the keeper does not see happen.
const SIGNS: [(&str, Limit); 10] = [
    ("MemoryError", Limit::Memory),
    ("Cannot allocate memory", Limit::Memory),
    ("out of memory", Limit::Memory),
    ("memory exhausted", Limit::Memory),
    ("allocation failed", Limit::Memory),
    ("Resource temporarily unavailable", Limit::Processes),
    ("can't start new thread", Limit::Processes),
    ("No space left on device", Limit::Disk),
    ("ENOSPC", Limit::Disk),
    ("File too large", Limit::Disk),
];

#[derive(Clone, Copy)]
pub(super) enum Limit {
    Time(Duration),
    Memory,
    Processes,
    Disk,
    Files,
    Output,
}

impl Limit {
    /// The limit that the last of a failed command's output points to.
    pub fn suggested_by(output: &str) -> Option<Self> {
        let tail = &output[output.floor_char_boundary(output.len().saturating_sub(4096))..];
        SIGNS.into_iter().find(|(sign, _)| tail.contains(sign)).map(|(_, limit)| limit)
    }

    pub fn reached(self, limits: &Limits) -> String {
        format!("The command was stopped at the limit of {}.", self.amount(limits))
    }

    pub fn stated(self, limits: &Limits) -> String {
        format!("The sandbox has a limit of {}.", self.amount(limits))
    }

    fn amount(self, limits: &Limits) -> String {
        match self {
            Self::Time(time) if time == Duration::from_secs(1) => "1 second".into(),
            Self::Time(time) => format!("{} seconds", time.as_millis() as f64 / 1000.0),
            Self::Memory => format!("{} of memory", size(limits.memory_bytes)),
            Self::Processes => format!("{} processes and threads", limits.processes),
            Self::Disk => {
                format!(
                    "{} of disk in the workspace, and {} in /tmp",
                    size(limits.disk_bytes),
                    size(scratch_bytes(limits))
                )
            }
            Self::Files => format!("{} files and folders in the workspace", limits.files),
            Self::Output => format!("{} of output", size(limits.output_bytes as u64)),
        }
    }
}

/// The size of a command's `/tmp`, and of its `/dev/shm`.
pub(super) fn scratch_bytes(limits: &Limits) -> u64 {
    limits.disk_bytes.min(limits.memory_bytes / 2)
}
