//! What compliance asks of the log.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use remit_domain::{About, Action, AuditEvent, Timestamp, hex};
use remit_wire::SealedRecord;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;

async fn counts(acme: &Company, query: &str) -> Value {
    let rows = acme.person("aud").items(&format!("/v1/audit/counts?{query}")).await;
    rows.iter().map(|row| (text(&row["key"]).to_owned(), row["count"].clone())).collect()
}

#[tokio::test]
async fn events_are_filtered_and_counted_by_every_field() {
    let acme = Company::new().await;
    acme.outside.tool("lookup", |_| Answer::text(400, "no"));
    acme.alice.ask("call payroll\ncall lookup").await;
    acme.alice.share(&acme.alice.session().await, "user:bob").await.ok();
    let bob = acme.person("bob");
    bob.run(&bob.session_of(json!({"agent": "clerk", "scope": "personal:bob"})).await, "call payroll").await;
    for (filter, found) in [
        ("tool=payroll&action=tool.call", json!(["user:alice", "user:bob"])),
        ("decision=DENY", json!(["user:bob"])),
        ("outcome=error", json!(["user:alice"])),
        ("scope=personal:bob&action=run.end", json!(["user:bob"])),
        ("source=scope:hr&action=run.end&agent=clerk", json!(["user:alice"])),
        ("model=default&actor=user:bob&action=model.call", json!(["user:bob", "user:bob"])),
        ("target=user:bob&action=audience.add", json!(["user:alice"])),
        ("tool=lookup&actor=user:bob", json!([])),
    ] {
        assert_eq!(each(&acme.audit(filter).await, "/actor"), found, "{filter}");
    }
    assert_eq!(counts(&acme, "by=tool&limit=1").await, json!({"lookup": 2, "payroll": 3}));
    assert_eq!(counts(&acme, "by=actor&action=tool.call").await, json!({"user:alice": 2, "user:bob": 1}));
    assert_eq!(counts(&acme, "by=scope&action=run.end").await, json!({"org": 1, "personal:bob": 1}));
    assert_eq!(counts(&acme, "decision=allow").await, json!({"": 2}));
    for query in [
        "events?decision=denied",
        "events?source=hr",
        "events?since=2026-03-02&until=2026-03-01",
        "events?target=%00",
        "counts?by=colour",
        "proof",
        "feed?cursor=x",
    ] {
        acme.person("aud").get(&format!("/v1/audit/{query}")).await.refused(400, "invalid_query");
    }
}

