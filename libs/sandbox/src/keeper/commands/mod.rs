//! Commands in the foreground, and jobs in the background.

mod inner;
mod job;
mod limit;
mod seccomp;
mod usage;
mod watchdog;

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    os::{fd::OwnedFd, unix::net::UnixStream},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use self::{
    inner::{Inner, Launch, Process},
    job::{Job, Role},
    limit::Limit,
    watchdog::Watchdog,
};
use super::{Outcome, workspace::Workspace};
use crate::{End, Ran, wire::Setup};

/// How many jobs that have ended can still be looked at.
const REMEMBERED: usize = 16;
/// How long a job that has been killed may take to go.
const STOP_TIME: Duration = Duration::from_secs(10);

pub(super) struct Commands {
    workspace: Arc<Workspace>,
    inner: Inner,
    watchdog: Arc<Watchdog>,
    jobs: BTreeMap<u32, Arc<Job>>,
    last_id: u32,
}

impl Commands {
    /// Tries a command, so that a host that cannot nest sandboxes is found out at once.
    pub fn new(setup: &Setup, workspace: Arc<Workspace>, control: OwnedFd) -> io::Result<Self> {
        let (inner, watchdog) = (Inner::new(setup)?, Watchdog::start(workspace.clone(), control)?);
        let commands = Self { workspace, inner, watchdog, jobs: BTreeMap::new(), last_id: 0 };
        match commands.run("true".into(), Duration::from_secs(30), true, Vec::new()).map_err(io::Error::other)? {
            Ran { end: End::Exited(0), .. } => Ok(commands),
            Ran { end, output } => Err(io::Error::other(format!("a first command failed ({end:?}): {output}"))),
        }
    }

    pub fn may_write(&self) -> bool {
        self.jobs.values().any(|job| job.is_running() && !job.read_only)
    }

    pub fn run(&self, command: String, timeout: Duration, read_only: bool, env: Vec<(String, String)>) -> Outcome<Ran> {
        let launch = Launch { argv: self.inner.shell(command), env, read_only, stream: None };
        let (job, process) = self.launch(launch, Role::Command(timeout))?;
        job.follow(process, &self.watchdog);
        Ok(job.look())
    }

    pub fn start_job(&mut self, command: String, timeout: Duration, read_only: bool) -> Outcome<u32> {
        let launch = Launch { argv: self.inner.shell(command), env: Vec::new(), read_only, stream: None };
        self.in_background(launch, Role::Command(timeout))
    }

    pub fn serve(&mut self, argv: Vec<String>, env: Vec<(String, String)>, read_only: bool) -> Outcome<(u32, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair().map_err(|error| self.not_started(&error))?;
        let id = self.in_background(Launch { argv, env, read_only, stream: Some(theirs.into()) }, Role::Server)?;
        Ok((id, ours.into()))
    }

    pub fn look(&self, id: u32, wait: Duration, stop: bool) -> Outcome<Ran> {
        let job = self.jobs.get(&id).ok_or_else(|| format!("There is no job {id}."))?;
        if stop {
            job.stop("The job was stopped, as asked.".into());
        }
        job.wait(if stop { STOP_TIME } else { wait });
        Ok(job.look())
    }

    fn in_background(&mut self, launch: Launch, role: Role) -> Outcome<u32> {
        let ended: Vec<_> = self.jobs.iter().filter(|(_, job)| !job.is_running()).map(|(id, _)| *id).collect();
        let limit = self.workspace.limits.jobs;
        if self.jobs.len() - ended.len() >= limit {
            return Err(format!("The sandbox is at its limit of {limit} running jobs. Stop one first."));
        }
        for id in ended.iter().rev().skip(REMEMBERED) {
            self.jobs.remove(id);
        }
        // The thread comes first, so that no job is ever left without one.
        let (hand_over, handed) = mpsc::channel::<(Arc<Job>, Process)>();
        let watchdog = self.watchdog.clone();
        let follow = move || handed.recv().map(|(job, process)| job.follow(process, &watchdog));
        thread::Builder::new().spawn(follow).map_err(|error| self.not_started(&error))?;
        let (job, process) = self.launch(launch, role)?;
        _ = hand_over.send((job.clone(), process));
        self.last_id += 1;
        self.jobs.insert(self.last_id, job);
        Ok(self.last_id)
    }

    fn launch(&self, launch: Launch, role: Role) -> Outcome<(Arc<Job>, Process)> {
        let read_only = launch.read_only;
        self.workspace.unlock().map_err(|error| self.not_started(&error.into()))?;
        let was_full = self.workspace.is_full();
        self.watchdog.before_launch();
        let (init, process) = self.inner.spawn(launch).map_err(|error| self.not_started(&error))?;
        let job = Arc::new(Job::new(init, role, read_only, was_full, self.workspace.clone()));
        self.watchdog.watch(job.clone());
        Ok((job, process))
    }

    fn not_started(&self, error: &io::Error) -> String {
        match error.kind() {
            ErrorKind::ArgumentListTooLong => "The command is too long. Write it to a file, and run that.".into(),
            ErrorKind::WouldBlock => {
                format!("The command could not start. {}", Limit::Processes.stated(&self.workspace.limits))
            }
            _ => format!("The command could not start: {error}."),
        }
    }
}
