//! Erasure, legal holds, retention, and exporting and deleting a tenant.

use sqlx::AssertSqlSafe;

use crate::{harness::*, proofs::Outsider};

/// Every row that the tenant has, in every table, with its bytes as text.
pub async fn dump(acme: &Company) -> String {
    let (database, mut all) = (&mut acme.stack.superuser().await, String::new());
    sqlx::raw_sql("SET bytea_output = 'escape'").execute(&mut *database).await.unwrap();
    for table in crate::schema::tables(database).await {
        let rows = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT string_agg(t::text, ' ') FROM {table} t WHERE tenant_id = $1"
        )));
        let rows: Option<String> = rows.bind(acme.id).fetch_one(&mut *database).await.unwrap();
        all.extend(rows.map(|rows| format!("\n<{table}> {rows}")));
    }
    all
}

#[track_caller]
fn assert_only(dump: &str, gone: &[&str], kept: &[&str]) {
    for word in gone {
        let table = dump.split("\n<").find(|table| table.contains(word)).and_then(|table| table.split('>').next());
        assert_eq!(table, None, "`{word}` is still stored");
    }
    kept.iter().for_each(|word| assert!(dump.contains(word), "`{word}` is gone"));
}

async fn erase(acme: &Company, source: &str) -> Response {
    acme.admin.post("/v1/erasures", json!({"source": source})).await
}

async fn hold(acme: &Company, source: &str) -> String {
    format!(
        "/v1/holds/{}",
        text(&acme.admin.post("/v1/holds", json!({"source": source, "reason": "A suit."})).await.ok()["id"])
    )
}

async fn assert_log_verifies(acme: &Company) {
    let outsider = Outsider::of(acme).await;
    outsider.verify(outsider.export(&[]).await, &[]).await.unwrap();
    let (code, faults) = acme.check_log().await;
    assert_eq!(code, 0, "{faults}");
}

#[tokio::test]
async fn erasing_a_scope_leaves_no_trace_of_it_or_of_what_was_made_from_it() {
    let acme = Company::new().await;
    let (alice, hana) = (&acme.alice, acme.person("hana"));
    let document = alice.post_raw("/v1/documents?title=quince&scope=hr", "mango").await.ok();
    alice
        .post(
            &format!("/v1/sessions/{}/runs?wait=60", alice.session().await),
            json!({"input": "sum up", "attachments": [document["id"]]}),
        )
        .await
        .ok();
    acme.script([
        streamed(&Reply::call("payroll", json!({}))),
        streamed(&Reply::call("browse", json!({"q": "paraphrase"}))),
    ]);
    let run = alice.ask("kiwi").await;
    let decision = format!("/v1/approvals/{}/decision", text(&acme.card(&hana).await["id"]));
    hana.post(&decision, json!({"decision": "approve", "comment": "guava"})).await.ok();
    assert_has(&alice.settled(&run).await["output"], SALARY);
    let fork = alice.post(&format!("/v1/sessions/{}/fork", text(&run["session"])), json!({})).await.ok();
    alice.run(text(&fork["id"]), "lychee").await;
    let words = [SALARY, "91827", "quince", "mango", "paraphrase", "guava"];

    let dry = acme.admin.post("/v1/erasures", json!({"source": "scope:hr", "dry_run": true})).await.ok();
    assert_only(&dump(&acme).await, &[], &words);
    let body = json!({"source": "scope:hr", "reason": "Request 12."});
    let receipt = acme.admin.post_once("/v1/erasures", "k", body.clone()).await.ok();
    assert_eq!(
        (&receipt["sessions"], &receipt["documents"], &receipt["entries"]),
        (&json!(3), &json!(1), &dry["entries"])
    );
    assert_eq!(acme.admin.post_once("/v1/erasures", "k", body).await.ok(), receipt);
    assert_only(&dump(&acme).await, &words, &["kiwi", "lychee"]);

    let record = acme.audit("action=content.erase").await;
    assert_eq!((each(&record, "/id"), &record[0]["reason"]), (json!([receipt["record"]]), &json!("Request 12.")));
    assert_eq!(alice.entries(text(&run["session"])).await.last().unwrap()["erased"], true);
    assert_eq!(alice.settled(&run).await["erased"], true);
    let next = alice.run(text(&fork["id"]), "again").await;
    assert_eq!(
        next["output"],
        "I saw: kiwi | [This call was made; do not repeat it. Its result has been erased.] | lychee | again"
    );
    assert_log_verifies(&acme).await;
    erase(&acme, "scope:hrr").await.refused(404, "not_found");
    for source in ["hr", "tenant", "user:ada"] {
        erase(&acme, source).await.refused(422, "invalid_body");
    }
}