#[tokio::test]
async fn pages_in_both_directions_and_counts_agree_with_a_plain_scan_across_many_blocks_of_late_records() {
    let acme = Company::new().await;
    let bus = remit_bus::Bus::connect(
        &remit_platform::Nats::at(&acme.stack.settings("api")["REMIT_NATS_URL"]),
        remit_platform::Service::Api,
    )
    .await
    .unwrap();
    let (sender, first) = (bus.audit_sender(), "2020-03-01".parse::<Timestamp>().unwrap());
    // One record a minute, in a scrambled order.
    let made: Vec<(Timestamp, &str, &str)> = (0..3000)
        .map(|n: u64| {
            (
                first + Duration::from_mins(n * 7 % 3000),
                ["a", "b", "c"][n as usize % 3],
                if n.is_multiple_of(1100) { "error" } else { "ok" },
            )
        })
        .collect();
    for (sent, part) in (1..).zip(made.chunks(750)) {
        for (time, target, outcome) in part {
            let about = About { outcome: Some(outcome), ..About::target(target.to_string()) };
            let event = AuditEvent { action: Action::HookResult, time: *time, actor: None, trace: None, about };
            sender
                .send(SealedRecord::new(acme.id.into(), remit_platform::clock::new_id(), &event, None))
                .await
                .unwrap();
        }
        until("they are logged", async || counts(&acme, "action=hook.result").await[""] == sent * 750).await;
    }
    for (since, until, target, outcome) in [
        (0, 3000, "b", "ok"),
        (100, 1500, "a", "ok"),
        (2999, 3000, "", ""),
        (0, 3000, "", "error"),
        (5, 2900, "c", "error"),
    ] {
        let period = first + Duration::from_mins(since)..first + Duration::from_mins(until);
        let is_match = |one: &&(Timestamp, &str, &str)| {
            period.contains(&one.0) && [one.1, ""].contains(&target) && [one.2, ""].contains(&outcome)
        };
        let mut expected: Vec<String> = made.iter().filter(is_match).map(|one| one.0.to_string()).collect();
        let filter = format!("since={}&until={}&target={target}&outcome={outcome}", period.start, period.end);
        let mut events = acme.logged(&format!("{filter}&limit=333")).await;
        let mut found: Vec<String> = events.iter().map(|event| text(&event["time"]).into()).collect();
        events.reverse();
        for limit in [333, if events.len() < 10 { 1 } else { 100 }] {
            let backwards = acme.logged(&format!("{filter}&limit={limit}&newest_first=true")).await;
            assert_eq!(each(&backwards, "/index"), each(&events, "/index"), "{filter}, by {limit}");
        }
        expected.sort();
        found.sort();
        assert_eq!((&counts(&acme, &filter).await[""], found), (&json!(expected.len()), expected), "{filter}");
    }
    let whole = acme.logged("newest_first=true&limit=256").await;
    assert_eq!(each(&whole, "/index"), (0..whole.len()).rev().collect::<Value>());
    let command = ["audit", "events", "--newest-first", "--outcome", "error", "--json"];
    let printed = remit(&acme.person("aud"), &command, "").await.1;
    assert!(printed.find(&made[2200].0.to_string()).unwrap() < printed.find(&made[0].0.to_string()).unwrap());
    assert_eq!(counts(&acme, "by=day&until=2020-03-03").await, json!({"2020-03-01": 1440, "2020-03-02": 1440}));
    let outsider = crate::proofs::Outsider::of(&acme).await;
    outsider.verify(outsider.export(&["--from", "1500"]).await, &[]).await.unwrap();
}

#[tokio::test]
async fn the_feed_has_a_lasting_cursor_and_the_tail_is_live_and_neither_feeds_itself() {
    let acme = Company::new().await;
    let auditor = acme.person("aud");
    let feed = async |query: String| {
        acme.audit_settled().await;
        auditor.get(&format!("/v1/audit/feed?{query}")).await.ok()
    };
    let mut page = feed("limit=7".into()).await;
    let mut all = Vec::new();
    while page["items"] != json!([]) {
        all.append(page["items"].as_array_mut().unwrap());
        page = feed(format!("limit=7&cursor={}", text(&page["next"]))).await;
    }
    assert_eq!(each(&all, "/index"), (0..all.len()).collect::<Value>());
    assert_eq!(
        (&feed("cursor=end".into()).await["next"], &all[all.len() - 1]["cause"]),
        (&page["next"], &json!("feed"))
    );
    auditor.get("/v1/audit/feed?cursor=99999").await.refused(409, "beyond_the_log");

    let mut tail = start(&auditor, &["audit", "tail", "--from", text(&page["next"]), "--action", "tool.call"]);
    let mut lines = BufReader::new(tail.stdout.take().unwrap()).lines();
    for tool in ["lookup", "payroll"] {
        acme.alice.ask(&format!("call {tool}")).await;
        assert_has(lines.next_line().await.unwrap().unwrap(), &format!("user:alice  tool.call  {tool}  allow"));
    }
}

