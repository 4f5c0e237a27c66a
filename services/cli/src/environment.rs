//! Settings as environment variables: errors name them, and a misspelt one is not passed over.

use anyhow::bail;
use clap::Command;

/// Clap names only the flag of a wrong value, and most were given as variables.
pub(crate) fn name_variables(command: Command) -> Command {
    command.mut_subcommands(name_variables).mut_args(|argument| {
        let variable =
            argument.get_env().and_then(|name| name.to_str()).filter(|_| argument.get_action().takes_values());
        match variable.map(str::to_owned) {
            Some(name) => argument.value_name(name),
            None => argument,
        }
    })
}

/// Only a near miss is refused: Kubernetes, for one, makes variables such as `REMIT_PORT` of its own accord.
pub(crate) fn refuse_near_misses(command: &Command) -> anyhow::Result<()> {
    let known = variables(command);
    for given in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let capitals = given.to_uppercase();
        let is_near = |name: &&String| strsim::damerau_levenshtein(&capitals, name) <= (name.len() / 8).min(2);
        if let (true, Some(meant)) =
            (capitals.starts_with("REMIT_") && !known.contains(&given), known.iter().find(is_near))
        {
            bail!("{given} is not a setting. Did you mean {meant}?");
        }
    }
    Ok(())
}

fn variables(command: &Command) -> Vec<String> {
    let own = command.get_arguments().filter_map(|argument| Some(argument.get_env()?.to_str()?.to_owned()));
    own.chain(command.get_subcommands().flat_map(variables)).collect()
}
