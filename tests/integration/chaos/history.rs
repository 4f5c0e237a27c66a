//! What must be true of everything that happened.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    time::{Duration, Instant},
};

use super::{
    cluster::{Cluster, folder},
    judge::{Case, Log, tally},
    load::{Call, Load},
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
    // A sub-agent ends a moment after a parent that was cancelled.
    let waiting = "SELECT (SELECT count(*) FROM outbox) + count(*) FROM runs WHERE ended_seq IS NULL";
    let since = Instant::now();
    while sqlx::query_scalar::<_, i64>(waiting).fetch_one(&mut *database).await.unwrap() > 0 {
        if since.elapsed() > Duration::from_secs(240) {
            found.push("runs stay open, or records stay in the outbox".into());
            break;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let counts = "SELECT count(*), count(ended_seq), (SELECT count(*) FROM schedules WHERE NOT deleted) FROM runs";
    let (runs, ended, schedules): (i64, i64, i64) = sqlx::query_as(counts).fetch_one(database).await.unwrap();
    let mut logs = Vec::new();
    for witness in witnesses {
        logs.push(witness.read_log(&mut found).await);
    }

    found.extend(own_faults());

    let (notes, mut calls) = (load.notes(), HashMap::<usize, Vec<&Call>>::new());
    notes.calls.iter().for_each(|call| calls.entry(call.job).or_default().push(call));
    let cases: Vec<Case> = (notes.jobs.iter())
        .map(|job| Case::new(job, calls.remove(&job.number).unwrap_or_default(), &logs[job.tenant]))
        .collect();
    found.extend(cases.iter().flat_map(Case::faults));
    let known = cases.iter().map(Case::runs).sum::<usize>() as i64;
    if (runs, ended, schedules) != (known, known, 0) {
        found.push(format!(
            "the jobs have {known} runs; there are {runs}, {ended} have ended, and {schedules} are to come"
        ));
    }

    let statuses = tally(notes.jobs.iter().map(|job| job.status.as_str()));
    let events = logs.iter().flat_map(HashMap::values).flatten();
    let outcomes = tally(events.filter(|event| event["action"] == "tool.result").map(|event| text(&event["outcome"])));
    let mut seen = BTreeMap::from([
        ("payments", notes.calls.iter().filter(|call| call.tool == "pay").count()),
        ("salaries withheld from Bob", notes.withheld),
        ("placeholders in his streams", notes.withheld_live),
        ("commits cut", cluster.cutter.cuts()),
    ]);
    cases.iter().flat_map(Case::feats).for_each(|(feat, times)| *seen.entry(feat).or_default() += times);
    println!("Jobs: {statuses:?}. Runs: {runs}. Tool results: {outcomes:?}. Seen: {seen:?}.");
    if found.is_empty() {
        let missing = seen.iter().filter(|(_, times)| **times == 0);
        found.extend(missing.map(|(feat, _)| format!("too little happened to prove anything: no {feat}")));
        let completed = statuses.get("completed").copied().unwrap_or_default();
        found.extend((completed * 2 <= notes.jobs.len()).then(|| "most jobs did not complete".into()));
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
    /// It must verify, extend the earlier checkpoint, and agree with the journals.
    async fn read_log(&self, found: &mut Vec<String>) -> Log {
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
        let (mut log, mut ids) = (Log::new(), BTreeSet::new());
        for line in fs::read_to_string(events).unwrap_or_default().lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            found.extend(
                (!ids.insert(event["id"].to_string())).then(|| format!("a record is in the log twice: {event}")),
            );
            let parent = event["target"].as_str().and_then(|target| target.strip_prefix("session:"));
            let session = parent.filter(|_| event["action"] == "session.create").or(event["session"].as_str());
            log.entry(session.unwrap_or_default().into()).or_default().push(event);
        }
        log
    }
}
