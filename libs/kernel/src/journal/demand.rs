//! The JSON Schema that a run's output must fit. Asking again is the host's doing, so it holds for every engine.

use remit_domain::{
    Entry, Event, Failure, ModelRequest, Purpose, Seq, Text, ToolUse, json, limits,
    schema::{Validator, misfits, validator},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::gate::Halt;

#[derive(Serialize, Deserialize)]
pub(super) struct Demand {
    /// Absent once the input is erased.
    schema: Option<Text>,
    repairs: u32,
    is_repairing: bool,
    /// The reply that has taken the place of the engine's answer.
    pub(super) repaired: Option<Seq>,
}

pub(super) enum Fit {
    /// The JSON, without a code fence.
    Fits(Text),
    AskAgain(ModelRequest),
}

impl Demand {
    pub(super) fn of(input: &Entry) -> Option<Self> {
        let demand =
            || Self { schema: input.schema().map(Text::from), repairs: 0, is_repairing: false, repaired: None };
        matches!(input.event, Event::Input { schema_bytes: 1.., .. }).then(demand)
    }

    /// Whether the entry is part of a repair, which the engine did not ask for and is not shown.
    pub(super) fn takes(&mut self, entry: &Entry) -> bool {
        match entry.event {
            Event::ModelCall { purpose, .. } => {
                self.is_repairing = purpose == Purpose::Repair;
                self.repaired.take_if(|_| !self.is_repairing);
            }
            Event::ModelReply { .. } if self.is_repairing => {
                (self.repairs, self.repaired) = (self.repairs + 1, Some(entry.seq))
            }
            Event::ModelDraft { .. } | Event::ModelFailure { .. } => {}
            _ => return false,
        }
        self.is_repairing
    }

    /// What is wrong with an answer is made from it, so the model is told only if it `may_see` that answer still.
    pub(super) fn fit(&self, answer: &str, may_see: bool, can_ask: bool) -> Result<Fit, Halt> {
        let schema = self.schema.as_ref().and_then(|schema| validator(&json::arguments(schema).ok()?).ok());
        let schema =
            schema.ok_or_else(|| Halt(Failure::OutputInvalid, "The output's schema has been erased.".into()))?;
        let problems = match fitting(&schema, answer) {
            Ok(json) => return Ok(Fit::Fits(json.into())),
            Err(problems) => problems,
        };
        if self.repairs >= limits::OUTPUT_REPAIRS || !can_ask {
            return Err(Halt(
                Failure::OutputInvalid,
                format!(
                    "The {} did not fit `output_schema`: {problems}.",
                    if can_ask { "model's answer" } else { "answer" }
                ),
            ));
        }
        let why = if may_see { format!(": {problems}") } else { String::new() };
        let direction = format!("Your answer does not fit the JSON Schema{why}. Answer again, with the JSON alone.");
        Ok(Fit::AskAgain(ModelRequest {
            purpose: Purpose::Repair,
            direction: Some(direction),
            tools: ToolUse::Forbidden,
        }))
    }
}

/// The answer's JSON, without a code fence, or what is wrong with it.
pub(super) fn fitting<'a>(schema: &Validator, answer: &'a str) -> Result<&'a str, String> {
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    let bare = fenced.map_or(answer, |(_, inside)| inside).trim();
    match serde_json::from_str::<json::Unambiguous>(bare) {
        Ok(json::Unambiguous(value @ Value::Object(_))) => misfits(schema, &value).map_or(Ok(bare), Err),
        _ => Err("it is not one JSON object".into()),
    }
}
