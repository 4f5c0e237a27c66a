//! Results, failures and cancellation. No call is sent twice.

use std::time::{Duration, Instant};

use remit_mcp::{Blob, Error, Outcome, Step};
use serde_json::json;

use crate::{
    SHORT, call, call_within, done, fails,
    pipe::Pipe,
    result_of,
    server::{SESSIONS, Server},
    text,
};

#[tokio::test]
async fn a_result_gives_its_text_data_and_files_and_notes_what_it_cannot_read() {
    let (mut pipe, client) = Pipe::with_client().await;
    let call = call(&client, "book");
    let content = json!([
        {"type": "text", "text": "one"},
        {"type": "image", "mimeType": "image/png", "data": "AQI="},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "two"}},
        {"type": "resource", "resource": {"uri": "file:///b", "blob": "Aw"}},
        {"type": "resource_link", "uri": "file:///c", "name": "c"},
        {"type": "hologram"},
    ]);
    pipe.reply(json!({"resultType": "complete", "content": content, "structuredContent": {"n": 1}, "isError": true}))
        .await;
    let Ok(Step::Done(outcome)) = call.await.unwrap() else { panic!() };
    let files = vec![
        Blob { media_type: "image/png".into(), body: vec![1, 2] },
        Blob { media_type: "application/octet-stream".into(), body: vec![3] },
    ];
    let text = "one\ntwo\n[c](file:///c)\n[A part of the result could not be read.]".into();
    assert_eq!(outcome, Outcome { is_error: true, text, structured: Some(json!({"n": 1})), files });
}

#[tokio::test]
async fn the_status_says_what_became_of_a_call_whatever_the_body() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let kinds = [
        (200, Error::Refused as fn(String) -> Error),
        (401, Error::Unauthorized),
        (403, Error::Unauthorized),
        (429, Error::Unsent),
        (500, Error::Refused),
        (502, Error::Lost),
        (524, Error::Lost),
        (504, Error::Lost),
    ];
    for (status, kind) in kinds {
        let call = call(&client, "book");
        let exchange = server.next("tools/call").await;
        let body = json!({"jsonrpc": "2.0", "id": exchange.seen.body["id"], "error": {"code": 1, "message": "No"}});
        exchange.json(status, body).await;
        let error = fails(call).await;
        assert_eq!(error, kind(error.to_string()), "{status}");
    }
    assert_eq!(server.count("tools/call"), kinds.len());
}

#[tokio::test]
async fn a_connection_that_breaks_loses_the_call() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let before_the_head = call(&client, "book");
    drop(server.next("tools/call").await);
    assert!(matches!(fails(before_the_head).await, Error::Lost(cause) if !cause.contains("hidden")));

    let within_the_stream = call(&client, "book");
    drop(server.next("tools/call").await.stream().await);
    assert!(matches!(fails(within_the_stream).await, Error::Lost(_)));
    assert_eq!(server.count("tools/call"), 2);
}

#[tokio::test]
async fn a_server_that_is_gone_leaves_the_call_unsent() {
    let (server, client) = Server::with_client(SESSIONS).await;
    drop(server);
    assert!(matches!(fails(call(&client, "book")).await, Error::Unsent(cause) if !cause.contains("hidden")));
}

#[tokio::test]
async fn a_cut_stream_is_resumed_from_its_last_event_after_the_pause_it_asked_for() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    let mut first = server.next("tools/call").await.stream().await;
    first.write("id: e1\nretry: 1200\ndata:\n\n").await;
    let (request, cut) = (first.seen.body.clone(), Instant::now());
    drop(first);

    let mut second = server.next("GET").await.stream().await;
    assert!(cut.elapsed() >= Duration::from_millis(1200));
    assert_eq!(second.seen.header("last-event-id"), Some("e1"));
    second.event(result_of(&request, text("booked"))).await;
    assert_eq!(done(call).await, "booked");
    assert_eq!(server.count("tools/call"), 1);
}

#[tokio::test]
async fn a_404_for_a_resumed_stream_loses_the_call() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    server.next("tools/call").await.stream().await.write("id: e1\nretry: 1\ndata:\n\n").await;
    server.next("GET").await.status(404).await;
    assert!(matches!(fails(call).await, Error::Lost(_)));
    assert_eq!(server.count("tools/call"), 1);
}

#[tokio::test]
async fn a_timeout_cancels_the_call() {
    let (mut pipe, client) = Pipe::with_client().await;
    let call = call_within(&client, "book", SHORT);
    let request = pipe.next().await;
    assert_eq!(fails(call).await, Error::Lost("the server did not answer within 500ms".into()));
    assert_eq!(pipe.next().await["params"]["requestId"], request["id"]);
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_before_its_client_closes() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    let request = server.next("tools/call").await;
    drop(client);
    call.abort();
    let cancellation = server.next("notifications/cancelled").await.status(202).await;
    assert_eq!(cancellation.body["params"]["requestId"], request.seen.body["id"]);
    server.next("DELETE").await;
}
