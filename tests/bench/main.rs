//! `make bench`: the W10 workload through the public API, on all three services with full durability, and beside it
//! the floor: the same two commits a step against the same Postgres, with nothing else. See `docs/performance.md`.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a benchmark that goes wrong must not print figures")]

mod a2a;
mod audit;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../integration/harness/client.rs"]
mod client;
mod context;
mod fairness;
mod graph;
mod meter;
mod policy;
mod sandbox;
mod sharing;
mod soak;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../integration/harness/stack.rs"]
mod stack;
mod tracing;
mod workload;

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use self::{
    client::{Client, text, until},
    meter::Reading,
    stack::Stack,
    workload::{STEPS, W10},
};

const WARM_UP: Duration = Duration::from_secs(3);
const WINDOW: Duration = Duration::from_secs(10);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    if wants("steps") {
        steps().await;
    }
    if wants("sharing") {
        sharing::measure().await;
    }
    if wants("policy") {
        policy::verdicts();
        policy::replay().await;
    }
    if wants("audit") {
        audit::measure().await;
    }
    if wants("a2a") {
        a2a::runs().await;
        a2a::streams().await;
    }
    if wants("sandbox") {
        sandbox::measure().await;
    }
    if wants("context") {
        context::long_session().await;
        context::sleepers().await;
    }
    if wants("graph") {
        graph::measure().await;
    }
    if wants("tracing") {
        tracing::measure().await;
    }
    if wants("fairness") {
        fairness::measure().await;
    }
    if named == ["soak"] {
        soak::measure().await;
    }
}

async fn steps() {
    println!("W10, with a scripted model: {STEPS} steps a run, {} s for each figure.\n", WINDOW.as_secs());
    println!(
        "| Clients | Steps/s | Of the floor | Run p50 ms | Run p99 ms | CPU ms a step: Remit + servers | Remit's MB | KB a run | Commits a run |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for clients in [1, 32] {
        let stack = Stack::private(1, &[]);
        let w10 = W10::set_up(&stack).await;
        back_to_back(clients, WARM_UP, async |_| w10.run().await).await;
        workload::audit_caught_up(&stack).await;

        let (before, calls, started) = (Reading::of(&stack).await, w10.calls(), Instant::now());
        let times = back_to_back(clients, WINDOW, async |_| w10.run().await).await;
        workload::audit_caught_up(&stack).await;
        let (seconds, after, runs) = (started.elapsed().as_secs_f64(), Reading::of(&stack).await, times.len());
        assert_eq!(
            w10.calls(),
            (calls.0 + runs * (STEPS + 1), calls.1 + runs * STEPS),
            "a call was skipped or repeated"
        );

        let rank = |share| millis_at(share, &times);
        let (runs, steps) = (runs as f64, (runs * STEPS) as f64);
        let floor = workload::floor(&stack, clients).await;
        println!(
            "| {clients} | {:.0} | {:.2} of {floor:.0} | {:.0} | {:.0} | {:.2} + {:.2} | {:.0} | {:.0} | {:.1} |",
            steps / seconds,
            steps / seconds / floor,
            rank(0.5),
            rank(0.99),
            (after.remit_cpu_ms - before.remit_cpu_ms) / steps,
            (after.server_cpu_ms - before.server_cpu_ms) / steps,
            after.remit_peak_mb,
            (after.stored_bytes - before.stored_bytes) / 1024.0 / runs,
            (after.commits - before.commits) / runs,
        );
    }
}

/// The value that this share of them is at or below.
fn quantile(share: f64, values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(share * values.len() as f64).ceil() as usize - 1]
}

fn millis_at(share: f64, times: &[Duration]) -> f64 {
    quantile(share, times.iter().map(|time| time.as_secs_f64() * 1e3))
}

/// Each client does `work` again and again until the time is up, and finishes its last. Returns how long each took.
async fn back_to_back(clients: usize, time: Duration, work: impl AsyncFn(usize)) -> Vec<Duration> {
    let end = Instant::now() + time;
    let client = async |number| {
        let mut times = Vec::new();
        while Instant::now() < end {
            let started = Instant::now();
            work(number).await;
            times.push(started.elapsed());
        }
        times
    };
    join_all((0..clients).map(client)).await.concat()
}
