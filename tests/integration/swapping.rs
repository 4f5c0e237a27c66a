//! Changing the engine of an agent or a scope, and replaying a run.

use crate::harness::*;

#[tokio::test]
async fn a_session_keeps_its_history_from_engine_to_engine() {
    let mut acme = Company::new().await;
    let (session, mut engines) = (acme.alice.session().await, Vec::new());
    for (number, keys) in
        [json!({}), guest("acp"), react_as_a_graph(), guest("command"), json!({})].into_iter().enumerate()
    {
        acme = acme.with_agent(keys).await;
        acme.replies([
            Reply::call("lookup", json!({"key": format!("key-{number}")})),
            Reply::say(format!("answer-{number}")),
        ]);
        let run = acme.alice.run(&session, &format!("input-{number}")).await;
        assert_eq!(run["output"], format!("answer-{number}"), "{run}");
        engines.extend(acme.alice.entries_of(&run, "run_started").await);
        let prompt = acme.last_prompt().to_string();
        for earlier in 0..number {
            assert_eq!(
                ["input", "key", "answer"].map(|what| prompt.matches(&format!("{what}-{earlier}")).count()),
                [1, 2, 1],
                "{prompt}"
            );
        }
    }
    assert_eq!(each(&engines, "/engine"), json!(["react", "acp", "graph", "command", "react"]));
}

#[tokio::test]
async fn a_scopes_engine_takes_the_place_of_react_if_the_scopes_above_allow_it() {
    let acme = Company::new().await;
    let settings = async |scope: &str, settings: Value| {
        acme.apply(json!({"scopes": [{"name": scope, "settings": settings}]})).await
    };
    let session = async |scope| acme.alice.session_of(json!({"agent": "clerk", "scope": scope})).await;
    let (finance, hr) = (session("finance").await, session("hr").await);
    let engine = async |session: &str| {
        let run = acme.alice.run(session, "hello").await;
        json!([acme.alice.entries_of(&run, "run_started").await[0]["engine"], run["error"]["code"]])
    };
    settings("finance", guest("acp")).await;
    assert_eq!([engine(&finance).await, engine(&hr).await], [json!(["acp", null]), json!(["react", null])]);
    settings("org", json!({"engines": ["react", "plan"]})).await;
    assert_eq!(engine(&finance).await, json!(["acp", "not_allowed"]));
    acme.apply(json!({"agents": [acme.agent(json!({"engine": "plan"}))]})).await;
    assert_eq!(engine(&finance).await, json!(["plan", null]));
    assert_has(
        acme.refusal(json!({"scopes": [{"name": "hr", "settings": {"engine": "acp"}}]})).await,
        "`guest` is missing",
    );
}

#[tokio::test]
async fn a_replay_calls_nothing_and_finds_the_first_step_that_differs() {
    let yaml = |limit| {
        graph(&format!(
            "{{state: {{n: {{}}}}, output: n, nodes: [{{name: look, tool: {{name: payroll}}, writes: {{n: 7}}, routes: [{{when: n > {limit}, to: pay}}], next: log}},
                {{name: pay, tool: {{name: lookup, args: {{n: 1}}}}}}, {{name: log, tool: {{name: lookup}}}}]}}"
        ))
    };
    let acme = Company::new().await.with_agent(yaml(5)).await;
    let run = acme.alice.ask("go").await;
    let (acme, id) = (acme.with_agent(yaml(9)).await, text(&run["id"]));
    let (code, said, _) = remit(&acme.alice, &["replay", id], "").await;
    assert_eq!((code, &*said), (0, "`graph`, with version 2 of the agent, takes the same 7 steps.\n"));
    let (code, said, _) = remit(&acme.alice, &["replay", id, "--current"], "").await;
    assert_eq!(code, 1);
    assert_has(said, "then:  a call of `lookup` by the node `pay`\n  today: a call of `lookup` by the node `log`");
    let acme = acme.with_agent(json!({})).await;
    assert_has(remit(&acme.alice, &["replay", id, "--current"], "").await.1, "today: a model call for the answer");
    assert_eq!(acme.outside.seen().len(), 2);

    acme.alice.share(text(&run["session"]), "user:bob").await.ok();
    acme.person("bob").get(&format!("/v1/runs/{id}/replay")).await.refused(404, "not_found");
    acme.admin.post("/v1/erasures", json!({"source": "scope:hr"})).await.ok();
    acme.alice.get(&format!("/v1/runs/{id}/replay")).await.refused(409, "erased");
}
