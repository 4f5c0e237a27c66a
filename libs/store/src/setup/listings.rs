//! What MCP servers list, and what admins have accepted of it.

use std::collections::BTreeMap;

use remit_domain::{About, Action, Actor, Change, ChangeKind, ListedTool, Listing, McpServerSpec, ServerName};

use crate::{InquiryKind, Result, TenantTx};

#[derive(Debug, sqlx::FromRow)]
pub struct McpToolRow {
    pub name: String,
    /// These two are a [`ListedTool`] in JSON.
    pub listed: Option<String>,
    pub accepted: Option<String>,
    pub fault: Option<String>,
}

impl TenantTx {
    pub(super) async fn listings(&mut self) -> Result<BTreeMap<ServerName, Vec<Listing>>> {
        let query = sqlx::query_as(
            "SELECT subject, version, accepted, listed IS DISTINCT FROM accepted
             FROM inquiries LEFT JOIN mcp_tools ON server = subject AND accepted IS NOT NULL
             WHERE kind = 'tools' AND succeeded_at IS NOT NULL ORDER BY name",
        );
        let rows: Vec<(String, Option<i32>, Option<String>, bool)> = query.fetch_all(self.connection()).await?;
        let mut all = BTreeMap::<ServerName, Vec<Listing>>::new();
        for (server, version, accepted, is_held) in rows {
            let tools = all.entry(server.parse()?).or_default();
            if let Some((version, accepted)) = version.zip(accepted) {
                tools.push(Listing {
                    version: version.cast_unsigned(),
                    accepted: serde_json::from_str(&accepted)?,
                    is_held,
                });
            }
        }
        Ok(all)
    }

    pub async fn mcp_tools(&mut self, server: &str) -> Result<Vec<McpToolRow>> {
        let query = sqlx::query_as(
            "SELECT name, listed, accepted, fault FROM mcp_tools WHERE server = $1 AND coalesce(listed, accepted) IS NOT NULL ORDER BY name",
        );
        Ok(query.bind(server).fetch_all(self.connection()).await?)
    }

    /// A new or changed server is to be listed. A removed one's rows stay, so that no version of a tool is used twice.
    pub(super) async fn follow_servers(&mut self, changes: &[Change], by: Actor) -> Result<()> {
        for Change { change, name, .. } in changes {
            if *change == ChangeKind::Removed {
                let forget = sqlx::query(
                    "WITH asked AS (DELETE FROM inquiries WHERE kind = 'tools' AND subject = $1)
                     UPDATE mcp_tools SET listed = NULL, accepted = NULL WHERE server = $1",
                );
                forget.bind(name).execute(self.connection()).await?;
            } else if let Some(server) = self.current::<McpServerSpec>(Some(&[name])).await?.pop() {
                self.inquire(InquiryKind::Tools, name, by.principal, server.command.is_some()).await?;
            }
        }
        Ok(())
    }

    /// Each tool comes with its fault, if it has one. A server's first listing is accepted: an admin has just named it.
    pub async fn record_listing(
        &mut self,
        server: &str,
        tools: &[(ListedTool, Option<String>)],
        is_first: bool,
    ) -> Result<()> {
        let definitions = tools.iter().map(|(tool, _)| serde_json::to_string(tool)).collect::<Result<Vec<_>, _>>()?;
        let changed: i64 = sqlx::query_scalar(
            "WITH put AS (
                INSERT INTO mcp_tools (server, name, listed, fault) SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[])
                ON CONFLICT (tenant_id, server, name) DO UPDATE SET listed = excluded.listed, fault = excluded.fault
                WHERE mcp_tools.listed IS DISTINCT FROM excluded.listed RETURNING 1
             ), gone AS (UPDATE mcp_tools SET listed = NULL WHERE server = $1 AND name <> ALL ($2) AND listed IS NOT NULL AND version > 0 RETURNING 1
             ), never_used AS (DELETE FROM mcp_tools WHERE server = $1 AND name <> ALL ($2) AND version = 0)
             SELECT (SELECT count(*) FROM put) + (SELECT count(*) FROM gone)",
        )
        .bind(server)
        .bind(Vec::from_iter(tools.iter().map(|(tool, _)| tool.name.as_str())))
        .bind(definitions)
        .bind(Vec::from_iter(tools.iter().map(|(_, fault)| fault.as_deref())))
        .fetch_one(self.connection())
        .await?;
        if is_first {
            self.accept(server, None).await?;
        } else if changed == 0 {
            return Ok(());
        }
        let (outcome, count) = (Some(if is_first { "accepted" } else { "held" }), Some(changed.cast_unsigned()));
        self.audit(Action::McpList, None, About { outcome, count, ..About::target(format!("mcp_server:{server}")) });
        // The worker's role may move these two and nothing else.
        self.hold_epoch().await?;
        sqlx::query("UPDATE tenants SET access_epoch = access_epoch + 1, catalog_version = catalog_version + 1")
            .execute(self.connection())
            .await?;
        Ok(())
    }

    /// Hold the configuration first.
    pub async fn accept_tools(&mut self, server: &str, names: &[&str], by: Actor) -> Result<()> {
        self.accept(server, Some(names)).await?;
        self.changed.catalog = true;
        for name in names {
            self.audit(Action::McpAccept, Some(by), About::target(format!("tool:{server}.{name}")));
        }
        Ok(())
    }

    async fn accept(&mut self, server: &str, names: Option<&[&str]>) -> Result<()> {
        let update = sqlx::query(
            "UPDATE mcp_tools SET accepted = listed, version = version + 1
             WHERE server = $1 AND ($2::text[] IS NULL OR name = ANY ($2)) AND fault IS NULL AND listed IS DISTINCT FROM accepted",
        );
        update.bind(server).bind(names).execute(self.connection()).await?;
        Ok(())
    }
}
