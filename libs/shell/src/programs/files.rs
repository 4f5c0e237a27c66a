//! Programs whose operands decide whether they write.

use super::{
    Call,
    rule::{Rule, rule},
};
use crate::{
    Class::{Destroys, Unknown, Writes},
    word::{Count, HOLES, Word, listed},
};

pub(super) fn tee(call: &mut Call<'_>) -> Option<()> {
    if !call.arguments.iter().all(|word| listed("-a /dev/null", &word.text)) {
        call.found.class(Writes);
    }
    Some(())
}

/// `uniq` and `xxd` write to their second operand.
pub(super) fn filter(call: &mut Call<'_>) -> Option<()> {
    let with_value = if call.name == "uniq" { "-f -s -w" } else { "-c -g -l -o -s" };
    let mut rest = call.arguments;
    while let Some(flag) = rest.first().and_then(Word::literal).filter(|text| text.starts_with('-') && *text != "-") {
        let has_value = listed(with_value, flag) && rest.get(1).is_some_and(Word::is_single);
        rest = &rest[1 + usize::from(has_value)..];
        if flag == "--" {
            break;
        }
    }
    if rest.len() > 1 || !rest.iter().all(Word::is_single) {
        call.found.class(Writes);
    }
    Some(())
}

const TAR: Rule = rule(&[Writes], "tar").raised(&[
    (Destroys, "--remove-files --delete --recursive-unlink -U --unlink-first -G --incremental -g --listed-incremental"),
    (Unknown, "-I --use-compress-program --to-command --checkpoint-action --rsh-command --rmt-command"),
    (Unknown, "-F --info-script --new-volume-script -M --multi-volume -L --tape-length -T --files-from"),
]);

pub(super) fn tar(call: &mut Call<'_>) -> Option<()> {
    // An archive called `host:file` is reached through a remote shell.
    let may_be_remote = |word: &Word| {
        let host = word.text.split('/').next().unwrap_or_default();
        word.count == Count::Split || host.contains(':') || host.contains(HOLES)
    };
    let (first, rest) = call.arguments.split_first().filter(|_| !call.arguments.iter().any(may_be_remote))?;
    let mode = first.literal()?;
    if listed("tf tvf tzf tzvf tvzf ztf ztvf tjf tJf", mode.trim_start_matches('-'))
        && matches!(rest, [file] if file.is_single())
    {
        return Some(());
    }
    // The first argument is flags even without a dash, and any later one may be a value of theirs, `--` too.
    let first = Word::new(if mode.starts_with('-') { mode.to_owned() } else { format!("-{mode}") }, Count::One);
    let arguments: Vec<_> = [&first].into_iter().chain(rest).filter(|word| word.text != "--").cloned().collect();
    TAR.apply(&arguments, call.found)
}
