//! Runs policies' examples against the tenant as it would be.
//!
//! The tenant's examples run at every change, without the scopes' policies; a scope's, when their policy is saved. So a
//! scope's admins can neither break the tenant's examples nor block its changes with their own.

use std::{collections::BTreeMap, sync::Arc};

use remit_domain::{
    Definition, Definitions, Denial, Directory, Example, Manifest, PolicySpec, ScopeName, ScopeNode, Trial, Versioned,
};
use remit_kernel::{Catalog, Rehearsal};
use remit_platform::clock;

use super::{check::merged, tools::Toolset};
use crate::http::{Fault, KeyPath};

pub(super) fn run(
    manifest: &Manifest,
    defined: &Definitions,
    parents: &BTreeMap<ScopeName, ScopeName>,
    tools: &Toolset,
    prune: bool,
) -> Result<(), Fault> {
    let all = merged(&defined.policies, &manifest.policies, prune);
    let tenants: Vec<&PolicySpec> = all.iter().copied().filter(|policy| policy.scope.is_none()).collect();
    let scopes: Vec<&PolicySpec> = manifest.policies.iter().filter(|policy| policy.scope.is_some()).collect();
    for (tested, in_force) in [(&tenants, &tenants), (&scopes, &all)] {
        if tested.iter().all(|policy| policy.examples.is_empty()) {
            continue;
        }
        let definitions = Definitions {
            models: unversioned(merged(&defined.models, &manifest.models, prune)),
            agents: unversioned(merged(&defined.agents, &manifest.agents, prune)),
            policies: unversioned(in_force.clone()),
            ..tools.definitions.clone()
        };
        let catalog = Catalog::compile(definitions).map_err(|error| KeyPath::default().fault(error.to_string()))?;
        let mut directory = Directory::default();
        for (name, parent) in parents {
            directory.add_scope(name.clone(), ScopeNode { parent: Some(parent.clone()), ..ScopeNode::default() });
        }
        let rehearsal = Rehearsal {
            catalog: Arc::new(catalog),
            directory: Arc::new(directory),
            overrides: Arc::default(),
            now: clock::now(),
        };
        tested.iter().try_for_each(|policy| run_policy(&rehearsal, policy, manifest, tools))?;
    }
    Ok(())
}

pub(super) fn unversioned<T: Definition>(specs: Vec<&T>) -> Vec<Versioned<T>> {
    specs.into_iter().map(|spec| Versioned { version: 0, spec: spec.clone() }).collect()
}

fn run_policy(rehearsal: &Rehearsal, policy: &PolicySpec, manifest: &Manifest, tools: &Toolset) -> Result<(), Fault> {
    for (place, example) in
        policy.examples.iter().enumerate().filter(|(_, example)| !tools.awaits(&example.request.tool))
    {
        let Some(failure) = failure(rehearsal, policy, example) else { continue };
        let name = example
            .name
            .as_ref()
            .map_or_else(|| format!("example {}", place + 1), |name| format!("the example `{name}`"));
        return Err(match manifest.policies.iter().position(|listed| listed.name == policy.name) {
            Some(listed) => KeyPath::of("policies")
                .index(listed)
                .key("examples")
                .index(place)
                .fault(format!("{name} fails: {failure}")),
            None => KeyPath::default()
                .fault(format!("this would break {name} of the stored policy `{}`: {failure}", policy.name)),
        });
    }
    Ok(())
}

fn failure(rehearsal: &Rehearsal, policy: &PolicySpec, Example { request, expect, .. }: &Example) -> Option<String> {
    let trial = Trial { scope: request.scope.clone().or(policy.scope.clone()), ..request.clone() };
    let verdict = match rehearsal.judge(&trial) {
        Ok((verdict, _)) => verdict,
        Err(invalid) => return Some(invalid.0),
    };
    let rules: Vec<&str> = verdict.rules.iter().map(|rule| rule.name.as_str()).collect();
    match verdict.cause {
        // Such a call is denied whatever the policy says, so it would prove nothing.
        Some(Denial::BadArguments | Denial::UnknownTool) => {
            Some(format!("it never reaches policy. {}", verdict.reason))
        }
        _ if verdict.decision == *expect => None,
        _ if rules.is_empty() => {
            Some(format!("it expects {expect}, and gets {}. {}", verdict.decision, verdict.reason))
        }
        _ => Some(format!("it expects {expect}, and gets {} from {}", verdict.decision, rules.join(", "))),
    }
}
