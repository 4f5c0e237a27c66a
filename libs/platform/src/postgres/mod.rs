//! A connection pool that hands out only transactions bound to a tenant, and single statements that see no tenant.

mod connect;
mod examine;
mod turns;

use std::{
    ops::{Deref, DerefMut},
    pin::Pin,
    sync::Arc,
    time::Duration,
};

use remit_domain::TenantId;
use sqlx::{AssertSqlSafe, PgConnection, PgPool, pool::PoolConnection, postgres::PgPoolOptions};

use self::turns::{Turn, Turns};
pub use self::{
    connect::{Postgres, SCHEMA_VERSION},
    examine::examine,
};
use crate::{Common, Service, Unfit};

/// Connections for work that must not queue behind the rest.
const RESERVE: u32 = 4;
const PATIENCE: Duration = Duration::from_secs(10);

/// A process that freezes inside a transaction would hold its locks for ever, and no other could take over its work.
pub const IDLE_LIMIT: &str = "5s";

#[derive(Debug, Clone)]
pub struct Database {
    pool: PgPool,
    turns: Arc<Turns>,
    /// For a turn. A caller waits for the API, but a worker's line is as long as the sessions that it has taken.
    patience: Duration,
}

/// Dropping it rolls it back.
pub struct Transaction {
    inner: sqlx::Transaction<'static, sqlx::Postgres>,
    _turn: Option<Turn>,
}

impl Transaction {
    pub async fn commit(self) -> sqlx::Result<()> {
        self.inner.commit().await
    }
}

impl Deref for Transaction {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.inner
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.inner
    }
}

/// Row-level security shows it no row.
pub struct Loan {
    connection: PoolConnection<sqlx::Postgres>,
    turn: Turn,
}

