//! What a bash command line does, and which programs it runs.
//!
//! Policies decide on the answer, so whatever is in doubt is `Unknown`. This crate reads only the text. It takes the
//! shell to be fresh, and the environment, the installed programs and their configuration files to be honest.

mod class;
mod findings;
mod limits;
mod programs;
mod syntax;
mod variables;
mod word;

pub use class::{Class, Command};

use crate::findings::{Dialect, Findings};

/// Classes everything that the line could run, whichever branches it takes.
pub fn classify(command: &str) -> Command {
    let mut found = Findings::default();
    found.queue(command, Dialect::Bash);
    while let Some(script) = found.next_script() {
        if syntax::read(&script, &mut found).is_none() {
            found.hidden();
        }
    }
    found.finish()
}
