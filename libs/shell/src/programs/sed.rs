//! `sed`, which writes with `-i` or a `w` command, and runs a shell with `e`.

use std::{iter::Peekable, str::Chars};

use super::{Call, options::Options};
use crate::{Class, word::Word};

const OPTIONS: &str = "-nErsuz -el= -i? --quiet --silent --regexp-extended --separate --unbuffered --null-data
    --expression= --in-place --follow-symlinks";

pub(super) fn sed(call: &mut Call<'_>) -> Option<()> {
    let (mut scripts, mut first_operand, mut rest) = (Vec::new(), None, call.arguments);
    // Options may follow operands.
    while !rest.is_empty() {
        let options = Options::read(rest, OPTIONS)?;
        if options.has("-i --in-place") {
            call.found.class(Class::Writes);
        }
        scripts.extend(options.values("-e --expression").cloned());
        first_operand = first_operand.or(options.rest.first());
        rest = options.rest.get(1..).filter(|_| !options.is_closed).unwrap_or_default();
    }
    if scripts.is_empty() {
        scripts.push(first_operand?.clone());
    }
    let text = scripts.iter().map(Word::literal).collect::<Option<Vec<_>>>()?.join("\n");
    let mut script = Script(text.chars().peekable());
    while script.0.peek().is_some() {
        call.found.class(script.step()?);
    }
    Some(())
}

struct Script<'a>(Peekable<Chars<'a>>);

impl Script<'_> {
    /// Passes one command, or one piece of an address.
    fn step(&mut self) -> Option<Class> {
        match self.0.next()? {
            '/' => self.delimited('/', true)?,
            '\\' => {
                let delimiter = self.delimiter()?;
                self.delimited(delimiter, true)?;
            }
            command @ ('s' | 'y') => {
                let delimiter = self.delimiter()?;
                self.delimited(delimiter, command == 's')?;
                self.delimited(delimiter, false)?;
                // The flags `w` and `e` do as those commands do, and are left for the next step.
                self.skip(|letter| "gpiImM \t".contains(letter) || letter.is_ascii_digit());
            }
            'w' | 'W' => {
                self.skip(|letter| letter != '\n');
                return Some(Class::Writes);
            }
            'a' | 'i' | 'c' => self.text(),
            'r' | 'R' | '#' => self.skip(|letter| letter != '\n'),
            ':' | 'b' | 't' | 'T' => {
                self.skip(|letter| letter == ' ');
                self.skip(|letter| letter.is_ascii_alphanumeric() || letter == '_');
                self.0.peek().is_none_or(|letter| ";\n} ".contains(*letter)).then_some(())?;
            }
            letter => "0123456789$,~+!IM \t\n;{}=dDgGhHlnNpPqQxzF".contains(letter).then_some(())?,
        }
        Some(Class::Reads)
    }

    fn skip(&mut self, wanted: impl Fn(char) -> bool) {
        while self.0.next_if(|letter| wanted(*letter)).is_some() {}
    }

    /// To the first newline that is not escaped.
    fn text(&mut self) {
        while let Some(letter) = self.0.next_if(|letter| *letter != '\n') {
            if letter == '\\' {
                self.0.next();
            }
        }
    }

    fn delimiter(&mut self) -> Option<char> {
        self.0.next().filter(|letter| letter.is_ascii_punctuation() && !"\\[]".contains(*letter))
    }

    fn delimited(&mut self, delimiter: char, is_pattern: bool) -> Option<()> {
        loop {
            match self.0.next()? {
                letter if letter == delimiter => return Some(()),
                '\n' => return None,
                '\\' => drop(self.0.next()?),
                '[' if is_pattern => self.bracket()?,
                _ => {}
            }
        }
    }

    /// Within brackets, neither the delimiter nor a backslash is special.
    fn bracket(&mut self) -> Option<()> {
        self.0.next_if_eq(&'^');
        self.0.next_if_eq(&']');
        loop {
            match self.0.next()? {
                ']' => return Some(()),
                '\n' => return None,
                '[' if matches!(self.0.peek(), Some('.' | '=')) => return None,
                '[' if self.0.next_if_eq(&':').is_some() => {
                    self.skip(|letter| letter.is_ascii_lowercase());
                    self.0.next_if_eq(&':').and_then(|_| self.0.next_if_eq(&']'))?;
                }
                _ => {}
            }
        }
    }
}
