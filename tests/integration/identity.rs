//! Issuers whose keys are fetched, what their claims mean, and taking access away.

use futures_util::future::join_all;
use jsonwebtoken::get_current_timestamp;
use remit_scripted::Outside;

use crate::harness::*;

/// A provider that publishes its discovery document on a socket of its own, and has no keys there yet.
fn discoverable() -> (Outside, impl Fn() -> Provider) {
    let server = Outside::start(0).unwrap();
    let issuer = format!("{}/{:08x}", server.url(), rand::random::<u32>());
    let document = json!({"issuer": issuer, "jwks_uri": format!("{}/keys", server.url())});
    server.page(&format!("{}/.well-known/openid-configuration", &issuer[server.url().len()..]), move |_| {
        Answer::json(200, &document)
    });
    (server, move || {
        let mut provider = Provider::new("");
        provider.issuer.clone_from(&issuer);
        provider
    })
}

fn publish(server: &Outside, providers: &[&Provider]) {
    let keys = json!({"keys": providers.iter().map(|provider| provider.public_key()).collect::<Vec<_>>()});
    server.page("/keys", move |_| Answer::json(200, &keys));
}

#[tokio::test]
async fn g1_a_new_key_works_at_once_made_up_ones_cause_few_fetches_and_known_ones_outlast_an_outage() {
    let (server, new_key) = discoverable();
    let (first, second) = (new_key(), new_key());
    publish(&server, &[&first]);
    create_tenant(json!([{"issuer": first.issuer, "audience": "agents"}])).await.ok();
    let me = async |provider: &Provider| Client::shared(&provider.token(json!({}))).get("/v1/me").await;
    me(&first).await.ok();
    publish(&server, &[&first, &second]);
    me(&second).await.ok();

    server.page("/keys", |_| Answer::text(503, "down"));
    let (before, strangers) = (server.seen().len(), (0..200).map(|_| new_key()).collect::<Vec<_>>());
    for batch in strangers.chunks(50) {
        join_all(batch.iter().map(me)).await.iter().for_each(|answer| drop(answer.refused(401, "token_signature")));
    }
    assert!(server.seen().len() - before < 20, "{} requests", server.seen().len() - before);
    until("a fetch has failed", async || me(&strangers[0]).await.status == 401 && server.seen().len() > before).await;
    me(&first).await.ok();

    publish(&server, &[&second]);
    until("the retired key is refused", async || {
        me(&strangers[0]).await.status == 401 && me(&first).await.status == 401
    })
    .await;
    me(&second).await.ok();

    publish(&server, &[]);
    until("no key is left", async || me(&strangers[0]).await.status == 401 && me(&second).await.status == 401).await;
}

#[tokio::test]
async fn keys_that_cannot_be_trusted_or_fetched_are_refused_with_the_cause() {
    let (server, new_key) = discoverable();
    let mut provider = new_key();
    publish(&server, &[&provider]);
    provider.issuer += "/";
    create_tenant(json!([{"issuer": provider.issuer, "audience": "agents"}])).await.ok();
    assert_has(
        Client::shared(&provider.token(json!({}))).get("/v1/me").await.refused(503, "issuer_unavailable"),
        "names another issuer",
    );
    assert_has(
        create_tenant(json!([{"issuer": "http://id.example", "audience": "x"}])).await.refused(422, "invalid_body"),
        "https://",
    );
}

#[tokio::test]
async fn the_claims_for_the_subject_and_the_groups_can_be_chosen() {
    let (server, new_key) = discoverable();
    let provider = new_key();
    publish(&server, &[&provider]);
    let jwks_uri = format!("{}/keys", server.url());
    let issuer = json!({"issuer": provider.issuer, "audience": "agents", "jwks_uri": jwks_uri, "subject_claim": "email", "groups_claim": "realm.roles"});
    create_tenant(json!([issuer])).await.ok();
    let me = Client::shared(
        &provider.token(json!({"email": "ada@acme.example", "realm": {"roles": ["night"]}, "groups": ["day"]})),
    )
    .get("/v1/me")
    .await
    .ok();
    assert_eq!((&me["name"], &me["groups"]), (&json!("user:ada@acme.example"), &json!(["night"])));
    assert_has(Client::shared(&provider.token(json!({}))).get("/v1/me").await.refused(401, "token_claims"), "`email`");
}

