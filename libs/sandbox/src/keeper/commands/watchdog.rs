//! Holds the limits that apply to all commands together. Without cgroups the kernel has none, so it looks often.

use std::{
    io,
    os::fd::OwnedFd,
    process,
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{
    STOP_TIME,
    job::Job,
    limit::Limit,
    usage::{self, Usage},
};
use crate::keeper::workspace::Workspace;

const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub(super) struct Watchdog {
    workspace: Arc<Workspace>,
    /// The oldest first.
    jobs: Mutex<Vec<Arc<Job>>>,
    added: Condvar,
    files_seen: AtomicU64,
}

impl Watchdog {
    pub fn start(workspace: Arc<Workspace>, control: OwnedFd) -> io::Result<Arc<Self>> {
        let watchdog =
            Arc::new(Self { workspace, jobs: Mutex::default(), added: Condvar::new(), files_seen: 0.into() });
        let own = watchdog.clone();
        thread::Builder::new().spawn(move || own.patrol(&control))?;
        Ok(watchdog)
    }

    /// A command is not to blame for the files that were there before it.
    pub fn before_launch(&self) {
        if self.running().iter().all(|job| job.read_only) {
            self.files_seen.store(self.workspace.files(), Ordering::Relaxed);
        }
    }

    pub fn watch(&self, job: Arc<Job>) {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner).push(job);
        self.added.notify_one();
    }

    /// Only growth counts, so that a command can still clear up a workspace that is over the limit.
    pub fn files_grew_past_limit(&self) -> bool {
        let files = self.workspace.files();
        files > self.files_seen.swap(files, Ordering::Relaxed).max(self.workspace.limits.files.into())
    }

    fn patrol(&self, control: &OwnedFd) {
        loop {
            drop(self.added.wait_while(self.jobs.lock().unwrap_or_else(PoisonError::into_inner), |it| it.is_empty()));
            // The main thread may be waiting for a command, and would not see the host hang up.
            if poll(&mut [PollFd::new(control, PollFlags::RDHUP)], Some(&PAUSE)).is_ok_and(|ready| ready > 0) {
                process::exit(0);
            }
            if let Some((job, limit)) = self.culprit(&self.running()) {
                job.stop_at(limit);
                // What it holds must not be counted against the others.
                job.wait(STOP_TIME);
            }
        }
    }

    fn running(&self) -> Vec<Arc<Job>> {
        let mut jobs = self.jobs.lock().unwrap_or_else(PoisonError::into_inner);
        jobs.retain(|job| job.is_running());
        jobs.clone()
    }

    /// The job that uses the most of what has run out. For files that cannot be known, so it is the latest to start.
    fn culprit<'a>(&self, jobs: &'a [Arc<Job>]) -> Option<(&'a Job, Limit)> {
        let limits = &self.workspace.limits;
        let usages = usage::under(&jobs.iter().map(|job| job.init.pid).collect::<Vec<_>>());
        let over = |limit, most: u64, amount: fn(&Usage) -> u64| {
            let (job, _) = jobs.iter().zip(&usages).max_by_key(|(_, usage)| amount(usage))?;
            (usages.iter().map(amount).sum::<u64>() > most).then_some((&**job, limit))
        };
        over(Limit::Memory, limits.memory_bytes, |usage| usage.memory_bytes)
            .or_else(|| over(Limit::Processes, limits.processes.into(), |usage| usage.threads))
            .or_else(|| {
                let writer = jobs.iter().rfind(|job| !job.read_only)?;
                self.files_grew_past_limit().then_some((&**writer, Limit::Files))
            })
    }
}
