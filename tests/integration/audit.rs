//! The audit log, and its queries.

use aws_lc_rs::digest::{SHA256, digest};
use remit_bus::Bus;
use remit_wire::{Message, SealedRecord, proto::AuditRecord};

use crate::harness::*;

#[tokio::test]
async fn a_run_leaves_a_trail_that_says_who_did_what_and_holds_no_content() {
    let acme = Company::new().await;
    let run = acme.alice.ask("call payroll {\"of\":\"kiwi\"}\ncall kiwi_tool").await;
    let mut trail = acme.audit(&format!("session={}", text(&run["session"]))).await;
    trail.retain(|event| event["action"] != "content.read");
    trail.sort_by_key(|event| (event["seq"].as_u64(), text(&event["time"]).to_owned()));
    let turn = ["model.call", "model.result"];
    let expected = [
        &["session.create", "run.create", "run.input", "run.start"][..],
        &turn,
        &["tool.call", "tool.result"],
        &turn,
        &["tool.call"],
        &turn,
        &["run.end"],
    ];
    assert_eq!(each(&trail, "/action"), json!(expected.concat()));
    assert!(
        trail
            .iter()
            .all(|event| event["actor"] == "user:alice" && event["agent"] == "clerk" && event["scope"] == "org")
    );

    let result = &trail[7];
    assert_eq!(
        (&result["tool"], &result["outcome"], &result["call"]),
        (&json!("payroll"), &json!("ok"), &trail[6]["call"])
    );
    assert_eq!(result["sources"], json!(["scope:hr", format!("session:{}", text(&run["session"]))]));

    let database = &mut acme.stack.superuser().await;
    let stored = sqlx::query_scalar("SELECT salt || body FROM payloads WHERE session_id = $1 AND seq = $2");
    let stored: Vec<u8> =
        stored.bind(uuid_of(&run["session"])).bind(result["seq"].as_i64()).fetch_one(&mut *database).await.unwrap();
    assert_eq!(
        result["payload_hash"],
        digest(&SHA256, &stored).as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    );
    let records =
        sqlx::query_scalar("SELECT string_agg(encode(record, 'escape'), '') FROM audit.records WHERE tenant_id = $1");
    let records: String = records.bind(acme.id).fetch_one(database).await.unwrap();
    assert_has(&records, "payroll");
    [SALARY, "kiwi", "alice"].into_iter().for_each(|content| assert_lacks(&records, content));
}

#[tokio::test]
async fn the_log_is_filtered_and_paged_and_belongs_to_one_tenant() {
    let (acme, other) = (Company::new().await, Company::new().await);
    acme.alice.ask("call lookup").await;
    let bobs = acme.person("bob").ask("call lookup").await;
    let log = acme.logged("limit=7").await;
    assert_eq!(each(&log, "/index"), (0..log.len()).collect::<Value>());
    assert!(log.is_sorted_by_key(|event| text(&event["logged_at"]).to_owned()));

    let calls = async |filter: &str| each(&acme.audit(&format!("action=tool.call&{filter}")).await, "/actor");
    let (time, actor_id) =
        (text(&bobs["created_at"]), log.iter().find(|event| event["actor"] == "user:bob").unwrap()["actor_id"].clone());
    for filter in [
        "actor=user:bob".into(),
        format!("actor={}", text(&actor_id)),
        format!("since={time}"),
        format!("run={}", text(&bobs["id"])),
    ] {
        assert_eq!(calls(&filter).await, json!(["user:bob"]), "{filter}");
    }
    assert_eq!(calls(&format!("since=2020-01-01&until={time}&session=")).await, json!(["user:alice"]));
    assert_eq!(calls("actor=user:nobody").await, json!([]));
    assert_eq!(other.audit(&format!("run={}", text(&bobs["id"]))).await, [json!(null); 0]);
    assert_has(
        acme.person("aud").get("/v1/audit/events?action=tool.cal").await.refused(400, "invalid_query"),
        "did you mean `tool.call`",
    );
    assert_has(
        acme.person("aud").get("/v1/audit/events?sesion=x").await.refused(400, "invalid_query"),
        "did you mean `session`",
    );
}

