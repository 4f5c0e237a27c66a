//! Timers, cron and signed events. The rule for clock changes is tested in `remit-timetable`.

use futures_util::future::join_all;
use remit_domain::limits;
use remit_platform::{clock, signature};
use reqwest::Method;

use crate::{
    harness::*,
    limits::{alter, multiply},
};

const SECRET: &str = "whsec_YSBrZXkgb2YgdHdlbnR5LWZvdXIgYnl0ZXM=";
const LEAP_DAY: &str = "0 0 29 2 *";

/// As after an outage of a day.
pub async fn make_due(acme: &Company) {
    alter(acme, "UPDATE schedules SET next_at = now() - interval '1 day' WHERE tenant_id = $1 AND next_at IS NOT NULL")
        .await;
}

async fn set(owner: &Client, session: &str, body: Value) -> Response {
    owner.post(&format!("/v1/sessions/{session}/schedules"), with(json!({"message": "Look."}), body)).await
}

async fn listed(reader: &Client, session: &str) -> Vec<Value> {
    reader.items(&format!("/v1/sessions/{session}/schedules")).await
}

async fn of_kind(acme: &Company, session: &str, kind: &str, count: usize) -> Vec<Value> {
    let all =
        async || Vec::from_iter(acme.alice.entries(session).await.into_iter().filter(|entry| entry["kind"] == kind));
    eventually(kind, async || Some(all().await).filter(|all| all.len() >= count)).await
}

/// Makes the tenant's schedules due, and waits until the workers have dealt with them.
pub async fn fire(acme: &Company) {
    make_due(acme).await;
    let (mut database, due) = (
        acme.stack.superuser().await,
        "SELECT EXISTS (SELECT FROM schedules WHERE tenant_id = $1 AND next_at < now() AND paused IS NULL)",
    );
    until("it is fired", async || {
        !sqlx::query_scalar::<_, bool>(due).bind(acme.id).fetch_one(&mut database).await.unwrap()
    })
    .await;
}

pub async fn send_signed(acme: &Company, (id, secret, age): (&str, &str, i64), body: &str) -> Response {
    let seconds = clock::now().micros() / 1_000_000 - age;
    let request = Client::new(&acme.alice.url, "").request(Method::POST, &format!("/v1/events/{}/airline", acme.name));
    let signatures = format!("v1,b2xk {}", signature::sign(secret, id, seconds, body.as_bytes()));
    Response::of(
        request
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", signatures)
            .body(body.to_owned()),
    )
    .await
}

#[tokio::test]
async fn h1_each_fires_once_with_three_workers_and_an_outage_brings_no_burst() {
    let acme = Company::on(&Stack::private(3, &[])).await;
    let mut sessions = Vec::new();
    for n in 0..20 {
        sessions.push(acme.alice.session().await);
        set(
            &acme.alice,
            &sessions[n],
            if n % 2 == 0 { json!({"cron": LEAP_DAY}) } else { json!({"in_seconds": 3600}) },
        )
        .await
        .ok();
    }
    fire(&acme).await;
    for (n, session) in sessions.iter().enumerate() {
        assert_eq!(
            (of_kind(&acme, session, "run_ended", 1).await.len(), listed(&acme.alice, session).await.len()),
            (1, 1 - n % 2)
        );
    }
    assert_eq!(acme.audit("action=schedule.fire").await.len(), 20);

    set(&acme.alice, &sessions[1], json!({"cron": "* * * * *"})).await.ok();
    fire(&acme).await;
    assert!(text(&listed(&acme.alice, &sessions[1]).await[0]["next_at"]) >= in_seconds(0).split_at(16).0);
}

