//! What a command cannot reach.

use std::{
    env,
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
};

use remit_sandbox::{End, Limits, Sandbox, Settings};
use rustix::io::{FdFlags, fcntl_setfd};
use tempfile::TempDir;

use crate::{LONG, has, run, settings, sh, start};

/// A folder that any user may read, with a program in it.
fn open_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("bin")).unwrap();
    fs::write(folder.path().join("bin/greet"), "#!/bin/sh\necho planted\n").unwrap();
    for path in ["", "bin", "bin/greet"] {
        fs::set_permissions(folder.path().join(path), Permissions::from_mode(0o777)).unwrap();
    }
    folder
}

#[tokio::test]
async fn a_file_of_the_host_is_seen_only_in_a_mount_and_cannot_be_changed() {
    let (mounted, other) = (open_folder(), open_folder());
    let settings = Settings { mounts: vec![mounted.path().into()], ..settings(Limits::default()) };
    let mut sandbox = Sandbox::start(&settings).await.unwrap();
    assert_eq!(sh(&mut sandbox, "greet").await, "planted\n");
    has(&run(&mut sandbox, "echo >> $(command -v greet)").await.output, "Read-only file system");
    has(&run(&mut sandbox, &format!("cat {}/bin/greet", other.path().display())).await.output, "No such file");
}

#[tokio::test]
async fn no_variable_or_descriptor_of_the_host_reaches_a_command() {
    let planted = tempfile::tempfile().unwrap();
    fcntl_setfd(&planted, FdFlags::empty()).unwrap();
    assert!(env::var("CARGO_MANIFEST_DIR").is_ok());
    let mut sandbox = start().await;
    let names = sh(&mut sandbox, "env | cut -d= -f1 | sort | xargs").await;
    assert_eq!(names, "HOME LANG PATH PWD SHLVL TERM USER _\n");
    assert!(!sh(&mut sandbox, "cat /proc/[0-9]*/environ").await.contains("CARGO"));
    // The last is the one that `ls` reads the folder with.
    assert_eq!(sh(&mut sandbox, "ls /proc/self/fd").await, "0\n1\n2\n3\n");
    assert_eq!(sh(&mut sandbox, "echo /proc/[0-9]*").await, "/proc/1 /proc/2\n");
}

#[tokio::test]
async fn a_server_on_the_loopback_of_the_host_is_out_of_reach() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let mut sandbox = start().await;
    has(&run(&mut sandbox, &format!("echo > /dev/tcp/127.0.0.1/{port}")).await.output, "Connection refused");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[tokio::test]
async fn two_sandboxes_share_no_files() {
    let (mut one, mut other) = (start().await, start().await);
    let job = one.start_job("touch /workspace/mine /tmp/mine /dev/shm/mine; echo made; sleep 60", LONG, false).await;
    crate::printed(&mut one, job.unwrap(), "made").await;
    assert_eq!(sh(&mut other, "find /workspace /tmp /dev/shm -mindepth 1").await, "");
}

#[tokio::test]
async fn only_the_workspace_is_writable_and_lasts() {
    let mut sandbox = start().await;
    for path in ["/new", "/usr/new", "/etc/passwd", "/dev/new"] {
        has(&run(&mut sandbox, &format!("touch {path}")).await.output, "Read-only file system");
    }
    sh(&mut sandbox, "touch kept ~/lost /dev/shm/lost; chmod 000 /workspace").await;
    assert_eq!(sh(&mut sandbox, "find /workspace /tmp /dev/shm -type f").await, "/workspace/kept\n");
    let ran = sandbox.run("touch /tmp/fine && rm kept", LONG, true, None).await.unwrap();
    assert_eq!(ran.end, End::Exited(1));
    has(&ran.output, "'kept': Read-only file system");
}

#[tokio::test]
async fn a_command_has_no_privilege_and_a_filter_on_its_system_calls() {
    let mut sandbox = start().await;
    let status = sh(&mut sandbox, "whoami; cat /proc/self/status").await;
    for part in ["agent\n", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
        has(&status, part);
    }
    has(&run(&mut sandbox, "python3 -c 'import os; os.memfd_create(\"m\")'").await.output, "not implemented");
    has(&run(&mut sandbox, "unshare --user true").await.output, "not implemented");
    has(&run(&mut sandbox, "python3 -c 'from socket import *; socket(AF_PACKET)'").await.output, "not supported");
}
