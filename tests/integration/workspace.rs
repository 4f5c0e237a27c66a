//! A session's workspace: its tools, its label, what lasts, and what an agent's permission allows.

use remit_domain::limits;

use crate::harness::*;

pub const SHORT_LEASE: &[(&str, &str)] = &[("REMIT_LEASE_SECONDS", "2")];

#[tokio::test]
async fn files_last_from_run_to_run_and_belong_to_one_session() {
    let acme = Company::new().await.with_sandbox().await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    let calls = [
        sh(r"mkdir notes; printf '\xef\xbb\xbfone\r\ntwo\r\n' > notes/a.txt; ln -s notes/a.txt link; echo x > gone"),
        ("edit", json!({"path": "notes/a.txt", "old": "one\ntwo", "new": "one\nzwei"})),
        ("edit", json!({"path": "notes/a.txt", "old": "zwie", "new": "x"})),
        ("write", json!({"path": "/workspace/b.txt", "text": "bee"})),
        sh("rm gone; exit 3"),
    ];
    let results = alice.results(&session, &calls).await;
    assert_eq!(each(&results, "/outcome"), json!(["ok", "ok", "error", "ok", "error"]));
    assert_has(&results[2]["text"], "zwei");
    assert_has(&results[4]["text"], "Exit code 3");

    let calls = [
        sh("ls; od -An -c link | tr -d ' \\n'"),
        ("read", json!({"path": "b.txt"})),
        ("search", json!({"pattern": "zw.i"})),
        ("list", json!({})),
    ];
    let results = alice.results(&session, &calls).await;
    assert_eq!(results[0]["text"], "b.txt\nlink\nnotes\n357273277one\\r\\nzwei\\r\\n");
    for (result, part) in results[1..].iter().zip(["bee", "notes/a.txt:2:", "a.txt"]) {
        assert_has(&result["text"], part);
    }
    let fork = alice.post(&format!("/v1/sessions/{session}/fork"), json!({})).await.ok();
    for other in [text(&fork["id"]), &alice.session().await] {
        assert_has(&alice.results(other, &[sh("ls")]).await[0]["text"], "no output");
    }
}

#[tokio::test]
async fn a_save_stores_only_what_has_changed() {
    let acme = Company::new().await.with_sandbox().await;
    let (session, database) = (acme.alice.session().await, &mut acme.stack.superuser().await);
    let mut chunks = async || -> Vec<String> {
        let query = sqlx::query_scalar("SELECT xmin || ' ' || hash FROM workspace_chunks WHERE session_id = $1");
        query.bind(uuid_of(&json!(session))).fetch_all(&mut *database).await.unwrap()
    };
    acme.alice.results(&session, &[sh("head -c 2M /dev/urandom > big")]).await;
    let before = chunks().await;
    acme.alice.results(&session, &[sh("printf change | dd of=big conv=notrunc")]).await;
    let after = chunks().await;
    assert_eq!((before.len(), after.len(), after.iter().filter(|chunk| !before.contains(chunk)).count()), (8, 8, 1));
}

#[tokio::test]
async fn a_command_that_a_dead_worker_left_half_done_takes_effect_once() {
    let stack = Stack::private(1, SHORT_LEASE);
    let acme = Company::on(&stack).await.with_sandbox().await;
    let calls = [sh("echo first > log"), sh("echo second >> log; sleep 2.0417"), sh("cat log")];
    let run = acme.alice.start(&acme.alice.session().await, &script(&calls)).await;
    until("the command runs", async || is_running(&["sleep", "2.0417"])).await;
    stack.bounce("worker", Signal::KILL).await;
    assert_eq!(acme.alice.settled(&run).await["status"], "completed");
    assert_eq!(acme.alice.entries_of(&run, "tool_result").await[2]["text"], "first\nsecond\n");
    assert_eq!(acme.audited(&run, "tool.retry").await.len(), 1);
}

#[tokio::test]
async fn a_cancelled_command_leaves_nothing() {
    let acme = Company::new().await.with_sandbox().await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    let run = alice.start(&session, &script(&[sh("touch kept"), sh("touch half; sleep 100")])).await;
    until("it is sent", async || alice.entries_of(&run, "tool_call").await.len() == 2).await;
    let next = alice.start(&session, &script(&[sh("ls")])).await;
    alice.cancel(&run).await;
    alice.settled(&next).await;
    assert_eq!(alice.entries_of(&next, "tool_result").await[0]["text"], "kept\n");
}

#[tokio::test]
async fn a_background_command_goes_on_between_calls_and_ends_with_its_run() {
    let acme = Company::new().await.with_sandbox().await;
    let session = acme.alice.session().await;
    let start = |command: &str| ("shell", json!({"command": command, "background": true}));
    let mut calls = vec![
        start("until [ -e go ]; do sleep 0.05; done; echo went | tee out"),
        sh("touch go"),
        ("job", json!({"job": 1, "wait_seconds": 30})),
    ];
    calls.extend((0..=limits::JOBS).map(|_| start("sleep 100")));
    let results = acme.alice.results(&session, &calls).await;
    assert_eq!(results[2]["text"], "went\n");
    assert_has(&results.last().unwrap()["text"], &format!("limit of {} running jobs", limits::JOBS));
    let results = acme.alice.results(&session, &[sh("cat out"), ("job", json!({"job": 2}))]).await;
    assert_eq!(each(&results, "/outcome"), json!(["ok", "error"]));
}

