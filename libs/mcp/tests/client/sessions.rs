//! Start-up, expiry and close.

use remit_mcp::Error;
use serde_json::json;

use crate::{
    call, done, fails, list,
    pipe::Pipe,
    server::{Kind, SESSIONS, Server, connect},
    text, until,
};

#[tokio::test]
async fn each_older_revision_is_spoken_as_the_server_chose_it() {
    for revision in ["2025-03-26", "2025-06-18", "2025-11-25"] {
        let (mut server, client) = Server::with_client(Kind::Sessions(revision)).await;
        let call = call(&client, "book");
        let seen = server.next("tools/call").await.result(text("booked")).await;
        assert_eq!(done(call).await, "booked");
        assert_eq!(seen.header("mcp-protocol-version"), Some(revision));
        assert_eq!(seen.body["params"]["_meta"]["remit/idempotency-key"], "key-1");
        assert_eq!(server.log()[1].body["params"]["capabilities"], json!({"elicitation": {"form": {}}}));
    }
}

#[tokio::test]
async fn a_server_that_answers_the_probe_with_nothing_useful_is_initialized() {
    let mut server = Server::start(Kind::Bare).await;
    let client = tokio::spawn(connect(server.url.clone()));
    server.next("server/discover").await.result(json!({})).await;
    server.next("initialize").await.open_session("2025-11-25", "s1").await;
    server.accept().await;
    assert!(!client.await.unwrap().unwrap().tools_changed());
}

#[tokio::test]
async fn a_failed_start_is_unsent_or_unauthorized() {
    let mut server = Server::start(Kind::Bare).await;
    for (status, error) in [
        (401, Error::Unauthorized("the server answered 401 Unauthorized".into())),
        (502, Error::Unsent("the server's gateway answered 502 Bad Gateway".into())),
    ] {
        let client = tokio::spawn(connect(server.url.clone()));
        server.next("server/discover").await.status(status).await;
        assert_eq!(client.await.unwrap().err(), Some(error));
    }
}

#[tokio::test]
async fn an_expired_session_is_made_anew_and_the_call_is_sent_once_more() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    assert_eq!(server.next("tools/call").await.status(404).await.header("mcp-session-id"), Some("s1"));
    assert_eq!(server.next("tools/call").await.result(text("booked")).await.header("mcp-session-id"), Some("s2"));
    assert_eq!(done(call).await, "booked");
    assert!(server.log().iter().all(|seen| seen.method() != "initialize" || seen.header("mcp-session-id").is_none()));

    assert!(client.tools_changed());
    let tools = list(&client);
    server.next("tools/list").await.result(json!({"tools": []})).await;
    tools.await.unwrap().unwrap();
    assert!(!client.tools_changed());
}

#[tokio::test]
async fn a_second_404_is_an_error() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    server.next("tools/call").await.status(404).await;
    server.next("tools/call").await.status(404).await;
    assert!(matches!(fails(call).await, Error::Unsent(_)));
    assert_eq!((server.count("tools/call"), server.count("initialize")), (2, 2));
}

#[tokio::test]
async fn a_call_that_runs_when_its_session_is_replaced_is_lost() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let running = call(&client, "book");
    let _stream = server.next("tools/call").await.stream().await;
    let later = call(&client, "find");
    server.next("tools/call").await.status(404).await;
    assert_eq!(server.next("tools/call").await.result(text("found")).await.body["params"]["name"], "find");
    assert_eq!(done(later).await, "found");
    assert!(matches!(fails(running).await, Error::Lost(_)));
    assert_eq!(server.count("tools/call"), 3);
}

#[tokio::test]
async fn a_400_for_the_session_closes_the_client() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let call = call(&client, "book");
    let error = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No valid session ID"}});
    server.next("tools/call").await.json(400, error).await;
    assert_eq!(fails(call).await, Error::Refused("the server answered with error -32000: No valid session ID".into()));
    assert!(client.is_closed());
}

#[tokio::test]
async fn a_dropped_client_deletes_its_session_and_every_request_had_the_headers() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    until(|| server.count("GET") == 1).await;
    drop(client);
    assert_eq!(server.next("DELETE").await.status(200).await.header("mcp-session-id"), Some("s1"));
    assert!(server.log().iter().all(|seen| seen.header("authorization") == Some("Bearer hidden")));
}

#[tokio::test]
async fn a_stream_that_ends_loses_the_running_call_and_sends_no_other() {
    let (mut pipe, client) = Pipe::with_client().await;
    let running = call(&client, "book");
    pipe.next().await;
    drop(pipe);
    assert!(matches!(fails(running).await, Error::Lost(_)));
    until(|| client.is_closed()).await;
    assert!(matches!(fails(call(&client, "book")).await, Error::Unsent(_)));
}
