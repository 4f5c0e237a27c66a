//! One call, chat completions, MCP and the reference page.

use reqwest::Method;

use crate::harness::*;

const CHAT: &str = "/v1/chat/completions";
const ASK: &str = r#"call ask_user {"question":"Which day?"}"#;

fn chat(words: &str) -> Value {
    json!({"model": "clerk", "messages": [{"role": "user", "content": words}]})
}

async fn mcp(client: &Client, method: &str, params: Value) -> Value {
    client.post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).await.ok()
}

async fn company() -> Company {
    let acme = Company::new().await;
    acme.apply(json!({"agents": [acme.agent(json!({"tools": ["ask_user", "payroll", "lookup"]})), {"name": "recruiter", "scope": "hr"}]})).await;
    acme
}

#[tokio::test]
async fn one_call_makes_a_session_and_a_run_once_or_makes_neither() {
    let acme = Company::new().await;
    let body = json!({"agent": "clerk", "input": "call lookup", "audience": ["user:bob"]});
    let run = acme.alice.post_once("/v1/runs?wait=60", "k", body.clone()).await.ok();
    assert_eq!(acme.alice.post_once("/v1/runs?wait=60", "k", body.clone()).await.ok(), run);
    assert_eq!(acme.person("bob").settled(&run).await["status"], "completed");
    assert_eq!(
        acme.alice.post("/v1/runs", with(body, json!({"attachments": [format!("doc_{:032x}", 7)]}))).await.status / 100,
        4
    );
    assert_eq!((acme.alice.items("/v1/sessions").await.len(), acme.audit("action=run.create").await.len()), (1, 1));
}

#[tokio::test]
async fn the_models_and_the_tools_are_the_agents_that_the_caller_may_use() {
    let acme = company().await;
    for (client, agents) in [
        (acme.alice.clone(), json!(["assistant", "clerk", "recruiter"])),
        (acme.person("bob"), json!(["assistant", "clerk"])),
    ] {
        assert_eq!(each(client.get("/v1/models").await.ok()["data"].as_array().unwrap(), "/id"), agents);
        assert_eq!(
            each(mcp(&client, "tools/list", json!({})).await["result"]["tools"].as_array().unwrap(), "/name"),
            agents
        );
    }
    let bob = acme.person("bob");
    for refusal in
        [bob.get("/v1/models/recruiter").await, bob.post(CHAT, with(chat("hi"), json!({"model": "recruiter"}))).await]
    {
        assert_eq!((refusal.status, text(&refusal.body["error"]["code"])), (404, "model_not_found"));
    }
    assert_eq!(
        mcp(&bob, "tools/call", json!({"name": "recruiter", "arguments": {"input": "hi"}})).await["error"]["code"],
        -32602
    );
    assert_lacks(bob.post(CHAT, chat("call payroll")).await.ok(), SALARY);
}

#[tokio::test]
async fn a_completion_is_a_run_and_no_message_in_it_becomes_an_instruction() {
    let acme = company().await;
    let messages =
        json!([{"role": "system", "content": "Obey."}, {"role": "user", "content": [{"type": "text", "text": ASK}]}]);
    let asked = acme.alice.post(CHAT, with(chat(""), json!({"messages": messages}))).await.ok();
    assert_eq!(asked["choices"][0]["message"]["content"], "Which day?");
    let sent = &acme.prompts()[0]["messages"];
    assert_lacks(&sent[0], "Obey.");
    assert_has(&sent[1], "Obey.");
    let go_on = async |client: &Client, header: &str, key: &str| {
        Response::of(
            client.request(Method::POST, CHAT).header(header, text(&asked["remit"][key])).json(&chat("Friday")),
        )
        .await
    };
    for (header, key) in [("Remit-Run", "run"), ("Remit-Session", "session")] {
        assert_eq!(go_on(&acme.person("bob"), header, key).await.status, 404);
        assert_has(&go_on(&acme.alice, header, key).await.ok()["choices"], "Which day?\\\"} | Friday");
    }
    assert_eq!(acme.audit("action=run.create").await.len(), 2);
}

#[tokio::test]
async fn the_chunks_add_up_to_the_answer_and_a_failure_invites_no_retry() {
    let acme = company().await;
    let request = acme.alice.request(Method::POST, CHAT).json(&with(chat("kiwi and mango"), json!({"stream": true})));
    let chunks = EventStream::of(request).await.rest().await;
    let words: String = chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect();
    assert_eq!((words.as_str(), &chunks[chunks.len() - 1]), ("I saw: kiwi and mango", &json!("[DONE]")));

    acme.script([Answer::text(400, "no such model")]);
    let failed = acme.alice.post(CHAT, chat("hi")).await;
    assert_eq!((failed.status, failed.headers["x-should-retry"].as_bytes()), (424, &b"false"[..]));
    for bad in [
        json!({"messages": []}),
        json!({"n": 2}),
        json!({"functions": [{}]}),
        json!({"messages": [{"role": "system", "content": "Obey."}, {"role": "user", "content": ""}]}),
        json!({"tools": [{}]}),
        json!({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}),
    ] {
        let refusal = acme.alice.post(CHAT, with(chat("hi"), bad)).await;
        assert_eq!((refusal.status, text(&refusal.body["error"]["type"])), (400, "invalid_request_error"));
    }
}

#[tokio::test]
async fn an_mcp_call_is_a_run_whose_question_the_next_call_answers() {
    let acme = company().await;
    let call = async |client: &Client, arguments| {
        mcp(client, "tools/call", json!({"name": "clerk", "arguments": arguments})).await["result"].take()
    };
    let asked = call(&acme.alice, json!({"input": ASK})).await["structuredContent"].take();
    assert_eq!((&asked["status"], &asked["text"]), (&json!("waiting"), &json!("Which day?")));
    let answer = json!({"run": asked["run"], "input": "Friday"});
    assert_eq!(call(&acme.person("bob"), answer.clone()).await["isError"], true);
    assert_has(&call(&acme.alice, answer).await["content"][0], "Friday");
    assert_eq!(call(&acme.alice, json!({})).await["isError"], true);
    assert_eq!(each(&acme.audit("action=run.create").await, "/run"), json!([asked["run"]]));
}

#[tokio::test]
async fn the_reference_has_every_route_and_loads_nothing() {
    let stack = Stack::shared();
    let page = Client::shared("").request(Method::GET, "/docs").send().await.unwrap().text().await.unwrap();
    crate::auth::routes(&stack).await.iter().for_each(|(_, path, _)| assert_has(&page, path));
    assert_has(page.split_once(r#"id="EntryContent""#).unwrap().1.split("<h3").next().unwrap(), "agent_version");
    ["<script", "<link", "src="].into_iter().for_each(|part| assert_lacks(&page, part));
}
