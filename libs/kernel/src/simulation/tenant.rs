//! The people, scopes and tools that a simulated history plays with.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, LazyLock},
};

use remit_domain::{
    AccessEpoch, Actor, Audience, Definitions, Directory, HookPoint, Membership, Party, Principal, PrincipalId, Role,
    Scope, ScopeName, Session, Timestamp, Versioned,
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{Catalog, Gate};

pub(super) const ALICE: u128 = 1;
pub(super) const BOB: u128 = 2;
pub(super) const CAROL: u128 = 3;
/// Approves for both scopes, and is never in the audience.
pub(super) const HANA: u128 = 4;
pub(super) const TOOLS: [&str; 7] = ["payroll", "ledger", "lookup", "diary", "post", "ask_user", "no_such_tool"];

pub(super) fn actor(person: u128) -> Actor {
    Actor { principal: PrincipalId::from(Uuid::from_u128(person)), via: None }
}

/// Without hooks, and with one at every point.
static CATALOGS: LazyLock<[Arc<Catalog>; 2]> = LazyLock::new(|| [0, 1].map(catalog));

fn catalog(hooks: usize) -> Arc<Catalog> {
    fn defined<T: serde::de::DeserializeOwned>(specs: &[Value]) -> Vec<Versioned<T>> {
        specs.iter().map(|spec| Versioned { version: 1, spec: serde_json::from_value(spec.clone()).unwrap() }).collect()
    }
    let url = "http://simulated.example";
    let tool = |name: &str, effect: &str, source: Option<&str>| json!({"name": name, "http": {"url": url}, "effect": effect, "source": source});
    let agent = |engine: &str| json!({"name": engine, "engine": engine, "tools": TOOLS[..6]});
    let definitions = Definitions {
        models: defined(&[json!({"name": "default", "base_url": url, "model": "simulated"})]),
        tools: defined(&[
            tool("payroll", "read", Some("hr")),
            tool("ledger", "read", Some("finance")),
            tool("lookup", "read", Some("org")),
            tool("diary", "read", None),
            tool("post", "write", Some("org")),
        ]),
        mcp_servers: Vec::new(),
        listings: Default::default(),
        agents: defined(&[agent("react"), agent("plan")]),
        policies: defined(&[
            json!({"name": "open", "cedar": r#"permit (principal, action == Action::"tool:post", resource);"#}),
        ]),
        hooks: defined(&[json!({"name": "dlp", "on": HookPoint::WORDS, "url": url, "credential": "key"})][..hooks]),
        budgets: defined(&[json!({"name": "ample", "per": "tenant", "period": "day", "tokens": 1_000_000})]),
        pinned_agents: Vec::new(),
    };
    Arc::new(Catalog::compile(definitions).unwrap())
}

/// Bob is never in `hr`.
pub(super) struct Tenant {
    pub(super) audience: BTreeSet<u128>,
    pub(super) members: BTreeSet<(u128, &'static str)>,
    pub(super) hooked: bool,
    agent: &'static str,
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the audience is {:?}, and the members are {:?}", self.audience, self.members)
    }
}

impl Tenant {
    pub(super) fn new(agent: &'static str, hooked: bool) -> Self {
        let members =
            [(ALICE, "hr"), (ALICE, "finance"), (BOB, "finance"), (CAROL, "hr"), (HANA, "hr"), (HANA, "finance")];
        Self { audience: [ALICE].into(), members: members.into(), hooked, agent }
    }

    /// Said without the code under test. A mark is a scope's name, or the id of a diary's owner.
    pub(super) fn may_read(&self, person: u128, mark: &str) -> bool {
        mark == "org"
            || mark == Scope::Personal(actor(person).principal).to_string()
            || self.members.iter().any(|held| *held == (person, mark))
    }

    pub(super) fn session(&self) -> Arc<Session> {
        Arc::new(Session {
            id: Uuid::from_u128(1).into(),
            agent: self.agent.parse().unwrap(),
            scope: Scope::Named(ScopeName::org()),
            creator: actor(ALICE).principal,
            audience: Audience(self.audience.iter().map(|person| Party::Principal(actor(*person).principal)).collect()),
            ancestors: Vec::new(),
            documents: Default::default(),
            details: Default::default(),
            brief: None,
            created_at: Timestamp::from_micros(0),
        })
    }

    pub(super) fn directory(&self) -> Directory {
        let mut directory = Directory::default();
        for person in [ALICE, BOB, CAROL, HANA] {
            let (id, name) = (actor(person).principal, format!("user:p{person}").parse().unwrap());
            directory.add_principal(Principal {
                id,
                name,
                groups: BTreeSet::new(),
                groups_until: Timestamp::NEVER,
                groups_unknown: false,
                active: true,
            });
        }
        for (person, scope) in &self.members {
            let roles = [if *person == HANA { Role::Approver } else { Role::Member }].into();
            directory.add_membership(Membership {
                scope: scope.parse().unwrap(),
                member: Party::Principal(actor(*person).principal),
                roles,
                expires: None,
            });
        }
        directory
    }

    pub(super) fn gate(&self) -> Gate {
        Gate::new(
            AccessEpoch(0),
            CATALOGS[usize::from(self.hooked)].clone(),
            Arc::new(self.directory()),
            Arc::default(),
            self.session(),
        )
    }
}
