//! Reads options as getopt does, for programs where it matters which argument is which.

use crate::word::{Count, Word, listed};

pub(super) struct Options<'a> {
    /// In order, each with its value or an empty word.
    pub(super) given: Vec<(String, Word)>,
    /// From the first argument that is no option.
    pub(super) rest: &'a [Word],
    /// There was a `--`.
    pub(super) is_closed: bool,
}

impl<'a> Options<'a> {
    /// `known` is like `-abc -de= -f? --long --other=`: `=` takes a value, and `?` takes one only if it is attached.
    /// Any other option fails, and so does a computed word that may be one.
    pub(super) fn read(arguments: &'a [Word], known: &str) -> Option<Self> {
        let mut options = Self { given: Vec::new(), rest: arguments, is_closed: false };
        while let Some((word, rest)) = options.rest.split_first().filter(|(word, _)| word.may_be_flag()) {
            options.rest = rest;
            match word.literal()? {
                "--" => return Some(Self { is_closed: true, ..options }),
                long if long.starts_with("--") => options.long(long, known)?,
                short => options.short(&short[1..], known)?,
            }
        }
        Some(options)
    }

    pub(super) fn values(&self, flags: &str) -> impl Iterator<Item = &Word> {
        self.given.iter().filter(move |(flag, _)| listed(flags, flag)).map(|(_, value)| value)
    }

    pub(super) fn has(&self, flags: &str) -> bool {
        self.values(flags).next().is_some()
    }

    fn long(&mut self, text: &str, known: &str) -> Option<()> {
        let (flag, attached) = text.split_once('=').map_or((text, None), |(flag, value)| (flag, Some(value)));
        let entry = known.split_ascii_whitespace().find(|entry| entry.trim_end_matches('=') == flag)?;
        let value = match attached {
            None if entry.ends_with('=') => self.next_value()?,
            _ => Word::new(attached.unwrap_or_default(), Count::One),
        };
        self.given.push((flag.to_owned(), value));
        Some(())
    }

    fn short(&mut self, letters: &str, known: &str) -> Option<()> {
        for (at, letter) in letters.char_indices() {
            let has_letter = |entry: &&str| !entry.starts_with("--") && entry.contains(letter);
            let entry = known.split_ascii_whitespace().find(has_letter).filter(|_| letter.is_ascii_alphanumeric())?;
            let (flag, attached) = (format!("-{letter}"), &letters[at + 1..]);
            if entry.ends_with(['=', '?']) {
                let is_next = attached.is_empty() && entry.ends_with('=');
                let value = if is_next { self.next_value()? } else { Word::new(attached, Count::One) };
                self.given.push((flag, value));
                break;
            }
            self.given.push((flag, Word::default()));
        }
        Some(())
    }

    fn next_value(&mut self) -> Option<Word> {
        self.rest.split_off_first().filter(|value| value.is_single()).cloned()
    }
}
