//! Apps that sign in with a secret, and act for people by exchanging their tokens.

use jsonwebtoken::get_current_timestamp;
use remit_domain::limits;
use reqwest::Method;

use crate::harness::*;

const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const SECRETS: &str = "/v1/principals/app:desk/secrets";

async fn token_request(secret: &Value, form: &[(&str, &str)]) -> Response {
    let request = Client::shared("").request(Method::POST, "/oauth/token");
    Response::of(request.basic_auth(text(&secret["client_id"]), secret["client_secret"].as_str()).form(form)).await
}

async fn sign_in(secret: &Value) -> Response {
    token_request(secret, &[("grant_type", "client_credentials")]).await
}

async fn exchange(secret: &Value, token: &str) -> Response {
    let kind = "urn:ietf:params:oauth:token-type:jwt";
    token_request(secret, &[("grant_type", EXCHANGE), ("subject_token", token), ("subject_token_type", kind)]).await
}

fn holder(answer: Response) -> Client {
    Client::shared(text(&answer.ok()["access_token"]))
}

#[track_caller]
fn oauth_error(answer: Response, status: u16, error: &str) -> String {
    assert_eq!((answer.status, answer.body["error"].as_str()), (status, Some(error)), "{}", answer.body);
    text(&answer.body["error_description"]).into()
}

