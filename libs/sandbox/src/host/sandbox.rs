//! The handle on one sandbox.

use std::{
    io, net,
    os::{fd::AsFd, unix},
    sync::Arc,
    time::Duration,
};

use tokio::net::{TcpListener, UnixStream};

use super::{
    link::{Extra, Link},
    outer::Outer,
    proxy::{Dial, Proxy},
};
use crate::{
    CHUNK_BYTES, Changes, Error, Hash, Limits, Node, Ran, Settings,
    tree::{hash_of, is_plain},
    wire::{Answer, FRAME_BYTES, Request, Setup},
};

const PUT_BYTES: usize = 16 << 20;
/// Keeps every deadline within what a clock can hold.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Dropping it ends everything in it. It is broken once one of its futures has been dropped midway.
pub struct Sandbox {
    link: Link,
    /// Bound inside the sandbox, and served from here.
    proxy: TcpListener,
    limits: Limits,
}

impl Sandbox {
    /// Starts with an empty workspace. It has run one command by the time that it returns.
    pub async fn start(settings: &Settings) -> Result<Self, Error> {
        Self::open(settings).await.map_err(|error| match error {
            Error::Unavailable(cause) | Error::Refused(cause) | Error::Broken(cause) => Error::Unavailable(cause),
        })
    }

    async fn open(settings: &Settings) -> Result<Self, Error> {
        let bwrap = Outer::program().map_err(broken)?;
        let (outer, control) = Outer::start(&bwrap, settings).await.map_err(broken)?;
        let mut link = Link::new(outer, control);
        let setup = Setup { bwrap, mounts: settings.mounts.clone(), limits: settings.limits.clone() };
        link.ask(&setup, &[], Extra::default()).await?;
        let proxy = net::TcpListener::from(link.socket().await?);
        proxy.set_nonblocking(true).map_err(broken)?;
        Ok(Self { link, proxy: TcpListener::from_std(proxy).map_err(broken)?, limits: setup.limits })
    }

    /// Begins to fill an empty workspace. Then give each distinct chunk, in any order, and call [`Self::restored`].
    pub async fn restore(&mut self, nodes: Vec<Node>) -> Result<(), Error> {
        self.bytes(Request::Restore(nodes), &[], 0).await.map(drop)
    }

    pub async fn restore_chunk(&mut self, hash: Hash, body: Vec<u8>) -> Result<(), Error> {
        self.bytes(Request::RestoreChunk(hash), &body, 0).await.map(drop)
    }

    /// Refuses while a chunk is missing.
    pub async fn restored(&mut self) -> Result<(), Error> {
        self.bytes(Request::Restored, &[], 0).await.map(drop)
    }

    /// What changed since the last call that succeeded, or since the restore.
    ///
    /// Refuses while the workspace holds more than could be restored. Nothing is lost: once enough has been removed,
    /// the next call reports it all.
    pub async fn changes(&mut self) -> Result<Changes, Error> {
        let extra = Extra { bytes: FRAME_BYTES, ..Extra::default() };
        let (Answer::Changes(changes), _) = self.link.ask(&Request::Changes, &[], extra).await? else {
            return Err(unfit());
        };
        let files = u64::from(self.limits.files);
        let fits = changes.put.len() as u64 <= files
            && changes.new_chunks.len() as u64 <= files + self.limits.disk_bytes / CHUNK_BYTES as u64
            && changes.put.iter().map(|node| &node.path).chain(&changes.removed).all(|path| is_plain(path));
        if fits { Ok(changes) } else { Err(unfit()) }
    }

    /// One of the latest `new_chunks`. Each is handed over once.
    pub async fn chunk(&mut self, hash: Hash) -> Result<Vec<u8>, Error> {
        let body = self.bytes(Request::Chunk(hash), &[], 0).await?;
        if body.len() <= CHUNK_BYTES && hash_of(&body) == hash { Ok(body) } else { Err(unfit()) }
    }

    /// A page of numbered lines. The first line of a file is 1.
    pub async fn read(&mut self, path: &str, first_line: usize, lines: Option<usize>) -> Result<String, Error> {
        self.text(Request::Read { path: path.into(), first_line, lines }).await
    }

    pub async fn write(&mut self, path: &str, text: &str) -> Result<String, Error> {
        self.text(Request::Write { path: path.into(), text: text.into() }).await
    }

    pub async fn edit(&mut self, path: &str, old: &str, new: &str, all: bool) -> Result<String, Error> {
        self.text(Request::Edit { path: path.into(), old: old.into(), new: new.into(), all }).await
    }

    /// At a depth of 1, only the folder's own entries.
    pub async fn list(&mut self, path: &str, depth: usize) -> Result<String, Error> {
        self.text(Request::List { path: path.into(), depth }).await
    }

