//! What the seed has in store for each job.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use self::Moment::*;
use crate::{
    harness::*,
    subagents::{spawn, together},
};

/// A fan-out of charges beside an agent node; then an approval; then a fan-out of payments.
const GRAPH: &str = "{state: {job: {}, lines: {}, receipts: {reducer: append}}, output: receipts, nodes: [
    {name: intake, context: input, writes: {job: result.job, lines: result.lines}, next: [charge, review]},
    {name: charge, reads: [lines], each: lines, next: sign, on_error: sign,
        tool: {name: charge, args: {job: item.job, line: item.line, amount: 5}}},
    {name: review, reads: [job], agent: {instructions: Review it.}, next: sign},
    {name: sign, reads: [job], approval: {question: 'Pay?', approvers: finance, on_reject: end}, next: pay},
    {name: pay, reads: [lines], each: lines, writes: {receipts: text}, on_error: end,
        tool: {name: pay, args: {job: item.job, line: item.line, amount: item.amount}}}]}";

/// A payment of more needs an approval of its own.
pub const SMALL: u64 = 1000;

pub struct Plan {
    pub kind: Kind,
    pub input: String,
    /// Its calls, its sub-agents, or the items of its fan-outs.
    pub lines: usize,
    pub bob_joins: Moment,
    pub cancels_after: Option<Duration>,
    pub is_approved: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Direct,
    /// Each call is made by a sub-agent of its own, and all run at once.
    Delegated,
    /// A timer starts the run.
    Scheduled,
    Graph,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Before,
    During,
    /// When the run first waits for an approval, if it does.
    Asking,
    After,
    Never,
}

pub fn agents(company: &Company) -> [Value; 2] {
    let clerk = json!({"tools": ["lookup", "payroll", "pay", "charge", "spawn_agent"]});
    [company.agent(clerk), company.agent(with(graph(GRAPH), json!({"name": Kind::Graph.agent()})))]
}

impl Kind {
    pub fn agent(self) -> &'static str {
        if self == Self::Graph { "process" } else { "clerk" }
    }
}

impl Plan {
    pub fn draw(seed: u64, job: usize) -> Self {
        let dice = &mut StdRng::seed_from_u64(seed << 32 | job as u64);
        // In turn, so that even a short load has many of each.
        let kinds = [Kind::Direct, Kind::Delegated, Kind::Direct, Kind::Scheduled, Kind::Graph];
        let kind = kinds[job % kinds.len()];
        let choices = [("pay", 5), ("pay", 5), ("pay", 2 * SMALL), ("charge", 5), ("lookup", 0), ("payroll", 0)];
        let calls: Vec<(&str, Value)> = (0..dice.random_range(1..=3))
            .zip(choices.choose_iter(dice).unwrap())
            .map(|(line, (tool, amount))| (*tool, json!({"job": job, "line": line, "amount": amount})))
            .collect();
        let input = match kind {
            Kind::Direct | Kind::Scheduled => script(&calls),
            Kind::Delegated => together(&Vec::from_iter(calls.chunks(1).map(|call| spawn("general", call)))),
            Kind::Graph => json!({"job": job, "lines": Vec::from_iter(calls.iter().map(|call| &call.1))}).to_string(),
        };
        let moments = [Before, During, Asking, After, After, After, Never, Never];
        Self {
            kind,
            input,
            lines: calls.len(),
            bob_joins: *moments.choose(dice).unwrap(),
            cancels_after: dice.random_ratio(1, 20).then(|| Duration::from_millis(dice.random_range(0..500))),
            is_approved: dice.random_ratio(2, 3),
        }
    }

    /// Whether he is in the audience while it runs.
    pub fn has_bob(&self) -> bool {
        matches!(self.bob_joins, Before | During | Asking)
    }

    /// Nobody cancels it, and Bob's presence holds nothing back from it.
    pub fn is_left_alone(&self) -> bool {
        self.cancels_after.is_none() && !self.has_bob()
    }
}
