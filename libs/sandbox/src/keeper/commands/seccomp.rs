//! The system calls that no command may make, as a classic BPF program.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO};

const REFUSED: &[libc::c_long] = &[
    // Reaching into other processes.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    // Large parts of the kernel that work on files has no need of.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    // Memory that no process is charged for.
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_shmget,
    libc::SYS_msgget,
    libc::SYS_semget,
    libc::SYS_mq_open,
    // Changing what is visible.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_chroot,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_fsmount,
    libc::SYS_mount_setattr,
    libc::SYS_open_by_handle_at,
    libc::SYS_unshare,
    libc::SYS_setns,
];
/// Some other families, such as vsock, are not confined by a network namespace.
const FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// Offsets in the kernel's `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
/// From here on are the same calls again, under the numbers of the x32 ABI.
const X32: u32 = 0x4000_0000;

pub(super) fn filter() -> io::Result<Vec<u8>> {
    let native = match std::env::consts::ARCH {
        "x86_64" => 0xc000_003e,
        "aarch64" => 0xc000_00b7,
        other => return Err(io::Error::other(format!("there is no filter of system calls for {other}"))),
    };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, 0, 0, offset);
    let when = |test, value| step(BPF_JMP | test, 0, 1, value);
    let unless = |test, value| step(BPF_JMP | test, 1, 0, value);
    let fail = |errno: i32| step(BPF_RET, 0, 0, SECCOMP_RET_ERRNO | errno as u32);
    // Told that a call does not exist, most programs find another way.
    let (refuse, allow) = (fail(libc::ENOSYS), step(BPF_RET, 0, 0, SECCOMP_RET_ALLOW));

    let mut steps = vec![load(ARCHITECTURE), unless(BPF_JEQ, native), refuse, load(NUMBER), when(BPF_JGE, X32), refuse];
    steps.extend(REFUSED.iter().flat_map(|call| [when(BPF_JEQ, *call as u32), refuse]));
    steps.extend([unless(BPF_JEQ, libc::SYS_socket as u32), allow, load(FIRST_ARGUMENT)]);
    steps.extend(FAMILIES.iter().flat_map(|family| [when(BPF_JEQ, *family as u32), allow]));
    steps.push(fail(libc::EAFNOSUPPORT));
    Ok(steps.into_iter().flat_map(u64::to_le_bytes).collect())
}

/// A `sock_filter`. A test skips that many steps.
fn step(code: u32, if_true: u8, if_false: u8, value: u32) -> u64 {
    u64::from(code) | u64::from(if_true) << 16 | u64::from(if_false) << 24 | u64::from(value) << 32
}
