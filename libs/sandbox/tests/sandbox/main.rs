//! The sandbox through its public surface, on real bubblewrap. These also need bash, curl, node and python3.

#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, clippy::panic, reason = "helpers fail as the tests that call them do")]

mod commands;
mod confinement;
mod files;
mod limits;
mod proxy;
mod saving;

use std::{env, fmt::Debug, process::ExitCode, time::Duration};

use remit_sandbox::{End, Error, Limits, Ran, Sandbox, Settings};

const LONG: Duration = Duration::from_secs(60);
const AS_KEEPER: &str = "as-keeper";

/// The sandboxes start this same program with only this test chosen, and so it is their keeper.
#[test]
fn a_keeper_runs_only_in_a_sandbox() {
    let code = remit_sandbox::keep();
    assert!(code == ExitCode::FAILURE || env::args().any(|arg| arg == AS_KEEPER));
}

fn settings(limits: Limits) -> Settings {
    let args = ["--exact", "--nocapture", "--test-threads=1", "a_keeper_runs_only_in_a_sandbox", AS_KEEPER];
    Settings { keeper: env::current_exe().unwrap(), keeper_args: args.map(Into::into).into(), mounts: vec![], limits }
}

async fn start() -> Sandbox {
    start_with(Limits::default()).await
}

async fn start_with(limits: Limits) -> Sandbox {
    Sandbox::start(&settings(limits)).await.unwrap()
}

async fn run(sandbox: &mut Sandbox, command: &str) -> Ran {
    sandbox.run(command, LONG, false, None).await.unwrap()
}

/// The output of a command that must succeed.
async fn sh(sandbox: &mut Sandbox, command: &str) -> String {
    let ran = run(sandbox, command).await;
    assert_eq!(ran.end, End::Exited(0), "{command}: {}", ran.output);
    ran.output
}

/// Waits until a job has printed this.
async fn printed(sandbox: &mut Sandbox, job: u32, text: &str) -> String {
    let mut output = String::new();
    while !output.contains(text) {
        let ran = sandbox.job(job, Duration::from_millis(10), false).await.unwrap();
        output.push_str(&ran.output);
        assert!(ran.end == End::Running || output.contains(text), "{:?}: {output}", ran.end);
    }
    output
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[track_caller]
fn refused<T: Debug>(result: Result<T, Error>, part: &str) {
    match result {
        Err(Error::Refused(sentence)) => has(&sentence, part),
        other => panic!("not refused: {other:?}"),
    }
}

#[track_caller]
fn stopped(ran: &Ran, part: &str) {
    match &ran.end {
        End::Stopped(sentence) => has(sentence, part),
        _ => panic!("not stopped: {ran:?}"),
    }
}
