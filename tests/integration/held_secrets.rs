//! Credentials that are bound to hosts, held by scopes and users, or got by OAuth; and a change of the vault's key.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;

async fn define(acme: &Company, credential: Value) {
    acme.admin.put("/v1/credentials/crm", with(json!({"hosts": [acme.host()]}), credential)).await.ok();
    acme.apply(json!({"tools": [acme.tool("lookup", json!({"credential": "crm"}))]})).await;
    acme.outside.tool("lookup", |seen| Answer::json(200, &json!({"echo": seen.headers["authorization"]})));
}

/// The secret that a call in the session carries, or else what the model is told.
async fn sent(acme: &Company, who: &Client, session: Value) -> String {
    let (before, session) =
        (acme.calls("lookup").len(), who.session_of(with(json!({"agent": "clerk"}), session)).await);
    let result = who.results(&session, &[("lookup", json!({}))]).await.remove(0);
    acme.calls("lookup")
        .get(before)
        .map_or_else(|| text(&result["text"]).into(), |seen| seen.headers["authorization"].replace("Bearer ", ""))
}

fn form(text: &str) -> HashMap<String, String> {
    serde_urlencoded::from_str(text).unwrap()
}

/// Each token is new and so is each refresh token, which is good once.
fn provider(acme: &Company, seconds: u32) -> Value {
    let issued = AtomicUsize::new(0);
    acme.outside.tool("token", move |seen| {
        let (form, last) = (form(&seen.text), issued.load(SeqCst));
        let is_good = match &*form["grant_type"] {
            "authorization_code" => form["code"] == "good",
            "refresh_token" => form["refresh_token"] == format!("refresh-{last}"),
            _ => true,
        };
        if !is_good || seen.headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("remit:client-secret-1")) {
            return Answer::json(400, &json!({"error": "invalid_grant", "error_description": seen.text}));
        }
        let number = issued.fetch_add(1, SeqCst) + 1;
        Answer::json(200, &json!({"access_token": format!("access-{number}"), "refresh_token": format!("refresh-{number}"), "expires_in": seconds}))
    });
    json!({"token_url": format!("{}/tools/token", acme.outside.url()), "client_id": "remit", "scopes": ["read", "write"]})
}

#[tokio::test]
async fn a_credential_goes_to_its_own_hosts_only() {
    let acme = Company::new().await;
    define(&acme, json!({"secret": "planted-1"})).await;
    let moved = json!({"credential": "crm", "http": {"url": "https://elsewhere.example"}});
    assert_has(
        acme.admin.post("/v1/apply", json!({"tools": [acme.tool("lookup", moved)]})).await.body,
        "`hosts` do not have elsewhere.example",
    );
    acme.admin.put("/v1/credentials/crm", json!({"secret": "planted-1", "hosts": ["crm.example"]})).await.ok();
    assert_has(sent(&acme, &acme.alice, json!({})).await, "not among its `hosts`");
    assert_has(acme.admin.put("/v1/credentials/x", json!({"per": "user"})).await.refused(422, "invalid_body"), "hosts");
    let in_the_clear = json!({"secret": "s", "oauth": {"client_id": "c", "token_url": "http://id.example/token"}});
    assert_has(acme.admin.put("/v1/credentials/x", in_the_clear).await.refused(422, "invalid_body"), "https://");
}

#[tokio::test]
async fn the_nearest_scope_that_the_actor_is_in_gives_the_secret() {
    let acme = Company::new().await;
    define(&acme, json!({"per": "scope", "secret": "planted-tenant"})).await;
    acme.apply(json!({"scopes": [{"name": "payables", "parent": "finance", "members": [{"who": "user:alice"}, {"who": "user:bob"}]}]})).await;
    let (sam, path, within) = (
        acme.appoint("sam", "finance", "admin").await,
        "/v1/scopes/finance/credentials/crm",
        json!({"scope": "payables"}),
    );
    assert_eq!(acme.alice.put(path, json!({"secret": "hers"})).await.status, 403);
    sam.put(path, json!({"secret": "planted-finance"})).await.ok();
    assert_eq!(sent(&acme, &acme.alice, within.clone()).await, "planted-finance");
    assert_eq!(sent(&acme, &acme.alice, json!({})).await, "planted-tenant");
    assert_eq!(sent(&acme, &acme.person("bob"), within.clone()).await, "planted-tenant");
    let shared = with(within.clone(), json!({"audience": ["user:bob"]}));
    assert_eq!(sent(&acme, &acme.alice, shared).await, "planted-tenant");
    assert_has(&acme.audit("action=tool.result").await[0]["sources"], "scope:finance");
    sam.delete(path).await.ok();
    assert_eq!(sent(&acme, &acme.alice, within).await, "planted-tenant");
    acme.assert_nowhere("planted-").await;
}

#[tokio::test]
async fn a_users_secret_is_theirs_alone_and_goes_when_its_terms_change() {
    let acme = Company::new().await;
    let (alice, bob) = (&acme.alice, acme.person("bob"));
    define(&acme, json!({"per": "user"})).await;
    alice.put("/v1/connections/crm", json!({"secret": "planted-alice"})).await.ok();
    assert_eq!(sent(&acme, alice, json!({})).await, "planted-alice");
    assert_has(sent(&acme, &bob, json!({})).await, "has not connected it");

    assert_has(sent(&acme, alice, json!({"audience": ["user:bob"]})).await, "not one person's alone");

    define(&acme, json!({"per": "user", "hosts": [acme.host(), "elsewhere.example"]})).await;
    assert_eq!(alice.items("/v1/connections").await[0]["connected_at"], Value::Null);
    acme.assert_nowhere("planted-").await;
}

