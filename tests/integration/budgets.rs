//! Budgets, usage, and the cap on active runs. The scripted model reports 10 tokens in and 5 out for each call.

use futures_util::future::join_all;
use remit_domain::limits;

use crate::harness::*;

async fn with_budget(budget: Value) -> Company {
    let acme = Company::new().await;
    let model = acme.model(json!({"price": {"input": 1000, "output": 2000}, "max_output_tokens": 5}));
    acme.apply(json!({"models": [model], "agents": [acme.agent(json!({"tools": ["lookup"]}))], "budgets": [with(json!({"name": "cap"}), budget)]})).await;
    acme
}

async fn codes(clients: &[&Client]) -> Value {
    let mut runs = Vec::new();
    for client in clients {
        runs.push(client.ask("hello").await);
    }
    each(&runs, "/error/code")
}

#[tokio::test]
async fn two_hundred_concurrent_runs_cannot_overspend_one_budget() {
    let acme = Company::on(&Stack::private(2, &[])).await;
    acme.apply(json!({"budgets": [{"name": "cap", "per": "tenant", "period": "month", "steps": 50}]})).await;
    let latch = Latch::default();
    let answer = streamed(&Reply::say("hi")).after(Step::Await(latch.clone()));
    acme.outside.model(move |_| answer.clone());
    let runs = join_all((0..200).map(async |_| acme.alice.start(&acme.alice.session().await, "hello").await)).await;
    until("all have started", async || acme.audit("action=run.start").await.len() == 200).await;
    let [held] = acme.admin.items("/v1/budgets/cap/usage").await.try_into().unwrap();
    assert_eq!((&held["steps"], &held["reserved"]["steps"]), (&json!(0), &json!(50)));

    latch.open();
    let ended = join_all(runs.iter().map(|run| acme.alice.settled(run))).await;
    let count = |code: Value| ended.iter().filter(|run| run["error"]["code"] == code).count();
    assert_eq!((count(Value::Null), count(json!("budget")), acme.prompts().len()), (50, 150, 50));
    let [spent] = acme.admin.items("/v1/budgets/cap/usage").await.try_into().unwrap();
    assert_eq!((&spent["steps"], &spent["reserved"]), (&json!(50), &json!({"tokens": 0, "money": 0.0, "steps": 0})));
}

#[tokio::test]
async fn calls_that_fit_only_one_at_a_time_wait_their_turn_and_money_is_never_overspent() {
    let acme = with_budget(json!({"per": "agent", "period": "day", "money": 0.4})).await;
    let runs = join_all((0..16).map(|_| acme.alice.ask("hello"))).await;
    let completed = runs.iter().filter(|run| run["status"] == "completed").count();
    assert!((2..16).contains(&completed), "{completed}");
    assert_has(
        &runs.iter().find(|run| run["status"] == "failed").unwrap()["error"]["message"],
        "`cap` allows the agent 0.4 in money a day",
    );
    let [total] = acme.admin.items("/v1/usage").await.try_into().unwrap();
    assert_eq!((&total["money"], &total["tokens"]), (&json!((completed * 2) as f64 / 100.0), &json!(completed * 15)));
}

#[tokio::test]
async fn each_principal_scope_and_run_has_its_own_count() {
    let acme = with_budget(json!({"per": "principal", "period": "day", "steps": 1})).await;
    let (alice, bob, for_cat) = (&acme.alice, &acme.person("bob"), &acme.principal(&["user:cat", "--via", "app:desk"]));
    acme.admin.put("/v1/scopes/org/members/app:desk", json!({})).await.ok();
    assert_eq!(codes(&[alice, alice, bob, for_cat, for_cat]).await, json!([null, "budget", null, null, "budget"]));

    // What was used before a budget was set counts against it.
    let set = async |budget| acme.admin.put("/v1/budgets/cap", budget).await.ok();
    set(json!({"per": "principal", "only": "app:desk", "period": "month", "steps": 2})).await;
    assert_eq!(codes(&[for_cat, for_cat, alice]).await, json!([null, "budget", null]));
    assert_eq!(each(&acme.admin.items("/v1/budgets/cap/usage").await, "/of"), json!(["app:desk"]));

    acme.apply(json!({"scopes": [{"name": "payables", "parent": "finance", "members": [{"who": "user:alice"}]}]}))
        .await;
    set(json!({"per": "scope", "only": "finance", "period": "day", "steps": 1})).await;
    for (scope, status) in [("payables", "completed"), ("finance", "failed"), ("hr", "completed")] {
        assert_eq!(
            alice.run(&alice.session_of(json!({"agent": "clerk", "scope": scope})).await, "hello").await["status"],
            status
        );
    }

    set(json!({"per": "run", "steps": 2})).await;
    assert_eq!(alice.ask("call lookup").await["status"], "completed");
    let run = alice.ask("call lookup\ncall lookup").await;
    assert_eq!(run["error"]["code"], "budget");
    acme.assert_usable(&run).await;

    let report = async |by: &str| {
        let rows = acme.person("aud").items(&format!("/v1/usage?by={by}&limit=2")).await;
        rows.iter().map(|row| (text(&row["key"]).to_owned(), row["steps"].clone())).collect::<serde_json::Map<_, _>>()
    };
    assert_eq!(json!(report("principal").await), json!({"user:alice": 9, "user:bob": 1, "user:cat": 2}));
    assert_eq!(json!(report("scope").await), json!({"org": 10, "payables": 1, "hr": 1}));
    assert_eq!(
        (json!(report("agent").await), &report("run").await[text(&run["id"])]),
        (json!({"clerk": 12}), &json!(2))
    );
    assert_eq!(acme.admin.items("/v1/usage?since=2001-01-01&until=2002-01-01").await, [Value::Null; 0]);
}

