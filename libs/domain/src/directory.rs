//! A tenant's people and scopes at one moment, and the rights that follow from them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    Actor, GroupName, Membership, Party, PrincipalId, PrincipalKind, PrincipalName, Role, Scope, ScopeName, ScopeNode,
    ScopeSettings, TenantRole, Timestamp,
};

#[derive(Debug, Clone)]
pub struct Principal {
    pub id: PrincipalId,
    pub name: PrincipalName,
    pub groups: BTreeSet<GroupName>,
    /// Groups that came from a token are believed only until this time.
    pub groups_until: Timestamp,
    /// That token had too many groups to list.
    pub groups_unknown: bool,
    pub active: bool,
}

impl Principal {
    fn parties(&self, now: Timestamp) -> impl Iterator<Item = Party> {
        let groups = self.groups.iter().filter(move |_| now < self.groups_until);
        groups.cloned().map(Party::Group).chain([Party::Principal(self.id)])
    }
}

/// Counts the changes to who may do what in a tenant. An intent commits only under the epoch that it was gated in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AccessEpoch(pub i64);

#[derive(Debug, Default)]
pub struct Directory {
    principals: HashMap<PrincipalId, Principal>,
    ids: HashMap<PrincipalName, PrincipalId>,
    /// Provisioned users, by their names in lower case and by their external ids.
    provisioned: HashMap<String, PrincipalId>,
    scopes: BTreeMap<ScopeName, ScopeNode>,
    memberships: HashMap<Party, Vec<Membership>>,
    tenant_roles: HashMap<Party, BTreeSet<TenantRole>>,
    /// Everyone's rights, and until when they hold. Every run in a large audience needs them.
    everyone: Mutex<Option<(Timestamp, Arc<[Rights]>)>>,
}

impl Directory {
    pub fn add_principal(&mut self, principal: Principal) {
        self.ids.insert(principal.name.clone(), principal.id);
        self.principals.insert(principal.id, principal);
    }

    /// Add the principal first.
    pub fn add_provisioned(&mut self, id: PrincipalId, external_id: Option<String>) {
        let folded = self.principals.get(&id).map(|user| user.name.alias.as_str().to_lowercase());
        self.provisioned.extend(folded.into_iter().chain(external_id).map(|alias| (alias, id)));
    }

    pub fn add_scope(&mut self, scope: ScopeName, node: ScopeNode) {
        self.scopes.insert(scope, node);
    }

    pub fn add_membership(&mut self, membership: Membership) {
        self.memberships.entry(membership.member.clone()).or_default().push(membership);
    }

    pub fn add_tenant_role(&mut self, holder: Party, role: TenantRole) {
        self.tenant_roles.entry(holder).or_default().insert(role);
    }

    pub fn principal(&self, id: PrincipalId) -> Option<&Principal> {
        self.principals.get(&id)
    }

    pub fn name_of(&self, id: PrincipalId) -> Option<PrincipalName> {
        self.principal(id).map(|principal| principal.name.clone())
    }

    pub fn id_of(&self, name: &PrincipalName) -> Option<PrincipalId> {
        let alias = Some(name.alias.as_str()).filter(|_| name.kind == PrincipalKind::User);
        let provisioned = || {
            alias.and_then(|alias| self.provisioned.get(alias).or_else(|| self.provisioned.get(&alias.to_lowercase())))
        };
        self.ids.get(name).or_else(provisioned).copied()
    }

    pub fn has_scope(&self, scope: &ScopeName) -> bool {
        scope.is_org() || self.scopes.contains_key(scope)
    }

    pub fn scope(&self, name: &ScopeName) -> Option<&ScopeNode> {
        self.scopes.get(name)
    }

    /// In order, with `org`.
    pub fn scope_names(&self) -> impl Iterator<Item = ScopeName> {
        self.scopes.keys().cloned().chain([ScopeName::org()]).collect::<BTreeSet<_>>().into_iter()
    }

