//! A small PDF or page can be made to take any amount of memory or time, so those are parsed by `remit extract`, in a
//! child process that has a limit on both.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, bail};
use remit_domain::DocumentFormat;
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};

const PATIENCE: Duration = Duration::from_secs(30);
static CHILDREN: Semaphore = Semaphore::const_new(4);

/// The text, cut just past the limit on a document's. Dropping the future ends the child.
pub async fn in_child(file: &[u8], format: DocumentFormat) -> anyhow::Result<String> {
    let _turn = CHILDREN.acquire().await?;
    // On Linux this is the running program, even if its file has been replaced.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.args(["extract", format.as_str()]).env_clear().kill_on_drop(true);
    // The allocator would reserve a gigabyte at a time, which counts against the limit though it is not used.
    command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut stdin = child.stdin.take().context("its parser has no input")?;
    let parse = async {
        drop(stdin.write_all(file).await);
        drop(stdin);
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(PATIENCE, parse).await.context("parsing it takes too long")??;
    match output.status.code() {
        Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Some(1) => bail!(
            "it is not valid {}: {}",
            format.as_str().to_uppercase(),
            String::from_utf8_lossy(&output.stdout).trim()
        ),
        _ => bail!("it is damaged, or parsing it takes too much memory"),
    }
}
