//! Commands, jobs and servers.

use std::{fs, time::Duration};

use remit_sandbox::{End, Error, Limits, Ran, Sandbox, Settings};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::{LONG, has, printed, refused, run, settings, sh, start, stopped};

/// Whether any process of the host has this among its arguments.
fn is_running(mark: &str) -> bool {
    let mut lines = fs::read_dir("/proc").unwrap().filter_map(|it| fs::read(it.ok()?.path().join("cmdline")).ok());
    lines.any(|line| String::from_utf8_lossy(&line).contains(mark))
}

async fn until(condition: impl Fn() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(LONG, waiting).await.unwrap();
}

#[tokio::test]
async fn a_command_gives_its_output_in_order_and_its_exit_code() {
    let mut sandbox = start().await;
    let ran = run(&mut sandbox, r"pwd; echo two >&2; cat; printf 'caf\xe9' >/dev/stdout; exit 3").await;
    assert_eq!(ran, Ran { output: "/workspace\ntwo\ncaf\u{fffd}".into(), end: End::Exited(3) });
    stopped(&run(&mut sandbox, "kill -SEGV $$").await, "SIGSEGV");
    assert_eq!(sh(&mut sandbox, "yes | head -1").await, "y\n");
    assert_eq!(sandbox.run("true", Duration::MAX, true, None).await.unwrap().end, End::Exited(0));
}

#[tokio::test]
async fn a_command_that_cannot_be_passed_on_is_refused() {
    let mut sandbox = start().await;
    refused(sandbox.run("echo \0", LONG, false, None).await, "could not start");
    refused(sandbox.run(&"#".repeat(3 << 20), LONG, false, None).await, "too long");
    refused(sandbox.serve(&[], &[], false).await, "no program");
    refused(sandbox.serve(&["true".into()], &[("A".into(), "b\0c".into())], false).await, "NUL");
    sh(&mut sandbox, "true").await;
}

#[tokio::test]
async fn every_process_of_a_command_ends_with_it() {
    let mut sandbox = start().await;
    let mark = format!("60.{}", rand::random::<u32>());
    sh(&mut sandbox, &format!("setsid sleep {mark} >/dev/null 2>&1 & sleep {mark} &")).await;
    assert!(!is_running(&mark));
}

#[tokio::test]
async fn dropping_a_sandbox_ends_its_jobs_and_the_command_that_it_waits_for() {
    let mut sandbox = start().await;
    let [job, command] = [(); 2].map(|()| format!("sleep 600.{}", rand::random::<u32>()));
    sandbox.start_job(&format!("{job}; true"), 10 * LONG, false).await.unwrap();
    let line = format!("{command}; true");
    tokio::select! {
        ran = sandbox.run(&line, 10 * LONG, false, None) => panic!("{ran:?}"),
        () = until(|| is_running(&command)) => {}
    }
    assert!(matches!(sandbox.list(".", 1).await, Err(Error::Broken(_))));
    drop(sandbox);
    until(|| !is_running(&job) && !is_running(&command)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sandbox_outlives_the_thread_that_started_it() {
    let runtime = tokio::runtime::Handle::current();
    let mut sandbox = std::thread::spawn(move || runtime.block_on(start())).join().unwrap();
    tokio::spawn(async move { sh(&mut sandbox, "true").await }).await.unwrap();
}

#[tokio::test]
async fn a_job_gives_its_output_since_the_last_look() {
    let mut sandbox = start().await;
    let command = r"printf 'one\xc3'; until [ -e go ]; do sleep 0.01; done; printf '\xa9two'; exit 4";
    let job = sandbox.start_job(command, LONG, true).await.unwrap();
    assert_eq!(printed(&mut sandbox, job, "one").await, "one");
    sandbox.write("go", "").await.unwrap();
    assert_eq!(sandbox.job(job, LONG, false).await.unwrap(), Ran { output: "étwo".into(), end: End::Exited(4) });
    assert_eq!(sandbox.job(job, LONG, true).await.unwrap(), Ran { output: String::new(), end: End::Exited(4) });
    refused(sandbox.job(job + 1, LONG, false).await, "no job");
}

#[tokio::test]
async fn a_command_reaches_a_server_in_the_background() {
    let mut sandbox = start().await;
    sandbox.write("page.txt", "served").await.unwrap();
    let job = sandbox.start_job("python3 -u -m http.server -b 127.0.0.1 8000", LONG, true).await.unwrap();
    printed(&mut sandbox, job, "Serving").await;
    assert_eq!(sh(&mut sandbox, "curl -sS localhost:8000/page.txt").await, "served");
    stopped(&sandbox.job(job, Duration::ZERO, true).await.unwrap(), "as asked");
}

#[tokio::test]
async fn node_and_python_serve_on_the_stream_and_may_log_without_end() {
    let mut sandbox = start().await;
    let python = "import os, sys\nsys.stderr.write('x' * 3000000 + 'tail')\n\
                  for line in sys.stdin: print(os.environ['WORD'], line.strip(), flush=True)";
    let node = "process.stderr.write('x'.repeat(3000000) + 'tail');\
                require('readline').createInterface(process.stdin).on('line', it => console.log(process.env.WORD, it))";
    for argv in [["python3", "-c", python], ["node", "-e", node]] {
        let env = [("WORD".into(), "hello".into())];
        let (job, stream) = sandbox.serve(&argv.map(String::from), &env, true).await.unwrap();
        let (mut stream, mut line) = (BufReader::new(stream), String::new());
        stream.write_all(b"there\n").await.unwrap();
        stream.read_line(&mut line).await.unwrap();
        assert_eq!(line, "hello there\n");
        drop(stream);
        let ran = sandbox.job(job, LONG, false).await.unwrap();
        assert_eq!(ran.end, End::Exited(0));
        assert!(ran.output.ends_with("xtail") && ran.output.len() < 100_000);
    }
}

#[tokio::test]
async fn a_server_that_cannot_run_closes_its_stream_and_says_why() {
    let mut sandbox = start().await;
    let (job, mut stream) = sandbox.serve(&["no-such-program".into()], &[], true).await.unwrap();
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    has(&sandbox.job(job, LONG, false).await.unwrap().output, "no-such-program");
}

#[tokio::test]
async fn a_sandbox_that_cannot_start_names_the_cause() {
    let usual = || settings(Limits::default());
    for (settings, part) in [
        (Settings { keeper: "/no/keeper".into(), ..usual() }, "/no/keeper"),
        (Settings { keeper: "/bin/true".into(), keeper_args: vec![], ..usual() }, "no answer"),
        (Settings { mounts: vec!["/no/mount".into()], ..usual() }, "/no/mount"),
        (Settings { mounts: vec!["/".into()], ..usual() }, "cannot be a mount"),
        (settings(Limits { disk_bytes: 0, ..Limits::default() }), "too small"),
    ] {
        let Err(Error::Unavailable(cause)) = Sandbox::start(&settings).await else { panic!("started: {settings:?}") };
        has(&cause, part);
    }
}

#[tokio::test]
async fn a_keeper_that_announces_a_huge_answer_is_not_believed() {
    let args = ["-c", r"printf '\177\377\377\377\0\0\0\0' >&0; cat >/dev/null"].map(Into::into).into();
    let settings = Settings { keeper: "/bin/sh".into(), keeper_args: args, ..settings(Limits::default()) };
    let Err(Error::Unavailable(cause)) = Sandbox::start(&settings).await else { panic!("started") };
    has(&cause, "too large");
}
