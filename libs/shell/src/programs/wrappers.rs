//! Programs that run another command, or a script.

use super::{Call, builtins::SETTINGS, options::Options};
use crate::{
    Class,
    findings::Dialect,
    word::{ANY, Count, Word, listed},
};

/// For the wrappers that take options and then a command.
pub(super) fn plain_options(name: &str) -> Option<&'static str> {
    Some(match name {
        "builtin" | "exec" | "nohup" => "",
        "command" => "-pvV",
        "ionice" => "-t -cn=",
        "nice" => "-0123456789 -n= --adjustment=",
        "setsid" => "-fw --fork --wait",
        "stdbuf" => "-ioe= --input= --output= --error=",
        "time" => "-apqv -fo= --verbose --format=",
        "timeout" => "-v -ks= --foreground --preserve-status --verbose --kill-after= --signal=",
        _ => return None,
    })
}

pub(super) fn plain(call: &mut Call<'_>) -> Option<()> {
    let options = Options::read(call.arguments, plain_options(call.name)?)?;
    let mut command = options.rest;
    match call.name {
        "command" if options.has("-v -V") => return Some(()),
        "time" if options.has("-o") => call.found.class(Class::Writes),
        "timeout" => drop(command.split_off_first().filter(|duration| duration.is_single())?),
        _ => {}
    }
    call.run(command);
    Some(())
}

/// `env` and `sudo` take assignments before the command.
pub(super) fn env(call: &mut Call<'_>) -> Option<()> {
    let known =
        if call.name == "env" { "-i0 -uC= --ignore-environment --unset= --chdir=" } else { "-nEH -ug= --user=" };
    let options = Options::read(call.arguments, known)?;
    if call.name == "env" {
        options.values("-u --unset").for_each(|name| call.found.variables.unset(&name.text));
    }
    let mut command = options.rest;
    while let Some((name, _)) =
        command.first().filter(|word| word.is_single()).and_then(|word| word.text.split_once('='))
    {
        call.found.variables.export(name);
        command = &command[1..];
    }
    call.run(command);
    command.first().is_none_or(|name| name.text != "-").then_some(())
}

pub(super) fn xargs(call: &mut Call<'_>) -> Option<()> {
    let known = "-0rtx -adEILnPs= --null --no-run-if-empty --verbose --arg-file= --delimiter= --max-args= --max-procs=";
    let options = Options::read(call.arguments, known)?;
    let mut command = if options.rest.is_empty() { vec![Word::new("echo", Count::One)] } else { options.rest.to_vec() };
    if let Some(marker) = options.values("-I").last() {
        let marker = marker.literal()?;
        for word in &mut command {
            // A hole may complete the marker.
            let known = word.literal().map_or("", |text| text.split(marker).next().unwrap_or_default());
            if known.len() < word.text.len() {
                *word = Word::new(format!("{known}{ANY}"), word.count);
            }
        }
    }
    // These can switch `-I` off again.
    if !options.has("-I") || options.has("-L -n --max-args") {
        command.push(Word::new(ANY, Count::Split));
    }
    call.run(&command);
    Some(())
}

pub(super) fn shell(call: &mut Call<'_>) -> Option<()> {
    let options = Options::read(call.arguments, "-celuvx -o= --noprofile --norc")?;
    let script = options.rest.first()?.literal().filter(|text| options.has("-c") && !text.starts_with(['+', '-']))?;
    call.found.queue(script, if call.name == "bash" { Dialect::Bash } else { Dialect::Posix });
    // A login shell runs a profile first.
    (!options.has("-l") && options.values("-o").all(|setting| listed(SETTINGS, &setting.text))).then_some(())
}

pub(super) fn eval(call: &mut Call<'_>) -> Option<()> {
    call.found.queue(&joined(Options::read(call.arguments, "")?.rest)?, call.found.dialect);
    Some(())
}

pub(super) fn trap(call: &mut Call<'_>) -> Option<()> {
    if let Some(action) = Options::read(call.arguments, "-lp")?.rest.first().filter(|action| action.text != "-") {
        call.found.queue(action.literal()?, call.found.dialect);
    }
    Some(())
}

pub(super) fn watch(call: &mut Call<'_>) -> Option<()> {
    call.found.queue(&joined(Options::read(call.arguments, "-bcegt -n= -d? --interval=")?.rest)?, Dialect::Posix);
    Some(())
}

fn joined(words: &[Word]) -> Option<String> {
    Some(words.iter().map(Word::literal).collect::<Option<Vec<_>>>()?.join(" "))
}