#[tokio::test]
async fn lineage_has_every_session_model_tool_and_reader_that_a_source_reached() {
    let acme = Company::new().await;
    let (hana, auditor) = (acme.person("hana"), acme.person("aud"));
    let document = acme.alice.post_raw("/v1/documents?title=pay&scope=hr", "text").await.ok()["id"].take();
    let shared = acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:hana"]})).await;
    acme.alice
        .post(
            &format!("/v1/sessions/{shared}/runs?wait=60"),
            json!({"input": "call browse", "attachments": [document]}),
        )
        .await
        .ok();
    hana.decide(&acme.card(&hana).await, "approve").await.ok();
    let alone = acme.alice.ask("call lookup\ncall payroll").await;
    acme.alice.share(&shared, "user:bob").await.ok();
    acme.person("bob").entries(&shared).await;
    acme.appoint("vic", "hr", "viewer").await.get(&format!("/v1/documents/{}", text(&document))).await.ok();
    acme.admin.put("/v1/scopes/hr/members/app:desk", json!({})).await.ok();
    acme.principal(&["user:alice", "--via", "app:desk"]).settled(&alone).await;
    acme.called("browse", 1).await;
    acme.audit_settled().await;

    let lineage = async |source: String| {
        let found = auditor.get(&format!("/v1/audit/lineage?source={source}")).await.ok();
        ["sessions", "models", "tools", "readers", "released_by"]
            .map(|kind| each(found[kind].as_array().unwrap(), "/key"))
    };
    let rest = [
        json!(["default"]),
        json!(["browse"]),
        json!(["app:desk", "user:alice", "user:hana", "user:vic"]),
        json!(["user:hana"]),
    ];
    let of_scope = lineage("scope:hr".into()).await;
    assert_eq!((&of_scope[0], &of_scope[1..]), (&json!([shared, alone["session"]]), &rest[..]));
    let of_document = lineage(format!("document:{}", text(&document))).await;
    assert_eq!((&of_document[0], &of_document[2]), (&json!([shared]), &rest[1]));
    auditor.get("/v1/audit/lineage?source=scope:hrr").await.refused(404, "not_found");
}

#[tokio::test]
async fn access_as_of_a_time_follows_memberships_groups_shares_and_deactivations() {
    let acme = Company::new().await;
    let document =
        format!("/v1/documents/{}", text(&acme.alice.post_raw("/v1/documents?title=a", "text").await.ok()["id"]));
    let (session, mut times) = (acme.alice.session().await, vec![in_seconds(0)]);
    acme.admin.put("/v1/scopes/hr/members/group:payroll", json!({})).await.ok();
    acme.principal(&["user:bob", "--group", "payroll"]).get("/v1/me").await.ok();
    acme.alice.put(&format!("{document}/readers/scope:hr"), json!({})).await.ok();
    acme.alice.share(&session, "user:bob").await.ok();
    times.push(in_seconds(0));
    acme.principal(&["user:bob", "--group", "sales"]).get("/v1/me").await.ok();
    acme.alice.delete(&format!("/v1/sessions/{session}/audience/user:bob")).await.ok();
    times.push(in_seconds(0));
    acme.admin.put("/v1/principals/user:hana", json!({"active": false})).await.ok();
    acme.alice.delete(&format!("{document}/readers/scope:hr")).await.ok();
    acme.admin.delete("/v1/scopes/hr/members/user:alice").await.ok();
    times.push(in_seconds(0));

    let (auditor, document) = (acme.person("aud"), document.replace("/v1/documents/", "document:"));
    let readers = async |source: &str, at: &str| {
        auditor.items(&format!("/v1/audit/access?source={source}&at={at}&limit=2")).await
    };
    for (source, expected) in [
        ("scope:hr", ["alice hana", "alice bob hana", "alice hana", ""]),
        (&document, ["alice", "alice bob hana", "alice hana", "alice"]),
        (&format!("session:{session}"), ["alice", "alice bob", "alice", "alice"]),
    ] {
        for (at, names) in times.iter().zip(expected) {
            let names: Value = names.split_whitespace().map(|name| format!("user:{name}")).collect();
            assert_eq!(each(&readers(source, at).await, "/who"), names, "{source}");
        }
    }
    let way = readers(&document, &times[1]).await[1]["through"][0].take();
    assert_eq!(way["path"], json!(["scope:hr", "group:payroll"]));
    assert!(times[0].as_str() < text(&way["since"]) && times[2].as_str() < text(&way["until"]));
    assert_eq!(readers("scope:org", "2020-03-01").await, [json!(null); 0]);
}

