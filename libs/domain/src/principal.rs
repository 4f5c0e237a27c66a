//! Who acts and who reads.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Alias, GroupId, GroupName, Invalid, PrincipalId, ScopeName};

words! {
    PrincipalKind { User = "user", App = "app", Agent = "agent" }
}

words! {
    /// A role over the whole tenant. Only an auditor who is an investigator too gets content by it, and is audited.
    TenantRole { Admin = "admin", Auditor = "auditor", Investigator = "investigator", Provisioner = "provisioner" }
}

words! {
    /// What an identity provider provisions.
    ScimKind { User = "User", Group = "Group" }
}

impl ScimKind {
    pub fn spell_id(self, id: Uuid) -> String {
        match self {
            Self::User => PrincipalId::from(id).to_string(),
            Self::Group => GroupId::from(id).to_string(),
        }
    }

    pub fn read_id(self, text: &str) -> Option<Uuid> {
        match self {
            Self::User => text.parse().map(PrincipalId::uuid).ok(),
            Self::Group => text.parse().map(GroupId::uuid).ok(),
        }
    }
}

/// `user:alice`, `app:helpdesk` or `agent:pricing`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PrincipalName {
    pub kind: PrincipalKind,
    pub alias: Alias,
}

impl fmt::Display for PrincipalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.alias)
    }
}

impl FromStr for PrincipalName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts = text.split_once(':').and_then(|(kind, alias)| Some((kind.parse().ok()?, alias)));
        let (kind, alias) = parts.ok_or_else(|| Invalid::expected(text, "`user:NAME`, `app:NAME` or `agent:NAME`"))?;
        Ok(Self { kind, alias: alias.parse()? })
    }
}

spelled!(PrincipalName, "user:alice");

/// A principal, and the app or peer that acts for it, if any.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Actor {
    pub principal: PrincipalId,
    pub via: Option<PrincipalId>,
}

/// Someone, or a set of people, that can be given access. `P` is a name at the API's edge and an id inside it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party<P = PrincipalId> {
    Principal(P),
    Group(GroupName),
    /// Everyone who may read the scope. A scope can be in an audience, but not in another scope.
    Scope(ScopeName),
}

/// A party as people write it.
pub type Who = Party<PrincipalName>;

impl<P> Party<P> {
    pub fn principal(&self) -> Option<&P> {
        match self {
            Self::Principal(principal) => Some(principal),
            Self::Group(_) | Self::Scope(_) => None,
        }
    }

    /// The same party, with its principal spelled another way; `None` if `convert` does not know it.
    pub fn convert<Q>(&self, convert: impl FnOnce(&P) -> Option<Q>) -> Option<Party<Q>> {
        Some(match self {
            Self::Principal(principal) => Party::Principal(convert(principal)?),
            Self::Group(group) => Party::Group(group.clone()),
            Self::Scope(scope) => Party::Scope(scope.clone()),
        })
    }
}

impl<P: fmt::Display> fmt::Display for Party<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Principal(principal) => principal.fmt(f),
            Self::Group(group) => write!(f, "group:{group}"),
            Self::Scope(scope) => write!(f, "scope:{scope}"),
        }
    }
}

impl<P: FromStr<Err = Invalid>> FromStr for Party<P> {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.split_once(':') {
            Some((kind, name)) if kind.eq_ignore_ascii_case("group") => name.parse().map(Self::Group),
            Some((kind, name)) if kind.eq_ignore_ascii_case("scope") => name.parse().map(Self::Scope),
            _ => text.parse().map(Self::Principal),
        }
    }
}

spelled!(Who, "user:alice");