#[tokio::test]
async fn a_repeated_request_for_a_timer_that_has_fired_says_so_and_sets_no_other() {
    let acme = Company::new().await;
    let session = acme.alice.session().await;
    let (path, timer) = (format!("/v1/sessions/{session}/schedules"), json!({"message": "Look.", "in_seconds": 1}));
    let first = acme.alice.post_once(&path, "once", timer.clone()).await.ok();
    of_kind(&acme, &session, "run_ended", 1).await;
    assert_has(acme.alice.post_once(&path, "once", timer).await.refused(410, "schedule_ended"), text(&first["id"]));
    assert_eq!(listed(&acme.alice, &session).await.len(), 0);
}

#[tokio::test]
async fn an_agent_sets_a_timer_and_a_repeated_notification_is_dropped() {
    let acme = Company::new()
        .await
        .with_agent(json!({"tools": ["schedule", "list_schedules", "cancel_schedule", "notify"]}))
        .await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    let notify = |message: &str, key: &str| ("notify", json!({"message": message, "key": key}));
    let news =
        script(&[notify("Late.", "40"), notify("Still late.", "40"), notify("Later.", "60"), notify("Later.", "x")]);
    alice.results(&session, &[("schedule", json!({"message": news, "in_seconds": 1}))]).await;
    of_kind(&acme, &session, "run_ended", 2).await;
    assert_eq!(each(&of_kind(&acme, &session, "notification", 2).await, "/content/text"), json!(["Late.", "Later."]));
    assert_eq!(each(&of_kind(&acme, &session, "input", 2).await, "/content/cause"), json!([null, "schedule"]));

    let cron = ("schedule", json!({"message": "Look.", "cron": "30 2 29 2 *", "time_zone": "Europe/Berlin"}));
    let results = alice.results(&session, &[cron, ("list_schedules", json!({}))]).await;
    assert_has(&results[1]["text"], "-02-29T01:30:00");
    alice.results(&session, &[("cancel_schedule", json!({"id": listed(alice, &session).await[0]["id"]}))]).await;
    assert_eq!(listed(alice, &session).await.len(), 0);
}

#[tokio::test]
async fn c4_one_that_keeps_failing_is_paused_and_reported_and_its_owner_resumes_it() {
    let acme = Company::new().await;
    let (alice, bob) = (&acme.alice, acme.person("bob"));
    acme.outside.tool("inbox", |_| Answer::text(204, ""));
    alice
        .post(
            "/v1/webhooks",
            json!({"url": format!("{}/tools/inbox", acme.outside.url()), "events": ["schedule.paused"]}),
        )
        .await
        .ok();
    let session = alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await;
    let path = format!("/v1/schedules/{}", text(&set(alice, &session, json!({"cron": LEAP_DAY})).await.ok()["id"]));
    acme.outside.window(1);
    for runs in 1..=limits::SCHEDULE_FAILURES as usize {
        fire(&acme).await;
        of_kind(&acme, &session, "run_ended", runs).await;
    }
    fire(&acme).await;
    acme.called("inbox", 1).await;
    assert_eq!(listed(&bob, &session).await[0]["paused"], "failing");
    bob.patch(&path, json!({"paused": false})).await.refused(403, "forbidden");
    assert!(alice.patch(&path, json!({"paused": false})).await.ok()["next_at"].is_string());
    assert_eq!(bob.patch(&path, json!({"paused": true})).await.ok()["paused"], "by_hand");
    assert_eq!(acme.audit("action=schedule.fire").await.len(), limits::SCHEDULE_FAILURES as usize);
}

