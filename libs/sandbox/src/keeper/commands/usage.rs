//! Reads from `/proc` what each command uses.

use std::{collections::HashMap, fs, iter, path::Path};

use rustix::{fs::statvfs, process::Pid};

/// About what the kernel spends on a file that holds nothing.
const INODE_BYTES: u64 = 1024;

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub memory_bytes: u64,
    pub threads: u64,
}

/// The usage of all that descends from each of these. Nothing can leave, since an orphan passes to its init.
pub(super) fn under(inits: &[Pid]) -> Vec<Usage> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes: HashMap<u64, _> =
        folders.filter_map(|it| Some((it.file_name().to_str()?.parse().ok()?, process(&it.path())?))).collect();
    let mut totals: Vec<_> = inits.iter().map(|init| Usage { memory_bytes: scratch(*init), threads: 0 }).collect();
    for (parent, usage) in processes.values() {
        let ancestors = iter::successors(Some(*parent), |pid| Some(processes.get(pid)?.0));
        let index = |pid| inits.iter().position(|init| init.as_raw_pid() as u64 == pid);
        if let Some(index) = ancestors.take(processes.len()).find_map(index) {
            totals[index].memory_bytes += usage.memory_bytes;
            totals[index].threads += usage.threads;
        }
    }
    totals
}

/// A process's parent, and its usage.
fn process(folder: &Path) -> Option<(u64, Usage)> {
    let own = status(folder)?;
    // Once the main thread has ended, only the others tell of the memory.
    let of_threads = || fs::read_dir(folder.join("task")).ok()?.flatten().find_map(|it| memory(&status(&it.path())?));
    let memory_bytes = memory(&own).or_else(of_threads).unwrap_or(0);
    Some((field(&own, "PPid:")?, Usage { memory_bytes, threads: field(&own, "Threads:")? }))
}

/// A process's name need not be UTF-8.
fn status(folder: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(folder.join("status")).ok()?).into_owned())
}

/// Pages of programs and libraries are left out: they are shared, and the kernel can drop them.
fn memory(status: &str) -> Option<u64> {
    ["RssAnon:", "RssShmem:", "VmSwap:", "VmPTE:"].into_iter().map(|name| Some(field(status, name)? << 10)).sum()
}

fn field(status: &str, name: &str) -> Option<u64> {
    status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

fn scratch(init: Pid) -> u64 {
    let usage = |folder| statvfs(format!("/proc/{}/root/{folder}", init.as_raw_pid())).ok();
    let usages = ["tmp", "dev/shm"].into_iter().filter_map(usage);
    usages.map(|it| (it.f_blocks - it.f_bfree) * it.f_frsize + (it.f_files - it.f_ffree) * INODE_BYTES).sum()
}
