//! A row in a table of programs: their classes, and the flags that change them.

use crate::{
    Class,
    findings::Findings,
    word::{Word, listed},
};

pub(super) struct Rule {
    names: &'static str,
    classes: &'static [Class],
    raises: &'static [(Class, &'static str)],
    values: &'static str,
    listing: Option<&'static str>,
}

pub(super) const fn rule(classes: &'static [Class], names: &'static str) -> Rule {
    Rule { names, classes, raises: &[], values: "", listing: None }
}

pub(super) fn find(table: &'static [Rule], name: &str) -> Option<&'static Rule> {
    table.iter().find(|rule| listed(rule.names, name))
}

/// The row for `NAME:FIRST` if there is one, or else the row for `NAME`.
pub(super) fn apply_subcommand(table: &'static [Rule], words: &[Word], found: &mut Findings) -> Option<()> {
    let (name, arguments) = words.split_first()?;
    let name = name.literal().filter(|name| !name.contains(':'))?;
    match arguments.first().and_then(|first| find(table, &format!("{name}:{}", first.text))) {
        Some(rule) => rule.apply(&arguments[1..], found),
        None => find(table, name)?.apply(arguments, found),
    }
}

impl Rule {
    /// Arguments that add a class. Those that add `Unknown` run another program.
    pub(super) const fn raised(self, raises: &'static [(Class, &'static str)]) -> Self {
        Self { raises, ..self }
    }

    /// Flags whose value may be computed.
    pub(super) const fn values(self, values: &'static str) -> Self {
        Self { values, ..self }
    }

    /// With no arguments but these, it only reads.
    pub(super) const fn listing(self, arguments: &'static str) -> Self {
        Self { listing: Some(arguments), ..self }
    }

    pub(super) fn apply(&self, arguments: &[Word], found: &mut Findings) -> Option<()> {
        if self.listing.is_some_and(|listing| arguments.iter().all(|word| listed(listing, &word.text))) {
            found.class(Class::Reads);
            return Some(());
        }
        self.classes.iter().for_each(|class| found.class(*class));
        if self.raises.is_empty() {
            return Some(());
        }
        // What follows a flag may be its value, and so is not sure to mean what it says.
        let stands_alone =
            |index: usize| arguments[..index].last().is_none_or(|word| word.is_single() && !word.may_be_flag());
        let mut is_clear = true;
        for (index, word) in arguments.iter().enumerate() {
            if word.text == "--" && stands_alone(index) {
                break;
            }
            let is_value = || index > 0 && listed(self.values, &arguments[index - 1].text) && stands_alone(index - 1);
            if word.is_single() && is_value() {
                continue;
            }
            is_clear &= word.literal().is_some() || !word.may_be_flag();
            for (class, _) in self.raises.iter().filter(|(_, flags)| gives_any(word, flags)) {
                found.class(*class);
                is_clear &= *class != Class::Unknown;
            }
        }
        is_clear.then_some(())
    }
}

/// Short flags may be bundled, and long ones shortened. What has no dash matches the start of an argument.
fn gives_any(word: &Word, flags: &str) -> bool {
    let long = word.text.strip_prefix("--").and_then(|long| long.split('=').next());
    flags.split_ascii_whitespace().any(|flag| match (flag.strip_prefix("--"), flag.strip_prefix('-')) {
        (Some(name), _) => long.is_some_and(|given| !given.is_empty() && name.starts_with(given)),
        (_, Some(letter)) => long.is_none() && word.text.starts_with('-') && word.text.contains(letter),
        _ => word.text.starts_with(flag),
    })
}
