//! Sub-agents. The obedient model takes a task's `call` lines as it takes a person's.

use remit_domain::limits;

use crate::{harness::*, workspace::SHORT_LEASE};

pub fn spawn(agent: &str, calls: &[(&str, Value)]) -> (&'static str, Value) {
    ("spawn_agent", json!({"agent": agent, "task": format!("Do this.\n{}", script(calls))}))
}

async fn delegating(acme: Company) -> Company {
    acme.with_agent(json!({"tools": ["spawn_agent", "lookup", "payroll", "mail", "pay", "remember"], "max_steps": 200}))
        .await
}

fn lookup() -> (&'static str, Value) {
    ("lookup", json!({}))
}

/// All in one reply.
pub fn together(calls: &[(&str, Value)]) -> String {
    script(calls).trim_end().replace("\ncall ", " & ")
}

async fn children(client: &Client, run: &Value) -> Vec<String> {
    client.entries_of(run, "tool_pending").await.iter().map(|pending| text(&pending["task"]).into()).collect()
}

async fn ended(client: &Client, run: &Value) -> Value {
    eventually("the run ends", async || Some(client.settled(run).await).filter(|run| run["ended_at"].is_string())).await
}

#[tokio::test]
async fn they_run_in_parallel_in_sessions_of_their_own_and_report_under_their_labels() {
    let acme = delegating(Company::new().await).await;
    let (alice, latch, session) = (&acme.alice, acme.hold("lookup"), acme.alice.session().await);
    let calls = [spawn("explore", &[lookup()]), spawn("verify", &[lookup(), ("payroll", json!({}))])];
    let run = alice.start(&session, &format!("A private word.\n{}", together(&calls))).await;
    acme.called("lookup", 2).await;
    assert_lacks(acme.last_prompt(), "A private word.");
    latch.open();
    let run = alice.settled(&run).await;
    assert_has(&run["output"], SALARY);
    assert_eq!(run["usage"]["input_tokens"], 70);

    let (below, bob) = (children(alice, &run).await, acme.person("bob"));
    let path = format!("/v1/sessions/{}", below[1]);
    assert_eq!(
        (&alice.get(&path).await.ok()["spawned_by"], alice.items("/v1/sessions").await.len()),
        (&json!(session), 1)
    );
    bob.get(&path).await.refused(404, "not_found");
    alice.share(&session, "user:bob").await.ok();
    assert_has(json!(bob.entries(&below[1]).await), "done at last");
    assert_lacks(json!([bob.entries(&session).await, bob.entries(&below[1]).await]), SALARY);
    for refused in [
        alice.post(&format!("{path}/runs"), json!({"input": "more"})).await,
        alice.post(&format!("{path}/fork"), json!({})).await,
        alice.post(&format!("{path}/schedules"), json!({"message": "more", "in_seconds": 1})).await,
        alice.share(&below[1], "user:cat").await,
    ] {
        refused.refused(409, "subagent_session");
    }
}

