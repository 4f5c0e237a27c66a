//! Start-up with production's settings: what is refused, and what is waited for.

use std::{collections::BTreeMap, fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Url;

use crate::harness::*;

/// The stack's servers, with new keys and nothing for development.
pub fn production(stack: &Stack, service: &str, changes: &[(&str, &str)]) -> BTreeMap<String, String> {
    let mut settings = stack.settings(service);
    settings.retain(|name, _| !name.starts_with("REMIT_DEV"));
    settings.insert("REMIT_LISTEN".into(), format!("127.0.0.1:{}", free_port()));
    for (_, key) in settings.iter_mut().filter(|(name, _)| name.contains("_KEY")) {
        *key = BASE64_STANDARD.encode(rand::random::<[u8; 32]>());
    }
    settings.extend(changes.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    settings.retain(|_, value| !value.is_empty());
    settings
}

fn start(service: &str, settings: &BTreeMap<String, String>) -> Process {
    let mut command = Command::new(&*REMIT);
    command.arg(service).envs(settings);
    Process::of(command)
}

async fn refusal(stack: &Stack, service: &str, changes: &[(&str, &str)]) -> String {
    let mut process = start(service, &production(stack, service, changes));
    until(&format!("{service} refuses {changes:?}"), async || process.has_ended()).await;
    assert!(!process.child.wait().unwrap().success());
    process.log()
}

pub fn changed(url: &str, change: impl FnOnce(&mut Url)) -> String {
    let mut url = url.parse().unwrap();
    change(&mut url);
    url.into()
}

#[tokio::test]
async fn a_wrong_setting_stops_start_up_and_names_itself() {
    let stack = Stack::shared();
    let (dev, taken) = (stack.settings("api"), stack.url().replace("http://", ""));
    let wrong_password = |name: &str| changed(&dev[name], |url| url.set_password(Some("hunter2")).unwrap());
    let serializable =
        format!("{}&options=-c%20default_transaction_isolation%3Dserializable", dev["REMIT_DATABASE_URL"]);
    let words = BASE64_STANDARD.encode("Please change me before go-live!");
    for (name, value, cause) in [
        ("REMIT_DATABASE_URL", "hunter2", "not a URL"),
        ("REMIT_DATABASE_URL", &wrong_password("REMIT_DATABASE_URL"), "password authentication failed"),
        ("REMIT_DATABASE_URL", &changed(&dev["REMIT_DATABASE_URL"], |url| url.set_path("nowhere")), "does not exist"),
        ("REMIT_DATABASE_URL", &dev["REMIT_DATABASE_URL"].replace("=disable", "=require"), "TLS failed"),
        ("REMIT_DATABASE_URL", &serializable, "`default_transaction_isolation` is `serializable`"),
        ("REMIT_DATABASE_CA_FILE", "Cargo.toml", "no PEM certificate"),
        ("REMIT_DATABASE_CONNECTIONS", "0", "not in 1..=1000"),
        ("REMIT_NATS_URL", "hunter2", "not a URL"),
        ("REMIT_NATS_URL", &wrong_password("REMIT_NATS_URL"), "uthorization"),
        ("REMIT_NATS_URL", &dev["REMIT_NATS_URL"].replace("nats:", "tls:"), "TLS failed"),
        ("REMIT_NATS_CREDS_FILE", "Cargo.toml", ""),
        ("REMIT_REDIS_URL", "hunter2", "URL"),
        ("REMIT_REDIS_URL", &wrong_password("REMIT_REDIS_URL"), "invalid username-password"),
        ("REMIT_REDIS_URL", &changed(&dev["REMIT_REDIS_URL"], |url| url.set_password(None).unwrap()), "uthentication"),
        ("REMIT_VAULT_KEY", "hunter2", "32 bytes in Base64"),
        ("REMIT_VAULT_KEY", &dev["REMIT_VAULT_KEY"], "for development only"),
        ("REMIT_VAULT_KEY", &words, "not random"),
        ("REMIT_VAULT_KEY", &BASE64_STANDARD.encode([255; 32]), "not random"),
        ("REMIT_VAULT_KEY_FILE", "Cargo.toml", "cannot be used with"),
        ("REMIT_DEV_JWKS", &dev["REMIT_DEV_JWKS"], "speaks for anyone"),
        ("REMIT_LISTEN", &taken, "cannot listen"),
        ("REMIT_MONITOR_LISTEN", &taken, "cannot listen"),
        ("REMIT_ALLOW_NETWORKS", "intranet", "invalid"),
        ("REMIT_LOG", "remit=loud", "level"),
        ("REMIT_LOG_FORMAT", "xml", "json"),
        ("REMIT_TRACE_RATIO", "50", "from 0 to 1"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318", "not a URL"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://user:hunter2@", "not a URL"),
        (
            "REMIT_DATABASE_URL",
            &(wrong_password("REMIT_DATABASE_URL") + "&sslpassword=hunter2"),
            "ignored: sslpassword",
        ),
        (
            "REMIT_DATABASE_URL",
            &(dev["REMIT_DATABASE_URL"].clone() + "&sslcert=hunter2"),
            "`sslcert` names does not exist",
        ),
        ("REMIT_TENANT_QUEU", "5", "Did you mean REMIT_TENANT_QUEUE?"),
    ] {
        let said = refusal(&stack, "api", &[(name, value)]).await;
        [name, cause].iter().for_each(|part| assert_has(&said, part));
        assert_lacks(said, "hunter2");
    }
    for (mount, cause) in [("opt", "whole path"), ("/", "secrets"), ("/etc/ssl", "secrets")] {
        assert_has(refusal(&stack, "worker", &[("REMIT_SANDBOX_MOUNTS", mount)]).await, cause);
    }
    let dev_key = &stack.settings("audit")["REMIT_AUDIT_KEYS"];
    assert_has(refusal(&stack, "audit", &[("REMIT_AUDIT_KEYS", dev_key)]).await, "for development only");
    assert_has(refusal(&stack, "worker", &[("REMIT_VAULT_KEY", "")]).await, "REMIT_VAULT_KEY_FILE");
    let said = refusal(&stack, "worker", &[("REMIT_VAULT_KEY", ""), ("REMIT_VAULT_KEY_FILE", "hunter2")]).await;
    assert_has(&said, "REMIT_VAULT_KEY_FILE: the file cannot be read");
    assert_lacks(said, "hunter2");
}

#[tokio::test]
async fn copies_that_nats_cannot_keep_stop_the_audit_service() {
    let (stack, store) = (Stack::private(0, &[]), tempfile::tempdir().unwrap());
    let server = which::which("nats-server").unwrap_or_else(|_| "/usr/sbin/nats-server".into());
    for (flags, replicas, cause) in [(&[][..], "1", "no JetStream"), (&["--jetstream"], "3", "REMIT_NATS_REPLICAS")] {
        let (port, mut nats) = (free_port().to_string(), Command::new(&server));
        nats.args(["--addr", "127.0.0.1", "--port", &port, "--store_dir"]).arg(store.path()).args(flags);
        let (_nats, url) = (Process::of(nats), format!("nats://127.0.0.1:{port}"));
        let changes = [("REMIT_NATS_URL", url.as_str()), ("REMIT_NATS_REPLICAS", replicas)];
        assert_has(refusal(&stack, "audit", &changes).await, cause);
    }
}

#[test]
fn help_shows_no_secret_that_was_given_in_place_of_its_file() {
    let files = ["REMIT_VAULT_KEY_FILE", "REMIT_NATS_CREDS_FILE", "REMIT_NATS_KEY_FILE"].map(|name| (name, "hunter2"));
    let help = Command::new(&*REMIT).args(["worker", "--help"]).envs(files).output().unwrap().stdout;
    assert_has(String::from_utf8_lossy(&help), "REMIT_VAULT_KEY_FILE");
    assert_lacks(String::from_utf8_lossy(&help), "hunter2");
}

#[tokio::test]
async fn a_role_that_could_see_past_a_tenant_is_refused() {
    let stack = Stack::private(0, &[]);
    let (database, own) = (&mut stack.superuser().await, &stack.settings("worker")["REMIT_DATABASE_URL"]);
    for (name, rights, cause) in [
        ("mighty", "SUPERUSER", "the role mighty is a superuser"),
        ("bypasser", "BYPASSRLS IN ROLE remit_worker", "has BYPASSRLS"),
        ("maker", "CREATEROLE IN ROLE remit_worker", "has CREATEROLE"),
        ("heir", "IN ROLE remit_worker, remit_owner", "is a member of remit_owner, which owns the tables"),
        ("reader", "IN ROLE remit_worker, pg_read_all_data", "pg_read_all_data"),
        ("double", "IN ROLE remit_worker, remit_audit", "remit_audit, which is another service's"),
        ("nobody", "", "the role nobody is not a member of remit_worker"),
    ] {
        let create = format!("CREATE ROLE {name} LOGIN PASSWORD 'secret' {rights}");
        sqlx::raw_sql(sqlx::AssertSqlSafe(create)).execute(&mut *database).await.unwrap();
        let url = changed(own, |url| _ = (url.set_username(name), url.set_password(Some("secret"))));
        assert_has(refusal(&stack, "worker", &[("REMIT_DATABASE_URL", &url)]).await, cause);
    }
    for service in ["api", "audit"] {
        let superuser = text(&stack.state()["database_url"]).to_owned();
        assert_has(refusal(&stack, service, &[("REMIT_DATABASE_URL", &superuser)]).await, "is a superuser");
    }
}

#[tokio::test]
async fn secrets_are_read_from_files_as_editors_save_them() {
    let (stack, folder) = (Stack::private(0, &[]), tempfile::tempdir().unwrap());
    let acme = Company::on(&stack).await;
    let mut settings = production(&stack, "worker", &[("REMIT_PORT", "tcp://10.0.0.1:80")]);
    // A password may be written with any of its letters percent-encoded.
    let encode = |url: &mut Url| {
        let password: String = url.password().unwrap().bytes().map(|byte| format!("%{byte:02X}")).collect();
        url.set_password(Some(&password)).unwrap();
    };
    settings.insert("REMIT_NATS_URL".into(), changed(&settings["REMIT_NATS_URL"], encode));
    for name in ["REMIT_DATABASE_URL", "REMIT_NATS_URL", "REMIT_VAULT_KEY"] {
        fs::write(folder.path().join(name), format!("\u{feff}{}\r\n", settings.remove(name).unwrap())).unwrap();
        settings.insert(format!("{name}_FILE"), folder.path().join(name).display().to_string());
    }
    let _worker = start("worker", &settings);
    let run = acme.alice.ask("call lookup").await;
    assert_eq!(acme.audited(&run, "tool.result").await.len(), 1);
}

#[tokio::test]
async fn a_server_that_is_down_at_start_up_is_waited_for_and_shows_in_readyz() {
    let stack = Stack::private(0, &[]);
    for service in ["api", "worker", "audit"] {
        let (settings, mut late, mut ports) = (stack.settings(service), Vec::new(), Vec::new());
        for name in ["REMIT_DATABASE_URL", "REMIT_NATS_URL", "REMIT_REDIS_URL"] {
            let Some(url) = settings.get(name) else { continue };
            let port = free_port();
            ports.push((port, url.parse::<Url>().unwrap().port().unwrap()));
            late.push((name, changed(url, |url| url.set_port(Some(port)).unwrap())));
        }
        let monitored = stack.monitored(service, &Vec::from_iter(late.iter().map(|(name, url)| (*name, url.as_str()))));
        let answer = monitored.until("unavailable").await;
        assert_eq!(
            (answer.status, &answer.body["postgres"], &answer.body["nats"]),
            (503, &json!(false), &json!(false))
        );
        forward(ports[0]).await;
        assert_eq!(monitored.until("degraded").await.status, 200);
        for port in &ports[1..] {
            forward(*port).await;
        }
        monitored.until("ready").await;
        assert_has(monitored.process.log(), "Postgres does not answer");
    }
}

async fn forward((from, to): (u16, u16)) {
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", from)).await.unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = tokio::net::TcpStream::connect(("127.0.0.1", to)).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
}

#[test]
fn the_manual_lists_every_setting_and_shells_complete_every_command() {
    let printed =
        |arguments: &[&str]| String::from_utf8(Command::new(&*REMIT).args(arguments).output().unwrap().stdout).unwrap();
    let help = [&["api", "--help"][..], &["worker", "--help"], &["audit", "serve", "--help"]].map(printed).concat();
    let names: Vec<&str> = help.split("[env: ").skip(1).filter_map(|rest| rest.split(['=', ']']).next()).collect();
    assert!(names.len() > 60);
    let manual = concat!(include_str!("../../docs/configuration.md"), include_str!("../../docs/telemetry.md"));
    for name in &names {
        let secret = name.strip_suffix("_FILE").filter(|secret| names.contains(secret));
        assert_has(manual, &format!("`{}`", secret.unwrap_or(name)));
    }
    for shell in ["bash", "zsh", "fish"] {
        ["doctor", "approvals", "lease-seconds"]
            .iter()
            .for_each(|word| assert_has(printed(&["completions", shell]), word));
    }
}
