//! A rule's annotations, and what those of the deciding rules together demand of an approval.

use std::{collections::BTreeMap, time::Duration};

use cedar_policy::{Effect, Policy};
use remit_domain::{ScopeName, did_you_mean, limits};

use crate::attributes::Attributes;

const ANNOTATIONS: [&str; 8] = ["reason", "approvers", "quorum", "expires", "standing", "lifts", "id", "description"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// How many approvers of each scope must agree. If there are none, the requester confirms.
    pub approvers: BTreeMap<ScopeName, u32>,
    pub expires: Option<Duration>,
    /// No standing approval covers it.
    pub each_time: bool,
}

impl Terms {
    /// The strictest of each.
    pub(crate) fn of(rules: &[&Policy]) -> Result<Self, String> {
        let mut terms = Self::default();
        for rule in rules {
            if let Some(scope) = annotation(rule, "approvers") {
                let most = terms.approvers.entry(scope.parse().map_err(|error| format!("{error}"))?).or_default();
                *most = annotation(rule, "quorum").map_or(Ok(1), quorum)?.max(*most);
            }
            terms.expires = terms.expires.into_iter().chain(annotation(rule, "expires").map(span).transpose()?).min();
            terms.each_time |= annotation(rule, "standing").is_some();
        }
        Ok(terms)
    }
}

/// Cedar's own `annotation` runs its parser on the key at each call, which costs more than the ruling.
pub(crate) fn annotation<'a>(rule: &'a Policy, key: &str) -> Option<&'a str> {
    rule.annotations().find(|(name, _)| *name == key).map(|(_, value)| value)
}

/// The annotation at fault, and why.
pub(crate) fn check<'a>(rule: &'a Policy, attributes: &Attributes) -> Result<(), (&'a str, String)> {
    let is_permit = rule.effect() == Effect::Permit;
    rule.annotations().try_for_each(|(key, value)| {
        let checked = match key {
            "lifts" if value != "untrusted" => Err(r#"the only thing that a permit can lift is "untrusted""#.into()),
            "lifts" if !is_permit => Err("only a `permit` can lift anything".into()),
            "approvers" | "expires" | "standing" if is_permit && !attributes.mentions("approved") => {
                Err("this `permit` allows the call with no approval; add `when { context.approved }`".into())
            }
            "standing" if value != "never" => Err(r#"write `@standing("never")`, or leave it out"#.into()),
            "quorum" if annotation(rule, "approvers").is_none() => Err("`@quorum` needs `@approvers`".into()),
            "quorum" => quorum(value).map(drop),
            "expires" => span(value).map(drop),
            "reason" if value.len() > limits::COMMENT_BYTES => {
                Err(format!("a reason is up to {} bytes", limits::COMMENT_BYTES))
            }
            _ if ANNOTATIONS.contains(&key) => Ok(()),
            _ => Err(format!("`@{key}` is not one of @{}{}", ANNOTATIONS.join(", @"), did_you_mean(key, ANNOTATIONS))),
        };
        checked.map_err(|message| (key, message))
    })
}

fn quorum(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|count| (1..=limits::QUORUM).contains(count));
    count.ok_or_else(|| format!("a quorum is 1 to {}", limits::QUORUM))
}

fn span(text: &str) -> Result<Duration, String> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let read = |(unit, seconds): (char, u32)| text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(seconds);
    let seconds =
        units.into_iter().find_map(read).filter(|seconds| (1..=limits::GRANT_DAYS * 86_400).contains(seconds));
    let rule = || format!("an expiry is a time such as `90s`, `15m`, `4h` or `2d`, up to {} days", limits::GRANT_DAYS);
    seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(rule)
}
