//! Loads and stores whole files.

use std::{io::Read, os::unix::fs::FileExt};

use rustix::{
    fs::{AtFlags, FallocateFlags, OFlags, fallocate, unlinkat},
    io::Errno,
};

use super::FILE_BYTES;
use crate::keeper::{
    Outcome,
    words::{shown, size},
    workspace::{Entry, Workspace},
};

pub fn get_bytes(workspace: &Workspace, path: &str, most: usize) -> Outcome<Vec<u8>> {
    load(workspace, &workspace.resolve(path)?, most.min(FILE_BYTES))
}

pub fn put_bytes(workspace: &Workspace, path: &str, body: &[u8]) -> Outcome<()> {
    store(workspace, &workspace.resolve(path)?, body)
}

pub(super) fn load(workspace: &Workspace, path: &[u8], most: usize) -> Outcome<Vec<u8>> {
    let failed = |error| workspace.explain(path, error);
    let entry = workspace.entry(path).and_then(ordinary).map_err(failed)?;
    if entry.size() > most as u64 {
        return Err(format!("{} has {}, and the limit is {}.", shown(path), size(entry.size()), size(most as u64)));
    }
    let mut body = Vec::with_capacity(entry.size() as usize);
    let file = workspace.open(path, OFlags::RDONLY).map_err(failed)?;
    file.take(most as u64).read_to_end(&mut body).map_err(|error| workspace.explain(path, error))?;
    Ok(body)
}

/// Writes in place, so that the file keeps its mode and its hard links.
pub(super) fn store(workspace: &Workspace, path: &[u8], body: &[u8]) -> Outcome<()> {
    let failed = |error| workspace.explain(path, error);
    let is_new = match workspace.entry(path).and_then(ordinary) {
        Ok(entry) if entry.stat.st_mode & 0o200 == 0 => return Err(format!("{} is read-only.", shown(path))),
        Ok(_) => false,
        Err(Errno::NOENT) => true,
        Err(error) => return Err(failed(error)),
    };
    if is_new {
        make_parents(workspace, path)?;
    }
    let file = workspace.open(path, OFlags::WRONLY | OFlags::CREATE).map_err(failed)?;
    // The room is taken first, so that a full workspace leaves the old content whole.
    if !body.is_empty()
        && let Err(error) = fallocate(&file, FallocateFlags::KEEP_SIZE, 0, body.len() as u64)
    {
        if is_new {
            _ = workspace.parent(path).and_then(|(folder, name)| unlinkat(folder, name, AtFlags::empty()));
        }
        return Err(failed(error));
    }
    let written = file.write_all_at(body, 0).and_then(|()| file.set_len(body.len() as u64));
    written.map_err(|error| workspace.explain(path, error))
}

fn make_parents(workspace: &Workspace, path: &[u8]) -> Outcome<()> {
    let parents = (0..path.len()).filter(|at| path[*at] == b'/').map(|slash| &path[..slash]);
    let missing: Vec<_> = parents.skip_while(|parent| workspace.entry(parent).is_ok()).collect();
    let limit = workspace.limits.files;
    if workspace.files() + missing.len() as u64 >= u64::from(limit) {
        return Err(format!("{} does not fit in the workspace's limit of {limit} files and folders.", shown(path)));
    }
    missing.into_iter().try_for_each(|parent| workspace.make_folder(parent)).map_err(|it| workspace.explain(path, it))
}

fn ordinary(entry: Entry) -> Result<Entry, Errno> {
    match entry.kind() {
        kind if kind.is_file() => Ok(entry),
        kind if kind.is_dir() => Err(Errno::ISDIR),
        _ => Err(Errno::NXIO),
    }
}