#[tokio::test]
async fn the_label_only_grows_and_closes_the_workspace_to_an_audience_that_lacks_a_source() {
    let acme = Company::new().await.with_sandbox().await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    acme.script(
        [Reply::call("payroll", json!({})), Reply::call("write", json!({"path": "pay", "text": SALARY}))]
            .iter()
            .map(streamed),
    );
    alice.run(&session, "Keep it.").await;
    alice.share(&session, "user:bob").await.ok();
    let bob = acme.person("bob");
    let run = bob.run(&session, &script(&[sh("cat pay")])).await;
    assert!(!acme.offered().contains(&"shell".into()));
    assert_lacks(json!([run, bob.entries(&session).await, acme.prompts().pop()]), SALARY);
    assert_eq!(acme.audited(&run, "tool.call").await[0]["cause"], "audience");

    alice.delete(&format!("/v1/sessions/{session}/audience/user:bob")).await.ok();
    assert_eq!(alice.results(&session, &[sh("cat pay")]).await[0]["text"], SALARY);
    acme.admin.post("/v1/erasures", json!({"source": "scope:hr"})).await.ok();
    acme.assert_not_stored(SALARY).await;
    assert_has(&alice.results(&session, &[sh("ls")]).await[0]["text"], "no output");
}

#[tokio::test]
async fn a_permission_bounds_tools_and_commands_whatever_policy_says() {
    let acme = Company::new().await.with_sandbox().await;
    let commands = ["ls | wc -l", "echo $(touch a)", "env rm -f a", "curl example.com", "python3 -V"];
    for (permission, offered, allowed) in [("read", 2, 1), ("workspace", 3, 3), ("full", 4, 5)] {
        let agent = acme.agent(json!({"permission": permission, "tools": ["read", "shell", "write", "mail"]}));
        acme.apply(json!({"agents": [agent]})).await;
        let run = acme.alice.ask(&script(&commands.map(sh))).await;
        assert_eq!(acme.offered().len(), offered);
        let causes = each(&acme.alice.entries_of(&run, "tool_call").await, "/cause");
        assert_eq!(
            causes,
            Value::from_iter((0..5).map(|place| (place >= allowed).then_some("permission"))),
            "{permission}"
        );
    }
}

#[tokio::test]
async fn policy_sees_a_commands_class_and_programs() {
    let acme = Company::new().await.with_sandbox().await;
    acme.add_policy(r#"forbid (principal, action == Action::"tool:shell", resource) when { context.command.programs.contains("tee") };"#).await;
    for (command, decision) in [
        ("ls", "allow"),
        ("touch a", "allow"),
        ("rm a", "ask"),
        ("python3 a", "ask"),
        ("curl a", "ask"),
        ("ls | nice tee a", "deny"),
    ] {
        assert_eq!(acme.alice.decision(&format!("shell {}", json!({"command": command}))).await, decision, "{command}");
    }
    let cedar =
        r#"forbid (principal, action == Action::"tool:shell", resource) when { context.command.class == "destroy" };"#;
    let refusal = acme.admin.post("/v1/apply", json!({"policies": [{"name": "typo", "cedar": cedar}]})).await;
    assert_has(refusal.body, "class is one of");
}

#[tokio::test]
async fn calls_behind_one_that_asks_wait_with_it_and_then_run_in_order() {
    let acme = Company::new().await.with_sandbox().await;
    acme.add_policy("").await;
    let run = acme
        .alice
        .ask(r#"call write {"path":"a","text":"x"} & shell {"command":"rm a"} & shell {"command":"ls"}"#)
        .await;
    assert_eq!(run["status"], "waiting");
    // A stop spares them, and a file that comes meanwhile stays out until the hooks have seen its message.
    acme.admin.put("/v1/stops/agent:clerk", json!({})).await.ok();
    let steer = json!({"input": "hello", "mode": "steer", "attachments": [crate::files::upload(&acme.alice, "late", b"").await]});
    acme.alice.post(&format!("/v1/sessions/{}/runs", text(&run["session"])), steer).await.ok();
    until("it is heard", async || acme.alice.entries_of(&run, "steer").await.len() == 1).await;
    acme.admin.delete("/v1/stops/agent:clerk").await.ok();
    acme.alice.decide(&acme.card(&acme.alice).await, "approve").await.ok();
    assert_eq!(acme.alice.settled(&run).await["status"], "completed");
    assert_has(&acme.alice.entries_of(&run, "tool_result").await[2]["text"], "no output");
}

#[tokio::test]
async fn a_tenants_own_tool_keeps_a_name_that_a_built_in_one_has() {
    let acme = Company::new().await;
    acme.outside.tool("shell", |_| Answer::text(200, "our own"));
    acme.apply(json!({"tools": [acme.tool("shell", json!({"effect": "write"}))], "agents": [acme.agent(json!({"tools": ["shell"]}))]})).await;
    let run = acme.alice.ask(r#"call shell {"command":"ls"}"#).await;
    acme.alice.decide(&acme.card(&acme.alice).await, "approve").await.ok();
    assert_has(&acme.alice.settled(&run).await["output"], "our own");
    assert_has(
        acme.admin.delete("/v1/tools/shell").await.refused(409, "in_use"),
        "built-in `shell` would take its place",
    );
}
