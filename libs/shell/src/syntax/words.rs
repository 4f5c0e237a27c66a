//! Reads one word: quotes, escapes, globs and braces.

use std::ops::Range;

use super::{Lexer, require};
use crate::word::{ANY, Count, NAME, NUMBER, PATH, Word};

impl Lexer<'_> {
    /// A word that has to be there.
    pub(super) fn next_word(&mut self) -> Option<Word> {
        self.cursor.skip_blanks();
        require(self.cursor.sees_word() && !self.cursor.sees("#"))?;
        self.word()
    }

    pub(super) fn word(&mut self) -> Option<Word> {
        let (mut word, stray_dollars) = (Word::default(), self.stray_dollars);
        let (mut bracket, mut open_brace, mut braces) = (None, None, None);
        while self.cursor.sees_word() {
            let (letter, at) = (self.cursor.take()?, word.text.len());
            match letter {
                '[' => bracket = bracket.or(Some(at)),
                '{' => open_brace = open_brace.or(Some(at)),
                '}' => braces = open_brace.map(|open| open..at + 1),
                _ => {}
            }
            self.word_part(letter, &mut word)?;
            if let Some(open) = bracket.take_if(|_| letter == ']') {
                // One byte for another, so that the other offsets hold.
                word.text.replace_range(open..=open, NAME.encode_utf8(&mut [0]));
                word.count = word.count.max(Count::Many);
            }
        }
        if let Some(braces) = braces.filter(|at| [",", ".."].iter().any(|mark| word.text[at.clone()].contains(mark))) {
            // `{$,}{a@P}` becomes `${a@P}`.
            require(self.stray_dollars == stray_dollars)?;
            expand_braces(&mut word, braces)?;
        }
        Some(word)
    }

    fn word_part(&mut self, letter: char, word: &mut Word) -> Option<()> {
        word.is_quoted |= matches!(letter, '\\' | '\'' | '"');
        match letter {
            '\\' => word.text.push(self.cursor.take_raw()?),
            '\'' => word.text.push_str(self.cursor.until('\'')?),
            '"' => self.quoted(word, Some('"'))?,
            '$' => self.dollar(word, Count::Split)?,
            '`' => self.backticks(word, Count::Split)?,
            '<' | '>' => {
                self.cursor.eat("(");
                self.nested(Self::substitution)?;
                word.text.push_str("/dev/fd/");
                word.fill(NUMBER, Count::One);
            }
            '*' | '?' => word.fill(NAME, Count::Many),
            '~' if word.text.is_empty() && (self.cursor.sees("/") || !self.cursor.sees_word()) => {
                word.fill(PATH, Count::One);
            }
            '~' if word.text.is_empty() || word.text.ends_with(['=', ':']) => word.fill(ANY, Count::One),
            _ => word.text.push(letter),
        }
        Some(())
    }

    /// Text in double quotes, or with no `end`, in a here-document.
    pub(super) fn quoted(&mut self, word: &mut Word, end: Option<char>) -> Option<()> {
        loop {
            match self.cursor.take() {
                letter if letter == end => return Some(()),
                Some('\\') => {
                    let escaped = self.cursor.take_raw()?;
                    if !"$`\"\\".contains(escaped) {
                        word.text.push('\\');
                    }
                    word.text.push(escaped);
                }
                Some('$') => self.dollar(word, Count::One)?,
                Some('`') => self.backticks(word, Count::One)?,
                letter => word.text.push(letter?),
            }
        }
    }

    /// After `$'`.
    pub(super) fn ansi_quoted(&mut self, word: &mut Word) -> Option<()> {
        self.require_bash()?;
        word.is_quoted = true;
        loop {
            let letter = match self.cursor.take_raw()? {
                '\'' => return Some(()),
                '\\' => self.ansi_escape().unwrap_or(ANY),
                letter => letter,
            };
            word.text.push(letter);
        }
    }

    fn ansi_escape(&mut self) -> Option<char> {
        let before = self.cursor.rest;
        let (digits, radix, most) = match self.cursor.take_raw()? {
            'n' => return Some('\n'),
            't' => return Some('\t'),
            'r' => return Some('\r'),
            letter @ ('\\' | '\'' | '"') => return Some(letter),
            'x' => (self.cursor.rest, 16, 2),
            'u' => (self.cursor.rest, 16, 4),
            '0'..='7' => (before, 8, 3),
            _ => return None,
        };
        let length = digits.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        self.cursor.rest = &digits[length..];
        u8::from_str_radix(&digits[..length], radix).ok().map(char::from).filter(|letter| (' '..='~').contains(letter))
    }
}

fn expand_braces(word: &mut Word, braces: Range<usize>) -> Option<()> {
    let inside = &word.text.as_bytes()[braces.start + 1..braces.end - 1];
    // Between `Z` and `a` lie a backslash and a backtick, which bash goes on to read as syntax.
    let spans_cases = |range: &[u8]| {
        matches!(range, [from, b'.', b'.', to] if from.is_ascii_alphabetic() && to.is_ascii_alphabetic()
            && from.is_ascii_lowercase() != to.is_ascii_lowercase())
    };
    require(!inside.windows(4).any(spans_cases))?;
    let is_numbers = inside.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
    word.text.replace_range(braces, if is_numbers { NUMBER } else { ANY }.encode_utf8(&mut [0]));
    word.count = word.count.max(Count::Many);
    word.source = None;
    Some(())
}