    /// The settings of `scope` under those of the scopes above it.
    pub fn settings(&self, scope: &Scope) -> ScopeSettings {
        let own = |name| self.scopes.get(&name).map(|node| node.settings.clone()).unwrap_or_default();
        self.lineage(scope)
            .into_iter()
            .rev()
            .map(own)
            .reduce(|above, below| above.narrowed_by(&below))
            .unwrap_or_default()
    }

    /// The principals and groups whose membership lets them read the scope. `org` lists itself, as it holds everyone.
    pub fn readers_listed_in(&self, scope: &ScopeName, now: Timestamp) -> BTreeSet<Party> {
        let reads = |held: &&Membership| {
            held.scope == *scope && held.is_live(now) && held.roles.iter().any(|role| role.reads())
        };
        let listed = self.memberships.values().flatten().filter(reads).map(|held| held.member.clone());
        listed.chain(scope.is_org().then(|| Party::Scope(scope.clone()))).collect()
    }

    /// The named scopes from `scope` up to `org`, nearest first.
    pub fn lineage(&self, scope: &Scope) -> Vec<ScopeName> {
        let first = match scope {
            Scope::Named(name) => name.clone(),
            Scope::Personal(_) => ScopeName::org(),
        };
        let chain = std::iter::successors(Some(first), |name| self.scopes.get(name)?.parent.clone());
        chain.take(self.scopes.len() + 1).collect()
    }

    /// What one principal holds at `now`. An unknown or deactivated one holds nothing.
    pub fn rights_of(&self, id: PrincipalId, now: Timestamp) -> Option<Rights> {
        let principal = self.principals.get(&id).filter(|principal| principal.active)?;
        let mut rights = Rights {
            actor: Actor { principal: id, via: None },
            name: principal.name.clone(),
            via: None,
            groups: BTreeSet::new(),
            groups_unknown: principal.groups_unknown || principal.groups_until <= now,
            roles: BTreeMap::new(),
            tenant_roles: BTreeSet::new(),
        };
        if principal.name.kind != PrincipalKind::Agent {
            rights.roles.insert(ScopeName::org(), BTreeSet::from([Role::Member]));
        }
        for party in principal.parties(now) {
            let memberships = self.memberships.get(&party).into_iter().flatten();
            for membership in memberships.filter(|membership| membership.is_live(now)) {
                rights.roles.entry(membership.scope.clone()).or_default().extend(&membership.roles);
            }
            rights.tenant_roles.extend(self.tenant_roles.get(&party).into_iter().flatten());
            if let Party::Group(group) = party {
                rights.groups.insert(group);
            }
        }
        Some(rights)
    }

    /// An app or peer that acts for someone has their roles only in the scopes that it may read too, and is an
    /// admin or an auditor only where it is one itself.
    pub fn rights(&self, actor: Actor, now: Timestamp) -> Option<Rights> {
        let mut rights = self.rights_of(actor.principal, now)?;
        if let Some(via) = actor.via {
            let delegate = self.rights_of(via, now)?;
            rights.roles.retain(|scope, _| delegate.reads_scope(scope));
            for (_, roles) in rights.roles.iter_mut().filter(|(scope, _)| !delegate.holds(Role::Admin, scope)) {
                roles.remove(&Role::Admin);
            }
            rights.tenant_roles.retain(|role| delegate.tenant_roles.contains(role));
            rights.actor = actor;
            rights.via = Some(delegate.name);
        }
        Some(rights)
    }

    /// A session lives in its agent's scope or one below it, of which its creator is a member. Every principal has a
    /// personal scope, so that one counts only for members of `org`.
    pub fn may_host(&self, creator: &Rights, scope: &Scope, agent_scope: &ScopeName) -> bool {
        let member = match scope {
            Scope::Named(name) => creator.holds(Role::Member, name),
            Scope::Personal(owner) => *owner == creator.id() && creator.holds(Role::Member, &ScopeName::org()),
        };
        member && self.lineage(scope).contains(agent_scope)
    }

