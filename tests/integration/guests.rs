//! The engines `acp` and `command`, with a small harness of the tests' own. `make guests` runs real ones.

use remit_domain::limits;

use crate::harness::*;

async fn with_guest(engine: &str) -> Company {
    Company::new().await.with_agent(guest(engine)).await
}

/// A command that posts to one of the doors, and prints the status last.
fn curl(path: &str, body: &Value) -> String {
    format!(
        r#"curl -s -w ' %{{http_code}}\n' -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL{path}" -d '{body}'"#
    )
}

#[tokio::test]
async fn a_request_for_permission_is_a_verdict_and_the_log_tells_reported_from_enforced() {
    let acme = with_guest("acp").await;
    let session = acme.alice.session().await;
    let edit = acme.alice.run(&session, "!edit mkdir outputs; echo kiwi | tee note > outputs/a.txt").await;
    assert_eq!((&edit["output"], &edit["artifacts"][0]["name"]), (&json!("allow_once"), &json!("a.txt")));
    let trail = acme.audit(&format!("run={}", text(&edit["id"]))).await;
    let of = |action: &str| {
        Vec::from_iter(
            trail
                .iter()
                .filter(|event| event["action"] == action)
                .map(|it| json!([it["tool"], it["cause"], it["assurance"]])),
        )
    };
    assert_eq!(of("tool.call"), [json!(["run_guest", null, "enforced"]), json!(["guest_action", null, "reported"])]);
    assert_eq!(of("guest.report"), [json!([null, "edit", "reported"])]);

    for (decision, output) in [("approve", "allow_once kiwi"), ("deny", "reject_once")] {
        let run = acme.alice.run(&session, "!execute cat note").await;
        let card = acme.card(&acme.alice).await;
        assert_eq!(card["args"], json!({"kind": "execute", "title": "cat note", "input": r#"{"command":"cat note"}"#}));
        acme.alice.decide(&card, decision).await.ok();
        until("it goes on", async || acme.alice.settled(&run).await["output"] == output).await;
    }
    acme.add_policy(
        r#"forbid (principal, action == Action::"tool:guest_action", resource) when { context.args.kind == "edit" };"#,
    )
    .await;
    assert_eq!(acme.alice.run(&session, "!edit touch x").await["output"], "reject_once");
}

#[tokio::test]
async fn a_harness_that_ends_its_turn_at_a_refusal_is_told_why_and_goes_on() {
    let acme = with_guest("acp").await;
    acme.add_policy(r#"@reason("Not today.") forbid (principal, action == Action::"tool:guest_action", resource);"#)
        .await;
    let run = acme.alice.ask("!touchy touch x").await;
    ["Your last action was refused.", "Not today."].into_iter().for_each(|part| assert_has(&run["output"], part));
    assert_lacks(&run["output"], "A notice.");
}

#[tokio::test]
async fn a_function_in_a_namespace_has_one_name_for_the_model_and_two_for_the_guest() {
    let acme = with_guest("command").await;
    acme.outside.model(|seen| remit_scripted::Reply::call("crm__find", json!({})).to(&seen.body));
    let tools = json!([{"type": "namespace", "name": "crm", "tools": [{"type": "function", "name": "find"}]}]);
    let input = json!([{"role": "user", "content": "go"},
        {"type": "function_call", "call_id": "c", "namespace": "crm", "name": "find", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "kiwi"}]);
    let run = acme.alice.ask(&format!("!sh {}", curl("/v1/responses", &json!({"tools": tools, "input": input})))).await;
    let reply: Value = serde_json::from_str(text(&run["output"]).trim_end_matches(" 200")).unwrap();
    assert_eq!([&reply["output"][0]["namespace"], &reply["output"][0]["name"]], ["crm", "find"]);
    let prompt = &acme.prompts()[0];
    assert_eq!(prompt["tools"][0]["function"]["name"], "crm__find");
    assert_eq!(prompt["messages"][2]["tool_calls"][0]["function"]["name"], "crm__find");
}

#[tokio::test]
async fn a_guest_has_no_credential_and_no_network_and_its_doors_need_its_token() {
    let acme = with_guest("command").await;
    acme.admin.put("/v1/credentials/key", json!({"secret": "sk-the-providers-key"})).await.ok();
    acme.apply(json!({"models": [acme.model(json!({"credential": "key"}))]})).await;
    let chat = json!({"messages": [{"role": "user", "content": "hi"}], "tools": [{"type": "web_search"}], "web_search_options": {}});
    let direct = format!("curl -s {}/tools/lookup -d '{{}}' || echo unreached", acme.outside.url());
    let unsigned = curl("/v1/chat/completions", &chat).replace("$ANTHROPIC_API_KEY", "other");
    let run = acme.alice.ask(&format!("!sh {direct}; {unsigned}; {}; env", curl("/v1/chat/completions", &chat))).await;
    ["unreached", "} 401", "I saw: hi", "REMIT_MCP_URL="].into_iter().for_each(|part| assert_has(&run["output"], part));
    assert_lacks(&run, "sk-the-providers-key");
    let [asked] = acme.outside.seen().try_into().unwrap();
    assert_eq!(asked.headers["authorization"], "Bearer sk-the-providers-key");
    assert_lacks(&asked.text, "web_search");
}

#[tokio::test]
async fn the_proxy_reads_and_writes_each_dialect_and_each_prompt_can_be_shown_again() {
    let acme = with_guest("command").await;
    let (call, schema) = (json!({"name": "f", "arguments": "{}"}), json!({"type": "object"}));
    let requests = [
        (
            "/v1/chat/completions",
            json!({"tools": [{"type": "function", "function": {"name": "f", "parameters": schema}}], "messages": [
            {"role": "system", "content": "Own."}, {"role": "user", "content": [{"type": "text", "text": "go"}]},
            {"role": "assistant", "tool_calls": [{"id": "c", "function": call}]}, {"role": "tool", "tool_call_id": "c", "content": "kiwi"}]}),
        ),
        (
            "/v1/responses",
            json!({"instructions": "Own.", "tools": [{"type": "function", "name": "f", "parameters": schema}], "input": [
            {"role": "user", "content": "go"}, with(call.clone(), json!({"type": "function_call", "call_id": "c"})),
            {"type": "function_call_output", "call_id": "c", "output": "kiwi"}]}),
        ),
        (
            "/v1/messages",
            json!({"system": [{"type": "text", "text": "Own."}], "tools": [{"name": "f", "input_schema": schema}], "messages": [
            {"role": "user", "content": "go"}, {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "kiwi"}]}]}),
        ),
        (
            "/v1beta/models/any:generateContent",
            json!({"systemInstruction": {"parts": [{"text": "Own."}]}, "tools": [{"functionDeclarations": [{"name": "f", "parametersJsonSchema": schema}]}], "contents": [
            {"role": "user", "parts": [{"text": "go"}]}, {"role": "model", "parts": [{"text": "Hm.", "thought": true}, {"functionCall": {"id": "c", "name": "f", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "c", "name": "f", "response": {"output": "kiwi"}}}]}]}),
        ),
    ];
    let both = requests.iter().flat_map(|(path, body)| {
        let streaming = path.replace(":generate", ":streamGenerate");
        [curl(path, body), curl(&streaming, &with(body.clone(), json!({"stream": true})))]
    });
    let run = acme.alice.ask(&format!("!sh {}", both.collect::<Vec<_>>().join("; "))).await;
    assert_eq!(
        text(&run["output"]).split(" 200").filter(|answer| answer.contains("I saw: go | kiwi")).count(),
        8,
        "{run}"
    );
    let prompts = acme.prompts();
    assert!(prompts.iter().all(|prompt| *prompt == prompts[0]), "{prompts:?}");
    assert_eq!(prompts[0]["messages"][0]["content"], "Help.\n\nOwn.");

    let last = acme
        .alice
        .entries(text(&run["session"]))
        .await
        .into_iter()
        .rfind(|entry| entry["kind"] == "model_call")
        .unwrap();
    let shown =
        acme.alice.get(&format!("/v1/sessions/{}/entries/{}/prompt", text(&run["session"]), last["seq"])).await.ok();
    assert_eq!((&shown["instructions"], &shown["erased"]), (&json!("Help.\n\nOwn."), &json!(false)));
    assert_eq!(each(shown["messages"].as_array().unwrap(), "/text"), json!(["go", "", "kiwi"]));
}

#[tokio::test]
async fn a_harness_that_hangs_exits_or_writes_garbage_fails_with_the_cause_and_leaves_no_process() {
    let long = format!("head -c {} /dev/zero | tr '\\0' x", limits::GUEST_MESSAGE_BYTES + 1);
    for (engine, command, cause) in [
        ("acp", "sleep 600", "said nothing for 2 s"),
        ("acp", "echo broken >&2; exit 7", "exit code 7, and gave no answer. Its last words:\nbroken"),
        ("acp", "echo 'Welcome!'; sleep 600", r#"no JSON-RPC message: "Welcome!""#),
        ("acp", &long, "a line of more than"),
        ("command", "sleep 600", "said nothing for 2 s"),
        ("command", "echo half; exit 7", "exit code 7"),
        ("command", r"printf '\xff'", "not UTF-8"),
    ] {
        let mut keys = guest(engine);
        keys["guest"]["idle_seconds"] = json!(if cause.contains("said nothing") { 2 } else { 60 });
        let acme = Company::new().await.with_agent(keys).await;
        let error = acme
            .alice
            .ask(&format!("!exec setsid sleep 600.0913 >/dev/null 2>&1 </dev/null & {command}"))
            .await["error"]
            .take();
        assert_eq!(error["code"], "guest_failed", "{command}");
        assert_has(text(&error["message"]), cause);
        assert!(!is_running(&["sleep", "600.0913"]), "{command}");
    }
    let acme = Company::new().await.with_agent(json!({"engine": "acp", "guest": {"command": ["not-installed"]}})).await;
    assert_has(&acme.alice.ask("go").await["error"]["message"], "not-installed: No such file");
    let flooded = with_guest("acp").await.alice.ask(&format!("!flood {}", limits::GUEST_REQUESTS + 1)).await;
    assert_has(&flooded["error"]["message"], &limits::GUEST_REQUESTS.to_string());
}

#[tokio::test]
async fn a_cancel_or_a_stop_ends_the_guest() {
    let acme = with_guest("command").await;
    for (seconds, status) in [("600.0914", "cancelled"), ("600.0915", "failed")] {
        let run = acme.alice.start(&acme.alice.session().await, &format!("!sh sleep {seconds}; true")).await;
        until("it runs", async || is_running(&["sleep", seconds])).await;
        match status {
            "cancelled" => drop(acme.alice.cancel(&run).await),
            _ => drop(acme.admin.put("/v1/stops/agent:clerk", json!({})).await.ok()),
        }
        assert_eq!(acme.alice.settled(&run).await["status"], status);
        until("it is gone", async || !is_running(&["sleep", seconds])).await;
    }
}

#[tokio::test]
async fn a_call_that_its_guest_has_given_up_on_is_not_made_later() {
    let acme = with_guest("command").await;
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "mail"}});
    let run =
        acme.alice.start(&acme.alice.session().await, &format!("!sh {} -m 2; sleep 600", curl("/mcp", &call))).await;
    let result = eventually("it is taken back", async || acme.alice.entries_of(&run, "tool_result").await.pop()).await;
    assert_eq!(
        (&result["outcome"], acme.alice.pending().await.len(), acme.calls("mail").len()),
        (&json!("not_run"), 0, 0)
    );
    acme.alice.cancel(&run).await;
}

