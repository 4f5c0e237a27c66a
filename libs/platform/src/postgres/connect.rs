//! Where Postgres is, and whether a service may work on it.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Once,
};

use secrecy::ExposeSecret;
use sqlx::{
    ConnectOptions, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};

use super::is_transient;
use crate::{Service, Unfit, in_time, secret::read_certificates};

/// The last migration that this version needs. It also works on any later schema.
pub const SCHEMA_VERSION: i64 = 21;
const URL: &str = "REMIT_DATABASE_URL";
const FILE_PARAMETERS: [&str; 7] =
    ["sslrootcert", "ssl-root-cert", "ssl-ca", "sslcert", "ssl-cert", "sslkey", "ssl-key"];
const PARAMETERS: [&str; 11] = [
    "sslmode",
    "ssl-mode",
    "statement-cache-capacity",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

crate::secret! {
    /// Postgres: for a service, as its own role; to migrate or recover, as the database's owner
    struct DatabaseUrl(database_url = "REMIT_DATABASE_URL");
}

#[derive(Debug, clap::Args)]
pub struct Postgres {
    #[command(flatten)]
    url: DatabaseUrl,
    /// PEM certificates to verify Postgres by. With it, Postgres must speak TLS
    #[arg(long, env = "REMIT_DATABASE_CA_FILE")]
    database_ca_file: Option<PathBuf>,
}

impl Postgres {
    pub fn at(url: &str) -> Self {
        Self { url: DatabaseUrl { database_url: Some(url.into()), database_url_file: None }, database_ca_file: None }
    }

    pub(super) fn options(&self) -> Result<PgConnectOptions, Unfit> {
        let url = self.url.read()?;
        let url = url.expose_secret().parse::<url::Url>().ok().filter(|url| url.scheme().starts_with("postgres"));
        let url = url.ok_or_else(|| {
            Unfit::wrong(
                URL,
                "it is not a URL such as postgres://user:password@host/remit, with its password percent-encoded",
            )
        })?;
        let options = PgConnectOptions::from_url(&with_known_parameters(url)?)
            .map_err(|error| Unfit::wrong(URL, error))?
            .disable_statement_logging();
        let Some(file) = &self.database_ca_file else { return Ok(options) };
        Ok(options
            .ssl_mode(PgSslMode::VerifyFull)
            .ssl_root_cert_from_pem(read_certificates("REMIT_DATABASE_CA_FILE", file)?))
    }

    /// One connection outside any pool, whose failure says why.
    pub async fn connect(&self) -> Result<PgConnection, Unfit> {
        let options = self.options()?;
        in_time("Postgres", async { options.connect().await.map_err(unfit) }).await
    }

    pub async fn check(&self, service: Service) -> Result<(), Unfit> {
        let mut connection = self.connect().await?;
        let checked = in_time("Postgres", check(&mut connection, service)).await;
        drop(sqlx::Connection::close(connection).await);
        checked
    }
}

/// sqlx would log the others with their values, and one may be a password.
fn with_known_parameters(mut url: url::Url) -> Result<url::Url, Unfit> {
    static SAID: Once = Once::new();
    let is_known =
        |name: &str| PARAMETERS.contains(&name) || FILE_PARAMETERS.contains(&name) || name.starts_with("options[");
    let (known, unknown): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(name, _)| is_known(name));
    let is_lost =
        |(name, file): &&(String, String)| FILE_PARAMETERS.contains(&name.as_str()) && !Path::new(file).exists();
    if let Some((name, _)) = known.iter().find(is_lost) {
        return Err(Unfit::wrong(URL, format!("the file that `{name}` names does not exist")));
    }
    if !unknown.is_empty() {
        let names: Vec<&str> = unknown.iter().map(|(name, _)| name.as_str()).collect();
        SAID.call_once(|| {
            tracing::warn!("{URL}: these parameters are not known, and are ignored: {}", names.join(", "))
        });
        url.query_pairs_mut().clear().extend_pairs(known);
    }
    Ok(url)
}

pub(super) fn unfit(error: sqlx::Error) -> Unfit {
    let tls = |cause| Unfit::wrong("REMIT_DATABASE_URL or REMIT_DATABASE_CA_FILE", format!("TLS failed: {cause}"));
    match error {
        sqlx::Error::Tls(cause) => tls(cause.to_string()),
        // A certificate that does not verify, or a file that the URL names.
        sqlx::Error::Io(cause) if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::PermissionDenied) => {
            tls(cause.to_string())
        }
        // PgBouncer refuses a login under a code that Postgres keeps for broken connections.
        sqlx::Error::Database(cause)
            if ["authentication failed", "no such "].iter().any(|words| cause.message().contains(words)) =>
        {
            Unfit::wrong(URL, cause)
        }
        error if is_transient(&error) => Unfit::away("Postgres", error),
        error => Unfit::wrong(URL, error),
    }
}

