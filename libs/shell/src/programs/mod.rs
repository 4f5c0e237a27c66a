//! What one simple command does, from its program and its arguments.
//!
//! `None`, everywhere in this module, means that the arguments may make it run something that they do not name.

mod awk;
mod builtins;
mod files;
mod find;
mod git;
mod options;
mod rule;
mod sed;
mod table;
mod wrappers;

use crate::{
    Class,
    findings::Findings,
    limits,
    word::{Word, listed},
};

/// A program being run, for those that need more than a row in the table.
struct Call<'a> {
    name: &'a str,
    arguments: &'a [Word],
    found: &'a mut Findings,
    /// How many wrappers are around it.
    depth: usize,
}

impl Call<'_> {
    fn run(&mut self, words: &[Word]) {
        run(words, self.found, self.depth + 1);
    }
}

pub(crate) fn run(words: &[Word], found: &mut Findings, depth: usize) {
    let Some((first, arguments)) = words.split_first() else { return };
    let Some(path) = first.literal().filter(|path| depth < limits::DEPTH && !is_syntax(path)) else {
        return found.hidden();
    };
    let installed = path.strip_prefix("/usr/bin/").or(path.strip_prefix("/bin/"));
    let name = installed.filter(|name| !name.is_empty() && !name.contains('/')).unwrap_or(path);
    found.program(name);
    let outcome = if let Some(reader) = reader(name) {
        found.class(Class::Reads);
        reader(&mut Call { name, arguments, found, depth })
    } else if let Some(rule) = rule::find(table::PROGRAMS, name) {
        rule.apply(arguments, found)
    } else {
        return found.class(Class::Unknown);
    };
    if outcome.is_none() {
        found.hidden();
    }
}

pub(crate) fn is_known(name: &str) -> bool {
    reader(name).is_some() || rule::find(table::PROGRAMS, name).is_some()
}

/// What bash may take as syntax where the lexer saw a name, as in `time ! rm a` or `a[1 + 1]=2 rm b`.
fn is_syntax(name: &str) -> bool {
    listed("! { } if then elif else while until for do case select coproc function", name)
        || (name != "[" && name.contains(['=', '[']))
        || name.is_empty()
}

fn reader(name: &str) -> Option<fn(&mut Call<'_>) -> Option<()>> {
    Some(match name {
        "awk" | "gawk" | "mawk" => awk::awk,
        "find" => find::find,
        "git" => git::git,
        "sed" => sed::sed,
        "pip" | "pip3" | "npm" | "pnpm" | "yarn" | "apt" | "apt-get" => table::package_manager,
        "tar" => files::tar,
        "tee" => files::tee,
        "uniq" | "xxd" => files::filter,
        "declare" | "typeset" | "local" | "readonly" | "export" => builtins::declare,
        "printf" => builtins::printf,
        "read" | "mapfile" | "readarray" => builtins::read,
        "set" => builtins::set,
        "test" | "[" => builtins::test,
        "unset" => builtins::unset,
        "bash" | "sh" | "dash" => wrappers::shell,
        "env" | "sudo" => wrappers::env,
        "eval" => wrappers::eval,
        "trap" => wrappers::trap,
        "watch" => wrappers::watch,
        "xargs" => wrappers::xargs,
        // They run what is in a file or a variable, or change what a name means.
        "." | "source" | "let" | "alias" | "hash" | "enable" => |_| None,
        _ if wrappers::plain_options(name).is_some() => wrappers::plain,
        _ => return None,
    })
}
