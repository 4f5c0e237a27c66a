//! Tokens, roles and rate limits.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use reqwest::Method;

use crate::harness::*;

/// Each route that the running API describes: its method, a path to it, and its operation.
pub async fn routes(stack: &Stack) -> Vec<(Method, String, Value)> {
    let document = Client::new(&stack.url(), "").get("/openapi.json").await.ok();
    let operations = document["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object()
            .unwrap()
            .iter()
            .map(move |(method, operation)| (method.to_uppercase().parse().unwrap(), path.clone(), operation.clone()))
    });
    operations.collect()
}

/// Whether it is there for another protocol's clients.
pub fn is_foreign(operation: &Value) -> bool {
    ["a2a", "doors"].contains(&text(&operation["tags"][0]))
}

async fn trusted_provider() -> Provider {
    let provider = Provider::unique();
    create_tenant(json!([provider.trust("agents")])).await.ok();
    provider
}

async fn as_admin(token: &str) -> Response {
    Client::shared(token).get("/v1/credentials").await
}

#[tokio::test]
async fn every_route_that_is_not_declared_public_answers_401_without_a_token() {
    let (stack, mut public) = (Stack::shared(), Vec::new());
    let nobody = Client::new(&stack.url(), "");
    for (method, path, operation) in routes(&stack).await {
        let response = Response::of(nobody.request(method, &path.replace(['{', '}'], ""))).await;
        // These two take proofs of their own kind.
        if path == "/v1/callbacks" {
            response.refused(401, "token_invalid");
        } else if path.starts_with("/v1/events/") {
            response.refused(401, "signature_invalid");
        } else if operation["security"] == json!([]) {
            assert_ne!(response.status, 401, "{path}");
            public.push(path);
        } else {
            assert_eq!(response.status, 401, "{path}");
            assert_has(&response.body, "Send a token");
            assert_eq!(response.headers["www-authenticate"], "Bearer");
        }
    }
    public.sort();
    assert_eq!(
        public,
        [
            "/a2a/{tenant}/{agent}/.well-known/agent-card.json",
            "/docs",
            "/healthz",
            "/manifest.schema.json",
            "/oauth/token",
            "/openapi.json",
            "/readyz",
            "/v1/tenants/{name}/jwks.json",
            "/v1/tenants/{name}/login"
        ]
    );
}

#[tokio::test]
async fn g2_a_token_needs_the_right_audience_and_time() {
    let (provider, now) = (trusted_provider().await, get_current_timestamp());
    for accepted in [json!({}), json!({"aud": ["other", "agents"]}), json!({"iat": now + 5, "nbf": now + 5})] {
        as_admin(&provider.token(accepted)).await.ok();
    }
    for (changes, code, words) in [
        (json!({"exp": now - 2}), "token_expired", "expired"),
        (json!({"nbf": now + 3600}), "token_not_yet_valid", "not valid yet"),
        (json!({"aud": "account"}), "token_untrusted", "audience `account`"),
        (json!({"iss": "https://stranger.example"}), "token_untrusted", "issuer `https://stranger.example`"),
        (json!({"iss": "a\0b"}), "token_untrusted", "issuer"),
        (json!({"aud": null}), "token_claims", "`aud`"),
        (json!({"iss": null}), "token_claims", "`iss`"),
        (json!({"exp": null}), "token_claims", "`exp`"),
        (json!({"sub": null}), "token_claims", "`sub`"),
        (json!({"events": {"http://schemas.openid.net/event/backchannel-logout": {}}}), "token_claims", "`events`"),
        (json!({"sub": "x".repeat(remit_domain::limits::FOREIGN_NAME_BYTES + 1)}), "token_claims", "`sub`"),
        (json!({"groups": ["a\0b"]}), "token_claims", "`groups`"),
        (json!({"act": {"sub": "user:eve"}}), "token_claims", "`act`"),
    ] {
        assert_has(as_admin(&provider.token(changes)).await.refused(401, code), words);
    }
}

