//! A whole tenant: writing it out, and deleting it.

use remit_domain::{About, Action, Content, TenantId};
use remit_platform::postgres::Mode;
use remit_wire::Wire;
use serde_json::json;
use sqlx::AssertSqlSafe;

use super::LegalHold;
use crate::{Result, Store, TenantTx};

/// All but secrets, and what is only needed while Remit runs. `entries` come with their payloads.
const TABLES: [&str; 37] = [
    "tenants",
    "issuers",
    "principals",
    "principal_states",
    "tenant_roles",
    "scopes",
    "memberships",
    "scim_resources",
    "group_members",
    "definitions",
    "documents",
    "document_versions",
    "document_readers",
    "sessions",
    "audiences",
    "former_readers",
    "runs",
    "entries",
    "files",
    "workspaces",
    "workspace_nodes",
    "workspace_chunks",
    "memories",
    "skills",
    "schedules",
    "mcp_tools",
    "approvals",
    "votes",
    "questions",
    "grants",
    "stops",
    "usage",
    "deliveries",
    "sinks",
    "holds",
    "erasures",
    "reasons",
];

/// A tenant's rows as they were at one moment.
pub struct Dump {
    tx: TenantTx,
    tables: std::array::IntoIter<&'static str, { TABLES.len() }>,
    reading: Option<&'static str>,
}

impl Store {
    pub async fn dump(&self, tenant: TenantId) -> Result<Dump> {
        let mut tx = self.begin_in(tenant, Mode::LongSnapshot).await?;
        // It holds no lock that a run needs, and goes at its reader's pace.
        sqlx::raw_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'").execute(tx.connection()).await?;
        Ok(Dump { tx, tables: TABLES.into_iter(), reading: None })
    }

    pub async fn is_deleted(&self, tenant: TenantId) -> Result<bool> {
        let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM tenants WHERE deleted_at IS NOT NULL)");
        Ok(query.fetch_one(self.begin(tenant).await?.connection()).await?)
    }
}

impl Dump {
    /// The next few rows, each as a line of JSON.
    pub async fn next(&mut self) -> Result<Option<Vec<String>>> {
        let Some(table) = self.reading.or_else(|| self.tables.next()) else { return Ok(None) };
        if self.reading.replace(table).is_none() {
            let (body, join) = match table {
                "entries" => ("body", "LEFT JOIN payloads USING (tenant_id, session_id, seq)"),
                _ => ("NULL::bytea", ""),
            };
            let declare = format!(
                "CLOSE ALL; DECLARE dump CURSOR FOR SELECT (to_jsonb(t) - 'tenant_id' - 'words')::text, {body} FROM {table} t {join}"
            );
            sqlx::raw_sql(AssertSqlSafe(declare)).execute(self.tx.connection()).await?;
        }
        let fetch = if table == "files" { "FETCH 1 FROM dump" } else { "FETCH 50 FROM dump" };
        let rows: Vec<(String, Option<Vec<u8>>)> = sqlx::query_as(fetch).fetch_all(self.tx.connection()).await?;
        self.reading.take_if(|_| rows.is_empty());
        let line = |(row, body): (String, Option<Vec<u8>>)| {
            let content =
                body.as_deref().map(Content::from_bytes).transpose()?.map(|Content { text, calls, files, reasoning, frame }| {
                    let calls = calls.iter().map(|call| json!({"tool": call.name, "arguments": call.arguments}));
                    format!(
                        r#","content":{}"#,
                        json!({"text": text, "calls": calls.collect::<Vec<_>>(), "files": files, "reasoning": reasoning.as_ref().map(|it| &it.blocks), "frame": frame})
                    )
                });
            Ok(format!("{{\"table\":\"{table}\",\"row\":{row}{}}}\n", content.unwrap_or_default()))
        };
        rows.into_iter().map(line).collect::<Result<_>>().map(Some)
    }
}

impl TenantTx {
    /// Any hold forbids it. `operator` is the subject of the operator's token.
    pub async fn delete_tenant(&mut self, operator: &str) -> Result<Result<(), LegalHold>> {
        self.lock_configuration().await?;
        if let Some(hold) = self.holds(false, None, 1).await?.pop() {
            return Ok(Err(hold));
        }
        self.hold_epoch().await?;
        sqlx::query("SELECT delete_tenant()").execute(self.connection()).await?;
        self.audit(Action::TenantDelete, None, About::target(format!("by operator:{operator}")));
        Ok(Ok(()))
    }
}
