//! What agents remember from one session to the next.

use crate::{
    Directory, MemoryId, Party, PrincipalId, Provenance, Rights, Role, Scope, Session, SessionId, Source, Text,
    Timestamp, Version,
};

words! {
    #[derive(Default)]
    MemoryKind {
        /// Something that happened.
        Episodic = "episodic",
        /// A fact or a preference.
        #[default]
        Semantic = "semantic",
        /// How to do something.
        Procedural = "procedural",
    }
}

/// A new memory, or a new version of one.
#[derive(Debug, Clone, PartialEq)]
pub struct Fact {
    pub id: MemoryId,
    pub kind: MemoryKind,
    pub text: Text,
    /// The scope that it is saved to, or else its session.
    pub home: Source,
}

/// One version. For each reader, a memory is the latest version that they may read.
#[derive(Debug, Clone)]
pub struct Memory {
    pub fact: Fact,
    /// This version's own id.
    pub stamp: MemoryId,
    /// Counted among those that the reader may read.
    pub version: Version,
    pub provenance: Provenance,
    pub saved_by: PrincipalId,
    /// Absent if a person wrote it.
    pub saved_in: Option<SessionId>,
    pub saved_at: Timestamp,
}

impl Memory {
    /// For one who may read it: it is theirs or made from their words, or they manage its scope.
    pub fn may_be_changed_by(&self, reader: &Rights) -> bool {
        self.provenance.origins.authors.contains(&reader.id())
            || match &self.fact.home {
                Source::Scope(Scope::Named(name)) => reader.holds(Role::Admin, name),
                _ => true,
            }
    }
}

impl Session {
    /// The scope whose readers are just the audience, if there is one.
    pub fn matching_scope(&self, directory: &Directory, now: Timestamp) -> Option<Scope> {
        let parties = &self.audience.0;
        let holds_all = |scope: &Scope| {
            let reads = |id: &PrincipalId| directory.rights_of(*id, now).is_some_and(|one| one.reads(scope));
            parties.iter().all(|party| *party == scope.readers() || party.principal().is_some_and(reads))
        };
        let scope_of = |party: &Party| match party {
            Party::Scope(name) => Some(Scope::Named(name.clone())),
            Party::Principal(id) => (parties.len() == 1).then_some(Scope::Personal(*id)),
            Party::Group(_) => None,
        };
        parties.iter().filter_map(scope_of).find(holds_all)
    }
}
