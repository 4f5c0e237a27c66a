//! The only way to the workspace's files. The kernel holds each open beneath the root and follows no link, so a job
//! that swaps a folder for a link meanwhile gains nothing.

use std::{fs::File, io, os::fd::OwnedFd};

use rustix::{
    fs::{self, AtFlags, Dir, FileType, Mode, OFlags, ResolveFlags, Stat},
    io::{Errno, Result},
};

use super::{
    Outcome,
    words::{shown, size},
};
use crate::Limits;

pub(super) const ROOT: &str = "/workspace";
/// A little under what the kernel takes in one call.
pub(super) const PATH_BYTES: usize = 4000;
const LINKS: usize = 40;

pub(super) struct Workspace {
    root: File,
    pub limits: Limits,
}

pub(super) struct Entry {
    pub path: Vec<u8>,
    pub stat: Stat,
    /// 1 in the folder where the walk began.
    pub depth: usize,
}

/// Where a walk goes after an entry.
pub(super) enum Step {
    Into,
    Over,
    Stop,
}

impl Entry {
    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    pub fn name(&self) -> &[u8] {
        split(&self.path).1
    }

    pub fn size(&self) -> u64 {
        self.stat.st_size.unsigned_abs()
    }
}

impl Workspace {
    pub fn new(limits: Limits) -> io::Result<Self> {
        Ok(Self { root: File::open(ROOT)?, limits })
    }

    /// Turns the model's path into one that is relative and has no links or dots. Its end need not exist.
    pub fn resolve(&self, given: &str) -> Outcome<Vec<u8>> {
        let name = shown(given.as_bytes());
        if given.len() > PATH_BYTES || given.contains('\0') {
            return Err(format!("{name} is not a valid path."));
        }
        let leaves = |links| {
            let how = if links > 0 { "leads through a link to a place" } else { "is" };
            format!("{name} {how} outside the workspace. Only what is under {ROOT} can be used.")
        };
        let mut reached: Vec<Vec<u8>> = Vec::new();
        let mut ahead = names(given.as_bytes()).ok_or_else(|| leaves(0))?;
        let mut links = 0;
        while let Some(next) = ahead.pop() {
            if next == b".." {
                reached.pop().ok_or_else(|| leaves(links))?;
                continue;
            }
            reached.push(next);
            let Ok(target) = self.target(&reached.join(&b'/')) else { continue };
            links += 1;
            if links > LINKS {
                return Err(format!("{name} leads through too many links."));
            }
            reached.truncate(if target.starts_with(b"/") { 0 } else { reached.len() - 1 });
            ahead.extend(names(&target).ok_or_else(|| leaves(links))?);
        }
        Ok(reached.join(&b'/'))
    }

