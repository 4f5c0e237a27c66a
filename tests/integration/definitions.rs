//! Definitions one at a time: versions, lost updates, scopes' policies, examples, and the manifest written back.

use futures_util::future::join_all;
use reqwest::Method;

use crate::harness::*;

fn forbid(tool: &str) -> String {
    format!("forbid (principal, action == Action::\"tool:{tool}\", resource);\n")
}

async fn put_if(client: &Client, path: &str, condition: (&str, &str), body: Value) -> Response {
    Response::of(client.request(Method::PUT, path).header(condition.0, condition.1).json(&body)).await
}

#[tokio::test]
async fn a_policy_has_versions_a_diff_and_a_rollback_and_verdicts_name_the_version() {
    let acme = Company::new().await;
    let admin = &acme.admin;
    for (tool, version) in [("lookup", "\"1\""), ("payroll", "\"2\""), ("payroll", "\"2\"")] {
        let saved = admin.put("/v1/policies/extra", json!({"cedar": format!("// Closed.\n{}", forbid(tool))})).await;
        assert_eq!(saved.headers["etag"], version);
    }
    let diff = admin.get("/v1/policies/extra/diff").await.ok();
    let changed: Vec<&str> = text(&diff["diff"]).lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed, [format!("-  {}", forbid("lookup").trim()), format!("+  {}", forbid("payroll").trim())]);

    let broken = admin.put("/v1/policies/extra", json!({"cedar": "\n  forbid (principal action, resource);"})).await;
    assert_has(broken.refused(422, "invalid_manifest"), "line 2, column 21");
    assert_eq!(acme.alice.decision("payroll").await, "deny");

    admin.delete("/v1/policies/extra").await.ok();
    admin.get("/v1/policies/extra").await.refused(404, "not_found");
    assert_eq!(admin.post("/v1/policies/extra/rollback", json!({"version": 1})).await.ok()["version"], 3);
    assert_has(&acme.alice.ask("call lookup").await["output"], "Decided by extra#1 (version 3).");
    let versions = admin.items("/v1/policies/extra/versions?limit=2").await;
    assert_eq!(
        (each(&versions, "/current"), &versions[2]["created_by"]),
        (json!([true, false, false]), &json!("user:ada"))
    );

    acme.apply(json!({"agents": [acme.agent(json!({"tools": ["lookup"]}))]})).await;
    admin.delete("/v1/tools/payroll").await.ok();
    admin.post("/v1/policies/extra/rollback", json!({"version": 2})).await.refused(409, "no_longer_valid");
    admin.post("/v1/policies/extra/rollback", json!({"version": 9})).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_definition_comes_as_yaml_that_a_put_takes_back_unchanged() {
    let acme = Company::new().await.with_agent(json!({"instructions": "no: 1\n  - \"ü\" # null\n"})).await;
    for (kind, name, version) in [("agents", "clerk", 2), ("policies", "payments", 1), ("tools", "pay", 1)] {
        let path = format!("/v1/{kind}/{name}");
        let response = acme.admin.request(Method::GET, &format!("{path}?yaml=true")).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "application/yaml");
        assert_eq!(response.headers()["etag"], format!("\"{version}\""));
        let yaml = response.text().await.unwrap();
        assert_eq!(remit(&acme.admin, &[kind, "get", name, "--yaml"], "").await.1, yaml);
        assert_eq!(Response::of(acme.admin.request(Method::PUT, &path).body(yaml)).await.ok()["version"], version);
    }
    assert_has(remit(&acme.admin, &["agents", "get", "clerk", "--yaml", "--version", "1"], "").await.1, "Help.");
    acme.alice.get("/v1/policies/payments?yaml=true").await.refused(404, "not_found");
}

#[tokio::test]
async fn a_dry_run_is_refused_as_a_put_is_and_saves_nothing() {
    let acme = Company::new().await;
    let (admin, path) = (&acme.admin, "/v1/agents/clerk?dry_run=true");
    let state = async || (admin.get("/v1/manifest").await.ok(), acme.audit("action=config.change").await);
    let before = state().await;
    assert_eq!(admin.put(path, json!({"max_steps": 3})).await.status, 204);
    assert_has(admin.put(path, json!({"tools": ["lookupp"]})).await.refused(422, "invalid_manifest"), "`lookup`");
    put_if(admin, path, ("If-Match", "\"7\""), json!({})).await.refused(412, "precondition_failed");
    acme.alice.put(path, json!({})).await.refused(403, "forbidden");
    for (file, code, said) in [("max_steps: 3", 0, "Nothing has changed"), ("model: other", 1, "`other`")] {
        let (exit, output, error) = remit(admin, &["agents", "put", "aide", "-", "--dry-run"], file).await;
        assert_has(output + &error, said);
        assert_eq!(exit, code);
    }
    assert_eq!(state().await, before);
}

