//! No message is read past the limit, and the client outlives one that is too long.

use remit_mcp::Error;
use serde_json::json;

use crate::{
    LIMITS, call, done, fails,
    pipe::Pipe,
    server::{SESSIONS, Server},
    text,
};

fn too_long() -> Error {
    Error::Lost("the server's answer is longer than 4096 bytes".into())
}

fn flood() -> String {
    "x".repeat(LIMITS.message_bytes + 1)
}

#[tokio::test]
async fn a_body_is_given_up_at_the_limit() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    let mut exchange = server.next("tools/call").await;
    exchange.write(&format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{}", flood())).await;
    assert_eq!(fails(call).await, too_long());
    exchange.closed().await;
}

#[tokio::test]
async fn an_event_is_given_up_at_the_limit_and_not_asked_for_again() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    let mut stream = server.next("tools/call").await.stream().await;
    stream.write(&format!("id: e1\nretry: 1\ndata:\n\ndata: {}", flood())).await;
    assert_eq!(fails(call).await, too_long());
    stream.closed().await;
    assert!(server.log().iter().all(|seen| seen.header("last-event-id").is_none()));
}

#[tokio::test]
async fn an_event_of_a_resumed_stream_is_given_up_at_the_limit() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    server.next("tools/call").await.stream().await.write("id: e1\nretry: 1\ndata:\n\n").await;
    let mut stream = server.next("GET").await.stream().await;
    stream.write(&format!("data: {}", flood())).await;
    stream.closed().await;
    assert!(matches!(fails(call).await, Error::Lost(_)));
}

#[tokio::test]
async fn the_limit_is_for_each_event_and_not_for_their_stream() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    let mut stream = server.next("tools/call").await.stream().await;
    let params = json!({"level": "info", "data": "x".repeat(3000)});
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params});
    for end in ["\n\n", "\r\n\r\n", "\r\r"] {
        stream.write(&format!("data: {notice}{end}").repeat(2)).await;
    }
    stream.finish(text("booked")).await;
    assert_eq!(done(call).await, "booked");
}

#[tokio::test]
async fn a_line_past_the_limit_loses_only_its_own_call() {
    let (mut pipe, client) = Pipe::with_client().await;
    let first = call(&client, "book");
    pipe.reply(text(&flood())).await;
    assert_eq!(fails(first).await, too_long());
    let second = call(&client, "book");
    pipe.reply(text("booked")).await;
    assert_eq!(done(second).await, "booked");
}
