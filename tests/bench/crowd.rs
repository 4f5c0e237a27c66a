//! Thousands of runs in flight on one worker, with a model as slow as a real one.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::{
    Stack,
    meter::{SERVICES, peak_mb},
    quantile,
    workload::{self, STEPS, W10},
};

const RUNS: u32 = 5000;
const THINKING: Duration = Duration::from_secs(10);
/// They start evenly over this long, which is much less than one of them takes.
const RAMP: Duration = Duration::from_secs(20);

pub async fn measure() {
    let stack = Stack::private(1, &[("REMIT_TENANT_RUNS", &RUNS.to_string())]);
    let w10 = W10::of_tenant(&stack, "bench", THINKING).await;
    let run = async |number: u32| {
        tokio::time::sleep(RAMP * number / RUNS).await;
        let started = Instant::now();
        w10.run().await;
        started.elapsed().as_secs_f64()
    };
    let seconds = join_all((0..RUNS).map(run)).await;
    workload::audit_caught_up(&stack).await;
    assert_eq!(w10.calls(), (RUNS as usize * (STEPS + 1), RUNS as usize * STEPS), "a call was skipped or repeated");
    let own = THINKING.as_secs_f64() * (STEPS + 1) as f64;
    let [median, p99] = [0.5, 0.99].map(|share| 100.0 * (quantile(share, seconds.iter().copied()) / own - 1.0));
    let [api, worker, audit] = SERVICES.map(|kind| peak_mb(stack.pids(kind)[0]).unwrap_or(f64::NAN));
    println!(
        "\n{RUNS} runs at once, each with {own} s in the model, and a client that waits: Remit adds {median:.2}% (p99 {p99:.2}%).\n\
         Peaks: {:.0} MB in all; the worker {worker:.0}, the API {api:.0}, the audit service {audit:.0}.",
        api + worker + audit
    );
}
