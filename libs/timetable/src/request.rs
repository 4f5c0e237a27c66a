//! Reads what a person or a model has asked for.

use std::time::Duration;

use remit_domain::{Actor, Invalid, ScheduleId, ScheduleRequest, ScheduleTerms, Timestamp, Trigger, limits};

use crate::{Cron, moment};

/// `actors` are the owner, and those who have steered the run that asks.
pub fn terms(
    request: ScheduleRequest,
    id: ScheduleId,
    (owner, steerers): (Actor, Vec<Actor>),
    now: Timestamp,
) -> Result<ScheduleTerms, Invalid> {
    let ScheduleRequest { message, cron, at, time_zone, in_seconds, event_source, topic } = request;
    let refuse = |rule: &str| Err(Invalid(rule.into()));
    if message.trim().is_empty() || message.chars().count() > limits::NOTE_CHARACTERS {
        return refuse(&format!("`message` is 1 to {} characters", limits::NOTE_CHARACTERS));
    }
    if [&cron, &topic].into_iter().flatten().any(|line| line.len() > limits::DETAIL_BYTES) {
        return refuse(&format!("`cron` and `topic` are up to {} bytes", limits::DETAIL_BYTES));
    }
    let time_zone = time_zone.unwrap_or("UTC".into());
    let trigger = match (cron, at, in_seconds, event_source, topic) {
        (Some(cron), None, None, None, None) => {
            Cron::parse(&cron, &time_zone).map(|_| Trigger::Cron { cron, time_zone })?
        }
        (None, Some(at), None, None, None) => match moment(&at, &time_zone)? {
            at if at < now => return refuse(&format!("`at` has passed: it is now {now}")),
            at => Trigger::Once { at },
        },
        (None, None, Some(seconds), None, None) => Trigger::Once { at: now + Duration::from_secs(seconds.into()) },
        (None, None, None, Some(source), Some(topic)) => Trigger::Event { source, topic },
        _ => return refuse("give just one of `cron`, `at`, `in_seconds`, and `event_source` with its `topic`"),
    };
    let message = message.replace('\0', "\u{fffd}").into();
    Ok(ScheduleTerms { id, next_at: next(&trigger, now), trigger, message, owner, steerers })
}

/// Counted from now, and not from the last firing, so that an outage is followed by one run and no burst.
pub fn next(trigger: &Trigger, now: Timestamp) -> Option<Timestamp> {
    match trigger {
        Trigger::Cron { cron, time_zone } => Cron::parse(cron, time_zone).ok()?.next_after(now),
        Trigger::Once { at } => Some(*at),
        Trigger::Event { .. } => None,
    }
}