#[tokio::test]
async fn client_credentials_get_one_token_for_all_and_another_after_a_401() {
    let acme = Company::new().await;
    define(&acme, json!({"secret": "client-secret-1", "oauth": provider(&acme, 3600)})).await;
    futures_util::future::join_all((0..4).map(|_| acme.alice.ask("call lookup"))).await;
    assert!(
        acme.calls("lookup").iter().all(|seen| seen.headers["authorization"] == "Bearer access-1")
            && acme.calls("lookup").len() == 4
    );
    assert_eq!(
        each(&acme.calls("token").iter().map(|seen| json!(form(&seen.text))).collect::<Vec<_>>(), "/scope"),
        json!(["read write"])
    );
    acme.outside.tool("lookup", |_| Answer::text(401, ""));
    assert_has(&acme.alice.result("lookup", json!({})).await["text"], "call once more");
    assert_eq!(sent(&acme, &acme.alice, json!({})).await, "access-2");
    for secret in ["access-1", "client-secret-1"] {
        acme.assert_nowhere(secret).await;
    }
}

#[tokio::test]
async fn a_user_connects_by_oauth_and_each_refresh_token_is_spent_once() {
    let acme = Company::new().await;
    let client = with(provider(&acme, 0), json!({"authorize_url": "https://idp.example/authorize"}));
    define(&acme, json!({"secret": "client-secret-1", "oauth": client})).await;
    let refusal = acme.alice.put("/v1/connections/crm", json!({"code": "stale"})).await;
    assert_has(refusal.refused(422, "not_connected"), "invalid_grant");

    // The test is the browser, and the provider's page.
    let mut connect = start(&acme.alice, &["connections", "add", "crm", "--port", "0"]);
    let mut said = BufReader::new(connect.stderr.take().unwrap()).lines();
    let asked = form(said.next_line().await.unwrap().unwrap().split_once('?').unwrap().1);
    Client::new(&asked["redirect_uri"], "").get(&format!("?code=good&state={}", asked["state"])).await;
    assert_eq!(said.next_line().await.unwrap().unwrap(), "crm is connected.");
    let verifier = &form(&acme.calls("token")[1].text)["code_verifier"];
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, verifier.as_bytes());
    assert_eq!(base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(digest), asked["code_challenge"]);

    futures_util::future::join_all((0..4).map(|_| acme.alice.ask("call lookup"))).await;
    assert_eq!((acme.calls("lookup").len(), sent(&acme, &acme.alice, json!({})).await), (4, "access-6".into()));
    provider(&acme, 0);
    assert_has(sent(&acme, &acme.alice, json!({})).await, "connect again");
    assert_eq!(acme.alice.items("/v1/connections").await[0]["connected_at"], Value::Null);
    for secret in ["access-1", "access-2", "refresh-"] {
        acme.assert_nowhere(secret).await;
    }
}

#[tokio::test]
async fn after_a_reseal_every_secret_opens_without_the_old_key() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    define(&acme, json!({"per": "scope", "secret": "planted-tenant"})).await;
    acme.admin.put("/v1/scopes/finance/credentials/crm", json!({"secret": "planted-finance"})).await.ok();
    crate::webhooks::delivered(&acme).await;
    acme.admin.put("/v1/event-sources/airline", json!({})).await.ok();
    let database = &mut stack.superuser().await;
    let sealed = "SELECT table_name::text FROM information_schema.columns WHERE column_name = 'sealed' AND table_schema = 'public' ORDER BY 1";
    let tables: Vec<String> = sqlx::query_scalar(sealed).fetch_all(&mut *database).await.unwrap();
    assert_eq!(tables, ["credentials", "event_sources", "held_secrets", "signing_keys", "webhooks"]);

    sqlx::raw_sql("ALTER ROLE remit_owner PASSWORD 'owner'").execute(database).await.unwrap();
    let (worker, new) = (stack.settings("worker"), BASE64_STANDARD.encode(rand::random::<[u8; 32]>()));
    let owner = crate::settings::changed(&worker["REMIT_DATABASE_URL"], |url| {
        _ = (url.set_username("remit_owner"), url.set_password(Some("owner")))
    });
    let reseal = async |keys: &str| {
        finish(
            command(&acme.admin, &["reseal"])
                .env("REMIT_DATABASE_URL", &owner)
                .env("REMIT_VAULT_KEY", keys)
                .spawn()
                .unwrap(),
        )
        .await
    };
    assert_has(reseal(&new).await.2, "5 secrets are left as they were");
    assert_has(reseal(&format!("{new},{}", worker["REMIT_VAULT_KEY"])).await.1, "5 secrets are sealed");
    assert_eq!(reseal(&new).await.0, 0);

    stack.signal("worker", Signal::STOP);
    let _worker = stack.spawn("worker", &[("REMIT_VAULT_KEY", &new)]);
    let secrets =
        [sent(&acme, &acme.alice, json!({})).await, sent(&acme, &acme.alice, json!({"scope": "finance"})).await];
    stack.signal("worker", Signal::CONT);
    assert_eq!(secrets, ["planted-tenant", "planted-finance"]);
}
