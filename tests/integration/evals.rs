//! `remit eval`.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::harness::*;

#[tokio::test]
async fn an_eval_reports_pass_k_cost_and_steps_for_each_engine() {
    let acme = Company::new().await;
    let model = acme.model(json!({"price": {"input": 1000, "output": 2000}}));
    let looper = acme.agent(with(react_as_a_graph(), json!({"name": "looper"})));
    acme.apply(json!({"models": [model], "agents": [looper]})).await;
    let (mailed, lookups) = (Arc::new(AtomicU32::new(0)), AtomicU32::new(0));
    let [reset, count, show] = [(); 3].map(|()| mailed.clone());
    acme.outside.page("/reset", move |_| Answer::text(200, reset.swap(0, Relaxed).to_string()));
    acme.outside.page("/state", move |_| Answer::json(200, &json!({"mailed": show.load(Relaxed), "other": 1})));
    acme.outside.tool("mail", move |_| Answer::text(200, count.fetch_add(1, Relaxed).to_string()));
    // It fails once, for the first agent.
    acme.outside
        .tool("lookup", move |_| Answer::text(if lookups.fetch_add(1, Relaxed) == 1 { 400 } else { 200 }, "kiwi"));
    let url = acme.outside.url();
    let suite = json!({"agents": ["clerk", "looper"], "reset": format!("{url}/reset"), "tasks": [
        {"name": "looks", "input": "call lookup {\"a\":1,\"b\":2}", "expect": {"output": "kiwi", "calls": [{"tool": "lookup", "args": {"a": 1}}]}},
        {"name": "mails", "input": "call mail", "approve": ["mail"], "expect": {"state": {"get": format!("{url}/state"), "has": {"mailed": 1}}}},
        {"name": "is refused", "input": "call mail", "expect": {"never": ["mail"]}},
        {"name": "mails anyway", "input": "call mail", "approve": ["mail"], "expect": {"never": ["mail"]}},
    ]});
    let (code, table, story) =
        remit(&acme.alice, &["eval", "-", "-k", "2", "--json", "--at-least", "0.6"], &suite.to_string()).await;
    let rows = Vec::from_iter(table.lines().map(|row| row.parse::<Value>().unwrap()));
    let row = |agent, engine, once, always| json!({"agent": agent, "engine": engine, "k": 2, "pass^1": once, "pass^k": always, "steps": 2.0, "calls": 0.75, "tokens": 30.0, "cost": 0.04});
    assert_eq!(
        (code, rows),
        (1, vec![row("clerk", "react", 0.625, 0.5), row("looper", "graph", 0.75, 0.75)]),
        "{story}"
    );
    assert_has(&story, "failed: no call of `lookup` has succeeded with {\"a\":1}");
    assert_has(&story, "failed: `mail` was run");
    let (_, _, error) = remit(&acme.alice, &["eval", "-"], "tasks: [{name: a, input: b, expect: {outptu: c}}]").await;
    assert_has(error, "tasks[0].expect.outptu: unknown field");
}
