//! The binary as a client.

use std::process::{Output, Stdio};

use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use super::{Client, REMIT};

pub fn command(client: &Client, arguments: &[&str]) -> Command {
    let mut command = Command::new(&*REMIT);
    command.args(arguments).env("REMIT_URL", &client.url).env("REMIT_TOKEN", &client.token).kill_on_drop(true);
    // Whoever runs the tests may have a login of their own.
    command.env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn start(client: &Client, arguments: &[&str]) -> Child {
    command(client, arguments).spawn().unwrap()
}

/// Its exit code, standard output and standard error.
pub async fn finish(child: Child) -> (i32, String, String) {
    let Output { status, stdout, stderr } = child.wait_with_output().await.unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

pub async fn remit(client: &Client, arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut child = start(client, arguments);
    drop(child.stdin.take().unwrap().write_all(input.as_bytes()).await);
    finish(child).await
}
