//! The ways in which a variable can make code run.
//!
//! Some steer the shell or a program. And arithmetic evaluates a variable's text, so `a='b[$(rm c)]'; echo $((a))`
//! runs `rm`. Loops and functions make order meaningless, so names are compared once the whole line is read.

use std::collections::BTreeSet;

use crate::word::{Word, is_identifier, listed};

/// These act without `export`: the shell reads them, or they are likely to be exported already.
const STEERING: &str =
    "PATH HOME IFS ENV SHELL SHELLOPTS CDPATH PWD OLDPWD TMPDIR EXECIGNORE GLOBIGNORE POSIXLY_CORRECT
    PS0 PS1 PS2 PS3 PS4 PROMPT_COMMAND RANDOM SRANDOM SECONDS OPTIND HISTCMD MAILCHECK PAGER EDITOR VISUAL TAR_OPTIONS";
const STEERING_PREFIXES: &str = "BASH LD_ DYLD_ GIT_ SSH_ SSL_ XDG_ CURL_ PIP_ PYTHON NODE_ RIPGREP_ TEXTDOMAIN";
/// Bash puts text from the line in these by itself.
const FILLED_BY_BASH: &str = "_ REPLY OPTARG MAPFILE FUNCNAME DIRSTACK COPROC";
/// Any program may take orders from any variable, so only these can be handed on.
const HARMLESS: &str =
    "LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME TZ TERM COLUMNS LINES CI
    NO_COLOR FORCE_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE GIT_TERMINAL_PROMPT
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE";

#[derive(Default)]
pub(crate) struct Variables {
    is_unsafe: bool,
    given_text: BTreeSet<String>,
    evaluated: BTreeSet<String>,
    unset: BTreeSet<String>,
    functions: BTreeSet<String>,
}

impl Variables {
    pub(crate) fn assign(&mut self, name: &str, is_number: bool) {
        self.is_unsafe |= is_steering(name);
        if !is_number {
            self.given_text.insert(name.to_owned());
        }
    }

    pub(crate) fn export(&mut self, name: &str) {
        self.is_unsafe |= !listed(HARMLESS, name);
        self.given_text.insert(name.to_owned());
    }

    pub(crate) fn unset(&mut self, name: &str) {
        self.is_unsafe |= is_steering(name);
        self.unset.insert(name.to_owned());
    }

    /// If the function is unset, its name calls a program again.
    pub(crate) fn define_function(&mut self, name: &str) {
        self.functions.insert(name.to_owned());
    }

    /// The name is used in arithmetic, which can also assign to it.
    pub(crate) fn evaluate(&mut self, name: &str) {
        self.is_unsafe |= listed(FILLED_BY_BASH, name) || (is_steering(name) && !listed("RANDOM SECONDS", name));
        self.evaluated.insert(name.to_owned());
    }

    pub(crate) fn require_number(&mut self, word: &Word) {
        match word.variable() {
            Some(name) => self.evaluate(name),
            None => self.is_unsafe |= !word.is_number(),
        }
    }

    pub(crate) fn may_run_code(&self) -> bool {
        self.is_unsafe || !self.evaluated.is_disjoint(&self.given_text) || !self.unset.is_disjoint(&self.functions)
    }
}

/// What is no identifier may have a subscript, which is arithmetic.
fn is_steering(name: &str) -> bool {
    !is_identifier(name)
        || listed(STEERING, name)
        || STEERING_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
        || name.to_ascii_uppercase().ends_with("_PROXY")
}
