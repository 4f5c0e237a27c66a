//! Workers that die, freeze, lose their connection or are told to stop.

use std::{collections::BTreeSet, time::Duration};

use crate::harness::*;

/// A `keyed` call and then a `never` call. That is six commits: one to start, two for each step, and one to end.
const TWO_PAYMENTS: &str = "call charge\ncall pay {\"amount\":5}";
const COMMITS: usize = 6;
/// The commit that makes the `never` call's intent durable.
const PAY_INTENT: usize = 4;
const SHORT_LEASE: &[(&str, &str)] = &[("REMIT_LEASE_SECONDS", "2")];

/// Checks the promises for one ended run of `TWO_PAYMENTS`, and returns the outcome of its `never` call.
async fn assert_promises_kept(acme: &Company, run: &Value, case: &str) -> Value {
    let keys = |tool| -> Vec<String> {
        let keys = acme.calls(tool).into_iter().map(|call| call.headers["idempotency-key"].clone());
        keys.filter(|key| key.starts_with(text(&run["id"]))).collect()
    };
    let (charges, payments) = (keys("charge"), keys("pay"));
    assert!(payments.len() <= 1, "{case}: the never tool saw {payments:?}");
    assert_eq!(BTreeSet::from_iter(&charges).len(), 1, "{case}: the keyed tool saw {charges:?}");

    let trail = acme.audit(&format!("run={}", text(&run["id"]))).await;
    for key in charges.iter().chain(&payments) {
        let of_call = || trail.iter().filter(|event| event["call"].as_str().is_some_and(|call| key.ends_with(call)));
        let times_seen = charges.iter().chain(&payments).filter(|seen| *seen == key).count();
        assert!(
            of_call().filter(|event| event["decision"] == "allow").count() >= times_seen,
            "{case}: {key} is not audited"
        );
        assert_eq!(of_call().filter(|event| event["action"] == "tool.result").count(), 1, "{case}");
    }
    let result = trail.iter().find(|event| event["action"] == "tool.result" && event["tool"] == "pay").unwrap();
    assert!(result["outcome"] == "unknown" || payments.len() == 1, "{case}: {result}");
    result["outcome"].clone()
}

#[tokio::test]
async fn a_step_costs_two_commits() {
    let stack = Stack::private(0, &[]);
    let (tap, acme) = (Tap::on(&stack).await, Company::on(&stack).await);
    let _worker = tap.worker(&stack, "9");
    for steps in [0, 1, 10] {
        let before = tap.commits();
        assert_eq!(acme.alice.ask(&format!("go\n{}", calls("lookup", steps))).await["status"], "completed");
        assert_eq!(tap.commits() - before, 2 * steps + 2);
    }
}

#[tokio::test]
async fn a_worker_killed_at_any_commit_boundary_repeats_no_action_and_hides_none() {
    let stack = Stack::private(0, &[]);
    let (tap, acme) = (Tap::on(&stack).await, Company::on(&stack).await);
    let (mut worker, mut runs) = (tap.worker(&stack, "2"), Vec::new());
    for (nth, side) in (1..=COMMITS).flat_map(|nth| [(nth, Side::Before), (nth, Side::After)]) {
        tap.arm(nth, side, Blow::Kill);
        let run = acme.alice.start(&acme.alice.session().await, TWO_PAYMENTS).await;
        until("the worker is killed", async || worker.has_ended()).await;
        worker = tap.worker(&stack, "2");
        assert_eq!(acme.alice.settled(&run).await["status"], "completed", "{side:?} commit {nth}");
        runs.push((run, nth, side));
    }
    for (run, nth, side) in &runs {
        let case = format!("{side:?} commit {nth}");
        let in_doubt = [(PAY_INTENT, Side::After), (PAY_INTENT + 1, Side::Before)].contains(&(*nth, *side));
        assert_eq!(assert_promises_kept(&acme, run, &case).await, if in_doubt { "unknown" } else { "ok" }, "{case}");
    }
    assert_eq!(acme.calls("charge").len(), runs.len() + 1, "only one kill fell between a charge and its result");

    // Those were all the boundaries that there are.
    tap.arm(COMMITS + 1, Side::Before, Blow::Kill);
    assert_eq!((&acme.alice.ask(TWO_PAYMENTS).await["status"], tap.struck()), (&json!("completed"), false));
}

