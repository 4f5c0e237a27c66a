//! What tracing costs: two stacks take turns under W10, and one of them sends every span.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use remit_scripted::{Answer, Outside};

use crate::{Reading, STEPS, Stack, W10, WARM_UP, back_to_back, quantile};

const ROUNDS: usize = 16;
const CLIENTS: usize = 32;

/// A scripted receiver that counts the runs whose spans it gets.
pub fn collector() -> (Outside, Arc<AtomicUsize>) {
    let (collector, runs) = (Outside::start(0).unwrap(), Arc::<AtomicUsize>::default());
    let seen_runs = runs.clone();
    collector.stop_recording();
    collector.page("/v1/traces", move |seen| {
        seen_runs.fetch_add(seen.text.matches("invoke_agent clerk").count(), Relaxed);
        Answer::text(200, "")
    });
    (collector, runs)
}

pub async fn measure() {
    let (collector, traced) = collector();
    let stacks = [Stack::private(1, &[]), Stack::private(1, &[("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url())])];
    let loads = [W10::set_up(&stacks[0]).await, W10::set_up(&stacks[1]).await];
    let (mut rounds, mut runs) = (Vec::new(), [0, 0]);
    for round in 0..=ROUNDS {
        let mut figures = [(0.0, 0.0); 2];
        for side in [round % 2, 1 - round % 2] {
            let (stack, w10) = (&stacks[side], &loads[side]);
            let (before, started) = (Reading::of(stack).await, Instant::now());
            let done = back_to_back(CLIENTS, WARM_UP, async |_| w10.run().await).await.len();
            crate::workload::audit_caught_up(stack).await;
            let (steps, seconds) = ((done * STEPS) as f64, started.elapsed().as_secs_f64());
            figures[side] = (steps / seconds, (Reading::of(stack).await.remit_cpu_ms - before.remit_cpu_ms) / steps);
            runs[side] += done;
        }
        rounds.extend((round > 0).then_some(figures));
    }
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(traced.load(Relaxed), runs[1], "spans were dropped");
    let median =
        |side: usize| [0, 1].map(|n| quantile(0.5, rounds.iter().map(|round| <[f64; 2]>::from(round[side])[n])));
    let ([off, off_cpu], [on, on_cpu]) = (median(0), median(1));
    let ratio = |share| quantile(share, rounds.iter().map(|[off, on]| on.0 / off.0));
    println!(
        "Tracing: {on:.0} steps/s and {on_cpu:.2} ms of Remit's CPU a step, against {off:.0} and {off_cpu:.2} without. \
         Over {ROUNDS} pairs, the median ratio of rates is {:.3} (quartiles {:.3} and {:.3}).",
        ratio(0.5),
        ratio(0.25),
        ratio(0.75)
    );
}
