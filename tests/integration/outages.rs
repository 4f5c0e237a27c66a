//! Servers and services that go away. Postgres is the truth, so nothing is lost.

use std::collections::BTreeSet;

use crate::harness::*;

#[tokio::test]
async fn records_that_nats_loses_reach_the_log_exactly_once() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    stack.signal("audit", Signal::STOP);
    let run = acme.alice.ask(&calls("lookup", 5)).await;
    stack.signal("nats", Signal::STOP);
    std::fs::remove_dir_all(stack.dir.join("nats")).unwrap();
    stack.signal("audit", Signal::KILL);
    stack.bounce("nats", Signal::KILL).await;

    assert_eq!(acme.audited(&run, "tool.result").await.len(), 5);
    let log = acme.logged("").await;
    assert_eq!(each(&log, "/index"), (0..log.len()).collect::<Value>());
    assert_eq!(log.iter().map(|event| text(&event["id"])).collect::<BTreeSet<_>>().len(), log.len());
}

#[tokio::test]
async fn runs_cancels_and_streams_go_on_without_nats_or_redis() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    ["nats", "redis"].into_iter().for_each(|server| stack.signal(server, Signal::STOP));
    // A signal takes a moment to stop every thread.
    let health = eventually("NATS is stopped", async || {
        Some(acme.alice.get("/readyz").await.ok()).filter(|health| health["audit"] == false)
    })
    .await;
    assert_eq!(
        (&health["status"], &health["redis"], &health["audit"]),
        (&json!("degraded"), &json!(false), &json!(false))
    );

    let (session, _lookup) = (acme.alice.session().await, acme.hold("lookup"));
    let mut events = acme.alice.follow(&session, None).await;
    assert_eq!(acme.alice.run(&session, "call charge").await["status"], "completed");
    events.through("ended").await;
    let run = acme.alice.start(&session, "call lookup").await;
    acme.called("lookup", 1).await;
    assert_eq!(acme.alice.cancel(&run).await["status"], "cancelled");
    ["nats", "redis"].into_iter().for_each(|server| stack.signal(server, Signal::CONT));
    assert_eq!(acme.audit("action=tool.result").await.len(), 2);
}

#[tokio::test]
async fn a_result_that_arrives_while_postgres_restarts_is_kept() {
    let stack = Stack::private(1, &[("REMIT_LEASE_SECONDS", "60")]);
    let acme = Company::on(&stack).await;
    let pay = acme.hold("pay");
    let run = acme.alice.start(&acme.alice.session().await, r#"call pay {"amount":5}"#).await;
    acme.called("pay", 1).await;
    tokio::join!(stack.bounce("postgres", Signal::QUIT), async { pay.open() });
    let path = format!("/v1/runs/{}?wait=30", text(&run["id"]));
    let ended = eventually("the run ends", async || {
        Some(acme.alice.get(&path).await.body).filter(|run| run["status"] == "completed")
    })
    .await;
    assert_has(&ended["output"], "done at last");
}

#[tokio::test]
async fn new_actions_wait_while_the_audit_log_is_too_far_behind() {
    let stack = Stack::private(1, &[("REMIT_AUDIT_BACKLOG", "20")]);
    let acme = Company::on(&stack).await;
    acme.audit_settled().await;
    stack.signal("audit", Signal::STOP);
    let pay = acme.hold("pay");
    let run = acme
        .alice
        .start(&acme.alice.session().await, &format!("{}call pay {{\"amount\":5}}\ncall charge", calls("lookup", 2)))
        .await;
    acme.called("pay", 1).await;
    for _ in 0..20 {
        acme.alice.session().await;
    }
    until("the worker holds back", async || stack.logs().contains("new actions wait")).await;

    pay.open();
    until("the result is recorded all the same", async || acme.alice.entries_of(&run, "tool_result").await.len() == 3)
        .await;
    assert_eq!(acme.alice.entries(text(&run["session"])).await.last().unwrap()["kind"], "tool_result");
    stack.signal("audit", Signal::CONT);
    assert_eq!((&acme.alice.settled(&run).await["status"], acme.calls("charge").len()), (&json!("completed"), 1));
}

#[tokio::test]
async fn an_approval_given_after_everything_has_restarted_resumes_its_run() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    let run = acme.alice.ask("call mail").await;
    for child in ["worker", "api", "audit", "nats", "redis"] {
        stack.bounce(child, Signal::KILL).await;
    }
    let alice = acme.person("alice");
    alice.decide(&acme.card(&alice).await, "approve").await.ok();
    assert_eq!((&alice.settled(&run).await["status"], acme.calls("mail").len()), (&json!("completed"), 1));
}

#[tokio::test]
async fn an_outage_that_is_longer_than_the_lease_costs_a_living_worker_nothing() {
    let stack = Stack::private(0, &[]);
    let (tap, acme) = (Tap::on(&stack).await, Company::on(&stack).await);
    let (_worker, pay) = (tap.worker(&stack, "3"), acme.hold("pay"));
    let run = acme.alice.start(&acme.alice.session().await, r#"call pay {"amount":5}"#).await;
    acme.called("pay", 1).await;
    tap.unplug(true);
    let database = &mut stack.superuser().await;
    until("the lease has run out", async || {
        sqlx::query_scalar("SELECT lease_until < now() FROM journals").fetch_one(&mut *database).await.unwrap()
    })
    .await;
    pay.open();
    tap.unplug(false);
    assert_has(&acme.alice.settled(&run).await["output"], "done at last");
}

#[tokio::test]
async fn a_worker_gets_to_work_although_each_login_takes_longer_than_its_chores_wait() {
    let stack = Stack::private(0, &[]);
    let acme = Company::on(&stack).await;
    let slowly = format!("{}&options[post_auth_delay]=3", stack.settings("worker")["REMIT_DATABASE_URL"]);
    let _worker = stack.spawn("worker", &[("REMIT_DATABASE_URL", &slowly)]);
    assert_eq!(acme.alice.ask("hello").await["status"], "completed");
}
