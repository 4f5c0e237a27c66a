//! Who reads a session, and so what may enter it and what each reader gets from it.

use std::{collections::BTreeSet, sync::Arc};

use crate::{Directory, Label, Party, PrincipalId, Rights, Scope, ScopeName, Session, Source, Timestamp};

/// Up to this many parties, it is quicker to go through the audience than to search it.
const FEW: usize = 16;

/// The readers of a session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Audience(pub BTreeSet<Party>);

impl Audience {
    pub fn includes(&self, reader: &Rights) -> bool {
        if self.0.len() <= FEW {
            self.0.iter().any(|party| reader.is_in(party))
        } else {
            reader.parties().any(|party| self.0.contains(&party))
        }
    }

    /// Whether anyone but one principal is, or could come to be, in it.
    pub fn is_shared(&self) -> bool {
        self.0.len() > 1 || self.0.iter().any(|party| party.principal().is_none())
    }

    /// The principals in it at `now`, with groups and scopes spelled out.
    pub fn members(&self, directory: &Directory, now: Timestamp) -> Members<'_> {
        let listed = self.0.iter().take(FEW + 1).map(Party::principal).collect::<Option<Vec<&PrincipalId>>>();
        let among = match listed.filter(|listed| listed.len() <= FEW) {
            Some(listed) => listed.into_iter().filter_map(|id| directory.rights_of(*id, now)).collect(),
            None => directory.everyone(now),
        };
        Members { audience: self, among }
    }
}

pub struct Members<'a> {
    audience: &'a Audience,
    among: Arc<[Rights]>,
}

impl Members<'_> {
    pub fn iter(&self) -> impl Iterator<Item = &Rights> {
        self.among.iter().filter(|one| self.audience.includes(one))
    }
}

impl Session {
    /// The scope whose content a source is. A document counts as its scope.
    pub fn scope_of<'a>(&'a self, source: &'a Source) -> Option<&'a Scope> {
        match source {
            Source::Scope(scope) => Some(scope),
            Source::Document(id) => self.documents.get(id).map(|access| &access.scope),
            Source::Session(_) => None,
        }
    }

    /// Whether a source is the requester's own, or of a scope that a destination is cleared for.
    pub fn may_send(&self, source: &Source, cleared_for: &[ScopeName], requester: PrincipalId) -> bool {
        match self.scope_of(source) {
            Some(Scope::Named(name)) => cleared_for.contains(name),
            Some(Scope::Personal(owner)) => *owner == requester,
            None => matches!(source, Source::Session(_)),
        }
    }

    /// Whether `reader` may read a source that this session's content can carry. Any other source is unreadable.
    pub fn lets_read(&self, reader: &Rights, source: &Source) -> bool {
        match source {
            Source::Scope(scope) => reader.reads(scope),
            Source::Document(id) => self.documents.get(id).is_some_and(|access| access.readers.includes(reader)),
            Source::Session(id) if *id == self.id => self.audience.includes(reader),
            Source::Session(id) => self.ancestors.iter().any(|one| one.id == *id && one.audience.includes(reader)),
        }
    }
}

/// The sources that may be read, by one reader or by a whole audience. It can be made only for a member of the
/// audience, so holding one proves access to the session.
#[derive(Debug, Clone)]
pub struct Clearance {
    sources: BTreeSet<Source>,
}

impl Clearance {
    /// The recheck rule: what `reader` may be given from the session.
    pub fn of_reader(reader: &Rights, session: &Session) -> Option<Self> {
        let scopes = reader.roles.keys().cloned().map(Scope::Named).chain([Scope::Personal(reader.id())]);
        let sessions = session.ancestors.iter().map(|ancestor| ancestor.id).chain([session.id]);
        let documents = session.documents.keys().copied().map(Source::Document);
        let sources = scopes.map(Source::Scope).chain(sessions.map(Source::Session)).chain(documents).collect();
        session.audience.includes(reader).then(|| Self { sources }.shared_with(reader, session))
    }

    /// The admit rule: what is left when `other`, who is in the audience, must be able to read it too.
    pub fn shared_with(mut self, other: &Rights, session: &Session) -> Self {
        self.sources.retain(|source| *source == Source::Session(session.id) || session.lets_read(other, source));
        self
    }

    /// The release rule for a model: what is left for one that is cleared only for these scopes.
    pub fn sent_to(mut self, cleared_for: &[ScopeName], requester: PrincipalId, session: &Session) -> Self {
        self.sources.retain(|source| session.may_send(source, cleared_for, requester));
        self
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter()
    }

    pub fn covers_source(&self, source: &Source) -> bool {
        self.sources.contains(source)
    }

    pub fn covers(&self, label: &Label) -> bool {
        label.sources().all(|source| self.covers_source(source))
    }
}
