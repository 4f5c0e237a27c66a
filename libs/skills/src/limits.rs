//! How large a skill may be.

/// In one skill, `SKILL.md` included.
pub const FILES: usize = 64;
/// Of all its files together.
pub const BYTES: usize = 1024 * 1024;
/// Of the text after the front matter, all of which goes into a model's context.
pub const INSTRUCTION_BYTES: usize = 48 * 1024;

pub(crate) const NAME_CHARACTERS: usize = 64;
pub(crate) const DESCRIPTION_CHARACTERS: usize = 1024;
pub(crate) const PATH_BYTES: usize = 255;
pub(crate) const FRONT_MATTER_BYTES: usize = 32 * 1024;
pub(crate) const YAML_DEPTH: usize = 16;
pub(crate) const YAML_ALIASES: usize = 32;
/// With aliases expanded.
pub(crate) const YAML_NODES: usize = 4096;