#[tokio::test]
async fn it_is_authorized_again_at_each_firing_and_never_piles_up_runs() {
    let acme = Company::new().await.with_agent(json!({"tools": ["schedule", "payroll", "mail"]})).await;
    let (alice, bob) = (&acme.alice, acme.person("bob"));
    let [left, widened, busy] = [alice.session().await, alice.session().await, alice.session().await];
    alice.share(&left, "user:bob").await.ok();
    set(&bob, &left, json!({"cron": LEAP_DAY})).await.ok();
    bob.delete(&format!("/v1/sessions/{left}/audience/user:bob")).await.ok();
    alice
        .results(&widened, &[("payroll", json!({})), ("schedule", json!({"message": SALARY, "cron": LEAP_DAY}))])
        .await;
    alice.share(&widened, "user:bob").await.ok();
    set(alice, &busy, json!({"cron": LEAP_DAY, "message": "call mail"})).await.ok();
    fire(&acme).await;
    acme.card(alice).await;
    fire(&acme).await;
    for session in [&left, &widened] {
        assert_eq!(listed(alice, session).await[0]["paused"], "access_lost");
    }
    let resume = format!("/v1/schedules/{}", text(&listed(alice, &widened).await[0]["id"]));
    alice.patch(&resume, json!({"paused": false})).await.refused(409, "access_lost");
    assert_eq!((listed(&bob, &widened).await.len(), acme.audit("action=schedule.fire").await.len()), (0, 1));
}

#[tokio::test]
async fn an_admin_lists_and_pauses_every_schedule_but_reads_and_resumes_no_more_than_anyone() {
    let acme = Company::new().await.with_agent(json!({"tools": ["schedule", "payroll"]})).await;
    let (alice, admin) = (&acme.alice, &acme.admin);
    admin.put("/v1/event-sources/airline", json!({})).await.ok();
    let [private, shared] = [alice.session().await, alice.session().await];
    set(alice, &private, json!({"event_source": "airline", "topic": "kiwi"})).await.ok();
    alice.results(&shared, &[("payroll", json!({})), ("schedule", json!({"message": SALARY, "cron": LEAP_DAY}))]).await;
    alice.share(&shared, "user:ada").await.ok();
    set(alice, &shared, json!({"event_source": "airline", "topic": "plum"})).await.ok();

    let all = admin.items("/v1/schedules?limit=2").await;
    assert_eq!(each(&all, "/session"), json!([private, shared, shared]));
    assert_eq!(each(&all, "/message"), json!([null, null, "Look."]));
    assert_has(&all[2]["trigger"], "plum");
    assert_lacks(json!(all), "kiwi");
    alice.get("/v1/schedules").await.refused(404, "not_found");
    assert_eq!(each(&acme.audit("action=schedules.read").await, "/actor"), json!(["user:ada", "user:ada"]));

    let path = format!("/v1/schedules/{}", text(&all[0]["id"]));
    let paused = admin.patch(&path, json!({"paused": true})).await.ok();
    assert_eq!(paused, with(all[0].clone(), json!({"paused": "by_hand"})));
    admin.patch(&path, json!({"paused": false})).await.refused(403, "forbidden");
    admin.delete(&path).await.refused(404, "not_found");
    assert_eq!(alice.patch(&path, json!({"paused": false})).await.ok()["paused"], Value::Null);
}

#[tokio::test]
async fn a_chain_of_timers_ends_at_its_limit_and_with_its_owners_tokens() {
    let acme = Company::new().await.with_agent(json!({"tools": ["schedule"]})).await;
    let (alice, bob) = (&acme.alice, acme.person("bob"));
    acme.outside.model(|seen| {
        let is_set = seen.body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool";
        if is_set {
            Reply::say("Set.")
        } else {
            Reply::call("schedule", json!({"message": "Again.", "in_seconds": 3600}))
        }
        .to(&seen.body)
    });
    let session = alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await;
    bob.run(&session, "Go on for ever.").await;
    alter(&acme, &format!("UPDATE schedules SET generation = {} WHERE tenant_id = $1", limits::SCHEDULE_CHAIN - 1))
        .await;
    fire(&acme).await;
    of_kind(&acme, &session, "run_ended", 2).await;
    fire(&acme).await;
    let last = listed(alice, &session).await.remove(0);
    assert_eq!(last["paused"], "unattended");

    bob.patch(&format!("/v1/schedules/{}", text(&last["id"])), json!({"paused": false})).await.ok();
    fire(&acme).await;
    of_kind(&acme, &session, "run_ended", 3).await;
    acme.admin.post("/v1/revocations", json!({"principal": "user:bob"})).await.ok();
    // As if a run that was under way had set it only now.
    alter(&acme, "UPDATE schedules SET created_at = now() + interval '1 minute' WHERE tenant_id = $1").await;
    fire(&acme).await;
    assert_eq!(listed(alice, &session).await[0]["paused"], "access_lost");
}

