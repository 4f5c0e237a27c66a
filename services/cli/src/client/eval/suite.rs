//! A file of tasks, and what each expects.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use remit_domain::{AgentName, Endpoint, RunStatus, ScopeName};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Suite {
    #[serde(default)]
    pub(super) agents: Vec<AgentName>,
    /// Of each session.
    pub(super) scope: Option<ScopeName>,
    /// It gets a POST before each trial, to put the outside world back.
    pub(super) reset: Option<Endpoint>,
    pub(super) tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    pub(super) name: String,
    /// Anything but a text is sent as JSON.
    pub(super) input: Value,
    /// The tools whose approvals are given. All others are refused.
    #[serde(default)]
    pub(super) approve: Vec<String>,
    pub(super) expect: Expectation,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expectation {
    /// By default `completed`.
    status: Option<RunStatus>,
    /// A text that the output contains, or JSON that it has.
    output: Option<Value>,
    /// Calls that succeed, in this order, among others.
    #[serde(default)]
    calls: Vec<Call>,
    /// Tools that are not run.
    #[serde(default)]
    never: Vec<String>,
    pub(super) state: Option<State>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    pub(super) tool: String,
    #[serde(default)]
    pub(super) args: Map<String, Value>,
    #[serde(skip)]
    pub(super) succeeded: bool,
}

/// The outside world after the run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct State {
    pub(super) get: Endpoint,
    has: Value,
}

impl Suite {
    pub(super) fn read(document: Value) -> Result<Self> {
        let suite: Self = serde_path_to_error::deserialize(document)?;
        ensure!(!suite.tasks.is_empty(), "tasks: expected at least one");
        let mut names = BTreeSet::new();
        for task in &suite.tasks {
            ensure!(names.insert(&task.name), "tasks: `{}` is listed twice", task.name);
        }
        Ok(suite)
    }
}

impl Expectation {
    /// The first thing that is not as expected. `made` are the calls that were run.
    pub(super) fn fault(&self, run: &Value, made: &[Call], state: Option<&Value>) -> Option<String> {
        if run["status"] != self.status.unwrap_or(RunStatus::Completed).as_str() {
            return Some(format!(
                "the run is {}. {}",
                run["status"].as_str()?,
                run["error"]["message"].as_str().unwrap_or_default()
            ));
        }
        let (output, mut later) =
            (run["output"].as_str().unwrap_or_default(), made.iter().filter(|call| call.succeeded));
        let is_said = |wanted: &&Value| match wanted.as_str() {
            Some(words) => output.contains(words),
            None => output.parse().is_ok_and(|output| has(&output, wanted)),
        };
        let is_made = |call: &Call, wanted: &Call| {
            call.tool == wanted.tool && has(&call.args.clone().into(), &wanted.args.clone().into())
        };
        let forbidden =
            made.iter().find(|call| self.never.contains(&call.tool)).map(|call| format!("`{}` was run", call.tool));
        let missing = self.calls.iter().find(|wanted| !later.any(|call| is_made(call, wanted)));
        forbidden
            .or(missing.map(|call| {
                format!("no call of `{}` has succeeded with {}", call.tool, Value::from(call.args.clone()))
            }))
            .or(self
                .output
                .as_ref()
                .filter(|wanted| !is_said(wanted))
                .map(|wanted| format!("the output does not have {wanted}")))
            .or(self
                .state
                .as_ref()
                .zip(state)
                .filter(|(it, state)| !has(state, &it.has))
                .map(|(it, _)| format!("the state does not have {}", it.has)))
    }
}

/// An object may have further keys. A list has just those items.
fn has(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| found.get(key).is_some_and(|found| has(found, wanted)))
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().zip(wanted).all(|(found, wanted)| has(found, wanted))
        }
        _ if found.is_f64() || wanted.is_f64() => found.as_f64() == wanted.as_f64(),
        _ => found == wanted,
    }
}
