//! Questions in the older revisions, where the call stays open.

use remit_mcp::Error;
use serde_json::json;

use crate::{
    SHORT, answer, asks, call, call_within, done, fails, form,
    pipe::Pipe,
    result_of,
    server::{Kind, SESSIONS, Server},
    text,
};

#[tokio::test]
async fn overlapping_calls_each_get_their_own_question() {
    let (mut server, client) = Server::with_client(SESSIONS).await;
    let first = call(&client, "book");
    let mut first_stream = server.next("tools/call").await.stream().await;
    let second = call(&client, "book");
    let mut second_stream = server.next("tools/call").await.stream().await;
    second_stream.event(form("second")).await;
    first_stream.event(form("first")).await;
    let (first, second) = (asks(first).await, asks(second).await);
    assert_eq!((first.0.message.as_str(), second.0.message.as_str()), ("first", "second"));
    assert_eq!(first.0.schema["properties"], json!({"seat": {"type": "string"}}));

    let accepted = answer(&client, first.1, Some(json!({"seat": "4A"})));
    let reply = json!({"action": "accept", "content": {"seat": "4A"}});
    assert_eq!(server.accept().await, result_of(&form("first"), reply));
    let declined = answer(&client, second.1, None);
    assert_eq!(server.accept().await, result_of(&form("second"), json!({"action": "decline"})));
    first_stream.finish(text("booked")).await;
    second_stream.finish(text("not booked")).await;
    assert_eq!([done(accepted).await, done(declined).await], ["booked", "not booked"]);
    assert_eq!(server.count("tools/call"), 2);
}

#[tokio::test]
async fn a_question_that_could_be_either_calls_is_declined_and_later_calls_take_turns() {
    let (mut server, client) = Server::with_client(Kind::Streaming).await;
    let mut own_stream = server.next("GET").await.stream().await;
    let calls = [call(&client, "book"), call(&client, "book")];
    let exchanges = [server.next("tools/call").await, server.next("tools/call").await];
    own_stream.event(form("whose")).await;
    assert_eq!(server.accept().await["result"]["action"], "decline");
    for exchange in exchanges {
        exchange.result(text("not booked")).await;
    }
    for call in calls {
        done(call).await;
    }

    let alone = call(&client, "book");
    let _exchange = server.next("tools/call").await;
    assert!(matches!(fails(call_within(&client, "find", SHORT)).await, Error::Unsent(_)));
    own_stream.event(form("mine")).await;
    assert_eq!(asks(alone).await.0.message, "mine");
}

#[tokio::test]
async fn on_a_stream_an_open_question_outlasts_the_timeout_and_keeps_the_turn() {
    let (mut pipe, client) = Pipe::with_client().await;
    let first = call_within(&client, "book", SHORT);
    let request = pipe.next().await;
    pipe.send(form("seat")).await;
    let (_, resume) = asks(first).await;
    assert!(matches!(fails(call_within(&client, "find", SHORT)).await, Error::Unsent(_)));

    let waiting = call(&client, "find");
    let first = answer(&client, resume, Some(json!({"seat": "4A"})));
    assert_eq!(pipe.next().await["result"]["action"], "accept");
    pipe.send(result_of(&request, text("booked"))).await;
    pipe.reply(text("found")).await;
    assert_eq!([done(first).await, done(waiting).await], ["booked", "found"]);
}

#[tokio::test]
async fn dropping_an_open_call_cancels_its_question_and_the_call() {
    let (mut pipe, client) = Pipe::with_client().await;
    let call = call(&client, "book");
    let request = pipe.next().await;
    pipe.send(form("seat")).await;
    drop((asks(call).await, client));
    let sent = [pipe.next().await, pipe.next().await];
    assert!(sent.contains(&result_of(&form("seat"), json!({"action": "cancel"}))));
    assert!(sent.iter().any(|message| message["params"]["requestId"] == request["id"]));
}

#[tokio::test]
async fn a_late_answer_gets_the_result_of_a_server_that_gave_up() {
    let (mut pipe, client) = Pipe::with_client().await;
    let call = call(&client, "book");
    let request = pipe.next().await;
    pipe.send(form("seat")).await;
    let (_, resume) = asks(call).await;
    pipe.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "seat"}})).await;
    pipe.send(result_of(&request, text("too late"))).await;
    assert_eq!(done(answer(&client, resume, None)).await, "too late");
}

#[tokio::test]
async fn a_question_outside_a_call_is_declined() {
    let (mut pipe, _client) = Pipe::with_client().await;
    pipe.send(form("seat")).await;
    assert_eq!(pipe.next().await["result"], json!({"action": "decline"}));
}

#[tokio::test]
async fn sampling_roots_and_links_are_refused() {
    let (mut pipe, client) = Pipe::with_client().await;
    let _call = call(&client, "book");
    pipe.next().await;
    let link = json!({"mode": "url", "message": "Sign in", "url": "https://example.com", "elicitationId": "1"});
    for (method, params, code) in [
        ("sampling/createMessage", json!({"messages": [], "maxTokens": 1}), -32601),
        ("roots/list", json!({}), -32601),
        ("elicitation/create", link, -32602),
    ] {
        pipe.send(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).await;
        assert_eq!(pipe.next().await["error"]["code"], code);
    }
}
