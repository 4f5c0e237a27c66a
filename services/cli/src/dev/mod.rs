//! `remit dev`: private servers and the three real services, as child processes on loopback.

mod child;
mod folder;
mod issuer;
mod postgres;
mod programs;
mod stack;

use std::path::PathBuf;

pub(crate) use self::{issuer::TokenOptions, stack::Stack};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Where the data, keys and logs are kept
    #[arg(long, default_value = folder::DEFAULT)]
    pub(crate) dir: PathBuf,
    /// The API's port; 0 takes any free one
    #[arg(long, default_value_t = 8080)]
    pub(crate) port: u16,
    /// How many workers to run
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=8))]
    pub(crate) workers: u8,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let stop = remit_platform::on_signal()?;
    let Some(mut stack) = Stack::start(&options, &stop).await? else { return Ok(()) };
    eprintln!(
        "Remit is ready at {}. Its logs are in {}. Ctrl-C stops it.\n{}",
        stack.url(),
        options.dir.join("logs").display(),
        stack.console_note()?
    );
    let ended = stop.run_until_cancelled(stack.keep_running()).await;
    stack.stop().await;
    ended.transpose().map(drop)
}