#[tokio::test]
async fn a_timeline_has_each_step_with_its_verdicts_and_its_approver() {
    let acme = Company::new().await;
    let (run, fran) = (acme.alice.ask(r#"call pay {"amount":5000} & nothing"#).await, acme.person("fran"));
    fran.decide(&acme.card(&fran).await, "approve").await.ok();
    acme.alice.settled(&run).await;
    acme.audit_settled().await;
    let timeline = acme.person("aud").get(&format!("/v1/audit/runs/{}", text(&run["id"]))).await.ok();
    let steps = timeline["steps"].as_array().unwrap();
    assert_eq!(
        each(steps, "/action"),
        json!([
            "run.create",
            "run.input",
            "run.start",
            "model.call",
            "tool.call",
            "tool.call",
            "model.call",
            "run.end"
        ])
    );
    let (paid, approval) = (&steps[4], &steps[4]["approvals"][0]);
    assert_eq!(
        (&paid["name"], &paid["verdicts"], &paid["outcome"]),
        (&json!("pay"), &json!(["ask", "allow"]), &json!("ok"))
    );
    assert_eq!((&approval["by"], &approval["approver"]), (&json!("user:fran"), &json!("scope:finance")));
    assert_has(&paid["rules"], "payments");
    assert_eq!(
        (&steps[5]["verdicts"], &steps[5]["cause"], &timeline["engine"]),
        (&json!(["deny"]), &json!("unknown_tool"), &json!("react"))
    );
}

#[tokio::test]
async fn an_investigator_reveals_content_for_a_reason_on_the_record_and_only_if_it_matches_its_hash() {
    let acme = Company::new().await;
    let run = acme.alice.ask("call payroll").await;
    let (ivy, result) = (acme.person("ivy"), acme.audited(&run, "tool.result").await.remove(0));
    let reveal = async |who: &Client, index: &Value, reason: &str| {
        who.post("/v1/audit/reveals", json!({"index": index, "reason": reason})).await
    };
    reveal(&acme.person("aud"), &result["index"], "Curious.").await.refused(403, "forbidden");
    reveal(&ivy, &result["index"], " ").await.refused(422, "invalid_body");
    reveal(&ivy, &json!(0), "Why not.").await.refused(422, "no_content");
    reveal(&ivy, &json!(u64::MAX), "Why not.").await.refused(404, "beyond_the_log");

    let reason = "=HYPERLINK(\"x\"), case 7";
    let revealed = reveal(&ivy, &result["index"], reason).await.ok();
    assert_has(&revealed["text"], SALARY);
    let salt: Vec<u8> =
        (0..32).step_by(2).map(|at| u8::from_str_radix(&text(&revealed["salt"])[at..at + 2], 16).unwrap()).collect();
    assert_eq!(
        result["payload_hash"],
        hex(&remit_tlog::Hash::of(&[&salt, &BASE64_STANDARD.decode(text(&revealed["payload"])).unwrap()]).0)
    );
    let record = acme.audit("action=content.reveal&source=scope:hr").await.remove(0);
    assert_eq!(
        (&record["actor"], &record["reason"], &record["target"]),
        (&json!("user:ivy"), &json!(reason), &result["id"])
    );

    let sheet = remit(&ivy, &["audit", "export", "--format", "CSV", "--action", "content.reveal"], "").await.1;
    assert!(sheet.starts_with("\u{feff}index,time,") && sheet.matches("\r\n").count() == 2);
    assert_has(sheet, r#","'=HYPERLINK(""x""), case 7","#);

    let alter =
        sqlx::query("UPDATE payloads SET body = body || '\\x00' WHERE session_id = $1").bind(uuid_of(&run["session"]));
    alter.execute(&mut acme.stack.superuser().await).await.unwrap();
    assert_lacks(reveal(&ivy, &result["index"], "Again.").await.refused(409, "payload_altered"), SALARY);
    acme.admin.post("/v1/erasures", json!({"source": "scope:hr"})).await.ok();
    reveal(&ivy, &result["index"], "Again.").await.refused(410, "erased");
}