#[tokio::test]
async fn every_route_that_changes_something_is_audited() {
    let acme = Company::new().await;
    acme.admin.put("/v1/credentials/x", json!({"secret": "s"})).await.ok();
    acme.admin.delete("/v1/credentials/x").await.ok();
    let run = acme.alice.ask("call mail\ncall mail").await;
    acme.alice.decide(&acme.card(&acme.alice).await, "approve").await.ok();
    acme.alice.cancel(&run).await;
    let (parked, call) = crate::app_tools::pending(&acme).await;
    acme.alice.post(&format!("/v1/runs/{parked}/calls/{call}/result?wait=60"), json!({"result": 1})).await.ok();
    crate::files::upload(&acme.alice, "a", b"").await;
    let server = McpServer::start(&acme, "wiki", &[]);
    acme.apply(json!({"mcp_servers": [McpServer::spec(&acme, "wiki", json!({}))]})).await;
    server.state().tools.push(mcp_tool("new"));
    let listed = acme.admin.post("/v1/mcp-servers/wiki/refresh", json!({})).await.ok();
    acme.admin.post("/v1/mcp-servers/wiki/accept", json!({"tools": {"new": listed["items"][0]["digest"]}})).await.ok();
    let (webhook, delivery) = crate::webhooks::delivered(&acme).await;
    acme.alice.post(&format!("/v1/webhooks/{webhook}/deliveries/{delivery}/redeliver"), json!({})).await.ok();
    acme.alice.delete(&format!("/v1/webhooks/{webhook}")).await.ok();
    let (session, bob) = (format!("/v1/sessions/{}", text(&run["session"])), acme.person("bob"));
    acme.alice.patch(&session, json!({"title": "t"})).await.ok();
    for (client, path) in
        [(&acme.alice, format!("{session}/audience/user:bob")), (&acme.admin, "/v1/scopes/hr/members/user:bob".into())]
    {
        client.put(&path, json!({})).await.ok();
        client.delete(&path).await.ok();
    }
    let document =
        format!("/v1/documents/{}", text(&acme.alice.post_raw("/v1/documents?title=a", "text").await.ok()["id"]));
    acme.alice.put(&format!("{document}/readers/user:bob"), json!({})).await.ok();
    acme.alice.delete(&format!("{document}/readers/user:bob")).await.ok();
    acme.alice.delete(&document).await.ok();
    acme.admin.put("/v1/scopes/legal", json!({})).await.ok();
    bob.post("/v1/revocations", json!({})).await.ok();
    acme.admin.put("/v1/principals/user:bob", json!({"active": false})).await.ok();
    let issuers = json!({"issuers": [Provider::unique().trust("agents")]});
    acme.stack.client(&["--operator"]).put(&format!("/v1/tenants/{}/issuers", acme.name), issuers).await.ok();
    let secret = acme.admin.post("/v1/principals/app:desk/secrets", json!({})).await.ok();
    let form =
        format!("grant_type=client_credentials&client_id=app:desk&client_secret={}", text(&secret["client_secret"]));
    Client::shared("").post_raw("/oauth/token", form).await.ok();
    acme.admin.delete(&format!("/v1/principals/app:desk/secrets/{}", text(&secret["id"]))).await.ok();
    let idp = crate::scim::Idp::of(&acme).await;
    idp.0.delete(&idp.create("Users", json!({"userName": "zoe"})).await).await.ok();
    use_the_harness(&acme).await;
    acme.admin.put("/v1/stops/tool:pay", json!({})).await.ok();
    acme.admin.delete("/v1/stops/tool:pay").await.ok();
    let grant = json!({"agent": "clerk", "tool": "mail", "when": "true", "expires": in_seconds(60)});
    acme.alice
        .delete(&format!("/v1/grants/{}", text(&acme.alice.post("/v1/grants", grant).await.ok()["id"])))
        .await
        .ok();
    acme.admin.post("/v1/simulate", json!({"request": {"principal": "user:alice", "tool": "mail"}})).await.ok();
    acme.admin.post("/v1/replay", json!({"draft": {}})).await.ok();
    acme.admin.get("/v1/verdicts").await.ok();
    acme.admin.put("/v1/agents/clerk", json!({"tools": ["ask_user"]})).await.ok();
    acme.alice.ask(r#"call ask_user {"question":"Why?"}"#).await;
    crate::questions::answer(&acme.alice, &acme.alice.items("/v1/questions").await[0], "Because.").await.ok();
    acme.admin.post("/v1/agents/clerk/rollback", json!({"version": 1})).await.ok();
    acme.admin.delete("/v1/agents/clerk").await.ok();
    let (ivy, operator) = (acme.person("ivy"), acme.stack.client(&["--operator"]));
    let input = acme.audit("action=run.input").await.remove(0);
    ivy.post("/v1/audit/reveals", json!({"index": input["index"], "reason": "A complaint."})).await.ok();
    ivy.post("/v1/export", json!({"reason": "A move."})).await.ok();
    acme.check_log().await;
    acme.admin.put("/v1/audit/sinks/siem", json!({"format": "json", "url": acme.outside.url()})).await.ok();
    acme.admin.delete("/v1/audit/sinks/siem").await.ok();
    let hold = acme.admin.post("/v1/holds", json!({"source": "tenant", "reason": "A suit."})).await.ok();
    ivy.delete(&format!("/v1/holds/{}", text(&hold["id"]))).await.ok();
    acme.admin.post("/v1/erasures", json!({"source": "scope:hr"})).await.ok();
    let tenant = operator.delete(&format!("/v1/tenants/{0}?confirm={0}", acme.name)).await.ok();
    acme.audit_settled().await;

    let log = remit(&operator, &["tenants", "log", text(&tenant["id"])], "").await.1;
    assert_has(&log, "audit.read");
    assert_has(&log, "verdicts.read");
    for (_, _, operation) in crate::auth::routes(&acme.stack).await.into_iter().filter(|(method, ..)| method != "GET") {
        let action = match text(&operation["operationId"]) {
            "create_tenant" => "tenant.create",
            "set_issuers" => "issuer.add",
            "create_secret" => "secret.create",
            "delete_secret" => "secret.delete",
            "issue_token" => "token.issue",
            "create_scim" | "replace_scim" | "patch_scim" => "scim.write",
            "delete_scim" => "scim.delete",
            "search_scim" | "search_all_scim" | "post_subscribe_to_task" => continue,
            "create_webhook" | "create_push_config" => "webhook.create",
            "delete_webhook" | "delete_push_config" => "webhook.delete",
            "supply_result" | "call_back" => "tool.supply",
            "upload_file" => "file.upload",
            "refresh_mcp_tools" => "mcp.refresh",
            "accept_mcp_tools" => "mcp.accept",
            "redeliver" => "webhook.redeliver",
            "apply" => "manifest.apply",
            "set_credential" | "set_scope_secret" | "set_connection" => "credential.set",
            "delete_credential" | "delete_scope_secret" | "delete_connection" => "credential.delete",
            "update_session" => "session.update",
            "add_to_audience" => "audience.add",
            "remove_from_audience" => "audience.remove",
            "upload_document" | "replace_document" => "document.upload",
            "share_document" => "document.share",
            "unshare_document" => "document.unshare",
            "delete_document" => "document.delete",
            "set_scope" => "scope.set",
            "set_member" => "member.set",
            "remove_member" => "member.remove",
            "revoke_tokens" => "token.revoke",
            "set_principal" => "principal.deactivate",
            "create_session" | "fork_session" | "ask_aside" => "session.create",
            // `a2a.rs` and `doors.rs` find the records of their own routes.
            "create_run" | "run_once" | "complete_chat" | "serve_mcp" | "serve_rpc" | "send_message"
            | "stream_message" => "run.create",
            "cancel_run" | "cancel_task" => "run.cancel",
            "decide_approval" => "approval.decide",
            "answer_question" => "question.answer",
            "create_grant" => "grant.create",
            "revoke_grant" => "grant.revoke",
            "set_stop" => "stop.set",
            "lift_stop" => "stop.lift",
            "reveal_payload" => "content.reveal",
            "export_tenant" => "tenant.export",
            "check_audit_log" => "audit.check",
            "set_sink" => "sink.set",
            "delete_sink" => "sink.delete",
            "place_hold" => "hold.place",
            "release_hold" => "hold.release",
            "create_erasure" => "content.erase",
            "delete_tenant" => "tenant.delete",
            "create_memory" | "correct_memory" => "memory.save",
            "delete_memory" => "memory.delete",
            "save_skill" | "accept_skill" => "skill.save",
            "promote_skill" => "skill.propose",
            "delete_skill" => "skill.delete",
            "create_schedule" => "schedule.create",
            "update_schedule" => "schedule.pause",
            "delete_schedule" => "schedule.delete",
            "set_event_source" => "event_source.set",
            "delete_event_source" => "event_source.delete",
            "receive_event" => "event.receive",
            "simulate" => "policy.simulate",
            "replay" => "policy.replay",
            _ if ["agents", "tools", "mcp-servers", "models", "policies", "hooks", "budgets"]
                .contains(&text(&operation["tags"][0])) =>
            {
                "config.change"
            }
            other => panic!("say here how `{other}` is audited, and call it above"),
        };
        assert_has(&log, &format!("\"{action}\""));
    }
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take());
    let changes = events.filter(|event| event["action"] == "config.change" && event["target"] == "agent:clerk");
    assert_eq!(each(&changes.collect::<Vec<_>>(), "/outcome"), json!(["created", "updated", "updated", "removed"]));
}

