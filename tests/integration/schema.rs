//! What the database itself enforces. These tests walk the real schema, so a new table is covered without a new test.

use sqlx::{AssertSqlSafe, PgConnection};

use crate::harness::*;

const SERVICES: [&str; 3] = ["api", "worker", "audit"];

/// Every table and view but the migrator's own.
pub async fn tables(database: &mut PgConnection) -> Vec<String> {
    let all = "SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'v', 'm') AND nspname !~ '^(pg_|information_schema)' AND relname <> '_sqlx_migrations'";
    list(database, all).await
}

async fn list(database: &mut PgConnection, query: &str) -> Vec<String> {
    sqlx::query_scalar(AssertSqlSafe(format!("{query} ORDER BY 1"))).fetch_all(database).await.unwrap()
}

async fn is_refused(database: &mut PgConnection, statement: &str) -> bool {
    let outcome = sqlx::raw_sql(AssertSqlSafe(statement)).execute(database).await;
    outcome.is_err_and(|error| {
        error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == "42501")
    })
}

#[tokio::test]
async fn every_table_forces_row_level_security_by_tenant() {
    let database = &mut Stack::shared().superuser().await;
    let secured = "SELECT oid::regclass::text FROM pg_class c WHERE relrowsecurity AND relforcerowsecurity AND EXISTS (
        SELECT FROM pg_policy WHERE polrelid = c.oid AND polcmd = '*' AND pg_get_expr(polqual, polrelid)
            = '(tenant_id = ( SELECT current_tenant() AS current_tenant))')";
    let all = tables(database).await;
    assert!(all.contains(&"entries".into()) && all.contains(&"audit.records".into()));
    assert_eq!(list(database, secured).await, all);

    let others = "SELECT DISTINCT roles::text FROM pg_policies WHERE policyname <> 'own_tenant'";
    assert_eq!(list(database, others).await, ["{remit_owner}"]);
    // A unique check sees other tenants' rows. Only the two things that identify a tenant may be unique across them.
    let global = "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class c ON c.oid = indrelid
        WHERE indisunique AND relrowsecurity AND pg_get_indexdef(indexrelid, 1, true) <> 'tenant_id'";
    assert_eq!(list(database, global).await, ["issuers_pkey", "tenants_name_key"]);
}

#[tokio::test]
async fn no_service_sees_a_row_of_another_tenant_or_any_row_without_one() {
    let (acme, other) = (Company::new().await, Company::new().await);
    for company in [&acme, &other] {
        company.alice.ask("call mail").await;
        company.audit_settled().await;
    }
    let (all, mut own_rows) = (tables(&mut acme.stack.superuser().await).await, 0);
    for service in SERVICES {
        let database = &mut acme.stack.database_of(service).await;
        for table in &all {
            if is_refused(database, &format!("SELECT tenant_id FROM {table}")).await {
                continue;
            }
            for (bound, visible) in [(String::new(), vec![]), (acme.id.to_string(), vec![acme.id.to_string()])] {
                sqlx::query("SELECT set_config('remit.tenant', $1, false)")
                    .bind(bound)
                    .execute(&mut *database)
                    .await
                    .unwrap();
                let seen = list(database, &format!("SELECT DISTINCT tenant_id::text FROM {table}")).await;
                assert!(seen.is_empty() || seen == visible, "{service} sees {seen:?} in {table}");
                own_rows += seen.len();
            }
        }
    }
    assert!(own_rows > 20, "the queries saw too little to prove anything");
    let forge = format!("SET remit.tenant = '{}'; INSERT INTO scopes VALUES ('{}', 'x', 'org')", acme.id, other.id);
    assert!(is_refused(&mut acme.stack.database_of("api").await, &forge).await);
}

#[tokio::test]
async fn each_service_has_a_role_that_owns_nothing_and_reaches_only_its_own_part() {
    let stack = Stack::shared();
    for table in ["held_secrets", "signing_keys", "webhooks"] {
        assert!(is_refused(&mut stack.database_of("api").await, &format!("SELECT sealed FROM {table}")).await);
    }
    let mighty = "SELECT rolname::text FROM pg_roles r WHERE rolname = current_user
        AND (rolsuper OR rolbypassrls OR rolcreaterole OR EXISTS (SELECT FROM pg_class WHERE pg_has_role(relowner, 'MEMBER')))";
    for (service, barred) in [
        (
            "api",
            [
                "SELECT sealed FROM credentials",
                "INSERT INTO entries DEFAULT VALUES",
                "SELECT FROM audit.records",
                "SELECT expire_leases(NULL)",
            ],
        ),
        (
            "worker",
            [
                "UPDATE memberships SET until = NULL",
                "INSERT INTO signing_keys DEFAULT VALUES",
                "SELECT FROM audit.records",
                "DELETE FROM outbox",
            ],
        ),
        ("audit", ["SELECT FROM payloads", "SELECT FROM principals", "SELECT FROM outbox", "SELECT find_tenant('x')"]),
    ] {
        let database = &mut stack.database_of(service).await;
        assert_eq!(list(database, "SELECT current_user::text").await, [format!("remit_{service}")]);
        assert_eq!(list(database, mighty).await, [""; 0]);
        for statement in barred {
            assert!(is_refused(database, statement).await, "{service} may: {statement}");
        }
    }
}

