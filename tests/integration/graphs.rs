//! The `graph` engine's nodes, on real sessions. What graphs do by themselves is tested in `libs/engines`.

use crate::harness::*;

async fn with_graph(yaml: &str) -> Company {
    Company::new().await.with_agent(graph(yaml)).await
}

async fn ended(acme: &Company, run: &Value) -> Value {
    eventually("the run ends", async || Some(acme.alice.settled(run).await).filter(|run| !run["ended_at"].is_null()))
        .await
}

#[tokio::test]
async fn the_react_loop_as_a_graph_makes_the_same_calls_as_react() {
    let mut made = Vec::new();
    for engine in [json!({}), react_as_a_graph()] {
        let acme = Company::new().await.with_agent(engine).await;
        let session = acme.alice.session().await;
        let first =
            acme.alice.run(&session, "call lookup {\"a\":1} & lookup\ncall nothing\ncall pay {\"amount\":5}").await;
        let second = acme.alice.run(&session, "call lookup {\"a\":2}").await;
        let without_ids = |prompt: &Value| {
            let message = |it: &Value| {
                json!([
                    it["role"],
                    it["content"],
                    each(it["tool_calls"].as_array().map_or(&[], Vec::as_slice), "/function")
                ])
            };
            json!([prompt["tools"], prompt["messages"].as_array().unwrap().iter().map(message).collect::<Value>()])
        };
        let prompts: Value = acme.prompts().iter().map(without_ids).collect();
        // The first two are made at once, and arrive in either order.
        let mut lookups = Vec::from_iter(acme.calls("lookup").into_iter().map(|seen| seen.body));
        lookups[..2].sort_by_key(Value::to_string);
        made.push(json!([first["output"], second["output"], prompts, lookups, acme.arguments("pay")]));
    }
    assert_eq!(made[0], made[1]);
    assert_eq!((made[0][2].as_array().unwrap().len(), &made[0][4]), (6, &json!([{"amount": 5}])));
}