#[tokio::test]
async fn a_connection_cut_at_any_commit_loses_nothing_and_repeats_nothing() {
    let stack = Stack::private(0, &[]);
    let (tap, acme) = (Tap::on(&stack).await, Company::on(&stack).await);
    let _worker = tap.worker(&stack, "9");
    for (nth, side) in (1..=COMMITS).flat_map(|nth| [(nth, Side::Before), (nth, Side::After)]) {
        tap.arm(nth, side, Blow::CutConnection);
        let run = acme.alice.ask(TWO_PAYMENTS).await;
        assert!(tap.struck());
        assert_eq!(assert_promises_kept(&acme, &run, &format!("{side:?} commit {nth}")).await, "ok");
    }
    assert_eq!(acme.calls("charge").len(), 2 * COMMITS);
}

/// Freezes a worker at one commit, lets another finish the run, and wakes the first.
async fn freeze_at(nth: usize, side: Side, manifest: Value) -> Company {
    let stack = Stack::private(0, &[]);
    let (tap, acme) = (Tap::on(&stack).await, Company::on(&stack).await);
    acme.apply(manifest).await;
    let frozen = tap.worker(&stack, "2");
    tap.arm(nth, side, Blow::Freeze);
    let run = acme.alice.start(&acme.alice.session().await, TWO_PAYMENTS).await;
    until("the worker is frozen", async || tap.struck()).await;
    let _second = stack.spawn("worker", SHORT_LEASE);
    assert_eq!(acme.alice.settled(&run).await["status"], "completed");

    let query = format!("run={}", text(&run["id"]));
    let everything =
        async || (acme.alice.entries(text(&run["session"])).await, acme.audit(&query).await, acme.outside.seen().len());
    let before = everything().await;
    send(frozen.child.id(), Signal::CONT);
    until("it finds that its lease is lost", async || frozen.log().contains("the lease is lost")).await;
    assert_eq!(everything().await, before);
    acme
}

#[tokio::test]
async fn e2_a_worker_frozen_inside_a_commit_blocks_nobody_and_can_write_nothing_when_it_wakes() {
    assert_eq!(freeze_at(PAY_INTENT, Side::Before, json!({})).await.calls("pay").len(), 1);
    // Under a budget, a model call commits alone, in a transaction that holds locks until its COMMIT.
    let budget = json!({"budgets": [{"name": "cap", "per": "tenant", "period": "day", "steps": 99}]});
    assert_eq!(freeze_at(PAY_INTENT - 1, Side::Before, budget).await.calls("pay").len(), 1);
}

#[tokio::test]
async fn e2_a_worker_frozen_with_a_ticket_in_hand_starts_nothing_when_it_wakes() {
    assert_eq!(freeze_at(PAY_INTENT, Side::After, json!({})).await.calls("pay").len(), 0);
}

#[tokio::test]
async fn a_worker_whose_lease_has_changed_hands_cannot_append_even_at_the_right_place() {
    let stack = Stack::private(0, &[]);
    // With so long a lease it never renews, and only the fence in the commit can stop it.
    let worker = stack.spawn("worker", &[("REMIT_LEASE_SECONDS", "3600")]);
    let acme = Company::on(&stack).await;
    let pay = acme.hold("pay");
    let run = acme.alice.start(&acme.alice.session().await, TWO_PAYMENTS).await;
    acme.called("pay", 1).await;
    let before = acme.alice.entries(text(&run["session"])).await;
    let take_over = sqlx::query("UPDATE journals SET lease_epoch = lease_epoch + 1, worker = gen_random_uuid()");
    take_over.execute(&mut stack.superuser().await).await.unwrap();
    pay.open();
    until("its commit is refused", async || worker.log().contains("the lease is lost")).await;
    assert_eq!(acme.alice.entries(text(&run["session"])).await, before);
}

#[tokio::test]
async fn e2_a_tool_that_is_slower_than_the_lease_runs_once() {
    let acme = Company::on(&Stack::private(2, SHORT_LEASE)).await;
    acme.outside.tool("charge", |_| Answer::text(200, "slow and sure").after(Step::Pause(Duration::from_secs(7))));
    assert_has(&acme.alice.ask("call charge").await["output"], "slow and sure");
    assert_eq!(acme.calls("charge").len(), 1);
}

