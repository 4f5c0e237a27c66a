//! Splits a script into words and operators, and writes its outline.

use super::{Lexer, grammar::Outline, require};
use crate::word::{ANY, Count, Word, is_identifier};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Text,
    Parenthesis,
}

/// What the next word would be. Bash's lexer tracks the same, to tell keywords and assignments from arguments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Start,
    /// After an assignment or a redirection, and before the program's name.
    Prefix,
    Argument,
    /// A pattern of `case`, or `esac`.
    FirstPattern,
    Pattern,
}

const OPERATORS: [&str; 11] = [";;&", ";;", ";&", ";", "&&", "&", "||", "|&", "|", "(", ")"];

impl Lexer<'_> {
    pub(super) fn script(&mut self, end: End) -> Option<()> {
        let (mut outline, mut place, mut subshells) = (Outline::default(), Place::Start, 0_usize);
        loop {
            self.found.spend_token()?;
            self.cursor.skip_blanks_and_comment();
            let in_pattern = matches!(place, Place::FirstPattern | Place::Pattern);
            let has_ended = match end {
                End::Text => self.cursor.peek().is_none(),
                End::Parenthesis => subshells == 0 && !in_pattern && self.cursor.eat(")"),
            };
            if has_ended {
                require(self.documents.is_empty())?;
                return outline.class_commands(self.found);
            }
            place = if self.cursor.eat("\n") {
                self.newline(&mut outline, place)?
            } else if let Some(operator) = self.redirection_operator() {
                require(!in_pattern)?;
                self.redirection(operator)?;
                if place == Place::Start {
                    outline.empty_prefix();
                }
                if place == Place::Argument { place } else { Place::Prefix }
            } else if self.cursor.sees_word() {
                self.word_at(&mut outline, place)?
            } else {
                self.operator(&mut outline, place, &mut subshells)?
            };
        }
    }

    fn newline(&mut self, outline: &mut Outline, place: Place) -> Option<Place> {
        self.here_documents()?;
        if !matches!(place, Place::Prefix | Place::Argument) {
            return Some(place);
        }
        outline.syntax(";");
        Some(Place::Start)
    }

    fn operator(&mut self, outline: &mut Outline, place: Place, subshells: &mut usize) -> Option<Place> {
        if place == Place::Start && self.cursor.eat("((") {
            self.require_bash()?;
            self.double_parentheses()?;
            outline.test();
            return Some(Place::Argument);
        }
        let operator = self.cursor.eat_any(&OPERATORS)?;
        outline.syntax(operator);
        Some(match (operator, place) {
            ("(", Place::FirstPattern) | ("|", Place::Pattern) => Place::Pattern,
            (")", Place::Pattern) => Place::Start,
            (_, Place::FirstPattern | Place::Pattern) => return None,
            ("(", Place::Start) => {
                *subshells += 1;
                Place::Start
            }
            ("(", _) => {
                self.cursor.skip_blanks();
                require(self.cursor.eat(")"))?;
                outline.syntax(")");
                Place::Start
            }
            (")", _) => {
                *subshells = subshells.checked_sub(1)?;
                Place::Argument
            }
            (";;" | ";&" | ";;&", _) => Place::FirstPattern,
            _ => Place::Start,
        })
    }

    fn word_at(&mut self, outline: &mut Outline, place: Place) -> Option<Place> {
        if matches!(place, Place::Start | Place::Prefix)
            && let Some(name) = self.assigned_name()
        {
            let value = self.assigned_value()?;
            outline.assignment(name, value);
            return Some(Place::Prefix);
        }
        let word = self.word()?;
        // `{name}>file` assigns to the name.
        require(!(word.text.ends_with('}') && matches!(self.cursor.peek(), Some('<' | '>'))))?;
        match (place, word.bare()) {
            (Place::Start, Some(keyword)) if super::keywords::is_keyword(keyword) => self.keyword(keyword, outline),
            (Place::FirstPattern, Some("esac")) => self.keyword("esac", outline),
            _ => {
                outline.word(word);
                Some(if matches!(place, Place::FirstPattern | Place::Pattern) {
                    Place::Pattern
                } else {
                    Place::Argument
                })
            }
        }
    }

    fn assigned_name(&mut self) -> Option<String> {
        let mut ahead = self.cursor;
        let name = ahead.name();
        require(is_identifier(&name) && (ahead.eat("=") || (self.require_bash().is_some() && ahead.eat("+="))))?;
        self.cursor = ahead;
        Some(name)
    }

    fn assigned_value(&mut self) -> Option<Word> {
        if !self.cursor.eat("(") {
            return self.word();
        }
        loop {
            self.found.spend_token()?;
            self.cursor.skip_blanks_and_comment();
            if self.cursor.eat(")") {
                return (!self.cursor.sees_word()).then(|| Word::new(ANY, Count::One));
            }
            if !(self.documents.is_empty() && self.cursor.eat("\n")) {
                // `[index]=value` has arithmetic in it.
                require(!self.cursor.sees("["))?;
                self.next_word()?;
            }
        }
    }
}