#[tokio::test]
async fn a_guest_is_stopped_when_its_audience_may_not_read_what_it_knows_and_then_starts_clean() {
    let acme = with_guest("command").await;
    let (session, bob) = (acme.alice.session().await, acme.person("bob"));
    let payroll =
        curl("/mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "payroll"}}));
    acme.alice.run(&session, &format!("!sh {payroll} > kept")).await;
    assert_has(&acme.alice.run(&session, "!sh cat kept").await["output"], SALARY);

    let (held, run) = (acme.hold("lookup"), acme.alice.start(&session, "call lookup").await);
    acme.called("lookup", 1).await;
    acme.alice.share(&session, "user:bob").await.ok();
    let before = acme.prompts().len();
    held.open();
    assert_eq!(
        (&acme.alice.settled(&run).await["error"]["code"], acme.prompts().len()),
        (&json!("access_lost"), before)
    );

    assert_eq!(bob.run(&session, "hello").await["status"], "completed");
    assert_has(acme.last_prompt(), "Yours is empty");
    assert_eq!(bob.run(&session, "!sh cat kept || echo empty").await["output"], "empty");
    assert_lacks(json!([bob.entries(&session).await, acme.prompts()[before..]]), SALARY);
    acme.alice.delete(&format!("/v1/sessions/{session}/audience/user:bob")).await.ok();
    assert_has(&acme.alice.run(&session, "!sh cat kept").await["output"], SALARY);
}

#[tokio::test]
async fn a_guest_hears_a_steering_message_when_it_has_answered() {
    let acme = with_guest("acp").await;
    let session = acme.alice.session().await;
    let (held, run) = (acme.hold("lookup"), acme.alice.start(&session, "call lookup").await);
    acme.called("lookup", 1).await;
    acme.alice.steer(&session, "and plums").await;
    until("it is heard", async || !acme.alice.entries_of(&run, "steer").await.is_empty()).await;
    held.open();
    assert_has(&acme.alice.settled(&run).await["output"], "[The new message]\\nand plums");
    assert_eq!(acme.calls("lookup").len(), 1);
}

#[tokio::test]
async fn the_task_is_the_runs_own_message_and_earlier_calls_outlast_their_results() {
    let acme = with_guest("command").await;
    acme.outside.tool("lookup", |_| Answer::text(200, "x".repeat(3000)));
    let session = acme.alice.session().await;
    acme.alice.run(&session, &format!("call charge {{\"first\":1}}\n{}", calls("lookup", 36))).await;
    let (_held, run) = (acme.hold("charge"), acme.alice.start(&session, "call charge").await);
    acme.called("charge", 2).await;
    acme.alice.steer(&session, "an old wish").await;
    acme.alice.cancel(&run).await;
    acme.alice.run(&session, "a new wish").await;
    let task = acme.last_prompt()["messages"][1]["content"].take();
    assert!(text(&task).ends_with("{\"user\":\"an old wish\"}\n\n[The new message]\na new wish"), "{task}");
    [r#"{"called":["charge {\"first\":1}"]}"#, "turns are left out"]
        .into_iter()
        .for_each(|part| assert_has(text(&task), part));
}

#[tokio::test]
async fn the_next_worker_makes_no_call_of_a_guest_that_is_gone() {
    let stack = Stack::private(1, crate::workspace::SHORT_LEASE);
    let acme = Company::on(&stack).await.with_agent(guest("command")).await;
    let (run, card) = (acme.alice.ask("call mail").await, acme.card(&acme.alice).await);
    stack.signal("worker", Signal::STOP);
    acme.alice.decide(&card, "approve").await.ok();
    stack.bounce("worker", Signal::KILL).await;
    until("it fails", async || acme.alice.settled(&run).await["error"]["code"] == "guest_failed").await;
    assert_eq!(each(&acme.alice.entries_of(&run, "tool_result").await, "/outcome"), json!(["unknown", "not_run"]));
    assert_eq!(acme.calls("mail").len(), 0);
}

#[tokio::test]
async fn what_a_guest_gives_up_on_while_a_hook_or_the_model_is_busy_is_not_sent() {
    let acme = with_guest("command").await;
    let (hook, model) = (Latch::default(), Latch::default());
    let allow = Answer::json(200, &json!({"decision": "allow"})).after(Step::Await(hook.clone()));
    acme.outside.tool("dlp", move |_| allow.clone());
    acme.apply(json!({"hooks": [acme.hook("dlp", json!({"on": ["before_tool"], "tools": ["charge"]})).await]})).await;
    acme.script([streamed(&Reply::say("for the first")).after(Step::Await(model.clone()))]);
    let ask = |words| curl("/v1/chat/completions", &json!({"messages": [{"role": "user", "content": words}]}));
    let charge =
        curl("/mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "charge"}}));
    for (given_up, busy) in
        [(format!("{} -m 2; {} -m 1", ask("first"), ask("second")), model), (charge + " -m 2", hook)]
    {
        let script = format!("!sh {given_up}; timeout 2 sleep 600.0916; {}", ask("last"));
        let run = acme.alice.start(&acme.alice.session().await, &script).await;
        until("it has given up", async || is_running(&["sleep", "600.0916"])).await;
        busy.open();
        assert_has(&acme.alice.settled(&run).await["output"], "I saw: last");
    }
    assert_eq!([acme.calls("dlp").len(), acme.calls("charge").len(), acme.prompts().len()], [1, 0, 3]);
}

#[tokio::test]
async fn a_guest_cannot_fill_the_journal() {
    let acme = with_guest("command").await;
    let body =
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"none","arguments":{"a":"%01000000d"}}}"#;
    let post = r#"curl -so /dev/null -H "x-api-key: $REMIT_RUN_TOKEN" "$REMIT_MCP_URL" -d @/tmp/body"#;
    let run = acme.alice.ask(&format!("!sh printf '{body}' 0 > /tmp/body; while {post}; do :; done")).await;
    assert_has(&run["error"]["message"], &limits::GUEST_BYTES.to_string());
}
