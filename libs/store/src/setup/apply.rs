//! Applies a manifest that has been checked against the tenant's [`Configuration`].

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use remit_domain::{
    About, Action, Actor, Change, ChangeKind, CredentialName, CredentialTerms, Definitions, Manifest, Membership,
    Party, ScopeName, ScopeNode, TenantRole, ThingKind, Who,
};

use crate::{Access, Result, TenantTx};

/// What a tenant has now. Nobody else can change it until the transaction that read it ends.
#[derive(Debug, Clone)]
pub struct Configuration {
    pub definitions: Definitions,
    pub scopes: BTreeMap<ScopeName, ScopeNode>,
    pub credentials: BTreeMap<CredentialName, CredentialTerms>,
}

impl TenantTx {
    /// Keeps other admins' changes out until the transaction ends, and brings `access` up to date with theirs.
    pub async fn hold_configuration(&mut self, access: &Access) -> Result<Access> {
        self.lock_configuration().await?;
        self.refresh(access).await
    }

    pub async fn lock_configuration(&mut self) -> Result<()> {
        // Checking a large manifest takes a while, and this lock holds up only other admins.
        sqlx::query(
            "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
                pg_advisory_xact_lock(hashtext('remit.configuration'), hashtext(current_tenant()::text))",
        )
        .execute(self.connection())
        .await?;
        Ok(())
    }

    /// Hold the configuration first.
    pub async fn configuration(&mut self) -> Result<Configuration> {
        Ok(Configuration {
            definitions: self.definitions().await?,
            scopes: self.scopes().await?,
            credentials: self
                .credentials(None, i64::MAX)
                .await?
                .into_iter()
                .map(|credential| (credential.name, credential.terms))
                .collect(),
        })
    }

    /// With `prune`, whatever the manifest does not name is removed; a scope stays, and loses its members.
    pub async fn apply(
        &mut self,
        present: &Configuration,
        manifest: &Manifest,
        prune: bool,
        by: Actor,
    ) -> Result<Vec<Change>> {
        // All new names are added in one sorted batch, so that this cannot deadlock with another that adds them.
        let members = manifest.scopes.iter().flat_map(|scope| scope.members.iter().flatten()).map(|member| &member.who);
        let roles = [
            (TenantRole::Auditor, ThingKind::Auditors, &manifest.auditors),
            (TenantRole::Investigator, ThingKind::Investigators, &manifest.investigators),
            (TenantRole::Provisioner, ThingKind::Provisioners, &manifest.provisioners),
        ];
        let holders = roles.iter().flat_map(|(.., holders)| holders.iter().flatten());
        let parties = self.resolve(members.chain(holders).collect::<Vec<_>>()).await?;
        let mut changes = Vec::new();
        for (role, kind, holders) in roles {
            if let Some(holders) = holders.as_deref().or(prune.then_some(&[]))
                && self.replace_holders(role, holders).await?
            {
                changes.push(Change::new(ChangeKind::Updated, kind, kind));
            }
        }
        changes.extend(self.apply_scopes(present, manifest, &parties, prune, by).await?);
        let defined = &present.definitions;
        changes.extend(self.define(&defined.models, &manifest.models, prune, by).await?);
        changes.extend(self.define(&defined.tools, &manifest.tools, prune, by).await?);
        changes.extend(self.define(&defined.mcp_servers, &manifest.mcp_servers, prune, by).await?);
        changes.extend(self.define(&defined.agents, &manifest.agents, prune, by).await?);
        changes.extend(self.define(&defined.policies, &manifest.policies, prune, by).await?);
        changes.extend(self.define(&defined.hooks, &manifest.hooks, prune, by).await?);
        changes.extend(self.define(&defined.budgets, &manifest.budgets, prune, by).await?);
        if let Some(most) = manifest.max_active_runs.or(prune.then_some(0))
            && self.max_active_runs().await? != most
        {
            self.changed.max_active_runs = Some(most);
            changes.push(Change::new(ChangeKind::Updated, ThingKind::MaxActiveRuns, ThingKind::MaxActiveRuns));
        }
        if let Some(days) = manifest.retention_days.or(prune.then_some(0))
            && self.retention_days().await? != days
        {
            self.changed.retention_days = Some(days);
            changes.push(Change::new(ChangeKind::Updated, ThingKind::RetentionDays, ThingKind::RetentionDays));
        }

        self.audit(Action::ManifestApply, Some(by), About::default());
        self.audit_changes(&changes, by);
        Ok(changes)
    }

    async fn apply_scopes(
        &mut self,
        present: &Configuration,
        manifest: &Manifest,
        parties: &HashMap<&Who, Party>,
        prune: bool,
        by: Actor,
    ) -> Result<Vec<Change>> {
        let nodes = manifest.scopes.iter().map(|scope| (&scope.name, scope.node(present.scopes.get(&scope.name))));
        let placed: Vec<_> =
            nodes.filter(|(name, node)| present.scopes.get(*name).unwrap_or(&ScopeNode::default()) != node).collect();
        self.put_scopes(&placed).await?;

        let members =
            manifest.scopes.iter().flat_map(|scope| scope.members.iter().flatten().map(move |member| (scope, member)));

        // Two spellings can name one provisioned user. The first counts.
        let mut seen = HashSet::new();
        let wanted: HashSet<Membership> = members
            .filter_map(|(scope, member)| {
                let party = parties.get(&member.who)?.clone();
                Some(Membership {
                    scope: scope.name.clone(),
                    member: party,
                    roles: member.roles.clone(),
                    expires: member.expires,
                })
            })
            .filter(|membership| seen.insert((membership.scope.clone(), membership.member.clone())))
            .collect();
        let listed: BTreeMap<&ScopeName, bool> =
            manifest.scopes.iter().map(|scope| (&scope.name, scope.members.is_some())).collect();
        let replaced = |held: &Membership| listed.get(&held.scope).copied().unwrap_or(prune);
        let held: HashSet<Membership> = self.memberships().await?.into_iter().filter(replaced).collect();
        let (ended, begun): (Vec<_>, Vec<_>) = (held.difference(&wanted).collect(), wanted.difference(&held).collect());
        self.change_memberships(&ended, &begun, by).await?;

        let touched = ended.iter().chain(&begun).map(|one| &one.scope).chain(placed.iter().map(|(name, _)| *name));
        let change = |name: &ScopeName| {
            let existed = name.is_org() || present.scopes.contains_key(name);
            let change = if existed { ChangeKind::Updated } else { ChangeKind::Created };
            Change::new(change, ThingKind::Scope, name)
        };
        Ok(touched.collect::<BTreeSet<_>>().into_iter().map(change).collect())
    }
}
