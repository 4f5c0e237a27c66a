//! Cedar policies: the schema that follows from a tenant's tools, validation against it, and rulings.
//!
//! This crate answers "what does policy say?". It knows nothing of audiences, or of approvals given.

mod attributes;
mod command;
mod context;
mod decide;
mod lint;
mod parse;
mod rules;
mod shape;
mod terms;
mod validate;
mod written;

pub use command::Command;
pub use decide::{Question, Ruling, Rulings, Says};
pub use parse::PolicyError;
pub use rules::{Condition, Policies};
pub use terms::Terms;
pub use validate::Validator;