#[tokio::test]
async fn a_token_must_be_signed_by_a_key_of_its_own_issuer() {
    let (provider, mut other) = (trusted_provider().await, trusted_provider().await);
    other.key_id.clone_from(&provider.key_id);
    let claims = provider.claims(json!({}));
    as_admin(&provider.token(json!({}))).await.ok();

    let unsigned =
        format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(claims.to_string()));
    as_admin(&unsigned).await.refused(401, "token_unsigned");
    let public_key_as_secret =
        EncodingKey::from_secret(provider.trust("agents")["jwks"].to_string().as_bytes()).unwrap();
    as_admin(&jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &public_key_as_secret).unwrap())
        .await
        .refused(401, "token_algorithm");
    as_admin(&other.token(json!({"iss": provider.issuer}))).await.refused(401, "token_signature");
    as_admin(&other.token(json!({"iss": "urn:remit:dev", "aud": "urn:remit:operator"})))
        .await
        .refused(401, "token_signature");
    as_admin("not.a.token").await.refused(401, "token_malformed");
}

#[tokio::test]
async fn an_issuer_and_audience_name_one_tenant_and_a_name_has_one_owner() {
    let (first, second) = (trusted_provider().await, trusted_provider().await);
    create_tenant(json!([first.trust("agents")])).await.refused(409, "issuer_taken");
    create_tenant(json!([first.trust("shared"), second.trust("shared")])).await.ok();
    as_admin(&first.token(json!({"aud": ["agents", "shared"]}))).await.refused(401, "token_claims");
    as_admin(&first.token(json!({"aud": "shared"}))).await.ok();
    as_admin(&second.token(json!({"aud": "shared"}))).await.refused(401, "name_taken");

    let symmetric = with(first.trust("x"), json!({"jwks": {"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}}));
    assert_has(create_tenant(json!([symmetric])).await.refused(422, "invalid_body"), "public keys only");
    create_tenant(json!([with(first.trust("x"), json!({"issuer": "urn:remit:dev"}))]))
        .await
        .refused(422, "invalid_body");
}

#[tokio::test]
async fn operators_come_from_the_services_own_settings() {
    let (stack, provider) = (Stack::shared(), Provider::new("operations"));
    let keys = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&keys, provider.trust("")["jwks"].to_string()).unwrap();
    let settings = [
        ("REMIT_OPERATOR_ISSUER", provider.issuer.as_str()),
        ("REMIT_OPERATOR_AUDIENCE", "ops"),
        ("REMIT_OPERATOR_JWKS", keys.path().to_str().unwrap()),
    ];
    let (_replica, url) = stack.replica(&settings).await;
    let (token, tenant) =
        (provider.token(json!({"aud": "ops"})), json!({"name": "by-operations", "admins": ["user:ada"]}));
    Client::new(&stack.url(), &token).post("/v1/tenants", tenant.clone()).await.refused(401, "token_untrusted");
    Client::new(&url, &token).post("/v1/tenants", tenant).await.ok();
}

#[tokio::test]
async fn each_role_reaches_its_own_routes_only() {
    let acme = Company::new().await;
    acme.apply(json!({"provisioners": ["app:idp"]})).await;
    let callers = [
        ("operator", acme.stack.client(&["--operator"])),
        ("admin", acme.admin.clone()),
        ("auditor", acme.person("aud")),
        ("provisioner", acme.principal(&["app:idp"])),
        ("member", acme.alice.clone()),
        ("an app acting for the admin", acme.principal(&["user:ada", "--via", "app:desk"])),
    ];
    for (method, path, role) in [
        (Method::POST, "/v1/tenants", "operator"),
        (Method::GET, "/v1/tenants/x/issuers", "operator"),
        (Method::PUT, "/v1/tenants/x/issuers", "operator"),
        (Method::POST, "/v1/principals/app:x/secrets", "admin"),
        (Method::GET, "/v1/principals/app:x/secrets", "admin"),
        (Method::DELETE, "/v1/principals/app:x/secrets/x", "admin"),
        (Method::POST, "/v1/apply", "admin"),
        (Method::PUT, "/v1/credentials/x", "admin"),
        (Method::GET, "/v1/credentials", "admin"),
        (Method::DELETE, "/v1/credentials/x", "admin"),
        (Method::PUT, "/v1/principals/user:x", "admin"),
        (Method::GET, "/v1/readers", "admin"),
        (Method::GET, "/v1/audit/events", "auditor"),
    ] {
        for (who, caller) in &callers {
            let response = Response::of(caller.request(method.clone(), path)).await;
            let barred = response.body["detail"].as_str().is_some_and(|detail| detail.starts_with("This route is for"));
            assert_eq!(barred, *who != role, "{who}: {method} {path}: {}", response.body);
            assert!(!barred || response.status == if method == Method::GET { 404 } else { 403 });
        }
    }
}

#[tokio::test]
async fn groups_come_from_the_newest_token_and_lapse() {
    let provider = Provider::unique();
    let body = json!({"name": format!("t{:08x}", rand::random::<u32>()), "admins": ["group:admins"], "issuers": [provider.trust("agents")]});
    let tenant = Stack::shared().client(&["--operator"]).post("/v1/tenants", body).await.ok();
    let older = provider.token(json!({"iat": get_current_timestamp() - 100, "groups": ["admins"]}));
    as_admin(&older).await.ok();
    let hours = sqlx::query_scalar(
        "SELECT round(extract(epoch FROM groups_until - now()) / 3600)::int FROM principals WHERE tenant_id = $1",
    );
    let hours: i32 =
        hours.bind(uuid_of(&tenant["id"])).fetch_one(&mut Stack::shared().superuser().await).await.unwrap();
    assert_eq!(hours.cast_unsigned(), remit_domain::limits::GROUPS_HOURS);
    as_admin(&provider.token(json!({"iat": get_current_timestamp()}))).await.refused(404, "not_found");
    as_admin(&older).await.refused(404, "not_found");
}

#[tokio::test]
async fn rate_limits_are_per_principal_and_per_tenant_and_shared_by_replicas() {
    let (acme, other) = (Company::new().await, Company::new().await);
    let limits = [("REMIT_PRINCIPAL_RATE", "2"), ("REMIT_TENANT_RATE", "5")];
    let replicas = [acme.stack.replica(&limits).await, acme.stack.replica(&limits).await];
    let burst = async |people: &[Client]| {
        let clients: Vec<Client> = people
            .iter()
            .zip(replicas.iter().cycle())
            .map(|(person, (_, url))| Client::new(url, &person.token))
            .collect();
        let answers = join_all(clients.iter().map(|client| client.get("/v1/approvals"))).await;
        answers.into_iter().filter(|answer| answer.status != 200).collect::<Vec<_>>()
    };
    // Each replica alone would let these four through.
    let refused = eventually("a principal is refused", async || burst(&vec![acme.person("bob"); 4]).await.pop()).await;
    assert_has(refused.refused(429, "rate_limited"), "The principal's limit is 2");
    assert_eq!(refused.headers["retry-after"], "1");

    let crowd: Vec<Client> = (0..10).map(|number| acme.person(&format!("p{number}"))).collect();
    let is_tenants = |answer: &Response| answer.refused(429, "rate_limited").contains("The tenant's limit is 5");
    until("the tenant is refused", async || burst(&crowd).await.iter().any(is_tenants)).await;
    let (victim, stolen) = (other.person("eve"), other.principal(&["user:eve", "--ttl", "999"]));
    stolen.post("/v1/revocations", json!({})).await.ok();
    assert_eq!(burst(&vec![stolen.clone(); 2]).await.len(), 2);
    burst(&vec![stolen; 20]).await.iter().for_each(|answer| drop(answer.refused(401, "token_revoked")));
    until("its owner is let in", async || burst(std::slice::from_ref(&victim)).await.is_empty()).await;
    assert!(burst(&[other.person("bob")]).await.is_empty());
    until("the allowance comes back", async || burst(&[acme.person("bob")]).await.is_empty()).await;
}
