//! Two APIs, three workers, two audit services and three NATS servers, under load and under faults. Then the history
//! is checked. The seed fixes the jobs and the faults, though not how the machine interleaves them.
//!
//! As a test it deals each kind of fault once. `make chaos` asks for more.

mod cluster;
mod cutter;
mod faults;
mod history;
mod judge;
mod load;
mod plan;

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::join_all;

use self::{cluster::Cluster, faults::Deck, load::Load};
use crate::harness::Stack;

const CLIENTS: usize = 48;
/// Faults that are in force at once.
const LANES: usize = 2;

fn asked_for(name: &str, usual: usize) -> usize {
    std::env::var(name).map_or(usual, |number| number.parse().unwrap())
}

/// For `make chaos-unfenced`. The journal's primary key would stop most of a stale worker's writes by itself, so that
/// is ignored too.
async fn take_out_the_fence(stack: &Stack) {
    let mut postgres = stack.superuser().await;
    let query = sqlx::query_scalar("SELECT pg_get_functiondef('append_turns'::regproc)");
    let mut function: String = query.fetch_one(&mut postgres).await.unwrap();
    for (old, new) in [
        ("AND (lease_epoch = turn.lease_epoch AND head = turn.head AND worker IS NOT NULL) IS TRUE", ""),
        ("), new_payloads AS (", "ON CONFLICT DO NOTHING), new_payloads AS ("),
        ("WHERE body IS NOT NULL", "WHERE body IS NOT NULL ON CONFLICT DO NOTHING"),
    ] {
        assert_eq!(function.matches(old).count(), 1, "`append_turns` has changed, so this must too");
        function = function.replace(old, new);
    }
    sqlx::raw_sql(sqlx::AssertSqlSafe(function)).execute(&mut postgres).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_history_holds_under_faults() {
    let seed = asked_for("CHAOS_SEED", 1) as u64;
    let (least_jobs, least_faults) = (asked_for("CHAOS_RUNS", 100), asked_for("CHAOS_FAULTS", faults::KINDS.len()));
    println!("Seed {seed}: at least {least_jobs} jobs and {least_faults} faults.");
    let cluster = Cluster::start().await;
    if std::env::var_os("CHAOS_UNFENCED").is_some() {
        take_out_the_fence(&cluster.stack).await;
    }
    let (load, deck) = (Load::prepare(&cluster, seed).await, Deck::new(seed));
    let witnesses = history::witness(&cluster, &load).await;

    // Each goes on until the other has done enough too, so that every fault strikes under load.
    let (jobs, faults) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let wants_more =
        || (jobs.load(Relaxed) < least_jobs || faults.load(Relaxed) < least_faults) && !load.has_violation();
    let client = async |_| {
        while wants_more() {
            load.job(jobs.fetch_add(1, Relaxed)).await;
        }
    };
    let lane = async |_| {
        while wants_more() {
            // Beyond those asked for, faults would starve a slow machine, and could jolt a stuck run back to life.
            if faults.load(Relaxed) >= least_faults && load.lags() {
                tokio::time::sleep(Duration::from_millis(200)).await;
                continue;
            }
            let fault = deck.deal();
            cluster.suffer(&fault).await;
            println!("Fault {}, by job {}: {fault:?}", faults.fetch_add(1, Relaxed) + 1, jobs.load(Relaxed));
        }
    };
    tokio::join!(join_all((0..CLIENTS).map(client)), join_all((0..LANES).map(lane)));
    cluster.calm().await;

    println!("{} jobs, {} faults, {} commits cut.", jobs.into_inner(), faults.into_inner(), cluster.cutter.cuts());
    let violations = history::check(&cluster, &load, witnesses).await;
    violations.iter().take(20).for_each(|violation| println!("VIOLATION: {violation}"));
    assert!(violations.is_empty(), "{} violations with CHAOS_SEED={seed}", violations.len());
    println!("No violation.");
}
