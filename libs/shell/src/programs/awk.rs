//! `awk`, which only reads unless its program calls out or redirects.

use super::{Call, options::Options};
use crate::{
    limits,
    word::{Count, Word},
};

pub(super) fn awk(call: &mut Call<'_>) -> Option<()> {
    let (program, files) = Options::read(call.arguments, "-Fv=")?.rest.split_first()?;
    let program = program.literal().filter(|program| program.len() <= limits::AWK_BYTES)?;
    // To gawk, `@` calls a function by its name in a string, and a file under `/inet` is a socket.
    let calls_out = ["system", "getline", "ARGV", "SYMTAB", "@", "\\\n"].iter().any(|text| program.contains(text));
    let may_connect = |file: &Word| file.count == Count::Split || file.may_start_with("/inet");
    let redirects = program.match_indices("print").any(|(at, _)| may_redirect(&program[at..]));
    (!calls_out && !redirects && !files.iter().any(may_connect)).then_some(())
}

/// Whether the statement that starts here has a `>` or a `|`. Elsewhere they compare, or are part of a pattern.
fn may_redirect(statement: &str) -> bool {
    let mut letters = statement.chars();
    let mut in_string = false;
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '"' => in_string = !in_string,
            _ if in_string => {}
            '>' | '|' => return true,
            ';' | '}' => return false,
            // It may start a pattern or a comment, which would hide where the statement ends.
            '/' | '#' => return letters.as_str().contains(['>', '|']),
            _ => {}
        }
    }
    false
}
