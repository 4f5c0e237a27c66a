//! Shows a folder as a tree.

use rustix::fs::FileType;

use super::PAGE_BYTES;
use crate::keeper::{
    Outcome,
    words::{shown, size},
    workspace::{Entry, Step, Workspace},
};

const ENTRIES: usize = 500;

pub fn list(workspace: &Workspace, path: &str, depth: usize) -> Outcome<String> {
    let path = workspace.resolve(path)?;
    let start = workspace.entry(&path).map_err(|error| workspace.explain(&path, error))?;
    if !start.kind().is_dir() {
        return Ok(line(workspace, &start));
    }
    let (mut tree, mut entries) = (String::new(), 0);
    workspace.walk(&path, |entry| {
        if entries == ENTRIES || tree.len() > PAGE_BYTES {
            tree.push_str(&format!("[Only the first {entries} are shown. List one folder, or less deeply.]\n"));
            return Ok(Step::Stop);
        }
        entries += 1;
        tree.push_str(&line(workspace, entry));
        Ok(if entry.depth < depth && entry.name() != b".git" { Step::Into } else { Step::Over })
    })?;
    Ok(if tree.is_empty() { format!("[{} is empty.]\n", shown(&path)) } else { tree })
}

fn line(workspace: &Workspace, entry: &Entry) -> String {
    let detail = match entry.kind() {
        FileType::Directory => "/".into(),
        FileType::RegularFile => format!(" ({})", size(entry.size())),
        FileType::Symlink => format!(" -> {}", shown(&workspace.target(&entry.path).unwrap_or_else(|_| b"?".into()))),
        _ => " (not an ordinary file)".into(),
    };
    format!("{}{}{detail}\n", "  ".repeat(entry.depth.saturating_sub(1)), shown(entry.name()))
}
