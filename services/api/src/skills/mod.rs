//! Skills, per scope. A scope's readers use them, its admins decide on them, and its members propose them.

mod read;
mod write;

use std::str::FromStr;

use base64::{Engine, prelude::BASE64_STANDARD};
use remit_domain::{Invalid, Label, Scope, SkillStatus, Source, Timestamp, Trust, Version};
use remit_store::{SkillRow, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub(crate) use self::{read::*, write::*};
use crate::{
    auth::Caller,
    http::{Problem, Result},
    names,
};

/// It stands where a scope would, and is no scope's name.
const BUILT_IN: &str = "remit:built-in";

#[derive(Serialize, ToSchema)]
#[schema(as = Skill)]
struct SkillView {
    /// `remit:built-in` for one that comes with Remit.
    scope: String,
    name: String,
    version: u32,
    status: SkillStatus,
    /// Null for an admin who may not read the scope.
    description: Option<String>,
    created_by: Option<String>,
    created_at: Option<Timestamp>,
    /// Only when one skill is asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    files: Vec<SkillFile>,
}

/// It has one of `text` and `base64`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SkillFile {
    /// Within the skill's folder, such as `SKILL.md` or `scripts/run.sh`.
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Which {
    version: Option<u32>,
}

/// A part of a path, as it is written.
pub(crate) struct Word(String);

impl FromStr for Word {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        (!text.contains(char::is_control)).then(|| Self(text.into())).ok_or_else(|| Invalid("expected a name".into()))
    }
}

impl SkillFile {
    fn new((path, bytes): (String, Vec<u8>)) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self { path, text: Some(text), base64: None },
            Err(bytes) => Self { path, text: None, base64: Some(BASE64_STANDARD.encode(bytes.as_bytes())) },
        }
    }

    fn read(self) -> Result<(String, Vec<u8>), Invalid> {
        let bytes = match (self.text, self.base64) {
            (Some(text), None) => Some(text.into_bytes()),
            (None, Some(encoded)) => BASE64_STANDARD.decode(encoded).ok(),
            _ => None,
        };
        let refusal = || Invalid(format!("`{}`: expected either `text`, or valid `base64`", self.path.escape_debug()));
        Ok((self.path.clone(), bytes.ok_or_else(refusal)?))
    }
}

impl SkillView {
    fn new(row: SkillRow, caller: &Caller) -> Self {
        let (directory, is_read) = (caller.directory(), caller.reads_skill(&row));
        let SkillRow { card, status, created } = row;
        if let Some(scope) = card.scope.clone().filter(|_| is_read) {
            caller.is_given(None, &Label::new(Source::Scope(scope), Trust::Trusted));
        }
        Self {
            scope: card.scope.map_or(BUILT_IN.into(), |scope| names::scope(directory, &scope)),
            name: card.name,
            version: card.version,
            status,
            description: is_read.then_some(card.description),
            created_by: created.map(|(by, _)| names::principal(directory, by)),
            created_at: created.map(|(_, at)| at),
            files: Vec::new(),
        }
    }
}

impl Caller {
    fn decides_on_skills(&self, scope: &Scope) -> bool {
        match scope {
            Scope::Named(name) => self.manages(name),
            Scope::Personal(owner) => *owner == self.rights.id(),
        }
    }

    fn has_proposed(&self, row: &SkillRow) -> bool {
        row.status == SkillStatus::Proposed && row.created.is_some_and(|(by, _)| by == self.rights.id())
    }

    /// A proposal is for its author and for those who decide on it. Being an admin gives no right to read.
    fn reads_skill(&self, row: &SkillRow) -> bool {
        row.card.scope.as_ref().is_none_or(|scope| {
            let is_theirs =
                row.status != SkillStatus::Proposed || self.decides_on_skills(scope) || self.has_proposed(row);
            is_theirs && self.rights.reads(scope)
        })
    }

    fn knows_of_skill(&self, row: &SkillRow) -> bool {
        self.reads_skill(row) || row.card.scope.as_ref().is_some_and(|scope| self.decides_on_skills(scope))
    }
}

/// Those that the caller may know of, newest first. There is at least one.
async fn versions(tx: &mut TenantTx, caller: &Caller, Word(scope): &Word, Word(name): &Word) -> Result<Vec<SkillRow>> {
    let name = name.to_ascii_lowercase();
    let mut rows = match scope.as_str() {
        BUILT_IN => SkillRow::built_in().filter(|row| row.card.name == name).collect(),
        scope => tx.skill_versions(&caller.scope_named(scope)?, &name).await?,
    };
    rows.retain(|row| caller.knows_of_skill(row));
    if rows.is_empty() { Err(Problem::unseen("skill", name)) } else { Ok(rows) }
}

/// By default the current one.
fn pick(versions: Vec<SkillRow>, version: Option<Version>) -> Result<SkillRow> {
    let is_it = |row: &SkillRow| version.map_or(row.status == SkillStatus::Current, |asked| row.card.version == asked);
    let which = version.map_or("current version".into(), |version| format!("version {version}"));
    versions
        .into_iter()
        .find(is_it)
        .ok_or_else(|| Problem::not_found(format!("The skill has no {which} that you may see.")))
}

async fn contents(tx: &mut TenantTx, caller: &Caller, row: &SkillRow) -> Result<remit_skills::Skill> {
    if !caller.reads_skill(row) {
        return Err(Problem::forbidden("A skill's files are for the readers of its scope."));
    }
    tx.skill(&row.card).await?.ok_or_else(|| Problem::unseen("skill", &row.card.name))
}
