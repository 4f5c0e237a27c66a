//! How smoothly the console scrolls a long session and a long log, beside short ones. It drives Chromium.

use std::process::{Command, Stdio};

use remit_scripted::{Answer, Outside, Reply};
use serde_json::{Value, json};

use crate::{
    Client, Stack,
    audit::{self, Log},
    workload,
};

/// A run of W10 makes 44 entries.
const RUNS: [usize; 2] = [114, 5];
const RECORDS: [u64; 2] = [1_000_000, 2_000];

pub async fn measure() {
    let stack = Stack::private(1, &[]);
    let (made, _) = audit::sample(&stack).await;
    println!(
        "\n| The console, with | Ready, ms | A frame: median, p95 ms | Most rows in the page |\n|---|---|---|---|"
    );
    let (outside, tenant) = (Outside::start(0).unwrap(), "talks");
    outside.stop_recording();
    outside.tool("lookup", |_| Answer::text(200, workload::noise(1024)));
    outside.model(|seen| {
        let messages = seen.body["messages"].as_array().unwrap();
        let step = messages.iter().filter(|message| message["role"] == "assistant").count();
        let reply = Reply::say(format!("This is **step {step}** of a scripted model.\n\n- One\n- `Two`"));
        if step % 11 == 10 { reply } else { reply.and("lookup", json!({"key": format!("k{step}")})) }.to(&seen.body)
    });
    let app = workload::found(&stack, tenant, outside.url(), "/tools/lookup").await;
    for runs in RUNS {
        let session = app.session().await;
        for _ in 0..runs {
            assert_eq!(app.run(&session, "Go on.").await["status"], "completed");
        }
        let entries = app.items(&format!("/v1/sessions/{session}/entries")).await.len();
        scroll(&format!("A session of {entries} entries"), &app, tenant, &format!("/sessions/{session}"), ".timeline");
    }
    for size in RECORDS {
        let log = Log::fill(&stack, size, &made).await;
        scroll(&format!("A log of {size} records"), &log.auditor, &format!("log{size}"), "/audit/log", ".events");
    }
}

fn scroll(what: &str, reader: &Client, tenant: &str, path: &str, list: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/interop/console/scroll.mjs");
    let mut node = Command::new("node");
    let output =
        node.args([script, &reader.url, &reader.token, tenant, path, list]).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "the console could not be scrolled");
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [ready, median, p95, rows] =
        ["ready_ms", "frame_p50_ms", "frame_p95_ms", "most_rows"].map(|key| found[key].as_f64().unwrap());
    println!("| {what} | {ready:.0} | {median:.1}, {p95:.1} | {rows} |");
}