#[tokio::test]
async fn a_run_that_is_under_way_cannot_bring_erased_content_back() {
    let acme = Company::new().await;
    let (latch, paraphrase) = (Latch::default(), || streamed(&Reply::say(format!("It was {SALARY}."))));
    let asking = acme.alice.ask("call payroll\ncall browse").await;
    let finished = acme.alice.ask("call payroll").await;
    let fork = acme.alice.post(&format!("/v1/sessions/{}/fork", text(&finished["session"])), json!({})).await.ok();
    let prompts = acme.prompts().len();
    acme.script([paraphrase().after(Step::Await(latch.clone()))]);
    let forked = acme.alice.start(text(&fork["id"]), "and again").await;
    until("the model has the fork's history", async || acme.prompts().len() > prompts).await;
    acme.script([streamed(&Reply::call("payroll", json!({}))), paraphrase().after(Step::Await(latch.clone()))]);
    let thinking = acme.alice.start(&acme.alice.session().await, "go").await;
    until("the model has payroll", async || acme.prompts().len() > prompts + 2).await;

    assert_eq!(erase(&acme, "scope:hr").await.ok()["runs_cancelled"], 2);
    let sent = acme.prompts().len();
    latch.open();
    for (run, status) in [(&asking, "cancelled"), (&thinking, "cancelled"), (&forked, "completed")] {
        assert_eq!(acme.alice.settled(run).await["status"], status);
        acme.assert_usable(run).await;
    }
    assert_eq!(acme.person("hana").pending().await, [json!(null); 0]);
    assert_lacks(json!(acme.prompts()[sent..]), SALARY);
    assert_only(&dump(&acme).await, &[SALARY], &[]);
    assert_log_verifies(&acme).await;
}

#[tokio::test]
async fn erasing_a_session_reaches_its_forks_its_asides_and_mail_that_no_worker_has_read() {
    let stack = Stack::private(0, &[]);
    let (acme, worker) = (Company::on(&stack).await, stack.spawn("worker", &[]));
    let session = acme.alice.session_of(json!({"agent": "clerk", "title": "quince", "metadata": {"a": "guava"}})).await;
    let run = acme.alice.run(&session, "mango").await;
    let fork = acme.alice.post(&format!("/v1/sessions/{session}/fork"), json!({})).await.ok();
    acme.alice.run(text(&fork["id"]), "kiwi").await;
    drop(worker);
    let aside = acme.alice.post(&format!("/v1/runs/{}/aside", text(&run["id"])), json!({})).await.ok();
    let queued = acme.alice.start(&session, "papaya").await;

    erase(&acme, &format!("session:{session}")).await.ok();
    let _worker = stack.spawn("worker", &[]);
    for run in [aside, queued] {
        assert_eq!(acme.alice.settled(&run).await["status"], "cancelled");
    }
    assert_only(&dump(&acme).await, &["mango", "papaya", "quince", "guava"], &["kiwi"]);
}

