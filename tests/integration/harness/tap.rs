//! A proxy between a worker and Postgres that sees each journal commit, and can strike at one. The worker is the
//! ordinary binary: it has no hooks for tests.

use std::sync::{Arc, Mutex};

use reqwest::Url;
use rustix::process::{Pid, Signal, WaitOptions, waitpid};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{Process, Stack, send};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Postgres never gets the COMMIT.
    Before,
    /// Postgres has committed, and the worker has not heard.
    After,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blow {
    Kill,
    Freeze,
    CutConnection,
}

#[derive(Default)]
struct State {
    worker: u32,
    commits: usize,
    trap: Option<(usize, Side, Blow)>,
    struck: bool,
    unplugged: bool,
}

pub struct Tap {
    database_url: String,
    state: Arc<Mutex<State>>,
}

impl Tap {
    pub async fn on(stack: &Stack) -> Self {
        let mut url: Url = stack.settings("worker")["REMIT_DATABASE_URL"].parse().unwrap();
        let (listener, postgres) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), url.port().unwrap());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let tap = Self { database_url: url.into(), state: Arc::default() };
        let state = tap.state.clone();
        tokio::spawn(async move {
            while let Ok((worker, _)) = listener.accept().await {
                tokio::spawn(relay(worker, postgres, state.clone()));
            }
        });
        tap
    }

    pub fn worker(&self, stack: &Stack, lease_seconds: &str) -> Process {
        let worker = stack
            .spawn("worker", &[("REMIT_DATABASE_URL", &self.database_url), ("REMIT_LEASE_SECONDS", lease_seconds)]);
        self.state.lock().unwrap().worker = worker.child.id();
        worker
    }

    /// Strikes once, at the `nth` journal commit from now.
    pub fn arm(&self, nth: usize, side: Side, blow: Blow) {
        let mut state = self.state.lock().unwrap();
        (state.commits, state.trap, state.struck) = (0, Some((nth, side, blow)), false);
    }

    /// While it is unplugged, a connection that sends anything is cut.
    pub fn unplug(&self, unplugged: bool) {
        self.state.lock().unwrap().unplugged = unplugged;
    }

    pub fn struck(&self) -> bool {
        self.state.lock().unwrap().struck
    }

    pub fn commits(&self) -> usize {
        self.state.lock().unwrap().commits
    }
}

/// Picks out the commits among what one connection sends to Postgres.
#[derive(Default)]
pub struct Commits {
    in_journal_transaction: bool,
    /// The name under which `commit_turns` is prepared. Each call of that is a commit.
    group_statement: Option<String>,
}

#[derive(PartialEq)]
pub enum CommitOf {
    Journals,
    Other,
}

impl Commits {
    pub fn read(&mut self, bytes: &[u8]) -> Option<CommitOf> {
        const SYNC: &[u8] = b"S\0\0\0\x04";
        let text = String::from_utf8_lossy(bytes);
        if let Some((before, _)) = text.split_once("\0SELECT commit_turns(") {
            self.group_statement = before.rfind("sqlx_s_").map(|start| format!("\0{}\0", &before[start..]));
            return None;
        }
        // Only a journal's transactions begin by taking the access epoch's lock.
        if text.contains("BEGIN") {
            self.in_journal_transaction = text.contains("pg_advisory_xact_lock_shared");
        }
        if bytes.ends_with(b"COMMIT\0") {
            return Some(if self.in_journal_transaction { CommitOf::Journals } else { CommitOf::Other });
        }
        let is_group = bytes.ends_with(SYNC) && self.group_statement.as_ref().is_some_and(|name| text.contains(name));
        is_group.then_some(CommitOf::Journals)
    }
}

async fn relay(mut worker: TcpStream, port: u16, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut postgres = TcpStream::connect(("127.0.0.1", port)).await?;
    worker.set_nodelay(true)?;
    postgres.set_nodelay(true)?;
    let (mut up, mut down, mut commits) = (vec![0; 1 << 16], vec![0; 1 << 16], Commits::default());
    loop {
        let bytes = tokio::select! {
            read = worker.read(&mut up) => &up[..read?],
            read = postgres.read(&mut down) => match read? {
                0 => return Ok(()),
                length => {
                    worker.write_all(&down[..length]).await?;
                    continue;
                }
            },
        };
        if bytes.is_empty() || state.lock().unwrap().unplugged {
            return Ok(());
        }
        let trap = (commits.read(bytes) == Some(CommitOf::Journals)).then(|| {
            let mut state = state.lock().unwrap();
            state.commits += 1;
            let commits = state.commits;
            state.trap.take_if(|(nth, ..)| *nth == commits)
        });
        let Some((_, side, blow)) = trap.flatten() else {
            postgres.write_all(bytes).await?;
            continue;
        };
        let mut answer = 0;
        if side == Side::After {
            postgres.write_all(bytes).await?;
            answer = postgres.read(&mut down).await?;
        }
        let pid = state.lock().unwrap().worker;
        match blow {
            Blow::Kill => send(pid, Signal::KILL),
            Blow::Freeze => {
                // Its other threads run on for a moment after the signal is sent.
                send(pid, Signal::STOP);
                waitpid(Pid::from_raw(pid.cast_signed()), WaitOptions::UNTRACED)?;
            }
            Blow::CutConnection => {}
        }
        state.lock().unwrap().struck = true;
        if blow != Blow::Freeze {
            return Ok(());
        }
        worker.write_all(&down[..answer]).await?;
    }
}