#[tokio::test]
async fn a_call_of_unknown_cost_is_charged_its_reservation_and_a_refused_one_nothing() {
    let acme = Company::new().await;
    acme.apply(json!({"budgets": [{"name": "cap", "per": "tenant", "period": "day", "tokens": 100_000}]})).await;
    let tokens = async || {
        let [used] = acme.admin.items("/v1/budgets/cap/usage").await.try_into().unwrap();
        assert_eq!(used["reserved"]["tokens"], 0);
        used["tokens"].as_u64().unwrap()
    };
    acme.script([Answer::text(400, "no")]);
    acme.alice.ask("hello").await;
    assert_eq!(
        (tokens().await, &acme.prompts()[0]["max_completion_tokens"]),
        (0, &json!(limits::RESERVED_OUTPUT_TOKENS))
    );

    acme.script([Answer::stream([Step::delta(json!({"content": "No usage."})), Step::finish("stop"), Step::done()])]);
    acme.alice.ask("hello").await;
    let reserved = tokens().await;
    assert!(reserved > u64::from(limits::RESERVED_OUTPUT_TOKENS));

    acme.script([streamed(&Reply::say("late")).after(Step::Await(Latch::default()))]);
    let run = acme.alice.start(&acme.alice.session().await, "hello").await;
    until("the model is called", async || acme.prompts().len() == 3).await;
    acme.alice.cancel(&run).await;
    assert_eq!(tokens().await, 2 * reserved);
}

#[tokio::test]
async fn a_budget_that_could_not_hold_is_refused() {
    let acme = Company::new().await;
    for (budget, words) in [
        (json!({"per": "tenant", "period": "day"}), "expected `tokens`, `money` or `steps`"),
        (json!({"per": "tenant", "steps": 1}), "expected `day` or `month`"),
        (json!({"per": "run", "period": "day", "steps": 1}), "has no period"),
        (json!({"per": "agent", "only": "clark", "period": "day", "steps": 1}), "did you mean `clerk`?"),
        (json!({"per": "principal", "only": "alice", "period": "day", "steps": 1}), "`user:NAME`"),
        (json!({"per": "run", "money": 5}), "the model `default` needs a `price`"),
        (json!({"per": "run", "money": -1}), "an amount is 0 to"),
    ] {
        assert_has(acme.admin.put("/v1/budgets/cap", budget).await.refused(422, "invalid_manifest"), words);
    }
}

#[tokio::test]
async fn a_tenant_has_no_more_active_runs_than_its_cap_and_waiting_ones_do_not_count() {
    let acme = Company::new().await;
    acme.apply(json!({"max_active_runs": 3})).await;
    assert_eq!(acme.alice.ask("call mail").await["status"], "waiting");
    let lookup = acme.hold("lookup");
    let start = async |_| {
        acme.alice
            .post(&format!("/v1/sessions/{}/runs", acme.alice.session().await), json!({"input": "call lookup"}))
            .await
    };
    let (accepted, refused): (Vec<_>, Vec<_>) =
        join_all((0..12).map(start)).await.into_iter().partition(|answer| answer.status == 201);
    assert_eq!((accepted.len(), refused[0].headers.contains_key("retry-after")), (3, true));
    assert_has(refused[0].refused(429, "too_many_runs"), "max_active_runs");
    lookup.open();
    join_all(accepted.iter().map(|run| acme.alice.settled(&run.body))).await;
    start(0).await.ok();
}

#[tokio::test]
async fn usage_that_is_only_partly_reported_is_not_undercharged() {
    for (usage, charged) in [
        (json!({"prompt_tokens": 100}), 700),
        (json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 300}), 200),
    ] {
        let acme = Company::new().await;
        let budget = json!({"name": "cap", "per": "tenant", "period": "month", "tokens": 99_999});
        acme.apply(
            json!({"models": [acme.model(json!({"stream": false, "max_output_tokens": 700}))], "budgets": [budget]}),
        )
        .await;
        acme.script([Answer::json(
            200,
            &json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage}),
        )]);
        acme.alice.ask("hello").await;
        let used = acme.admin.items("/v1/usage").await.remove(0);
        assert_eq!((&used["input_tokens"], &used["output_tokens"]), (&json!(100), &json!(charged)));
    }
}
