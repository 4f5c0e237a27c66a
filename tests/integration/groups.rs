//! Many sessions' turns in one commit.

use futures_util::future::join_all;
use sqlx::Connection;

use crate::harness::*;

const RUNS: usize = 24;

/// They have all called `lookup`, which answers once the latch is opened.
async fn held_runs(acme: &Company) -> (Latch, Vec<Value>) {
    let latch = acme.hold("lookup");
    let runs =
        join_all((0..RUNS).map(async |_| acme.alice.start(&acme.alice.session().await, "call lookup").await)).await;
    acme.called("lookup", RUNS).await;
    (latch, runs)
}

async fn assert_completed(acme: &Company, runs: &[Value]) {
    for run in runs {
        assert_eq!(acme.alice.settled(run).await["status"], "completed");
    }
}

#[tokio::test]
async fn turns_that_are_ready_together_share_commits_and_each_is_charged() {
    let stack = Stack::private(0, &[]);
    let (tap, acme) = (Tap::on(&stack).await, Company::on(&stack).await);
    let _worker = tap.worker(&stack, "9");
    let ((latch, runs), before) = (held_runs(&acme).await, tap.commits());
    latch.open();
    assert_completed(&acme, &runs).await;
    assert!(tap.commits() - before < 2 * RUNS, "{} commits", tap.commits() - before);
    assert_eq!(each(&acme.admin.items("/v1/usage?by=run").await, "/steps"), json!(vec![2; RUNS]));
}

#[tokio::test]
async fn a_turn_that_is_refused_or_must_wait_for_a_lock_holds_up_no_other() {
    let stack = Stack::private(0, &[]);
    let (worker, acme) = (stack.spawn("worker", &[("REMIT_LEASE_SECONDS", "3600")]), Company::on(&stack).await);
    let ((latch, runs), mut database) = (held_runs(&acme).await, stack.superuser().await);
    let of = |run: &Value| text(&run["session"]).parse::<remit_domain::SessionId>().unwrap().uuid();
    let before = acme.alice.entries(text(&runs[0]["session"])).await;
    let take_over = sqlx::query("UPDATE journals SET lease_epoch = lease_epoch + 1 WHERE session_id = $1");
    take_over.bind(of(&runs[0])).execute(&mut database).await.unwrap();
    let mut lock = database.begin().await.unwrap();
    sqlx::query("SELECT FROM journals WHERE session_id = $1 FOR UPDATE")
        .bind(of(&runs[1]))
        .execute(&mut *lock)
        .await
        .unwrap();

    latch.open();
    assert_completed(&acme, &runs[2..]).await;
    lock.rollback().await.unwrap();
    assert_completed(&acme, &runs[1..2]).await;
    until("the stale turn is refused", async || worker.log().contains("the lease is lost")).await;
    assert_eq!((acme.alice.entries(text(&runs[0]["session"])).await, acme.calls("lookup").len()), (before, RUNS));
}