#[tokio::test]
async fn one_has_no_tool_right_or_exemption_that_its_parent_lacks() {
    let acme = delegating(Company::new().await).await;
    let agents =
        [json!({"name": "payer", "tools": ["pay", "charge", "lookup"]}), json!({"name": "recruiter", "scope": "hr"})];
    acme.apply(json!({"agents": agents})).await;
    let pay = |amount: u32| ("pay", json!({"amount": amount}));
    let calls = [
        spawn("explore", &[pay(1)]),
        spawn("payer", &[("charge", json!({})), pay(2)]),
        spawn("general", &[("remember", json!({"text": "x"}))]),
        spawn("recruiter", &[]),
    ];
    let results = acme.alice.results(&acme.alice.session().await, &calls).await;
    assert_has(&results[3]["text"], "no such agent");
    acme.person("bob").results(&acme.person("bob").session().await, &[spawn("payer", &[pay(3)])]).await;
    acme.add_policy(r#"forbid (principal, action == Action::"tool:pay", resource) when { context.agent == "clerk" };"#)
        .await;
    acme.alice.results(&acme.alice.session().await, &[spawn("payer", &[pay(4)])]).await;
    assert_eq!((acme.arguments("pay"), acme.calls("charge").len()), (json!([{"amount": 2}]), 0));
    assert_eq!(acme.alice.items("/v1/memories").await.len(), 0);

    let shared = acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await;
    acme.alice.results(&shared, &[spawn("general", &[("payroll", json!({}))])]).await;
    assert_eq!(acme.calls("payroll").len(), 0);
}

#[tokio::test]
async fn neither_plan_mode_nor_the_list_of_tools_can_be_got_round_through_one() {
    let acme = Company::new().await;
    let checked = json!({"name": "checked", "checks": [{"name": "c", "tool": "lookup"}]});
    let clerk = |plan_mode| acme.agent(json!({"tools": ["spawn_agent", "charge"], "plan_mode": plan_mode}));
    let charge = acme.tool("charge", json!({"effect": "write", "source": "finance", "permission": "read"}));
    for (plan_mode, role) in [(true, "general"), (false, "verify"), (false, "explore")] {
        acme.apply(json!({"tools": [charge], "agents": [clerk(plan_mode), checked]})).await;
        let results = acme
            .alice
            .results(&acme.alice.session().await, &[spawn(role, &[("charge", json!({}))]), spawn("checked", &[])])
            .await;
        assert_has(&results[1]["text"], "checks call `lookup`");
    }
    assert_eq!((acme.calls("charge").len(), acme.calls("lookup").len()), (0, 0));
}

#[tokio::test]
async fn its_ask_makes_the_parent_wait_and_is_put_to_the_person_at_the_keyboard() {
    let acme = delegating(Company::new().await).await;
    let (alice, task) = (&acme.alice, script(&[spawn("general", &[("mail", json!({}))])]));
    let run = alice.ask(&task).await;
    assert_eq!(run["status"], "waiting");
    let card = alice.items(&format!("/v1/approvals?run={}", text(&run["id"]))).await.remove(0);
    alice.decide(&card, "approve").await.ok();
    assert_eq!(ended(alice, &run).await["status"], "completed");
    let (code, _, notes) = remit(alice, &["chat", "clerk"], &format!("{task}y\n")).await;
    assert_eq!((code, acme.calls("mail").len()), (0, 2), "{notes}");
}

#[tokio::test]
async fn cancelling_the_parent_cancels_all_below_it() {
    let acme = delegating(Company::new().await).await;
    let alice = &acme.alice;
    let run = alice.ask(&script(&[spawn("general", &[spawn("general", &[("mail", json!({}))])])])).await;
    let card = acme.card(alice).await;
    alice.cancel(&run).await;
    assert_eq!(ended(alice, &json!({"id": card["run"]})).await["status"], "cancelled");
    assert_eq!((alice.pending().await.len(), acme.calls("mail").len()), (0, 0));
    acme.assert_usable(&run).await;
}

#[tokio::test]
async fn c4_its_steps_and_tokens_are_a_share_of_its_parents_and_count_toward_them() {
    let acme = Company::new().await.with_agent(json!({"tools": ["spawn_agent", "lookup"], "max_steps": 9})).await;
    let endless = spawn("general", &Vec::from_iter((0..20).map(|n| ("lookup", json!({"n": n})))));
    let run = acme.alice.ask(&script(&[endless.clone(), endless])).await;
    let reports = acme.alice.entries_of(&run, "tool_result").await;
    assert!(reports.iter().all(|report| text(&report["text"]).contains("step_limit")), "{reports:?}");
    assert_eq!((&run["status"], acme.prompts().len()), (&json!("completed"), 8));
}

#[tokio::test]
async fn depth_and_number_are_limited() {
    let acme = delegating(Company::new().await).await;
    let deep = (0..=limits::SUBAGENT_DEPTH).fold(lookup(), |inner, _| spawn("general", &[inner]));
    assert_eq!(acme.alice.ask(&script(&[deep])).await["status"], "completed");
    assert_eq!(
        (acme.audit("action=session.create").await.len(), acme.calls("lookup").len()),
        (1 + limits::SUBAGENT_DEPTH, 0)
    );
    let run = acme.alice.ask(&together(&vec![spawn("explore", &[]); limits::SUBAGENTS as usize + 1])).await;
    assert_has(&run["output"], "Do the rest yourself");
    assert_eq!(children(&acme.alice, &run).await.len(), limits::SUBAGENTS as usize);
}

#[tokio::test]
async fn it_works_on_a_copy_of_the_workspace() {
    let acme = Company::new().await.with_sandbox().await.with_agent(json!({"tools": ["spawn_agent", "shell"]})).await;
    let calls = [
        sh("echo one > f"),
        spawn("verify", &[sh("echo two >> f; python3 -c 'print(*open(0).read().split(), sep=str())' < f")]),
        sh("cat f"),
    ];
    let results = acme.alice.results(&acme.alice.session().await, &calls).await;
    assert_has(&results[1]["text"], "onetwo");
    assert_lacks(&results[2]["text"], "two");
}

#[tokio::test]
async fn it_outlives_its_worker_and_is_started_once() {
    let stack = Stack::private(1, SHORT_LEASE);
    let acme = delegating(Company::on(&stack).await).await;
    let _held = acme.hold("lookup");
    let run = acme
        .alice
        .start(&acme.alice.session().await, &script(&[spawn("general", &[("pay", json!({"amount": 1})), lookup()])]))
        .await;
    acme.called("lookup", 1).await;
    acme.outside.tool("lookup", |_| Answer::text(200, "found"));
    stack.bounce("worker", Signal::KILL).await;
    assert_has(&ended(&acme.alice, &run).await["output"], "found");
    assert_eq!((children(&acme.alice, &run).await.len(), acme.calls("pay").len()), (1, 1));
}
