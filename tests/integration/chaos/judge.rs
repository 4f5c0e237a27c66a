//! One job with its sub-agents, as its client and its tools saw it and as the log has it.

use std::collections::{BTreeMap, HashMap};

use remit_domain::Action;

use super::{
    load::{Call, Job},
    plan::{Kind, SMALL},
};
use crate::harness::*;

/// A tenant's events, by session. The creation of a sub-agent's session is under its parent.
pub type Log = HashMap<String, Vec<Value>>;

const STARTS_AN_AGENT: [&str; 2] = ["spawn_agent", "run_agent"];

pub struct Case<'a> {
    job: &'a Job,
    calls: Vec<&'a Call>,
    own: Events<'a>,
    /// Each sub-agent's session, with its events.
    below: Vec<(&'a str, Events<'a>)>,
}

#[derive(Clone, Copy)]
struct Events<'a>(&'a [Value]);

impl<'a> Events<'a> {
    fn of(self, action: &'static str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |event| event["action"] == action)
    }

    fn has_ended(self, status: &str) -> bool {
        self.of("run.end").all(|end| end["outcome"] == status)
    }
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn require(&mut self, holds: bool, fault: impl Into<String>) {
        self.0.extend((!holds).then(|| fault.into()));
    }
}

impl<'a> Case<'a> {
    pub fn new(job: &'a Job, calls: Vec<&'a Call>, log: &'a Log) -> Self {
        let events = |session: &str| Events(log.get(session).map_or(&[], Vec::as_slice));
        let own = events(&job.session);
        let spawned = own.of("session.create").filter(|event| event["cause"] == "parent");
        let below = spawned.map(|event| text(&event["session"])).map(|session| (session, events(session))).collect();
        Self { job, calls, own, below }
    }

    pub fn runs(&self) -> usize {
        1 + self.below.len()
    }

    pub fn faults(&self) -> Vec<String> {
        let (Job { number, plan, session, status, .. }, mut found) = (self.job, Faults::default());
        found.require(self.own.has_ended(status), "the log has it ending otherwise");
        self.sessions().for_each(|events| judge_run(events, &mut found));
        for tool in ["pay", "charge"] {
            self.judge_effects(tool, &mut found);
        }
        self.judge_approvals(&mut found);
        self.judge_sub_agents(&mut found);
        self.judge_course(&mut found);
        found.0.iter().map(|fault| format!("job {number}, {:?}, {session}: {fault}", plan.kind)).collect()
    }

    /// How often each thing happened that the whole load must have at least once.
    pub fn feats(&self) -> [(&'static str, usize); 7] {
        let votes = |decision: &str, is_node: bool| {
            let is_such =
                |vote: &&Value| vote["decision"] == decision && (vote["tool"] == "request_approval") == is_node;
            self.all("approval.decide").filter(is_such).count()
        };
        let reports = self.own.of("tool.result").filter(|it| it["tool"] == "spawn_agent" && it["outcome"] == "ok");
        let fanned_out = self.calls.iter().filter(|call| call.tool == "pay" && call.is_signed_off).count() > 1;
        [
            ("approved payments", self.calls.iter().filter(|call| call.amount > SMALL).count()),
            ("denied calls", votes("deny", false)),
            ("approved nodes", votes("approve", true)),
            ("rejected nodes", votes("deny", true)),
            ("fan-outs of payments", fanned_out.into()),
            ("reports of sub-agents", reports.count()),
            ("firings", self.own.of("schedule.fire").count()),
        ]
    }

    fn sessions(&self) -> impl Iterator<Item = Events<'a>> {
        [self.own].into_iter().chain(self.below.iter().map(|(_, events)| *events))
    }

    fn all(&self, action: &'static str) -> impl Iterator<Item = &'a Value> {
        self.sessions().flat_map(move |events| events.of(action))
    }

    fn allowed(&self, tool: &str) -> impl Iterator<Item = &'a Value> {
        self.all("tool.call").filter(move |call| call["tool"] == tool && call["decision"] == "allow")
    }

    fn judge_effects(&self, tool: &str, found: &mut Faults) {
        let mut lines = BTreeMap::<u64, Vec<&str>>::new();
        for call in self.calls.iter().filter(|call| call.tool == tool) {
            lines.entry(call.line).or_default().push(&call.key);
        }
        for (line, keys) in &lines {
            let times = keys.len();
            found.require(tool != "pay" || times == 1, format!("the payment on line {line} was made {times} times"));
            found.require(keys.iter().all(|key| *key == keys[0]), format!("line {line} was sent under two keys"));
            found.require(self.allowed(tool).any(|call| key(call) == keys[0]), format!("the log lacks {}", keys[0]));
        }
        let [succeeded, unknown] = ["ok", "unknown"]
            .map(|outcome| self.all("tool.result").filter(|it| it["tool"] == tool && it["outcome"] == outcome).count());
        found.require(
            (succeeded..=succeeded + unknown).contains(&lines.len()),
            format!("{tool} got {} calls; in the log {succeeded} succeeded, and {unknown} may have", lines.len()),
        );
    }

