//! `make bench`: workloads through the public API, on all three services with full durability, each beside a baseline
//! that is measured in the same run. See `docs/performance.md`.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a benchmark that goes wrong must not print figures")]

mod a2a;
mod audit;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../integration/harness/client.rs"]
mod client;
mod console;
mod context;
mod crowd;
mod fairness;
mod first_token;
mod graph;
mod meter;
mod peers;
mod policy;
mod sandbox;
mod sharing;
mod soak;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../integration/harness/stack.rs"]
mod stack;
mod steps;
mod tracing;
mod workload;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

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
    // Each run that waits, and each stream, takes a descriptor.
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    if wants("steps") {
        peers::compare().await;
    }
    if wants("crowd") {
        crowd::measure().await;
    }
    if wants("token") {
        first_token::measure().await;
    }
    if wants("console") {
        console::measure().await;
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
