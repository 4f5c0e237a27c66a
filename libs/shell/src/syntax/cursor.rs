//! A place in the text. Like bash, it drops a backslash and newline anywhere, even within an operator.

use crate::word::is_name_letter;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    pub(super) fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches("\\\n");
        self.rest.chars().next()
    }

    pub(super) fn take(&mut self) -> Option<char> {
        self.peek()?;
        self.take_raw()
    }

    pub(super) fn take_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        self.peek().filter(|letter| wanted(*letter))?;
        self.take_raw()
    }

    pub(super) fn take_raw(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    /// The raw text before `end`, which is passed too.
    pub(super) fn until(&mut self, end: char) -> Option<&'a str> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text)
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let mut ahead = *self;
        let is_there = text.chars().all(|letter| ahead.take() == Some(letter));
        if is_there {
            *self = ahead;
        }
        is_there
    }

    pub(super) fn eat_any(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|text| self.eat(text))
    }

    pub(super) fn sees(mut self, text: &str) -> bool {
        self.eat(text)
    }

    pub(super) fn sees_process(self) -> bool {
        self.sees("<(") || self.sees(">(")
    }

    pub(super) fn sees_word(&mut self) -> bool {
        self.peek().is_some_and(|letter| !" \t\n;&|()<>".contains(letter)) || self.sees_process()
    }

    pub(super) fn name(&mut self) -> String {
        std::iter::from_fn(|| self.take_if(is_name_letter)).collect()
    }

    pub(super) fn skip_blanks(&mut self) {
        while self.take_if(|letter| matches!(letter, ' ' | '\t')).is_some() {}
    }

    pub(super) fn skip_blanks_and_comment(&mut self) {
        self.skip_blanks();
        if self.peek() == Some('#') {
            self.rest = self.rest.trim_start_matches(|letter| letter != '\n');
        }
    }
}
