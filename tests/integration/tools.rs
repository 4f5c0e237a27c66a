//! HTTP tools: what goes wrong, what the model is told, and what is repeated.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
};

use remit_domain::limits;

use crate::harness::*;

fn dropped() -> Answer {
    Answer { steps: vec![Step::Break], ..Answer::text(200, "") }
}

async fn result_of(acme: &Company, order: &str) -> Value {
    let run = acme.alice.ask(order).await;
    assert_eq!(run["status"], "completed", "{run}");
    let [result] = acme.alice.entries_of(&run, "tool_result").await.try_into().unwrap();
    assert_has(text(&run["output"]), text(&result["text"]));
    result
}

#[tokio::test]
async fn an_unknown_tool_is_answered_with_the_tools_that_there_are() {
    let acme = Company::new().await;
    acme.apply(json!({"agents": [acme.agent(json!({"tools": ["lookup", "mail"]}))]})).await;
    assert_eq!(
        result_of(&acme, "call lokup").await["text"],
        "There is no such tool; did you mean `lookup`? Your tools are: lookup, mail."
    );
    assert_has(&result_of(&acme, "call charge").await["text"], "no such tool");
    assert_has(&result_of(&acme, "call multi_tool_use.parallel").await["text"], "no such tool");
    assert_eq!(acme.arguments("charge"), json!([]));
}

#[tokio::test]
async fn arguments_that_do_not_fit_the_schema_are_answered_with_what_is_wrong() {
    let acme = Company::new().await;
    assert_has(
        text(&result_of(&acme, r#"call pay {"amount":"5000"}"#).await["text"]),
        r#"`/amount` is not of type "integer""#,
    );
    assert_has(text(&result_of(&acme, "call pay").await["text"]), r#""amount" is a required property"#);
    assert_eq!(acme.arguments("pay"), json!([]));
}

#[tokio::test]
async fn a_tools_error_reaches_the_model_and_is_not_repeated() {
    let acme = Company::new().await;
    acme.outside.tool("lookup", |_| Answer::text(500, "the shelf fell over"));
    let result = result_of(&acme, "call lookup").await;
    assert_eq!((&result["outcome"], acme.calls("lookup").len()), (&json!("error"), 1));
    assert_has(&result["text"], "500 Internal Server Error: the shelf fell over");
}

#[tokio::test]
async fn a_never_tool_that_does_not_answer_is_called_once_and_reported_unknown() {
    let acme = Company::new().await;
    acme.apply(json!({"tools": [acme.tool("charge", json!({"effect": "write", "timeout_seconds": 1}))]})).await;
    let silent = Answer::text(200, "late").after(Step::Await(Latch::default()));
    for (before, answer) in [silent, dropped(), Answer::text(504, ""), Answer::text(524, "")].into_iter().enumerate() {
        acme.outside.tool("charge", move |_| answer.clone());
        let result = result_of(&acme, "call charge").await;
        assert_eq!((&result["outcome"], acme.calls("charge").len()), (&json!("unknown"), before + 1));
        assert_has(&result["text"], "Do not repeat it");
    }
}

#[tokio::test]
async fn a_keyed_or_safe_tool_that_does_not_answer_is_called_again_with_the_same_key() {
    let acme = Company::new().await;
    for tool in ["charge", "lookup"] {
        let first = AtomicBool::new(true);
        acme.outside.tool(tool, move |_| {
            if first.swap(false, Ordering::SeqCst) { dropped() } else { Answer::text(200, "fine") }
        });
        assert_eq!(result_of(&acme, &format!("call {tool}")).await["outcome"], "ok");
        result_of(&acme, &format!("call {tool}")).await;
        let [first, repeat, other] = acme.calls(tool).try_into().unwrap();
        assert_eq!(first.headers["idempotency-key"], repeat.headers["idempotency-key"]);
        assert_ne!(first.headers["idempotency-key"], other.headers["idempotency-key"]);
    }
    assert_eq!(each(&acme.audit("action=tool.retry").await, "/tool"), json!(["charge", "lookup"]));
}

#[tokio::test]
async fn repeats_stop_at_the_limit() {
    let acme = Company::new().await;
    acme.outside.tool("charge", |_| dropped());
    assert_eq!(result_of(&acme, "call charge").await["outcome"], "unknown");
    let keys: Vec<String> = acme.calls("charge").iter().map(|call| call.headers["idempotency-key"].clone()).collect();
    assert_eq!((keys.len(), BTreeSet::from_iter(keys).len()), (limits::TOOL_ATTEMPTS as usize, 1));
}

#[tokio::test]
async fn a_repeat_passes_the_gate_again() {
    let acme = Company::new().await;
    let latch = Latch::default();
    let answer = dropped().after(Step::Await(latch.clone()));
    acme.outside.tool("charge", move |_| answer.clone());
    let run = acme.alice.start(&acme.alice.session().await, "call charge").await;
    acme.called("charge", 1).await;
    acme.add_policy(r#"forbid (principal, action == Action::"tool:charge", resource);"#).await;
    latch.open();
    assert_has(&acme.alice.settled(&run).await["output"], "The outcome is unknown");
    assert_eq!(acme.calls("charge").len(), 1);
}

#[tokio::test]
async fn a_tool_that_cannot_be_reached_is_an_error_and_not_unknown() {
    let acme = Company::new().await;
    // Bound and not listening, so that nothing else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/?key=in-the-url", closed.local_addr().unwrap());
    acme.apply(json!({"tools": [acme.tool("charge", json!({"effect": "write", "http": {"url": url}}))]})).await;
    let result = result_of(&acme, "call charge").await;
    assert_eq!(result["outcome"], "error");
    assert_has(&result["text"], "Nothing was sent");
    assert_lacks(&result["text"], "in-the-url");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let acme = Company::new().await;
    acme.outside.tool("lookup", |_| Answer::text(307, "").header("location", "/tools/pay"));
    assert_eq!(result_of(&acme, "call lookup").await["outcome"], "error");
    assert_eq!(acme.arguments("pay"), json!([]));
}

#[tokio::test]
async fn a_result_past_the_limit_is_shown_in_part_and_says_so() {
    let acme = Company::new().await;
    acme.outside.tool("lookup", |_| Answer::text(200, "東".repeat(1_000_000)));
    let result = result_of(&acme, "call lookup").await;
    let (kept, note) = text(&result["text"]).split_once('\n').unwrap();
    assert_eq!(kept, "東".repeat(limits::RESULT_PAGE_BYTES / 3));
    assert_has(note, "the first 16383 of 3000000 bytes");
    acme.outside.tool("lookup", |_| Answer::text(200, "x".repeat(limits::RESULT_BYTES)));
    assert_eq!(text(&result_of(&acme, "call lookup").await["text"]).len(), limits::RESULT_BYTES);
}

#[tokio::test]
async fn a_worker_reaches_loopback_only_if_the_operator_allows_it() {
    let stack = Stack::private(0, &[]);
    let _worker = stack.spawn("worker", &[("REMIT_ALLOW_NETWORKS", "127.0.0.2/32")]);
    let acme = Company::on(&stack).await;
    for host in ["127.0.0.1", "localhost"] {
        let base_url = format!("{}/v1", acme.outside.url().replace("127.0.0.1", host));
        acme.apply(json!({"models": [acme.model(json!({"base_url": base_url}))]})).await;
        assert_has(&acme.alice.ask("go").await["error"]["message"], "REMIT_ALLOW_NETWORKS");
    }
    assert_eq!(acme.prompts(), [json!(null); 0]);
}
