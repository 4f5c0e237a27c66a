//! Skills, as a prompt lists them.

use crate::{Scope, Version};

#[derive(Debug, Clone, PartialEq)]
pub struct SkillCard {
    /// Absent for a built-in one.
    pub scope: Option<Scope>,
    pub name: String,
    pub version: Version,
    pub description: String,
}

words! {
    SkillStatus {
        Current = "current",
        /// Offered from another scope. It counts once an admin accepts it.
        Proposed = "proposed",
        Past = "past",
    }
}
