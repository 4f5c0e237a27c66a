//! Pages of tools, and notices that they changed.

use remit_mcp::{Error, Tool};
use serde_json::{Value, json};

use crate::{
    fails, list, object,
    pipe::Pipe,
    server::{Kind, Server, connect, discovered},
    until,
};

fn page(names: &[&str], next: Option<&str>) -> Value {
    let tools: Vec<_> = names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect();
    json!({"tools": tools, "nextCursor": next})
}

#[tokio::test]
async fn a_tool_on_the_second_page_is_listed() {
    let (mut pipe, client) = Pipe::with_client().await;
    let tools = list(&client);
    pipe.reply(page(&["find"], Some("n2"))).await;
    let (input, output, hints) = (json!({"required": ["a"]}), json!({"type": "object"}), json!({"readOnlyHint": true}));
    let tool = json!({
        "name": "book", "description": "Books", "inputSchema": input, "outputSchema": output, "annotations": hints,
    });
    assert_eq!(pipe.reply(json!({"tools": [tool]})).await["params"]["cursor"], "n2");
    let (input, output, hints) = (object(input), Some(object(output)), object(hints));
    let book = Tool { name: "book".into(), description: "Books".into(), input, output, hints };
    assert_eq!(tools.await.unwrap().unwrap()[1..], [book]);
}

#[tokio::test]
async fn a_list_that_does_not_end_is_an_error() {
    let (mut pipe, client) = Pipe::with_client().await;
    for cursors in [&["a", "b", "a"][..], &["a", "b", "c", "d"]] {
        let tools = list(&client);
        for cursor in cursors {
            pipe.reply(page(&[], Some(cursor))).await;
        }
        assert_eq!(fails(tools).await, Error::Refused("the server's list of tools does not end".into()));
    }
}

#[tokio::test]
async fn too_many_tools_are_an_error() {
    let (mut pipe, client) = Pipe::with_client().await;
    let tools = list(&client);
    pipe.reply(page(&["a", "b"], Some("n2"))).await;
    pipe.reply(page(&["c", "d"], None)).await;
    assert_eq!(fails(tools).await, Error::Refused("the server lists more than 3 tools".into()));
}

#[tokio::test]
async fn a_notice_of_change_stands_until_a_list_succeeds() {
    let (mut pipe, client) = Pipe::with_client().await;
    pipe.send(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})).await;
    until(|| client.tools_changed()).await;
    for (result, changed) in [(json!({"tools": 7}), true), (page(&["a"], None), false)] {
        let tools = list(&client);
        pipe.reply(result).await;
        assert_eq!((tools.await.unwrap().is_err(), client.tools_changed()), (changed, changed));
    }
}

#[tokio::test]
async fn a_stateless_server_is_asked_for_notices_and_its_list_is_never_cached() {
    let mut server = Server::start(Kind::Bare).await;
    let client = tokio::spawn(connect(server.url.clone()));
    server.next("server/discover").await.result(discovered(json!({"listChanged": true}))).await;
    let client = client.await.unwrap().unwrap();

    let tools = list(&client);
    let mut stream = server.next("subscriptions/listen").await.stream().await;
    let meta = json!({"io.modelcontextprotocol/subscriptionId": stream.seen.body["id"]});
    let params = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
    stream
        .event(json!({"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params}))
        .await;
    let lasting = json!({"resultType": "complete", "tools": [], "ttlMs": 60_000, "cacheScope": "public"});
    server.next("tools/list").await.result(lasting.clone()).await;
    tools.await.unwrap().unwrap();

    let tools = list(&client);
    server.next("tools/list").await.result(lasting).await;
    tools.await.unwrap().unwrap();
    assert!(!client.tools_changed());

    stream
        .event(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": {"_meta": meta}}))
        .await;
    until(|| client.tools_changed()).await;
}
