//! Where content came from.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{DocumentId, Invalid, PrincipalId, Scope, SessionId};

/// Anything with its own readers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Scope(Scope),
    Session(SessionId),
    Document(DocumentId),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scope(scope) => write!(f, "scope:{scope}"),
            Self::Session(session) => write!(f, "session:{session}"),
            Self::Document(document) => write!(f, "document:{document}"),
        }
    }
}

impl FromStr for Source {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.split_once(':') {
            Some(("scope", scope)) => scope.parse().map(Self::Scope),
            Some(("session", session)) => session.parse().map(Self::Session),
            Some(("document", document)) => document.parse().map(Self::Document),
            _ => Err(Invalid::expected(text, "a source: `scope:NAME`, `session:ID` or `document:ID`")),
        }
    }
}

spelled!(Source, "scope:finance");

words! {
    /// Whether an outsider could have written any of the content.
    Trust { Trusted = "trusted", Untrusted = "untrusted" }
}

/// The sources that content was made from. It names sources, never readers, so that a change of membership applies
/// to everything at once. A label always has a source, and can only grow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(BTreeSet<Source>, Trust)")]
pub struct Label {
    sources: BTreeSet<Source>,
    trust: Trust,
}

impl TryFrom<(BTreeSet<Source>, Trust)> for Label {
    type Error = Invalid;

    fn try_from((sources, trust): (BTreeSet<Source>, Trust)) -> Result<Self, Invalid> {
        (!sources.is_empty())
            .then_some(Self { sources, trust })
            .ok_or_else(|| Invalid("a label needs at least one source".into()))
    }
}

impl Label {
    pub fn new(source: Source, trust: Trust) -> Self {
        Self { sources: BTreeSet::from([source]), trust }
    }

    /// Reads a stored label. One with no source would be open to everybody, so it is refused.
    pub fn parse(sources: &[impl AsRef<str>], untrusted: bool) -> Result<Self, Invalid> {
        let sources = sources.iter().map(|source| source.as_ref().parse()).collect::<Result<_, _>>()?;
        Self::try_from((sources, if untrusted { Trust::Untrusted } else { Trust::Trusted }))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter()
    }

    pub fn documents(&self) -> impl Iterator<Item = DocumentId> {
        self.sources().filter_map(|source| if let Source::Document(id) = source { Some(*id) } else { None })
    }

    pub fn source_names(&self) -> Vec<String> {
        self.sources().map(Source::to_string).collect()
    }

    pub fn is_untrusted(&self) -> bool {
        self.trust == Trust::Untrusted
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.sources.is_subset(&self.sources)
    }

    /// For content that leaves a session for a place with readers of its own: a memory, or a sub-agent's report.
    pub fn moved(mut self, from: SessionId, to: Source) -> Self {
        self.sources.remove(&Source::Session(from));
        self.sources.insert(to);
        self
    }

    pub fn union(labels: impl IntoIterator<Item = Self>) -> Option<Self> {
        labels.into_iter().reduce(|mut all, one| {
            all.absorb(&one);
            all
        })
    }

    pub fn absorb(&mut self, other: &Self) {
        self.sources.extend(other.sources.iter().cloned());
        self.trust = self.trust.max(other.trust);
    }
}

/// The sessions and authors that content came from. They grant nothing; erasure and lineage follow them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origins {
    pub sessions: BTreeSet<SessionId>,
    pub authors: BTreeSet<PrincipalId>,
}

impl Origins {
    pub fn absorb(&mut self, other: &Self) {
        self.sessions.extend(&other.sessions);
        self.authors.extend(&other.authors);
    }
}

/// What every piece of content carries.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    pub label: Label,
    pub origins: Origins,
}

impl Provenance {
    /// For what `author` says in `session`.
    pub fn said_in(session: SessionId, author: PrincipalId) -> Self {
        Self {
            label: Label::new(Source::Session(session), Trust::Trusted),
            origins: Origins { sessions: BTreeSet::from([session]), authors: BTreeSet::from([author]) },
        }
    }

    /// The propagate rule: what is made from two things carries both.
    pub fn absorb(&mut self, other: &Self) {
        self.label.absorb(&other.label);
        self.origins.absorb(&other.origins);
    }

    pub fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut all = all.into_iter();
        let mut union = all.next()?.clone();
        all.for_each(|one| union.absorb(one));
        Some(union)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_label_with_no_source_is_refused() {
        assert!(Label::parse(&[] as &[&str], false).is_err());
    }

    #[test]
    fn a_union_keeps_every_source_and_any_distrust() {
        let mut label = Label::parse(&["scope:hr"], true).unwrap();
        label.absorb(&Label::parse(&["scope:finance"], false).unwrap());
        assert_eq!(label.source_names(), ["scope:finance", "scope:hr"]);
        assert!(label.is_untrusted());
    }
}