#[tokio::test]
async fn the_functions_that_span_tenants_are_few_and_closed_to_the_public() {
    let database = &mut Stack::shared().superuser().await;
    let spanning = [
        "backlogged_tenants",
        "claim_errands",
        "claim_inquiries",
        "claim_notices",
        "claim_schedules",
        "claim_sessions",
        "claim_sinks",
        "claim_tenant",
        "claim_work",
        "crowded_tenants",
        "delete_tenant",
        "expire_idempotency_keys",
        "expire_leases",
        "find_issuers",
        "find_tenant",
        "forget_logged_records",
        "list_logs",
        "measure_backlog",
        "outbox_holds",
        "overdue_records",
        "renew_leases",
        "wake_sessions",
    ];
    assert_eq!(list(database, "SELECT proname::text FROM pg_proc WHERE prosecdef").await, spanning);
    let loose = "SELECT proname::text FROM pg_proc WHERE prosecdef AND (has_function_privilege('public', oid, 'EXECUTE') OR proconfig IS NULL)";
    assert_eq!(list(database, loose).await, [""; 0]);
}

#[tokio::test]
async fn no_role_can_rewrite_the_journal_or_the_audit_log() {
    let stack = Stack::shared();
    let mut connections = vec![stack.superuser().await];
    for service in SERVICES {
        connections.push(stack.database_of(service).await);
    }
    for database in &mut connections {
        for table in ["entries", "audit.records"] {
            for statement in [
                format!("UPDATE {table} SET tenant_id = tenant_id"),
                format!("DELETE FROM {table}"),
                format!("TRUNCATE {table}"),
            ] {
                assert!(is_refused(database, &statement).await, "{statement}");
            }
        }
    }
}

#[tokio::test]
async fn an_entry_has_its_label_and_origins_and_its_content_is_stored_apart() {
    let acme = Company::new().await;
    let run = acme.alice.ask("call payroll").await;
    let (session, database) = (uuid_of(&run["session"]), &mut acme.stack.superuser().await);
    let of_session = format!("FROM entries WHERE session_id = '{session}'");
    let labels = list(
        database,
        &format!("SELECT seq || ' ' || array_to_string(sources, ' ') {of_session} AND seq IN (5, 6, 9)"),
    )
    .await;
    let own = format!("session:{}", text(&run["session"]));
    assert_eq!(labels, [format!("5 {own}"), format!("6 scope:hr {own}"), format!("9 scope:hr {own}")]);
    let origins = format!(
        "SELECT DISTINCT origin_sessions[1] || ' ' || (SELECT name FROM principals WHERE id = origin_authors[1]) {of_session}"
    );
    assert_eq!(list(database, &origins).await, [format!("{session} user:alice")]);
    assert_eq!(
        list(database, &format!("SELECT kind {of_session} AND position('{SALARY}' IN envelope) > 0")).await,
        [""; 0]
    );

    // With its content gone, the journal still folds.
    sqlx::query("DELETE FROM payloads WHERE session_id = $1").bind(session).execute(database).await.unwrap();
    assert_eq!(acme.alice.run(text(&run["session"]), "hello").await["output"], "I saw: hello");
}

#[tokio::test]
async fn a_tenant_that_has_grown_since_the_last_analyze_is_still_read_by_its_keys() {
    let stack = Stack::private(0, &[]);
    let fill = "ALTER TABLE audit.records SET (autovacuum_enabled = off);
        INSERT INTO audit.records SELECT md5('old')::uuid, n, gen_random_uuid(), now() + n / 200 * interval '1s', '', repeat('x', 250)::bytea
            FROM generate_series(0, 30000) n;
        ANALYZE audit.records;
        INSERT INTO audit.records SELECT md5('new')::uuid, n, gen_random_uuid(), now() + n / 2000 * interval '1s', '', repeat('x', 250)::bytea
            FROM generate_series(0, 60000) n;
        ALTER TABLE runs SET (autovacuum_enabled = off);
        INSERT INTO runs (tenant_id, id, session_id, actor, sources, created_at, ended_seq)
            SELECT md5('old')::uuid, gen_random_uuid(), md5((n / 50)::text)::uuid, gen_random_uuid(), '{x}', now(), 1 FROM generate_series(0, 10000) n;
        ANALYZE runs;
        INSERT INTO runs (tenant_id, id, session_id, actor, sources, created_at, ended_seq)
            SELECT md5('new')::uuid, gen_random_uuid(), md5((n / 50)::text)::uuid, gen_random_uuid(), '{x}', now(), 1 FROM generate_series(0, 20000) n";
    sqlx::raw_sql(fill).execute(&mut stack.superuser().await).await.unwrap();
    for (service, table, key) in [
        ("audit", "audit.records", "index = 59000"),
        ("audit", "audit.records", "id = md5('any')::uuid"),
        ("worker", "runs", "id = md5('any')::uuid"),
    ] {
        let database = &mut stack.database_of(service).await;
        list(database, "SELECT set_config('remit.tenant', md5('new'), false)").await;
        let plan = list(database, &format!("EXPLAIN SELECT * FROM {table} WHERE {key}")).await.concat();
        assert!(plan.contains("Index Cond") && !plan.contains("Filter"), "{plan}");
    }
}
