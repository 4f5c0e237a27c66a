//! The operator's settings for sandboxes.

use std::path::{Path, PathBuf};

use clap::value_parser;
use remit_adapters::{SandboxLimits, SandboxSettings, Sandboxes};
use remit_domain::limits;
use remit_platform::Unfit;

#[derive(Debug, clap::Args)]
pub(crate) struct Sandboxing {
    /// The most sandboxes that this worker has at once. With 0, it leaves the sessions that need one to other workers
    #[arg(long, env = "REMIT_SANDBOXES", default_value_t = 16, value_parser = value_parser!(u16))]
    sandboxes: u16,
    /// Megabytes of memory for the processes of one sandbox
    #[arg(long, env = "REMIT_SANDBOX_MEMORY_MB", default_value_t = 1024, value_parser = value_parser!(u32).range(32..))]
    sandbox_memory_mb: u32,
    /// Megabytes of files in one workspace. They are held in memory
    #[arg(long, env = "REMIT_SANDBOX_DISK_MB", default_value_t = 256, value_parser = value_parser!(u32).range(1..))]
    sandbox_disk_mb: u32,
    /// Processes and threads in one sandbox
    #[arg(long, env = "REMIT_SANDBOX_PROCESSES", default_value_t = 128, value_parser = value_parser!(u32).range(16..))]
    sandbox_processes: u32,
    /// Folders that every sandbox may read, besides the system's programs; with commas between
    #[arg(long, env = "REMIT_SANDBOX_MOUNTS", value_delimiter = ',')]
    sandbox_mounts: Vec<PathBuf>,
}

impl Sandboxing {
    pub(crate) fn is_here(&self) -> bool {
        self.sandboxes > 0
    }

    pub(crate) fn open(&self) -> Result<Sandboxes, Unfit> {
        for mount in &self.sandbox_mounts {
            check_mount(mount)
                .map_err(|cause| Unfit::wrong("REMIT_SANDBOX_MOUNTS", format!("{} {cause}", mount.display())))?;
        }
        let limits = SandboxLimits {
            memory_bytes: u64::from(self.sandbox_memory_mb) << 20,
            disk_bytes: u64::from(self.sandbox_disk_mb) << 20,
            processes: self.sandbox_processes,
            files: limits::WORKSPACE_FILES,
            output_bytes: limits::OUTPUT_BYTES,
            jobs: limits::JOBS,
            connections: limits::CONNECTIONS,
        };
        // This stays the running program, even once an upgrade has replaced its file.
        let (keeper, keeper_args) = ("/proc/self/exe".into(), vec![KEEPER_COMMAND.into()]);
        Ok(Sandboxes::new(
            SandboxSettings { keeper, keeper_args, mounts: self.sandbox_mounts.clone(), limits },
            self.sandboxes.into(),
        ))
    }
}

fn check_mount(mount: &Path) -> Result<(), &'static str> {
    let mount = mount
        .canonicalize()
        .ok()
        .filter(|real| mount.is_absolute() && real.is_dir())
        .ok_or("is not the whole path of a folder")?;
    let is_secret = |name: &str| name.starts_with("REMIT_") && name.ends_with("_FILE");
    let own = std::env::vars_os()
        .filter(|(name, _)| is_secret(&name.to_string_lossy()))
        .filter_map(|(_, file)| Path::new(&file).canonicalize().ok());
    let mut guarded = ["/etc", "/run", "/proc", "/sys", "/dev"].map(PathBuf::from).into_iter().chain(own);
    (!guarded.any(|place| place.starts_with(&mount) || mount.starts_with(&place)))
        .then_some(())
        .ok_or("could show a sandbox the host's secrets")
}

/// With this one argument, the program must call [`keep_sandbox`](crate::keep_sandbox).
pub const KEEPER_COMMAND: &str = "keep-sandbox";
