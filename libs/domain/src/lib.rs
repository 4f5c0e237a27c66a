//! Remit's vocabulary: who exists, what content is, where it came from, and what may be done with it.
//!
//! Nothing here reads a clock, draws a random number or does I/O, and nothing here knows how it is stored or sent.

#[macro_use]
mod spelling;

mod agent;
mod audience;
mod audit;
mod budget;
mod built_in;
mod catalog;
mod control;
mod credential;
mod directory;
mod document;
mod effect;
mod ending;
mod entry;
mod extent;
mod file;
mod graph;
mod guest;
mod history;
mod hook;
mod host;
mod http_tool;
mod id;
pub mod json;
mod label;
pub mod limits;
mod manifest;
mod mcp;
mod memory;
mod model;
mod name;
pub mod names;
mod note;
mod policy;
mod principal;
mod schedule;
pub mod schema;
mod scope;
mod session;
mod settings;
mod skill;
mod subagent;
mod timestamp;
mod tool;
mod verdict;
mod webhook;

pub use agent::*;
pub use audience::*;
pub use audit::*;
pub use budget::*;
pub use built_in::*;
pub use catalog::*;
pub use control::*;
pub use credential::*;
pub use directory::*;
pub use document::*;
pub use effect::*;
pub use ending::*;
pub use entry::*;
pub use extent::*;
pub use file::*;
pub use graph::*;
pub use guest::*;
pub use history::*;
pub use hook::*;
pub use host::*;
pub use http_tool::*;
pub use id::*;
pub use label::*;
pub use manifest::*;
pub use mcp::*;
pub use memory::*;
pub use model::*;
pub use name::*;
pub use note::*;
pub use policy::*;
pub use principal::*;
pub use schedule::*;
pub use scope::*;
pub use session::*;
pub use settings::*;
pub use skill::*;
pub use spelling::{Invalid, did_you_mean, hex};
pub use subagent::*;
pub use timestamp::*;
pub use tool::*;
pub use verdict::*;
pub use webhook::*;

/// Content, shared and not copied: a context holds the same text at every step.
pub type Text = std::sync::Arc<str>;
