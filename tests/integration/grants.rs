//! Standing approvals.

use remit_domain::limits;

use crate::harness::*;

async fn grant(client: &Client, changes: Value) -> Response {
    client
        .post(
            "/v1/grants",
            with(json!({"agent": "clerk", "tool": "mail", "when": "true", "expires": in_seconds(3600)}), changes),
        )
        .await
}

fn for_alices_payments() -> Value {
    json!({"tool": "pay", "when": "context.args.amount < 8000", "holder": "user:alice", "scope": "finance"})
}

#[tokio::test]
async fn it_covers_one_holder_agent_tool_and_condition_until_it_is_revoked() {
    let acme = Company::new().await;
    let (fran, bob) = (acme.person("fran"), acme.appoint("bob", "finance", "viewer").await);
    acme.apply(json!({"agents": [acme.agent(json!({"name": "aide"}))]})).await;
    let given = grant(&fran, for_alices_payments()).await.ok();
    let covered = acme.alice.verdict(r#"pay {"amount":5000}"#).await;
    assert_eq!(covered["decision"], "allow");
    assert_has(&covered["rules"], &format!("grant:{}", text(&given["id"])));
    assert_eq!(acme.alice.decision(r#"pay {"amount":8000}"#).await, "ask");
    assert_eq!(bob.decision(r#"pay {"amount":5000}"#).await, "ask");
    assert_eq!(acme.alice.decision("mail").await, "ask");
    let elsewhere = acme.alice.session_of(json!({"agent": "aide"})).await;
    assert_eq!(acme.alice.run(&elsewhere, r#"call pay {"amount":5000}"#).await["status"], "waiting");

    let path = format!("/v1/grants/{}", text(&given["id"]));
    assert_eq!((bob.items("/v1/grants").await.len(), acme.alice.items("/v1/grants").await.len()), (0, 1));
    bob.delete(&path).await.refused(404, "not_found");
    fran.delete(&path).await.ok();
    assert_eq!(acme.alice.decision(r#"pay {"amount":5000}"#).await, "ask");
    assert_eq!(each(&fran.items("/v1/grants?ended=true").await, "/status"), json!(["revoked"]));
    assert_eq!(acme.calls("pay").len(), 1);
}

#[tokio::test]
async fn it_lapses_with_its_time_its_tools_version_and_its_givers_role() {
    let acme = Company::new().await;
    grant(&acme.alice, json!({"expires": in_seconds(2)})).await.ok();
    until("it expires", async || acme.alice.items("/v1/grants").await.is_empty()).await;
    assert_eq!(acme.alice.decision("mail").await, "ask");

    grant(&acme.alice, json!({})).await.ok();
    assert_eq!(acme.alice.decision("mail").await, "allow");
    acme.apply(json!({"tools": [acme.tool("mail", json!({"effect": "write", "description": "Now to everybody."}))]}))
        .await;
    assert_eq!(acme.alice.decision("mail").await, "ask");
    assert_eq!(each(&acme.alice.items("/v1/grants").await, "/status"), json!(["outdated"]));

    grant(&acme.appoint("finn", "finance", "approver").await, for_alices_payments()).await.ok();
    acme.admin.delete("/v1/scopes/finance/members/user:finn").await.ok();
    assert_eq!(acme.alice.decision(r#"pay {"amount":5000}"#).await, "ask");
}

#[tokio::test]
async fn it_never_stands_for_a_release_untrusted_content_a_forbid_or_a_whole_quorum() {
    let acme = Company::new().await;
    grant(&acme.alice, json!({})).await.ok();
    grant(&acme.person("hana"), json!({"holder": "user:alice", "scope": "hr"})).await.ok();
    for first in ["payroll", "browse"] {
        assert_eq!(acme.alice.ask(&format!("call {first}\ncall mail")).await["status"], "waiting");
    }
    let rule = r#"forbid (principal, action == Action::"tool:mail", resource)"#;
    acme.add_policy(&format!("{rule};")).await;
    assert_eq!(acme.alice.decision("mail").await, "deny");
    acme.add_policy(&format!(r#"@standing("never") {rule} unless {{ context.approved }};"#)).await;
    assert_eq!(acme.alice.decision("mail").await, "ask");

    acme.add_policy(&format!(r#"@approvers("hr") @quorum("2") {rule} unless {{ context.approved }};"#)).await;
    let hal = acme.appoint("hal", "hr", "approver").await;
    for (giver, decision) in [(acme.person("hana"), "ask"), (hal, "allow")] {
        grant(&giver, json!({"holder": "user:alice", "scope": "hr"})).await.ok();
        assert_eq!(acme.alice.decision("mail").await, decision);
    }
}

#[tokio::test]
async fn one_that_is_not_the_callers_to_give_or_is_not_narrow_is_refused() {
    let acme = Company::new().await;
    grant(&acme.principal(&["app:desk"]), json!({})).await.refused(403, "forbidden");
    grant(&acme.principal(&["user:alice", "--via", "agent:pricing"]), json!({})).await.refused(403, "forbidden");
    grant(&acme.person("hana"), for_alices_payments()).await.refused(403, "forbidden");
    grant(&acme.person("fran"), json!({"holder": "user:fran", "scope": "finance"})).await.refused(403, "forbidden");
    for (changes, words) in [
        (json!({"expires": in_seconds(u64::from(limits::GRANT_DAYS + 1) * 86_400)}), "next 31 days"),
        (json!({"expires": "2020-01-01"}), "next 31 days"),
        (json!({"when": " "}), "a Cedar condition"),
        (json!({"tool": "pay", "when": "context.args.amout < 5"}), "line 1, column 1"),
        (json!({"when": "true }; permit (principal, action, resource) when { true"}), "one condition"),
        (json!({"tool": "ask_user"}), "has no tool"),
    ] {
        assert_has(grant(&acme.alice, changes).await.refused(422, "invalid_body"), words);
    }
    for _ in 0..limits::GRANTS {
        grant(&acme.alice, json!({})).await.ok();
    }
    grant(&acme.alice, json!({})).await.refused(409, "too_many_grants");
}
