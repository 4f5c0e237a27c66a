//! An operator's commands: `migrate`, `recover`, `reseal` and `doctor`.

use std::{env, process::ExitCode};

use anyhow::{Result, ensure};
use remit_platform::{
    VaultKey,
    postgres::{Database, Postgres},
    telemetry::Logs,
    wait_for,
};
use remit_store::Store;

use crate::client::printable;

#[derive(clap::Args)]
pub(crate) struct Owner {
    #[command(flatten)]
    postgres: Postgres,
    #[command(flatten)]
    logs: Logs,
}

impl Owner {
    pub(crate) async fn migrate(&self) -> Result<()> {
        self.logs.start()?;
        wait_for(async || remit_store::migrate(&self.postgres).await).await?;
        println!("The schema is up to date.");
        Ok(())
    }

    pub(crate) async fn recover(&self) -> Result<()> {
        self.logs.start()?;
        let (database, _bar) = wait_for(async || Database::open_as_owner(&self.postgres).await).await?;
        // The backup may be from an earlier version.
        wait_for(async || remit_store::migrate(&self.postgres).await).await?;
        let store = Store::open(database, tokio::sync::mpsc::channel(1).0);
        let tenants = store.all_tenants().await?;
        ensure!(!tenants.is_empty(), "the database has no tenant. Restore the backup first");
        for (tenant, name) in tenants {
            println!("{name}: stopped, with {} unfinished runs cancelled.", store.recover(tenant).await?);
        }
        println!("Each tenant's admin goes on with `remit stops lift tenant`.");
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Reseal {
    #[command(flatten)]
    owner: Owner,
    #[command(flatten)]
    vault: VaultKey,
}

impl Reseal {
    pub(crate) async fn run(self) -> Result<()> {
        self.owner.logs.start()?;
        let vault = self.vault.open_for(false)?;
        let database = wait_for(async || Database::open_beside_services(&self.owner.postgres).await).await?;
        let (store, mut left) = (Store::open(database, tokio::sync::mpsc::channel(1).0), 0);
        for (tenant, name) in store.all_tenants().await? {
            let done = store.reseal(tenant, &vault).await?;
            println!("{name}: {} secrets are sealed under the first key.", done.secrets);
            done.left.iter().for_each(|secret| eprintln!("{name}: {secret}."));
            left += done.left.len();
        }
        ensure!(left == 0, "{left} secrets are left as they were. Keep the older keys, and run this again");
        Ok(())
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum Patient {
    /// With the API's settings
    Api(Box<remit_api::Settings>),
    /// With a worker's settings
    Worker(remit_worker::Settings),
    /// With the audit service's settings
    Audit(remit_audit::Settings),
}

impl Patient {
    /// The service whose settings are in the environment.
    pub(crate) fn guess() -> &'static str {
        let has = |name: &str| env::var_os(name).or_else(|| env::var_os(format!("{name}_FILE"))).is_some();
        [("REMIT_AUDIT_KEYS", "audit"), ("REMIT_REDIS_URL", "api")]
            .into_iter()
            .find_map(|(name, service)| has(name).then_some(service))
            .unwrap_or("worker")
    }

    pub(crate) async fn examine(self) -> ExitCode {
        let checkup = match self {
            Self::Api(settings) => remit_api::examine(*settings).await,
            Self::Worker(settings) => remit_worker::examine(settings).await,
            Self::Audit(settings) => remit_audit::examine(settings).await,
        };
        print!("{}", printable(&checkup.to_string()));
        ExitCode::from(u8::from(checkup.has_failed()))
    }
}
