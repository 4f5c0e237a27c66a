//! What is sent to a model, and what is done about its refusals.

use remit_domain::limits;

use crate::harness::*;

fn refusal(status: u16, code: &str) -> Answer {
    Answer::json(status, &json!({"error": {"code": code, "message": format!("because of {code}")}}))
}

#[tokio::test]
async fn a_request_asks_for_usage_and_for_nothing_to_be_stored() {
    let acme = Company::new().await;
    let agent = acme.agent(json!({"tools": ["pay"]}));
    acme.apply(json!({"models": [acme.model(json!({"max_output_tokens": 99}))], "agents": [agent]})).await;
    acme.alice.ask("hello").await;
    let parameters = json!({"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]});
    let expected = json!({
        "model": "scripted",
        "messages": [{"role": "system", "content": "Help."}, {"role": "user", "content": "hello"}],
        "tools": [{"type": "function", "function": {"name": "pay", "description": "", "parameters": parameters}}],
        "max_completion_tokens": 99, "stream": true, "stream_options": {"include_usage": true}, "store": false,
    });
    assert_eq!(acme.prompts(), [expected]);
}

#[tokio::test]
async fn a_model_that_does_not_stream_works_whether_or_not_it_was_asked_to() {
    let acme = Company::new().await;
    acme.script([Reply::say("All at once.").to(&json!({}))]);
    assert_eq!(acme.alice.ask("go").await["output"], "All at once.");
    acme.apply(json!({"models": [acme.model(json!({"stream": false}))]})).await;
    let run = acme.alice.ask("call lookup & lookup").await;
    assert_eq!((&run["usage"]["input_tokens"], acme.calls("lookup").len()), (&json!(20), 2));
    assert_eq!(each(&acme.prompts(), "/stream"), json!([true, false, false]));
}

#[tokio::test]
async fn a_passing_refusal_is_tried_again_and_each_attempt_is_audited() {
    let acme = Company::new().await;
    let soon = |answer: Answer| answer.header("retry-after-ms", 1);
    acme.script([
        soon(refusal(429, "rate_limit")),
        soon(Answer::text(503, "<html>")),
        soon(refusal(400, "odd").header("x-should-retry", true)),
    ]);
    let run = acme.alice.ask("go").await;
    assert_eq!(run["status"], "completed");
    assert_eq!(each(&acme.audited(&run, "model.result").await, "/outcome"), json!(["error", "error", "error", "ok"]));
    assert_eq!(acme.audited(&run, "model.call").await.len(), 4);
}

#[tokio::test]
async fn a_lasting_refusal_fails_the_run_at_once_with_the_providers_words() {
    let acme = Company::new().await;
    let answers = [
        (refusal(404, "model_not_found"), "model_not_found"),
        (refusal(401, "invalid_api_key"), "invalid_api_key"),
        (refusal(429, "insufficient_quota"), "insufficient_quota"),
        (refusal(500, "final").header("x-should-retry", false), "final"),
        (refusal(429, "much_later").header("retry-after", limits::RETRY_AFTER_SECONDS + 1), "much_later"),
    ];
    for (before, (answer, words)) in answers.into_iter().enumerate() {
        acme.script([answer]);
        let run = acme.alice.ask("go").await;
        assert_eq!((&run["error"]["code"], acme.prompts().len()), (&json!("model_error"), before + 1));
        assert_has(&run["error"]["message"], words);
    }
}

#[tokio::test]
async fn a_reply_past_the_limits_fails_the_run_and_runs_nothing() {
    let acme = Company::new().await;
    let many = (0..=limits::REPLY_CALLS).fold(Reply::default(), |reply, _| reply.and("lookup", json!({})));
    for reply in [Reply::say("x".repeat(limits::REPLY_BYTES + 1)), many] {
        acme.script([streamed(&reply)]);
        let run = acme.alice.ask("go").await;
        assert_has(&run["error"]["message"], "its reply is over");
        acme.assert_usable(&run).await;
    }
    assert_eq!(acme.arguments("lookup"), json!([]));
}
