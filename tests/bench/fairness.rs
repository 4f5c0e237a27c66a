//! One tenant's runs, timed while all is quiet and while another tenant queues 10,000.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::{Stack, W10, WARM_UP, back_to_back, millis_at};

const FLOOD: usize = 10_000;
const SENDERS: usize = 16;
const QUIET: Duration = Duration::from_secs(20);

pub async fn measure() {
    println!("| `REMIT_TENANT_CONNECTIONS` | Quiet p50, p99 ms | In the flood | Ratio of p99s | The flood's steps/s |");
    println!("|---|---|---|---|---|");
    for share in ["8", "1"] {
        let stack = Stack::private(1, &[("REMIT_TENANT_CONNECTIONS", share)]);
        let (modest, flood) = (W10::of_tenant(&stack, "modest").await, W10::of_tenant(&stack, "flood").await);
        back_to_back(1, WARM_UP, async |_| modest.run().await).await;
        let quiet = back_to_back(1, QUIET, async |_| modest.run().await).await;

        let (is_flooding, started) = (Cell::new(true), Instant::now());
        let flooding = async {
            let queue = async |_| _ = flood.app.post("/v1/runs", json!({"agent": "clerk", "input": "go"})).await.ok();
            stream::iter(0..FLOOD).for_each_concurrent(SENDERS, queue).await;
            tokio::time::sleep(QUIET).await;
            is_flooding.set(false);
        };
        let timing = async {
            let mut times = Vec::new();
            while is_flooding.get() {
                let started = Instant::now();
                modest.run().await;
                times.push(started.elapsed());
            }
            times
        };
        let ((), busy) = tokio::join!(flooding, timing);
        let steps = flood.calls().1;
        assert!(steps < FLOOD * crate::STEPS / 2, "the flood had drained before it was measured");
        let [quiet, busy] = [quiet, busy].map(|times| [0.5, 0.99].map(|share| millis_at(share, &times)));
        println!(
            "| {share} | {:.0}, {:.0} | {:.0}, {:.0} | {:.2} | {:.0} |",
            quiet[0],
            quiet[1],
            busy[0],
            busy[1],
            busy[1] / quiet[1],
            steps as f64 / started.elapsed().as_secs_f64()
        );
    }
}
