//! `remit login`, against a scripted provider that does what a real one seldom does on demand; and what the console is
//! told for its own sign-in.

use std::{
    collections::VecDeque,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use jsonwebtoken::get_current_timestamp;
use remit_scripted::Outside;

use crate::harness::*;

struct Setting {
    server: Outside,
    provider: Provider,
    tenant: String,
    answers: Arc<Mutex<VecDeque<Value>>>,
    home: tempfile::TempDir,
}

impl Setting {
    async fn new() -> Self {
        let (server, mut provider) = (Outside::start(0).unwrap(), Provider::unique());
        let realm = format!("/{}", provider.key_id);
        provider.issuer = format!("{}{realm}", server.url());
        let at = |path: &str| format!("{}{path}", server.url());
        let metadata = json!({"issuer": provider.issuer, "device_authorization_endpoint": at("/device"),
            "token_endpoint": at("/token"), "revocation_endpoint": at("/revoke")});
        server.page(&format!("{realm}/.well-known/openid-configuration"), move |_| Answer::json(200, &metadata));
        let offer =
            json!({"device_code": "d", "user_code": "AB\u{1b}[2J", "verification_uri": at("/go"), "interval": 1});
        server.page("/device", move |_| Answer::json(200, &offer));
        server.page("/revoke", |_| Answer::text(200, ""));
        let answers = Arc::new(Mutex::new(VecDeque::<Value>::new()));
        let queue = answers.clone();
        server.page("/token", move |_| {
            let answer = queue.lock().unwrap().pop_front().unwrap_or(json!({"error": "invalid_grant"}));
            Answer::json(if answer["error"].is_null() { 200 } else { 400 }, &answer)
        });
        let login = json!({"login": {"client_id": "cli", "parameters": {"audience": "agents"}}});
        let tenant = create_tenant(json!([with(provider.trust("agents"), login)])).await.ok();
        Self { server, provider, tenant: text(&tenant["name"]).into(), answers, home: tempfile::tempdir().unwrap() }
    }

    fn answer(&self, answers: impl IntoIterator<Item = Value>) {
        self.answers.lock().unwrap().extend(answers);
    }

    async fn remit(&self, url: &str, arguments: &[&str]) -> (i32, String, String) {
        finish(command(&Client::new(url, ""), arguments).env("XDG_CONFIG_HOME", self.home.path()).spawn().unwrap())
            .await
    }

    fn requests(&self) -> String {
        self.server.seen().into_iter().map(|seen| seen.text + "\n").collect()
    }
}

#[tokio::test]
async fn a_login_is_kept_privately_renewed_sent_only_to_its_own_address_and_revoked_at_logout() {
    let (setting, url) = (Setting::new().await, Stack::shared().url());
    let short = setting.provider.token(json!({"exp": get_current_timestamp() + 50}));
    let long = setting.provider.token(json!({}));
    setting.answer([
        json!({"error": "authorization_pending"}),
        json!({"access_token": "opaque", "id_token": short, "refresh_token": "first"}),
        json!({"access_token": long, "refresh_token": "second"}),
    ]);
    let (code, _, said) = setting.remit(&url, &["login", &setting.tenant]).await;
    assert_eq!(code, 0, "{said}");
    assert_has(&said, "/go\nand confirm the code AB\\u{1b}[2J");
    assert_has(&said, "You are user:ada");
    assert_has(setting.requests(), "audience=agents&client_id=cli&scope=openid+offline_access");
    let file = setting.home.path().join("remit/logins.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let (one, two) = tokio::join!(setting.remit(&url, &["me"]), setting.remit(&url, &["me"]));
    assert!(one.1.contains("user:ada") && two.1.contains("user:ada"), "{one:?} {two:?}");
    assert_eq!(setting.requests().matches("grant_type=refresh_token").count(), 1);
    assert_has(setting.remit(setting.server.url(), &["me"]).await.2, "remit login");

    assert_eq!(setting.remit(&url, &["logout"]).await, (0, String::new(), String::new()));
    assert_has(setting.requests(), "token=second&client_id=cli");
    Client::shared(&long).get("/v1/me").await.refused(401, "token_revoked");
    assert_has(setting.remit(&url, &["me"]).await.2, "remit login");
}

#[tokio::test]
async fn a_login_that_fails_says_why_and_saves_nothing() {
    let (setting, url) = (Setting::new().await, Stack::shared().url());
    let forged = Provider::unique().token(json!({"iss": setting.provider.issuer}));
    for (answer, cause) in [
        (json!({"error": "access_denied", "error_description": "Not today."}), "access_denied Not today."),
        (json!({"access_token": setting.provider.token(json!({"aud": "mail"}))}), "no JWT for the audience `agents`"),
        (json!({"access_token": forged}), "Remit does not accept its token"),
    ] {
        setting.answer([answer]);
        let (code, _, said) = setting.remit(&url, &["login", &setting.tenant]).await;
        assert_eq!((code, setting.home.path().join("remit").exists()), (1, false));
        assert_has(said, cause);
    }
    assert_has(setting.remit(&url, &["login", "nobody"]).await.2, "No tenant `nobody`");
}

/// Where the console's page at this path may connect to.
async fn connect_src(path: &str) -> String {
    let page = Client::shared("").get(path).await;
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    policy.split("; ").find_map(|directive| directive.strip_prefix("connect-src ")).unwrap().into()
}

#[tokio::test]
async fn a_tenants_console_has_its_own_client_and_may_reach_only_its_own_issuer() {
    let own =
        json!({"client_id": "cli", "console_client_id": "web", "token_origin": "https://Tokens.example:8443/a?b"});
    for (login, client, further) in
        [(own, "web", " https://tokens.example:8443"), (json!({"client_id": "cli"}), "cli", "")]
    {
        let provider = Provider::unique();
        let issuers =
            json!([Provider::unique().trust("agents"), with(provider.trust("agents"), json!({"login": login}))]);
        let tenant = create_tenant(issuers).await.ok();
        let (name, allowed) = (text(&tenant["name"]), format!("'self' {}{further}", provider.issuer));
        let told = Client::shared("").get(&format!("/v1/tenants/{name}/login")).await.ok();
        assert_eq!([&told["client_id"], &told["console_client_id"]], ["cli", client]);
        for rest in ["", "/", "/sessions/a"] {
            assert_eq!(connect_src(&format!("/console/{name}{rest}")).await, allowed);
        }
    }
    for path in ["/", "/console/nobody/", "/console/%3B%20a/"] {
        assert_eq!(connect_src(path).await, "'self'");
    }
}

#[tokio::test]
async fn a_host_that_could_widen_the_consoles_policy_never_gets_into_it() {
    for origin in ["https://*.example", "https://a.example;sandbox", "https://a,b.example", "http://a.example", "*", ""]
    {
        let login = json!({"login": {"client_id": "cli", "token_origin": origin}});
        let refused = create_tenant(json!([with(Provider::unique().trust("agents"), login)])).await;
        assert_has(refused.refused(422, "invalid_body"), "token_origin");
    }
    let starred = Provider::new(&format!("*.{}", Provider::unique().key_id));
    let tenant =
        create_tenant(json!([with(starred.trust("agents"), json!({"login": {"client_id": "cli"}}))])).await.ok();
    assert_eq!(connect_src(&format!("/console/{}/", text(&tenant["name"]))).await, "'self'");
}