#[tokio::test]
async fn e1_after_a_crash_in_a_batch_only_the_keyed_call_is_repeated() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    acme.add_policy(r#"permit (principal, action == Action::"tool:mail", resource);"#).await;
    let (charge, _pay) = (acme.hold("charge"), acme.hold("pay"));
    let run = acme.alice.start(&acme.alice.session().await, r#"call mail & charge & pay {"amount":5}"#).await;
    tokio::join!(acme.called("charge", 1), acme.called("pay", 1));
    until("the mail's result is saved", async || !acme.alice.entries_of(&run, "tool_result").await.is_empty()).await;
    stack.signal("worker", Signal::KILL);

    // With the default settings, the dead worker's lease ends soon enough for a takeover within 15 seconds.
    let left = sqlx::query_scalar("SELECT lease_until - now() < '10 seconds' FROM journals");
    assert_eq!(left.fetch_one(&mut stack.superuser().await).await.ok(), Some(true));
    acme.called("charge", 2).await;
    charge.open();
    acme.alice.settled(&run).await;
    let results = acme.alice.entries_of(&run, "tool_result").await;
    assert_eq!(
        (each(&results, "/tool"), each(&results, "/outcome")),
        (json!(["mail", "pay", "charge"]), json!(["ok", "unknown", "ok"]))
    );
    assert_eq!(["mail", "pay", "charge"].map(|tool| acme.calls(tool).len()), [1, 1, 2]);
    assert_promises_kept(&acme, &run, "a batch").await;
}

#[tokio::test]
async fn sigterm_hands_runs_over_at_once_and_hears_out_a_call_that_cannot_be_repeated() {
    let stack = Stack::private(0, &[]);
    // Neither the lease nor the drain can run out within the test.
    let patient = &[("REMIT_LEASE_SECONDS", "3600"), ("REMIT_DRAIN_SECONDS", "3600")];
    let (mut leaving, acme) = (stack.spawn("worker", patient), Company::on(&stack).await);
    let pay = acme.hold("pay");
    let paying = acme.alice.start(&acme.alice.session().await, r#"call pay {"amount":5}"#).await;
    acme.called("pay", 1).await;
    acme.script([Answer::stream([Step::Await(Latch::default())])]);
    let thinking = acme.alice.start(&acme.alice.session().await, "think").await;
    until("the model is called", async || acme.prompts().len() == 2).await;

    // The signal comes in the middle of a claim, which then finds the session that has just been handed over.
    let slow = "DO $$ BEGIN EXECUTE replace(pg_get_functiondef('claim_work'::regproc), 'RETURN QUERY', 'PERFORM pg_sleep(0.5); RETURN QUERY'); END $$";
    sqlx::raw_sql(slow).execute(&mut stack.superuser().await).await.unwrap();
    let is_claiming = async || {
        let asleep =
            sqlx::query_scalar::<_, bool>("SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
        asleep.fetch_one(&mut stack.superuser().await).await.unwrap()
    };
    until("a claim is under way", is_claiming).await;
    send(leaving.child.id(), Signal::TERM);
    until("the claim is over", async || !is_claiming().await).await;

    let _staying = stack.spawn("worker", patient);
    assert_eq!(acme.alice.settled(&thinking).await["status"], "completed");
    assert!(!leaving.has_ended());
    pay.open();
    assert_has(&acme.alice.settled(&paying).await["output"], "done at last");
    until("the worker has left", async || leaving.has_ended()).await;
    assert!(leaving.child.wait().unwrap().success());
}

#[tokio::test]
async fn a_commit_never_shortens_its_lease() {
    let stack = Stack::private(1, &[("REMIT_LEASE_SECONDS", "3600")]);
    let (acme, database) = (Company::on(&stack).await, &mut stack.superuser().await);
    let (lookup, _charge) = (acme.hold("lookup"), acme.hold("charge"));
    acme.alice.start(&acme.alice.session().await, "call lookup\ncall charge").await;
    acme.called("lookup", 1).await;
    // As a renewal does while a commit waits for a lock.
    sqlx::raw_sql("UPDATE journals SET lease_until = now() + interval '2 days'").execute(&mut *database).await.unwrap();
    lookup.open();
    acme.called("charge", 1).await;
    let is_kept = sqlx::query_scalar::<_, bool>("SELECT lease_until > now() + interval '1 day' FROM journals");
    assert!(is_kept.fetch_one(database).await.unwrap());
}
