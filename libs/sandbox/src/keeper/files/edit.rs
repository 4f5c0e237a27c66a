//! Changes a file's text, in whole or in part.

use super::{
    FILE_BYTES,
    bytes::store,
    read::{load_text, numbered},
    text::{Text, with_lf},
};
use crate::keeper::{
    Outcome,
    words::{count, cut, shown, size},
    workspace::Workspace,
};

/// How many lines a refusal shows, and how much of each.
const SHOWN_LINES: usize = 20;
const SHOWN_BYTES: usize = 400;
/// How far the nearest match is looked for.
const COMPARED_LINES: usize = 100_000;

pub fn write(workspace: &Workspace, path: &str, text: &str) -> Outcome<String> {
    let (as_folder, path) = (path.ends_with('/'), workspace.resolve(path)?);
    if as_folder {
        return Err(format!("{}/ names a folder, not a file.", shown(&path)));
    }
    match load_text(workspace, &path) {
        Ok(old) if old.raw.contains('\n') => replace(workspace, &path, &old, &with_lf(text))?,
        Ok(old) => replace(workspace, &path, &old, text)?,
        Err(_) => store(workspace, &path, text.as_bytes())?,
    }
    Ok(format!("Wrote {} to {}.", count(text.lines().count(), "line"), shown(&path)))
}

pub fn edit(workspace: &Workspace, path: &str, old: &str, new: &str, all: bool) -> Outcome<String> {
    let path = workspace.resolve(path)?;
    let (name, file) = (shown(&path), load_text(workspace, &path)?);
    let (text, old, new) = (with_lf(&file.raw), with_lf(old), with_lf(new));
    if old.is_empty() {
        return Err("The text to replace is empty.".into());
    }
    if old == new {
        return Err("The old and the new text are the same.".into());
    }
    let Some(first) = text.find(&old) else {
        return Err(match nearest(&text, &old) {
            Some(lines) => format!("The text is not in {name}. The nearest match is:\n{lines}"),
            None => format!("The text is not in {name}, nor anything like it."),
        });
    };
    let places = text.matches(&old).count();
    // Looking from both ends also finds two matches that overlap.
    if !all && text.rfind(&old) != Some(first) {
        let (places, lines) = (places.max(2), lines_with(&text, &old));
        return Err(format!(
            "The text is in {name} {places} times. Give more of what is around it, or replace all. It begins on:\n{lines}"
        ));
    }
    if places.saturating_mul(new.len().saturating_sub(old.len())) > FILE_BYTES {
        return Err(format!("The edit would add more than {} to {name}.", size(FILE_BYTES as u64)));
    }
    replace(workspace, &path, &file, &text.replace(&old, &new))?;
    let line = text[..first].matches('\n').count() + 1;
    Ok(format!("Made {} in {name}, from line {line}.", count(places, "replacement")))
}

fn replace(workspace: &Workspace, path: &[u8], file: &Text, new: &str) -> Outcome<()> {
    let bytes = file.replaced_by(new).map_err(|lacking| {
        let name = shown(path);
        format!(
            "{name} is in windows-1252, which has no {lacking:?}. Do without it, or convert the file to UTF-8 first."
        )
    })?;
    store(workspace, path, &bytes)
}

/// The lines on which a match begins.
fn lines_with(text: &str, old: &str) -> String {
    let mut starts = text.match_indices(old).map(|(start, _)| start).peekable();
    let mut end = 0;
    let matching = (1..).zip(text.split_inclusive('\n')).filter(|(_, line)| {
        end += line.len();
        std::iter::from_fn(|| starts.next_if(|start| *start < end)).count() > 0
    });
    excerpt(matching.map(|(number, line)| (number, line.trim_end_matches('\n'))))
}

/// Finds the lines that are most like the longest line of `old`, and takes the one whose neighbours fit best.
fn nearest(text: &str, old: &str) -> Option<String> {
    let lines: Vec<_> = text.lines().take(COMPARED_LINES).collect();
    let wanted: Vec<_> = old.lines().take(SHOWN_LINES).collect();
    let (offset, anchor) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let scored = lines.iter().enumerate().map(|(index, line)| (likeness(line, anchor), index.saturating_sub(offset)));
    let mut candidates: Vec<_> = scored.filter(|(score, _)| *score >= 0.25).collect();
    candidates.sort_by(|one, other| other.0.total_cmp(&one.0));
    let fit = |start: usize| lines[start..].iter().zip(&wanted).map(|(line, it)| likeness(line, it)).sum::<f64>();
    let fits = candidates.iter().take(100).map(|(_, start)| (fit(*start), *start));
    let (_, start) = fits.min_by(|one, other| other.0.total_cmp(&one.0))?;
    Some(excerpt((start + 1..).zip(lines[start..].iter().copied().take(wanted.len()))))
}

fn likeness(one: &str, other: &str) -> f64 {
    let [one, other] = [one, other].map(|line| line[..line.floor_char_boundary(SHOWN_BYTES)].to_lowercase());
    strsim::sorensen_dice(&one, &other)
}

fn excerpt<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> String {
    lines.take(SHOWN_LINES).map(|(number, line)| numbered(number, &cut(line, SHOWN_BYTES))).collect()
}
