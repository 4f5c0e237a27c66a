//! Migrating beside running services, and going back a version. Kept databases and backups are opened in `tests/interop`.

use std::process::Command;

use sqlx::Connection;

use crate::{harness::*, settings::changed};

async fn as_owner(stack: &Stack, action: &str, database: &str) -> Process {
    let mut superuser = stack.superuser().await;
    sqlx::raw_sql("ALTER ROLE remit_owner PASSWORD 'known'").execute(&mut superuser).await.unwrap();
    let url = changed(text(&stack.state()["database_url"]), |url| {
        _ = (url.set_username("remit_owner"), url.set_password(Some("known")), url.set_path(database));
    });
    let mut command = Command::new(&*REMIT);
    command.arg(action).env("REMIT_DATABASE_URL", url).stdout(std::process::Stdio::null());
    Process::of(command)
}

async fn succeeds(mut process: Process) {
    until("the migration ends", async || process.has_ended()).await;
    assert!(process.child.wait().unwrap().success(), "{}", process.log());
}

#[tokio::test]
async fn a_service_waits_for_its_schema_and_runs_on_a_later_one() {
    let stack = Stack::private(0, &[]);
    let database = &mut stack.superuser().await;
    sqlx::raw_sql("CREATE DATABASE empty OWNER remit_owner").execute(&mut *database).await.unwrap();
    let url = changed(&stack.settings("worker")["REMIT_DATABASE_URL"], |url| url.set_path("empty"));
    let early = stack.monitored("worker", &[("REMIT_DATABASE_URL", &url)]);
    early.until("unavailable").await;
    until("it says what it waits for", async || early.process.log().contains("run `remit migrate`")).await;
    succeeds(as_owner(&stack, "migrate", "empty").await).await;
    early.until("ready").await;
    drop(early);

    let later =
        "INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0); ALTER TABLE runs ADD note text";
    sqlx::raw_sql(later).execute(database).await.unwrap();
    succeeds(as_owner(&stack, "migrate", "remit").await).await;
    let (_worker, acme) = (stack.spawn("worker", &[]), Company::on(&stack).await);
    assert_eq!(acme.alice.ask("call lookup").await["status"], "completed");
}

#[tokio::test]
async fn a_migration_gives_way_to_a_lock_and_tries_again() {
    let stack = Stack::private(0, &[]);
    let mut database = stack.superuser().await;
    let mut lock = database.begin().await.unwrap();
    sqlx::raw_sql("LOCK _sqlx_migrations").execute(&mut *lock).await.unwrap();
    let migration = as_owner(&stack, "migrate", "remit").await;
    until("it gives way", async || migration.log().contains("holds a lock that a migration needs")).await;
    lock.rollback().await.unwrap();
    succeeds(migration).await;
}

#[tokio::test]
async fn an_index_whose_build_gave_way_is_built_again() {
    let stack = Stack::private(0, &[]);
    stack.tamper("DROP INDEX open_subagents; DELETE FROM _sqlx_migrations WHERE version = 18").await;
    let mut database = stack.superuser().await;
    let mut writer = database.begin().await.unwrap();
    sqlx::raw_sql("LOCK runs IN ROW EXCLUSIVE MODE").execute(&mut *writer).await.unwrap();
    let migration = as_owner(&stack, "migrate", "remit").await;
    until("it gives way", async || migration.log().contains("holds a lock that a migration needs")).await;
    writer.rollback().await.unwrap();
    succeeds(migration).await;
    let is_valid = sqlx::query_scalar("SELECT indisvalid FROM pg_index WHERE indexrelid = 'open_subagents'::regclass");
    assert_eq!(is_valid.fetch_one(&mut database).await.ok(), Some(true));
}

#[tokio::test]
async fn recovery_refuses_running_services_and_a_role_that_would_see_every_tenant_at_once() {
    let stack = Stack::private(0, &[]);
    let mut as_superuser = Command::new(&*REMIT);
    as_superuser.arg("recover").env("REMIT_DATABASE_URL", text(&stack.state()["database_url"]));
    for (mut process, cause) in [
        (Process::of(as_superuser), "must not be a superuser"),
        (as_owner(&stack, "recover", "remit").await, "still connected: remit-api, remit-audit"),
    ] {
        assert!(!process.child.wait().unwrap().success());
        assert_has(process.log(), cause);
    }
}
