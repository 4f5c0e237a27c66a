//! `remit doctor`'s questions to Postgres.

use sqlx::postgres::PgSslMode;

use super::connect::{check_role, check_schema, check_server, unfit};
use crate::{Checkup, Common, Service, clock, in_time};

#[derive(sqlx::FromRow)]
struct Facts {
    version: i32,
    tls: bool,
    unprotected: Option<String>,
    unsynced: Option<String>,
    free_connections: i64,
    now_micros: i64,
}

/// False if the service could not work on it.
pub async fn examine(common: &Common, service: Service, checkup: &mut Checkup) -> bool {
    let Some(mut connection) = checkup.pass("Postgres takes the login", common.postgres.connect().await) else {
        return false;
    };
    let role = in_time("Postgres", check_role(&mut connection, service)).await;
    let schema = in_time("Postgres", check_schema(&mut connection)).await;
    let server = in_time("Postgres", check_server(&mut connection)).await;
    let is_fit = checkup.pass("The role has this service's rights and no more", role).is_some()
        && checkup.pass("The schema is up to date", schema).is_some()
        && checkup.pass("It is a primary, and reads what is committed", server).is_some();
    let facts = sqlx::query_as(
        "SELECT current_setting('server_version_num')::int / 10000 AS version,
            EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl) AS tls,
            (SELECT string_agg(c.oid::regclass::text, ', ') FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
             WHERE relkind = 'r' AND attname = 'tenant_id' AND NOT (relrowsecurity AND relforcerowsecurity)) AS unprotected,
            (SELECT string_agg(name, ' and ') FROM pg_settings
             WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off') AS unsynced,
            current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
                - (SELECT count(*) FROM pg_stat_activity WHERE datid IS NOT NULL) AS free_connections,
            (extract(epoch FROM clock_timestamp()) * 1e6)::bigint AS now_micros",
    );
    let facts = in_time("Postgres", async { facts.fetch_one(&mut connection).await.map_err(unfit) }).await;
    let Some(facts): Option<Facts> = checkup.pass("Postgres shows its settings", facts) else { return false };

    let too_old =
        (facts.version < 15).then(|| format!("Postgres is version {}. Upgrade it to 15 or later", facts.version));
    checkup.require(&format!("Postgres is version {}", facts.version), too_old);
    let is_verified =
        common.postgres.options().is_ok_and(|options| matches!(options.get_ssl_mode(), PgSslMode::VerifyFull));
    let cause = if facts.tls { "Postgres's certificate is not verified" } else { "Postgres is reached without TLS" };
    let advice = format!("{cause}. Set REMIT_DATABASE_CA_FILE, or `sslmode=verify-full` in the URL");
    checkup.advise("Postgres is reached over verified TLS", (!is_verified).then_some(advice));
    checkup.require(
        "Every table forces row-level security",
        facts.unprotected.map(|tables| {
            format!("Tenants are not kept apart in {tables}. As the owner: ALTER TABLE … ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        }),
    );
    checkup.require(
        "Commits are durable",
        facts
            .unsynced
            .map(|names| format!("Postgres has {names} off, so an action could be repeated after a crash. Turn it on")),
    );
    let (free, needed) = (facts.free_connections, i64::from(common.database_connections + super::RESERVE));
    let advice = format!(
        "Postgres has {free} connections free, and one more process may need {needed}. Raise max_connections, or lower REMIT_DATABASE_CONNECTIONS"
    );
    checkup.advise(&format!("Postgres has {free} connections free"), (free < needed).then_some(advice));
    let apart = facts.now_micros.abs_diff(clock::now().micros()) / 1_000_000;
    let advice = format!("This machine's clock is {apart} s from Postgres's. Keep both in step with NTP");
    checkup.advise("The clocks agree", (apart >= 2).then_some(advice));
    is_fit
}