#[tokio::test]
async fn a_node_gets_what_it_reads_and_is_held_back_only_by_that() {
    let acme = with_graph(
        "{state: {page: {}, top: {}, said: {}}, output: said, nodes: [
            {name: browse, tool: {name: browse, args: {q: \"'kiwi'\"}}, writes: {page: result}, next: payroll},
            {name: payroll, tool: {name: payroll}, writes: {top: result.top}, next: clean},
            {name: clean, tool: {name: pay, args: {amount: 1}}, next: read},
            {name: read, reads: [page], agent: {instructions: Read it.}, writes: {said: result}, next: tainted},
            {name: tainted, reads: [said], tool: {name: pay, args: {amount: 2}}}]}",
    )
    .await;
    let run = acme.alice.ask("plum").await;
    let card = acme.card(&acme.alice).await;
    assert_eq!((acme.arguments("pay"), &card["args"]), (json!([{"amount": 1}]), &json!({"amount": 2})));
    assert_has(&card["reason"], "outsider");
    let prompt = acme.last_prompt();
    assert_has(&prompt, "kiwi");
    assert_has(&prompt, "Help.\\n\\nRead it.");
    assert!(prompt["tools"].is_null());
    [SALARY, "plum"].into_iter().for_each(|unread| assert_lacks(&prompt, unread));
    acme.alice.decide(&card, "approve").await.ok();
    assert_has(&ended(&acme, &run).await["output"], "kiwi");
    let end = acme.alice.entries(text(&run["session"])).await.pop().unwrap();
    assert_lacks(&end["sources"], "hr");
}

#[tokio::test]
async fn an_approval_node_takes_the_edge_of_its_decision() {
    let yaml = |seconds| {
        format!(
            "{{state: {{sum: {{default: 7}}, note: {{}}, way: {{}}}}, output: [way, note], nodes: [
                {{name: sign, reads: [sum], writes: {{note: result.comment}}, next: a,
                    approval: {{question: 'Go on?', approvers: finance, timeout_seconds: {seconds}, on_reject: b, on_timeout: c}}}},
                {{name: a, writes: {{way: 1}}}}, {{name: b, writes: {{way: 2}}}}, {{name: c, writes: {{way: 3}}}}]}}"
        )
    };
    let acme = with_graph(&yaml(600)).await;
    let fran = acme.person("fran");
    for (decision, output) in [("approve", r#"[1,"Seen."]"#), ("deny", r#"[2,"Seen."]"#)] {
        let (run, card) = (acme.alice.ask("go").await, acme.card(&fran).await);
        assert_eq!(card["args"], json!({"question": "Go on?", "node": "sign", "state": {"sum": 7}}));
        assert_eq!(acme.alice.decide(&card, "approve").await.status / 100, 4);
        fran.post(
            &format!("/v1/approvals/{}/decision", text(&card["id"])),
            json!({"decision": decision, "comment": "Seen."}),
        )
        .await
        .ok();
        assert_eq!(ended(&acme, &run).await["output"], output);
        assert_eq!(each(&acme.audited(&run, "approval.decide").await, "/actor"), json!(["user:fran"]));
    }
    let acme = acme.with_agent(graph(&yaml(1))).await;
    assert_eq!(ended(&acme, &acme.alice.ask("go").await).await["output"], r#"[3,""]"#);
}

#[tokio::test]
async fn an_agent_node_has_its_own_tools_and_its_result_fits_its_schema() {
    let acme = with_graph(
        "{state: {n: {}, why: {default: ''}}, output: [n, why], nodes: [{name: count, writes: {n: result.n}, on_error: end, error_key: why,
            agent: {instructions: Count., tools: [lookup], output: {type: object, properties: {n: {type: integer}}, required: [n]}}}]}",
    )
    .await;
    acme.replies([
        Reply::call("pay", json!({"amount": 1})).and("lookup", json!({})),
        Reply::say("three"),
        Reply::say(r#"{"n": 3}"#),
    ]);
    let run = acme.alice.ask("go").await;
    assert_eq!((&run["output"], &run["usage"]["output_tokens"]), (&json!(r#"[3,""]"#), &json!(15)));
    assert_eq!((acme.offered(), acme.calls("pay").len(), acme.calls("lookup").len()), (vec!["lookup".into()], 0, 1));
    assert_has(&acme.alice.ask("go").await["output"], "output_invalid");
}

#[tokio::test]
async fn a_fan_out_of_agents_goes_in_waves_within_the_runs_steps() {
    let yaml = format!(
        "{{state: {{all: {{reducer: append}}}}, output: all, nodes: [{{name: one, each: '{}', agent: {{instructions: Say.}}, writes: {{all: index}}}}]}}",
        json!(vec![0; 34])
    );
    let acme = with_graph(&yaml).await;
    assert_eq!(acme.alice.ask("go").await["output"], json!(Vec::from_iter(0..34)).to_string());
    let acme = acme.with_agent(with(graph(&yaml), json!({"max_steps": 20}))).await;
    assert_has(&acme.alice.ask("go").await["error"]["message"], "max_steps");
    assert_eq!(acme.prompts().len(), 34 + 20);
}

#[tokio::test]
async fn a_tool_node_waits_for_a_long_call_and_holds_no_worker() {
    let acme = Company::new().await;
    let agent = acme.agent(graph(
        "{state: {got: {}}, output: got.ok, nodes: [{name: a, tool: {name: slow}, writes: {got: result}}]}",
    ));
    acme.apply(json!({"tools": [{"name": "slow", "app": true, "effect": "read", "source": "org"}], "agents": [agent]}))
        .await;
    let run = acme.alice.ask("go").await;
    assert_eq!(run["status"], "waiting");
    let call = acme.alice.entries_of(&run, "tool_pending").await.remove(0);
    let path = format!("/v1/runs/{}/calls/{}/result", text(&run["id"]), text(&call["call"]));
    acme.alice.post(&path, json!({"result": r#"{"ok": true}"#})).await.ok();
    assert_eq!(ended(&acme, &run).await["output"], "true");
}

#[tokio::test]
async fn a_context_node_reads_the_transcript_that_the_audience_may() {
    let acme = Company::new().await;
    let session = acme.alice.session().await;
    acme.alice.run(&session, "call payroll").await;
    let acme = acme
        .with_agent(graph("{state: {t: {}}, output: t, nodes: [{name: a, context: transcript, writes: {t: result}}]}"))
        .await;
    assert_has(&acme.alice.run(&session, "again").await["output"], SALARY);
    acme.alice.share(&session, "user:bob").await.ok();
    let said = acme.person("bob").run(&session, "and now").await["output"].take();
    assert_lacks(&said, SALARY);
    assert_eq!(
        text(&said).parse::<Value>().unwrap().as_array().unwrap().last(),
        Some(&json!({"role": "user", "text": "and now"}))
    );
}

#[tokio::test]
async fn a_script_gets_its_state_as_text_and_a_failed_node_fails_the_run() {
    let yaml = |script| {
        format!(
            "{{state: {{t: {{}}}}, output: t, nodes: [{{name: a, context: input, writes: {{t: text}}, next: b}}, {{name: b, reads: [t], script: '{script}', writes: {{t: result.t}}}}]}}"
        )
    };
    let (acme, input) =
        (with_graph(&yaml("echo warning >&2; cat")).await, &("x".repeat(200_000) + "a\nSTATE\n$(touch x) `id` '\"\\"));
    assert!(acme.alice.ask(input).await["output"] == **input);
    let error = acme.with_agent(graph(&yaml("echo no >&2; exit 3"))).await.alice.ask("go").await["error"].take();
    assert_eq!(
        error,
        json!({"code": "node_failed", "message": "The node `b` failed: The script failed. It ended with the exit code 3, and gave no answer. Its last words:\nno"})
    );
}

#[tokio::test]
async fn an_output_that_does_not_fit_fails_with_no_model_call() {
    let acme = with_graph("{output: {n: 1}, nodes: [{name: a}]}").await;
    let path = format!("/v1/sessions/{}/runs?wait=60", acme.alice.session().await);
    let demanding = async |name| {
        acme.alice
            .post(&path, json!({"input": "go", "output_schema": {"type": "object", "required": [name]}}))
            .await
            .ok()
    };
    assert_eq!(demanding("n").await["output"], r#"{"n":1}"#);
    assert_eq!((&demanding("m").await["error"]["code"], acme.prompts().len()), (&json!("output_invalid"), 0));
}

#[tokio::test]
async fn super_steps_of_functions_share_one_commit() {
    let stack = Stack::private(0, &[]);
    let (tap, acme) = (Tap::on(&stack).await, Company::on(&stack).await);
    let _worker = tap.worker(&stack, "9");
    let acme = acme.with_agent(graph("{state: {n: {reducer: sum}}, output: n, nodes: [{name: a, writes: {n: 1}, next: a, max_visits: 50, on_limit: end}]}")).await;
    let before = tap.commits();
    assert_eq!((&acme.alice.ask("go").await["output"], tap.commits() - before), (&json!("50"), 1));
}

#[tokio::test]
async fn a_wrong_graph_is_refused_with_its_node_and_line() {
    let acme = Company::new().await;
    let manifest = |line: &str| {
        format!(
            "\u{feff}agents:\r\n  - name: g\r\n    engine: Graph\r\n    graph:\r\n      output: 1\r\n      nodes:\r\n        - name: first\r\n          {line}\r\n"
        )
    };
    for (line, refusal) in [
        ("next: second", "no node `second`"),
        ("tool: {name: lookupp}", "did you mean `lookup`?"),
        ("tool: {name: pay}", "needs the argument `amount`"),
        ("tool: {name: run_guest}", "only an engine"),
        ("agent: {instructions: x, model: other}", "no model `other`"),
        ("agent: {instructions: x, tools: [ask_user]}", "a node of its own"),
        ("approval: {question: x, approvers: legal, on_reject: end}", "no scope `legal`"),
        ("retry: 1\r\n          tool: {name: shell, args: {command: \"'true'\"}}", "could repeat an action"),
        ("retry: 1\r\n          tool: {name: mail}", "could repeat an action"),
    ] {
        let detail = acme.admin.post_raw("/v1/apply", manifest(line)).await.refused(422, "invalid_manifest");
        ["line 8,", "in the node `first`", refusal].into_iter().for_each(|part| assert_has(&detail, part));
    }
    let (code, _, error) = remit(&acme.admin, &["graph", "check", "-"], &manifest("next: first")).await;
    assert_eq!(code, 1);
    assert_has(error, "line 7, `agents[0].graph.nodes[0].name`: in the node `first`, the cycle");

    acme.admin.post_raw("/v1/apply", manifest("retry: 1\r\n          tool: {name: lookup}")).await.ok();
    assert_has(
        acme.refusal(json!({"tools": [acme.tool("lookup", json!({"effect": "write"}))]})).await,
        "could repeat an action",
    );
    assert_has(acme.refusal(json!({"agents": [acme.agent(json!({"engine": "graph"}))]})).await, "`graph` is missing");
    let written = acme.admin.get("/v1/manifest").await.ok();
    assert_eq!(acme.apply(written).await["changes"], json!([]));
}

#[tokio::test]
async fn a_conversation_has_the_label_of_its_route_and_a_transcript_has_what_steers_the_run() {
    let acme = with_graph(
        "{state: {top: {}, t: {}}, output: t, nodes: [
            {name: look, tool: {name: payroll}, writes: {top: text}, routes: [{when: top != '', to: read}]},
            {name: read, context: transcript, writes: {t: result}, next: think}, {name: think, agent: {converse: true}}]}",
    )
    .await;
    let session = acme.alice.session().await;
    let (held, run) = (acme.hold("payroll"), acme.alice.start(&session, "go").await);
    acme.called("payroll", 1).await;
    acme.alice.steer(&session, "and plums").await;
    until("it is heard", async || !acme.alice.entries_of(&run, "steer").await.is_empty()).await;
    held.open();
    assert_has(&acme.alice.settled(&run).await["output"], "and plums");
    let reply = acme.alice.entries(&session).await.into_iter().find(|entry| entry["kind"] == "model_reply").unwrap();
    assert_has(&reply["sources"], "scope:hr");
}

#[tokio::test]
async fn the_server_draws_a_graph_as_its_file_does_and_a_run_on_the_version_that_it_had() {
    let first = "{output: 1, nodes: [{name: ask, label: Sign it, approval: {question: x, on_reject: end}, next: pay},
        {name: pay, tool: {name: pay, args: {amount: 1}}, on_error: end}]}";
    let acme = with_graph(first).await;
    let picture = acme.alice.get("/v1/agents/clerk/picture").await.ok();
    let [nodes, links] = ["nodes", "links"].map(|part| picture[part].as_array().unwrap());
    assert_eq!(
        [each(nodes, "/title"), each(nodes, "/shape")],
        [json!(["Sign it", "pay"]), json!(["approval", "step"])]
    );
    assert!(
        links.contains(&json!({"from": "pay", "to": [], "label": "if it fails", "exceptional": true})),
        "{picture}"
    );

    let draw = async |arguments: &[&str], file: &str| {
        let (code, drawn, error) = remit(&acme.alice, &[&["graph", "draw"], arguments].concat(), file).await;
        assert_eq!(code, 0, "{error}");
        drawn
    };
    let of_file = draw(&["-"], &json!({"agents": [acme.agent(graph(first))]}).to_string()).await;
    assert_eq!(draw(&["--agent", "clerk"], "").await, of_file);
    let run = acme.alice.ask("go").await;
    acme.apply(json!({"agents": [smallest("clerk", "finance"), {"name": "plain"}]})).await;
    let of_run = draw(&["--run", text(&run["id"])], "").await;
    assert!(of_run.starts_with(&of_file) && of_run.ends_with("class n0 ran\n"), "{of_run}");
    assert_has(draw(&["--agent", "clerk"], "").await, "intake");

    acme.person("bob").get("/v1/agents/clerk/picture").await.refused(404, "not_found");
    assert_has(acme.alice.get("/v1/agents/plain/picture").await.refused(404, "not_found"), "has no graph");
}

pub fn smallest(name: &str, scope: &str) -> Value {
    let graph = json!({"nodes": [{"name": "intake", "context": "input"}], "output": "'Done.'"});
    json!({"name": name, "scope": scope, "engine": "graph", "graph": graph})
}
