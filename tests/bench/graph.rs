//! Graphs: the commits of a super-step, how a fan-out grows, and a branching, parallel graph beside LangGraph's.

use std::{path::Path, process::Command, time::Instant};

use remit_scripted::{Answer, Outside};
use serde_json::{Value, json};

use crate::{Client, Reading, Stack, WARM_UP, WINDOW, back_to_back, quantile, text, workload};

/// `langgraph/peer.py` has the same: three lookups side by side, a join, and one of two branches, of which one fans out.
const BRANCHING: &str = "{state: {n: {}, found: {reducer: append}, total: {}}, output: size(found), nodes: [
    {name: intake, context: input, writes: {n: result}, next: [a, b, c]},
    {name: a, tool: {name: lookup, args: {key: 1}}, writes: {found: result.key}, next: join},
    {name: b, tool: {name: lookup, args: {key: 2}}, writes: {found: result.key}, next: join},
    {name: c, tool: {name: lookup, args: {key: 3}}, writes: {found: result.key}, next: join},
    {name: join, reads: [n, found], writes: {total: sum(found) + n}, routes: [{when: total % 2 == 0, to: many}], next: one},
    {name: many, each: '[1, 2, 3, 4, 5]', tool: {name: lookup, args: {key: item}}, writes: {found: result.key}},
    {name: one, tool: {name: lookup, args: {key: 0}}, writes: {found: result.key}}]}";

pub async fn measure() {
    let (stack, outside) = (Stack::private(1, &[]), Outside::start(0).unwrap());
    outside.stop_recording();
    outside.tool("lookup", |seen| Answer::json(200, &seen.body));
    stack.client(&["--operator"]).post("/v1/tenants", json!({"name": "bench", "admins": ["app:bench"]})).await.ok();
    let (app, url) = (stack.client(&["--tenant", "bench", "app:bench"]), format!("{}/tools/lookup", outside.url()));
    app.post(
        "/v1/apply",
        json!({"tools": [{"name": "lookup", "http": {"url": url}, "effect": "read", "source": "org"}]}),
    )
    .await
    .ok();
    commits(&stack, &app).await;
    fan_out(&stack, &app).await;
    beside_langgraph(&stack, &app, &url).await;
}

async fn define(app: &Client, graph: &str) {
    let graph = remit_api::read_document(graph.as_bytes()).unwrap();
    app.post("/v1/apply", json!({"agents": [{"name": "clerk", "engine": "graph", "graph": graph}]})).await.ok();
}

async fn commits(stack: &Stack, app: &Client) {
    define(app, "{state: {n: {reducer: sum}}, start: [a, b], output: n, nodes: [{name: a, writes: {n: 1}, next: a, max_visits: 1000, on_limit: end},
        {name: b, writes: {n: 1}, next: b, max_visits: 1000, on_limit: end}]}")
    .await;
    let before = Reading::of(stack).await;
    assert_eq!(app.ask("go").await["output"], "2000");
    workload::audit_caught_up(stack).await;
    let commits = Reading::of(stack).await.commits - before.commits;
    println!(
        "\n1,000 super-steps of two function nodes: {commits} commits in all, with the audit log's, or {:.3} each.",
        commits / 1000.0
    );
    assert!(commits <= 1000.0);
}

async fn fan_out(stack: &Stack, app: &Client) {
    println!("\n| Fan-out of | 100, ms | 1,000, ms | Time an item, 1,000 over 100 |\n|---|---|---|---|");
    for (kind, work) in [("functions", ""), ("tool calls", "tool: {name: lookup, args: {key: item}},")] {
        let graph = format!(
            "{{state: {{keys: {{}}, all: {{reducer: append}}}}, output: size(all), nodes: [{{name: a, context: input, writes: {{keys: result}}, next: b}},
                {{name: b, reads: [keys], each: keys, {work} writes: {{all: item}}}}]}}"
        );
        define(app, &graph).await;
        let mut times = [Vec::new(), Vec::new()];
        for (size, place) in [(100, 0), (1000, 1)].into_iter().cycle().take(10) {
            let started = Instant::now();
            assert_eq!(app.ask(&json!(Vec::from_iter(0..size)).to_string()).await["output"], size.to_string());
            times[place].push(started.elapsed().as_secs_f64() * 1e3);
            workload::audit_caught_up(stack).await;
        }
        let [small, large] = times.map(|times| quantile(0.5, times));
        println!("| {kind} | {small:.0} | {large:.0} | {:.2} |", large / small / 10.0);
    }
}

async fn beside_langgraph(stack: &Stack, app: &Client, tool: &str) {
    define(app, BRANCHING).await;
    println!("\n| Clients | Remit, runs/s | LangGraph, runs/s | Ratio |\n|---|---|---|---|");
    let both_branches = async |_| {
        for (input, found) in [("0", "8"), ("1", "4")] {
            assert_eq!(app.ask(input).await["output"], found);
        }
    };
    for clients in [1, 32] {
        back_to_back(clients, WARM_UP, both_branches).await;
        workload::audit_caught_up(stack).await;
        let started = Instant::now();
        let runs = 2 * back_to_back(clients, WINDOW, both_branches).await.len();
        workload::audit_caught_up(stack).await;
        let (ours, theirs) = (runs as f64 / started.elapsed().as_secs_f64(), langgraph(stack, tool, clients));
        println!("| {clients} | {ours:.1} | {theirs:.1} | {:.2} |", ours / theirs);
    }
}

/// Its runs a second, on the same Postgres. `make bench` installs it.
fn langgraph(stack: &Stack, tool: &str, clients: usize) -> f64 {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut peer = Command::new(root.join("target/langgraph/bin/python"));
    peer.arg(root.join("tests/bench/langgraph/peer.py"))
        .env("DATABASE_URL", text(&stack.state()["database_url"]))
        .arg(tool);
    let output = peer
        .args([clients as u64, WARM_UP.as_secs(), WINDOW.as_secs()].map(|number| number.to_string()))
        .output()
        .unwrap();
    let rate = serde_json::from_slice::<Value>(&output.stdout).ok().and_then(|rate| rate.as_f64());
    rate.unwrap_or_else(|| panic!("LangGraph failed: {}", String::from_utf8_lossy(&output.stderr)))
}