#[tokio::test]
async fn a_signed_event_resumes_those_that_wait_for_its_topic_once_as_untrusted() {
    let acme = Company::new().await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    assert_eq!(
        acme.admin.put("/v1/event-sources/airline", json!({"scope": "hr", "secret": SECRET})).await.ok()["secret"],
        Value::Null
    );
    let wait = json!({"event_source": "airline", "topic": "RM1", "message": r#"call pay {"amount":1}"#});
    let shared = alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await;
    assert_has(set(alice, &shared, wait.clone()).await.refused(422, "invalid_body"), "the whole audience");
    set(alice, &session, wait).await.ok();

    let body = r#"{"topic": "rm1", "gate": "B7"}"#;
    let stale = i64::from(limits::EVENT_SKEW_SECONDS) + 5;
    for forged in [("a", "another secret", 0), ("a", SECRET, stale), ("a", SECRET, -stale), ("", SECRET, 0)] {
        send_signed(&acme, forged, body).await.refused(401, "signature_invalid");
    }
    send_signed(&acme, ("a", SECRET, 0), "{}").await.refused(422, "invalid_body");
    send_signed(&acme, ("a", SECRET, 0), &" ".repeat(limits::EVENT_BYTES + 1)).await.refused(413, "too_large");
    send_signed(&acme, ("b", SECRET, 0), r#"{"type": "RM2"}"#).await.ok();
    join_all([0, 1, 2].map(|age| send_signed(&acme, ("a", SECRET, age), body)))
        .await
        .into_iter()
        .for_each(|sent| drop(sent.ok()));

    let input = of_kind(&acme, &session, "input", 1).await.remove(0);
    assert_eq!((&input["untrusted"], &input["content"]["cause"]), (&json!(true), &json!("event")));
    assert_has(input, "B7");
    assert_has(&acme.card(&acme.person("hana")).await["reason"], "an outsider could have written");
    assert_eq!(acme.audit("action=schedule.fire").await.len(), 1);
    acme.assert_nowhere(SECRET).await;
    acme.admin.delete("/v1/event-sources/airline").await.ok();
    send_signed(&acme, ("c", SECRET, 0), body).await.refused(401, "signature_invalid");
}

#[tokio::test]
async fn bad_terms_and_too_many_are_refused() {
    let acme = Company::new().await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    for (terms, cause) in [
        (json!({}), "just one of"),
        (json!({"cron": "61 * * * *"}), "61"),
        (json!({"cron": LEAP_DAY, "time_zone": "Europe/Berlim"}), "Europe/Berlin"),
        (json!({"at": "2001-01-01T00:00"}), "has passed"),
        (json!({"in_seconds": 1, "message": " "}), "`message`"),
    ] {
        assert_has(set(alice, &session, terms).await.refused(422, "invalid_schedule"), cause);
    }
    for _ in 0..limits::SCHEDULES {
        set(alice, &session, json!({"cron": LEAP_DAY})).await.ok();
    }
    set(alice, &session, json!({"cron": LEAP_DAY})).await.refused(409, "too_many_schedules");
    acme.admin.put("/v1/event-sources/a", json!({"secret": "short"})).await.refused(422, "invalid_body");
    assert_has(&acme.admin.put("/v1/event-sources/a", json!({})).await.ok()["secret"], "whsec_");
    multiply(&acme, "event_sources", limits::EVENT_SOURCES - 1, "'name', 's' || n").await;
    acme.admin.put("/v1/event-sources/b", json!({})).await.refused(409, "too_many_event_sources");
}
