//! A skill's files, under paths that are safe to write below one folder.

use std::collections::BTreeMap;

use remit_domain::Invalid;

use crate::{
    limits::{BYTES, FILES, PATH_BYTES},
    text::runnable,
};

pub(crate) const MAIN: &str = "SKILL.md";

/// Whether a file or folder of this name is one that tools leave behind without being asked.
pub fn is_litter(name: &str) -> bool {
    [".DS_Store", ".git", "__pycache__"].contains(&name)
}

type Files = BTreeMap<String, Vec<u8>>;

pub(crate) fn gather(given: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Files, Invalid> {
    let mut files = Files::new();
    for (spelled, bytes) in given {
        let refuse = |cause: String| fault(&spelled, &cause);
        if let Some(path) = relative(&spelled).map_err(refuse)? {
            add(&mut files, path, bytes).map_err(refuse)?;
        }
    }
    Ok(files)
}

pub(crate) fn fault(path: &str, cause: &str) -> Invalid {
    let shown: String = path.chars().take(PATH_BYTES).collect();
    Invalid(format!("`{}`: {cause}", shown.replace(char::is_control, "\u{fffd}")))
}

/// Nothing for litter.
fn relative(spelled: &str) -> Result<Option<String>, String> {
    let slashed = spelled.replace('\\', "/");
    let parts: Vec<_> = slashed.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let path = parts.join("/");
    let has_drive = matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if slashed.starts_with('/') || has_drive {
        Err("the path is absolute. Give it from the skill's folder".into())
    } else if parts.contains(&"..") {
        Err("the path has `..`, which could lead out of the skill's folder".into())
    } else if parts.iter().any(|part| is_litter(part)) {
        Ok(None)
    } else if path.contains(char::is_control) {
        Err("the path has a control character".into())
    } else if path.len() > PATH_BYTES {
        Err(format!("the path is longer than {PATH_BYTES} bytes"))
    } else if path.is_empty() || slashed.ends_with('/') {
        Err("the path does not name a file".into())
    } else {
        Ok(Some(if path.eq_ignore_ascii_case(MAIN) { MAIN.into() } else { path }))
    }
}

fn add(files: &mut Files, path: String, bytes: Vec<u8>) -> Result<(), String> {
    if files.contains_key(&path) {
        return Err(format!("the skill already has `{path}`"));
    }
    if let Some(both) = files.keys().find_map(|other| holding(other, &path).or(holding(&path, other))) {
        return Err(format!("`{both}` is both a file and a folder"));
    }
    if files.len() == FILES {
        return Err(format!("with it, the skill has more than {FILES} files"));
    }
    let room = BYTES - files.values().map(Vec::len).sum::<usize>();
    let fits = |bytes: &Vec<u8>| bytes.len() <= room;
    // Twice, since a script can grow from UTF-16 to UTF-8.
    let bytes = Some(bytes).filter(fits).map(|bytes| runnable(&path, bytes)).filter(fits);
    files.insert(path, bytes.ok_or_else(|| format!("with it, the skill is larger than {} KiB", BYTES / 1024))?);
    Ok(())
}

fn holding<'a>(folder: &'a str, path: &str) -> Option<&'a str> {
    path.strip_prefix(folder)?.starts_with('/').then_some(folder)
}
