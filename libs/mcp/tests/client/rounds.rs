//! Calls and questions in revision 2026-07-28.

use remit_mcp::{Error, Resume};
use serde_json::{Value, json};

use crate::{
    answer, asks, call, done, fails, form,
    server::{Exchange, Kind, SESSIONS, Server, connect},
    text,
};

/// A client's first call, which it sends after it has read the list.
async fn first_call(server: &mut Server) -> Exchange {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string", "x-mcp-header": "City"}}});
    server.next("tools/list").await.result(json!({"tools": [{"name": "book", "inputSchema": schema}]})).await;
    server.next("tools/call").await
}

fn needs(requests: Value) -> Value {
    json!({"resultType": "input_required", "inputRequests": requests, "requestState": "opaque"})
}

#[tokio::test]
async fn a_call_carries_its_revision_its_key_and_its_header_parameters() {
    let (mut server, client) = Server::with_client(Kind::Stateless).await;
    let call = call(&client, "book");
    let seen = first_call(&mut server).await.result(text("booked")).await;
    assert_eq!(done(call).await, "booked");
    assert_eq!([seen.header("mcp-name"), seen.header("mcp-param-city")], [Some("book"), Some("Oslo")]);
    let meta = &seen.body["params"]["_meta"];
    assert_eq!(
        [&meta["io.modelcontextprotocol/protocolVersion"], &meta["remit/idempotency-key"]],
        ["2026-07-28", "key-1"]
    );
    assert_eq!(server.count("initialize"), 0);
}

#[tokio::test]
async fn several_questions_are_asked_in_turn_and_answered_together_on_another_client() {
    let (mut server, client) = Server::with_client(Kind::Stateless).await;
    let call = call(&client, "book");
    first_call(&mut server).await.result(needs(json!({"a": form("Seat?"), "b": form("Meal?")}))).await;
    let (first, resume) = asks(call).await;
    let (second, resume) = asks(answer(&client, resume, Some(json!({"seat": "4A"})))).await;
    assert_eq!([first.message, second.message], ["Seat?", "Meal?"]);
    assert!(matches!(resume, Resume::State(_)));

    let call = answer(&connect(server.url.clone()).await.unwrap(), resume, None);
    let params = &first_call(&mut server).await.result(text("booked")).await.body["params"];
    let responses = json!({"a": {"action": "accept", "content": {"seat": "4A"}}, "b": {"action": "decline"}});
    assert_eq!((&params["inputResponses"], &params["requestState"]), (&responses, &json!("opaque")));
    assert_eq!(done(call).await, "booked");
    assert_eq!(server.count("tools/call"), 2);
}

#[tokio::test]
async fn a_state_with_no_question_is_sent_back_and_a_failure_then_is_lost() {
    let (mut server, client) = Server::with_client(Kind::Stateless).await;
    let call = call(&client, "book");
    first_call(&mut server).await.result(needs(Value::Null)).await;
    assert_eq!(server.next("tools/call").await.status(429).await.body["params"]["requestState"], "opaque");
    assert!(matches!(fails(call).await, Error::Lost(_)));
}

#[tokio::test]
async fn a_request_for_nothing_does_not_repeat_the_call() {
    let (mut server, client) = Server::with_client(Kind::Stateless).await;
    let call = call(&client, "book");
    first_call(&mut server).await.result(json!({"resultType": "input_required", "inputRequests": {}})).await;
    assert!(matches!(fails(call).await, Error::Lost(_)));
    assert_eq!(server.count("tools/call"), 1);
}

#[tokio::test]
async fn a_request_for_roots_is_refused() {
    let (mut server, client) = Server::with_client(Kind::Stateless).await;
    let call = call(&client, "book");
    first_call(&mut server).await.result(needs(json!({"a": {"method": "roots/list"}}))).await;
    assert_eq!(fails(call).await, Error::Refused("the server asked for input other than a form".into()));
}

#[tokio::test]
async fn a_state_is_not_sent_to_an_older_server() {
    let (mut server, client) = Server::with_client(Kind::Stateless).await;
    let call = call(&client, "book");
    first_call(&mut server).await.result(needs(json!({"a": form("Seat?")}))).await;
    let (_, resume) = asks(call).await;
    let (_older, client) = Server::with_client(SESSIONS).await;
    assert!(matches!(fails(answer(&client, resume, None)).await, Error::Unsent(_)));
}

#[tokio::test]
async fn a_dropped_call_closes_its_stream() {
    let (mut server, client) = Server::with_client(Kind::Stateless).await;
    let call = call(&client, "book");
    let stream = first_call(&mut server).await.stream().await;
    call.abort();
    stream.closed().await;
    assert!(!client.is_closed());
}
