//! Knows what was last saved, so that a save costs by what has changed since.

mod restore;
mod scan;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use super::{Outcome, workspace::Entry};
use crate::{Hash, Kind, Node};

/// File times move in ticks of up to 10 ms, so two writes this close may leave the same time.
const TICK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Saved {
    nodes: BTreeMap<Vec<u8>, Known>,
    /// How often each chunk occurs in `nodes`.
    uses: HashMap<Hash, usize>,
    /// Copies of the latest new chunks, since a job may change a file before the host has fetched them.
    fresh: HashMap<Hash, Vec<u8>>,
    restoring: Option<restore::Restoring>,
}

struct Known {
    node: Node,
    /// None if it had changed too recently for another change to show.
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified_nanos: i64,
    changed_nanos: i64,
}

impl Stamp {
    fn of(entry: &Entry) -> Self {
        let nanos = |seconds: i64, nanos| seconds.saturating_mul(1_000_000_000).saturating_add_unsigned(nanos);
        let stat = &entry.stat;
        Self {
            inode: stat.st_ino,
            size: entry.size(),
            modified_nanos: nanos(stat.st_mtime, stat.st_mtime_nsec),
            changed_nanos: nanos(stat.st_ctime, stat.st_ctime_nsec),
        }
    }
}

impl Saved {
    pub fn chunk(&mut self, hash: Hash) -> Outcome<Vec<u8>> {
        self.fresh.remove(&hash).ok_or_else(|| "That chunk is not new, or has been handed over already.".into())
    }

    /// Takes these as saved, and gives the chunks that are then no longer used.
    fn record(&mut self, put: Vec<Known>, removed: &[Vec<u8>]) -> Vec<Hash> {
        let mut old: Vec<_> = removed.iter().filter_map(|path| self.nodes.remove(path)).collect();
        for known in put {
            chunks(&known.node).iter().for_each(|hash| *self.uses.entry(*hash).or_default() += 1);
            old.extend(self.nodes.insert(known.node.path.clone(), known));
        }
        let mut dropped = BTreeSet::new();
        for hash in old.iter().flat_map(|known| chunks(&known.node)) {
            match self.uses.get_mut(hash) {
                Some(uses) if *uses > 1 => *uses -= 1,
                _ => dropped.extend(self.uses.remove_entry(hash).map(|(hash, _)| hash)),
            }
        }
        dropped.into_iter().collect()
    }
}

fn chunks(node: &Node) -> &[Hash] {
    match &node.kind {
        Kind::File(chunks) => chunks,
        Kind::Folder | Kind::Link(_) => &[],
    }
}
