//! Past what the operator allows, work is refused with a time to try again, and other tenants do not notice.

use sqlx::Connection;

use crate::harness::*;

#[tokio::test]
async fn open_requests_are_bounded_for_a_tenant_and_for_a_process() {
    let (acme, other) = (Company::new().await, Company::new().await);
    let (_api, url) = acme.stack.replica(&[("REMIT_MAX_REQUESTS", "3"), ("REMIT_TENANT_REQUESTS", "2")]).await;
    let sessions = (acme.alice.session().await, other.alice.session().await);
    let [alice, stranger] = [&acme, &other].map(|company| Client::new(&url, &company.alice.token));
    let streams = (alice.follow(&sessions.0, None).await, alice.follow(&sessions.0, None).await);
    let refusal = alice.get("/v1/sessions").await;
    refusal.refused(429, "too_many_requests");
    assert_eq!(refusal.headers["retry-after"], "1");

    let _stream = stranger.follow(&sessions.1, None).await;
    let refusal = stranger.get("/v1/sessions").await;
    refusal.refused(503, "overloaded");
    assert_eq!(refusal.headers["retry-after"], "1");
    stranger.get("/readyz").await.ok();

    drop(streams);
    // The server learns that a reader has gone when it next writes.
    acme.alice.run(&sessions.0, "hello").await;
    until("the places are free again", async || alice.get("/v1/sessions").await.status == 200).await;
}

#[tokio::test]
async fn a_full_queue_refuses_only_its_own_tenants_runs_until_it_drains() {
    let stack = Stack::private(0, &[("REMIT_TENANT_QUEUE", "3")]);
    let (acme, other) = (Company::on(&stack).await, Company::on(&stack).await);
    let (task, mut accepted) = (json!({"agent": "clerk", "input": "hello"}), Vec::new());
    let refusal = eventually("the queue is full", async || match acme.alice.post("/v1/runs", task.clone()).await {
        answer if answer.status == 429 => Some(answer),
        answer => {
            accepted.push(answer.ok());
            None
        }
    })
    .await;
    refusal.refused(429, "queue_full");
    assert!(accepted.len() >= 3 && refusal.headers.contains_key("retry-after"));
    other.alice.post("/v1/runs", task.clone()).await.ok();

    let _worker = stack.spawn("worker", &[]);
    for run in &accepted {
        assert_eq!(acme.alice.settled(run).await["status"], "completed");
    }
    until("the queue takes runs again", async || acme.alice.post("/v1/runs", task.clone()).await.status == 201).await;
}

#[tokio::test]
async fn a_tenant_whose_queries_are_stuck_leaves_connections_for_the_others() {
    let stack = Stack::private(1, &[("REMIT_DATABASE_CONNECTIONS", "4")]);
    let (acme, other) = (Company::on(&stack).await, Company::on(&stack).await);
    let (session, mut database) = (acme.alice.session().await, stack.superuser().await);
    let mut lock = database.begin().await.unwrap();
    sqlx::query("SELECT FROM journals WHERE tenant_id = $1 FOR UPDATE")
        .bind(acme.id)
        .execute(&mut *lock)
        .await
        .unwrap();

    let watcher = &mut stack.superuser().await;
    // A tenant that is alone may have the whole pool.
    other.alice.session().await;
    let stuck = futures_util::future::join_all((0..8).map(|_| acme.alice.start(&session, "hello")));
    let meanwhile = async {
        let blocked = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
        until("the tenant's queries wait", async || {
            sqlx::query_scalar::<_, i64>(blocked).fetch_one(&mut *watcher).await.unwrap() >= 2
        })
        .await;
        assert_eq!(other.alice.ask("call lookup").await["status"], "completed");
        lock.rollback().await.unwrap();
    };
    assert_eq!(tokio::join!(stuck, meanwhile).0.len(), 8);
}

#[tokio::test]
async fn a_tenants_commit_groups_keep_to_its_share_while_another_is_at_work() {
    let stack = Stack::private(1, &[("REMIT_TENANT_CONNECTIONS", "1")]);
    let (acme, other) = (Company::on(&stack).await, Company::on(&stack).await);
    other.alice.ask("hello").await;
    let at_work = async {
        loop {
            other.alice.ask("call lookup").await;
        }
    };
    let flood = futures_util::future::join_all((0..32).map(|_| acme.alice.ask("call lookup")));
    tokio::select! { _ = flood => {} () = at_work => {} }

    let count =
        "SELECT count(DISTINCT xmin::text), count(DISTINCT (xmin::text, session_id)) FROM entries WHERE tenant_id = $1";
    let (commits, turns): (i64, i64) =
        sqlx::query_as(count).bind(acme.id).fetch_one(&mut stack.superuser().await).await.unwrap();
    // A busy machine can keep the other tenant away for so long that it no longer counts as at work.
    assert!(turns >= 32 * 4 && commits * 10 >= turns * 9, "{turns} turns in {commits} commits");
}

#[tokio::test]
async fn a_log_that_takes_no_records_holds_up_only_its_own_tenant() {
    let stack = Stack::private(1, &[("REMIT_AUDIT_BACKLOG", "5")]);
    let (acme, other) = (Company::on(&stack).await, Company::on(&stack).await);
    acme.audit_settled().await;
    let size = |change: &str| format!("UPDATE audit.logs SET size = size {change} WHERE tenant_id = '{}'", acme.id);
    stack.tamper(&size("+ 1")).await;
    for _ in 0..5 {
        acme.alice.session().await;
    }
    until("the worker holds back", async || stack.logs().contains("new actions wait")).await;
    let held = acme.alice.start(&acme.alice.session().await, "call lookup").await;
    assert_eq!(other.alice.ask("call lookup").await["status"], "completed");
    assert_eq!(acme.prompts().len(), 0);

    stack.tamper(&size("- 1")).await;
    assert_eq!(acme.alice.settled(&held).await["status"], "completed");
}

#[tokio::test]
async fn an_export_does_not_wait_for_its_own_connection() {
    let stack = Stack::private(1, &[("REMIT_TENANT_CONNECTIONS", "1")]);
    let (acme, other) = (Company::on(&stack).await, Company::on(&stack).await);
    let ivy = acme.person("ivy");
    other.alice.session().await;
    let export = ivy.request(reqwest::Method::POST, "/v1/export").json(&json!({"reason": "moving"})).send();
    assert_has(export.await.unwrap().text().await.unwrap(), r#"{"rows":"#);
}