    /// Never waits, even on a FIFO.
    pub fn open(&self, path: &[u8], flags: OFlags) -> Result<File> {
        let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o644 } else { 0 });
        self.beneath(path, flags | OFlags::NONBLOCK | OFlags::NOCTTY, mode).map(File::from)
    }

    /// The folder that holds a path, and the path's name in it.
    pub fn parent<'a>(&self, path: &'a [u8]) -> Result<(OwnedFd, &'a [u8])> {
        let (folder, name) = split(path);
        Ok((self.beneath(folder, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?, name))
    }

    fn beneath(&self, path: &[u8], flags: OFlags, mode: Mode) -> Result<OwnedFd> {
        let path = if path.is_empty() { b"." } else { path };
        fs::openat2(&self.root, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS)
    }

    pub fn entry(&self, path: &[u8]) -> Result<Entry> {
        let (folder, name) = self.parent(path)?;
        let stat = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH)?;
        Ok(Entry { path: path.to_vec(), stat, depth: 0 })
    }

    pub fn target(&self, link: &[u8]) -> Result<Vec<u8>> {
        let (folder, name) = self.parent(link)?;
        Ok(fs::readlinkat(folder, name, Vec::new())?.into_bytes())
    }

    pub fn make_folder(&self, path: &[u8]) -> Result<()> {
        let (folder, name) = self.parent(path)?;
        fs::mkdirat(folder, name, Mode::from_raw_mode(0o755))
    }

    /// Visits what is under a folder in the order of the names, and each folder before what it holds.
    pub fn walk(&self, folder: &[u8], mut visit: impl FnMut(&Entry) -> Outcome<Step>) -> Outcome<()> {
        let inside = |folder: &[u8], depth| {
            unless_gone(self.entries(folder, depth + 1)).map_err(|error| self.explain(folder, error))
        };
        let mut ahead = inside(folder, 0)?.unwrap_or_default();
        while let Some(entry) = ahead.pop() {
            match visit(&entry)? {
                Step::Into if entry.kind().is_dir() => {
                    ahead.extend(inside(&entry.path, entry.depth)?.into_iter().flatten())
                }
                Step::Into | Step::Over => {}
                Step::Stop => break,
            }
        }
        Ok(())
    }

    /// The last name comes first.
    fn entries(&self, path: &[u8], depth: usize) -> Result<Vec<Entry>> {
        let mut folder = Dir::new(self.open(path, OFlags::DIRECTORY)?)?;
        let mut entries = Vec::new();
        while let Some(entry) = folder.read().transpose()? {
            let name = entry.file_name().to_bytes();
            if !matches!(name, b"." | b"..")
                && let Some(stat) = unless_gone(fs::statat(folder.fd()?, name, AtFlags::SYMLINK_NOFOLLOW))?
            {
                let path = if path.is_empty() { name.to_vec() } else { [path, b"/", name].concat() };
                entries.push(Entry { path, stat, depth });
            }
        }
        entries.sort_unstable_by(|one, other| other.path.cmp(&one.path));
        Ok(entries)
    }

    /// How many files, folders and links there are, without a walk.
    pub fn files(&self) -> u64 {
        fs::fstatvfs(&self.root).map_or(0, |usage| (usage.f_files - usage.f_ffree).saturating_sub(1))
    }

    pub fn is_full(&self) -> bool {
        fs::fstatvfs(&self.root).is_ok_and(|usage| usage.f_bfree == 0)
    }

    /// Undoes a `chmod` of the root, which would lock every later command out.
    pub fn unlock(&self) -> Result<()> {
        fs::fchmod(&self.root, Mode::from_raw_mode(0o755))
    }

    pub fn explain(&self, path: &[u8], error: impl Into<io::Error>) -> String {
        let (name, error) = (shown(path), error.into());
        match Errno::from_io_error(&error) {
            Some(Errno::NOENT) => format!("{name} does not exist."),
            Some(Errno::ISDIR) => format!("{name} is a folder."),
            Some(Errno::NOTDIR) => format!("A part of the path {name} is not a folder."),
            Some(Errno::NXIO) => format!("{name} is not an ordinary file."),
            Some(Errno::NOSPC) => {
                format!("{name} does not fit in the workspace's limit of {}.", size(self.limits.disk_bytes))
            }
            _ => format!("{name} could not be used: {error}."),
        }
    }
}

/// A job may remove or replace a thing between two looks at it.
pub(super) fn unless_gone<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO | Errno::INVAL) => Ok(None),
        result => result.map(Some),
    }
}

fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.iter().rposition(|byte| *byte == b'/').map_or((&[], path), |slash| (&path[..slash], &path[slash + 1..]))
}

/// A path's names, the last first. There are none for an absolute path that is not in the workspace.
fn names(path: &[u8]) -> Option<Vec<Vec<u8>>> {
    let names = path.rsplit(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
    let mut names: Vec<_> = names.map(<[u8]>::to_vec).collect();
    (!path.starts_with(b"/") || names.pop()? == b"workspace").then_some(names)
}
