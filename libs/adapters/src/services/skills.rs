//! `load_skill`.

use remit_domain::{FileRole, Label, Laden, Source, Trust, did_you_mean};
use remit_platform::mask::Mask;
use remit_skills::Skill;
use remit_store::{Result, StoredFile};

use super::{Service, answer, refusal};
use crate::results;

impl Service<'_> {
    pub(super) async fn load_skill(&self) -> Result<Laden> {
        let (name, skills) = (self.text("name").unwrap_or_default(), &self.terms.skills);
        let Some(card) = skills.iter().find(|card| card.name.eq_ignore_ascii_case(name)) else {
            let hint = did_you_mean(name, skills.iter().map(|card| &card.name));
            return Ok(refusal(format!("There is no such skill{}", if hint.is_empty() { "." } else { &hint })));
        };
        let Some(skill) = self.begin().await?.skill(card).await? else {
            return Ok(refusal("The skill has been deleted."));
        };
        let laden = match self.text("file") {
            Some(path) => one_file(&skill, path),
            None => whole(&skill, self.terms.has_workspace),
        };
        Ok(Laden { label: card.scope.clone().map(|scope| Label::new(Source::Scope(scope), Trust::Trusted)), ..laden })
    }
}

fn one_file(skill: &Skill, path: &str) -> Laden {
    let path = path
        .rsplit_once(&format!("skills/{}/", skill.name))
        .map_or(path, |(_, inside)| inside)
        .trim_start_matches("./");
    match skill.files.get(path).map(|body| remit_skills::text_of(body)) {
        Some(Ok(text)) => results::whole(&text, false, &Mask::default()),
        Some(Err(cause)) => refusal(format!("The file cannot be read as text: {cause}.")),
        None => refusal(format!(
            "The skill has no such file. It has: {}.",
            Vec::from_iter(skill.files.keys().map(String::as_str)).join(", ")
        )),
    }
}

fn whole(skill: &Skill, has_workspace: bool) -> Laden {
    let (name, others) = (&skill.name, Vec::from_iter(skill.files.iter().filter(|(path, _)| *path != "SKILL.md")));
    let paths = Vec::from_iter(others.iter().map(|(path, _)| path.as_str())).join(", ");
    let files = match (others.is_empty(), has_workspace) {
        (true, _) => String::new(),
        (false, true) => {
            format!("\n\n[Its files are in /workspace/skills/{name}: {paths}. Run a script through its interpreter.]")
        }
        (false, false) => format!("\n\n[You can read its files with load_skill, and cannot run them: {paths}]"),
    };
    let mut laden = answer(format!("{}{files}", skill.instructions));
    let supply = |(path, body): (&String, &Vec<u8>)| {
        StoredFile::make(FileRole::Supply, &format!("skills/{name}/{path}"), "application/octet-stream", body)
    };
    laden.baggage.files.extend(others.into_iter().filter(|_| has_workspace).map(supply));
    laden
}