#[tokio::test]
async fn of_several_writers_with_one_etag_only_one_wins() {
    let acme = Company::new().await;
    let write =
        |n: usize| put_if(&acme.admin, "/v1/agents/clerk", ("If-Match", "\"1\""), acme.agent(json!({"max_steps": n})));
    let mut statuses: Vec<u16> = join_all((1..=6).map(write)).await.iter().map(|answer| answer.status).collect();
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412, 412, 412]);
    assert_has(write(9).await.refused(412, "precondition_failed"), "now \"2\"");
    put_if(&acme.admin, "/v1/agents/clerk", ("If-None-Match", "*"), json!({}))
        .await
        .refused(412, "precondition_failed");
    put_if(&acme.admin, "/v1/agents/aide", ("If-Match", "*"), json!({})).await.refused(412, "precondition_failed");
    put_if(&acme.admin, "/v1/agents/aide", ("If-None-Match", "*"), json!({})).await.ok();
    assert_has(
        acme.admin.put("/v1/agents/aide", json!({"name": "clerk"})).await.refused(422, "invalid_manifest"),
        "the path names `aide`",
    );

    let tag = acme.admin.get("/v1/manifest").await.headers["etag"].clone();
    for status in [200, 412] {
        let apply =
            acme.admin.request(Method::POST, "/v1/apply").header("If-Match", &tag).json(&json!({"max_active_runs": 9}));
        assert_eq!(Response::of(apply).await.status, status);
    }
}

#[tokio::test]
async fn what_something_depends_on_cannot_be_removed_or_changed_under_it() {
    let acme = Company::new().await;
    assert_has(acme.admin.delete("/v1/model-definitions/default").await.refused(409, "in_use"), "`clerk` in `agents`");
    acme.admin.delete("/v1/agents/clerk").await.ok();
    assert_has(acme.admin.delete("/v1/tools/pay").await.refused(409, "in_use"), "`payments` in `policies`");
    let untyped = acme.admin.put("/v1/tools/pay", acme.tool("pay", json!({}))).await;
    assert_has(untyped.refused(422, "invalid_manifest"), "would break the stored policy `payments`");
    acme.admin.delete("/v1/model-definitions/default").await.ok();
    acme.admin.delete("/v1/model-definitions/default").await.refused(404, "not_found");
}

#[tokio::test]
async fn a_scopes_policy_holds_there_and_below_can_only_narrow_and_is_its_admins_to_keep() {
    let acme = Company::new().await;
    acme.apply(json!({"scopes": [{"name": "payables", "parent": "finance", "members": [{"who": "user:alice"}]}]}))
        .await;
    let sam = acme.appoint("sam", "finance", "admin").await;
    let save = async |name: &str, scope: Value, cedar: &str| {
        sam.put(&format!("/v1/policies/{name}"), json!({"scope": scope, "cedar": cedar})).await
    };
    assert_has(
        save("local", json!("finance"), "permit (principal, action, resource);").await.refused(422, "invalid_manifest"),
        "can only narrow",
    );
    for (name, scope) in [("local", json!(null)), ("local", json!("hr")), ("payments", json!("finance"))] {
        save(name, scope, &forbid("lookup")).await.refused(403, "forbidden");
    }
    let ask = r#"@approvers("finance") forbid (principal, action == Action::"tool:mail", resource) unless { context.approved };"#;
    save("local", json!("finance"), &(forbid("lookup") + ask)).await.ok();
    let verdict = async |scope: &str, call: &str| {
        let run = acme.alice.run(&acme.alice.session_of(json!({"agent": "clerk", "scope": scope})).await, call).await;
        acme.alice.entries_of(&run, "tool_call").await.remove(0)
    };
    for (scope, decision) in [("finance", "deny"), ("payables", "deny"), ("hr", "allow"), ("org", "allow")] {
        assert_eq!(verdict(scope, "call lookup").await["decision"], decision, "{scope}");
    }
    // The scope's approver is asked as well as the requester, and not in their place.
    assert_eq!(verdict("finance", "call mail").await["approvers"], json!(["requester", "scope:finance"]));
    assert_eq!(each(&sam.items("/v1/policies").await, "/name"), json!(["local"]));
    sam.get("/v1/policies/payments/versions").await.refused(404, "not_found");
    sam.delete("/v1/policies/payments").await.refused(403, "forbidden");
    sam.delete("/v1/policies/local").await.ok();
}

