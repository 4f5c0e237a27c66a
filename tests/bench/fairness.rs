//! One tenant's runs, timed while all is quiet and while another tenant queues 10,000.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, future::join_all, stream};
use serde_json::json;

use crate::{STEPS, Stack, W10, WARM_UP, back_to_back, millis_at};

const FLOOD: usize = 10_000;
const SENDERS: usize = 16;
const QUIET: Duration = Duration::from_secs(20);

pub async fn measure() {
    println!("| A model call takes | `REMIT_TENANT_CONNECTIONS` | Quiet p50, p99 ms | In the flood | Ratio of p99s |");
    println!("|---|---|---|---|---|");
    for (millis, clients, share) in [(200, 8, "8"), (0, 1, "8"), (0, 1, "1")] {
        let stack = Stack::private(1, &[("REMIT_TENANT_CONNECTIONS", share)]);
        let [quiet, busy] = compare(&stack, Duration::from_millis(millis), clients).await;
        let [quiet, busy] = [quiet, busy].map(|times| [0.5, 0.99].map(|share| millis_at(share, &times)));
        let ratio = busy[1] / quiet[1];
        println!(
            "| {millis} ms | {share} | {:.0}, {:.0} | {:.0}, {:.0} | {ratio:.2} |",
            quiet[0], quiet[1], busy[0], busy[1]
        );
    }
}

/// The modest tenant's times: alone, and from the flood's first request until a while after its last, or until it is
/// nearly done.
async fn compare(stack: &Stack, thinking: Duration, clients: usize) -> [Vec<Duration>; 2] {
    let (modest, flood) =
        (W10::of_tenant(stack, "modest", thinking).await, W10::of_tenant(stack, "flood", thinking).await);
    back_to_back(clients, WARM_UP, async |_| modest.run().await).await;
    let quiet = back_to_back(clients, QUIET, async |_| modest.run().await).await;

    let is_flooding = Cell::new(true);
    let flooding = async {
        let queue = async |_| _ = flood.app.post("/v1/runs", json!({"agent": "clerk", "input": "go"})).await.ok();
        stream::iter(0..FLOOD).for_each_concurrent(SENDERS, queue).await;
        tokio::time::sleep(QUIET).await;
        is_flooding.set(false);
    };
    let steps_done = || flood.calls().1;
    let client = async |_| {
        let mut times = Vec::new();
        while is_flooding.get() && steps_done() < FLOOD * STEPS * 9 / 10 {
            let started = Instant::now();
            modest.run().await;
            times.push(started.elapsed());
        }
        times
    };
    let ((), busy) = tokio::join!(flooding, join_all((0..clients).map(client)));
    assert!(steps_done() > 0, "the flood had stalled");
    [quiet, busy.concat()]
}
