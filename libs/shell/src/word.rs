//! A word with its quotes removed, and holes where the shell will fill something in.

/// Any text at all.
pub(crate) const ANY: char = '\0';
/// The result of arithmetic, a length or an exit status.
pub(crate) const NUMBER: char = '\u{1}';
/// What a glob matches, which has no slash.
pub(crate) const NAME: char = '\u{2}';
/// `~`, or what `find` found: a real path, which is no flag.
pub(crate) const PATH: char = '\u{3}';
pub(crate) const HOLES: [char; 4] = [ANY, NUMBER, NAME, PATH];

/// How many arguments a word becomes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Count {
    #[default]
    One,
    /// Any number, which all start as the word does: `src/*.rs`.
    Many,
    /// Any number, of any text: `a$unquoted`.
    Split,
}

#[derive(Clone, Default)]
pub(crate) struct Word {
    pub(crate) text: String,
    pub(crate) count: Count,
    pub(crate) is_quoted: bool,
    /// The variable that fills the first hole, if it goes in unchanged.
    pub(crate) source: Option<String>,
}

impl Word {
    pub(crate) fn new(text: impl Into<String>, count: Count) -> Self {
        Self { text: text.into(), count, ..Self::default() }
    }

    pub(crate) fn fill(&mut self, hole: char, count: Count) {
        self.text.push(hole);
        self.count = self.count.max(count);
    }

    pub(crate) fn literal(&self) -> Option<&str> {
        (!self.text.contains(HOLES)).then_some(&self.text)
    }

    /// Only a word without quotes can be a keyword or an operator.
    pub(crate) fn bare(&self) -> Option<&str> {
        self.literal().filter(|_| !self.is_quoted)
    }

    /// The name, if the word is one variable and nothing else.
    pub(crate) fn variable(&self) -> Option<&str> {
        self.source.as_deref().filter(|_| self.text.chars().eq([ANY]))
    }

    pub(crate) fn is_single(&self) -> bool {
        self.count == Count::One
    }

    pub(crate) fn is_number(&self) -> bool {
        self.text.chars().all(|letter| matches!(letter, '0'..='9' | '-' | NUMBER))
    }

    pub(crate) fn may_be_flag(&self) -> bool {
        self.count == Count::Split || (self.text != "-" && self.may_start_with("-"))
    }

    /// Of the first argument that the word becomes.
    pub(crate) fn may_start_with(&self, start: &str) -> bool {
        let Some(hole) = self.text.find(HOLES) else { return self.text.starts_with(start) };
        let known = &self.text[..hole];
        match self.text.chars().next() {
            Some(NAME) => !start.starts_with('/'),
            Some(PATH) => !start.starts_with(['/', '-']),
            _ => known.starts_with(start) || start.starts_with(known),
        }
    }
}

/// Whether a list with spaces between its items has this one.
pub(crate) fn listed(list: &str, item: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == item)
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|letter: char| !letter.is_ascii_digit()) && text.chars().all(is_name_letter)
}

pub(crate) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
