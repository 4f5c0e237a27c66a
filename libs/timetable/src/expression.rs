//! A cron expression, on a calendar whose clocks never change.

use croner::parser::CronParser;
use jiff::civil::DateTime;
use remit_domain::{Invalid, did_you_mean};

use crate::shown;

/// Room to list every value of every field.
const BYTES: usize = 512;
const NICKNAMES: [&str; 7] = ["@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"];
/// Each field, and how many values it has.
const FIELDS: [(&str, u64); 5] =
    [("minute", 60), ("hour", 24), ("day of month", 31), ("month", 12), ("day of week", 7)];
/// The library searches until the year 5000. From here that is quick, and passes every layout that a year can have.
const TRIAL: DateTime = DateTime::constant(4960, 1, 1, 0, 0, 0, 0);

#[derive(Debug, Clone)]
pub(crate) struct Expression(croner::Cron);

impl Expression {
    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        let refuse = |cause: String| Invalid(format!("`{}` is not a schedule: {cause}", shown(text)));
        check_shape(text).map_err(refuse)?;
        // "Sloppy" is `5/15`, for every 15 from 5.
        let parsed = CronParser::builder().sloppy_ranges(true).build().parse(text);
        let expression = Self(parsed.map_err(|error| refuse(error.to_string()))?);
        match expression.next_after(TRIAL) {
            Some(_) => Ok(expression),
            None => Err(refuse("it never fires, since no date matches it".into())),
        }
    }

    pub(crate) fn next_after(&self, time: DateTime) -> Option<DateTime> {
        self.0.find_next_occurrence(&time, false).ok()
    }

    pub(crate) fn takes_every_hour(&self) -> bool {
        (0..24).all(|hour| self.0.pattern.hour_match(hour).unwrap_or(false))
    }
}

fn check_shape(text: &str) -> Result<(), String> {
    if text.len() > BYTES {
        return Err(format!("it is longer than {BYTES} bytes"));
    }
    let fields: Vec<_> = text.split_whitespace().collect();
    let wanted = || format!("write five fields ({})", FIELDS.map(|(name, _)| name).join(", "));
    match fields[..] {
        [word] if NICKNAMES.iter().any(|name| name.eq_ignore_ascii_case(word)) => Ok(()),
        [word, ..] if word.starts_with('@') => {
            let hint = if fields.len() == 1 { did_you_mean(word, NICKNAMES) } else { String::new() };
            Err(format!("{}, or one of {}{hint}", wanted(), NICKNAMES.join(", ")))
        }
        [_, _, _, _, _] => fields.into_iter().zip(FIELDS).try_for_each(check_steps),
        _ if matches!(fields.len(), 6 | 7) => {
            Err(format!("it has {} fields; {}, with no seconds and no year", fields.len(), wanted()))
        }
        _ => Err(format!("{}, such as `30 9 * * MON-FRI`", wanted())),
    }
}

/// The library would take `*/90` for every hour, which is not what its author meant.
fn check_steps((field, (name, values)): (&str, (&str, u64))) -> Result<(), String> {
    let mut steps = field.split(',').filter_map(|item| item.split_once('/')?.1.parse::<u64>().ok());
    match steps.find(|step| !(1..=values).contains(step)) {
        Some(step) => Err(format!("a step in the {name} field is 1 to {values}, not {step}")),
        None => Ok(()),
    }
}
