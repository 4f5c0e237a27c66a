//! Scopes: their admins, members and settings, and who can read what.

use crate::harness::*;

#[tokio::test]
async fn a_scopes_admin_manages_it_and_nothing_else_and_reads_none_of_it() {
    let acme = Company::new().await;
    acme.admin.put("/v1/scopes/hr/members/user:sam", json!({"roles": ["admin"]})).await.ok();
    let sam = acme.person("sam");
    sam.put("/v1/scopes/hr/members/group:night", json!({"roles": ["viewer"], "expires": "2999-01-01"})).await.ok();
    assert_eq!(sam.put("/v1/scopes/hiring", json!({"parent": "hr"})).await.ok()["roles"], json!(["admin"]));
    assert_eq!(each(&sam.items("/v1/scopes?limit=1").await, "/name"), json!(["hiring", "hr", "org"]));
    assert_has(&sam.ask("call payroll").await["output"], "Not everyone");

    sam.put("/v1/scopes/finance/members/user:sam", json!({})).await.refused(404, "not_found");
    sam.put("/v1/scopes/elsewhere", json!({})).await.refused(403, "forbidden");
    sam.put("/v1/scopes/hr", json!({"parent": "hiring"})).await.refused(409, "scope_exists");
    acme.alice.put("/v1/scopes/hr/members/user:bob", json!({})).await.refused(403, "forbidden");
    acme.alice.get("/v1/scopes/hr/members").await.refused(404, "not_found");
    assert_has(
        acme.admin.put("/v1/scopes/finanse/members/user:bob", json!({})).await.refused(404, "not_found"),
        "did you mean `finance`?",
    );
    assert_has(
        sam.put("/v1/scopes/hr/members/user:bob", json!({"roles": ["owner"]})).await.refused(422, "invalid_body"),
        "`owner`",
    );
    sam.put("/v1/scopes/hr/members/scope:finance", json!({})).await.refused(422, "invalid_body");
    sam.delete("/v1/scopes/hr/members/user:fran").await.refused(404, "not_found");
}

#[tokio::test]
async fn every_membership_stays_in_the_history() {
    let acme = Company::new().await;
    let path = "/v1/scopes/hr/members/user:bob";
    for role in ["viewer", "viewer", "member"] {
        acme.admin.put(path, json!({"roles": [role]})).await.ok();
    }
    acme.admin.delete(path).await.ok();
    let history = acme.admin.items("/v1/scopes/hr/members?history=true&limit=3").await;
    assert_eq!(
        (each(&history[2..], "/roles"), history[3]["until"].is_string()),
        (json!([["viewer"], ["member"]]), true)
    );
    assert_eq!(acme.admin.items("/v1/scopes/hr/members").await, history[..2]);
}

#[tokio::test]
async fn settings_flow_down_and_only_narrow() {
    let acme = Company::new().await;
    acme.apply(json!({"scopes": [
        {"name": "org", "settings": {"instructions": "Be kind.", "max_steps": 2, "engines": ["react"]}},
        {"name": "finance", "settings": {"instructions": "Use euros.", "max_steps": 40, "engines": ["react", "plan"]}},
    ]}))
    .await;
    let session = acme.alice.session_of(json!({"agent": "clerk", "scope": "finance"})).await;
    assert_eq!(acme.alice.run(&session, &calls("lookup", 5)).await["error"]["code"], "step_limit");
    assert_eq!(each(&acme.prompts(), "/messages/0/content"), json!(vec!["Be kind.\n\nUse euros.\n\nHelp."; 2]));

    acme.apply(json!({"agents": [acme.agent(json!({"name": "planner", "engine": "plan"}))]})).await;
    assert_has(
        acme.alice
            .post("/v1/sessions", json!({"agent": "planner", "scope": "finance"}))
            .await
            .refused(403, "forbidden"),
        "the engine `plan`",
    );
    let scope = acme.admin.put("/v1/scopes/finance", json!({"settings": {"models": []}})).await.ok();
    assert_eq!((&scope["effective"]["max_steps"], &scope["effective"]["models"]), (&json!(2), &json!([])));
    assert_eq!(acme.alice.run(&session, "hello").await["error"]["code"], "not_allowed");
    assert_has(
        acme.admin
            .put("/v1/scopes/hr", json!({"settings": {"models": ["defualt"]}}))
            .await
            .refused(422, "invalid_body"),
        "did you mean",
    );
}

#[tokio::test]
async fn an_admin_is_told_who_can_read_a_source_and_why() {
    let acme = Company::new().await;
    acme.admin.put("/v1/scopes/hr/members/group:night", json!({})).await.ok();
    let me = acme.principal(&["user:nia", "--group", "night"]).get("/v1/me").await.ok();
    assert_eq!((&me["groups"], &me["scopes"]), (&json!(["night"]), &json!({"hr": ["member"], "org": ["member"]})));

    let readers = acme.admin.items("/v1/readers?source=scope:hr&limit=2").await;
    assert_eq!(each(&readers, "/through"), json!([["user:alice"], ["user:hana"], ["group:night"]]));
    let session = acme
        .person("bob")
        .session_of(json!({"agent": "clerk", "audience": ["scope:finance"], "title": "Secret"}))
        .await;
    let expected = json!([
        {"who": "user:alice", "through": ["scope:finance"]},
        {"who": "user:bob", "through": ["user:bob"]},
        {"who": "user:fran", "through": ["scope:finance"]},
    ]);
    assert_eq!(json!(acme.admin.items(&format!("/v1/readers?source=session:{session}")).await), expected);
    assert_eq!(acme.audit("action=readers.read").await.len(), 3);
}

#[tokio::test]
async fn an_admin_who_is_removed_cannot_come_back_with_a_request_that_was_under_way() {
    let acme = Company::new().await;
    let (path, admin) = ("/v1/scopes/hr/members/user:sam", json!({"roles": ["admin"]}));
    acme.admin.put(path, admin.clone()).await.ok();
    let (sam, (send, held_back)) = (acme.person("sam"), tokio::sync::oneshot::channel::<String>());
    let body = reqwest::Body::wrap_stream(futures_util::stream::once(held_back));
    let remove = async {
        sam.get("/v1/me").await.ok();
        acme.admin.delete(path).await.ok();
        send.send(admin.to_string()).unwrap();
    };
    tokio::join!(Response::of(sam.request(reqwest::Method::PUT, path).body(body)), remove).0.refused(404, "not_found");

    acme.admin.put(path, admin.clone()).await.ok();
    let racing = futures_util::future::join_all((0..20).map(|_| sam.put(path, admin.clone())));
    tokio::join!(acme.admin.delete(path), racing).0.ok();
    assert_eq!(sam.get("/v1/me").await.ok()["scopes"], json!({"org": ["member"]}));
}

#[tokio::test]
async fn an_app_does_not_borrow_an_admins_role() {
    let acme = Company::new().await;
    acme.apply(json!({"scopes": [{"name": "hr", "members": [{"who": "user:sam", "roles": ["admin", "member"]}, {"who": "app:desk"}]}]})).await;
    acme.principal(&["user:sam", "--via", "app:desk"])
        .put("/v1/scopes/hr/members/app:desk", json!({"roles": ["admin"]}))
        .await
        .refused(403, "forbidden");
}