#[tokio::test]
async fn g3_groups_that_are_too_many_to_list_grant_nothing_and_escape_no_rule() {
    let (acme, provider) = (Company::new().await, Provider::unique());
    create_tenant(json!([provider.trust("agents")])).await.ok();
    let many: Vec<String> = (0..200).map(|_| uuid::Uuid::now_v7().to_string()).collect();
    let ada = Client::shared(&provider.token(json!({"groups": many})));
    assert_eq!(ada.get("/v1/me").await.ok()["groups"].as_array().unwrap().len(), 200);
    let rules = r#"forbid (principal in Group::"interns", action == Action::"tool:lookup", resource);
        permit (principal in Group::"leads", action == Action::"tool:mail", resource);"#;
    let tools = [acme.tool("lookup", json!({})), acme.tool("mail", json!({"effect": "write"}))];
    let agent = acme.agent(json!({"tools": ["lookup", "mail"]}));
    ada.post("/v1/apply", json!({"models": [acme.model(json!({}))], "tools": tools, "agents": [agent], "policies": [{"name": "p", "cedar": rules}]})).await.ok();

    let elsewhere = json!({"src1": {"endpoint": format!("{}/tools/groups", acme.outside.url())}});
    let overage =
        Client::shared(&provider.token(json!({"_claim_names": {"groups": "src1"}, "_claim_sources": elsewhere})));
    assert_eq!(overage.get("/v1/me").await.ok()["groups_unknown"], true);
    let verdicts = overage.entries_of(&overage.ask("call lookup & mail").await, "tool_call").await;
    assert_eq!(each(&verdicts, "/decision"), json!(["deny", "ask"]));
    assert_has(&verdicts[0]["reason"], "too many to list");
    assert_eq!(acme.calls("groups").len(), 0);
}

#[tokio::test]
async fn a_revoked_token_is_refused_on_the_next_request_and_its_stream_ends() {
    let (acme, other) = (Company::new().await, Company::new().await);
    let (session, stolen) = (acme.alice.session().await, acme.principal(&["user:alice", "--ttl", "999"]));
    let mut stream = stolen.follow(&session, None).await;
    other.admin.post("/v1/revocations", json!({"token": stolen.token})).await.refused(422, "invalid_body");
    acme.person("bob").post("/v1/revocations", json!({"token": stolen.token})).await.ok();
    stolen.get("/v1/me").await.refused(401, "token_revoked");
    acme.alice.run(&session, "hello").await;
    while let Some(event) = stream.next().await {
        assert_eq!(event.name, ":");
    }

    acme.person("bob").post("/v1/revocations", json!({"principal": "user:alice"})).await.refused(403, "forbidden");
    acme.admin.post("/v1/revocations", json!({"principal": "user:alice"})).await.ok();
    acme.alice.get("/v1/me").await.refused(401, "token_revoked");
    let revoked_at = get_current_timestamp();
    until("a second has passed", async || get_current_timestamp() > revoked_at).await;
    acme.person("alice").get("/v1/me").await.ok();
}

#[tokio::test]
async fn deactivating_someone_stops_their_requests_runs_and_approvals() {
    let acme = Company::new().await;
    let set = async |who: &str, active: bool| {
        acme.admin.put(&format!("/v1/principals/{who}"), json!({"active": active})).await
    };
    let (session, bob) =
        (acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await, acme.person("bob"));
    let run = bob.run(&session, "call mail").await;
    set("user:bob", false).await.ok();
    bob.get("/v1/me").await.refused(401, "deactivated");
    until("his run stops", async || acme.alice.settled(&run).await["error"]["code"] == "access_lost").await;
    set("user:bob", true).await.ok();
    assert_eq!(each(&bob.items("/v1/approvals").await, "/status"), json!(["void"]));

    set("app:desk", false).await.ok();
    acme.principal(&["user:alice", "--via", "app:desk"]).get("/v1/me").await.refused(401, "deactivated");
    set("user:ada", false).await.refused(409, "own_account");
}

