//! Redirections and here-documents. They do the same whichever command they belong to.

use super::{Lexer, require};
use crate::{
    Class,
    word::{Word, is_name_letter},
};

pub(super) struct HereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
}

impl Lexer<'_> {
    pub(super) fn redirection_operator(&mut self) -> Option<&'static str> {
        let mut ahead = self.cursor;
        let operator = ahead.eat_any(&["&>>", "&>"]).or_else(|| {
            // To dash, a longer number is a word.
            let most_digits = if self.require_bash().is_some() { 9 } else { 1 };
            (0..most_digits).map_while(|_| ahead.take_if(|letter| letter.is_ascii_digit())).for_each(drop);
            require(!ahead.sees_process())?;
            ahead.eat_any(&["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"])
        })?;
        self.cursor = ahead;
        Some(operator)
    }

    pub(super) fn redirection(&mut self, operator: &str) -> Option<()> {
        let before = self.cursor.rest;
        let target = self.next_word()?;
        match operator {
            "<<<" => {}
            "<<" | "<<-" => {
                require(!before[..before.len() - self.cursor.rest.len()].contains(['$', '\n']))?;
                let (delimiter, expands) = (target.literal()?.to_owned(), !target.is_quoted);
                self.documents.push(HereDocument { delimiter, expands, strips_tabs: operator == "<<-" });
            }
            "<&" | ">&" if is_descriptor(target.bare()?) => {}
            "<&" | ">&" => {
                // Bash expands this name twice, and reads `>&-rm` as `>&- rm`.
                let is_plain = target.text.chars().all(|letter| is_name_letter(letter) || "./-".contains(letter));
                require(is_plain && !target.text.starts_with('-'))?;
                self.open(&target, Class::Writes);
            }
            "<" => self.open(&target, Class::Reads),
            "&>" | "&>>" => {
                self.require_bash()?;
                self.open(&target, Class::Writes);
            }
            _ => self.open(&target, Class::Writes),
        }
        Some(())
    }

    fn open(&mut self, target: &Word, class: Class) {
        if target.text != "/dev/null" {
            self.found.class(class);
        }
        if target.may_start_with("/dev/tcp/") || target.may_start_with("/dev/udp/") {
            let is_sure = target.text.starts_with("/dev/tcp/") || target.text.starts_with("/dev/udp/");
            self.found.class(if is_sure { Class::Network } else { Class::Unknown });
        }
    }

    pub(super) fn here_documents(&mut self) -> Option<()> {
        for document in std::mem::take(&mut self.documents) {
            let text = self.document_text(&document)?;
            if document.expands {
                self.within(&text)?.quoted(&mut Word::default(), None)?;
            }
        }
        Some(())
    }

    fn document_text(&mut self, document: &HereDocument) -> Option<String> {
        let (mut text, mut is_continued) = (String::new(), false);
        loop {
            require(!self.cursor.rest.is_empty())?;
            let line = self.cursor.until('\n').unwrap_or_else(|| std::mem::take(&mut self.cursor.rest));
            let line = if document.strips_tabs && !is_continued { line.trim_start_matches('\t') } else { line };
            if line == document.delimiter {
                return (!is_continued).then_some(text);
            }
            // In a substitution, `EOF)` ends the document too.
            require(self.depth == 0 || !(line.starts_with(&document.delimiter) && line.contains(')')))?;
            is_continued = document.expands && (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
            if is_continued {
                let line = &line[..line.len() - 1];
                // Shells differ on whether joined lines can spell the delimiter.
                require(!document.delimiter.starts_with(line) && !line.starts_with(&document.delimiter))?;
                text.push_str(line);
            } else {
                text.extend([line, "\n"]);
            }
        }
    }
}

/// `2`, `-` or `2-`.
fn is_descriptor(target: &str) -> bool {
    target.strip_suffix('-').unwrap_or(target).bytes().all(|byte| byte.is_ascii_digit())
}
