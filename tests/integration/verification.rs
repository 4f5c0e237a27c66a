//! The checks that an answer must pass.

use remit_domain::limits;

use crate::harness::*;

#[tokio::test]
async fn a_failed_command_goes_back_to_the_model_until_it_passes() {
    let checks = json!([{"name": "tests", "command": "cat result"}]);
    let acme = Company::new().await.with_agent(json!({"tools": ["write"], "checks": checks})).await;
    acme.replies([
        Reply::say("Done."),
        Reply::call("write", json!({"path": "result", "text": "ok"})),
        Reply::say("Now done."),
    ]);
    let run = acme.alice.ask("Work.").await;
    assert_eq!(run["output"], "Now done.", "{run}");
    assert_has(&acme.prompts()[1], "No such file");
    assert_eq!(each(&acme.audited(&run, "tool.call").await, "/tool"), json!(["shell", "write", "shell"]));
    assert_lacks(json!(acme.offered()), "shell");
}

#[tokio::test]
async fn a_tool_gets_the_answer_and_the_run_fails_when_its_retries_are_used_up() {
    let acme = Company::new().await;
    acme.outside
        .tool("judge", |seen| Answer::json(200, &json!({"ok": seen.body["text"] == "Right.", "why": "Too vague."})));
    let checks = json!([{"name": "review", "tool": "judge", "args": {"text": "$answer"}}]);
    acme.apply(json!({"tools": [acme.tool("judge", json!({}))], "agents": [acme.agent(json!({"checks": checks, "check_retries": 1}))]})).await;
    acme.replies(["Wrong.", "Right.", "Wrong.", "Wrong."].map(Reply::say));
    assert_eq!(acme.alice.ask("Say.").await["output"], "Right.");
    assert_has(acme.last_prompt(), "Too vague.");
    let run = acme.alice.ask("Say.").await;
    assert_eq!(
        (&run["error"]["code"], &run["output"], acme.calls("judge").len()),
        (&json!("check_failed"), &Value::Null, 4)
    );

    acme.outside
        .tool("judge", |_| Answer::json(200, &json!({"errors": "x".repeat(limits::RESULT_BYTES), "ok": false})));
    acme.replies(["Right.", "Right."].map(Reply::say));
    assert_eq!(acme.alice.ask("Say.").await["error"]["code"], "check_failed", "a verdict that was cut off passed");

    acme.add_policy(r#"forbid (principal, action == Action::"tool:judge", resource);"#).await;
    acme.replies(["Right.", "Right."].map(Reply::say));
    assert_eq!(
        (&acme.alice.ask("Say.").await["error"]["code"], acme.calls("judge").len()),
        (&json!("check_failed"), 6)
    );
}

#[tokio::test]
async fn a_schema_holds_for_either_engine() {
    for (engine, before) in [("react", vec![]), ("plan", vec!["1. Count.", "Counted."])] {
        let checks = json!([{"name": "shape", "schema": {"type": "object", "required": ["total"]}}]);
        let acme = Company::new().await.with_agent(json!({"engine": engine, "checks": checks})).await;
        acme.replies(before.into_iter().chain(["{}", r#"{"total":1}"#]).map(Reply::say));
        assert_eq!(acme.alice.ask("Count.").await["output"], r#"{"total":1}"#, "{engine}");
        assert_has(acme.last_prompt(), "`shape` failed");
    }
}

#[tokio::test]
async fn a_check_that_could_never_run_is_refused() {
    let acme = Company::new().await;
    let one = |check: Value| json!({"checks": [with(json!({"name": "c"}), check)]});
    let many = Vec::from_iter((0..=limits::CHECKS).map(|n| json!({"name": format!("c{n}"), "command": "true"})));
    for (changes, cause) in [
        (one(json!({})), "just one of"),
        (one(json!({"command": "true", "tool": "lookup"})), "just one of"),
        (one(json!({"command": " "})), "a shell command"),
        (one(json!({"tool": "lokup"})), "did you mean `lookup`"),
        (one(json!({"schema": {"type": "thing"}})), "schema"),
        (json!({"checks": many}), "up to 16 checks"),
        (json!({"check_retries": limits::CHECKS + 1}), "0 to 16"),
    ] {
        assert_has(acme.refusal(json!({"agents": [acme.agent(changes)]})).await, cause);
    }
}
