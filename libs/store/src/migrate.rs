//! Brings the schema up to date, while the version before this one may be running on it.

use remit_platform::{
    Unfit,
    postgres::{Postgres, has_code, is_transient},
};
use sqlx::{
    AssertSqlSafe, Connection, PgConnection,
    migrate::{Migrate, MigrateError, Migrator},
};

/// While a migration waits for a lock, every query on that table waits behind it. So it soon gives way.
const LOCK_TIMEOUT: &str = "SET lock_timeout = '2s'";

/// A later version's migrations are passed over, so that an installation can go back to this one.
fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("../../migrations");
    migrator.set_ignore_missing(true);
    migrator
}

/// A concurrent build that gave way leaves an index that no query uses, and that `IF NOT EXISTS` takes for finished.
async fn finish_indexes(connection: &mut PgConnection) -> Result<(), MigrateError> {
    // Under the migrator's lock, no other migration can be building one.
    connection.lock().await?;
    let unfinished = sqlx::query_scalar::<_, String>(
        "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid
         WHERE NOT indisvalid AND relnamespace = 'public'::regnamespace",
    );
    let migrator = migrator();
    for index in unfinished.fetch_all(&mut *connection).await? {
        let build = format!("CONCURRENTLY IF NOT EXISTS {index} ");
        let Some(migration) = migrator.iter().find(|migration| migration.sql.as_str().contains(&build)) else {
            continue;
        };
        for statement in [format!("DROP INDEX CONCURRENTLY {index}"), migration.sql.as_str().into()] {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

/// `postgres` must be for the role that owns the database. Each migration is applied whole or not at all.
pub async fn migrate(postgres: &Postgres) -> Result<(), Unfit> {
    let mut connection = postgres.connect().await?;
    let migrated = async {
        sqlx::query(LOCK_TIMEOUT).execute(&mut connection).await?;
        finish_indexes(&mut connection).await?;
        migrator().run(&mut connection).await
    };
    let migrated = migrated.await;
    drop(connection.close().await);
    migrated.map_err(|error| match &error {
        MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => match () {
            () if has_code(cause, &["55P03"]) => {
                Unfit::Away("another transaction holds a lock that a migration needs".into())
            }
            () if has_code(cause, &["42501"]) => {
                Unfit::wrong("REMIT_DATABASE_URL", format!("{error}. Migrate as the role that owns the database"))
            }
            () if is_transient(cause) => Unfit::away("Postgres", cause),
            () => Unfit::Wrong(error.to_string()),
        },
        _ => Unfit::Wrong(error.to_string()),
    })
}

#[cfg(test)]
mod tests {
    use remit_platform::postgres::SCHEMA_VERSION;

    use super::*;

    /// The oldest schema that an installation can have.
    const FIRST_KEPT: i64 = 14;

    /// What would break the version that is still running, or lock a busy table for as long as it is large.
    fn hazard(sql: &str) -> Option<String> {
        let code: Vec<_> =
            sql.lines().filter_map(|line| line.split("--").next()).flat_map(str::split_whitespace).collect();
        let code = code.join(" ").to_uppercase();
        let is_hazard = |statement: &&str| {
            let has = |words: &str| statement.contains(words);
            let table = statement.split(" ON ").nth(1).and_then(|rest| rest.split(' ').next()).unwrap_or_default();
            let alters = has("ALTER TABLE");
            let relaxes = has("DROP NOT NULL") || has("DROP CONSTRAINT");
            (has("DROP ") && !relaxes)
                || has("RENAME ")
                || (has("REVOKE ") && !has("FROM PUBLIC"))
                || (alters
                    && (has(" TYPE ") || has("SET NOT NULL") || (has(" NOT NULL") && !has(" DEFAULT ") && !relaxes)))
                || (alters && (has(" CHECK ") || has(" REFERENCES ")) && !has("NOT VALID"))
                || (has(" INDEX ") && !has("CONCURRENTLY") && !code.contains(&format!("CREATE TABLE {table} ")))
        };
        code.split(';').find(is_hazard).map(Into::into)
    }

    #[test]
    fn migrations_are_safe_beside_the_version_before() {
        for migration in migrator().iter().filter(|migration| migration.version > FIRST_KEPT) {
            assert_eq!(hazard(migration.sql.as_str()), None, "migration {}", migration.version);
        }
        for sql in [
            "DROP TABLE runs",
            "alter table runs drop column actor",
            "ALTER TABLE runs RENAME actor TO author",
            "ALTER TABLE runs ALTER actor TYPE text",
            "ALTER TABLE runs ADD note text NOT NULL",
            "ALTER TABLE runs ADD CHECK (input_tokens > 0)",
            "CREATE INDEX by_actor ON runs (actor)",
            "REVOKE SELECT ON runs FROM remit_api",
        ] {
            assert!(hazard(sql).is_some(), "{sql}");
        }
        assert_eq!(hazard("CREATE TABLE notes (id uuid NOT NULL); CREATE INDEX by_id ON notes (id)"), None);
    }

    #[test]
    fn services_wait_for_the_last_migration() {
        assert_eq!(migrator().iter().map(|migration| migration.version).max(), Some(SCHEMA_VERSION));
    }
}
