//! Reads a folder in the Agent Skills format (agentskills.io) as people really save it, and holds the built-in skills.
//!
//! This crate opens no file and runs no script. It does not know who may use a skill, or where one is kept.

mod built_in;
mod folder;
mod front_matter;
mod limits;
mod mend;
mod skill;
mod text;

pub use built_in::built_in;
pub use folder::is_litter;
pub use limits::{BYTES, FILES, INSTRUCTION_BYTES};
pub use skill::Skill;
pub use text::{guidance_of, text_of};
