//! Fills an empty workspace from saved nodes and chunks.

use std::{collections::HashMap, os::unix::fs::FileExt, thread};

use rustix::{
    fs::{AtFlags, Mode, OFlags, Timespec, Timestamps, chmodat, symlinkat, utimensat},
    io::Result,
};

use super::{Known, Saved, Stamp, TICK, chunks};
use crate::{
    CHUNK_BYTES, Hash, Kind, Node,
    keeper::{
        Outcome,
        words::{count, shown},
        workspace::Workspace,
    },
    tree::{hash_of, is_plain},
};

pub(super) struct Restoring {
    nodes: Vec<Node>,
    /// Where each chunk that is still missing goes: the index of a node, and its index among that node's chunks.
    missing: HashMap<Hash, Vec<(usize, usize)>>,
}

impl Saved {
    pub fn is_restoring(&self) -> bool {
        self.restoring.is_some()
    }

    pub fn restore(&mut self, workspace: &Workspace, mut nodes: Vec<Node>) -> Outcome<()> {
        if workspace.files() > 0 || !self.nodes.is_empty() {
            return Err("Only an empty workspace can be restored.".into());
        }
        // A folder sorts before what it holds.
        nodes.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        let mut missing = HashMap::<_, Vec<_>>::new();
        for (index, node) in nodes.iter().enumerate() {
            if !is_plain(&node.path) {
                return Err(format!("{} is not a path in the workspace.", shown(&node.path)));
            }
            create(workspace, node).map_err(|error| workspace.explain(&node.path, error))?;
            for (place, hash) in chunks(node).iter().enumerate() {
                missing.entry(*hash).or_default().push((index, place));
            }
        }
        self.restoring = Some(Restoring { nodes, missing });
        Ok(())
    }

    pub fn restore_chunk(&mut self, workspace: &Workspace, hash: Hash, body: &[u8]) -> Outcome<()> {
        let Restoring { nodes, missing } = self.restoring.as_mut().ok_or("No restore has begun.")?;
        if hash_of(body) != hash {
            return Err("A chunk does not match its hash.".into());
        }
        for &(index, place) in missing.get(&hash).into_iter().flatten() {
            let Node { path, .. } = &nodes[index];
            let file = workspace.open(path, OFlags::WRONLY).map_err(|error| workspace.explain(path, error))?;
            file.write_all_at(body, (place * CHUNK_BYTES) as u64).map_err(|error| workspace.explain(path, error))?;
        }
        missing.remove(&hash);
        Ok(())
    }

    pub fn restored(&mut self, workspace: &Workspace) -> Outcome<()> {
        let Restoring { nodes, missing } = self.restoring.as_ref().ok_or("No restore has begun.")?;
        if !missing.is_empty() {
            return Err(format!("The restore still lacks {}.", count(missing.len(), "chunk")));
        }
        let known = nodes.iter().map(|node| match finish(workspace, node) {
            Ok(stamp) => Ok(Known { node: node.clone(), stamp: Some(stamp) }),
            Err(error) => Err(workspace.explain(&node.path, error)),
        });
        self.record(known.collect::<Outcome<_>>()?, &[]);
        self.restoring = None;
        // After a tick any write shows in a stamp, and so the first save need not read every file again.
        if !self.nodes.is_empty() {
            thread::sleep(TICK);
        }
        Ok(())
    }
}

fn create(workspace: &Workspace, Node { path, kind, .. }: &Node) -> Result<()> {
    match kind {
        Kind::Folder => workspace.make_folder(path),
        Kind::Link(target) => workspace.parent(path).and_then(|(folder, name)| symlinkat(&target[..], folder, name)),
        Kind::File(_) => workspace.open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL).map(drop),
    }
}

/// Modes and times are set last, since writing would change them.
fn finish(workspace: &Workspace, node: &Node) -> Result<Stamp> {
    let (folder, name) = workspace.parent(&node.path)?;
    if !matches!(node.kind, Kind::Link(_)) {
        chmodat(&folder, name, Mode::from_raw_mode(node.mode & 0o7777), AtFlags::empty())?;
    }
    let nanos = node.modified_nanos;
    let time = Timespec { tv_sec: nanos.div_euclid(1_000_000_000), tv_nsec: nanos.rem_euclid(1_000_000_000) };
    utimensat(&folder, name, &Timestamps { last_access: time, last_modification: time }, AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(Stamp::of(&workspace.entry(&node.path)?))
}
