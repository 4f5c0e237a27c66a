//! The client commands. They use the public API and nothing else.

mod api;
mod audit;
mod converse;
mod download;
mod eval;
mod events;
mod keyboard;
mod login;
mod manage;
mod narrate;
mod print;
mod progress;

use std::process::ExitCode;

pub(crate) use self::{
    api::Api,
    audit::{Audit, verify},
    converse::{Approving, Conversation},
    download::save,
    manage::print_changes,
    print::{Format, printable},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Give an agent one task, and show its actions and its answer
    ///
    /// The answer goes to standard output, and everything else to standard error. Ctrl-C cancels the run.
    Run(converse::Run),
    /// Talk with an agent, one line at a time
    Chat(converse::Place),
    /// Run a file of tasks several times against agents, and compare how reliable they are
    Eval(eval::Eval),
    /// Sign in at your organization's identity provider, for the commands that follow
    Login { tenant: remit_domain::TenantName },
    /// Forget that login, and revoke its tokens
    Logout,
    #[command(flatten)]
    Manage(manage::Command),
}

pub(crate) async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(options) => converse::run(Api::signed_in().await?, options).await,
        Command::Chat(place) => converse::chat(Api::signed_in().await?, place).await,
        Command::Eval(eval) => eval.run(Api::signed_in().await?).await,
        Command::Login { tenant } => login::log_in(tenant).await.map(|()| ExitCode::SUCCESS),
        Command::Logout => login::log_out().await.map(|()| ExitCode::SUCCESS),
        Command::Manage(command) => manage::run(command).await.map(|()| ExitCode::SUCCESS),
    }
}
