//! Follows one command from its start to its end, and holds its output.

use std::{
    io::{PipeReader, Read},
    os::unix::process::ExitStatusExt,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::ioctl_fionread,
};

use super::{
    inner::{Init, Process},
    limit::Limit,
    watchdog::Watchdog,
};
use crate::{End, Ran, keeper::workspace::Workspace};

const TAIL_BYTES: usize = 16 << 10;
/// Bubblewrap, like a shell, reports a signal as this much more than its number.
const SIGNALLED: i32 = 128;
const SIGNALS: [(i32, &str); 7] = [
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGKILL, "SIGKILL"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGTERM, "SIGTERM"),
];

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Has this long to run, and is stopped if it floods.
    Command(Duration),
    /// Has no time limit, and only the tail of its output is kept.
    Server,
}

pub(super) struct Job {
    pub init: Init,
    pub read_only: bool,
    role: Role,
    /// The workspace was full before it began.
    was_full: bool,
    workspace: Arc<Workspace>,
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Since the last look.
    output: Vec<u8>,
    /// The first reason that it was stopped for.
    stopped: Option<String>,
    /// Set when all of its processes have gone.
    end: Option<End>,
}

impl Job {
    pub fn new(init: Init, role: Role, read_only: bool, was_full: bool, workspace: Arc<Workspace>) -> Self {
        Self { init, read_only, role, was_full, workspace, state: Mutex::default(), ended: Condvar::new() }
    }

    pub fn is_running(&self) -> bool {
        self.state().end.is_none()
    }

    pub fn stop(&self, why: String) {
        self.state().stopped.get_or_insert(why);
        self.init.kill();
    }

    pub fn stop_at(&self, limit: Limit) {
        self.stop(limit.reached(&self.workspace.limits));
    }

    pub fn wait(&self, most: Duration) {
        drop(self.ended.wait_timeout_while(self.state(), most, |state| state.end.is_none()));
    }

    pub fn look(&self) -> Ran {
        let mut state = self.state();
        let end = state.end.clone().unwrap_or(End::Running);
        let whole = state.output.len() - if end == End::Running { unfinished(&state.output) } else { 0 };
        let rest = state.output.split_off(whole);
        let output = std::mem::replace(&mut state.output, rest);
        let mut ran = Ran { output: String::from_utf8_lossy(&output).into_owned(), end };
        let failed = state.stopped.is_none() && !matches!(ran.end, End::Running | End::Exited(0));
        if failed && let Some(limit) = Limit::suggested_by(&ran.output) {
            ran.note(&limit.stated(&self.workspace.limits));
        }
        ran
    }

    /// Returns when every process of the command has gone.
    pub fn follow(&self, Process { mut child, ended, output }: Process, watchdog: &Watchdog) {
        let began = Instant::now();
        let mut timeout = match self.role {
            Role::Command(timeout) => Some(timeout),
            Role::Server => None,
        };
        let mut watched = vec![PollFd::new(&ended, PollFlags::IN), PollFd::new(&output, PollFlags::IN)];
        while watched[0].revents().is_empty() {
            if let Some(timeout) = timeout.take_if(|timeout| began.elapsed() >= *timeout) {
                self.stop_at(Limit::Time(timeout));
            }
            let left = timeout.and_then(|timeout| Timespec::try_from(timeout.saturating_sub(began.elapsed())).ok());
            let ready = poll(&mut watched, left.as_ref()).is_ok();
            if ready && watched.get(1).is_some_and(|output| !output.revents().is_empty()) && !self.take_in(&output) {
                watched.pop();
            }
        }
        let status = child.wait().ok();
        self.init.reap();
        self.take_in(&output);
        if !self.read_only && watchdog.files_grew_past_limit() {
            self.stop_at(Limit::Files);
        }
        let code = status.and_then(|status| status.code().or_else(|| Some(SIGNALLED + status.signal()?)));
        let mut state = self.state();
        if state.stopped.is_none() && self.ran_out_of_disk(code) {
            state.stopped = Some(Limit::Disk.reached(&self.workspace.limits));
        }
        state.end = Some(state.stopped.clone().map_or_else(|| end_of(code.unwrap_or(1)), End::Stopped));
        self.ended.notify_all();
    }

    /// Takes what is in the pipe without waiting, and tells whether there was anything.
    fn take_in(&self, pipe: &PipeReader) -> bool {
        let mut state = self.state();
        let taken = pipe.take(ioctl_fionread(pipe).unwrap_or(0)).read_to_end(&mut state.output);
        let most = self.workspace.limits.output_bytes;
        match self.role {
            Role::Server => {
                let excess = state.output.len().saturating_sub(most.min(TAIL_BYTES));
                state.output.drain(..excess);
            }
            Role::Command(_) if state.output.len() > most => {
                state.output.truncate(most);
                drop(state);
                self.stop_at(Limit::Output);
            }
            Role::Command(_) => {}
        }
        taken.is_ok_and(|count| count > 0)
    }

    fn ran_out_of_disk(&self, code: Option<i32>) -> bool {
        let filled = || !self.read_only && !self.was_full && self.workspace.is_full();
        code == Some(SIGNALLED + libc::SIGXFSZ) || (code != Some(0) && filled())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn end_of(code: i32) -> End {
    match SIGNALS.iter().find(|(signal, _)| SIGNALLED + signal == code) {
        Some((_, name)) => End::Stopped(format!("The command was ended by the signal {name} (exit code {code}).")),
        None => End::Exited(code),
    }
}

/// How many bytes at the end are the start of a character whose rest is still to come.
fn unfinished(output: &[u8]) -> usize {
    let last = output.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    if str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) { last.len() } else { 0 }
}
