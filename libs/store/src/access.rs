//! A tenant's directory and catalog, as they stand now. Each use checks their versions in Postgres, so a change
//! applies to the very next request; only a change makes a process read them again.

use std::{collections::HashMap, sync::Arc};

use remit_domain::{AccessEpoch, Controls, CredentialName, Definitions, TenantId};
use remit_kernel::{Catalog, Overrides};
use remit_platform::postgres::Mode;

use crate::{Credential, Error, People, Result, Store, TenantTx};

#[derive(Clone)]
pub struct Access {
    pub tenant: TenantId,
    pub epoch: AccessEpoch,
    pub people: Arc<People>,
    versions: Versions,
}

/// What a worker needs to act for a tenant.
pub struct Toolkit {
    pub catalog: Arc<Catalog>,
    pub credentials: HashMap<CredentialName, Credential>,
}

/// Of all that a tenant's processes keep in memory.
#[derive(Clone, Copy, sqlx::FromRow)]
pub struct Versions {
    access_epoch: i64,
    directory_version: i64,
    catalog_version: i64,
    controls_version: i64,
    max_active_runs: i64,
}

macro_rules! versions {
    () => {
        "access_epoch, directory_version, catalog_version, controls_version, max_active_runs"
    };
}

impl Access {
    fn new(tenant: TenantId, versions: Versions, people: Arc<People>) -> Self {
        Self { tenant, epoch: AccessEpoch(versions.access_epoch), people, versions }
    }

    pub(crate) fn max_active_runs(&self) -> Option<i64> {
        Some(self.versions.max_active_runs).filter(|most| *most > 0)
    }
}

impl Store {
    /// What it returns may be newer than its epoch, and is never older.
    pub async fn access(&self, tenant: TenantId) -> Result<Access> {
        let query = sqlx::query_as(concat!("SELECT ", versions!(), " FROM read_tenant($1)")).bind(tenant.uuid());
        let versions = query.fetch_optional(self.0.database.lend(tenant).await?.connection()).await?;
        self.access_at(tenant, versions.ok_or(Error::TenantGone)?).await
    }

    /// As `access`, for versions that a transaction has read beside other things. It must have ended: this may begin one.
    pub async fn access_at(&self, tenant: TenantId, versions: Versions) -> Result<Access> {
        let load = || async {
            let mut tx = self.begin_in(tenant, Mode::Snapshot).await?;
            Ok((tx.versions().await?.directory_version, tx.people().await?))
        };
        let people = self.0.people.get(tenant, versions.directory_version, load).await?;
        Ok(Access::new(tenant, versions, people))
    }

    /// What this process last read, without asking Postgres. It is good only for refusing early.
    pub fn people_last_seen(&self, tenant: TenantId) -> Option<Arc<People>> {
        self.0.people.peek(tenant)
    }

    pub async fn catalog(&self, access: &Access) -> Result<Arc<Catalog>> {
        let load = || async {
            let mut tx = self.begin_in(access.tenant, Mode::Snapshot).await?;
            let (version, definitions) = (tx.versions().await?.catalog_version, tx.definitions().await?);
            drop(tx);
            Ok((version, remit_platform::on_deep_stack(|| Catalog::compile(definitions)).await??))
        };
        self.0.catalogs.get(access.tenant, access.versions.catalog_version, load).await
    }

    pub async fn toolkit(&self, access: &Access) -> Result<Arc<Toolkit>> {
        let load = || async {
            let catalog = self.catalog(access).await?;
            let credentials = self.begin(access.tenant).await?.sealed_credentials().await?;
            Ok((access.versions.catalog_version, Toolkit { catalog, credentials }))
        };
        self.0.toolkits.get(access.tenant, access.versions.catalog_version, load).await
    }

    pub async fn overrides(&self, access: &Access) -> Result<Arc<Overrides>> {
        let load = || async {
            let mut tx = self.begin_in(access.tenant, Mode::Snapshot).await?;
            let version = tx.versions().await?.controls_version;
            let stops = tx.stops(None, i64::MAX).await?.into_iter().map(|stop| (stop.target, stop.reason)).collect();
            let controls = Controls { stops, grants: tx.live_grants().await? };
            drop(tx);
            Ok((version, remit_platform::on_deep_stack(|| Overrides::compile(controls)).await?))
        };
        self.0.overrides.get(access.tenant, access.versions.controls_version, load).await
    }
}

impl TenantTx {
    /// On this transaction's own connection: its caller may hold a lock that the pool's other users wait for.
    pub(crate) async fn refresh(&mut self, access: &Access) -> Result<Access> {
        let versions = self.versions().await?;
        let is_fresh = versions.directory_version == access.versions.directory_version;
        let people = if is_fresh { access.people.clone() } else { Arc::new(self.people().await?) };
        Ok(Access::new(access.tenant, versions, people))
    }

    /// At least as new as `access`, and from memory unless they have changed. A transaction that has changed them
    /// itself reads its own, which no other may be given.
    pub async fn defined(&mut self, access: &Access) -> Result<Arc<Definitions>> {
        if self.changed.catalog {
            return self.definitions().await.map(Arc::new);
        }
        let (store, version) = (self.store.clone(), access.versions.catalog_version);
        store.0.definitions.get(access.tenant, version, async || Ok((version, self.definitions().await?))).await
    }

    pub async fn versions(&mut self) -> Result<Versions> {
        let query = sqlx::query_as(concat!("SELECT ", versions!(), " FROM tenants WHERE deleted_at IS NULL"));
        query.fetch_optional(self.connection()).await?.ok_or(Error::TenantGone)
    }
}
