//! Seals a tenant's secrets anew under the vault's first key, so that the older keys can go.

use remit_domain::{About, Action, TenantId};
use remit_platform::Vault;
use sqlx::AssertSqlSafe;

use crate::{Result, Store};

/// Each table with a `sealed` column, and what a row's secret is sealed under. A test holds this to the schema.
const SEALED: [(&str, &str); 5] = [
    ("event_sources", "'event-source/' || name"),
    ("credentials", "name"),
    ("held_secrets", "name || '/' || holder"),
    ("signing_keys", "'ten_' || replace(tenant_id::text, '-', '')"),
    ("webhooks", "'whk_' || replace(id::text, '-', '')"),
];

#[derive(Debug, Default)]
pub struct Resealed {
    pub secrets: u64,
    /// Those that no key opens, and those that were being renewed. They are left as they are.
    pub left: Vec<String>,
}

impl Store {
    /// Only the database's owner may. The services go on meanwhile.
    pub async fn reseal(&self, tenant: TenantId, vault: &Vault) -> Result<Resealed> {
        let mut done = Resealed::default();
        for (table, place) in SEALED {
            let select =
                sqlx::query_as(AssertSqlSafe(format!("SELECT {place}, sealed FROM {table} WHERE sealed <> ''")));
            let rows: Vec<(String, Vec<u8>)> = select.fetch_all(self.begin(tenant).await?.connection()).await?;
            let is_idle = if table == "held_secrets" { "busy_until < now()" } else { "true" };
            for (name, old) in rows {
                let new = vault.open(tenant, &name, &old).and_then(|secret| vault.seal(tenant, &name, &secret));
                let Ok(new) = new else {
                    done.left.push(format!("{name} in {table} opens with none of the keys"));
                    continue;
                };
                let mut tx = self.begin(tenant).await?;
                let update = format!("UPDATE {table} SET sealed = $1 WHERE {place} = $2 AND sealed = $3 AND {is_idle}");
                match sqlx::query(AssertSqlSafe(update))
                    .bind(new)
                    .bind(&name)
                    .bind(old)
                    .execute(tx.connection())
                    .await?
                    .rows_affected()
                {
                    0 => done.left.push(format!("{name} in {table} was being changed")),
                    _ => done.secrets += 1,
                }
                tx.commit().await?;
            }
        }
        let mut tx = self.begin(tenant).await?;
        tx.audit(Action::VaultReseal, None, About { count: Some(done.secrets), ..About::default() });
        tx.commit().await.map(|()| done)
    }
}
