//! A program in the sandbox that is given a text, and answers with one. Its standard error shows only if it fails.

use std::time::Duration;

use remit_domain::{ToolReport, limits};
use remit_sandbox::{End, Error, Ran, Sandbox};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};

/// How long it may take to end, once it has closed its output.
const LAST_BREATH: Duration = Duration::from_secs(5);
const LAST_WORDS_BYTES: usize = 2000;
const SCRIPT_TIME: Duration = Duration::from_secs(120);

/// How a talk with it has ended.
pub(crate) enum Parting {
    /// It has closed its output after this, which counts if it exits with 0.
    Printed(String),
    /// It need not end by itself.
    Answered(String),
    /// It has closed its output too soon.
    Silent,
    Failed(String),
}

pub(super) async fn run_script(
    sandbox: &mut Sandbox,
    script: &str,
    state: &str,
    read_only: bool,
) -> Result<ToolReport, Error> {
    let (job, stream) =
        sandbox.serve(&["bash", "--norc", "-c", "--", script].map(String::from), &[], read_only).await?;
    let late = |_| Parting::Failed(format!("It took more than {} seconds.", SCRIPT_TIME.as_secs()));
    let parting = tokio::time::timeout(SCRIPT_TIME, exchange(stream, state, || {})).await.unwrap_or_else(late);
    end(sandbox, job, parting, "The script").await
}

pub(crate) async fn exchange(mut stream: UnixStream, given: &str, on_output: impl Fn()) -> Parting {
    let (mut output, mut input) = stream.split();
    let give = async {
        // It need not read it.
        _ = input.write_all(given.as_bytes()).await;
        _ = input.shutdown().await;
        std::future::pending().await
    };
    let take = async {
        let mut answer = Vec::new();
        // With input left unread, its end comes as an error.
        while answer.len() <= limits::REPLY_BYTES && output.read_buf(&mut answer).await.is_ok_and(|count| count > 0) {
            on_output();
        }
        match String::from_utf8(answer) {
            Ok(answer) if answer.len() <= limits::REPLY_BYTES => Parting::Printed(answer.trim().into()),
            _ => Parting::Failed(format!("Its answer is not UTF-8 text of up to {} bytes.", limits::REPLY_BYTES)),
        }
    };
    tokio::select! {
        parting = take => parting,
        never = give => never,
    }
}

/// All its processes have gone by the time that this returns.
pub(crate) async fn end(sandbox: &mut Sandbox, job: u32, parting: Parting, name: &str) -> Result<ToolReport, Error> {
    let is_ending = matches!(parting, Parting::Printed(_) | Parting::Silent);
    let Ran { end, output } = sandbox.job(job, if is_ending { LAST_BREATH } else { Duration::ZERO }, false).await?;
    let output = output + &sandbox.job(job, Duration::ZERO, true).await?.output;
    let cause = match (parting, end) {
        (Parting::Answered(answer), _) | (Parting::Printed(answer), End::Exited(0)) => {
            return Ok(ToolReport::Succeeded(answer.into()));
        }
        (Parting::Failed(cause), _) | (_, End::Stopped(cause)) => cause,
        (_, End::Exited(code)) => format!("It ended with the exit code {code}, and gave no answer."),
        (_, End::Running) => "It closed its output, and did not end.".into(),
    };
    let said = output[output.floor_char_boundary(output.len().saturating_sub(LAST_WORDS_BYTES))..].trim();
    let said = if said.is_empty() { String::new() } else { format!(" Its last words:\n{said}") };
    Ok(ToolReport::Failed(format!("{name} failed. {cause}{said}").into()))
}
