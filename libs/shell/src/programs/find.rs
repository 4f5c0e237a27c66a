//! `find`, whose expression can write, delete and run commands.

use super::Call;
use crate::{
    Class,
    word::{Count, PATH, Word, listed},
};

const ALONE: &str = "-H -L -P -a -and -o -or -not -true -false -print -print0 -ls -prune -quit -depth -xdev -mount
    -follow -daystart -noleaf -empty -readable -writable -executable -nouser -nogroup";
const WITH_VALUE: &str = "-name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -regextype
    -type -xtype -size -perm -user -group -uid -gid -links -inum -samefile -fstype -maxdepth -mindepth -printf
    -mtime -mmin -atime -amin -ctime -cmin -newer -anewer -cnewer -newermt -newerat -newerct";

pub(super) fn find(call: &mut Call<'_>) -> Option<()> {
    let mut rest = call.arguments;
    while let Some(word) = rest.split_off_first() {
        if !word.may_be_flag() && word.text != "-" {
            continue;
        }
        let values = match word.literal()? {
            "-delete" => {
                call.found.class(Class::Destroys);
                0
            }
            flag @ ("-fprint" | "-fprint0" | "-fls" | "-fprintf") => {
                call.found.class(Class::Writes);
                1 + usize::from(flag == "-fprintf")
            }
            flag @ ("-exec" | "-execdir" | "-ok" | "-okdir") => {
                rest = execute(call, rest, flag.starts_with("-exec"))?;
                0
            }
            flag if listed(WITH_VALUE, flag) => 1,
            flag => listed(ALONE, flag).then_some(0)?,
        };
        rest.split_off(..values).filter(|values| values.iter().all(Word::is_single))?;
    }
    Some(())
}

/// Classes the command at the start of `words`, and returns what follows its `;` or `{} +`.
fn execute<'a>(call: &mut Call<'_>, words: &'a [Word], can_batch: bool) -> Option<&'a [Word]> {
    let is_batch = |at: usize| can_batch && at > 0 && words[at].text == "+" && words[at - 1].text.contains("{}");
    let end = (0..words.len()).find(|at| words[*at].text == ";" || is_batch(*at))?;
    let count = if is_batch(end) { Count::Many } else { Count::One };
    let with_path = |word: &Word| match word.text.contains("{}") {
        true => Word::new(word.text.replace("{}", PATH.encode_utf8(&mut [0])), word.count.max(count)),
        false => word.clone(),
    };
    call.run(&words[..end].iter().map(with_path).collect::<Vec<_>>());
    // A computed word might end the command early, and leave the rest to `find`.
    let may_end = |word: &Word| {
        word.count == Count::Split
            || (word.literal().is_none() && [";", "+", "{"].iter().any(|end| word.may_start_with(end)))
    };
    (!words[..end].iter().any(may_end)).then(|| &words[end + 1..])
}