#[tokio::test]
async fn a_secret_is_shown_once_stored_as_a_hash_and_gets_its_app_a_token() {
    let acme = Company::new().await;
    acme.add_policy(r#"forbid (principal in Group::"interns", action, resource);"#).await;
    let secret = acme.admin.post_once(SECRETS, "k", json!({})).await.ok();
    let repeat = acme.admin.post_once(SECRETS, "k", json!({})).await.ok();
    assert_eq!((&repeat["id"], repeat.get("client_secret")), (&secret["id"], None));

    let answer = sign_in(&secret).await;
    assert_eq!(answer.body["expires_in"], limits::TOKEN_SECONDS);
    assert_eq!(answer.headers["cache-control"], "no-store");
    let app = holder(answer);
    assert_eq!(app.get("/v1/me").await.ok()["name"], "app:desk");
    assert_eq!(each(&app.entries_of(&app.ask("call lookup").await, "tool_result").await, "/outcome"), json!(["ok"]));
    holder(sign_in(&with(secret.clone(), json!({"client_id": "app:desk"}))).await);
    let listed = acme.admin.items(SECRETS).await;
    assert!(listed[0]["last_used"].is_string());

    let rows = "SELECT (SELECT json_agg(s) FROM client_secrets s)::text || (SELECT json_agg(t) FROM access_tokens t)";
    let rows: String = sqlx::query_scalar(rows).fetch_one(&mut acme.stack.superuser().await).await.unwrap();
    for place in [rows, json!(listed).to_string(), json!(acme.audit("").await).to_string(), acme.stack.logs()] {
        assert_lacks(&place, text(&secret["client_secret"]));
        assert_lacks(&place, &app.token);
    }
    assert_eq!(each(&acme.audit("action=token.issue").await, "/actor"), json!(["app:desk", "app:desk"]));

    let lapse = "UPDATE access_tokens SET expires_at = expires_at - make_interval(secs => $2) WHERE tenant_id = $1";
    let lapse = sqlx::query(lapse).bind(acme.id).bind(f64::from(limits::TOKEN_SECONDS));
    lapse.execute(&mut acme.stack.superuser().await).await.unwrap();
    app.get("/v1/me").await.refused(401, "token_expired");
}

#[tokio::test]
async fn the_token_endpoint_refuses_in_oauths_words() {
    let acme = Company::new().await;
    let secret = acme.admin.post(SECRETS, json!({})).await.ok();
    let value = text(&secret["client_secret"]);
    let wrong = format!("{}{}", &value[..value.len() - 4], "AAAA");
    for change in [json!({"client_secret": wrong}), json!({"client_secret": "x"}), json!({"client_id": "app:other"})] {
        let answer = sign_in(&with(secret.clone(), change)).await;
        assert_has(answer.headers["www-authenticate"].to_str().unwrap(), "Basic");
        oauth_error(answer, 401, "invalid_client");
    }
    oauth_error(token_request(&secret, &[("grant_type", "password")]).await, 400, "unsupported_grant_type");
    let grant = ("grant_type", "client_credentials");
    for form in [&[][..], &[grant, grant], &[grant, ("client_secret", value)], &[("grant_type", EXCHANGE)]] {
        oauth_error(token_request(&secret, form).await, 400, "invalid_request");
    }
    assert_has(Client::shared(value).get("/v1/me").await.refused(401, "token_malformed"), "/oauth/token");
    Client::shared(&value.replace("secret", "token")).get("/v1/me").await.refused(401, "token_unknown");
    acme.admin.post("/v1/principals/user:alice/secrets", json!({})).await.refused(422, "invalid_body");
    acme.admin.post(SECRETS, json!({"expires": "2020-01-01"})).await.refused(422, "invalid_body");

    acme.admin.put("/v1/principals/app:desk", json!({"active": false})).await.ok();
    assert_has(oauth_error(sign_in(&secret).await, 401, "invalid_client"), "deactivated");
}

#[tokio::test]
async fn secrets_rotate_with_an_overlap_and_deleting_one_revokes_its_tokens() {
    let (acme, other) = (Company::new().await, Company::new().await);
    let old = acme.admin.post(SECRETS, json!({})).await.ok();
    let new = acme.admin.post(SECRETS, json!({"retire_others_in": 600})).await.ok();
    let during_overlap = sign_in(&old).await;
    assert!(during_overlap.body["expires_in"].as_u64() <= Some(600));
    let (by_old, by_new) = (holder(during_overlap), holder(sign_in(&new).await));

    let path = format!("{SECRETS}/{}", text(&old["id"]));
    other.admin.delete(&path).await.refused(404, "not_found");
    acme.admin.delete(&path).await.ok();
    by_old.get("/v1/me").await.refused(401, "token_revoked");
    oauth_error(sign_in(&old).await, 401, "invalid_client");
    by_new.get("/v1/me").await.ok();

    acme.admin.post("/v1/revocations", json!({"principal": "app:desk"})).await.ok();
    by_new.get("/v1/me").await.refused(401, "token_revoked");
    holder(sign_in(&new).await).get("/v1/me").await.ok();

    for _ in 1..limits::CLIENT_SECRETS {
        acme.admin.post(SECRETS, json!({})).await.ok();
    }
    acme.admin.post(SECRETS, json!({})).await.refused(409, "too_many");
    acme.admin.post(SECRETS, json!({"retire_others_in": 0})).await.ok();
    assert_has(oauth_error(sign_in(&new).await, 401, "invalid_client"), "expired");
}

#[tokio::test]
async fn an_exchanged_token_has_only_what_both_may_read_and_ends_with_the_one_given_for_it() {
    let (acme, other) = (Company::new().await, Company::new().await);
    let secret = acme.admin.post(SECRETS, json!({})).await.ok();
    acme.admin.put("/v1/scopes/finance/members/app:desk", json!({})).await.ok();
    let alice = acme.principal(&["user:alice", "--ttl", "300"]);
    let answer = exchange(&secret, &alice.token).await;
    assert!(answer.body["expires_in"].as_u64() <= Some(300));
    let desk = holder(answer);
    let me = desk.get("/v1/me").await.ok();
    assert_eq!((&me["name"], &me["via"]), (&json!("user:alice"), &json!("app:desk")));
    let verdicts = desk.entries_of(&desk.ask(r#"call payroll & pay {"amount":1}"#).await, "tool_call").await;
    assert_eq!(each(&verdicts, "/decision"), json!(["deny", "allow"]));

    let (operator, own) = (acme.stack.client(&["--operator"]), holder(sign_in(&secret).await));
    for (token, cause) in [
        (&other.alice.token, "not of the client's tenant"),
        (&operator.token, "not of the client's tenant"),
        (&desk.token, "acts with it already"),
        (&own.token, "client's own"),
        (&"a.b.c".into(), "well-formed"),
    ] {
        assert_has(oauth_error(exchange(&secret, token).await, 400, "invalid_request"), cause);
    }

    alice.post("/v1/revocations", json!({})).await.ok();
    desk.get("/v1/me").await.refused(401, "token_revoked");
    assert_has(oauth_error(exchange(&secret, &alice.token).await, 400, "invalid_request"), "revoked");
    for whose in ["user:bob", "app:desk"] {
        let desk = holder(exchange(&secret, &acme.person(whose.strip_prefix("user:").unwrap_or("fran")).token).await);
        acme.admin.post("/v1/revocations", json!({"principal": whose})).await.ok();
        desk.get("/v1/me").await.refused(401, "token_revoked");
    }
}

#[tokio::test]
async fn a_token_for_an_apps_own_audience_is_good_only_for_that_app_to_exchange() {
    let provider = Provider::unique();
    let for_desk = with(provider.trust("desk"), json!({"exchanged_by": "app:desk"}));
    create_tenant(json!([provider.trust("agents"), for_desk])).await.ok();
    let admin = Client::shared(&provider.token(json!({})));
    let desk = admin.post(SECRETS, json!({})).await.ok();
    let rival = admin.post("/v1/principals/app:rival/secrets", json!({})).await.ok();

    Client::shared(&provider.token(json!({"sub": "bob", "iat": 1, "groups": ["night"]}))).get("/v1/me").await.ok();
    let token = provider.token(json!({"aud": "desk", "sub": "bob", "iat": get_current_timestamp()}));
    assert_has(Client::shared(&token).get("/v1/me").await.refused(401, "token_untrusted"), "`app:desk` to exchange");
    for aud in [["desk", "agents"], ["agents", "desk"]] {
        Client::shared(&provider.token(json!({"aud": aud}))).get("/v1/me").await.refused(401, "token_untrusted");
    }
    oauth_error(exchange(&rival, &token).await, 400, "invalid_request");
    let me = holder(exchange(&desk, &token).await).get("/v1/me").await.ok();
    assert_eq!((&me["name"], &me["groups"]), (&json!("user:bob"), &json!(["night"])));
}
