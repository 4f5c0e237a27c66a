//! What happens at each limit and past it, where no feature's own tests show that.

use std::{fs, path::Path, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use jsonwebtoken::get_current_timestamp;
use remit_domain::{Timestamp, limits};
use remit_platform::clock;
use remit_wire::{Message, proto::AuditRecord};
use reqwest::Method;
use sqlx::Connection;

use crate::{harness::*, scim::Idp};

/// The code of the tests under a folder, without comments. Unit tests are at the end of their file, or in a `tests.rs`.
fn test_code(path: &Path, is_all_tests: bool) -> String {
    if path.is_dir() {
        let children = fs::read_dir(path).unwrap().map(|child| child.unwrap().path());
        return children
            .filter(|child| !child.ends_with("node_modules"))
            .map(|child| test_code(&child, is_all_tests))
            .collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return String::new();
    }
    let file = fs::read_to_string(path).unwrap();
    let tests = if is_all_tests || path.ends_with("tests.rs") {
        &file
    } else {
        file.split_once("#[cfg(test)]\nmod tests {").unwrap_or_default().1
    };
    tests.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn every_limit_is_named_by_a_test() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folders = [("tests/integration", true), ("libs", false), ("services", false)];
    let code = folders.map(|(folder, is_all_tests)| test_code(&root.join(folder), is_all_tests)).concat();
    let named = code.split("limits::").skip(1);
    let named: Vec<&str> =
        named.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next()).collect();
    let lines = include_str!("../../libs/domain/src/limits.rs").lines();
    let all: Vec<&str> = lines.filter_map(|line| line.strip_prefix("pub const ")?.split(':').next()).collect();
    assert!(all.len() > 20, "the limits were not read");
    let untested: Vec<&str> = all.into_iter().filter(|name| !named.contains(name)).collect();
    assert_eq!(untested, [""; 0], "test what happens past each of these, and name it there as `limits::NAME`");
}

/// Runs a statement as the superuser. `$1` is the tenant.
pub async fn alter(acme: &Company, statement: &str) {
    let query = sqlx::query(sqlx::AssertSqlSafe(statement)).bind(acme.id);
    assert!(query.execute(&mut acme.stack.superuser().await).await.unwrap().rows_affected() > 0, "{statement}");
}

/// Copies one of the tenant's rows, where asking for so many would be slow. `changes` may use the copy's number, `n`.
pub async fn multiply(acme: &Company, table: &str, copies: usize, changes: &str) {
    let columns = "SELECT string_agg(quote_ident(column_name), ', ') FROM information_schema.columns WHERE table_name = $1 AND is_generated = 'NEVER'";
    let columns: String =
        sqlx::query_scalar(columns).bind(table).fetch_one(&mut acme.stack.superuser().await).await.unwrap();
    let statement = format!(
        "INSERT INTO {table} ({columns}) SELECT {columns} FROM (SELECT copy.* FROM (SELECT t FROM {table} t WHERE tenant_id = $1 LIMIT 1) one,
            generate_series(1, {copies}) n, jsonb_populate_record(one.t, jsonb_build_object({changes})) copy) copies"
    );
    alter(acme, &statement).await;
}

