//! Bundles, checkpoints and keys, and what a superuser cannot do unnoticed.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::harness::*;

/// An auditor with a key, who keeps what they export.
pub struct Outsider {
    auditor: Client,
    pub key: String,
    folder: tempfile::TempDir,
}

impl Outsider {
    pub async fn of(acme: &Company) -> Self {
        acme.audit_settled().await;
        let auditor = acme.person("aud");
        Self { key: remit(&auditor, &["audit", "key"], "").await.1, auditor, folder: tempfile::tempdir().unwrap() }
    }

    pub async fn export(&self, options: &[&str]) -> String {
        let file = self.keep("bundle", "");
        let (code, _, error) =
            remit(&self.auditor, &[&["audit", "export", "--out", &file], options].concat(), "").await;
        assert_eq!(code, 0, "{error}");
        std::fs::read_to_string(file).unwrap()
    }

    fn keep(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.folder.path().join(name), content).unwrap();
        self.folder.path().join(name).display().to_string()
    }

    /// What it has proved, or the fault. It is given no server.
    pub async fn verify(&self, bundle: impl AsRef<[u8]>, options: &[&str]) -> Result<String, String> {
        let file = self.keep("given", bundle);
        match remit(&Client::new("", ""), &[&["audit", "verify", &file, "--key", &self.key], options].concat(), "")
            .await
        {
            (0, proved, _) => Ok(proved),
            (1, _, fault) => Err(fault),
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn a_bundle_verifies_however_it_was_saved_and_any_change_is_named() {
    let (acme, other) = (Company::new().await, Company::new().await);
    acme.alice.ask("call lookup").await;
    let outsider = Outsider::of(&acme).await;
    let bundle = outsider.export(&[]).await;
    for saved in [bundle.clone(), format!("\u{feff}{}\r\n", bundle.replace('\n', "\r\n")), bundle.trim_end().into()] {
        assert_has(outsider.verify(saved, &[]).await.unwrap(), &format!("Verified {} of", bundle.lines().count() - 1));
    }
    let lines: Vec<&str> = bundle.split_inclusive('\n').collect();
    let utf16: Vec<u8> = format!("\u{feff}{bundle}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spoiled: [(Vec<u8>, &str); 11] = [
        (lines[..5].concat().into(), "cut short: records 4 to"),
        (bundle[..bundle.len() - 40].into(), &format!("line {}: it is not a record", lines.len())),
        ([&lines[..3], &lines[4..]].concat().concat().into(), "line 4: record 2 is missing"),
        (
            [&[lines[0], lines[2], lines[1]], &lines[3..]].concat().concat().into(),
            "line 2: record 0 is missing or out of order",
        ),
        (format!("{bundle}{}", lines[1]).into(), "goes on after its last record"),
        (bundle.replacen(r#""decision":"allow""#, r#""decision":"deny""#, 1).into(), "its `event` is not its leaf's"),
        (bundle.replacen(r#""leaf":"2"#, r#""leaf":"1"#, 1).into(), "line 2: record 0 has been edited"),
        (
            Outsider::of(&other).await.export(&[]).await.into(),
            "line 1: the checkpoint does not verify: it is not signed by the given key",
        ),
        (Vec::new(), "the file is empty"),
        (vec![0xc3; 7 << 20], "longer than any record"),
        (utf16, "UTF-16"),
    ];
    for (bytes, fault) in spoiled {
        assert_has(outsider.verify(bytes, &[]).await.unwrap_err(), fault);
    }
}

#[tokio::test]
async fn a_bundle_for_a_period_has_all_that_was_logged_in_it_and_one_neighbour_on_each_side() {
    let acme = Company::new().await;
    let mut times = Vec::new();
    for _ in 0..2 {
        acme.audit_settled().await;
        times.push(in_seconds(0));
        acme.alice.ask("call lookup").await;
    }
    let (outsider, log) = (Outsider::of(&acme).await, acme.logged("").await);
    let inside: Vec<u64> = (0..)
        .zip(&log)
        .filter(|(_, event)| (&*times[0]..&*times[1]).contains(&text(&event["logged_at"])))
        .map(|(index, _)| index)
        .collect();
    let bundle = outsider.export(&["--since", &times[0], "--until", &times[1]]).await;
    let lines: Vec<Value> = bundle.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(each(&lines[1..], "/index"), (inside[0] - 1..=inside[inside.len() - 1] + 1).collect::<Value>());
    assert_has(
        outsider.verify(&bundle, &[]).await.unwrap(),
        &format!("Nothing that was logged from {} until {}", times[0], times[1]),
    );
    assert_has(
        outsider.verify(bundle.replacen(&times[0], &times[1], 1), &[]).await.unwrap_err(),
        "not the one that was signed",
    );

    for period in [
        &["--since", "2020-03-01", "--until", "2020-04-01"][..],
        &["--since", "2999-01-01"],
        &["--until", "2999-01-01"],
    ] {
        assert_lacks(outsider.verify(outsider.export(period).await, &[]).await.unwrap(), "2999");
    }
    assert_has(
        acme.person("aud").get("/v1/audit/export?tool=lookup").await.refused(400, "invalid_query"),
        "leaves nothing out",
    );
}

#[tokio::test]
async fn a_superuser_who_edits_or_deletes_a_record_or_the_journal_is_found_out() {
    let stack = Stack::private(1, &[]);
    let edit = "UPDATE audit.records SET record = overlay(record PLACING 'T' FROM position('tenant.create' IN record)) WHERE tenant_id = $T AND index = 0";
    let rehash = format!(
        "{edit}; UPDATE audit.records SET hashes = sha256('\\x00' || convert_to(to_char(logged_at AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\" ')
            || replace(encode(record, 'base64'), E'\\n', ''), 'UTF8')) WHERE tenant_id = $T AND index = 0"
    );
    for (statements, found, in_bundle) in [
        (edit, "record_edited: Record 0", Some("line 2: record 0 has been edited")),
        (
            &rehash,
            "tree_altered: The tree does not match records 0 to 1",
            Some("do not add up to the signed checkpoint"),
        ),
        (
            "DELETE FROM audit.records WHERE tenant_id = $T AND index = 5",
            "record_missing: The log lacks record 5",
            Some("record 5 is missing"),
        ),
        ("DELETE FROM audit.records WHERE tenant_id = $T AND index >= 20", "The log lacks records 20 to", Some("20")),
        ("DELETE FROM audit.postings WHERE tenant_id = $T AND field = 'tool'", "index_altered", None),
        (
            "UPDATE payloads SET body = '' WHERE tenant_id = $T AND seq = 1",
            "payload_altered: The content of entry 1",
            None,
        ),
        (
            "INSERT INTO audit.postings SELECT tenant_id, 'decision', 'deny', block, members, earliest, latest FROM audit.postings WHERE tenant_id = $T AND field = 'tool'",
            "index_altered",
            None,
        ),
        ("UPDATE entries SET sources = '{scope:org}' WHERE tenant_id = $T AND seq = 1", "has with another label", None),
        (
            "DELETE FROM audit.records WHERE tenant_id = $T; DELETE FROM audit.logs WHERE tenant_id = $T; DELETE FROM audit.postings WHERE tenant_id = $T",
            "started afresh",
            None,
        ),
        ("DELETE FROM entries WHERE tenant_id = $T AND seq = 5", "entry_missing", None),
    ] {
        let acme = Company::on(&stack).await;
        acme.alice.ask("call lookup").await;
        let outsider = Outsider::of(&acme).await;
        assert_eq!(acme.check_log().await.0, 0);
        acme.audit_settled().await;
        stack.tamper(&statements.replace("$T", &format!("'{}'", acme.id))).await;
        let (code, faults) = acme.check_log().await;
        assert_eq!(code, 1, "{statements}");
        assert_has(faults, found);
        let verified = outsider.verify(outsider.export(&[]).await, &[]).await;
        assert!(
            in_bundle.map_or(verified.is_ok(), |fault| verified.as_ref().is_err_and(|said| said.contains(fault))),
            "{verified:?}"
        );
    }
}

#[tokio::test]
async fn a_log_that_is_put_back_to_an_earlier_signed_state_is_found_out_and_a_forged_head_is_never_signed() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    let outsider = Outsider::of(&acme).await;
    acme.audit_settled().await;
    stack.tamper("CREATE TABLE public.saved AS SELECT * FROM audit.logs").await;
    acme.alice.ask("call lookup").await;
    acme.audit_settled().await;
    let earlier = outsider
        .keep("checkpoint", remit(&outsider.auditor, &["audit", "checkpoint"], "").await.1.replace('\n', "\r\n"));
    let since_then = async || {
        remit(&outsider.auditor, &["audit", "checkpoint", "--since", &earlier, "--key", &outsider.key], "").await
    };
    acme.audit_settled().await;
    assert_eq!(since_then().await.0, 0);
    assert_has(outsider.verify(outsider.export(&[]).await, &["--since", &earlier]).await.unwrap(), "has only grown");

    acme.audit_settled().await;
    stack.tamper("DELETE FROM audit.records WHERE index >= (SELECT size FROM saved); DELETE FROM audit.logs; INSERT INTO audit.logs TABLE saved").await;
    assert_has(
        outsider.verify(outsider.export(&[]).await, &["--since", &earlier]).await.unwrap_err(),
        "the log has shrunk",
    );
    assert_has(acme.check_log().await.1, "not_logged: Entry 1 of");
    acme.alice.ask("call lookup\ncall lookup").await;
    acme.audit_settled().await;
    assert_has(
        outsider.verify(outsider.export(&[]).await, &["--since", &earlier]).await.unwrap_err(),
        "the log has been rewritten",
    );
    assert_has(since_then().await.2, "the log has been rewritten");

    acme.audit_settled().await;
    stack.tamper("UPDATE audit.logs SET size = 1, peaks = (SELECT hashes FROM audit.records WHERE index = 0); DELETE FROM audit.records WHERE index > 0").await;
    outsider.auditor.get("/v1/audit/checkpoint").await.refused(409, "log_damaged");
    assert_has(acme.check_log().await.1, "head_altered");
    until("the service says so", async || stack.logs().contains("nothing is added to it")).await;
    assert_eq!(Company::on(&stack).await.audit("action=tenant.create").await.len(), 1);
}

#[tokio::test]
async fn a_key_is_rotated_through_a_time_in_which_both_sign_and_a_lost_one_leaves_a_mark() {
    let stack = Stack::private(1, &[]);
    let acme = Company::on(&stack).await;
    let old = Outsider::of(&acme).await;
    let before = old.keep("before", old.export(&[]).await);
    let (first, [second, third]) =
        (stack.settings("audit")["REMIT_AUDIT_KEYS"].clone(), [2, 3].map(|byte| BASE64_STANDARD.encode([byte; 32])));
    assert!(["api", "worker"].iter().all(|service| !stack.settings(service).values().any(|value| *value == first)));
    acme.audit_settled().await;
    // `remit dev` would restart its own audit service, so that one is left with no way to reach NATS: it is frozen, and NATS is new.
    stack.signal("audit", Signal::STOP);
    stack.signal("nats", Signal::KILL);
    let serve = async |keys: &str, options: &[&str], says: &str| {
        let mut command = std::process::Command::new(&*REMIT);
        command.args(["audit", "serve"]).args(options).envs(stack.settings("audit")).env("REMIT_AUDIT_KEYS", keys);
        let service = Process::of(command);
        until("the service has looked at the logs", async || service.log().contains(says)).await;
        until("it answers", async || old.auditor.get("/readyz").await.body["status"] == "ready").await;
        service
    };

    let both = serve(&format!("{second},{first}"), &[], "every log is signed with the newest key").await;
    let (new, bundle) = (Outsider::of(&acme).await, old.export(&[]).await);
    assert!(new.key != old.key && old.verify(&bundle, &[]).await.is_ok() && new.verify(&bundle, &[]).await.is_ok());
    drop(both);

    let only_new = serve(&second, &[], "every log is signed with the newest key").await;
    let bundle = new.export(&[]).await;
    assert_has(old.verify(&bundle, &[]).await.unwrap_err(), "not signed by the given key");
    assert_has(
        new.verify(&bundle, &["--key", &old.keep("key", &old.key), "--since", &before]).await.unwrap(),
        "has only grown",
    );
    drop(only_new);

    drop(serve(&third, &[], "its key is not in REMIT_AUDIT_KEYS").await);
    let _adopting = serve(&third, &["--adopt-logs"], "every log is signed with the newest key").await;
    assert_eq!(acme.audit("action=log.adopt").await.len(), 1);
    stack.signal("audit", Signal::KILL);
}
