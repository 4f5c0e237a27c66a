//! Credentials go in once, reach their model or tool, and appear nowhere else.

use remit_domain::limits;

use crate::harness::*;

#[tokio::test]
async fn a_secret_reaches_its_adapter_and_nothing_else_even_when_it_is_echoed() {
    let acme = Company::new().await;
    let (model_key, tool_key) = (format!("sk-model-{}", acme.name), format!("tool/{}", acme.name));
    let stored = acme.admin.put("/v1/credentials/llm", json!({"secret": format!("{model_key}\r\n")})).await.ok();
    acme.admin.put("/v1/credentials/shelf", json!({"secret": tool_key, "header": "X-Api-Key"})).await.ok();
    acme.apply(json!({"models": [acme.model(json!({"credential": "llm"}))], "tools": [acme.tool("lookup", json!({"credential": "shelf"}))]})).await;
    acme.outside.tool("lookup", |seen| Answer::json(200, &json!({"you sent": seen.headers["x-api-key"]})));

    let run = acme.alice.ask("call lookup & charge").await;
    assert_has(text(&run["output"]), r#"{"you sent":"[credential]"}"#);
    assert_eq!(acme.outside.seen()[0].headers["authorization"], format!("Bearer {model_key}"));
    assert_eq!(acme.calls("lookup")[0].headers["x-api-key"], tool_key);
    assert!(!acme.calls("charge")[0].headers.contains_key("authorization"));
    acme.script([Answer::json(401, &json!({"error": {"message": format!("Incorrect API key: {model_key}")}}))]);
    assert_has(&acme.alice.ask("go").await["error"]["message"], "Incorrect API key: [credential]");

    let listed = acme.admin.items("/v1/credentials?limit=1").await;
    assert_eq!(each(&listed, "/name"), json!(["llm", "shelf"]));
    for secret in [model_key, tool_key] {
        assert_lacks(json!([stored, listed]), &secret);
        acme.assert_nowhere(&secret).await;
    }
}

#[tokio::test]
async fn a_replaced_secret_is_used_by_the_next_call_and_one_in_use_cannot_be_deleted() {
    let acme = Company::new().await;
    for secret in ["first", "second"] {
        acme.admin.put("/v1/credentials/shelf", json!({"secret": secret, "prefix": "Token "})).await.ok();
        acme.apply(json!({"tools": [acme.tool("lookup", json!({"credential": "shelf"}))]})).await;
        acme.alice.ask("call lookup").await;
        assert_eq!(acme.calls("lookup").last().unwrap().headers["authorization"], format!("Token {secret}"));
    }
    assert_has(acme.admin.delete("/v1/credentials/shelf").await.refused(409, "credential_in_use"), "the tool `lookup`");
    acme.apply(json!({"tools": [acme.tool("lookup", json!({}))]})).await;
    assert_eq!(acme.admin.delete("/v1/credentials/shelf").await.status, 204);
    acme.admin.delete("/v1/credentials/shelf").await.refused(404, "not_found");
}

#[tokio::test]
async fn a_credential_cannot_forge_a_header() {
    let acme = Company::new().await;
    for body in [
        json!({"secret": "a\r\nX-Other: b"}),
        json!({"secret": ""}),
        json!({"secret": "x".repeat(limits::SECRET_BYTES + 1)}),
        json!({"secret": "a", "prefix": "\n"}),
        json!({"secret": "a", "header": "Host"}),
        json!({"secret": "a", "header": "a b"}),
    ] {
        acme.admin.put("/v1/credentials/odd", body).await.refused(422, "invalid_body");
    }
}

#[tokio::test]
async fn an_echoed_secret_reaches_no_trace_and_no_sandbox() {
    let collector = remit_scripted::Outside::start(0).unwrap();
    collector.page("/v1/traces", |_| Answer::text(200, ""));
    let stack = Stack::private(1, &[("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url()), ("REMIT_LOG", "debug")]);
    let (acme, secret) = (Company::on(&stack).await.with_sandbox().await, "planted-7731");
    acme.admin.put("/v1/credentials/shelf", json!({"secret": secret})).await.ok();
    acme.apply(json!({"tools": [acme.tool("payroll", json!({"credential": "shelf"}))]})).await;
    acme.outside.tool("payroll", |seen| Answer::text(500, seen.headers["authorization"].clone()));

    let look = sh("env; cat /proc/*/environ /proc/*/cmdline; grep -rs planted- /workspace /tmp /etc; true");
    let results = acme.alice.results(&acme.alice.session().await, &[("payroll", json!({})), look]).await;
    assert_has(&results[0]["text"], "Bearer [credential]");
    assert_has(&results[1]["text"], "PATH=");
    let spans = || collector.seen().into_iter().map(|seen| seen.text).collect::<String>();
    until("the run's spans have come", async || {
        ["execute_tool payroll", "invoke_agent"].iter().all(|name| spans().contains(name))
    })
    .await;
    assert_lacks(spans(), secret);
    acme.assert_nowhere(secret).await;
}
