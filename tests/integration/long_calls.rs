//! Tools that call back later, and probes that settle a call which got no answer.

use crate::{harness::*, workspace::SHORT_LEASE};

async fn define(acme: &Company, http: Value, changes: Value) {
    let http = with(json!({"url": format!("{}/tools/pay", acme.outside.url())}), http);
    acme.apply(json!({"tools": [acme.tool("charge", with(json!({"http": http, "effect": "write"}), changes))]})).await;
}

/// A run that waits for a callback, and a client with its token.
pub async fn awaiting_callback(acme: &Company, changes: Value) -> (Value, Client) {
    define(acme, json!({"callback": true}), changes).await;
    acme.outside.tool("pay", |_| Answer::text(202, ""));
    let run = acme.alice.start(&acme.alice.session().await, "call charge").await;
    let token =
        eventually("it is called", async || acme.calls("pay").pop()?.headers.remove("remit-callback-token")).await;
    (run, Client::new(&acme.stack.url(), &token))
}

#[tokio::test]
async fn a_tool_answers_202_and_calls_back_while_the_run_holds_nothing() {
    let acme = Company::new().await;
    acme.admin.put("/v1/credentials/bank", json!({"secret": "planted-5512"})).await.ok();
    let (run, tool) = awaiting_callback(&acme, json!({"credential": "bank", "source": "finance"})).await;
    let (database, is_free) =
        (&mut acme.stack.superuser().await, "SELECT worker IS NULL FROM journals WHERE session_id = $1");
    until("the lease is back", async || {
        sqlx::query_scalar(is_free).bind(uuid_of(&run["session"])).fetch_one(&mut *database).await.unwrap()
    })
    .await;
    assert_eq!(acme.alice.items(&format!("/v1/runs/{}/calls", text(&run["id"]))).await.len(), 0);

    let echo = json!({"result": format!("paid with planted-5512 and {}", tool.token)});
    acme.alice.post("/v1/callbacks", echo.clone()).await.refused(401, "token_invalid");
    assert_eq!(tool.get("/v1/me").await.status, 401);
    tool.post("/v1/callbacks", echo.clone()).await.ok();
    tool.post("/v1/callbacks", echo).await.refused(409, "not_pending");
    assert_has(&acme.alice.settled(&run).await["output"], "paid with [credential] and [credential]");
    assert_has(&acme.audited(&run, "tool.result").await[0], "scope:finance");
    acme.assert_nowhere("planted-5512").await;
}

#[tokio::test]
async fn a_callback_that_does_not_come_in_time_is_unknown_and_a_plain_202_is_a_result() {
    let acme = Company::new().await;
    let (run, tool) = awaiting_callback(&acme, json!({"timeout_seconds": 1})).await;
    assert_has(&acme.alice.settled(&run).await["output"], "outcome is unknown");
    tool.post("/v1/callbacks", json!({"result": 1})).await.refused(409, "not_pending");
    assert_eq!(acme.alice.result("pay", json!({"amount": 1})).await["outcome"], "ok");
}

#[tokio::test]
async fn a_probe_settles_a_lost_call_and_the_call_is_never_sent_again() {
    let acme = Company::new().await;
    define(&acme, json!({"probe": format!("{}/tools/probe", acme.outside.url())}), json!({})).await;
    acme.outside.tool("pay", |_| Answer::text(504, ""));
    for (finding, outcome, said) in [
        (json!({"happened": true, "result": "receipt 7"}), "ok", "receipt 7"),
        (json!({"happened": false}), "error", "took no effect"),
        (json!({"happened": "perhaps"}), "unknown", "Do not repeat it"),
    ] {
        acme.outside.tool("probe", move |_| Answer::json(200, &finding));
        let result = acme.alice.result("charge", json!({"amount": 5})).await;
        assert_eq!(result["outcome"], outcome);
        assert_has(&result["text"], said);
    }
    let (calls, probes) = (acme.calls("pay"), acme.calls("probe"));
    assert_eq!((calls.len(), probes.len()), (3, 5));
    assert_eq!(
        (&probes[0].headers["idempotency-key"], &probes[0].body),
        (&calls[0].headers["idempotency-key"], &calls[0].body)
    );
    assert_eq!([acme.audit("action=tool.follow_up").await.len(), acme.audit("action=tool.retry").await.len()], [5, 0]);
}

#[tokio::test]
async fn the_next_worker_probes_a_call_that_a_dead_one_had_sent() {
    let stack = Stack::private(1, SHORT_LEASE);
    let acme = Company::on(&stack).await;
    define(&acme, json!({"probe": format!("{}/tools/probe", acme.outside.url())}), json!({})).await;
    acme.outside.tool("probe", |_| Answer::json(200, &json!({"happened": true})));
    let (_held, run) = (acme.hold("pay"), acme.alice.start(&acme.alice.session().await, "call charge").await);
    acme.called("pay", 1).await;
    stack.bounce("worker", Signal::KILL).await;
    assert_has(&acme.alice.settled(&run).await["output"], "it took effect");
    assert_eq!(acme.calls("pay").len(), 1);
}