impl Loan {
    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.connection
    }

    /// While another tenant is at work, one statement may do the work of no more than this many connections.
    pub fn share(&self) -> Option<usize> {
        self.turn.share.map(|share| share as usize)
    }

    /// For one that does not answer. The pool would wait for it.
    pub fn abandon(self) {
        drop(self.connection.detach());
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Mode {
    Plain,
    /// Read-only, and every statement sees the same moment.
    Snapshot,
    /// A snapshot that stays open while its holder begins others. It takes no turn, or those could wait for it.
    LongSnapshot,
    /// Holds off any change of the tenant's access epoch until it ends.
    UnderEpoch,
}

impl Database {
    /// Connects on first use, so that a service can start before Postgres does.
    pub fn open(common: &Common, service: Service) -> Result<Self, Unfit> {
        let size = common.database_connections;
        let pool = PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(PATIENCE)
            .after_connect(move |connection, _| {
                Box::pin(async move {
                    connect::check(connection, service).await.map_err(|unfit| sqlx::Error::Configuration(unfit.into()))
                })
            })
            .test_before_acquire(false)
            // A round trip to test each connection would cost as much as the query. Test those that have sat idle.
            .before_acquire(|connection, about| {
                Box::pin(async move {
                    if about.idle_for > Duration::from_millis(500) {
                        sqlx::Connection::ping(connection).await?;
                    }
                    Ok(true)
                })
            });
        Ok(Self {
            pool: pool
                .connect_lazy_with(common.postgres.options()?.application_name(&format!("remit-{}", service.name()))),
            turns: Arc::new(Turns::new(size, common.tenant_connections.unwrap_or(size.div_ceil(2)))),
            patience: if service == Service::Worker { 30 * PATIENCE } else { PATIENCE },
        })
    }

    /// For an operator's command that needs the database to itself. Its queries too rest on row-level security.
    /// No service starts while the connection that comes with it is open.
    pub async fn open_as_owner(postgres: &Postgres) -> Result<(Self, PgConnection), Unfit> {
        let mut bar = postgres.connect().await?;
        connect::bar_services(&mut bar).await?;
        Ok((Self::open_beside_services(postgres).await?, bar))
    }

    /// For an operator's command that lets the services run.
    pub async fn open_beside_services(postgres: &Postgres) -> Result<Self, Unfit> {
        connect::check_owner(&mut postgres.connect().await?).await?;
        let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(postgres.options()?);
        Ok(Self { pool, turns: Arc::new(Turns::new(1, 1)), patience: PATIENCE })
    }

    /// A few connections of their own, for work that must not queue behind the rest.
    pub fn reserve(&self) -> Self {
        let options = (*self.pool.connect_options()).clone();
        // sqlx pings a connection that is given back, and would wait as long as TCP does for a server that has vanished.
        let pool = self.pool.options().clone().max_connections(RESERVE).after_release(|connection, _| {
            Box::pin(async move {
                let ping = tokio::time::timeout(PATIENCE, sqlx::Connection::ping(connection)).await;
                ping.map_err(|_| sqlx::Error::PoolTimedOut)?.map(|()| true)
            })
        });
        Self { pool: pool.connect_lazy_with(options), ..self.clone() }
    }

    pub async fn is_up(&self) -> bool {
        async { sqlx::query("SELECT").execute(&mut *self.without_tenant().await?).await }.await.is_ok()
    }

    /// One round trip begins the transaction and binds it. Only a UUID is formatted into the statement.
    pub async fn begin(&self, tenant: TenantId, mode: Mode) -> sqlx::Result<Transaction> {
        let (isolation, lock) = match mode {
            Mode::Plain => ("", String::new()),
            Mode::Snapshot | Mode::LongSnapshot => (" ISOLATION LEVEL REPEATABLE READ READ ONLY", String::new()),
            Mode::UnderEpoch => ("", format!("; SELECT pg_advisory_xact_lock_shared({})", epoch_lock(tenant))),
        };
        let begin = format!(
            "BEGIN{isolation}; SET LOCAL remit.tenant = '{}'; \
             SET LOCAL idle_in_transaction_session_timeout = '{IDLE_LIMIT}'{lock}",
            tenant.uuid()
        );
        let _turn = if matches!(mode, Mode::LongSnapshot) { None } else { Some(self.turn(tenant).await?) };
        let pool = self.pool.clone();
        let begun = async move { Ok(Transaction { inner: pool.begin_with(AssertSqlSafe(begin)).await?, _turn }) };
        self.seeing_logins_through(begun).await
    }

    /// A connection in the tenant's turn, for functions that are each a whole transaction and bind the tenant themselves.
    pub async fn lend(&self, tenant: TenantId) -> sqlx::Result<Loan> {
        let (turn, connection) = (self.turn(tenant).await?, self.pool.acquire());
        self.seeing_logins_through(async move { Ok(Loan { connection: connection.await?, turn }) }).await
    }

    async fn turn(&self, tenant: TenantId) -> sqlx::Result<Turn> {
        let turn = tokio::time::timeout(self.patience, self.turns.take(tenant)).await;
        turn.ok().flatten().ok_or(sqlx::Error::PoolTimedOut)
    }

    /// Row-level security shows this connection no row. It is for the functions that span tenants.
    pub async fn without_tenant(&self) -> sqlx::Result<PoolConnection<sqlx::Postgres>> {
        self.seeing_logins_through(self.pool.acquire()).await
    }

    /// Many callers give up soon. A login that they have begun goes on without them, and the pool gets the connection:
    /// else, while logins are slow, each would begin another and none would ever end. `acquire` must own the tenant's turn,
    /// or one who gave up often would have more than their share of places in the pool's queue.
    fn seeing_logins_through<T: Send + 'static>(
        &self,
        acquire: impl Future<Output = sqlx::Result<T>> + Send + 'static,
    ) -> Pin<Box<dyn Future<Output = sqlx::Result<T>> + Send>> {
        if self.pool.num_idle() > 0 {
            return Box::pin(acquire);
        }
        let acquired = tokio::spawn(acquire);
        Box::pin(async { acquired.await.unwrap_or(Err(sqlx::Error::WorkerCrashed)) })
    }
}

/// The advisory lock that a change of the access epoch takes exclusively.
pub fn epoch_lock(tenant: TenantId) -> i64 {
    let (high, low) = tenant.uuid().as_u64_pair();
    ((high ^ low) >> 1).cast_signed()
}

/// Whether the same statement may succeed later: the server is away, busy or restarting.
pub fn is_transient(error: &sqlx::Error) -> bool {
    // Connection, transaction rollback, resources, operator intervention; the idle limit above; and a demoted primary.
    has_code(error, &["08", "40", "53", "57", "25P03", "25006"])
        || matches!(
            error,
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_)
        )
}

/// Whether the error has one of these SQLSTATEs, or is of one of these classes.
pub fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| codes.iter().any(|class| code.starts_with(class)))
}
