//! What came of a command.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ran {
    /// Standard output and error as they came, and then the sandbox's notes, each in square brackets.
    pub output: String,
    pub end: End,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Running,
    /// A sentence that names the limit or the signal.
    Stopped(String),
}

impl Ran {
    pub(crate) fn note(&mut self, note: &str) {
        if !self.output.is_empty() && !self.output.ends_with('\n') {
            self.output.push('\n');
        }
        self.output.push_str(&format!("[{note}]\n"));
    }
}