#[tokio::test]
async fn a_manifest_is_taken_at_each_limit_and_refused_just_past_it() {
    let acme = Company::new().await;
    let hook = acme.hook("dlp", json!({"on": ["output"]})).await;
    let agent = |changes| json!({"agents": [acme.agent(changes)]});
    let schema = |input| json!({"tools": [acme.tool("wide", json!({"input": input}))]});
    let policy = |cedar: String| json!({"policies": [{"name": "edge", "cedar": cedar}]});
    let asking = |terms: String| {
        policy(format!(
            r#"{terms} forbid (principal, action == Action::"tool:mail", resource) unless {{ context.approved }};"#
        ))
    };
    let chain = |links: usize| {
        let to = |next: usize| json!({"$ref": format!("#/$defs/d{next}")});
        let definitions = (1..=links).map(|at| (format!("d{at}"), if at < links { to(at + 1) } else { json!({}) }));
        schema(with(to(1), json!({"type": "object", "$defs": definitions.collect::<Value>()})))
    };
    let examples = |count| {
        let example = json!({"request": {"principal": "user:alice", "tool": "browse"}, "expect": "deny"});
        let cedar = r#"forbid (principal, action == Action::"tool:browse", resource);"#;
        json!({"policies": [{"name": "shown", "cedar": cedar, "examples": vec![example; count]}]})
    };
    let hooks = |count| (0..count).map(|n| with(hook.clone(), json!({"name": format!("h{n}")}))).collect::<Value>();
    let cases: [(usize, &dyn Fn(usize) -> Value); _] = [
        (limits::NAME_BYTES, &|bytes| agent(json!({"name": "a".repeat(bytes)}))),
        (limits::STEPS as usize, &|steps| agent(json!({"max_steps": steps}))),
        (limits::STEPS as usize, &|steps| json!({"scopes": [{"name": "sales", "settings": {"max_steps": steps}}]})),
        (limits::TIMEOUT_SECONDS as usize, &|seconds| agent(json!({"timeout_seconds": seconds}))),
        (limits::RETENTION_DAYS as usize, &|days| json!({"retention_days": days})),
        (limits::QUORUM as usize, &|people| asking(format!(r#"@approvers("hr") @quorum("{people}")"#))),
        (limits::GRANT_DAYS as usize, &|days| asking(format!(r#"@expires("{days}d")"#))),
        (limits::COMMENT_BYTES, &|bytes| asking(format!(r#"@reason("{}")"#, "x".repeat(bytes)))),
        (limits::EXAMPLES, &examples),
        (limits::HOOKS, &|count| json!({"hooks": hooks(count)})),
        (limits::SCHEMA_DEPTH, &chain),
        // The type and the list are values too.
        (limits::SCHEMA_PARTS, &|values| schema(json!({"type": "object", "examples": vec![0; values - 2]}))),
    ];
    for (limit, manifest) in cases {
        let refusal = acme.admin.post("/v1/apply", manifest(limit + 1)).await.refused(422, "invalid_manifest");
        assert_has(refusal, &limit.to_string());
        acme.apply(manifest(limit)).await;
    }
    let one_more = json!({"hooks": [hook]});
    assert_has(acme.admin.post("/v1/apply", one_more).await.refused(422, "invalid_manifest"), "hooks");
    let (open, close) = ("(".repeat(limits::POLICY_DEPTH + 1), ")".repeat(limits::POLICY_DEPTH + 1));
    let deep = policy(format!("forbid (principal, action, resource) when {{ {open}false{close} }};"));
    assert_has(acme.admin.post("/v1/apply", deep).await.refused(422, "invalid_manifest"), "split it");
}

#[tokio::test]
async fn a_request_is_taken_at_each_limit_and_refused_just_past_it() {
    let acme = Company::new().await;
    acme.alice.ask("call mail").await;
    let decision = format!("/v1/approvals/{}/decision", text(&acme.card(&acme.alice).await["id"]));
    let filler = |bytes| "x".repeat(bytes);
    let grant =
        |when: String, seconds| json!({"agent": "clerk", "tool": "mail", "when": when, "expires": in_seconds(seconds)});
    let patterns = |count| {
        let schema = json!({"type": "object", "anyOf": vec![json!({"pattern": "a"}); count]});
        json!({"agent": "clerk", "input": "hi", "output_schema": schema})
    };
    let cases: [(_, _, _, &dyn Fn(usize) -> Value); _] = [
        (
            limits::COMMENT_BYTES,
            Method::POST,
            decision.as_str(),
            &|bytes| json!({"decision": "deny", "comment": filler(bytes)}),
        ),
        (limits::COMMENT_BYTES, Method::POST, "/v1/grants", &|bytes| {
            grant(format!(r#""{}" != """#, filler(bytes - 8)), 60)
        }),
        (limits::GRANT_DAYS as usize, Method::POST, "/v1/grants", &|days| grant("true".into(), days as u64 * 86_400)),
        (limits::OUTPUT_PATTERNS, Method::POST, "/v1/runs", &patterns),
        (limits::COMMENT_BYTES, Method::PUT, "/v1/stops/tool:lookup", &|bytes| json!({"reason": filler(bytes)})),
    ];
    for (limit, method, path, body) in cases {
        let client = if path.starts_with("/v1/stops") { &acme.admin } else { &acme.alice };
        let send = |size| Response::of(client.request(method.clone(), path).json(&body(size)));
        assert_has(send(limit + 1).await.refused(422, "invalid_body"), &limit.to_string());
        send(limit).await.ok();
    }
}

#[tokio::test]
async fn a_name_from_an_identity_provider_is_refused_in_a_body_just_past_its_limit() {
    let acme = Company::new().await;
    let session = |bytes| json!({"agent": "clerk", "audience": [format!("user:{}", "x".repeat(bytes))]});
    acme.alice.post("/v1/sessions", session(limits::FOREIGN_NAME_BYTES)).await.ok();
    acme.alice.post("/v1/sessions", session(limits::FOREIGN_NAME_BYTES + 1)).await.refused(422, "invalid_body");
}

#[tokio::test]
async fn a_scim_filter_is_taken_at_each_limit_and_refused_just_past_it() {
    let idp = Idp::of(&Company::new().await).await;
    type Filter = fn(usize) -> String;
    let cases: [(usize, Filter); _] = [
        (limits::SCIM_FILTER_BYTES, |bytes| format!("{:bytes$}", "active pr")),
        (limits::SCIM_FILTER_DEPTH, |levels| format!("{}active pr{}", "(".repeat(levels), ")".repeat(levels))),
    ];
    for (limit, filter) in cases {
        let find = |size| Response::of(idp.0.request(Method::GET, "/scim/v2/Users").query(&[("filter", filter(size))]));
        find(limit).await.ok();
        let refusal = find(limit + 1).await;
        assert_eq!((refusal.status, &refusal.body["scimType"]), (400, &json!("invalidFilter")));
        assert_has(&refusal.body["detail"], &limit.to_string());
    }
}

#[tokio::test]
async fn a_search_reads_only_the_start_of_a_text_and_of_its_own_words() {
    let acme = Company::new().await;
    // `first` ends at the limit, so that one more byte or one less makes another word of it.
    let cut_after = |first: &str, limit: usize, rest: &str| format!("{first:>limit$}{rest}");
    let (input, answer) =
        (cut_after("kiwi", limits::SEARCHED_BYTES, "s mango"), cut_after("fig", limits::SEARCHED_BYTES, "s lime"));
    acme.script([Answer::stream([Step::delta(json!({"content": answer})), Step::finish("stop"), Step::done()])]);
    assert_eq!(acme.alice.ask(&input).await["status"], "completed");
    for (words, found) in [
        ("kiwi", 1),
        ("mango", 0),
        ("fig", 1),
        ("lime", 0),
        ("kiwi mango", 0),
        (&cut_after("kiwi", limits::QUERY_BYTES, "s mango"), 1),
    ] {
        let page = Response::of(acme.alice.request(Method::GET, "/v1/sessions").query(&[("q", words)])).await.ok();
        assert_eq!(page["items"].as_array().unwrap().len(), found, "{words}");
    }
}

#[tokio::test]
async fn a_hooks_reason_is_cut() {
    let acme = Company::new().await;
    let denial = json!({"decision": "deny", "reason": "x".repeat(limits::COMMENT_BYTES + 1)});
    acme.outside.tool("dlp", move |_| Answer::json(200, &denial));
    acme.apply(json!({"hooks": [acme.hook("dlp", json!({"on": ["input"]})).await]})).await;
    let run = acme.alice.ask("hello").await;
    assert_has(&run["error"]["message"], &"x".repeat(limits::COMMENT_BYTES));
    assert_lacks(&run["error"]["message"], &"x".repeat(limits::COMMENT_BYTES + 1));
}

/// `approvals.rs` shows, with a rule's shorter time, that the call does not run once the time has passed.
#[tokio::test]
async fn an_approval_and_a_question_stay_open_for_the_limit_unless_a_rule_says_otherwise() {
    let acme = Company::new().await;
    acme.apply(json!({"agents": [acme.agent(json!({"tools": ["ask_user", "mail"]}))]})).await;
    let expiry = || clock::now() + Duration::from_hours(limits::ASK_HOURS.into());
    let earliest = expiry();
    acme.alice.ask(r#"call mail & ask_user {"question":"Why?"}"#).await;
    for list in ["/v1/approvals", "/v1/questions"] {
        let [card] = acme.alice.items(list).await.try_into().unwrap();
        assert!((earliest..=expiry()).contains(&text(&card["expires_at"]).parse::<Timestamp>().unwrap()), "{card}");
    }
}

#[tokio::test]
async fn groups_that_no_token_has_renewed_grant_nothing() {
    let (acme, provider) = (Company::new().await, Provider::unique());
    let issuers = json!({"issuers": [provider.trust("agents")]});
    acme.stack.client(&["--operator"]).put(&format!("/v1/tenants/{}/issuers", acme.name), issuers).await.ok();
    acme.apply(json!({"auditors": ["group:audit"]})).await;
    let [newer, older] = [10, 100].map(|age| {
        Client::shared(
            &provider.token(json!({"sub": "zoe", "iat": get_current_timestamp() - age, "groups": ["audit"]})),
        )
    });
    // The older token has no say in the groups, so it does not renew them.
    for client in [&newer, &older] {
        client.get("/v1/holds").await.ok();
    }
    let age = format!("groups_until = groups_until - interval '{} hours'", limits::GROUPS_HOURS);
    alter(&acme, &format!("UPDATE principals SET {age} WHERE tenant_id = $1 AND issuer = '{}'", provider.issuer)).await;
    // Someone new makes the API read the directory again.
    acme.person("newcomer").get("/v1/me").await.ok();
    older.get("/v1/holds").await.refused(404, "not_found");
    newer.get("/v1/holds").await.ok();
}

#[tokio::test]
async fn a_tenant_has_only_so_many_holds_in_force() {
    let acme = Company::new().await;
    let place = || acme.admin.post("/v1/holds", json!({"source": "tenant", "reason": "A suit."}));
    place().await.ok();
    multiply(&acme, "holds", limits::HOLDS - 2, "'id', md5(n::text)").await;
    let last = place().await.ok();
    place().await.refused(409, "too_many_holds");
    acme.person("aud").delete(&format!("/v1/holds/{}", text(&last["id"]))).await.ok();
    place().await.ok();
}

#[tokio::test]
async fn a_tenant_has_only_so_many_webhooks_and_a_task_so_many_push_configs_apart_from_them() {
    let acme = Company::new().await;
    acme.apply(json!({"agents": [acme.agent(json!({"a2a": true}))]})).await;
    let body = json!({"url": acme.outside.url()});
    let message = json!({"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "call mail"}]}});
    let sent = acme.alice.post(&format!("/a2a/{}/clerk/message:send", acme.name), message).await.ok();
    acme.admin.post("/v1/webhooks", body.clone()).await.ok();
    multiply(&acme, "webhooks", limits::WEBHOOKS - 2, "'id', md5(n::text)").await;

    let configs = format!("/a2a/{}/clerk/tasks/{}/pushNotificationConfigs", acme.name, text(&sent["task"]["id"]));
    for _ in 0..limits::OWN_WEBHOOKS {
        acme.alice.post(&configs, body.clone()).await.ok();
    }
    let refusal = acme.alice.post(&configs, body.clone()).await;
    assert_eq!((refusal.status, &refusal.body["error"]["status"]), (400, &json!("FAILED_PRECONDITION")));
    assert_has(refusal.body, "push notification configs");

    acme.alice.post("/v1/webhooks", body.clone()).await.ok();
    acme.alice.post("/v1/webhooks", body).await.refused(409, "too_many_webhooks");
}

#[tokio::test]
async fn old_deliveries_are_removed_and_younger_ones_stay() {
    // The daily job runs often here, which would disturb other tests' tenants.
    let acme = Company::on(&Stack::private(1, &[("REMIT_CHORE_SECONDS", "1")])).await;
    let (webhook, younger) = crate::webhooks::delivered(&acme).await;
    let age = format!("now() - interval '{} days'", limits::NOTICE_DAYS);
    alter(&acme, &format!("UPDATE notices SET created_at = {age} + interval '1 hour' WHERE tenant_id = $1")).await;
    multiply(&acme, "notices", 1, &format!("'id', md5(n::text), 'created_at', {age}")).await;
    let path = format!("/v1/webhooks/{webhook}/deliveries");
    until("the old one is removed", async || acme.alice.items(&path).await.len() < 2).await;
    assert_eq!(each(&acme.alice.items(&path).await, "/id"), json!([younger]));
}

#[tokio::test]
async fn one_api_process_runs_only_so_many_replays_checks_and_exports_at_once() {
    let acme = Company::new().await;
    let (_api, url) = acme.stack.replica(&[]).await;
    let [ivy, ada] = [&acme.person("ivy"), &acme.admin].map(|client| Client::new(&url, &client.token));
    for client in [&ivy, &ada] {
        client.get("/v1/me").await.ok();
    }
    // Each job is audited once it has its place, and that waits for the tenant's row.
    let mut database = acme.stack.superuser().await;
    let mut lock = database.begin().await.unwrap();
    sqlx::query("SELECT FROM tenants WHERE tenant_id = $1 FOR UPDATE").bind(acme.id).execute(&mut *lock).await.unwrap();
    let check = || ivy.post("/v1/audit/check", json!({}));
    let mut checks: FuturesUnordered<_> = (0..=limits::REPLAYS).map(|_| check()).collect();
    for refusal in [
        checks.next().await.unwrap(),
        ada.post("/v1/replay", json!({"draft": {}})).await,
        ivy.post("/v1/export", json!({"reason": "A suit."})).await,
    ] {
        refusal.refused(429, "too_many_replays");
        assert!(refusal.headers.contains_key("retry-after"));
    }
    lock.rollback().await.unwrap();
    assert_eq!(checks.map(|answer| answer.status).collect::<Vec<_>>().await, [200; limits::REPLAYS]);
    until("a place is free again", async || check().await.status == 200).await;
}

#[tokio::test]
async fn a_record_lists_only_so_many_of_an_audience_and_counts_them_all() {
    let acme = Company::new().await;
    let others: Vec<String> = (0..limits::AUDITED_PARTIES).map(|number| format!("user:u{number}")).collect();
    acme.alice.session_of(json!({"agent": "clerk", "audience": others})).await;
    let [record] = acme.audit("action=session.create").await.try_into().unwrap();
    assert_eq!(record["audience"].as_array().unwrap().len(), limits::AUDITED_PARTIES);
    assert_eq!(record["audience_size"], limits::AUDITED_PARTIES + 1);
}

#[tokio::test]
async fn a_record_at_the_limit_is_logged_and_a_larger_one_is_set_aside_and_reported() {
    let acme = Company::new().await;
    let mut database = acme.stack.superuser().await;
    let mut send = async |bytes: usize| {
        let (id, time_micros) = (uuid::Uuid::now_v7(), clock::now().micros());
        let (tenant, action, target) = (acme.id.into(), "config.change".into(), "x".repeat(bytes));
        let mut record = AuditRecord { tenant, id: id.into(), time_micros, action, target, ..AuditRecord::default() };
        record.target.truncate(bytes - (record.encoded_len() - bytes));
        assert_eq!(record.encoded_len(), bytes);
        let insert = sqlx::query("INSERT INTO outbox (tenant_id, id, record, resend_at) VALUES ($1, $2, $3, now())");
        insert.bind(acme.id).bind(id).bind(record.encode_to_vec()).execute(&mut database).await.unwrap();
    };
    send(limits::RECORD_BYTES).await;
    acme.audit_settled().await;
    assert_lacks(acme.check_log().await.1, "record_set_aside");
    send(limits::RECORD_BYTES + 1).await;
    let report = eventually("the record is reported", async || {
        Some(acme.check_log().await.1).filter(|report| report.contains("record_set_aside"))
    })
    .await;
    assert_has(report, &format!("up to {} bytes", limits::RECORD_BYTES));
    // It was never logged, so it is still there to be sent again.
    alter(&acme, &format!("DELETE FROM outbox WHERE tenant_id = $1 AND length(record) > {}", limits::RECORD_BYTES))
        .await;
}

#[tokio::test]
async fn a_check_of_the_log_lists_only_so_many_faults_and_counts_them_all() {
    let acme = Company::new().await;
    acme.alice.ask("hello").await;
    acme.audit_settled().await;
    let faults = limits::LISTED_FAULTS as usize + 1;
    multiply(&acme, "entries", faults, "'seq', 100 + n, 'record_id', md5(n::text)").await;
    let answer = acme.person("aud").request(Method::POST, "/v1/audit/check").send().await.unwrap();
    let lines: Vec<Value> = answer.text().await.unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines.iter().filter(|line| line["type"] == "fault").count(), faults - 1);
    assert_eq!(lines.last().unwrap()["faults"], faults);
}
