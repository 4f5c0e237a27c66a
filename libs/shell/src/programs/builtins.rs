//! Builtins that take a variable's name. The name may be `PATH`, or have a subscript, which bash evaluates.

use super::{Call, options::Options};
use crate::word::{Count, Word, listed};

pub(super) fn declare(call: &mut Call<'_>) -> Option<()> {
    for word in Options::read(call.arguments, "-rp")?.rest {
        let (name, value) = word.text.split_once('=').unwrap_or((&word.text, ""));
        let value = Word::new(value, word.count);
        if call.name == "export" {
            call.found.variables.export(name);
        } else {
            call.found.variables.assign(name, value.is_number());
        }
        // If the variable is an array, a value in parentheses is expanded once more.
        (value.is_single() && (value.is_number() || !value.may_start_with("("))).then_some(())?;
    }
    Some(())
}

pub(super) fn read(call: &mut Call<'_>) -> Option<()> {
    let options = Options::read(call.arguments, if call.name == "read" { "-rs -adnNptu=" } else { "-t -dnsu=" })?;
    options.values("-a").chain(options.rest).for_each(|name| call.found.variables.assign(&name.text, false));
    Some(())
}

pub(super) fn unset(call: &mut Call<'_>) -> Option<()> {
    Options::read(call.arguments, "-fv")?.rest.iter().for_each(|name| call.found.variables.unset(&name.text));
    Some(())
}

pub(super) fn printf(call: &mut Call<'_>) -> Option<()> {
    let options = Options::read(call.arguments, "-v=")?;
    options.values("-v").for_each(|name| call.found.variables.assign(&name.text, false));
    let (format, values) = options.rest.split_first()?;
    // `%n` assigns to the variable that its value names.
    let is_count =
        |after: &str| after.trim_start_matches(|letter| "0123456789#'-+ .*hjlLtz".contains(letter)).starts_with('n');
    let may_assign = format.literal().is_none_or(|format| format.split('%').skip(1).any(is_count));
    (!may_assign || (values.is_empty() && format.is_single())).then_some(())
}

pub(super) fn test(call: &mut Call<'_>) -> Option<()> {
    // A word that splits can bring its own `-v`.
    for word in call.arguments.iter().filter(|word| !word.is_single()) {
        match word.count {
            Count::Many if !word.may_be_flag() => {}
            _ => call.found.variables.require_number(word),
        }
    }
    let may_evaluate =
        |pair: &[Word]| pair[0].may_start_with("-v") && pair[1].literal().is_none_or(|name| name.contains('['));
    (!call.arguments.windows(2).any(may_evaluate)).then_some(())
}

/// Other settings export every variable, or change how lines are read.
pub(super) const SETTINGS: &str = "errexit errtrace noclobber noglob nounset pipefail verbose xtrace";

pub(super) fn set(call: &mut Call<'_>) -> Option<()> {
    let is_harmless = |word: &Word| match word.text.strip_prefix(['-', '+']) {
        Some(letters) => letters.chars().all(|letter| "eEuxvfCo".contains(letter)),
        None => listed(SETTINGS, &word.text),
    };
    call.arguments.iter().take_while(|word| word.text != "--").all(is_harmless).then_some(())
}
