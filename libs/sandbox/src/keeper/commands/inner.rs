//! Starts one command in an inner bubblewrap.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, PipeReader, Read, Seek, Write},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use rustix::{
    fs::{MemfdFlags, memfd_create},
    io::{FdFlags, fcntl_setfd, retry_on_intr},
    process::{
        Pid, PidfdFlags, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, pidfd_open, pidfd_send_signal,
        prlimit, waitid,
    },
};

use super::{limit::scratch_bytes, seccomp};
use crate::{Limits, keeper::workspace::ROOT, wire::Setup};

/// Runtimes map far more than they touch, for the stacks of threads above all. The watchdog counts what is touched.
const UNTOUCHED_BYTES: u64 = 512 << 20;
const OPEN_FILES: u64 = 4096;

pub(super) struct Launch {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub read_only: bool,
    /// Its standard input and output, if it is a server.
    pub stream: Option<OwnedFd>,
}

/// The bubblewrap process that stays outside, and ends with the command's exit code.
pub(super) struct Process {
    pub child: Child,
    pub ended: OwnedFd,
    pub output: PipeReader,
}

/// The first process of a command's namespace. All the others end with it.
pub(super) struct Init {
    pub pid: Pid,
    handle: OwnedFd,
}

impl Init {
    pub fn kill(&self) {
        _ = pidfd_send_signal(&self.handle, Signal::KILL);
    }

    /// Once its bubblewrap has ended, it is the keeper's child or has gone.
    pub fn reap(&self) {
        self.kill();
        _ = retry_on_intr(|| waitid(WaitId::PidFd(self.handle.as_fd()), WaitIdOptions::EXITED));
    }
}

pub(super) struct Inner {
    bwrap: PathBuf,
    /// The options that every command has.
    options: Vec<OsString>,
    shell: &'static [&'static str],
    filter: Vec<u8>,
    limits: Limits,
}

impl Inner {
    pub fn new(Setup { bwrap, mounts, limits }: &Setup) -> io::Result<Self> {
        // This bounds all commands together. Each has two bubblewraps and a thread of the keeper besides.
        let overhead = (limits.jobs as u64).saturating_add(4).saturating_mul(3);
        lower(None, Resource::Nproc, overhead.saturating_add(limits.processes.into()))?;
        lower(None, Resource::Core, 0)?;

        let scratch = scratch_bytes(limits);
        let options = format!(
            "--unshare-user --unshare-pid --unshare-ipc --disable-userns --die-with-parent --new-session \
             --ro-bind / / --dev-bind /dev /dev --proc /proc --chdir {ROOT} \
             --size {scratch} --tmpfs /tmp --size {scratch} --tmpfs /dev/shm \
             --setenv HOME /tmp --setenv USER agent --setenv LANG C.UTF-8 --setenv TERM dumb"
        );
        let mut options: Vec<_> = options.split(' ').map(OsString::from).collect();
        let mut path = OsString::new();
        for mount in mounts {
            path.extend([mount.as_os_str(), "/bin:".as_ref()]);
            // The command's own `/tmp` would hide it.
            if mount.starts_with("/tmp") {
                options.extend(["--ro-bind".into(), mount.into(), mount.into()]);
            }
        }
        path.push("/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin");
        options.extend(["--setenv".into(), "PATH".into(), path]);
        let has_bash = Path::new("/bin/bash").exists();
        let shell: &[_] = if has_bash { &["/bin/bash", "--norc", "-c", "--"] } else { &["/bin/sh", "-c", "--"] };
        Ok(Self { bwrap: bwrap.clone(), options, shell, filter: seccomp::filter()?, limits: limits.clone() })
    }

    pub fn shell(&self, command: String) -> Vec<String> {
        self.shell.iter().map(ToString::to_string).chain([command]).collect()
    }

