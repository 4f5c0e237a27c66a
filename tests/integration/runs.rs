//! Sessions and runs: the main job, queueing, idempotency, limits and cancel.

use futures_util::future::join_all;
use remit_domain::limits;

use crate::harness::*;

#[tokio::test]
async fn a_run_calls_a_tool_and_answers() {
    let acme = Company::new().await;
    let run = acme.alice.ask(r#"call lookup {"key":"kiwi"}"#).await;
    assert_eq!(run["status"], "completed", "{run}");
    assert_has(text(&run["output"]), r#"{"done":{"key":"kiwi"}}"#);
    assert_eq!(run["usage"], json!({"input_tokens": 20, "output_tokens": 10}));
    assert_eq!(acme.arguments("lookup"), json!([{"key": "kiwi"}]));

    let entries = acme.alice.entries(text(&run["session"])).await;
    let kinds = [
        "input",
        "run_started",
        "model_call",
        "model_reply",
        "tool_call",
        "tool_result",
        "model_call",
        "model_reply",
        "run_ended",
    ];
    assert_eq!(each(&entries, "/kind"), json!(kinds));
    assert_eq!(each(&entries, "/seq"), json!([1, 2, 3, 4, 5, 6, 7, 8, 9]));
    assert_eq!(acme.alice.items(&format!("/v1/sessions/{}/entries?limit=2", text(&run["session"]))).await, entries);
}

#[tokio::test]
async fn a_session_is_read_by_its_audience_alone() {
    let (acme, other) = (Company::new().await, Company::new().await);
    let session =
        acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:bob", "group:night", "scope:hr"]})).await;
    let run = acme.alice.run(&session, "hello").await;
    let run = format!("/v1/runs/{}", text(&run["id"]));
    let reads = [format!("/v1/sessions/{session}"), format!("/v1/sessions/{session}/entries"), run.clone()];
    for reader in [acme.person("bob"), acme.principal(&["user:nia", "--group", "night"]), acme.person("hana")] {
        for path in &reads {
            reader.get(path).await.ok();
        }
    }
    for stranger in [acme.person("fran"), acme.admin.clone(), acme.person("aud"), other.alice.clone()] {
        for path in reads.iter().chain([&format!("/v1/sessions/{session}/events")]) {
            stranger.get(path).await.refused(404, "not_found");
        }
        stranger.post(&format!("/v1/sessions/{session}/runs"), json!({"input": "hi"})).await.refused(404, "not_found");
        stranger.post(&format!("{run}/cancel"), json!({})).await.refused(404, "not_found");
    }
}

#[tokio::test]
async fn a_session_lives_in_its_agents_scope_or_below_and_its_creator_is_a_member() {
    let acme = Company::new().await;
    let payables = json!({"name": "payables", "parent": "finance", "members": [{"who": "user:pat"}, {"who": "user:vic", "roles": ["viewer"]}]});
    acme.apply(json!({"scopes": [payables], "agents": [acme.agent(json!({"name": "teller", "scope": "finance"}))]}))
        .await;
    let create = async |who: &str, agent: &str, scope: Option<&str>| {
        acme.person(who).post("/v1/sessions", json!({"agent": agent, "scope": scope})).await
    };
    assert_eq!(create("alice", "teller", None).await.ok()["scope"], "finance");
    assert_eq!(create("pat", "teller", Some("payables")).await.ok()["scope"], "payables");
    assert_eq!(create("bob", "clerk", Some("personal:bob")).await.ok()["scope"], "personal:bob");
    create("pat", "teller", None).await.refused(403, "forbidden");
    create("vic", "teller", Some("payables")).await.refused(403, "forbidden");
    create("alice", "teller", Some("hr")).await.refused(403, "forbidden");
    create("bob", "clerk", Some("personal:alice")).await.refused(403, "forbidden");
    assert_lacks(create("bob", "teler", None).await.refused(404, "unknown_agent"), "teller");
    acme.principal(&["agent:pricing"])
        .post("/v1/sessions", json!({"agent": "clerk"}))
        .await
        .refused(404, "unknown_agent");
}

#[tokio::test]
async fn a_second_input_waits_its_turn_and_sees_the_first() {
    let acme = Company::new().await;
    let (session, lookup) = (acme.alice.session().await, acme.hold("lookup"));
    let first = acme.alice.start(&session, "call lookup").await;
    acme.called("lookup", 1).await;
    let second = acme.alice.start(&session, "and then?").await;
    until("the input is in the journal", async || !acme.alice.entries_of(&second, "input").await.is_empty()).await;
    assert_eq!(acme.alice.get(&format!("/v1/runs/{}", text(&first["id"]))).await.ok()["status"], "running");
    assert_eq!(acme.alice.get(&format!("/v1/runs/{}?wait=0.1", text(&second["id"]))).await.ok()["status"], "queued");
    lookup.open();
    assert_has(&acme.alice.settled(&second).await["output"], "done at last");
    assert_lacks(&acme.alice.settled(&first).await["output"], "and then?");
}

#[tokio::test]
async fn an_idempotency_key_starts_one_run_however_often_it_is_sent() {
    let acme = Company::new().await;
    let session = acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await;
    let (path, body) = (format!("/v1/sessions/{session}/runs?wait=60"), json!({"input": "call lookup"}));
    let answers = join_all((0..8).map(|_| acme.alice.post_once(&path, "once", body.clone()))).await;
    let runs: Vec<Value> = answers.into_iter().map(Response::ok).collect();
    assert!(runs.iter().all(|run| *run == runs[0] && run["status"] == "completed"), "{runs:?}");
    assert_eq!(acme.calls("lookup").len(), 1);

    acme.alice.post_once(&path, "once", json!({"input": "other"})).await.refused(422, "idempotency_key_reused");
    acme.alice
        .post_once("/v1/sessions", "once", json!({"agent": "clerk"}))
        .await
        .refused(422, "idempotency_key_reused");
    assert_ne!(acme.person("bob").post_once(&path, "once", body).await.ok()["id"], runs[0]["id"]);
}

#[tokio::test]
async fn every_creating_route_honours_an_idempotency_key() {
    let acme = Company::new().await;
    let (operator, other_name) = (acme.stack.client(&["--operator"]), format!("{}-2", acme.name));
    for (client, path, body) in [
        (&operator, "/v1/tenants", json!({"name": other_name, "admins": ["user:ada"]})),
        (&acme.admin, "/v1/apply", json!({"scopes": [{"name": "legal"}]})),
        (&acme.alice, "/v1/sessions", json!({"agent": "clerk", "audience": ["user:new"]})),
    ] {
        let first = client.post_once(path, &acme.name, body.clone()).await.ok();
        assert_eq!(client.post_once(path, &acme.name, body).await.ok(), first, "{path}");
    }
    operator
        .post_once("/v1/tenants", &acme.name, json!({"name": "x", "admins": ["user:ada"]}))
        .await
        .refused(422, "idempotency_key_reused");
    operator
        .post("/v1/tenants", json!({"name": other_name, "admins": ["user:ada"]}))
        .await
        .refused(409, "tenant_exists");
}

#[tokio::test]
async fn an_idempotency_key_is_forgotten_after_its_time() {
    let acme = Company::new().await;
    let create = async || acme.alice.post_once("/v1/sessions", "k", json!({"agent": "clerk"})).await.ok();
    let first = create().await;
    let age = sqlx::query(
        "UPDATE idempotency_keys SET expires_at = expires_at - make_interval(hours => $2) WHERE tenant_id = $1",
    );
    age.bind(acme.id)
        .bind(limits::IDEMPOTENCY_HOURS.cast_signed())
        .execute(&mut acme.stack.superuser().await)
        .await
        .unwrap();
    assert_ne!(create().await["id"], first["id"]);
}

#[tokio::test]
async fn the_calls_of_one_reply_run_together_up_to_the_limit() {
    let acme = Company::new().await;
    let (lookup, count) = (acme.hold("lookup"), limits::PARALLEL_CALLS + 2);
    let run =
        acme.alice.start(&acme.alice.session().await, &format!("call {}", vec!["lookup"; count].join(" & "))).await;
    acme.called("lookup", limits::PARALLEL_CALLS).await;
    assert_eq!(acme.alice.entries_of(&run, "tool_call").await.len(), limits::PARALLEL_CALLS);
    lookup.open();
    assert_eq!(acme.alice.settled(&run).await["status"], "completed");
    assert_eq!(acme.calls("lookup").len(), count);
}

#[tokio::test]
async fn a_run_stops_at_its_step_limit() {
    let acme = Company::new().await;
    acme.apply(json!({"agents": [acme.agent(json!({"max_steps": 3}))]})).await;
    let run = acme.alice.ask(&calls("lookup", 10)).await;
    assert_eq!((&run["status"], &run["error"]["code"]), (&json!("failed"), &json!("step_limit")));
    assert_eq!(acme.prompts().len(), 3);
    acme.assert_usable(&run).await;
}

#[tokio::test]
async fn a_run_stops_at_its_timeout_and_its_open_call_is_unknown() {
    let acme = Company::new().await;
    let _never_opened = acme.hold("pay");
    acme.apply(json!({"agents": [acme.agent(json!({"timeout_seconds": 3}))]})).await;
    let run = acme.alice.ask(r#"call pay {"amount":5}"#).await;
    assert_eq!(run["error"]["code"], "timeout");
    assert_eq!(each(&acme.audited(&run, "tool.result").await, "/outcome"), json!(["unknown"]));
    acme.assert_usable(&run).await;
}

#[tokio::test]
async fn a_run_keeps_its_agents_version_and_meets_todays_policy() {
    let acme = Company::new().await;
    let lookup = acme.hold("lookup");
    let run = acme.alice.start(&acme.alice.session().await, "call lookup\ncall charge").await;
    acme.called("lookup", 1).await;
    acme.apply(json!({"agents": [acme.agent(json!({"instructions": "Changed."}))]})).await;
    acme.add_policy(r#"forbid (principal, action == Action::"tool:charge", resource);"#).await;
    lookup.open();
    assert_eq!(acme.alice.settled(&run).await["status"], "completed");
    assert_eq!(acme.arguments("charge"), json!([]));
    acme.assert_usable(&run).await;
    assert_eq!(each(&acme.prompts(), "/messages/0/content"), json!(["Help.", "Help.", "Help.", "Changed."]));
}

#[tokio::test]
async fn c1_a_cancel_gives_each_open_call_exactly_one_result() {
    let acme = Company::new().await;
    let _still_running = acme.hold("pay");
    let run = acme.alice.start(&acme.alice.session().await, r#"call lookup & pay {"amount":5} & mail"#).await;
    acme.called("pay", 1).await;
    until("the first call has finished", async || acme.alice.entries_of(&run, "tool_result").await.len() == 1).await;
    let card = acme.card(&acme.alice).await;

    assert_eq!(acme.alice.cancel(&run).await["status"], "cancelled");
    let results = acme.alice.entries_of(&run, "tool_result").await;
    assert_eq!(each(&results, "/tool"), json!(["lookup", "pay", "mail"]));
    assert_eq!(each(&results, "/outcome"), json!(["ok", "unknown", "not_run"]));
    assert_has(acme.alice.decide(&card, "approve").await.refused(409, "not_pending"), "void");
    acme.assert_usable(&run).await;
    assert_eq!(acme.arguments("mail"), json!([]));
}

#[tokio::test]
async fn c1_a_cancel_while_a_call_is_streaming_keeps_neither_call_nor_result() {
    let acme = Company::new().await;
    let half = Step::delta(
        json!({"content": "Paying.", "tool_calls": [{"index": 0, "id": "a", "function": {"name": "pay", "arguments": "{\"am"}}]}),
    );
    acme.script([Answer::stream([half, Step::Await(Latch::default())])]);
    let session = acme.alice.session().await;
    let mut events = acme.alice.follow(&session, None).await;
    let run = acme.alice.start(&session, "pay").await;
    events.through("delta").await;
    assert_eq!(acme.alice.cancel(&run).await["status"], "cancelled");
    events.through("discard").await;
    acme.assert_usable(&run).await;
    assert_eq!(each(acme.prompts()[1]["messages"].as_array().unwrap(), "/role"), json!(["system", "user", "user"]));
}

#[tokio::test]
async fn a_queued_or_waiting_run_can_be_cancelled_and_an_ended_one_stays_as_it_is() {
    let acme = Company::new().await;
    let session = acme.alice.session().await;
    let waiting = acme.alice.run(&session, "call mail").await;
    let (queued, last) = (acme.alice.start(&session, "never heard").await, acme.alice.start(&session, "last").await);
    assert_eq!(acme.alice.cancel(&queued).await["status"], "cancelled");
    assert_eq!(acme.alice.settled(&waiting).await["status"], "waiting");
    assert_eq!(acme.alice.cancel(&waiting).await["status"], "cancelled");
    let last = acme.alice.settled(&last).await;
    assert_lacks(text(&last["output"]), "never heard");
    assert_eq!(acme.alice.cancel(&last).await, last);
}

#[tokio::test]
async fn one_tenants_flood_does_not_hold_up_another() {
    let stack = Stack::private(2, &[("REMIT_TENANT_RUNS", "2")]);
    let (busy, quiet) = (Company::on(&stack).await, Company::on(&stack).await);
    let (lookup, mut flood) = (busy.hold("lookup"), Vec::new());
    for _ in 0..6 {
        flood.push(busy.alice.start(&busy.alice.session().await, "call lookup").await);
    }
    busy.called("lookup", 2).await;
    assert_eq!(quiet.alice.ask("hello").await["status"], "completed");
    assert_eq!(busy.prompts().len(), 2);
    lookup.open();
    for run in &flood {
        assert_eq!(busy.alice.settled(run).await["status"], "completed");
    }
}

#[tokio::test]
async fn newcomers_do_not_move_the_access_epoch_and_a_change_of_groups_does() {
    let acme = Company::new().await;
    let database = &mut acme.stack.superuser().await;
    let mut epoch = async || -> i64 {
        sqlx::query_scalar("SELECT access_epoch FROM tenants WHERE tenant_id = $1")
            .bind(acme.id)
            .fetch_one(&mut *database)
            .await
            .unwrap()
    };
    let (before, nia) = (epoch().await, acme.principal(&["user:nia", "--group", "night"]));
    let session = nia.session_of(json!({"agent": "clerk", "audience": ["user:new"]})).await;
    assert_eq!((&nia.run(&session, "hello").await["status"], epoch().await), (&json!("completed"), before));
    acme.person("nia").session().await;
    assert_eq!(epoch().await, before + 1);
}