/// Every connection of a service passes this before its first query.
pub(super) async fn check(connection: &mut PgConnection, service: Service) -> Result<(), Unfit> {
    check_role(connection, service).await?;
    check_schema(connection).await?;
    check_server(connection).await?;
    let query = sqlx::query_scalar("SELECT pg_try_advisory_xact_lock_shared(hashtext('remit.owner'), 0)");
    let is_free: bool = query.fetch_one(connection).await.map_err(unfit)?;
    is_free.then_some(()).ok_or_else(|| Unfit::Away("`remit recover` has the database".into()))
}

/// The fences read what was committed while they waited for a lock. At a higher level of isolation they would not.
pub(super) async fn check_server(connection: &mut PgConnection) -> Result<(), Unfit> {
    let query = sqlx::query_as::<_, (bool, String)>(
        "SELECT pg_is_in_recovery(), current_setting('default_transaction_isolation')",
    );
    match query.fetch_one(connection).await.map_err(unfit)? {
        (true, _) => Err(Unfit::Away("Postgres is a standby".into())),
        (_, level) if level == "read committed" => Ok(()),
        (_, level) => Err(Unfit::wrong(
            URL,
            format!("`default_transaction_isolation` is `{level}`. Set it to `read committed` for this role"),
        )),
    }
}

pub(super) async fn check_role(connection: &mut PgConnection, service: Service) -> Result<(), Unfit> {
    let own = format!("remit_{}", service.name());
    let fault: Option<String> = sqlx::query_scalar(
        "SELECT format('the role %s %s', session_user, CASE WHEN rolname = session_user OR rolname = $1 AND NOT held
                THEN fault ELSE format('is a member of %s, which %s', rolname, fault) END)
         FROM pg_roles r, pg_has_role(session_user, r.oid, 'MEMBER') held, LATERAL (SELECT CASE
            WHEN NOT held THEN CASE WHEN rolname = $1 THEN 'is not a member of ' || $1 END
            WHEN rolsuper THEN 'is a superuser, and so bypasses row-level security'
            WHEN rolbypassrls THEN 'has BYPASSRLS, and so bypasses row-level security'
            WHEN rolcreaterole THEN 'has CREATEROLE, and so can take other roles'
            WHEN EXISTS (SELECT FROM pg_class WHERE relowner = r.oid AND relrowsecurity)
                THEN 'owns the tables, and so can bypass row-level security'
            WHEN rolname ~ '^pg_(read_all_data|write_all_data|.*_server_)' THEN 'reaches past its grants'
            WHEN rolname ~ '^remit_(api|worker|audit)$' AND rolname <> $1 THEN 'is another service''s'
         END) found (fault)
         WHERE fault IS NOT NULL ORDER BY held DESC, rolname <> session_user LIMIT 1",
    )
    .bind(&own)
    .fetch_optional(connection)
    .await
    .map_err(unfit)?;
    fault.map_or(Ok(()), |fault| Err(Unfit::wrong(URL, format!("{fault}. Connect as {own}, with no further rights"))))
}

pub(super) async fn check_schema(connection: &mut PgConnection) -> Result<(), Unfit> {
    let query = sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM _sqlx_migrations WHERE success");
    // There is no such table, or the migration that lets services read it has not run.
    let is_behind = |error: &sqlx::Error| super::has_code(error, &["42P01", "42501"]);
    let version: i64 =
        query.fetch_one(connection).await.or_else(|error| if is_behind(&error) { Ok(0) } else { Err(unfit(error)) })?;
    (version >= SCHEMA_VERSION).then_some(()).ok_or_else(|| {
        Unfit::Away(format!("the database's schema is older than version {SCHEMA_VERSION}: run `remit migrate`"))
    })
}

/// A service that waits for the schema has no lasting connection to be seen by, so a lock keeps it waiting.
pub(super) async fn bar_services(connection: &mut PgConnection) -> Result<(), Unfit> {
    check_owner(connection).await?;
    sqlx::query("SELECT pg_advisory_lock(hashtext('remit.owner'), 0)")
        .execute(&mut *connection)
        .await
        .map_err(unfit)?;
    let query = sqlx::query_scalar(
        "SELECT string_agg(DISTINCT application_name, ', ') FROM pg_stat_activity
         WHERE datname = current_database() AND application_name LIKE 'remit-%'",
    );
    let services: Option<String> = query.fetch_one(connection).await.map_err(unfit)?;
    services
        .map_or(Ok(()), |services| Err(Unfit::Wrong(format!("these are still connected: {services}. Stop them first"))))
}

pub(super) async fn check_owner(connection: &mut PgConnection) -> Result<(), Unfit> {
    let query = sqlx::query_scalar(
        "SELECT NOT (rolsuper OR rolbypassrls) AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = to_regclass('tenants')), 'USAGE') IS TRUE
         FROM pg_roles WHERE rolname = current_user",
    );
    let is_owner: bool = query.fetch_one(connection).await.map_err(unfit)?;
    let advice = "connect as the owner of Remit's tables, which must not be a superuser or have BYPASSRLS";
    is_owner.then_some(()).ok_or_else(|| Unfit::wrong(URL, advice))
}
