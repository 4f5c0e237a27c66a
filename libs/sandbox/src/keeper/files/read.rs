//! Shows a page of a file.

use super::{FILE_BYTES, PAGE_BYTES, bytes::load, text::Text};
use crate::keeper::{
    Outcome,
    words::{count, cut, shown, size},
    workspace::Workspace,
};

const LINE_BYTES: usize = 4 << 10;

pub fn read(workspace: &Workspace, path: &str, first_line: usize, lines: Option<usize>) -> Outcome<String> {
    let path = workspace.resolve(path)?;
    let (name, text) = (shown(&path), load_text(workspace, &path)?);
    let (first, total) = (first_line.max(1), text.raw.lines().count());
    if total == 0 {
        return Ok(format!("[{name} is empty.]\n"));
    }
    if first > total {
        return Err(format!("{name} has only {}.", count(total, "line")));
    }
    let (mut page, mut last) = (String::new(), first);
    for (number, line) in (first..).zip(text.raw.lines().skip(first - 1).take(lines.unwrap_or(total).max(1))) {
        let line = numbered(number, line);
        if page.len() + line.len() > PAGE_BYTES {
            break;
        }
        page.push_str(&line);
        last = number;
    }
    if last < total {
        page.push_str(&format!("[Lines {first} to {last} of {total}. For more, read from line {}.]\n", last + 1));
    }
    Ok(page)
}

pub(super) fn load_text(workspace: &Workspace, path: &[u8]) -> Outcome<Text> {
    let bytes = load(workspace, path, FILE_BYTES)?;
    let binary = || format!("{} is a binary file of {}, not text.", shown(path), size(bytes.len() as u64));
    Text::decode(&bytes).ok_or_else(binary)
}

pub(super) fn numbered(number: usize, line: &str) -> String {
    format!("{number:>6}\t{}\n", cut(line, LINE_BYTES))
}
