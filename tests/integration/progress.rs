//! Todos, decisions, reminders, the stop for a loop, and plan mode.

use remit_domain::limits;

use crate::harness::*;

fn todos(status: &str) -> (&'static str, Value) {
    ("update_todos", json!({"items": [{"text": "Find it", "status": "done"}, {"text": "Pay it", "status": status}]}))
}

async fn reminders(acme: &Company, run: &Value) -> Value {
    each(&acme.alice.entries_of(run, "reminder").await, "/about")
}

#[tokio::test]
async fn todos_and_decisions_are_shown_to_those_who_may_read_what_they_were_made_from() {
    let acme = Company::new().await.with_agent(json!({"tools": ["update_todos", "log_decision", "payroll"]})).await;
    let (alice, bob, session) = (&acme.alice, acme.person("bob"), acme.alice.session().await);
    let decide = |text: &str| ("log_decision", json!({"text": text}));
    alice
        .results(&session, &[todos("dropped"), decide("First."), ("payroll", json!({})), todos("done"), decide(SALARY)])
        .await;
    alice.share(&session, "user:bob").await.ok();
    for (reader, status, decisions) in
        [(alice, "done", json!(["First.", SALARY])), (&bob, "dropped", json!(["First."]))]
    {
        assert_eq!(
            each(&reader.items(&format!("/v1/sessions/{session}/todos")).await, "/status"),
            json!(["done", status])
        );
        assert_eq!(each(&reader.items(&format!("/v1/sessions/{session}/decisions?limit=1")).await, "/text"), decisions);
    }
    let many = json!({"items": vec![json!({"text": "a", "status": "done"}); limits::TODOS + 1]});
    let refused =
        alice.results(&session, &[("update_todos", many), decide(&"é".repeat(limits::NOTE_CHARACTERS + 1))]).await;
    assert_eq!(each(&refused, "/outcome"), json!(["not_run", "not_run"]));
}

#[tokio::test]
async fn an_answer_with_open_todos_is_sent_back_once() {
    let acme = Company::new().await.with_agent(json!({"tools": ["update_todos"]})).await;
    let (tool, open) = todos("pending");
    acme.replies([Reply::call(tool, open), Reply::say("Done."), Reply::say("I cannot pay.")]);
    let run = acme.alice.ask("Pay.").await;
    assert_eq!((&run["output"], reminders(&acme, &run).await), (&json!("I cannot pay."), json!(["open_todos"])));
    assert_has(acme.last_prompt(), "[Reminder] Your todo list has open items.");
}

#[tokio::test]
async fn c4_a_model_that_repeats_a_call_is_reminded_and_then_stopped() {
    let acme = Company::new().await;
    acme.outside.model(|seen| Reply::call("lookup", json!({})).to(&seen.body));
    let run = acme.alice.ask("go").await;
    assert_eq!(
        (&run["error"]["code"], reminders(&acme, &run).await),
        (&json!("loop"), json!(["repeating", "repeating"]))
    );
    assert_eq!(acme.calls("lookup").len(), limits::REPEATS as usize + 1);

    let acme = acme.with_agent(json!({"without": ["loop_stop"], "max_steps": 20})).await;
    let run = acme.alice.ask("go").await;
    assert_eq!(run["error"]["code"], "step_limit");
    assert_eq!(reminders(&acme, &run).await, json!(["repeating", "repeating", "near_limit"]));
}

#[tokio::test]
async fn a_model_whose_calls_keep_failing_is_reminded_and_then_stopped() {
    let acme = Company::new().await;
    acme.outside.tool("lookup", |_| Answer::text(404, "none"));
    let run = acme.alice.ask(&calls("lookup", 30)).await;
    assert_eq!((&run["error"]["code"], acme.calls("lookup").len()), (&json!("loop"), limits::FAILED_ROUNDS as usize));
    assert_eq!(reminders(&acme, &run).await, json!(["failing", "failing", "failing"]));
    acme.assert_usable(&run).await;
}

#[tokio::test]
async fn in_plan_mode_each_run_only_reads_until_a_person_approves_its_plan() {
    let acme = Company::new().await.with_agent(json!({"plan_mode": true})).await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    let (pay, plan) =
        (|amount: u32| ("pay", json!({"amount": amount})), |plan: &str| ("propose_plan", json!({"plan": plan})));
    let run = alice
        .run(&session, &script(&[("lookup", json!({})), pay(1), plan("Pay all."), pay(2), plan("Pay 3."), pay(3)]))
        .await;
    for (plan, decision) in [("Pay all.", "deny"), ("Pay 3.", "approve")] {
        let card = acme.card(alice).await;
        assert_eq!((&card["args"]["plan"], acme.calls("pay").len()), (&json!(plan), 0));
        alice.decide(&card, decision).await.ok();
    }
    until("the run ends", async || alice.settled(&run).await["status"] == "completed").await;
    assert_eq!(each(&alice.entries_of(&run, "plan").await, "/text"), json!(["Pay 3."]));
    alice.run(&session, &script(&[pay(4)])).await;
    assert_eq!((acme.calls("lookup").len(), acme.arguments("pay")), (1, json!([{"amount": 3}])));
}