#[tokio::test]
async fn changed_issuers_apply_to_the_next_request_and_end_the_streams_of_a_removed_one() {
    let (acme, old, mut new) = (Company::new().await, Provider::unique(), Provider::unique());
    let (operator, path) = (acme.stack.client(&["--operator"]), format!("/v1/tenants/{}/issuers", acme.name));
    let set = async |issuers: Value| operator.put(&path, json!({"issuers": issuers})).await;
    set(json!([old.trust("agents")])).await.ok();
    let zoe = Client::shared(&old.token(json!({"sub": "zoe"})));
    let mut stream = zoe.follow(&zoe.session().await, None).await;
    operator.put(&path, operator.get(&path).await.ok()).await.ok();
    zoe.get("/v1/me").await.ok();
    set(json!([with(old.trust("agents"), json!({"groups_claim": "teams"}))])).await.ok();
    zoe.get("/v1/me").await.ok();

    new.issuer.clone_from(&old.issuer);
    set(json!([new.trust("agents")])).await.ok();
    zoe.get("/v1/me").await.refused(401, "token_signature");
    let zoe = Client::shared(&new.token(json!({"sub": "zoe"})));
    zoe.get("/v1/me").await.ok();
    while let Some(event) = stream.next().await {
        assert_eq!(event.name, ":");
    }

    create_tenant(json!([new.trust("theirs")])).await.ok();
    set(json!([new.trust("theirs")])).await.refused(409, "issuer_taken");
    assert_has(set(json!([new.trust("a"), new.trust("a")])).await.refused(422, "invalid_body"), "twice");
    let crowd: Value = (0..=remit_domain::limits::ISSUERS).map(|number| new.trust(&number.to_string())).collect();
    assert_has(set(crowd).await.refused(422, "invalid_body"), "at most");
    zoe.get("/v1/me").await.ok();
    set(json!([])).await.ok();
    zoe.get("/v1/me").await.refused(401, "token_untrusted");
}

#[tokio::test]
async fn an_older_token_cannot_change_groups_that_a_newer_one_only_confirmed() {
    let (provider, now) = (Provider::unique(), get_current_timestamp());
    create_tenant(json!([provider.trust("agents")])).await.ok();
    for (age, groups) in [(30, json!([])), (10, json!([])), (20, json!(["admins"]))] {
        let me = Client::shared(&provider.token(json!({"iat": now - age, "groups": groups}))).get("/v1/me").await;
        assert_eq!(me.ok()["groups"], json!([]));
    }
}

#[tokio::test]
async fn a_change_that_was_queued_behind_a_revocation_of_its_token_is_refused() {
    let acme = Company::new().await;
    let (mut blocker, mut watcher) = (acme.stack.superuser().await, acme.stack.superuser().await);
    let lock = "SELECT pg_advisory_lock(hashtext('remit.configuration'), hashtext($1::text))";
    sqlx::query(lock).bind(acme.id).execute(&mut blocker).await.unwrap();
    let mut queued = async |count: i64| {
        let waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND objid = hashtext($1::text)::oid";
        until("they are queued", async || {
            sqlx::query_scalar::<_, i64>(waiting).bind(acme.id).fetch_one(&mut watcher).await.unwrap() == count
        })
        .await;
    };
    let post = |path: &'static str| {
        let admin = acme.admin.clone();
        tokio::spawn(async move { admin.post(path, json!({})).await })
    };
    let revocation = post("/v1/revocations");
    queued(1).await;
    let change = post("/v1/principals/app:x/secrets");
    queued(2).await;
    drop(blocker);
    revocation.await.unwrap().ok();
    change.await.unwrap().refused(401, "token_revoked");
}
