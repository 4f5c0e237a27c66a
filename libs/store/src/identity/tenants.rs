//! Tenants.

use remit_domain::{About, Action, TenantId, TenantName, TenantRole, Timestamp, Who};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Issuer, IssuerTaken, Result, Store, TenantTx};

#[derive(Debug)]
pub struct NewTenant {
    pub name: TenantName,
    pub admins: Vec<Who>,
    pub issuers: Vec<Issuer>,
}

#[derive(Debug)]
pub enum TenantConflict {
    Name,
    Issuer(IssuerTaken),
}

impl Store {
    pub async fn find_tenant(&self, name: &TenantName) -> Result<Option<TenantId>> {
        let query = sqlx::query_scalar("SELECT find_tenant($1)").bind(name.as_str());
        let id: Option<Uuid> = query.fetch_one(&mut *self.0.database.without_tenant().await?).await?;
        Ok(id.map(TenantId::from))
    }
}

impl TenantTx {
    /// Creates the tenant that this transaction is bound to. `operator` is the subject of the operator's token.
    pub async fn create_tenant(&mut self, tenant: &NewTenant, operator: &str) -> Result<Result<(), TenantConflict>> {
        let insert =
            sqlx::query("INSERT INTO tenants (name) VALUES ($1) ON CONFLICT DO NOTHING").bind(tenant.name.as_str());
        if insert.execute(self.connection()).await?.rows_affected() == 0 {
            return Ok(Err(TenantConflict::Name));
        }
        self.replace_holders(TenantRole::Admin, &tenant.admins).await?;
        self.audit(Action::TenantCreate, None, About::target(format!("tenant:{} by operator:{operator}", tenant.name)));
        Ok(self.replace_issuers(&tenant.issuers, operator).await?.map_err(TenantConflict::Issuer))
    }

    pub async fn tenant_created_at(&mut self) -> Result<Timestamp> {
        let at: OffsetDateTime =
            sqlx::query_scalar("SELECT created_at FROM tenants").fetch_one(self.connection()).await?;
        Ok(at.into())
    }
}
