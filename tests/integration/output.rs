//! Output that must fit a JSON Schema.

use remit_domain::limits;

use crate::harness::*;

async fn run(acme: &Company, replies: &[&str]) -> Value {
    acme.script(replies.iter().map(|reply| streamed(&Reply::say(*reply))));
    let schema = json!({"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]});
    acme.alice
        .post("/v1/runs?wait=60", json!({"agent": "clerk", "input": "Add it up.", "output_schema": schema}))
        .await
        .ok()
}

#[tokio::test]
async fn an_answer_that_does_not_fit_is_asked_for_again_with_the_reason() {
    let acme = Company::new().await;
    let done = run(&acme, &["It is 3.", r#"{"total": "3"}"#, "```json\r\n{\"total\": 3}\r\n```\n"]).await;
    assert_eq!(done["output"], r#"{"total": 3}"#);
    let prompts = acme.prompts();
    assert_has(&prompts[0]["messages"][1]["content"], "required");
    assert_has(&prompts[2]["messages"], "`/total` is not of type");
    assert_eq!(
        each(&acme.alice.entries_of(&done, "model_call").await, "/purpose"),
        json!(["answer", "repair", "repair"])
    );
    acme.assert_usable(&done).await;
}

#[tokio::test]
async fn a_run_fails_rather_than_give_an_output_that_does_not_fit() {
    let acme = Company::new().await;
    const ANSWERS: usize = 1 + limits::OUTPUT_REPAIRS as usize;
    let failed = run(&acme, &["{}"; ANSWERS]).await;
    assert_eq!(
        (&failed["error"]["code"], &failed["output"], acme.prompts().len()),
        (&json!("output_invalid"), &json!(null), ANSWERS)
    );
    assert_has(&failed["error"]["message"], "required");
}

#[tokio::test]
async fn it_holds_for_an_engine_that_knows_nothing_of_it() {
    let acme = Company::new().await;
    acme.apply(json!({"agents": [acme.agent(json!({"engine": "plan"}))]})).await;
    assert_eq!(run(&acme, &["1. Add.", "Added.", "It is 3.", r#"{"total":3}"#]).await["output"], r#"{"total":3}"#);
}

#[tokio::test]
async fn a_schema_that_cannot_be_used_is_refused_before_anything_starts() {
    let acme = Company::new().await;
    for (schema, words) in [
        (json!({"type": "array"}), "`type: object`"),
        (json!({"type": "object", "anyOf": vec![json!({"pattern": "a"}); limits::OUTPUT_PATTERNS + 1]}), "patterns"),
        (json!({"type": "object", "pattern": r"\p{L}{150}"}), "pattern"),
        (json!({"type": "object", "requried": []}), "did you mean `required`"),
        (json!({"type": "object", "$ref": "https://schemas.example/a.json"}), "$ref"),
        (json!({"type": "object", "description": "x".repeat(limits::OUTPUT_SCHEMA_BYTES)}), "up to"),
    ] {
        let body = json!({"agent": "clerk", "input": "hi", "output_schema": schema});
        assert_has(acme.alice.post("/v1/runs", body).await.refused(422, "invalid_body"), words);
    }
    assert!(acme.alice.items("/v1/sessions").await.is_empty());
}
