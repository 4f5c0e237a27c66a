//! A session's event stream.

use std::time::Duration;

use reqwest::Method;

use crate::harness::*;

#[tokio::test]
async fn deltas_arrive_while_the_model_is_still_writing() {
    let acme = Company::new().await;
    let (latch, tricky) = (Latch::default(), "two\n\nevent: ended\ndata: {}\n\n");
    let words =
        [Step::delta(json!({"content": "one "})), Step::Await(latch.clone()), Step::delta(json!({"content": tricky}))];
    acme.script([Answer::stream(words.into_iter().chain([Step::finish("stop"), Step::done()]))]);
    let session = acme.alice.session().await;
    let mut stream = acme.alice.follow(&session, None).await;
    let run = acme.alice.start(&session, "count").await;

    let first = stream.through("delta").await;
    assert_eq!(first.last().unwrap().data, json!({"run": run["id"], "model_call": 3, "text": "one "}));
    assert_eq!(first.iter().filter_map(|event| event.id).collect::<Vec<_>>(), [1, 2, 3]);
    latch.open();
    let rest = stream.through("ended").await;
    assert_eq!(streamed_text(&rest), tricky);
    let entries = first.into_iter().chain(rest).filter(|event| event.name == "entry").map(|event| event.data);
    assert_eq!(entries.collect::<Vec<_>>(), acme.alice.entries(&session).await);
}

#[tokio::test]
async fn i3_a_stream_that_keeps_being_cut_and_moving_between_replicas_delivers_each_entry_once_and_in_order() {
    let acme = Company::new().await;
    let (_replica, url) = acme.stack.replica(&[]).await;
    let replicas = [acme.alice.clone(), Client::new(&url, &acme.alice.token)];
    acme.outside.tool("lookup", |_| Answer::text(200, "found").after(Step::Pause(Duration::from_millis(60))));
    let session = acme.alice.session().await;
    let run = acme.alice.start(&session, &calls("lookup", 12)).await;

    let mut entries: Vec<Value> = Vec::new();
    for replica in replicas.iter().cycle() {
        let mut stream = replica.follow(&session, entries.last().and_then(|entry| entry["seq"].as_u64())).await;
        for _ in 0..3 {
            let event = stream.through("entry").await.pop().unwrap();
            assert_eq!(event.id, event.data["seq"].as_u64());
            entries.push(event.data);
            if entries.last().unwrap()["kind"] == "run_ended" {
                assert_eq!(entries, acme.alice.entries(&session).await);
                assert_eq!(entries.last().unwrap()["content"]["output"], acme.alice.settled(&run).await["output"]);
                return;
            }
        }
    }
}

#[tokio::test]
async fn i3_a_quiet_stream_carries_heartbeats() {
    let acme = Company::new().await;
    let mut stream = acme.alice.follow(&acme.alice.session().await, None).await;
    assert_eq!(stream.next().await.unwrap().name, ":");
}

/// Whether the last commit's hint is held back is a matter of timing, so runs of several lengths are tried.
#[tokio::test]
async fn the_last_of_many_quick_commits_is_shown_without_waiting_for_a_heartbeat() {
    for lookups in 1..=3 {
        follow_until_a_tool_hangs(lookups).await;
    }
}

async fn follow_until_a_tool_hangs(lookups: usize) {
    let acme = Company::new().await;
    let _never = acme.hold("pay");
    let lookups = (0..lookups).map(|key| Reply::call("lookup", json!({"key": key.to_string()})));
    acme.replies(lookups.chain([Reply::call("pay", json!({"amount": 5}))]));
    let session = acme.alice.session().await;
    let mut stream = acme.alice.follow(&session, None).await;
    acme.alice.start(&session, "go").await;
    acme.called("pay", 1).await;

    let last = acme.alice.entries(&session).await.len() as u64;
    let mut before = Vec::new();
    while let Some(event) = Some(stream.next().await.unwrap()).filter(|event| event.id != Some(last)) {
        before.push(event.name);
    }
    // One may come earlier, if the run is slow to start.
    let since_it_began = before.iter().skip_while(|name| *name != "entry");
    assert_eq!(since_it_began.filter(|name| *name == ":").count(), 0, "{before:?}");
}

#[tokio::test]
async fn a_long_history_is_replayed_whole() {
    let acme = Company::new().await;
    let run = acme.alice.ask(&calls("lookup", 30)).await;
    let events = acme.alice.follow(text(&run["session"]), Some(2)).await.through("ended").await;
    assert_eq!(events.iter().filter_map(|event| event.id).collect::<Vec<_>>(), (3..=125).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_stream_closes_when_its_token_expires() {
    let acme = Company::new().await;
    let session = acme.alice.session().await;
    let mut stream = acme.principal(&["user:alice", "--ttl", "4"]).follow(&session, None).await;
    while let Some(event) = stream.next().await {
        assert_eq!(event.name, ":");
    }
}

#[tokio::test]
async fn a_last_event_id_that_is_no_seq_is_refused() {
    let acme = Company::new().await;
    let request = acme.alice.request(Method::GET, &format!("/v1/sessions/{}/events", acme.alice.session().await));
    assert_has(
        Response::of(request.header("Last-Event-ID", "latest")).await.refused(400, "invalid_header"),
        "Last-Event-ID",
    );
}
