//! What must be true of everything that happened.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    time::{Duration, Instant},
};

use remit_domain::Action;

use super::{
    cluster::{Cluster, folder},
    load::{Call, Job, Load},
};
use crate::harness::*;

/// An auditor who took the key and a checkpoint before the faults began.
pub struct Witness {
    auditor: Client,
    key: String,
    checkpoint: String,
}

pub async fn witness(cluster: &Cluster, load: &Load) -> Vec<Witness> {
    let mut witnesses = Vec::new();
    for tenant in &load.tenants {
        tenant.company.audit_settled().await;
        let auditor = Client::new(&cluster.apis[0], &tenant.company.person("aud").token);
        let checkpoint = folder().join(format!("{}.checkpoint", tenant.company.name)).display().to_string();
        fs::write(&checkpoint, remit(&auditor, &["audit", "checkpoint"], "").await.1).unwrap();
        witnesses.push(Witness { key: remit(&auditor, &["audit", "key"], "").await.1, auditor, checkpoint });
    }
    witnesses
}

/// The violations.
pub async fn check(cluster: &Cluster, load: &Load, witnesses: Vec<Witness>) -> Vec<String> {
    let mut found = std::mem::take(&mut load.notes().violations);
    let database = &mut cluster.stack.superuser().await;
    let (waiting, since) = ("SELECT count(*) FROM outbox", Instant::now());
    while sqlx::query_scalar::<_, i64>(waiting).fetch_one(&mut *database).await.unwrap() > 0 {
        if since.elapsed() > Duration::from_secs(240) {
            found.push("records stay in the outbox".into());
            break;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let runs: (i64, i64) =
        sqlx::query_as("SELECT count(*), count(ended_seq) FROM runs").fetch_one(database).await.unwrap();
    let mut logs = Vec::new();
    for witness in witnesses {
        logs.push(witness.read_log(&mut found).await);
    }

    found.extend(own_faults());

    let notes = load.notes();
    if runs != (notes.jobs.len() as i64, notes.jobs.len() as i64) {
        found.push(format!(
            "{} runs were accepted and seen to end; there are, and have ended, {runs:?}",
            notes.jobs.len()
        ));
    }
    let mut calls = HashMap::<usize, Vec<&Call>>::new();
    notes.calls.iter().for_each(|call| calls.entry(call.job).or_default().push(call));
    for job in &notes.jobs {
        let (calls, events) = (calls.remove(&job.number).unwrap_or_default(), logs[job.tenant].get(&job.run));
        let faults = judge(job, &calls, events.map_or(&[], Vec::as_slice));
        found.extend(faults.into_iter().map(|fault| format!("job {}, {}: {fault}", job.number, job.run)));
    }

    let statuses = tally(notes.jobs.iter().map(|job| job.status.as_str()));
    let events = logs.iter().flat_map(HashMap::values).flatten();
    let outcomes = tally(events.filter(|event| event["action"] == "tool.result").map(|event| text(&event["outcome"])));
    let paid = notes.calls.iter().filter(|call| call.tool == "pay").count();
    println!(
        "Runs: {statuses:?}. Tool results: {outcomes:?}. {paid} payments. {} salaries withheld from Bob.",
        notes.withheld
    );
    let completed = statuses.get("completed").copied().unwrap_or_default();
    if found.is_empty()
        && (completed * 2 < notes.jobs.len()
            || paid == 0
            || notes.withheld == 0
            || notes.withheld_live == 0
            || cluster.cutter.cuts() == 0)
    {
        found.push("too little happened to prove anything".into());
    }
    found
}

/// Log lines that no outside fault explains. A worker may give up a session only because it has lost it, or Postgres.
fn own_faults() -> Vec<String> {
    let logs = fs::read_dir(folder()).unwrap().map(|file| file.unwrap().path());
    let logs: String =
        logs.filter(|file| file.extension().is_some_and(|end| end == "log")).flat_map(fs::read_to_string).collect();
    let is_explained =
        |line: &str| ["the lease is lost", "Postgres is unavailable"].iter().any(|cause| line.contains(cause));
    let is_fault = |line: &&str| {
        line.contains("ERROR remit")
            || line.contains("panicked")
            || line.contains("left to another worker") && !is_explained(line)
    };
    logs.lines().filter(is_fault).map(|line| format!("a service logged: {line}")).collect()
}

impl Witness {
    /// The log's events, by run. It must verify, extend the earlier checkpoint, and agree with the journals.
    async fn read_log(&self, found: &mut Vec<String>) -> HashMap<String, Vec<Value>> {
        let [bundle, events] = ["bundle", "events"].map(|name| format!("{}.{name}", self.checkpoint));
        for command in [
            &["audit", "export", "--out", &bundle][..],
            &["audit", "verify", &bundle, "--key", &self.key, "--since", &self.checkpoint],
            &["audit", "check"],
            &["audit", "export", "--format", "json", "--out", &events],
        ] {
            let (code, output, error) = remit(&self.auditor, command, "").await;
            found.extend((code != 0).then(|| format!("`remit audit {}` failed: {output:.1000} {error}", command[1])));
        }
        let (mut by_run, mut ids) = (HashMap::<String, Vec<Value>>::new(), BTreeSet::new());
        for line in fs::read_to_string(events).unwrap_or_default().lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            found.extend(
                (!ids.insert(event["id"].to_string())).then(|| format!("a record is in the log twice: {event}")),
            );
            by_run.entry(event["run"].as_str().unwrap_or_default().into()).or_default().push(event);
        }
        by_run
    }
}

/// One run, as its tools saw it and as the log has it.
fn judge(job: &Job, calls: &[&Call], events: &[Value]) -> Vec<String> {
    let mut found = Vec::new();
    let mut require = |holds: bool, fault: String| found.extend((!holds).then_some(fault));
    let of = |action: &'static str| events.iter().filter(move |event| event["action"] == action);
    for action in ["run.create", "run.input", "run.end"] {
        require(of(action).count() == 1, format!("the log has `{action}` {} times", of(action).count()));
    }
    require(of("run.end").all(|end| end["outcome"] == job.status), "the log has it ending otherwise".into());
    let of_entries = events.iter().filter(|event| text(&event["action"]).parse().is_ok_and(Action::is_of_an_entry));
    for (seq, times) in tally(of_entries.filter_map(|event| event["seq"].as_u64())) {
        require(times == 1, format!("the log has {times} records of entry {seq}"));
    }
    require(of("model.call").count() == of("model.result").count(), "model calls and results differ".into());

    for tool in ["pay", "charge"] {
        let mut lines = BTreeMap::<u64, Vec<&str>>::new();
        calls
            .iter()
            .filter(|call| call.tool == tool)
            .for_each(|call| lines.entry(call.line).or_default().push(&call.key));
        for (line, keys) in &lines {
            require(
                tool != "pay" || keys.len() == 1,
                format!("the payment on line {line} was made {} times", keys.len()),
            );
            require(keys.iter().all(|key| *key == keys[0]), format!("line {line} was sent under two keys"));
        }
        let about = |action| of(action).filter(|event| event["tool"] == tool);
        let allowed =
            tally(about("tool.call").filter(|call| call["decision"] == "allow").map(|call| text(&call["call"])));
        let settled = tally(about("tool.result").map(|result| text(&result["call"])));
        require(
            allowed == settled && allowed.values().all(|times| *times == 1),
            format!("{tool} was allowed {allowed:?}, and has the results {settled:?}"),
        );
        let succeeded = about("tool.result").filter(|result| result["outcome"] == "ok").count();
        let unknown = about("tool.result").filter(|result| result["outcome"] == "unknown").count();
        require(
            (succeeded..=succeeded + unknown).contains(&lines.len()),
            format!("{tool} got {} calls; in the log {succeeded} succeeded, and {unknown} may have", lines.len()),
        );
    }
    require(job.is_approved || calls.iter().all(|call| call.amount <= 1000), "a large payment was not approved".into());
    found
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(item).or_default() += 1;
        counts
    })
}
