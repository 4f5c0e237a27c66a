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

const CLIENTS: usize = 48;
/// Faults that are in force at once.
const LANES: usize = 2;

fn asked_for(name: &str, usual: usize) -> usize {
    std::env::var(name).map_or(usual, |number| number.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_history_holds_under_faults() {
    let seed = asked_for("CHAOS_SEED", 1) as u64;
    let (least_jobs, least_faults) = (asked_for("CHAOS_RUNS", 100), asked_for("CHAOS_FAULTS", faults::KINDS.len()));
    println!("Seed {seed}: at least {least_jobs} jobs and {least_faults} faults.");
    let cluster = Cluster::start().await;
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
