//! The hosts that a model chooses: connections from the sandbox, and `web_fetch`.

use remit_domain::limits;
use remit_scripted::Outside;

use crate::harness::*;

async fn allow(acme: &Company, scope: &str, hosts: &[&str]) {
    acme.apply(json!({"scopes": [{"name": scope, "settings": {"hosts": hosts}}]})).await;
}

/// The scripted servers are on loopback, which a sandbox's `no_proxy` would keep from the proxy.
fn curl(url: &str) -> (&'static str, Value) {
    sh(&format!("curl -sSf --noproxy '' {url}"))
}

#[tokio::test]
async fn a_sandbox_reaches_only_listed_hosts_and_each_connection_is_gated_and_audited() {
    let (acme, other) = (Company::new().await.with_sandbox().await, Outside::start(0).unwrap());
    let lookup = format!("{}/tools/lookup", acme.outside.url());
    assert_eq!(acme.alice.result("shell", curl(&lookup).1).await["outcome"], "error");

    allow(&acme, "org", &[acme.host()]).await;
    let command = format!(
        "curl -sS --noproxy '' {lookup}; curl -sSp --noproxy '' {lookup}; curl -sS --noproxy '' {}",
        other.url()
    );
    let run = acme.alice.ask(&script(&[sh(&command)])).await;
    assert_eq!((acme.calls("lookup").len(), other.seen().len()), (2, 0));
    assert_has(&run["output"], "not among the scope's `hosts`");
    let (events, target) = (acme.audited(&run, "sandbox.connect").await, format!("host:{}", acme.host()));
    assert_eq!(
        [each(&events, "/decision"), each(&events, "/target")],
        [json!(["allow", "allow", "deny"]), json!([target, target, null])]
    );
    assert_eq!(acme.alice.entries_of(&run, "connection").await[2]["to"], other.url().trim_start_matches("http://"));
    assert_eq!(acme.check_log().await.0, 0);

    // What came from the network is untrusted, and so is the workspace from then on.
    assert_eq!(acme.alice.run(text(&run["session"]), &script(&[curl(&lookup)])).await["status"], "waiting");
    let unknown = format!("python3 -c 'import urllib.request as r; r.urlopen(\"{lookup}\")'");
    assert_eq!(acme.alice.result("shell", sh(&unknown).1).await["outcome"], "error");
    assert_eq!(acme.calls("lookup").len(), 2);
}

#[tokio::test]
async fn a_change_of_the_list_reaches_a_command_that_is_running() {
    let acme = Company::new().await.with_sandbox().await;
    allow(&acme, "org", &[acme.host()]).await;
    let (latch, url) = (acme.hold("mail"), acme.outside.url());
    let command = format!("curl -s --noproxy '' {url}/tools/mail; curl -s --noproxy '' {url}/tools/lookup");
    let run = acme.alice.start(&acme.alice.session().await, &script(&[sh(&command)])).await;
    acme.called("mail", 1).await;
    allow(&acme, "org", &[]).await;
    latch.open();
    assert_has(&acme.alice.settled(&run).await["output"], "done at last");
    assert_eq!(acme.calls("lookup").len(), 0);
}

#[tokio::test]
async fn a_scopes_content_leaves_a_sandbox_only_by_a_release() {
    let acme = Company::new().await.with_sandbox().await;
    allow(&acme, "org", &[acme.host()]).await;
    let run = acme
        .alice
        .ask(&script(&[
            ("payroll", json!({})),
            sh("touch fine"),
            curl(&format!("{}/tools/lookup", acme.outside.url())),
        ]))
        .await;
    assert_eq!((text(&run["status"]), acme.calls("lookup").len()), ("waiting", 0));
    acme.person("hana").decide(&acme.card(&acme.person("hana")).await, "approve").await.ok();
    acme.called("lookup", 1).await;
}

#[tokio::test]
async fn a_command_has_a_bounded_number_of_connections_and_a_list_of_hosts() {
    let acme = Company::new().await.with_sandbox().await;
    let command = format!(
        "curl -s --noproxy '' -H 'Connection: close' '{}/[0-{}]' | tail -c 200",
        acme.outside.url(),
        limits::CONNECTIONS
    );
    assert_has(
        &acme.alice.result("shell", sh(&command).1).await["text"],
        &format!("limit of {} connections", limits::CONNECTIONS),
    );
    let hosts = Vec::from_iter((0..=limits::HOSTS).map(|number| format!("h{number}.example")));
    assert_has(
        acme.admin.post("/v1/apply", json!({"scopes": [{"name": "org", "settings": {"hosts": hosts}}]})).await.body,
        "up to",
    );
}

#[tokio::test]
async fn web_fetch_reads_a_listed_page_as_untrusted_text_and_follows_no_redirect_elsewhere() {
    let (acme, other) = (Company::new().await.with_sandbox().await, Outside::start(0).unwrap());
    let fetch = async |path: &str| {
        acme.alice.result("web_fetch", json!({"url": format!("{}{path}", acme.outside.url())})).await["text"].take()
    };
    let elsewhere = other.url().to_owned();
    acme.outside.page("/page", |_| {
        Answer::text(200, &b"<script>x()</script><h1>Caf\xe9</h1>"[..])
            .header("content-type", "text/html; charset=latin1")
    });
    acme.outside.page("/near", |_| Answer::text(302, "").header("location", "/page"));
    acme.outside.page("/far", move |_| Answer::text(302, "").header("location", &elsewhere));
    // A lower scope cannot list what `org` does not.
    allow(&acme, "finance", &[acme.host()]).await;
    let session = acme.alice.session_of(json!({"agent": "clerk", "scope": "finance"})).await;
    assert_has(
        &acme.alice.results(&session, &[("web_fetch", json!({"url": acme.outside.url()}))]).await[0]["text"],
        "None is",
    );

    allow(&acme, "org", &[&format!("*:{}", acme.host().split_once(':').unwrap().1)]).await;
    assert_has(fetch("/page").await, "not public");
    allow(&acme, "org", &[acme.host()]).await;
    assert_eq!(text(&fetch("/near").await).trim(), "# Café");
    assert_has(fetch("/far").await, "has moved");
    assert_eq!(other.seen().len(), 0);
    let page = ("web_fetch", json!({"url": format!("{}/page", acme.outside.url())}));
    assert_eq!(acme.alice.ask(&script(&[page.clone(), page])).await["status"], "waiting");
}
