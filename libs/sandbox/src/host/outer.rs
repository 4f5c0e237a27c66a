//! Starts the outer bubblewrap, and sees it end.

use std::{
    convert::Infallible,
    fs::{self, File},
    io::{self, IoSliceMut},
    mem::MaybeUninit,
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{net, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::mpsc,
    thread,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg},
    process::{Pid, PidfdFlags, geteuid, getuid, pidfd_open},
};
use tokio::{
    io::{AsyncReadExt, Interest},
    net::UnixStream,
    sync::oneshot,
};

use crate::Settings;

const NOBODY: u32 = 65534;
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
const ETC: [&str; 8] = [
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/fonts",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust/extracted",
    "/etc/ca-certificates/extracted",
];
/// The sandbox has its own of each, which a mount must not hide.
const OWN: [&str; 5] = ["/workspace", "/proc", "/dev", "/tmp", "/etc"];
const GRACE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// Dropping it ends the keeper, and so everything in the sandbox.
pub(super) struct Outer {
    errors: UnixStream,
    _alive: mpsc::Sender<Infallible>,
}

impl Outer {
    pub fn program() -> io::Result<PathBuf> {
        which::which("bwrap").map_err(|_| io::Error::other("bubblewrap (bwrap) is not on PATH"))?.canonicalize()
    }

    /// Gives the socket to the keeper too.
    pub async fn start(bwrap: &Path, settings: &Settings) -> io::Result<(Self, UnixStream)> {
        let (control, their_control) = net::UnixStream::pair()?;
        let (errors, their_errors) = net::UnixStream::pair()?;
        let keeper = File::open(&settings.keeper)
            .map_err(|error| io::Error::other(format!("{}: {error}", settings.keeper.display())))?;
        let mut command = command(bwrap, settings)?;
        // The standard three are the only descriptors that reach one child and no other.
        command.stdin(OwnedFd::from(their_control)).stdout(keeper).stderr(OwnedFd::from(their_errors));

        let (alive, dropped) = mpsc::channel();
        let (tell, started) = oneshot::channel();
        let hang_up = control.try_clone()?;
        // `--die-with-parent` follows the thread that started it, so that thread must last as long as the sandbox.
        thread::Builder::new().name("sandbox".into()).spawn(move || {
            let spawned = command.spawn();
            drop(command);
            match spawned {
                Err(error) => _ = tell.send(Err(io::Error::other(format!("bubblewrap did not run: {error}")))),
                Ok(child) => {
                    _ = tell.send(Ok(()));
                    _ = dropped.recv();
                    _ = hang_up.shutdown(Shutdown::Both);
                    reap(child);
                }
            }
        })?;
        started.await.map_err(io::Error::other)??;
        Ok((Self { errors: for_tokio(errors)?, _alive: alive }, for_tokio(control)?))
    }

    /// What bubblewrap or the keeper printed as it failed.
    pub async fn last_words(&mut self) -> Option<String> {
        let mut words = Vec::new();
        let mut errors = (&mut self.errors).take(2048);
        _ = tokio::time::timeout(Duration::from_millis(500), errors.read_to_end(&mut words)).await;
        Some(String::from_utf8_lossy(&words).trim().to_owned()).filter(|words| !words.is_empty())
    }
}

fn command(bwrap: &Path, settings: &Settings) -> io::Result<Command> {
    // To a tmpfs, a size of nothing means no limit.
    if settings.limits.disk_bytes == 0 || settings.limits.memory_bytes < 1 << 20 {
        return Err(io::Error::other("its limit on disk or on memory is too small"));
    }
    let mut command = Command::new(bwrap);
    command.env_clear().current_dir("/");
    // Whatever id it is given inside, root would still read root's files and pass the limit on processes.
    if getuid().is_root() || geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(["--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--as-pid-1"]);
    command.args(["--uid", "1000", "--gid", "1000", "--hostname", "sandbox"]);
    // Lets the keeper save files whatever their modes. It has no force on the files of other users.
    command.args(["--cap-add", "CAP_DAC_OVERRIDE"]);
    for folder in SYSTEM {
        match fs::read_link(folder) {
            Ok(target) => command.arg("--symlink").arg(target).arg(folder),
            Err(_) => command.args(["--ro-bind-try", folder, folder]),
        };
    }
    command.args(["--dir", "/etc", "--dir", "/tmp", "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/dev"]);
    command.args(ETC.iter().flat_map(|path| ["--ro-bind-try", path, path]));
    if !bwrap.starts_with("/usr") {
        command.arg("--ro-bind").args([bwrap, bwrap]);
    }
    for mount in &settings.mounts {
        let hides = OWN.iter().any(|own| Path::new(own).starts_with(mount)) || mount.starts_with("/workspace");
        if hides || !mount.is_absolute() {
            return Err(io::Error::other(format!("{} cannot be a mount", mount.display())));
        }
        command.arg("--ro-bind").args([mount, mount]);
    }
    command.args(["--size", &settings.limits.disk_bytes.to_string(), "--tmpfs", "/workspace"]);
    // By its descriptor, the keeper's program needs no path that can be reached from inside.
    command.args(["--", "/proc/self/fd/1"]).args(&settings.keeper_args);
    Ok(command)
}

/// A keeper that ends by itself leaves no orphan, which matters where the worker is a container's first process.
fn reap(mut child: Child) {
    if let Ok(process) = pidfd_open(Pid::from_child(&child), PidfdFlags::empty()) {
        _ = poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&GRACE));
    }
    _ = child.kill();
    _ = child.wait();
}

fn for_tokio(stream: net::UnixStream) -> io::Result<UnixStream> {
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

pub(super) async fn receive_socket(control: &UnixStream) -> io::Result<OwnedFd> {
    let receive = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut passed = RecvAncillaryBuffer::new(&mut space);
        recvmsg(control, &mut [IoSliceMut::new(&mut [0])], &mut passed, RecvFlags::CMSG_CLOEXEC)?;
        let socket = passed.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        socket.ok_or_else(|| io::Error::other("the keeper passed no socket"))
    };
    control.async_io(Interest::READABLE, receive).await
}
