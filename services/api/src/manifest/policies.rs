//! Checks that policies fit the tools, and says where in the manifest one does not.

use std::collections::BTreeSet;

use remit_domain::{Manifest, PolicySpec, ScopeName, ServerName, ToolSpec};
use remit_policy::{PolicyError, Validator};

use super::Refusal;
use crate::http::KeyPath;

pub(super) fn validate(
    manifest: &Manifest,
    policies: &[&PolicySpec],
    tools: &[&ToolSpec],
    scopes: &BTreeSet<ScopeName>,
    unlisted: &[ServerName],
) -> Result<(), Refusal> {
    let checked = Validator::new(tools, scopes)
        .map(|validator| validator.awaiting(unlisted.iter().collect()))
        .and_then(|validator| policies.iter().try_for_each(|policy| validator.policy(policy)));
    checked.map_err(|error| refusal(manifest, &error))
}

fn refusal(manifest: &Manifest, error: &PolicyError) -> Refusal {
    let (key, text) = if error.in_shadow { ("shadow", "shadow") } else { ("cedar", "policy") };
    let place = error
        .position
        .map(|(line, column)| format!("at line {line}, column {column} of the {text}, "))
        .unwrap_or_default();
    let listed = manifest.policies.iter().position(|policy| Some(&policy.name) == error.policy.as_ref());
    let fault = match (listed, &error.policy) {
        (Some(index), _) => KeyPath::of("policies").index(index).key(key).fault(format!("{place}{error}")),
        (None, Some(stored)) => {
            KeyPath::of("tools").fault(format!("this would break the stored policy `{stored}`: {place}{error}"))
        }
        (None, None) => KeyPath::of("tools").fault(error.to_string()),
    };
    Refusal { fault, line_within: listed.and(error.position).map(|(line, _)| line) }
}
