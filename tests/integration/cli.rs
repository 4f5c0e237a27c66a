//! The client commands.

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;

#[tokio::test]
async fn run_shows_each_action_and_verdict_and_keeps_standard_output_for_the_answer() {
    let acme = Company::new().await;
    acme.add_policy(r#"@reason("No cards.") forbid (principal, action == Action::"tool:charge", resource);"#).await;
    let calls = Reply::call("lookup", json!({"key": "k"})).and("charge", json!({})).and("pay", json!({"amount": 5000}));
    acme.script([streamed(&calls), streamed(&Reply::say("All \u{1b}[2Jdone."))]);
    let (child, fran) = (start(&acme.alice, &["run", "clerk", "go"]), acme.person("fran"));
    fran.decide(&acme.card(&fran).await, "approve").await.ok();
    let (code, answer, actions) = finish(child).await;
    assert_eq!((code, answer.as_str()), (0, "All \\u{1b}[2Jdone.\n"));
    for line in [
        r#"allow    lookup {"key":"k"}"#,
        "deny     charge",
        "No cards.",
        "ask      pay",
        "approver of finance",
        "approved by user:fran",
        "ok       pay",
    ] {
        assert_has(&actions, line);
    }
}

#[tokio::test]
async fn run_fails_with_the_cause_and_ctrl_c_cancels_it() {
    let acme = Company::new().await;
    acme.script([Answer::text(400, "no such model")]);
    let (code, _, error) = remit(&acme.alice, &["run", "clerk", "-"], "from a pipe").await;
    assert_eq!((code, &acme.prompts()[0]["messages"][1]["content"]), (1, &json!("from a pipe")));
    assert_has(error, "no such model");
    assert_has(remit(&acme.alice, &["run", "clark", "go"], "").await.2, "did you mean `clerk`?");
    assert_has(remit(&Client::new(&acme.alice.url, ""), &["run", "clerk", "go"], "").await.2, "REMIT_TOKEN is not set");

    let _lookup = acme.hold("lookup");
    let mut child = start(&acme.alice, &["run", "clerk", "call lookup"]);
    let mut actions = BufReader::new(child.stderr.take().unwrap()).lines();
    while !actions.next_line().await.unwrap().unwrap().contains("allow") {}
    send(child.id().unwrap(), Signal::INT);
    assert_eq!(finish(child).await.0, 1);
    assert_eq!(each(&acme.audit("action=run.end").await, "/outcome"), json!(["failed", "cancelled"]));
}

#[tokio::test]
async fn chat_keeps_one_session_and_asks_at_the_keyboard() {
    let acme = Company::new().await;
    let (code, answers, actions) =
        remit(&acme.alice, &["chat", "clerk"], "kiwi\r\n\ncall mail {\"n\":1}\ny\ncall mail {\"n\":2}\nn\n").await;
    assert_eq!((code, acme.arguments("mail")), (0, json!([{"n": 1}])), "{actions}");
    assert_eq!(answers.lines().filter(|answer| answer.starts_with("I saw: kiwi")).count(), 3);
    assert_has(actions, "Approve? [y/N]");
}

#[tokio::test]
async fn every_route_has_a_command() {
    let acme = Company::new().await;
    let (operator, auditor, tenant) =
        (acme.stack.client(&["--operator"]), acme.person("aud"), format!("{}-2", acme.name));
    let waiting = acme.alice.ask("call mail").await;
    let (session, run, card) = (text(&waiting["session"]), text(&waiting["id"]), acme.card(&acme.alice).await);
    acme.audit_settled().await;
    let document = acme.alice.post_raw("/v1/documents?title=a", "first").await.ok();
    let document = text(&document["id"]);
    let secret = acme.admin.post("/v1/principals/app:desk/secrets", json!({})).await.ok();
    let mut for_token = command(&acme.alice, &["secrets", "token", "app:desk"]);
    let for_token = for_token.env("REMIT_CLIENT_SECRET", text(&secret["client_secret"])).spawn().unwrap();
    Client::shared(finish(for_token).await.1.trim()).get("/v1/me").await.ok();
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, content: Value| {
        std::fs::write(folder.path().join(name), format!("\u{feff}{content}\r\n")).unwrap();
        folder.path().join(name).display().to_string()
    };
    let issuers = &file("issuers", json!({"issuers": [Provider::unique().trust("agents")]}));
    let (zoe, team) = (&file("zoe", json!({"userName": "zoey"})), &file("team", json!({"displayName": "team"})));
    let patch = &file("patch", json!({"Operations": [{"op": "add", "path": "displayName", "value": "Zed"}]}));
    let idp = crate::scim::Idp::of(&acme).await;
    let user = idp.create("Users", json!({"userName": "zoe"})).await;
    let (idp, user) = (&idp.0, user.rsplit('/').next().unwrap());
    let budget = json!({"name": "cap", "per": "tenant", "period": "day", "steps": 99});
    acme.apply(json!({"budgets": [budget], "agents": [{"name": "asker", "tools": ["ask_user"]}, crate::graphs::smallest("drawn", "org")]})).await;
    acme.alice
        .run(&acme.alice.session_of(json!({"agent": "asker"})).await, r#"call ask_user {"question":"Why?"}"#)
        .await;
    let (question, soon) = (acme.alice.items("/v1/questions").await.remove(0), &in_seconds(600));
    let grant = acme
        .alice
        .post("/v1/grants", json!({"agent": "clerk", "tool": "pay", "when": "false", "expires": soon}))
        .await
        .ok();
    let (ivy, input) = (acme.person("ivy"), acme.audit("action=run.input").await[0]["index"].to_string());
    let hold = acme.admin.post("/v1/holds", json!({"source": "user:hana", "reason": "A suit."})).await.ok();
    let gone =
        operator.post("/v1/tenants", json!({"name": format!("{}-3", acme.name), "admins": ["user:ada"]})).await.ok();
    let (webhook, delivery) = crate::webhooks::delivered(&acme).await;
    let (parked, call) = crate::app_tools::pending(&acme).await;
    let upload = crate::files::upload(&acme.alice, "a", b"its bytes").await;
    let server = McpServer::start(&acme, "wiki", &[]);
    acme.apply(json!({"mcp_servers": [McpServer::spec(&acme, "wiki", json!({}))]})).await;
    server.state().tools.push(mcp_tool("new"));
    let held = format!(
        "new={}",
        text(&acme.admin.post("/v1/mcp-servers/wiki/refresh", json!({})).await.ok()["items"][0]["digest"])
    );
    for per in ["scope", "user"] {
        assert_eq!(
            remit(&acme.admin, &["credentials", "set", per, "--per", per, "--host", "crm.example"], "").await.0,
            0
        );
    }
    let memory = acme.alice.post("/v1/memories", json!({"text": "kiwi"})).await.ok();
    let replayed = acme.alice.ask("hello").await;
    let timer = acme
        .alice
        .post(&format!("/v1/sessions/{session}/schedules"), json!({"message": "plum", "in_seconds": 3600}))
        .await
        .ok();
    let (memory, timer, key) =
        (text(&memory["id"]), text(&timer["id"]), &file("key", json!("a secret that is long enough")));
    let skill = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/travel/expense-report/SKILL.md");
    let commands: &[(&str, &Client, &[&str], &str)] = &[
        ("get_prompt", &acme.alice, &["sessions", "prompt", session, "3"], "Help."),
        ("replay_run", &acme.alice, &["replay", text(&replayed["id"])], "takes the same 2 steps"),
        ("list_todos", &acme.alice, &["sessions", "todos", session], "STATUS"),
        ("list_decisions", &acme.alice, &["sessions", "decisions", session], "TEXT"),
        ("create_memory", &acme.alice, &["memories", "add", "lime", "--scope", "hr"], "scope:hr"),
        ("list_memories", &acme.alice, &["memories", "list", "kiwi", "--about-me"], memory),
        ("correct_memory", &acme.alice, &["memories", "correct", memory, "pear"], "pear"),
        ("get_memory", &acme.alice, &["memories", "get", memory], "pear"),
        ("list_memory_versions", &acme.alice, &["memories", "versions", memory], "kiwi"),
        ("delete_memory", &acme.alice, &["memories", "delete", memory], ""),
        ("save_skill", &acme.alice, &["skills", "save", skill], "personal:alice"),
        ("get_skill", &acme.alice, &["skills", "get", "personal", "expense-report"], "==> scripts/total.py"),
        ("promote_skill", &acme.alice, &["skills", "promote", "personal", "expense-report", "org"], "proposed"),
        ("list_skills", &acme.admin, &["skills", "list"], "proposed"),
        ("accept_skill", &acme.admin, &["skills", "accept", "org", "expense-report", "1"], "current"),
        ("list_skill_versions", &acme.alice, &["skills", "versions", "remit:built-in", "research"], "current"),
        ("delete_skill", &acme.admin, &["skills", "delete", "org", "expense-report"], ""),
        ("create_schedule", &acme.alice, &["schedules", "create", session, "go", "--cron", "0 0 29 2 *"], "sch_"),
        ("list_all_schedules", &acme.admin, &["schedules", "list"], timer),
        ("preview_audience", &acme.alice, &["sessions", "share", session, "user:bob", "--dry-run"], "scope:hr"),
        ("draw_agent", &acme.alice, &["graph", "draw", "--agent", "drawn"], "reads the request"),
        ("list_schedules", &acme.alice, &["schedules", "list", session], "plum"),
        ("update_schedule", &acme.alice, &["schedules", "pause", timer], "by_hand"),
        ("delete_schedule", &acme.alice, &["schedules", "delete", timer], ""),
        ("set_event_source", &acme.admin, &["event-sources", "set", "crm", "--secret-file", key], "crm"),
        ("list_event_sources", &acme.alice, &["event-sources", "list"], "crm"),
        (
            "receive_event",
            &acme.alice,
            &["event-sources", "send", &acme.name, "crm", r#"{"topic":"a"}"#, "--secret-file", key],
            "",
        ),
        ("delete_event_source", &acme.admin, &["event-sources", "delete", "crm"], ""),
        ("healthz", &acme.alice, &["health"], "ready"),
        ("readyz", &acme.alice, &["health"], "postgres"),
        ("upload_file", &acme.alice, &["files", "upload", zoe], "fil_"),
        ("get_file", &acme.alice, &["files", "get", text(&upload)], "its bytes"),
        ("list_files", &acme.alice, &["files", "list", session], ""),
        ("list_mcp_tools", &acme.admin, &["mcp-servers", "tools", "wiki"], "readOnlyHint"),
        ("accept_mcp_tools", &acme.admin, &["mcp-servers", "accept", "wiki", &held], "accepted"),
        ("refresh_mcp_tools", &acme.admin, &["mcp-servers", "tools", "wiki", "--refresh"], "accepted"),
        ("set_scope_secret", &acme.admin, &["credentials", "set", "scope", "--scope", "finance"], ""),
        ("delete_scope_secret", &acme.admin, &["credentials", "delete", "scope", "--scope", "finance"], ""),
        ("set_connection", &acme.alice, &["connections", "add", "user"], ""),
        ("list_connections", &acme.alice, &["connections", "list"], "crm.example"),
        ("delete_connection", &acme.alice, &["connections", "remove", "user"], ""),
        ("openapi_document", &acme.alice, &["openapi"], "/v1/apply"),
        ("create_tenant", &operator, &["tenants", "create", &tenant, "--admin", "user:ada"], "ten_"),
        ("set_issuers", &operator, &["tenants", "issuers", &tenant, "--set", issuers], "agents"),
        ("get_issuers", &operator, &["tenants", "issuers", &tenant], "agents"),
        ("create_secret", &acme.admin, &["secrets", "create", "app:desk"], "remit_secret_"),
        ("list_secrets", &acme.admin, &["secrets", "list", "app:desk"], text(&secret["id"])),
        ("delete_secret", &acme.admin, &["secrets", "delete", "app:desk", text(&secret["id"])], ""),
        ("create_scim", idp, &["scim", "create", "group", team], "grp_"),
        ("get_scim", idp, &["scim", "get", "user", user], "zoe"),
        ("replace_scim", idp, &["scim", "replace", "user", user, zoe], "zoey"),
        ("patch_scim", idp, &["scim", "patch", "user", user, patch], "Zed"),
        ("search_scim list_scim", idp, &["scim", "list", "user", "--filter", "displayName pr"], "zoey"),
        ("search_all_scim", idp, &["scim", "list"], "team"),
        ("delete_scim", idp, &["scim", "delete", "user", user], ""),
        ("get_scim_config list_scim_types get_scim_type", idp, &["scim", "describe"], "/Groups"),
        ("list_scim_schemas get_scim_schema", idp, &["scim", "describe"], "givenName"),
        ("apply", &acme.admin, &["apply", "-", "--dry-run"], "created  scope    legal"),
        ("set_credential", &acme.admin, &["credentials", "set", "key"], "Bearer"),
        ("list_credentials", &acme.admin, &["credentials", "list"], "key"),
        ("delete_credential", &acme.admin, &["credentials", "delete", "key"], ""),
        ("create_session", &acme.alice, &["sessions", "create", "clerk", "--audience", "user:bob"], "user:bob"),
        ("get_session", &acme.alice, &["sessions", "get", session], "clerk"),
        ("list_entries", &acme.alice, &["sessions", "entries", session, "--json"], r#""kind":"tool_call""#),
        ("list_approvals", &acme.alice, &["approvals", "list"], text(&card["id"])),
        ("decide_approval", &acme.alice, &["approvals", "deny", text(&card["id"])], "denied"),
        ("get_run", &acme.alice, &["runs", "get", run, "--wait", "60"], "completed"),
        ("cancel_run", &acme.alice, &["runs", "cancel", run], "completed"),
        ("create_run", &acme.alice, &["runs", "create", session, "more", "--wait", "60"], "I saw"),
        ("run_once", &acme.alice, &["runs", "once", "clerk", "more", "--wait", "60"], "I saw"),
        ("list_calls", &acme.alice, &["runs", "calls", &parked], &call),
        ("supply_result", &acme.alice, &["runs", "supply", &parked, &call, "Oslo"], &parked),
        ("get_tenant_keys", &acme.alice, &["tenants", "keys", &acme.name], "Ed25519"),
        ("create_webhook", &acme.alice, &["webhooks", "create", acme.outside.url(), "--event", "run.ended"], "whsec_"),
        ("list_webhooks", &acme.alice, &["webhooks", "list"], &webhook),
        ("list_deliveries", &acme.alice, &["webhooks", "deliveries", &webhook], &delivery),
        ("redeliver", &acme.alice, &["webhooks", "redeliver", &webhook, &delivery], "pending"),
        ("delete_webhook", &acme.alice, &["webhooks", "delete", &webhook], ""),
        ("list_sessions", &acme.alice, &["sessions", "list", "mail"], session),
        (
            "update_session",
            &acme.alice,
            &["sessions", "update", session, "--title", "Post", "--metadata", "a:b"],
            "Post",
        ),
        ("add_to_audience", &acme.alice, &["sessions", "share", session, "user:a+b/c%d@x"], "user:a+b/c%d@x"),
        ("list_held_back", &acme.alice, &["sessions", "held-back", session], "scope:hr"),
        ("remove_from_audience", &acme.alice, &["sessions", "unshare", session, "user:a+b/c%d@x"], ""),
        ("fork_session", &acme.alice, &["sessions", "fork", session], session),
        ("ask_aside", &acme.alice, &["runs", "aside", run], "waiting"),
        ("upload_document", &acme.alice, &["documents", "upload", "-", "--scope", "hr"], "doc_"),
        ("replace_document", &acme.alice, &["documents", "replace", document, "-"], "\"version\": 2"),
        ("list_documents", &acme.alice, &["documents", "list", "legal"], document),
        ("get_document", &acme.alice, &["documents", "get", document, "--version", "1"], "first"),
        ("share_document", &acme.alice, &["documents", "share", document, "user:bob"], "user:bob"),
        ("unshare_document", &acme.alice, &["documents", "unshare", document, "user:bob"], ""),
        ("delete_document", &acme.alice, &["documents", "delete", document], ""),
        ("get_manifest", &acme.admin, &["get"], "name: clerk"),
        ("get_manifest_schema", &acme.admin, &["schema"], "$defs"),
        (
            "simulate",
            &acme.admin,
            &["simulate", "user:alice", "pay", r#"{"amount":5000}"#],
            "ask scope:finance (1): Payments over",
        ),
        ("replay", &acme.admin, &["replay", "--without", "payments"], ""),
        ("list_verdicts", &acme.alice, &["verdicts", "--run", run], "Policy requires an approval"),
        ("get_usage", &acme.admin, &["usage", "--by", "principal"], "user:alice"),
        ("get_budget_usage", &acme.admin, &["usage", "--budget", "cap"], "tenant"),
        (
            "create_grant",
            &acme.alice,
            &["grants", "create", "clerk", "pay", "--when", "false", "--expires", soon],
            "grt_",
        ),
        ("revoke_grant", &acme.alice, &["grants", "revoke", text(&grant["id"])], ""),
        ("list_grants", &acme.alice, &["grants", "list", "--ended"], "revoked"),
        ("list_questions", &acme.alice, &["questions", "list"], "Why?"),
        ("answer_question", &acme.alice, &["questions", "answer", text(&question["id"]), "Because."], "answered"),
        ("set_stop", &acme.admin, &["stops", "set", "tool:pay", "--reason", "Audit"], "Audit"),
        ("list_stops", &acme.admin, &["stops", "list"], "tool:pay"),
        ("lift_stop", &acme.admin, &["stops", "lift", "tool:pay"], ""),
        ("get_me", &acme.alice, &["me"], "user:alice"),
        ("set_scope", &acme.admin, &["scopes", "set", "legal", "--parent", "hr"], "admin"),
        ("list_scopes", &acme.admin, &["scopes", "list"], "legal"),
        ("set_member", &acme.admin, &["scopes", "add", "legal", "user:bob", "--role", "viewer"], "viewer"),
        ("list_readers", &acme.admin, &["readers", "scope:legal"], "user:bob"),
        ("remove_member", &acme.admin, &["scopes", "remove", "legal", "user:bob"], ""),
        ("list_members", &acme.admin, &["scopes", "members", "legal", "--history"], "user:bob"),
        ("revoke_tokens", &acme.admin, &["principals", "revoke", "user:bob"], ""),
        ("set_principal", &acme.admin, &["principals", "deactivate", "user:bob"], "false"),
        ("list_audit_events", &auditor, &["audit", "events", "--run", run, "--action", "tool.call"], "mail"),
        ("count_audit_events", &auditor, &["audit", "count", "--by", "tool"], "mail"),
        ("export_audit_log", &auditor, &["audit", "export", "--format", "ocsf"], "class_uid"),
        ("get_checkpoint", &auditor, &["audit", "key"], "remit/ten_"),
        ("get_proof", &auditor, &["audit", "prove", "0"], "leaf"),
        ("get_lineage", &auditor, &["audit", "lineage", &format!("session:{session}")], "models"),
        ("list_past_readers", &auditor, &["audit", "access", "scope:hr"], "scope:hr > user:hana"),
        ("get_timeline", &auditor, &["audit", "replay", run], "deny by user:alice"),
        ("reveal_payload", &ivy, &["audit", "reveal", &input, "--reason", "A complaint."], "call mail"),
        ("check_audit_log", &auditor, &["audit", "check"], "Checked"),
        ("set_sink", &acme.admin, &["audit", "sinks", "set", "siem", acme.outside.url(), "--format", "json"], "siem"),
        ("list_sinks", &auditor, &["audit", "sinks", "list"], "siem"),
        ("delete_sink", &acme.admin, &["audit", "sinks", "delete", "siem"], ""),
        ("place_hold", &auditor, &["holds", "place", "user:fran", "--reason", "Another."], "user:fran"),
        ("release_hold", &auditor, &["holds", "release", text(&hold["id"])], ""),
        ("list_holds", &auditor, &["holds", "list", "--released"], "A suit."),
        ("create_erasure", &acme.admin, &["erasures", "create", "scope:legal"], "era_"),
        ("list_erasures", &auditor, &["erasures", "list"], "scope:legal"),
        ("export_tenant", &ivy, &["export", "--reason", "A move."], "call mail"),
        (
            "delete_tenant",
            &operator,
            &["tenants", "delete", text(&gone["name"]), "--confirm", text(&gone["name"])],
            "keys",
        ),
        ("export_deleted_log", &operator, &["tenants", "log", text(&gone["id"])], "remit-audit-bundle"),
    ];
    for (_, client, arguments, expected) in commands {
        let (code, output, error) = remit(client, arguments, "scopes: [{name: legal}]\n").await;
        assert_eq!(code, 0, "{arguments:?}: {error}");
        assert_has(output, expected);
    }
    let mut follower = start(&acme.alice, &["sessions", "follow", session]);
    assert_has(
        BufReader::new(follower.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap(),
        r#""kind":"input""#,
    );

    // `login.rs` runs the command for `get_login`, and `audit_queries.rs` the one for `follow_audit_log`.
    // `get_reference` is the OpenAPI document again, for a browser, and `call_back` is for tools.
    let definitions = keep_one_of_each_kind(&acme).await;
    let mut covered: Vec<&str> = commands
        .iter()
        .flat_map(|(operations, ..)| operations.split(' '))
        .chain(["follow_session", "issue_token", "get_login", "follow_audit_log", "get_reference", "call_back"])
        .chain(definitions.iter().map(String::as_str))
        .collect();
    let mut routes = crate::auth::routes(&acme.stack).await;
    routes.retain(|(.., operation)| !crate::auth::is_foreign(operation));
    let mut served: Vec<&str> = routes.iter().map(|(.., operation)| text(&operation["operationId"])).collect();
    covered.sort();
    served.sort();
    assert_eq!(covered, served);
}

/// Returns the operations that it has covered.
async fn keep_one_of_each_kind(acme: &Company) -> Vec<String> {
    let mut covered = Vec::new();
    for (one, many, spec) in [
        ("mcp_server", "mcp_servers", McpServer::spec(acme, "wiki", json!({"name": "new"}))),
        ("agent", "agents", json!({})),
        ("tool", "tools", acme.tool("new", json!({}))),
        ("model", "models", acme.model(json!({"name": "new"}))),
        ("policy", "policies", json!({"cedar": ""})),
        ("hook", "hooks", acme.hook("new", json!({"on": ["input"]})).await),
        ("budget", "budgets", json!({"per": "run", "steps": 1})),
    ] {
        for (operation, arguments, expected) in [
            (format!("put_{one}"), &["put", "new", "-"][..], "user:ada"),
            (format!("list_{many}"), &["list"], "new"),
            (format!("get_{one}"), &["get", "new"], "spec"),
            (format!("diff_{one}"), &["diff", "new"], "+name: new"),
            (format!("roll_back_{one}"), &["rollback", "new", "1"], "new"),
            (format!("delete_{one}"), &["delete", "new", "--if-match", "1"], ""),
            (format!("list_{one}_versions"), &["versions", "new", "--json"], r#""current":false"#),
        ] {
            let (code, output, error) =
                remit(&acme.admin, &[&[&*many.replace('_', "-")], arguments].concat(), &spec.to_string()).await;
            assert_eq!(code, 0, "{operation}: {error}");
            assert_has(output, expected);
            covered.push(operation);
        }
    }
    covered
}

#[tokio::test]
async fn a_file_that_cannot_be_uploaded_does_not_stop_the_others_and_a_file_can_be_attached() {
    let (acme, folder) = (Company::new().await, tempfile::tempdir().unwrap());
    let [bad, good] = [("bad.pdf", "no"), ("good.md", "# Kiwis")].map(|(name, content)| {
        std::fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name).display().to_string()
    });
    let (code, table, errors) = remit(&acme.alice, &["documents", "upload", &bad, &good], "").await;
    assert_eq!((code, table.contains("good.md")), (1, true));
    assert_has(errors, "`bad.pdf` cannot be read");
    assert_has(remit(&acme.alice, &["run", "clerk", "read this", "--attach", &good], "").await.1, "# Kiwis");
}
