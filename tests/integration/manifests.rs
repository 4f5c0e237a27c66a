//! Applying manifests, right and wrong.

use remit_domain::limits;

use crate::harness::*;

const EXAMPLE: &str = include_str!("../../examples/acme/manifest.yaml");

fn summary(applied: &Value) -> Vec<String> {
    let line = |change: &Value| ["change", "kind", "name"].map(|field| text(&change[field])).join(" ");
    applied["changes"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn applying_says_what_changed_and_a_dry_run_changes_nothing() {
    let acme = Company::new().await;
    let manifest = json!({
        "scopes": [{"name": "hr", "members": [{"who": "user:bob"}]}, {"name": "finance"}, {"name": "legal"}],
        "tools": [acme.tool("lookup", json!({})), acme.tool("mail", json!({"effect": "write", "retry": "keyed"}))],
    });
    for path in ["/v1/apply?dry_run=true", "/v1/apply"] {
        assert_eq!(
            summary(&acme.admin.post(path, manifest.clone()).await.ok()),
            ["updated scope hr", "created scope legal", "updated tool mail"]
        );
    }
    assert_eq!(summary(&acme.apply(manifest).await), [""; 0]);
}

#[tokio::test]
async fn pruning_removes_what_the_manifest_does_not_name() {
    let acme = Company::new().await;
    let session = acme.alice.session().await;
    let applied = acme
        .admin
        .post("/v1/apply?prune=true", json!({"scopes": [{"name": "hr"}], "models": [acme.model(json!({}))]}))
        .await
        .ok();
    let changes = summary(&applied);
    for change in [
        "updated auditors auditors",
        "updated scope finance",
        "removed tool pay",
        "removed agent clerk",
        "removed policy payments",
    ] {
        assert!(changes.contains(&change.into()), "{changes:?}");
    }
    assert_lacks(changes.join(","), "hr");
    assert_eq!(acme.alice.run(&session, "hello").await["error"]["code"], "undefined");
}

#[tokio::test]
async fn a_wrong_manifest_is_refused_whole_with_its_line_its_key_and_a_suggestion() {
    let acme = Company::new().await;
    for (right, wrong, key, words) in [
        ("policies:", "polices:", "polices", "did you mean `policies`?"),
        ("    max_steps: 12", "    max_step: 12", "agents[0].max_step", "did you mean `max_steps`?"),
        ("    max_steps: 12", "    max_steps: many", "agents[0].max_steps", "expected a whole number"),
        ("    max_steps: 12", &format!("    max_steps: {}", limits::STEPS + 1), "agents[0].max_steps", "1 to 10000"),
        (
            "    max_steps: 12",
            &format!("    timeout_seconds: {}", limits::TIMEOUT_SECONDS + 1),
            "agents[0].timeout_seconds",
            "1 to 86400 seconds",
        ),
        ("    engine: react", "    engine: reakt", "agents[0].engine", "did you mean `react`?"),
        ("    model: default", "    model: defualt", "agents[0].model", "did you mean `default`?"),
        ("account, pay_invoice]", "account, pay_invoce]", "agents[0].tools[3]", "did you mean `pay_invoice`?"),
        ("    retry: never", "    cleared_for: [finanse]", "tools[2].cleared_for[0]", "did you mean `finance`?"),
        ("    retry: never", "    credential: hunter2", "tools[2].credential", "no credential is stored"),
        ("[member, approver]", "[member, aprover]", "scopes[0].members[1].roles[1]", "did you mean `approver`?"),
        ("who: user:fran", "who: fran", "scopes[0].members[1].who", "`user:NAME`"),
        ("who: user:fran", "who: user:alice ", "scopes[0].members[1]", "listed twice"),
        ("  - name: pay_invoice", "  - name: pay invoice", "tools[2].name", "letters, digits"),
        ("  - name: clerk", "  - names: clerk", "agents[0].names", "did you mean `name`?"),
        ("base_url: http://", "base_url: http://me:hunter2@", "models[0].base_url", "store a credential"),
        ("args.amount >", "args.amont >", "policies[0].cedar", "did you mean `amount`?"),
        (
            "\"tool:change_bank_account\"",
            "\"tool:change_bank_acount\"",
            "policies[0].cedar",
            "tool:change_bank_account",
        ),
        ("@approvers(\"finance\")", "@approvers(\"finanse\")", "policies[0].cedar", "did you mean `finance`?"),
        ("@approvers(", "@approver(", "policies[0].cedar", "did you mean `approvers`?"),
        ("@approvers(", "@approved_by(", "policies[0].cedar", "not one of @reason"),
        ("context.args.amount >", "context.args has amont && 0 >", "policies[0].cedar", "did you mean `amount`?"),
        ("in Members::", "== Members::", "policies[0].cedar", "write `in`"),
        ("in Members::\"finance\"", "== User::\"user:bob\"", "policies[0].cedar", "write `User::\"bob\"`"),
        ("\"tool:change_bank_account\"", "\"tools:write\"", "policies[0].cedar", "write `in`"),
        ("type: integer", "type: int", "tools[2].input.properties.amount.type", "string, integer"),
        ("invoice, amount]", "invoice, amout]", "tools[2].input.required[1]", "did you mean `amount`?"),
        ("unless {", "unles {", "policies[0].cedar", "line 6, column"),
    ] {
        let manifest = EXAMPLE.replace(right, wrong);
        let line = EXAMPLE[..EXAMPLE.find(right).unwrap()].lines().count()
            + usize::from(right.starts_with("  ") || right == "policies:");
        let response = acme.admin.post_raw("/v1/apply", manifest).await;
        let detail = response.refused(422, "invalid_manifest");
        assert_eq!((&response.body["key"], &response.body["line"]), (&json!(key), &json!(line)), "{detail}");
        [words, key, &format!("line {line}")].into_iter().for_each(|part| assert_has(&detail, part));
        assert_lacks(&detail, "hunter2");
    }
    assert!(
        summary(&acme.admin.post_raw("/v1/apply", EXAMPLE).await.ok()).contains(&"created tool find_invoice".into())
    );
}

#[tokio::test]
async fn a_fault_in_json_or_in_the_syntax_has_its_line_too() {
    let acme = Company::new().await;
    for (manifest, line, words) in [
        (&b"{\n\t\"agents\": [\n\t\t{\"name\": \"a\",\n\t\t\"scope\": \"hrr\"}]}"[..], 4, "did you mean `hr`?"),
        (b"{\"agents\": [],\n\"agents\": []}", 2, "given twice"),
        (b"{\"agents\": [\n}", 2, "not valid JSON"),
        (b"agents: []\ntools: []\nagents: []\n", 3, "duplicate"),
        (b"agents:\n\t- name: a\n", 2, "indented with a tab"),
        (b"tools:\n  - name: a\n    effect: read\n", 2, "the key `http` is missing"),
        (b"agents:\n  - name: a\n    instructions: caf\xe9\n", 3, "not UTF-8"),
        (b"scopes:\n  - { name: a, parent: b }\n  - { name: b, parent: a }\n", 2, "cycle"),
        (b"tools:\n  - name: a\n    effect: read\n    http: { url: 'http://a.example' }\n    input: { type: object, required: 3 }\n", 5, "JSON Schema"),
    ] {
        let response = acme.admin.post_raw("/v1/apply", manifest).await;
        assert_has(response.refused(422, "invalid_manifest"), words);
        assert_eq!(response.body["line"], line, "{}", response.body);
    }
    assert_has(
        acme.admin.post_raw("/v1/apply?prune=true", "# nothing\n").await.refused(422, "invalid_manifest"),
        "empty",
    );
    let looping = json!({"input": {"type": "object", "properties": {"child": {"$ref": "#"}}}});
    assert_has(
        acme.admin
            .post("/v1/apply", json!({"tools": [acme.tool("tree", looping)]}))
            .await
            .refused(422, "invalid_manifest"),
        "refer to itself",
    );
    let tools: Vec<String> = (0..=limits::AGENT_TOOLS).map(|number| format!("t{number}")).collect();
    assert_has(
        acme.admin
            .post("/v1/apply", json!({"agents": [{"name": "a", "tools": tools}]}))
            .await
            .refused(422, "invalid_manifest"),
        "up to 128",
    );
}

#[tokio::test]
async fn a_change_to_a_tool_that_would_break_a_stored_policy_is_refused() {
    let acme = Company::new().await;
    let response = acme.admin.post("/v1/apply", json!({"tools": [acme.tool("pay", json!({}))]})).await;
    assert_has(response.refused(422, "invalid_manifest"), "would break the stored policy `payments`");
}

#[tokio::test]
async fn a_manifest_means_the_same_however_it_was_saved() {
    let acme = Company::new().await;
    acme.admin.post_raw("/v1/apply", EXAMPLE).await.ok();
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{EXAMPLE}").encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>()
    };
    for saved in [
        format!("\u{feff}{EXAMPLE}").into_bytes(),
        EXAMPLE.replace('\n', "\r\n").into_bytes(),
        format!("---\n{EXAMPLE}...\n").into_bytes(),
        EXAMPLE.replace("effect: write", "effect: Write").replace("user:", "User:").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(summary(&acme.admin.post_raw("/v1/apply", saved).await.ok()), [""; 0]);
    }
}
