//! The answer: classes and programs.

use std::collections::BTreeSet;

/// What a command does, from the least to the most that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Reads,
    Writes,
    Destroys,
    Network,
    Unknown,
}

impl Class {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Destroys => "destroys",
            Self::Network => "network",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// The highest of `classes`, or `Reads` if there is none.
    pub class: Class,
    pub classes: BTreeSet<Class>,
    /// Wrappers and builtins too. `?` stands for any program whose name cannot be known.
    pub programs: BTreeSet<String>,
}
