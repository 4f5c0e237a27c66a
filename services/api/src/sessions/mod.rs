//! Sessions: starting, finding, describing, forking and sharing them.

mod audience;
mod create;
mod find;
mod fork;
mod held_back;
mod view;

pub(crate) use self::{audience::*, create::*, find::*, fork::*, held_back::*};