    /// Only one thread may call this: it opens descriptors to any child, and a command dies with its thread.
    pub fn spawn(&self, launch: Launch) -> io::Result<(Init, Process)> {
        let (mut output, their_output) = io::pipe()?;
        let (info, their_info) = io::pipe()?;
        let (their_gate, gate) = io::pipe()?;
        let passed = [
            ("--args", in_memory(&self.options(&launch)?)?),
            ("--seccomp", in_memory(&self.filter)?),
            ("--info-fd", their_info.into()),
            ("--block-fd", their_gate.into()),
        ];
        let mut command = Command::new(&self.bwrap);
        for (option, descriptor) in &passed {
            fcntl_setfd(descriptor, FdFlags::empty())?;
            command.arg(option).arg(descriptor.as_raw_fd().to_string());
        }
        match launch.stream {
            Some(stream) => command.stdin(stream.try_clone()?).stdout(stream),
            None => command.stdin(Stdio::null()).stdout(their_output.try_clone()?),
        };
        let mut child = command.env_clear().stderr(their_output).arg("--").args(&launch.argv).spawn()?;
        drop((command, passed));

        // The command waits at the gate until its limits are set, and goes on when that is closed.
        let init = init(info);
        let limited = init.as_ref().map(|init| self.limit(init.pid, &child));
        match (limited, init) {
            (Some(Ok(ended)), Some(init)) => {
                drop(gate);
                Ok((init, Process { child, ended, output }))
            }
            (limited, init) => {
                init.iter().for_each(Init::kill);
                _ = child.kill();
                _ = child.wait();
                init.iter().for_each(Init::reap);
                let mut words = [0; 1024];
                rustix::io::ioctl_fionbio(&output, true)?;
                Err(match (output.read(&mut words), limited) {
                    (Ok(0) | Err(_), Some(Err(error))) => error,
                    (read, _) => io::Error::other(String::from_utf8_lossy(&words[..read.unwrap_or(0)]).trim()),
                })
            }
        }
    }

    /// They go in a file, since any user of the host can read a process's arguments and these may hold secrets.
    fn options(&self, launch: &Launch) -> io::Result<Vec<u8>> {
        let writable = if launch.read_only { &[][..] } else { &["--bind", ROOT, ROOT] };
        let env = launch.env.iter().flat_map(|(name, value)| ["--setenv", name, value]);
        let own = writable.iter().copied().chain(env).map(str::as_bytes);
        let mut options = Vec::new();
        for option in self.options.iter().map(|option| option.as_bytes()).chain(own) {
            if option.contains(&0) {
                return Err(io::Error::other("a variable holds a NUL character"));
            }
            options.extend(option);
            options.push(0);
        }
        if launch.argv.is_empty() { Err(io::Error::other("it names no program")) } else { Ok(options) }
    }

    /// Gives a descriptor that is ready when the child has ended.
    fn limit(&self, init: Pid, child: &Child) -> io::Result<OwnedFd> {
        let Limits { memory_bytes, processes, disk_bytes, .. } = self.limits;
        lower(Some(init), Resource::Data, memory_bytes.saturating_add(UNTOUCHED_BYTES))?;
        // One is the init, and one more lets the watchdog see that the limit was passed.
        lower(Some(init), Resource::Nproc, u64::from(processes) + 2)?;
        lower(Some(init), Resource::Fsize, disk_bytes)?;
        lower(Some(init), Resource::Nofile, OPEN_FILES)?;
        // If the host runs out of memory after all, commands go before the worker does.
        _ = fs::write(format!("/proc/{}/oom_score_adj", init.as_raw_pid()), "1000");
        Ok(pidfd_open(Pid::from_child(child), PidfdFlags::empty())?)
    }
}

/// Bubblewrap tells of the init in JSON, unless it has failed already.
fn init(info: PipeReader) -> Option<Init> {
    let info = io::read_to_string(info).ok()?;
    let number = info.split_once("\"child-pid\":")?.1.split([',', '}']).next()?;
    let pid = Pid::from_raw(number.trim().parse().ok()?)?;
    Some(Init { pid, handle: pidfd_open(pid, PidfdFlags::empty()).ok()? })
}

fn lower(process: Option<Pid>, resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(getrlimit(resource).maximum.map_or(most, |inherited| inherited.min(most)));
    prlimit(process, resource, Rlimit { current: most, maximum: most })?;
    Ok(())
}

fn in_memory(bytes: &[u8]) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("bwrap", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}