async fn use_the_harness(acme: &Company) {
    let alice = &acme.alice;
    let memory = alice.post("/v1/memories", json!({"text": "A fact."})).await.ok();
    alice.delete(&format!("/v1/memories/{}", text(&memory["id"]))).await.ok();
    alice.post("/v1/skills", crate::skills::skill("triage", "personal", "")).await.ok();
    alice.post("/v1/skills/personal/triage/promote", json!({"to": "org"})).await.ok();
    alice.delete("/v1/skills/personal/triage").await.ok();
    let timer = json!({"message": "Look.", "in_seconds": 3600});
    let timer = alice.post(&format!("/v1/sessions/{}/schedules", alice.session().await), timer).await.ok();
    let timer = format!("/v1/schedules/{}", text(&timer["id"]));
    alice.patch(&timer, json!({"paused": true})).await.ok();
    alice.delete(&timer).await.ok();
    let secret = acme.admin.put("/v1/event-sources/airline", json!({})).await.ok()["secret"].take();
    crate::schedules::send_signed(acme, ("a", text(&secret), 0), r#"{"topic": "a"}"#).await.ok();
    acme.admin.delete("/v1/event-sources/airline").await.ok();
}

#[tokio::test]
async fn a_repeated_or_malformed_record_changes_nothing_and_holds_up_nothing() {
    let acme = Company::new().await;
    acme.audit_settled().await;
    let first = sqlx::query_scalar("SELECT record FROM audit.records WHERE tenant_id = $1 AND index = 0").bind(acme.id);
    let first: Vec<u8> = first.fetch_one(&mut acme.stack.superuser().await).await.unwrap();
    let bus = Bus::connect(
        &remit_platform::Nats::at(&acme.stack.settings("api")["REMIT_NATS_URL"]),
        remit_platform::Service::Api,
    )
    .await
    .unwrap();
    let sender = bus.audit_sender();
    let timeless = AuditRecord { tenant: acme.id.into(), action: "x".into(), ..AuditRecord::default() }.encode_to_vec();
    for bytes in [first.clone(), first, b"\xff not a record".to_vec(), timeless] {
        sender.send(SealedRecord(bytes)).await.unwrap();
    }
    until("the bad record is reported", async || {
        acme.stack.logs().contains("a record on the audit stream is malformed")
    })
    .await;
    acme.alice.session().await;
    assert_eq!(
        (acme.audit("action=session.create").await.len(), acme.audit("action=tenant.create").await.len()),
        (1, 1)
    );
    assert_has(acme.check_log().await.1, "record_set_aside: A malformed record");
}

#[tokio::test]
async fn a_record_has_the_delegation_the_audience_the_approver_the_cost_and_the_callers_trace() {
    let acme = Company::new().await;
    acme.apply(json!({"models": [acme.model(json!({"price": {"input": 1000, "output": 1000}}))]})).await;
    acme.admin.put("/v1/scopes/hr/members/app:desk", json!({})).await.ok();
    let (desk, hana) = (acme.principal(&["user:alice", "--via", "app:desk"]), acme.person("hana"));
    let session = desk.session_of(json!({"agent": "clerk", "audience": ["user:hana"]})).await;
    let request = desk.request(reqwest::Method::POST, &format!("/v1/sessions/{session}/runs?wait=60"));
    let request = request.header("traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
    let run = Response::of(request.json(&json!({"input": "call payroll\ncall browse"}))).await.ok();
    hana.decide(&acme.card(&hana).await, "approve").await.ok();
    desk.settled(&run).await;

    let traced = acme.audit("trace=4bf92f3577b34da6a3ce929d0e0e4736&actor=app:desk").await;
    let of = |action: &str| traced.iter().filter(|event| event["action"] == action).cloned().collect::<Vec<_>>();
    let calls = of("tool.call");
    assert_eq!(each(&calls, "/decision"), json!(["allow", "ask", "allow"]));
    assert_eq!((&calls[1]["approvers"], &calls[2]["approved_by"]), (&json!(["scope:hr"]), &json!(["user:hana"])));
    assert_eq!(
        (&calls[2]["actor"], &calls[2]["via"], &calls[2]["audience_size"]),
        (&json!("user:alice"), &json!("app:desk"), &json!(2))
    );
    assert_has(&calls[2]["audience"], "user:hana");
    let costs: f64 = of("model.result").iter().map(|result| result["cost"].as_f64().unwrap()).sum();
    assert!(costs > 0.0 && (costs - of("run.end")[0]["cost"].as_f64().unwrap()).abs() < 1e-9);
    assert_eq!(of("run.create").len(), 1);
    assert_eq!(each(&acme.audited(&run, "source.release").await, "/actor"), json!(["user:hana"]));
}

#[tokio::test]
async fn a_refused_request_is_audited_without_the_callers_text_and_a_revoked_token_cannot_flood_the_log() {
    let acme = Company::new().await;
    let (session, bob) = (acme.alice.session().await, acme.person("bob"));
    bob.get(&format!("/v1/sessions/{session}/entries")).await.refused(404, "not_found");
    let other = Company::new().await;
    other.alice.get(&format!("/v1/sessions/{session}")).await.refused(404, "not_found");
    assert_eq!(each(&other.audit("action=request.refuse").await, "/session"), json!([null]));
    bob.put("/v1/credentials/kiwi", json!({"secret": "kiwi"})).await.refused(403, "forbidden");
    bob.post("/v1/revocations", json!({})).await.ok();
    for _ in 0..5 {
        bob.get("/v1/me").await.refused(401, "token_revoked");
    }
    let refused = acme.audit("action=request.refuse&actor=user:bob").await;
    assert_eq!(
        each(&refused, "/target"),
        json!(["GET /v1/sessions/{id}/entries", "PUT /v1/credentials/{name}", "GET /v1/me"])
    );
    assert_eq!(
        (each(&refused, "/cause"), &refused[0]["session"]),
        (json!(["not_found", "forbidden", "token_revoked"]), &json!(session))
    );
}

#[tokio::test]
async fn under_load_each_action_is_logged_once_though_the_audit_service_and_nats_with_its_data_are_lost() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    let load = (0..8).map(async |_| acme.alice.ask(&calls("charge", 30)).await["status"].take());
    let faults = async {
        acme.called("charge", 30).await;
        stack.bounce("audit", Signal::KILL).await;
        // While the audit service is frozen, records pile up in the stream that is then lost.
        stack.signal("audit", Signal::STOP);
        acme.called("charge", (acme.calls("charge").len() + 30).min(240)).await;
        stack.signal("nats", Signal::STOP);
        std::fs::remove_dir_all(stack.dir.join("nats")).unwrap();
        stack.signal("audit", Signal::KILL);
        stack.bounce("nats", Signal::KILL).await;
    };
    let (statuses, ()) = tokio::join!(futures_util::future::join_all(load), faults);
    assert_eq!(statuses, ["completed"; 8]);

    let mut seen: Vec<String> =
        acme.calls("charge").iter().map(|call| call.headers["idempotency-key"].clone()).collect();
    seen.sort();
    for action in ["tool.call", "tool.result"] {
        let events = acme.audit(&format!("action={action}&limit=500")).await;
        let mut logged: Vec<String> =
            events.iter().map(|event| format!("{}_{}", text(&event["run"]), text(&event["call"]))).collect();
        logged.sort();
        assert_eq!((logged.len(), &logged), (240, &seen));
    }
    assert_eq!(acme.check_log().await.0, 0);
}
