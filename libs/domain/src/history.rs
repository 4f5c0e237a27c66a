//! What a session has done so far, as policy sees it.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ATTACHED, Entry, Event, Label, Outcome, PrincipalId, Provenance, Text, ToolName, Verdict};

/// Sums are kept as Cedar keeps decimals.
pub const SUM_UNITS: i128 = 10_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct History {
    tools: BTreeMap<ToolName, Tally>,
    said: Vec<(PrincipalId, Arc<Provenance>, Text)>,
}

/// One tool's calls. A call counts from the moment that it is allowed, whatever comes of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub calls: i64,
    pub succeeded: i64,
    /// By argument, in [`SUM_UNITS`].
    pub sums: BTreeMap<String, i128>,
    /// Of the arguments that were summed.
    pub label: Option<Label>,
}

impl History {
    pub fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::ToolCall {
                tool: Some(tool),
                verdict: Verdict::Allow { attempt: 1, .. } | Verdict::Pose { .. },
                ..
            } => {
                self.add(&tool.name, &entry.arguments().unwrap_or_default(), &entry.provenance.label);
            }
            Event::ToolResult { tool: Some(tool), outcome: Outcome::Ok, .. } => self.succeed(&tool.name),
            _ => {}
        }
        if let (Some(author), Some(text)) = (entry.event.speaker(), entry.text()) {
            self.hear(author.principal, entry.provenance.clone(), text.clone());
        }
    }

    pub fn add(&mut self, tool: &ToolName, arguments: &Map<String, Value>, label: &Label) {
        let tally = self.tools.entry(tool.clone()).or_default();
        tally.count(arguments, 1);
        if arguments.values().any(Value::is_number) {
            tally.label.get_or_insert_with(|| label.clone()).absorb(label);
        }
    }

    pub fn succeed(&mut self, tool: &ToolName) {
        self.tools.entry(tool.clone()).or_default().succeeded += 1;
    }

    pub fn hear(&mut self, author: PrincipalId, provenance: Arc<Provenance>, text: Text) {
        let typed = text.split_once(ATTACHED).map(|(typed, _)| Text::from(typed));
        self.said.push((author, provenance, typed.unwrap_or(text)));
    }

    /// For judging a call again that has been counted already.
    pub fn without(&self, tool: &ToolName, arguments: &Map<String, Value>) -> Self {
        let mut rest = self.clone();
        rest.tools.entry(tool.clone()).or_default().count(arguments, -1);
        rest
    }

    pub fn of(&self, tool: &ToolName) -> Option<&Tally> {
        self.tools.get(tool)
    }

    /// What the principal has typed, without attachments.
    pub fn said_by(&self, author: PrincipalId) -> impl Iterator<Item = (&Label, &str)> {
        let own = self.said.iter().filter(move |(who, ..)| *who == author);
        own.map(|(_, provenance, text)| (&provenance.label, &**text))
    }
}

impl Tally {
    pub fn count(&mut self, arguments: &Map<String, Value>, times: i64) {
        self.calls += times;
        for (name, units) in arguments.iter().filter_map(|(name, value)| Some((name, units(value)?))) {
            *self.sums.entry(name.clone()).or_default() += units * i128::from(times);
        }
    }
}

/// Rounded up. A negative number counts as zero, or a call that is sure to fail could buy room under a limit.
fn units(value: &Value) -> Option<i128> {
    let text = match value.as_number()? {
        float if float.is_f64() => float.as_f64()?.clamp(0.0, u64::MAX as f64).abs().to_string(),
        whole => whole.as_u64().unwrap_or(0).to_string(),
    };
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    Some(format!("{whole}{fraction:0<4.4}").parse::<i128>().ok()? + i128::from(fraction.len() > 4))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::units;

    #[test]
    fn a_sum_is_never_less_than_what_was_sent() {
        let values = [json!(500), json!(0.07), json!(1e-9), json!(-3), json!(-0.0), json!(u64::MAX), json!("5")];
        let most = i128::from(u64::MAX) * 10_000;
        assert_eq!(
            values.each_ref().map(units),
            [Some(5_000_000), Some(700), Some(1), Some(0), Some(0), Some(most), None]
        );
        assert!(units(&json!(1e300)) > Some(most));
    }
}
