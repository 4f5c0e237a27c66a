//! Turns an OpenAPI 3 or Swagger 2.0 document into HTTP tools, for an admin to review.
//!
//! This crate fetches nothing, and knows a tool only as the JSON of a manifest.

mod body;
mod budget;
mod document;
mod import;
mod limits;
mod names;
mod operation;
mod parameters;
mod schema;
mod servers;
mod tool;

pub use import::{Imported, Options, import};
