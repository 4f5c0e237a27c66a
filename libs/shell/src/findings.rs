//! What has been learnt of a line so far, and what is left to read.

use std::collections::BTreeSet;

use crate::{Class, Command, limits, variables::Variables, word};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Dialect {
    #[default]
    Bash,
    /// `sh` may be dash, to which `[[ a || rm b ]]` is two commands.
    Posix,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) variables: Variables,
    /// That of the script being read.
    pub(crate) dialect: Dialect,
    classes: BTreeSet<Class>,
    programs: BTreeSet<String>,
    scripts: Vec<(String, Dialect)>,
    bytes: usize,
    tokens: usize,
}

impl Findings {
    pub(crate) fn class(&mut self, class: Class) {
        self.classes.insert(class);
    }

    pub(crate) fn program(&mut self, name: &str) {
        self.programs.insert(name.to_owned());
    }

    /// Something may run that the text does not name.
    pub(crate) fn hidden(&mut self) {
        self.class(Class::Unknown);
        self.program("?");
    }

    pub(crate) fn queue(&mut self, script: &str, dialect: Dialect) {
        self.bytes += script.len();
        if self.bytes > limits::BYTES || script.contains(word::HOLES) {
            return self.hidden();
        }
        self.scripts.push((script.to_owned(), dialect));
    }

    pub(crate) fn next_script(&mut self) -> Option<String> {
        let (script, dialect) = self.scripts.pop()?;
        self.dialect = dialect;
        Some(script)
    }

    pub(crate) fn spend_token(&mut self) -> Option<()> {
        self.tokens += 1;
        (self.tokens <= limits::TOKENS).then_some(())
    }

    pub(crate) fn finish(mut self) -> Command {
        if self.variables.may_run_code() {
            self.hidden();
        }
        let class = self.classes.last().copied().unwrap_or(Class::Reads);
        Command { class, classes: self.classes, programs: self.programs }
    }
}