    /// The rights of every principal, in no order. Ask only once the directory is complete.
    pub fn everyone(&self, now: Timestamp) -> Arc<[Rights]> {
        let mut kept = self.everyone.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|(until, _)| *until <= now);
        let work_out =
            || (self.next_expiry(now), self.principals.keys().filter_map(|id| self.rights_of(*id, now)).collect());
        kept.get_or_insert_with(work_out).1.clone()
    }

    /// Whether a group has the role. Its members may be people who have not signed in yet.
    pub fn some_group_holds(&self, role: Role, scope: &ScopeName, now: Timestamp) -> bool {
        let groups = self.memberships.iter().filter(|(member, _)| matches!(member, Party::Group(_)));
        groups
            .flat_map(|(_, held)| held)
            .any(|held| held.scope == *scope && held.roles.contains(&role) && held.is_live(now))
    }

    /// The next moment at which rights change by the passing of time alone.
    pub fn next_expiry(&self, now: Timestamp) -> Timestamp {
        let groups = self.principals.values().map(|one| one.groups_until);
        let memberships = self.memberships.values().flatten().filter_map(|membership| membership.expires);
        groups.chain(memberships).filter(|end| now < *end).min().unwrap_or(Timestamp::NEVER)
    }
}

/// What an actor may do at one moment. Only a [`Directory`] makes one.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Rights {
    pub actor: Actor,
    pub name: PrincipalName,
    pub via: Option<PrincipalName>,
    pub groups: BTreeSet<GroupName>,
    /// They may be in groups that are not known, which is not the same as being in none.
    pub groups_unknown: bool,
    pub roles: BTreeMap<ScopeName, BTreeSet<Role>>,
    pub tenant_roles: BTreeSet<TenantRole>,
}

impl Rights {
    pub fn id(&self) -> PrincipalId {
        self.actor.principal
    }

    pub fn holds(&self, role: Role, scope: &ScopeName) -> bool {
        self.roles.get(scope).is_some_and(|roles| roles.contains(&role))
    }

    pub fn reads_scope(&self, scope: &ScopeName) -> bool {
        self.roles.get(scope).is_some_and(|roles| roles.iter().any(|role| role.reads()))
    }

    pub fn reads(&self, scope: &Scope) -> bool {
        match scope {
            Scope::Named(name) => self.reads_scope(name),
            Scope::Personal(owner) => *owner == self.id(),
        }
    }

    /// An approver may do whatever a member may.
    pub fn may_write(&self, scope: &Scope) -> bool {
        self.may_approve(scope) || matches!(scope, Scope::Named(name) if self.holds(Role::Member, name))
    }

    /// For a named scope, only a person does.
    pub fn may_approve(&self, scope: &Scope) -> bool {
        match scope {
            Scope::Named(name) => self.holds(Role::Approver, name) && self.is_person(),
            Scope::Personal(owner) => *owner == self.id(),
        }
    }

    pub fn is_in(&self, party: &Party) -> bool {
        match party {
            Party::Principal(id) => *id == self.id(),
            Party::Group(group) => self.groups.contains(group),
            Party::Scope(scope) => self.reads_scope(scope),
        }
    }

    /// Every party that includes the actor.
    pub fn parties(&self) -> impl Iterator<Item = Party> {
        let groups = self.groups.iter().cloned().map(Party::Group);
        let scopes = self.roles.keys().filter(|scope| self.reads_scope(scope)).cloned().map(Party::Scope);
        [Party::Principal(self.id())].into_iter().chain(groups).chain(scopes)
    }

    /// Only people approve: directly, or through an app, but never through an agent.
    pub fn is_person(&self) -> bool {
        self.name.kind == PrincipalKind::User && self.via.as_ref().is_none_or(|via| via.kind != PrincipalKind::Agent)
    }
}
