//! What follows a `$` or a backtick: substitutions, parameters and arithmetic.
//!
//! `count` is what the result makes of the word: `One` within double quotes, and `Split` outside them.

use super::{Lexer, require, tokens::End};
use crate::word::{ANY, Count, NUMBER, Word, is_identifier, is_name_letter};

impl Lexer<'_> {
    pub(super) fn dollar(&mut self, word: &mut Word, count: Count) -> Option<()> {
        match self.cursor.eat_any(&["((", "(", "{", "[", "@", "*", "-", "!", "#", "?", "$"]) {
            Some("((") => {
                self.nested(Self::double_parentheses)?;
                word.fill(NUMBER, Count::One);
            }
            Some("(") => {
                self.nested(Self::substitution)?;
                word.fill(ANY, count);
            }
            Some("{") => self.nested(|lexer| lexer.parameter(word, count))?,
            Some("[") => return None,
            // Bash's passes do not agree on which `$` the bracket belongs to.
            Some("$") if matches!(self.cursor.peek(), Some('(' | '{' | '[' | '\'')) => return None,
            Some("#" | "?" | "$") => word.fill(NUMBER, Count::One),
            Some("@") => word.fill(ANY, Count::Split),
            Some(_) => word.fill(ANY, count),
            None if self.cursor.take_if(|letter| letter.is_ascii_digit()).is_some() => word.fill(ANY, count),
            None if self.cursor.peek().is_some_and(is_name_letter) => variable(word, self.cursor.name(), count),
            None if count == Count::Split && self.cursor.eat("'") => self.ansi_quoted(word)?,
            // A translation, which is expanded in turn.
            None if count == Count::Split && self.cursor.sees("\"") => return None,
            None => {
                self.stray_dollars += 1;
                word.text.push('$');
            }
        }
        Some(())
    }

    /// After `$(`, `<(` or `>(`.
    pub(super) fn substitution(&mut self) -> Option<()> {
        // Bash finds the end of `<((` by counting parentheses, and not by parsing.
        require(!self.cursor.sees("("))?;
        let (waiting, before) = (std::mem::take(&mut self.documents), self.cursor.rest);
        self.script(End::Parenthesis)?;
        // Versions of bash differ on whether a newline in here starts a here-document from outside.
        require(waiting.is_empty() || !before[..before.len() - self.cursor.rest.len()].contains('\n'))?;
        self.documents = waiting;
        Some(())
    }

    pub(super) fn backticks(&mut self, word: &mut Word, count: Count) -> Option<()> {
        let mut script = String::new();
        loop {
            match self.cursor.take()? {
                '`' => break,
                '\\' => match self.cursor.take_raw()? {
                    // Whether this stays escaped depends on the quotes all around.
                    '"' => return None,
                    escaped @ ('$' | '`' | '\\') => script.push(escaped),
                    other => script.extend(['\\', other]),
                },
                letter => script.push(letter),
            }
        }
        word.fill(ANY, count);
        self.within(&script)?.script(End::Text)
    }

    /// After `${`. `${!name}` and `${name@P}` evaluate a variable's text, and are left out with the rarer forms.
    fn parameter(&mut self, word: &mut Word, mut count: Count) -> Option<()> {
        let is_length = self.cursor.eat("#");
        let name = self.cursor.name();
        let is_special = name.is_empty();
        if is_special && self.cursor.eat_any(&["@", "*", "?"])? == "@" {
            count = Count::Split;
        }
        let has_subscript = self.cursor.eat("[");
        if has_subscript {
            self.require_bash()?;
            match self.cursor.eat_any(&["@]", "*]"]) {
                Some("@]") => count = Count::Split,
                Some(_) => {}
                None => self.arithmetic(']')?,
            }
        }
        if is_length {
            word.fill(NUMBER, Count::One);
            return require(self.cursor.eat("}"));
        }
        let portable = self.cursor.eat_any(&["}", ":=", "=", ":-", "-", ":+", "+", ":?", "?", "#", "%"]);
        match portable.or_else(|| self.require_bash().and(self.cursor.eat_any(&["/", "^", ",", ":"])))? {
            "}" if is_identifier(&name) && !has_subscript => {
                variable(word, name, count);
                return Some(());
            }
            "}" => {}
            ":" => self.arithmetic('}')?,
            operator => {
                if operator.ends_with('=') {
                    self.found.variables.assign(&name, false);
                }
                count = count.max(self.operand()?.count);
            }
        }
        word.fill(ANY, count);
        Some(())
    }

    /// The text before a parameter's `}`. What quotes mean here depends on the operator and on the quotes outside,
    /// so this takes only what is harmless either way.
    fn operand(&mut self) -> Option<Word> {
        let (mut word, stray_dollars) = (Word::default(), self.stray_dollars);
        loop {
            require(!self.cursor.sees_process())?;
            match self.cursor.take()? {
                '}' => return (self.stray_dollars == stray_dollars).then_some(word),
                '{' => return None,
                '\\' => drop(self.cursor.take_raw()?),
                '\'' => require(!self.cursor.until('\'')?.contains(['$', '`', '"', '\\', '}', '(']))?,
                '"' => self.quoted(&mut word, Some('"'))?,
                '$' => self.dollar(&mut word, Count::One)?,
                '`' => self.backticks(&mut word, Count::One)?,
                _ => {}
            }
        }
    }

    /// After `((`.
    pub(super) fn double_parentheses(&mut self) -> Option<()> {
        self.arithmetic(')')?;
        require(self.cursor.eat(")"))
    }

    fn arithmetic(&mut self, end: char) -> Option<()> {
        let mut open = 0_usize;
        loop {
            let name = self.cursor.name();
            if is_identifier(&name) {
                self.found.spend_token()?;
                self.found.variables.evaluate(&name);
            }
            let mut operand = Word::default();
            match self.cursor.take()? {
                letter if letter == end && open == 0 => return Some(()),
                '(' | '[' => open += 1,
                ')' | ']' => open = open.checked_sub(1)?,
                // `a$b` would be a name that was never seen.
                '$' if name.is_empty() => self.dollar(&mut operand, Count::One)?,
                '`' => self.backticks(&mut operand, Count::One)?,
                '#' => require(!name.is_empty())?,
                letter => require(" \t\n+-*/%<>=!~&|^?:,;".contains(letter))?,
            }
            self.found.variables.require_number(&operand);
        }
    }
}

fn variable(word: &mut Word, name: String, count: Count) {
    word.source.get_or_insert(name);
    word.fill(ANY, count);
}
