//! Inside, principals are ids. At the edge they are names.

use crate::{Directory, Invalid, Label, Party, PrincipalId, PrincipalKind, PrincipalName, Scope, Source, Who};

pub fn principal(directory: &Directory, id: PrincipalId) -> String {
    if id == PrincipalId::OPERATOR {
        return "operator".into();
    }
    directory.name_of(id).map_or_else(|| id.to_string(), |name| name.to_string())
}

/// `personal:alice` for a user, and `personal:app:helpdesk` for any other principal.
pub fn scope(directory: &Directory, scope: &Scope) -> String {
    let owner = if let Scope::Personal(owner) = scope { directory.name_of(*owner) } else { None };
    match owner {
        Some(PrincipalName { kind: PrincipalKind::User, alias }) => format!("personal:{alias}"),
        Some(name) => format!("personal:{name}"),
        None => scope.to_string(),
    }
}

pub fn who(directory: &Directory, party: &Party) -> Option<Who> {
    party.convert(|id| directory.name_of(*id))
}

pub fn source(directory: &Directory, source: &Source) -> String {
    match source {
        Source::Scope(inner) => format!("scope:{}", scope(directory, inner)),
        Source::Session(_) | Source::Document(_) => source.to_string(),
    }
}

pub fn sources(directory: &Directory, label: &Label) -> Vec<String> {
    label.sources().map(|one| source(directory, one)).collect()
}

/// A principal, by its id or its name.
pub fn read_principal(directory: &Directory, text: &str) -> Result<Option<PrincipalId>, Invalid> {
    text.parse().map(Some).or_else(|_| text.parse().map(|name| directory.id_of(&name)))
}

/// A scope as [`scope`] spells it, or with its owner's id. `None` if nobody has the name.
pub fn read_scope(directory: &Directory, text: &str) -> Result<Option<Scope>, Invalid> {
    let Some(owner) = text.strip_prefix("personal:") else { return text.parse().map(Some) };
    let owner = read_principal(directory, owner).or_else(|_| read_principal(directory, &format!("user:{owner}")))?;
    Ok(owner.map(Scope::Personal))
}

pub fn read_source(directory: &Directory, text: &str) -> Result<Option<Source>, Invalid> {
    match text.strip_prefix("scope:") {
        Some(scope) => Ok(read_scope(directory, scope)?.map(Source::Scope)),
        None => text.parse().map(Some),
    }
}