    pub async fn search(&mut self, pattern: &str, path: &str, glob: Option<&str>) -> Result<String, Error> {
        self.text(Request::Search { pattern: pattern.into(), path: path.into(), glob: glob.map(Into::into) }).await
    }

    pub async fn put_bytes(&mut self, path: &str, body: Vec<u8>) -> Result<(), Error> {
        if body.len() > PUT_BYTES {
            return Err(Error::Refused(format!("A file that is put in may have at most {} MiB.", PUT_BYTES >> 20)));
        }
        self.bytes(Request::PutBytes { path: path.into() }, &body, 0).await.map(drop)
    }

    /// Refuses a file of more than `most` bytes, or of more than 32 MiB.
    pub async fn get_bytes(&mut self, path: &str, most: usize) -> Result<Vec<u8>, Error> {
        let body = self.bytes(Request::GetBytes { path: path.into(), most }, &[], most).await?;
        if body.len() <= most { Ok(body) } else { Err(unfit()) }
    }

    /// Runs a shell command to its end. With `dial`, it has a proxy for as long as it runs.
    pub async fn run(
        &mut self,
        command: &str,
        timeout: Duration,
        read_only: bool,
        dial: Option<Arc<dyn Dial>>,
    ) -> Result<Ran, Error> {
        let timeout = timeout.min(LONGEST);
        let proxy = dial.map(|dial| Proxy::new(dial, self.limits.connections));
        let env = proxy.as_deref().map(Proxy::variables).unwrap_or_default();
        let request = Request::Run { command: command.into(), timeout, read_only, env };
        let running = ran(&mut self.link, request, timeout, &self.limits);
        let Some(proxy) = proxy else { return running.await };
        let mut ran = proxy.serve_during(&self.proxy, running).await?;
        proxy.notes().iter().for_each(|note| ran.note(note));
        Ok(ran)
    }

    /// Starts a shell command in the background, with no proxy.
    pub async fn start_job(&mut self, command: &str, timeout: Duration, read_only: bool) -> Result<u32, Error> {
        self.started(Request::StartJob { command: command.into(), timeout: timeout.min(LONGEST), read_only }).await
    }

    /// Waits up to `wait` for a job to end, or stops it, and gives its output since the last look.
    pub async fn job(&mut self, id: u32, wait: Duration, stop: bool) -> Result<Ran, Error> {
        let wait = wait.min(LONGEST);
        ran(&mut self.link, Request::Job { id, wait, stop }, wait, &self.limits).await
    }

    /// Starts a job with no time limit, whose standard input and output are the stream. [`Self::job`] gives the tail
    /// of its standard error.
    pub async fn serve(
        &mut self,
        argv: &[String],
        env: &[(String, String)],
        read_only: bool,
    ) -> Result<(u32, UnixStream), Error> {
        let id = self.started(Request::Serve { argv: argv.to_vec(), env: env.to_vec(), read_only }).await?;
        let stream = unix::net::UnixStream::from(self.link.socket().await?);
        stream.set_nonblocking(true).map_err(broken)?;
        Ok((id, UnixStream::from_std(stream).map_err(broken)?))
    }

    /// The one socket that is bound inside the sandbox and served from outside. A command's proxy uses it too, so do
    /// not keep it while one runs.
    pub fn listener(&self) -> Result<TcpListener, Error> {
        let copy = self.proxy.as_fd().try_clone_to_owned().map_err(broken)?;
        TcpListener::from_std(copy.into()).map_err(broken)
    }

    async fn bytes(&mut self, request: Request, body: &[u8], bytes: usize) -> Result<Vec<u8>, Error> {
        match self.link.ask(&request, body, Extra { bytes, ..Extra::default() }).await? {
            (Answer::Done, body) => Ok(body),
            _ => Err(unfit()),
        }
    }

    async fn text(&mut self, request: Request) -> Result<String, Error> {
        match self.link.ask(&request, &[], Extra::default()).await? {
            (Answer::Text(text), _) => Ok(text),
            _ => Err(unfit()),
        }
    }

    async fn started(&mut self, request: Request) -> Result<u32, Error> {
        match self.link.ask(&request, &[], Extra::default()).await? {
            (Answer::Job(id), _) => Ok(id),
            _ => Err(unfit()),
        }
    }
}

async fn ran(link: &mut Link, request: Request, time: Duration, limits: &Limits) -> Result<Ran, Error> {
    // A byte that is not UTF-8 becomes three.
    match link.ask(&request, &[], Extra { time, bytes: limits.output_bytes.saturating_mul(3) }).await? {
        (Answer::Ran(ran), _) => Ok(ran),
        _ => Err(unfit()),
    }
}

fn broken(error: io::Error) -> Error {
    Error::Broken(error.to_string())
}

fn unfit() -> Error {
    Error::Broken("the keeper's answer does not fit the request".into())
}
