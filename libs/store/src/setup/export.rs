//! Writes a tenant's configuration back as a manifest.

use std::collections::BTreeMap;

use remit_domain::{Definitions, Manifest, MemberSpec, Party, ScopeName, ScopeSpec, TenantRole, Versioned, Who};

use crate::{Result, TenantTx};

impl TenantTx {
    /// Applying it, even with `prune`, changes nothing. Each list is in order of name.
    pub async fn manifest(&mut self) -> Result<Manifest> {
        fn specs<T>(all: Vec<Versioned<T>>) -> Vec<T> {
            all.into_iter().map(|one| one.spec).collect()
        }
        let people = self.people().await?;
        let who = |party: &Party| party.convert(|id| people.directory.name_of(*id));
        let roles = self.tenant_roles().await?;
        let holders = |wanted: TenantRole| {
            let mut holders: Vec<Who> =
                roles.iter().filter(|(_, role)| *role == wanted).filter_map(|(party, _)| who(party)).collect();
            holders.sort();
            Some(holders)
        };
        let mut members = BTreeMap::<ScopeName, Vec<MemberSpec>>::new();
        for held in self.memberships().await? {
            let member = who(&held.member).map(|who| MemberSpec { who, roles: held.roles, expires: held.expires });
            members.entry(held.scope).or_default().extend(member);
        }
        let scope = |name: ScopeName| {
            let node = people.directory.scope(&name).cloned().unwrap_or_default();
            let mut members = members.remove(&name).unwrap_or_default();
            members.sort_by(|one, other| one.who.cmp(&other.who));
            ScopeSpec { name, parent: node.parent, members: Some(members), settings: Some(node.settings) }
        };
        let Definitions { models, tools, mcp_servers, agents, policies, hooks, budgets, .. } =
            self.definitions().await?;
        Ok(Manifest {
            auditors: holders(TenantRole::Auditor),
            investigators: holders(TenantRole::Investigator),
            provisioners: holders(TenantRole::Provisioner),
            scopes: people.directory.scope_names().map(scope).collect(),
            models: specs(models),
            tools: specs(tools),
            mcp_servers: specs(mcp_servers),
            agents: specs(agents),
            policies: specs(policies),
            hooks: specs(hooks),
            budgets: specs(budgets),
            max_active_runs: Some(self.max_active_runs().await?),
            retention_days: Some(self.retention_days().await?),
        })
    }

    /// As this transaction leaves it.
    pub(super) async fn max_active_runs(&mut self) -> Result<u32> {
        let stored: i64 =
            sqlx::query_scalar("SELECT max_active_runs FROM tenants").fetch_one(self.connection()).await?;
        Ok(self.changed.max_active_runs.unwrap_or(stored.try_into().unwrap_or(u32::MAX)))
    }
}