    fn judge_approvals(&self, found: &mut Faults) {
        let Job { plan, decided, .. } = self.job;
        for Call { line, amount, is_approved, is_signed_off, .. } in self.calls.iter().filter(|it| it.tool == "pay") {
            found.require(*amount <= SMALL || *is_approved, format!("line {line} was paid with no approval"));
            found
                .require(plan.kind != Kind::Graph || *is_signed_off, format!("line {line} got past the approval node"));
        }
        let (votes, wanted) =
            (Vec::from_iter(self.all("approval.decide")), if plan.is_approved { "approve" } else { "deny" });
        found.require(votes.iter().all(|vote| vote["decision"] == wanted), "the log has a decision that nobody made");
        for card in decided.iter().chain(votes.iter().map(|vote| &vote["target"])) {
            let times = votes.iter().filter(|vote| vote["target"] == *card).count();
            found.require(times == 1, format!("the log has {times} decisions of {card}"));
        }
        for ask in self.all("tool.call").filter(|call| call["decision"] == "ask") {
            let went_ahead = self.allowed(text(&ask["tool"])).any(|call| key(call) == key(ask));
            let is_approved = plan.is_approved && votes.iter().any(|vote| key(vote) == key(ask));
            found.require(!went_ahead || is_approved, format!("{} went ahead with no approval", key(ask)));
        }
    }

    fn judge_sub_agents(&self, found: &mut Faults) {
        let about = |action| self.own.of(action).filter(|event| STARTS_AN_AGENT.iter().any(|it| event["tool"] == *it));
        let awaited = tally(about("tool.pending").map(|pending| text(&pending["target"])));
        let started = tally(self.below.iter().map(|(session, _)| *session));
        found.require(
            awaited == started && is_once_each(&started) && is_once_each(&tally(about("tool.pending").map(key))),
            format!("it awaited the sub-agents {awaited:?}, and started {started:?}"),
        );
        for report in about("tool.result").filter(|result| result["outcome"] == "ok") {
            let from = about("tool.pending").find(|pending| key(pending) == key(report));
            let child = self.below.iter().find(|(session, _)| from.is_some_and(|from| from["target"] == *session));
            let has_completed = child.is_some_and(|(_, events)| events.has_ended("completed"));
            found.require(has_completed, format!("{} is the report of no completed sub-agent", key(report)));
        }
    }

    /// Faults may leave an outcome unknown, but may neither add a step nor drop one.
    fn judge_course(&self, found: &mut Faults) {
        let Job { plan, status, .. } = self.job;
        let firings = self.own.of("schedule.fire").count();
        found.require(firings == usize::from(plan.kind == Kind::Scheduled), format!("it has {firings} firings"));
        let steps = match plan.kind {
            Kind::Direct | Kind::Scheduled => vec![],
            Kind::Delegated => vec![("spawn_agent", plan.lines)],
            Kind::Graph => {
                vec![("run_agent", 1), ("charge", plan.lines), ("pay", if plan.is_approved { plan.lines } else { 0 })]
            }
        };
        for (tool, planned) in steps {
            let made = self.allowed(tool).count();
            let fits = if plan.is_left_alone() { made == planned } else { made <= planned };
            found.require(fits, format!("{tool} was allowed {made} times, for {planned} in the plan"));
        }
        if plan.is_left_alone() {
            let has_completed = self.sessions().all(|events| events.has_ended("completed"));
            found.require(has_completed, format!("not all of its runs completed, and its own is {status}"));
        }
    }
}

/// Each session has just one run.
fn judge_run(events: Events, found: &mut Faults) {
    for action in ["run.create", "run.input", "run.end"] {
        let times = events.of(action).count();
        found.require(times == 1, format!("the log has `{action}` {times} times"));
    }
    let of_entries = events.0.iter().filter(|event| text(&event["action"]).parse().is_ok_and(Action::is_of_an_entry));
    for (seq, times) in tally(of_entries.filter_map(|event| event["seq"].as_u64())) {
        found.require(times == 1, format!("the log has {times} records of entry {seq}"));
    }
    found.require(
        events.of("model.call").count() == events.of("model.result").count(),
        "model calls and results differ",
    );
    for tool in ["pay", "charge"].into_iter().chain(STARTS_AN_AGENT) {
        let about = |action| events.of(action).filter(|event| event["tool"] == tool);
        let allowed = tally(about("tool.call").filter(|call| call["decision"] == "allow").map(key));
        let settled = tally(about("tool.result").map(key));
        found.require(
            allowed == settled && is_once_each(&allowed),
            format!("{tool} was allowed {allowed:?}, and has the results {settled:?}"),
        );
    }
}

/// The `Idempotency-Key` of the call that a record is about.
fn key(event: &Value) -> String {
    format!("{}_{}", text(&event["run"]), text(&event["call"]))
}

fn is_once_each<T>(tally: &BTreeMap<T, usize>) -> bool {
    tally.values().all(|times| *times == 1)
}

pub fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(item).or_default() += 1;
        counts
    })
}