#[tokio::test]
async fn erasing_a_person_takes_their_words_their_documents_and_their_name() {
    let acme = Company::new().await;
    let idp = crate::scim::Idp::of(&acme).await;
    let user = idp.create("Users", json!({"userName": "zebulon"})).await;
    idp.0.put(&user, json!({"userName": "zebedee", "displayName": "Zeb Quince"})).await.ok();
    let zeb = acme.person("zebedee");
    zeb.post_raw("/v1/documents?title=diary", "guava").await.ok();
    zeb.run(&zeb.session_of(json!({"agent": "clerk", "title": "lychee"})).await, "papaya").await;
    let grant = json!({"agent": "clerk", "tool": "mail", "when": r#""durian" == "x""#, "expires": in_seconds(600)});
    zeb.post("/v1/grants", grant).await.ok();
    let shared = acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:zebedee"]})).await;
    zeb.run(&shared, "mango").await;
    acme.alice.run(&shared, "kiwi").await;

    let receipt = erase(&acme, "user:zebedee").await.ok();
    zeb.get("/v1/me").await.refused(401, "token_revoked");
    acme.audit_settled().await;
    assert_only(
        &dump(&acme).await,
        &["zebedee", "zebulon", "Quince", "guava", "lychee", "papaya", "durian", "mango"],
        &["kiwi"],
    );
    assert_eq!(acme.audit(&format!("actor={}&action=run.end", text(&receipt["source"]))).await.len(), 2);
    assert_has(&acme.alice.run(&shared, "again").await["output"], "kiwi");
    assert_log_verifies(&acme).await;
}

#[tokio::test]
async fn a_legal_hold_blocks_whatever_would_remove_any_of_its_content_and_says_so() {
    let acme = Company::new().await;
    let (run, auditor) = (acme.alice.ask("mango\ncall payroll").await, acme.person("aud"));
    let (session, other) = (format!("session:{}", text(&run["session"])), acme.person("bob").ask("kiwi").await);
    let document = format!(
        "/v1/documents/{}",
        text(&acme.alice.post_raw("/v1/documents?title=a&scope=hr", "text").await.ok()["id"])
    );
    for (held, erased) in [
        ("scope:hr", &*session),
        (&session, "scope:hr"),
        ("user:alice", "scope:hr"),
        ("tenant", "scope:finance"),
        ("scope:hr", "user:alice"),
    ] {
        let hold = hold(&acme, held).await;
        assert_has(
            erase(&acme, erased).await.refused(409, "legal_hold"),
            &format!("{} on `{held}`", &hold["/v1/holds/".len()..]),
        );
        acme.admin.delete(&hold).await.refused(403, "forbidden");
        auditor.delete(&hold).await.ok();
    }
    let hold = hold(&acme, "scope:hr").await;
    acme.alice.delete(&document).await.refused(409, "legal_hold");
    acme.stack
        .client(&["--operator"])
        .delete(&format!("/v1/tenants/{0}?confirm={0}", acme.name))
        .await
        .refused(409, "legal_hold");
    erase(&acme, &format!("session:{}", text(&other["session"]))).await.ok();
    assert_only(&dump(&acme).await, &["kiwi"], &["mango", SALARY, "user:alice"]);
    auditor.delete(&hold).await.ok();
    erase(&acme, &session).await.ok();
    assert_eq!((auditor.items("/v1/holds").await.len(), auditor.items("/v1/erasures?limit=1").await.len()), (0, 2));
}

#[tokio::test]
async fn retention_removes_old_content_but_not_what_is_held_or_still_waiting_and_the_job_checks_the_log() {
    let stack = Stack::private(1, &[("REMIT_CHORE_SECONDS", "1")]);
    let (acme, keeps_all) = (Company::on(&stack).await, Company::on(&stack).await);
    let old = acme.alice.run(&acme.alice.session_of(json!({"agent": "clerk", "title": "mango"})).await, "mango").await;
    acme.alice.ask("call payroll").await;
    acme.alice.ask("papaya\ncall mail").await;
    keeps_all.alice.ask("mango").await;
    stack.tamper("UPDATE entries SET at = at - interval '31 days'; UPDATE sessions SET created_at = created_at - interval '31 days'").await;
    acme.alice.ask("kiwi").await;
    hold(&acme, "scope:hr").await;
    acme.admin
        .post("/v1/apply", json!({"retention_days": remit_domain::limits::RETENTION_DAYS + 1}))
        .await
        .refused(422, "invalid_manifest");
    acme.apply(json!({"retention_days": 30})).await;

    let expired = eventually("retention has run", async || {
        Some(acme.audit("action=content.expire").await).filter(|found| found.len() >= 2)
    })
    .await;
    assert_eq!(each(&expired[..2], "/outcome"), json!(["removed", "held"]));
    assert_only(&dump(&acme).await, &["mango"], &["kiwi", "papaya", SALARY]);
    assert_only(&dump(&keeps_all).await, &[], &["mango"]);
    acme.assert_usable(&old).await;
    assert_log_verifies(&acme).await;

    stack.tamper(&format!("DELETE FROM audit.records WHERE tenant_id = '{}' AND index = 3", acme.id)).await;
    until("the job has found the gap", async || !acme.audit("action=audit.check&outcome=damaged").await.is_empty())
        .await;
    assert_has(stack.logs(), "the audit log has a fault: The log lacks record 3.");
}

#[tokio::test]
async fn a_tenant_is_exported_with_its_content_and_deleted_but_for_its_log() {
    let (acme, other) = (Company::new().await, Company::new().await);
    let (operator, outsider) = (acme.stack.client(&["--operator"]), Outsider::of(&acme).await);
    acme.admin.put("/v1/credentials/key", json!({"secret": "hunter22"})).await.ok();
    acme.alice.post_raw("/v1/documents?title=a", "mango").await.ok();
    crate::webhooks::delivered(&acme).await;
    let run = acme.alice.ask("call payroll").await;
    acme.alice.post(&format!("/v1/sessions/{}/fork", text(&run["session"])), json!({})).await.ok();
    let (_lookup, untouched) = (acme.hold("lookup"), other.alice.ask("kiwi").await);
    acme.alice.start(&acme.alice.session().await, "call lookup").await;
    acme.called("lookup", 1).await;

    let export = remit(&acme.person("ivy"), &["export", "--reason", "A move."], "").await.1;
    let lines: Vec<Value> = export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[lines.len() - 1], json!({"rows": lines.len() - 1}));
    assert_only(&export, &["hunter22", "kiwi"], &["mango", SALARY, "user:alice", "Payments over"]);

    let path = format!("/v1/tenants/{}", acme.name);
    operator.delete(&path).await.refused(400, "invalid_query");
    let write = async |_| while acme.alice.post_raw("/v1/documents?title=a", "mango").await.status != 401 {};
    let delete = async { operator.delete(&format!("{path}?confirm={}", acme.name)).await.ok() };
    let (_, deleted) = tokio::join!(futures_util::future::join_all((0..8).map(write)), delete);
    acme.alice.get("/v1/me").await.refused(401, "token_untrusted");
    acme.audit_settled().await;
    let left = dump(&acme).await;
    let tables: Vec<&str> = left.split("\n<").filter_map(|table| Some(table.split_once("> ")?.0)).collect();
    assert_eq!(tables, ["audit.logs", "audit.postings", "audit.records", "tenants"]);
    let bundle = remit(&operator, &["tenants", "log", text(&deleted["id"])], "").await.1;
    outsider.verify(&bundle, &[]).await.unwrap();
    assert_has(bundle, "tenant.delete");
    operator.get(&format!("/v1/deleted-tenants/ten_{}/log", other.id.simple())).await.refused(404, "not_found");
    other.assert_usable(&untouched).await;

    operator.post("/v1/tenants", json!({"name": acme.name, "admins": ["user:ada"]})).await.ok();
    assert_eq!(acme.alice.items("/v1/sessions").await, [json!(null); 0]);
}

#[tokio::test]
async fn a_fork_that_has_inherited_an_erased_document_goes_on() {
    let acme = Company::new().await;
    let (session, document) =
        (acme.alice.session().await, acme.alice.post_raw("/v1/documents?title=a", "mango").await.ok()["id"].take());
    acme.alice
        .post(&format!("/v1/sessions/{session}/runs?wait=60"), json!({"input": "read", "attachments": [document]}))
        .await
        .ok();
    let fork = acme.alice.post(&format!("/v1/sessions/{session}/fork"), json!({})).await.ok();
    let waiting = acme.alice.run(text(&fork["id"]), "call mail").await;
    erase(&acme, &format!("document:{}", text(&document))).await.ok();
    assert_eq!(acme.alice.settled(&waiting).await["status"], "cancelled");
    acme.assert_usable(&waiting).await;
    assert_only(&dump(&acme).await, &["mango"], &[]);
}

#[tokio::test]
async fn a_hold_also_keeps_a_forks_history_a_scopes_sessions_a_persons_uploads_and_titles() {
    let acme = Company::new().await;
    let session = acme.alice.session_of(json!({"agent": "clerk", "scope": "finance", "title": "Old"})).await;
    acme.alice.run(&session, "mango").await;
    let fork = acme.alice.post(&format!("/v1/sessions/{session}/fork"), json!({})).await.ok();
    for held in [format!("session:{}", text(&fork["id"])), "scope:finance".into()] {
        let hold = hold(&acme, &held).await;
        erase(&acme, &format!("session:{session}")).await.refused(409, "legal_hold");
        acme.alice.patch(&format!("/v1/sessions/{session}"), json!({"title": "New"})).await.refused(409, "legal_hold");
        acme.alice.patch(&format!("/v1/sessions/{session}"), json!({"archived": true})).await.ok();
        acme.person("aud").delete(&hold).await.ok();
    }
    let document = acme.alice.post_raw("/v1/documents?title=a&scope=hr", "text").await.ok();
    hold(&acme, "user:alice").await;
    acme.alice.delete(&format!("/v1/documents/{}", text(&document["id"]))).await.refused(409, "legal_hold");
}
