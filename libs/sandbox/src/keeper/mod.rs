//! The side that runs in the outer bubblewrap, as its first process: when it ends, everything in the sandbox does.

mod commands;
mod control;
mod files;
mod saving;
mod words;
mod workspace;

use std::{
    fs, io,
    net::{Ipv4Addr, TcpListener},
    os::fd::OwnedFd,
    process::{self, ExitCode},
    sync::Arc,
};

use rustix::{fs::Mode, process::umask, thread::clear_ambient_capability_set};

use self::{commands::Commands, control::Control, saving::Saved, workspace::Workspace};
use crate::wire::{Answer, PROXY_PORT, Request, Setup};

/// The error is a sentence for the model.
type Outcome<T> = Result<T, String>;

const MADE_UP: [(&str, &str); 4] = [
    ("/etc/passwd", "agent:x:1000:1000::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
    ("/etc/group", "agent:x:1000:\nnogroup:x:65534:\n"),
    ("/etc/hosts", "127.0.0.1 localhost sandbox\n"),
    ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"),
];

/// The keeper's main. It blocks until the host hangs up, and needs no runtime.
pub fn keep() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> io::Result<()> {
    if process::id() != 1 {
        return Err(io::Error::other("a keeper runs only in a sandbox that a worker has started"));
    }
    let mut control = Control::on_stdin()?;
    let Some((setup, _)) = control.receive()? else { return Ok(()) };
    let mut keeper = Keeper::new(setup, &control)?;
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT))?;
    control.send(Reply { socket: Some(proxy.into()), ..Answer::Done.into() })?;
    while let Some((request, body)) = control.receive()? {
        control.send(keeper.answer(request, &body).unwrap_or_else(|sentence| Answer::Refused(sentence).into()))?;
    }
    Ok(())
}

struct Reply {
    answer: Answer,
    body: Vec<u8>,
    socket: Option<OwnedFd>,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self { answer, body: Vec::new(), socket: None }
    }
}

struct Keeper {
    workspace: Arc<Workspace>,
    saved: Saved,
    commands: Commands,
}

impl Keeper {
    fn new(setup: Setup, control: &Control) -> io::Result<Self> {
        // Commands get neither the descriptors that the worker itself inherited, nor the keeper's capability.
        close_fds::set_fds_cloexec(3, &[]);
        clear_ambient_capability_set()?;
        umask(Mode::from_raw_mode(0o022));
        // A file that is there already is one of the mounts.
        for (path, text) in MADE_UP.into_iter().filter(|(path, _)| fs::metadata(path).is_err()) {
            fs::write(path, text)?;
        }
        let workspace = Arc::new(Workspace::new(setup.limits.clone())?);
        let commands = Commands::new(&setup, workspace.clone(), control.share()?)?;
        Ok(Self { workspace, saved: Saved::default(), commands })
    }

    fn answer(&mut self, request: Request, body: &[u8]) -> Outcome<Reply> {
        let Self { workspace, saved, commands } = self;
        if saved.is_restoring() && !matches!(request, Request::RestoreChunk(_) | Request::Restored) {
            return Err("The workspace has not been restored in full.".into());
        }
        let done = |()| Answer::Done.into();
        let bytes = |body| Reply { body, ..Answer::Done.into() };
        let text = |text| Answer::Text(text).into();
        let ran = |ran| Answer::Ran(ran).into();
        match request {
            Request::Restore(nodes) => saved.restore(workspace, nodes).map(done),
            Request::RestoreChunk(hash) => saved.restore_chunk(workspace, hash, body).map(done),
            Request::Restored => saved.restored(workspace).map(done),
            Request::Changes => saved.changes(workspace, commands.may_write()).map(|it| Answer::Changes(it).into()),
            Request::Chunk(hash) => saved.chunk(hash).map(bytes),
            Request::Read { path, first_line, lines } => files::read(workspace, &path, first_line, lines).map(text),
            Request::Write { path, text: new } => files::write(workspace, &path, &new).map(text),
            Request::Edit { path, old, new, all } => files::edit(workspace, &path, &old, &new, all).map(text),
            Request::List { path, depth } => files::list(workspace, &path, depth).map(text),
            Request::Search { pattern, path, glob } => {
                files::search(workspace, &pattern, &path, glob.as_deref()).map(text)
            }
            Request::PutBytes { path } => files::put_bytes(workspace, &path, body).map(done),
            Request::GetBytes { path, most } => files::get_bytes(workspace, &path, most).map(bytes),
            Request::Run { command, timeout, read_only, env } => {
                commands.run(command, timeout, read_only, env).map(ran)
            }
            Request::StartJob { command, timeout, read_only } => {
                commands.start_job(command, timeout, read_only).map(|id| Answer::Job(id).into())
            }
            Request::Job { id, wait, stop } => commands.look(id, wait, stop).map(ran),
            Request::Serve { argv, env, read_only } => {
                let (id, socket) = commands.serve(argv, env, read_only)?;
                Ok(Reply { socket: Some(socket), ..Answer::Job(id).into() })
            }
        }
    }
}
