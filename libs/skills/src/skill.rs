//! A skill, and what makes one valid.

use std::collections::BTreeMap;

use remit_domain::Invalid;

use crate::{
    folder::{self, MAIN, fault},
    front_matter,
    limits::{DESCRIPTION_CHARACTERS, INSTRUCTION_BYTES, NAME_CHARACTERS},
    text_of,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    /// 1 to 64 of `a-z`, `0-9`, `-` and `_`.
    pub name: String,
    /// One line: what the skill does, and when to use it.
    pub description: String,
    /// What follows the front matter.
    pub instructions: String,
    /// The whole folder by relative path, `SKILL.md` included. Only scripts are changed, so that they run.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Skill {
    /// Takes each file by its path within the skill's folder. A refusal names the file and the cause.
    pub fn read(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Self, Invalid> {
        Self::described(folder::gather(files)?).map_err(|cause| fault(MAIN, &cause))
    }

    fn described(files: BTreeMap<String, Vec<u8>>) -> Result<Self, String> {
        let main = files.get(MAIN).ok_or_else(|| missing(&files))?;
        let text = text_of(main).map_err(|invalid| invalid.0)?;
        let (header, body) = front_matter::read(&text)?;
        Ok(Self {
            name: name(&header.name)?,
            description: description(&header.description)?,
            instructions: instructions(body)?,
            files,
        })
    }
}

fn missing(files: &BTreeMap<String, Vec<u8>>) -> String {
    let near = files.keys().find(|path| path.to_ascii_lowercase().contains("skill.md"));
    let hint = near.map(|path| format!("; did you mean `{path}`?")).unwrap_or_default();
    format!("there is no such file at the top of the folder{hint}")
}

fn name(given: &str) -> Result<String, String> {
    let name = given.trim().to_ascii_lowercase();
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
    if name.is_empty() {
        Err("the front matter has no `name`".into())
    } else if name.len() > NAME_CHARACTERS || !name.chars().all(is_allowed) {
        let shown: String = given.chars().take(80).flat_map(char::escape_debug).collect();
        Err(format!("the name `{shown}` is not 1 to {NAME_CHARACTERS} of a-z, 0-9, `-` and `_`"))
    } else {
        Ok(name)
    }
}

fn description(given: &str) -> Result<String, String> {
    let line = given.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.chars().count() {
        0 => Err("the front matter has no `description`. Say what the skill does, and when to use it".into()),
        count if count > DESCRIPTION_CHARACTERS => {
            Err(format!("the description has {count} characters, and the limit is {DESCRIPTION_CHARACTERS}"))
        }
        _ if line.contains(char::is_control) => Err("the description has a control character".into()),
        _ => Ok(line),
    }
}

fn instructions(body: &str) -> Result<String, String> {
    let body = body.trim();
    if body.len() > INSTRUCTION_BYTES {
        let limit = INSTRUCTION_BYTES / 1024;
        return Err(format!("the instructions are longer than {limit} KiB. Move details into other files"));
    }
    Ok(body.into())
}
