//! Finds what has changed. It reads only the files whose stamps differ.
//!
//! A tmpfs moves no time for a write to a shared mapping whose page was read first. A file that changes in no other
//! way is therefore missed until it does.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, Read},
    time::{Duration, SystemTime},
};

use rustix::{
    fs::{FileType, OFlags},
    param::page_size,
};

use super::{Known, Saved, Stamp, TICK};
use crate::{
    CHUNK_BYTES, Changes, Hash, Kind, Limits, Node,
    keeper::{
        Outcome,
        words::{shown, size},
        workspace::{Entry, PATH_BYTES, Step, Workspace, unless_gone},
    },
    tree::hash_of,
};

/// A write sets the file's time before it copies its bytes, and a job may be held up between the two.
const SLOW_WRITE: Duration = Duration::from_secs(1);
/// All paths and link targets together, so that the changes fit in a frame.
const NAME_BYTES: usize = 16 << 20;
/// A tmpfs gives a page to the target of a link that is this long.
const LONG_LINK: u64 = 128;

impl Saved {
    /// A refusal leaves what is known as it was.
    pub fn changes(&mut self, workspace: &Workspace, jobs_may_write: bool) -> Outcome<Changes> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let settled = now.saturating_sub(if jobs_may_write { SLOW_WRITE } else { TICK }).as_nanos() as i64;
        let (mut tally, mut fresh) = (Tally::default(), HashMap::new());
        let (mut present, mut read) = (HashSet::with_capacity(self.nodes.len()), Vec::new());
        let walked = workspace.walk(b"", |entry| {
            if !matches!(entry.kind(), FileType::RegularFile | FileType::Directory | FileType::Symlink) {
                return Ok(Step::Over);
            }
            tally.add(entry, &workspace.limits)?;
            let (known, stamp) = (self.nodes.get(&entry.path), Stamp::of(entry));
            if known.is_none_or(|known| known.stamp != Some(stamp)) {
                let kind = self.content(workspace, entry, &mut fresh);
                let Some(kind) = kind.map_err(|error| workspace.explain(&entry.path, error))? else {
                    return Ok(Step::Over);
                };
                let (path, mode) = (entry.path.clone(), entry.stat.st_mode & 0o7777);
                let node = Node { path, kind, mode, modified_nanos: stamp.modified_nanos };
                read.push(Known { node, stamp: (stamp.changed_nanos < settled).then_some(stamp) });
            }
            present.extend(known.map(|known| &known.node.path));
            Ok(Step::Into)
        });
        walked.map_err(|cause| format!("The workspace cannot be saved as it is. {cause}"))?;

        let differs = |node: &&Node| self.nodes.get(&node.path).is_none_or(|known| known.node != **node);
        let put = read.iter().map(|known| &known.node).filter(differs).cloned().collect();
        let removed: Vec<_> = self.nodes.keys().filter(|path| !present.contains(path)).cloned().collect();
        let mut new_chunks: Vec<_> = fresh.keys().copied().collect();
        new_chunks.sort_unstable();
        let dropped_chunks = self.record(read, &removed);
        self.fresh = fresh;
        Ok(Changes { put, removed, new_chunks, dropped_chunks })
    }

    /// Gives nothing if the entry has gone meanwhile.
    fn content(
        &self,
        workspace: &Workspace,
        entry: &Entry,
        fresh: &mut HashMap<Hash, Vec<u8>>,
    ) -> io::Result<Option<Kind>> {
        Ok(match entry.kind() {
            FileType::Directory => Some(Kind::Folder),
            FileType::Symlink => unless_gone(workspace.target(&entry.path))?.map(Kind::Link),
            _ => match unless_gone(workspace.open(&entry.path, OFlags::RDONLY))? {
                Some(file) if file.metadata()?.is_file() => Some(Kind::File(self.split(&file, entry.size(), fresh)?)),
                _ => None,
            },
        })
    }

    /// Reads no more than the size that was tallied, however the file grows.
    fn split(&self, file: &File, mut left: u64, fresh: &mut HashMap<Hash, Vec<u8>>) -> io::Result<Vec<Hash>> {
        let (mut hashes, mut body) = (Vec::new(), Vec::with_capacity(left.min(CHUNK_BYTES as u64) as usize));
        while file.take(left.min(CHUNK_BYTES as u64)).read_to_end(&mut body)? > 0 {
            let hash = hash_of(&body);
            hashes.push(hash);
            if !self.uses.contains_key(&hash) {
                fresh.entry(hash).or_insert_with(|| body.clone());
            }
            left = if body.len() < CHUNK_BYTES { 0 } else { left - CHUNK_BYTES as u64 };
            body.clear();
        }
        Ok(hashes)
    }
}

/// What a restore would need. It fills every hole, and makes a copy for every hard link.
#[derive(Default)]
struct Tally {
    files: u64,
    pages: u64,
    name_bytes: usize,
}

impl Tally {
    fn add(&mut self, entry: &Entry, limits: &Limits) -> Outcome<()> {
        let (page, is_link) = (page_size() as u64, entry.kind().is_symlink());
        self.files += 1;
        self.name_bytes += entry.path.len() + if is_link { entry.size() as usize } else { 0 };
        if entry.kind().is_file() || (is_link && entry.size() >= LONG_LINK) {
            self.pages += entry.size().div_ceil(page);
        }
        if self.files > u64::from(limits.files) {
            Err(format!("It is over its limit of {} files and folders. Remove some.", limits.files))
        } else if self.pages > limits.disk_bytes.div_ceil(page) {
            let limit = size(limits.disk_bytes);
            Err(format!(
                "With sparse and hard-linked files at full size, it is over its limit of {limit}. Remove some."
            ))
        } else if entry.path.len() > PATH_BYTES {
            Err(format!("A path is over the limit of {PATH_BYTES} bytes: {}", shown(&entry.path)))
        } else if self.name_bytes > NAME_BYTES {
            Err(format!("Its paths together are over their limit of {}. Remove some.", size(NAME_BYTES as u64)))
        } else {
            Ok(())
        }
    }
}
