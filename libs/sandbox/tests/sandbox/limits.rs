//! Each limit holds, is named, and leaves the workspace usable.

use std::time::Duration;

use remit_sandbox::{End, Limits};

use crate::{LONG, has, printed, refused, run, sh, start, start_with, stopped};

fn hold(mebibytes: u32) -> String {
    format!("python3 -uc 'import time; held = b\"x\" * ({mebibytes} << 20); print(\"held\"); time.sleep(60)'")
}

#[tokio::test]
async fn a_command_or_a_job_is_stopped_at_its_time_limit() {
    let mut sandbox = start().await;
    let (command, time) = ("trap '' TERM; exec >&- 2>&-; sleep 60", Duration::from_millis(200));
    stopped(&sandbox.run(command, time, false, None).await.unwrap(), "limit of 0.2 seconds");
    let job = sandbox.start_job(command, time, false).await.unwrap();
    stopped(&sandbox.job(job, LONG, false).await.unwrap(), "limit of 0.2 seconds");
    sh(&mut sandbox, "true").await;
}

#[tokio::test]
async fn memory_is_limited_for_all_processes_together_and_the_largest_user_goes() {
    let mut sandbox = start_with(Limits { memory_bytes: 64 << 20, ..Limits::default() }).await;
    let job = sandbox.start_job(&hold(10), LONG, false).await.unwrap();
    printed(&mut sandbox, job, "held").await;
    stopped(&run(&mut sandbox, &format!("{0} & {0} & wait", hold(25))).await, "64 MiB of memory");
    let scratch = "head -c 30M /dev/zero | tee /tmp/a > /dev/shm/a; sleep 60";
    stopped(&run(&mut sandbox, scratch).await, "64 MiB of memory");
    let at_once = run(&mut sandbox, &hold(700)).await;
    has(&at_once.output, "MemoryError\n[The sandbox has a limit of 64 MiB of memory.]");
    assert_eq!(sandbox.job(job, Duration::ZERO, false).await.unwrap().end, End::Running);
}

#[tokio::test]
async fn processes_are_limited() {
    let mut sandbox = start_with(Limits { processes: 16, ..Limits::default() }).await;
    let ran = run(&mut sandbox, "for n in $(seq 60); do sleep 60 & echo started; done; wait").await;
    stopped(&ran, "16 processes");
    assert!(ran.output.matches("started").count() <= 16, "{}", ran.output);
    sh(&mut sandbox, "for n in $(seq 8); do sleep 0.1 & done; wait").await;
}

#[tokio::test]
async fn disk_is_limited_and_a_write_that_does_not_fit_harms_nothing() {
    let mut sandbox = start_with(Limits { disk_bytes: 1 << 20, ..Limits::default() }).await;
    sandbox.write("notes", "kept").await.unwrap();
    stopped(&run(&mut sandbox, "head -c 4M /dev/zero > big").await, "1 MiB of disk");
    has(&run(&mut sandbox, "echo more > more").await.output, "limit of 1 MiB of disk");
    refused(sandbox.write("notes", &"x".repeat(100_000)).await, "limit of 1 MiB");
    refused(sandbox.put_bytes("new", vec![1]).await, "limit of 1 MiB");
    sandbox.changes().await.unwrap();
    assert_eq!(sh(&mut sandbox, "rm big more; ls; cat notes").await, "notes\nkept");
    for folder in ["/tmp", "/dev/shm"] {
        let ran = run(&mut sandbox, &format!("cd {folder}; head -c 600K /dev/zero | tee a > b")).await;
        has(&ran.output, "1 MiB in /tmp");
    }
}

#[tokio::test]
async fn files_are_limited_and_can_be_cleared_up() {
    let mut sandbox = start_with(Limits { files: 50, ..Limits::default() }).await;
    let job = sandbox.start_job("sleep 60", LONG, false).await.unwrap();
    stopped(&run(&mut sandbox, "touch a{1..100}").await, "50 files");
    stopped(&run(&mut sandbox, "touch b{1..100}; sleep 60").await, "50 files");
    refused(sandbox.write("one-more", "").await, "50 files");
    refused(sandbox.changes().await, "50 files");
    sh(&mut sandbox, "sleep 0.1; rm -f b* a??*").await;
    assert_eq!(sandbox.changes().await.unwrap().put.len(), 9);
    assert_eq!(sandbox.job(job, Duration::ZERO, false).await.unwrap().end, End::Running);
}

#[tokio::test]
async fn sparse_and_hard_linked_files_count_in_full_in_a_save() {
    let mut sandbox = start_with(Limits { disk_bytes: 1 << 20, ..Limits::default() }).await;
    stopped(&run(&mut sandbox, "truncate -s 1T huge").await, "1 MiB of disk");
    for command in ["truncate -s 600K a b", "head -c 600K /dev/zero > a; ln a b"] {
        sh(&mut sandbox, command).await;
        refused(sandbox.changes().await, "limit of 1 MiB");
        sh(&mut sandbox, "rm b").await;
        assert!(sandbox.changes().await.unwrap().put.iter().any(|node| node.path == b"a"));
    }
}

#[tokio::test]
async fn a_flood_of_output_stops_the_command_and_its_head_is_kept() {
    let mut sandbox = start_with(Limits { output_bytes: 1024, ..Limits::default() }).await;
    let ran = run(&mut sandbox, "yes | head -c 50M; sleep 60").await;
    stopped(&ran, "1 KiB of output");
    assert_eq!(ran.output, "y\n".repeat(512));
    assert_eq!(sh(&mut sandbox, "yes | head -c 1024").await.len(), 1024);
}

#[tokio::test]
async fn only_running_jobs_count_toward_the_limit_on_jobs() {
    let mut sandbox = start_with(Limits { jobs: 2, ..Limits::default() }).await;
    let first = sandbox.start_job("sleep 60", LONG, false).await.unwrap();
    sandbox.start_job("sleep 60", LONG, false).await.unwrap();
    refused(sandbox.start_job("true", LONG, false).await, "2 running jobs");
    sandbox.job(first, LONG, true).await.unwrap();
    sandbox.start_job("true", LONG, false).await.unwrap();
}
