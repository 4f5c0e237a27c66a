//! From text to simple commands, in the two steps that bash takes: a lexer, then a grammar.
//!
//! The grammar is tree-sitter-bash. Its own lexer differs from bash's in ways that hide commands: it misses
//! `${a#$(rm b)}` and backticks in here-documents, and joins some lines to the next. So words are read here, and the
//! grammar gets an outline with a letter for each. That also keeps a tenant's bytes away from its C code.
//!
//! `None`, everywhere in this module, means bad syntax, or syntax whose meaning is in doubt.

mod cursor;
mod expansions;
mod grammar;
mod keywords;
mod redirects;
mod tokens;
mod words;

use self::{cursor::Cursor, redirects::HereDocument, tokens::End};
use crate::{
    findings::{Dialect, Findings},
    limits,
};

pub(crate) fn read(script: &str, found: &mut Findings) -> Option<()> {
    Lexer::new(script, found, 0).script(End::Text)
}

struct Lexer<'a> {
    cursor: Cursor<'a>,
    found: &'a mut Findings,
    depth: usize,
    /// Their text starts after the next newline.
    documents: Vec<HereDocument>,
    /// How many `$` began no expansion. Where bash rewrites a word before expanding it, they still can.
    stray_dollars: usize,
}

impl<'a> Lexer<'a> {
    fn new(text: &'a str, found: &'a mut Findings, depth: usize) -> Self {
        Self { cursor: Cursor::new(text), found, depth, documents: Vec::new(), stray_dollars: 0 }
    }

    /// Every cycle of calls goes through this or `within`, which bounds the stack.
    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        require(self.depth < limits::DEPTH)?;
        self.depth += 1;
        read(self)?;
        self.depth -= 1;
        Some(())
    }

    /// For text that bash cuts out first and reads afterwards.
    fn within<'b>(&'b mut self, text: &'b str) -> Option<Lexer<'b>> {
        (self.depth < limits::DEPTH).then(|| Lexer::new(text, self.found, self.depth + 1))
    }

    fn require_bash(&self) -> Option<()> {
        require(self.found.dialect == Dialect::Bash)
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
