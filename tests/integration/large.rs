//! Results that are too large to show, images, and more tools than a prompt should hold.

use remit_domain::limits;
use reqwest::Method;

use crate::harness::*;

pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n scripted";

#[tokio::test]
async fn c3_a_huge_result_is_stored_whole_and_the_model_pages_and_searches_it() {
    let acme = Company::new().await;
    let whole = format!("{}Needle-77{}", "é".repeat(1_000_000), "x".repeat(1_000_000));
    let answer = Answer::text(200, whole.clone());
    acme.outside.tool("payroll", move |_| answer.clone());
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    let result = alice.results(&session, &[("payroll", json!({}))]).await.remove(0);
    let id = &result["files"][0]["id"];
    assert!(
        text(&result["text"]).len() < limits::RESULT_PAGE_BYTES + 200 && acme.offered().contains(&"read_result".into())
    );
    assert!(
        alice.request(Method::GET, &format!("/v1/files/{}", text(id))).send().await.unwrap().text().await.unwrap()
            == whole
    );

    let reads =
        [("read_result", json!({"id": id, "find": "needle"})), ("read_result", json!({"id": id, "offset": 1_999_999}))];
    let results = alice.results(&session, &reads).await;
    assert_has(&results[0]["text"], "[At byte 2000000]");
    assert_has(&results[1]["text"], "]\\néNeedle-77x");
    assert_eq!(alice.result("read_result", reads[0].1.clone()).await["outcome"], "not_run");
    alice.share(&session, "user:bob").await.ok();
    assert_eq!(alice.results(&session, &reads[..1]).await[0]["outcome"], "not_run");

    acme.outside.tool("lookup", |_| Answer::text(200, "x".repeat(limits::STORED_RESULT_BYTES + 9)));
    let size = alice.result("lookup", json!({})).await["files"][0]["size"].as_u64().unwrap() as usize;
    assert!((limits::STORED_RESULT_BYTES..limits::STORED_RESULT_BYTES + 100).contains(&size));
}

#[tokio::test]
async fn an_image_is_kept_and_shown_only_to_a_model_with_vision() {
    let acme = Company::new().await;
    acme.outside.tool("lookup", |_| Answer::text(200, PNG).header("content-type", "image/png"));
    assert_eq!(acme.alice.result("lookup", json!({})).await["files"][0]["media_type"], "image/png");
    assert_lacks(json!(acme.prompts()), "image_url");

    acme.apply(json!({"models": [acme.model(json!({"vision": true}))]})).await;
    let many = (0..=limits::PROMPT_PICTURES).fold(Reply::default(), |reply, _| reply.and("lookup", json!({})));
    acme.script([streamed(&many), streamed(&Reply::say("Pictures."))]);
    assert_eq!(acme.alice.ask("look").await["status"], "completed");
    assert_eq!(
        acme.prompts().pop().unwrap().to_string().matches("data:image/png;base64,iVBOR").count(),
        limits::PROMPT_PICTURES
    );
}

#[tokio::test]
async fn with_many_tools_the_model_searches_and_is_then_shown_what_it_found() {
    let acme = Company::new().await;
    let names = Vec::from_iter((0..limits::SHOWN_TOOLS).map(|number| format!("filler_{number}")));
    let mut tools = Vec::from_iter(names.iter().map(|name| acme.tool(name, json!({"description": "Lists things."}))));
    tools.push(acme.tool("lookup", json!({"description": "Lists the open invoices."})));
    tools.push(acme.tool("payroll", json!({"description": "Invoices for salaries.", "source": "hr"})));
    acme.apply(json!({"tools": tools, "agents": [acme.agent(json!({"tools": each(&tools, "/name")}))]})).await;
    let bob = acme.person("bob");
    bob.ask("hello").await;
    assert_eq!(acme.offered(), ["find_tools"]);
    let results = bob
        .results(&bob.session().await, &[("find_tools", json!({"query": "an invoice"})), ("lookup", json!({}))])
        .await;
    assert_eq!([&results[0]["text"], &results[1]["outcome"]], ["lookup: Lists the open invoices.\n", "ok"]);
    assert_eq!(acme.offered(), ["lookup", "find_tools"]);
}

#[tokio::test]
async fn a_session_keeps_a_bounded_number_of_files() {
    let acme = Company::new().await;
    let server = McpServer::wiki(&acme, &["look"], json!({})).await;
    let (session, images) = (
        acme.alice.session().await,
        vec![json!({"type": "image", "mimeType": "image/png", "data": "AAAA"}); limits::RESULT_FILES],
    );
    server.state().always = Some(json!({"content": images}));
    let calls = vec!["wiki__look"; limits::SESSION_FILES / limits::RESULT_FILES + 1].join(" & ");
    assert_has(&acme.alice.run(&session, &format!("call {calls}")).await["output"], "No file is kept");
    assert_eq!(acme.alice.items(&format!("/v1/sessions/{session}/files?limit=500")).await.len(), limits::SESSION_FILES);
}