#[tokio::test]
async fn examples_must_pass_now_and_after_every_later_change() {
    let acme = Company::new().await;
    let manifest = |amount: &str, expect: &str| {
        format!(
            "policies:\n  - name: cap\n    cedar: 'forbid (principal, action == Action::\"tool:pay\", resource) when {{ context.total.amount > 900 }};'\n    \
             examples:\n      - name: the rest\n        expect: {expect}\n        request:\n          \
             {{principal: 'user:x', member_of: [finance], tool: pay, args: {{amount: {amount}}}, history: [{{tool: pay, args: {{amount: 500}}}}]}}\n"
        )
    };
    let failing = acme.admin.post_raw("/v1/apply", manifest("401", "allow")).await;
    assert_has(
        failing.refused(422, "invalid_manifest"),
        "the example `the rest` fails: it expects allow, and gets deny from cap#1",
    );
    assert_eq!(failing.body["key"], "policies[0].examples[0]");
    assert_has(
        acme.admin.post_raw("/v1/apply", manifest("lots", "deny")).await.refused(422, "invalid_manifest"),
        "never reaches policy",
    );
    acme.admin.post_raw("/v1/apply", manifest("400", "allow")).await.ok();

    let other = acme.admin.put("/v1/policies/other", json!({"cedar": forbid("pay")})).await;
    assert_has(other.refused(422, "invalid_manifest"), "would break the example `the rest` of the stored policy `cap`");
    assert_has(acme.admin.delete("/v1/policies/payments").await.refused(409, "in_use"), "gets ask");
    let example = json!({"request": {"principal": "user:x", "tool": "lookup"}, "expect": "deny"});
    acme.admin
        .put("/v1/policies/other", json!({"scope": "hr", "cedar": forbid("lookup"), "examples": [example]}))
        .await
        .ok();
}

#[tokio::test]
async fn the_manifest_that_is_written_back_fits_the_schema_and_applies_without_a_change() {
    let acme = Company::new().await;
    let odd = [
        "no",
        "1.0",
        "null",
        "a: b # c",
        " lead\n\ttab\r\nend \n\n",
        "\u{0}\u{85}\u{2028}é",
        "'\"",
        "",
        "~",
        "0x10",
        "2026-01-01",
        "a\n  b\n",
        "\n",
        "<<",
    ];
    let input = json!({"type": "object", "properties": {"on": {"enum": odd}, "<<": {"const": null}, "n": {"maximum": 9007199254740993_u64, "minimum": 1e-7}}});
    let agents: Value = odd
        .iter()
        .enumerate()
        .map(|(n, words)| acme.agent(json!({"name": format!("a{n}"), "instructions": words})))
        .collect();
    acme.apply(json!({
        "scopes": [{"name": "hr", "settings": {"max_steps": 9}, "members": [{"who": "group:on", "expires": "2999-01-01"}]}],
        "tools": [acme.tool("lookup", json!({"input": input}))],
        "agents": agents,
        "hooks": [acme.hook("dlp", json!({"on": ["input"]})).await],
        "budgets": [{"name": "cap", "per": "run", "steps": 9}],
        "max_active_runs": 7,
    }))
    .await;
    let schema = jsonschema::validator_for(&Client::shared("").get("/manifest.schema.json").await.ok()).unwrap();
    let written = acme.admin.get("/v1/manifest").await.ok();
    schema.validate(&written).unwrap();
    schema.validate(&remit_api::read_document(include_bytes!("../../examples/acme/manifest.yaml")).unwrap()).unwrap();
    assert!(!schema.is_valid(&json!({"agents": [{"name": "a", "modle": "m"}]})));
    for format in [&["get"][..], &["get", "--json"]] {
        let text = remit(&acme.admin, format, "").await.1;
        assert_eq!(
            remit(&acme.admin, &["apply", "-", "--prune"], &text).await,
            (0, "Nothing to change.\n".into(), String::new())
        );
    }
}

#[tokio::test]
async fn a_dry_run_prints_a_diff() {
    let acme = Company::new().await;
    let manifest = json!({"agents": [acme.agent(json!({"max_steps": 7}))], "scopes": [{"name": "hr", "members": [{"who": "user:new"}]}]});
    let printed = remit(&acme.admin, &["apply", "-", "--dry-run"], &manifest.to_string()).await.1;
    for line in ["updated  agent    clerk", "-max_steps: 50", "+max_steps: 7", "user:new", "user:hana"] {
        assert_has(&printed, line);
    }
    assert_eq!(acme.admin.get("/v1/agents/clerk").await.ok()["version"], 1);
}

#[tokio::test]
async fn a_model_gets_no_content_that_it_is_not_cleared_for() {
    let acme = Company::new().await;
    let earlier = acme.alice.ask("call payroll").await;
    acme.admin.put("/v1/model-definitions/default", acme.model(json!({"cleared_for": ["org"]}))).await.ok();
    let before = acme.prompts().len();
    assert_has(
        &acme.alice.run(text(&earlier["session"]), "call payroll & lookup").await["output"],
        "the model is not cleared",
    );
    assert_lacks(json!(acme.prompts()[before..]), SALARY);
    assert_eq!((acme.calls("payroll").len(), acme.calls("lookup").len()), (1, 1));
}
