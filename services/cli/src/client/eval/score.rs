//! One agent's results.

use remit_domain::{AgentName, Amount, BuiltIn, Money};
use serde_json::{Value, json};

use super::trial::Trial;

pub(super) struct Score<'a> {
    agent: &'a AgentName,
    engine: String,
    k: u32,
    /// For each task, how many of its trials have passed.
    passed: Vec<u32>,
    spent: Amount,
    calls: usize,
}

impl<'a> Score<'a> {
    pub(super) fn new(agent: &'a AgentName, k: u32) -> Self {
        Self { agent, engine: String::new(), k, passed: Vec::new(), spent: Amount::default(), calls: 0 }
    }

    pub(super) fn add(&mut self, trials: &[Trial]) {
        self.passed.push(trials.iter().map(|trial| u32::from(trial.fault.is_none())).sum());
        for trial in trials {
            let calls =
                trial.calls.iter().filter(|call| !BuiltIn::named(&call.tool).is_some_and(BuiltIn::is_for_engines));
            (self.spent, self.calls) = (self.spent + trial.spent, self.calls + calls.count());
            self.engine = std::mem::take(&mut self.engine).max(trial.engine.clone());
        }
    }

    /// pass^k: the share of the tasks that have passed every time.
    pub(super) fn reliable(&self) -> f64 {
        self.passed.iter().filter(|passed| **passed == self.k).count() as f64 / self.passed.len() as f64
    }

    /// What was used is a mean for one run.
    pub(super) fn row(&self) -> Value {
        let runs = f64::from(self.k) * self.passed.len() as f64;
        let rounded = |share: f64| (share * 1000.0).round() / 1000.0;
        let mean = |total: i64| rounded(total as f64 / runs);
        json!({"agent": self.agent, "engine": self.engine, "k": self.k,
            "pass^1": mean(self.passed.iter().sum::<u32>().into()), "pass^k": rounded(self.reliable()),
            "steps": mean(self.spent.steps), "calls": mean(self.calls as i64), "tokens": mean(self.spent.tokens),
            "cost": Money(mean(self.spent.money.0).round() as i64)})
    }
}
