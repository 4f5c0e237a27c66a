//! What goes into a prompt, which model gets it, and the route that shows it afterwards.

use remit_domain::limits;

use crate::{files::upload, harness::*, large::PNG};

async fn model_calls(reader: &Client, session: &str) -> Vec<String> {
    let calls = reader.entries(session).await.into_iter().filter(|entry| entry["kind"] == "model_call");
    calls.map(|call| format!("/v1/sessions/{session}/entries/{}/prompt", call["seq"])).collect()
}

async fn attach(acme: &Company, session: &str, input: &str, files: &[(&str, &[u8])]) -> Response {
    let mut ids = Vec::new();
    for (name, body) in files {
        ids.push(upload(&acme.alice, name, body).await);
    }
    acme.alice.post(&format!("/v1/sessions/{session}/runs?wait=60"), json!({"input": input, "attachments": ids})).await
}

#[tokio::test]
async fn the_route_shows_what_the_model_was_sent_at_each_step_to_those_who_may_read_it() {
    let acme = Company::new().await;
    let (alice, bob, session) = (&acme.alice, acme.person("bob"), acme.alice.session().await);
    alice.run(&session, r#"call lookup {"n":1}"#).await;
    alice.run(&session, "call payroll").await;
    let acme = acme.with_agent(json!({"instructions": "Changed.", "tools": ["lookup"]})).await;
    let alice = &acme.alice;
    alice.share(&session, "user:bob").await.ok();
    bob.run(&session, "hello").await;

    let (paths, sent) = (model_calls(alice, &session).await, acme.prompts());
    assert_eq!((paths.len(), sent.len()), (5, 5));
    for (path, sent) in paths.iter().zip(sent) {
        let (shown, messages) = (alice.get(path).await.ok(), sent["messages"].as_array().unwrap());
        let said = |message: &Value| {
            json!([
                message["role"],
                message["content"].as_str().unwrap_or_default(),
                message["tool_calls"][0]["function"]["arguments"]
            ])
        };
        let told = |message: &Value| json!([message["role"], message["text"], message["calls"][0]["arguments"]]);
        assert_eq!(shown["instructions"], messages[0]["content"]);
        assert_eq!(
            Vec::from_iter(shown["messages"].as_array().unwrap().iter().map(told)),
            Vec::from_iter(messages[1..].iter().map(said))
        );
        assert_eq!(
            each(shown["tools"].as_array().unwrap(), "/name"),
            each(sent["tools"].as_array().unwrap(), "/function/name")
        );
    }
    let mut statuses = Vec::new();
    for path in &paths {
        statuses.push((bob.get(path).await.status, acme.admin.get(path).await.status));
    }
    assert_eq!(statuses, [(200, 404), (200, 404), (200, 404), (404, 404), (200, 404)]);
    for seq in ["0", "1", "9999", "18446744073709551615", "x"] {
        alice.get(&format!("/v1/sessions/{session}/entries/{seq}/prompt")).await.refused(404, "not_found");
    }
    acme.admin.post("/v1/erasures", json!({"source": "scope:hr"})).await.ok();
    let erased = alice.get(&paths[3]).await.ok();
    assert_eq!(erased["erased"], true);
    assert_lacks(erased, SALARY);
}

#[tokio::test]
async fn the_parts_come_in_the_order_of_how_seldom_they_change() {
    let acme = Company::new().await.with_agent(json!({"tools": ["update_todos", "load_skill", "schedule"]})).await;
    let scope = |name: &str| json!({"name": name, "settings": {"instructions": format!("Rules of {name}.")}});
    acme.apply(json!({"scopes": [scope("org"), scope("finance")]})).await;
    acme.alice.run(&acme.alice.session_of(json!({"agent": "clerk", "scope": "finance"})).await, "hello").await;
    let prompt = acme.last_prompt()["messages"].to_string();
    let places = ["update_todos", "Rules of org", "Rules of finance", "Help.", "Skills:", "hello", "It is now"]
        .map(|part| prompt.find(part).unwrap());
    assert!(places.is_sorted(), "{prompt}");

    let acme =
        acme.with_agent(json!({"tools": ["update_todos", "schedule"], "without": ["primer", "reminders"]})).await;
    acme.alice.ask("hello").await;
    assert_eq!(
        each(acme.last_prompt()["messages"].as_array().unwrap(), "/content"),
        json!(["Rules of org.\n\nHelp.", "hello"])
    );
}

#[tokio::test]
async fn agents_md_and_claude_md_load_as_people_save_them_from_a_folder_and_those_above_it() {
    let acme = Company::new().await.with_sandbox().await;
    let utf16 = Vec::from_iter("\u{feff}Say thanks.\r\nAlways.".encode_utf16().flat_map(u16::to_le_bytes));
    let plant = format!(
        "mkdir -p a/b c; printf '\\357\\273\\277Top\\r\\nrule' > AGENTS.md; echo Rule-a > a/claude.md; echo Rule-c > c/AGENTS.md; \
         head -c {} /dev/zero | tr '\\0' x > a/b/AGENTS.md",
        limits::GUIDANCE_BYTES + 1
    );
    let (session, alice) = (acme.alice.session().await, &acme.alice);
    let first = attach(&acme, &session, &script(&[sh(&plant)]), &[("CLAUDE.md", &utf16)]).await.ok();
    assert_has(json!(alice.entries_of(&first, "guidance").await), r"Say thanks.\nAlways.");
    alice.run(&session, &script(&[("list", json!({"path": "a/b"}))])).await;
    let prompt = acme.last_prompt().to_string();
    for once in [r"Top\nrule", r"Rule-a\n", "It is cut here"] {
        assert_eq!(prompt.matches(once).count(), 2, "{once} is in a message, and in the answer that repeats it");
    }

    let acme = acme.with_agent(json!({"tools": ["shell"], "without": ["guidance"]})).await;
    let run = acme.alice.ask(&script(&[sh("echo Rule > AGENTS.md"), sh("ls")])).await;
    assert_eq!(acme.alice.entries_of(&run, "guidance").await.len(), 0);
}

#[tokio::test]
async fn attached_images_go_to_a_model_with_vision_and_only_the_latest_stay() {
    let acme = Company::new().await;
    let session = acme.alice.session().await;
    assert_has(
        attach(&acme, &session, "look", &[("a.png", PNG)]).await.refused(422, "invalid_body"),
        "attach a document",
    );
    acme.apply(json!({"models": [acme.model(json!({"vision": true}))]})).await;
    assert_has(attach(&acme, &session, "look", &[("a.zip", b"PK")]).await.refused(422, "invalid_body"), "a PNG");
    for count in 1..=limits::PROMPT_PICTURES + 1 {
        acme.replies([Reply::say("A dot.")]);
        assert_eq!(attach(&acme, &session, "look", &[("a.png", PNG)]).await.ok()["status"], "completed");
        assert_eq!(
            acme.last_prompt().to_string().matches("data:image/png").count(),
            count.min(limits::PROMPT_PICTURES)
        );
    }
}

async fn with_spares() -> Company {
    let acme = Company::new().await;
    let spare = |name: &str, changes| acme.model(with(json!({"name": name, "model": name}), changes));
    let models = [
        spare("public", json!({"cleared_for": ["org"]})),
        spare("private", json!({"api": "anthropic"})),
        spare("other", json!({})),
    ];
    acme.apply(json!({"models": models})).await;
    acme.with_agent(json!({"fallback_models": ["public", "private"]})).await
}

#[tokio::test]
async fn a_failing_model_gives_way_to_the_next_that_is_cleared_for_the_context() {
    let acme = with_spares().await;
    let (session, down) = (acme.alice.session().await, || Answer::text(401, "no"));
    for input in ["hello", "call payroll"] {
        acme.script(
            (input != "hello").then(|| streamed(&Reply::call("payroll", json!({})))).into_iter().chain([down()]),
        );
        assert_eq!(acme.alice.run(&session, input).await["status"], "completed");
    }
    assert_eq!(each(&acme.prompts(), "/model"), json!(["scripted", "public", "scripted", "scripted", "private"]));
    acme.script([down(), down()]);
    assert_eq!(acme.alice.run(&session, "again").await["error"]["code"], "model_error");
    assert!(acme.prompts().iter().all(|prompt| prompt["model"] != "public" || !prompt.to_string().contains(SALARY)));
}

#[tokio::test]
async fn a_session_changes_its_model_even_in_the_middle_of_a_run() {
    let acme = with_spares().await;
    let (alice, latch) = (&acme.alice, acme.hold("lookup"));
    let session = alice.session_of(json!({"agent": "clerk", "model": "public"})).await;
    let (run, path) = (alice.start(&session, "call lookup").await, format!("/v1/sessions/{session}"));
    acme.called("lookup", 1).await;
    assert_has(
        alice.patch(&path, json!({"model": "other"})).await.refused(422, "invalid_body"),
        "default, public, private",
    );
    assert_eq!(alice.patch(&path, json!({"model": "private"})).await.ok()["model"], "private");
    latch.open();
    alice.settled(&run).await;
    assert_eq!(alice.patch(&path, json!({"model": "default"})).await.ok()["model"], Value::Null);
    alice.run(&session, "hello").await;
    assert_eq!(each(&acme.prompts(), "/model"), json!(["public", "private", "scripted"]));
}

#[tokio::test]
async fn an_agent_with_a_model_of_the_wrong_kind_is_refused() {
    let acme = with_spares().await;
    let embedder = |name: &str| acme.model(json!({"name": name, "api": "openai-embeddings"}));
    for (changes, cause) in [
        (json!({"model": "vectors"}), "only embeds"),
        (json!({"fallback_models": ["vectors"]}), "only embeds"),
        (json!({"fallback_models": ["default"]}), "its `model` already"),
        (json!({"fallback_models": ["publik"]}), "did you mean `public`"),
        (json!({"embedding_model": "public"}), "openai-embeddings"),
        (json!({"without": ["sumaries"]}), "compaction"),
    ] {
        assert_has(
            acme.refusal(json!({"models": [embedder("vectors")], "agents": [acme.agent(changes)]})).await,
            cause,
        );
    }
    assert_has(acme.refusal(json!({"models": [embedder("public")]})).await, "`clerk` cannot converse");
}

#[tokio::test]
async fn a_tenant_with_a_model_has_an_assistant_until_it_defines_its_own_or_stops_it() {
    let acme = Company::new().await;
    let (bob, ask) = (acme.person("bob"), |input: &str| json!({"agent": "assistant", "input": input}));
    bob.post_raw("/v1/documents?title=Leave", "Leave is thirty days.").await.ok();
    let calls = script(&[
        ("search_documents", json!({"query": "leave"})),
        ("remember", json!({"text": "Bob plans leave."})),
        ("load_skill", json!({"name": "research"})),
    ]);
    let run = bob.post("/v1/runs?wait=60", ask(&calls)).await.ok();
    assert_has(&run["output"], "thirty days");
    assert_eq!(each(&bob.entries_of(&run, "tool_result").await, "/outcome"), json!(["ok", "ok", "ok"]));
    acme.admin.put("/v1/stops/agent:assistant", json!({})).await.ok();
    assert_eq!(bob.post("/v1/runs?wait=60", ask("hello")).await.ok()["error"]["code"], "stopped");
    acme.admin.delete("/v1/stops/agent:assistant").await.ok();
    acme.apply(json!({"agents": [{"name": "assistant", "scope": "hr"}]})).await;
    bob.post("/v1/runs", ask("hello")).await.refused(404, "unknown_agent");
}
