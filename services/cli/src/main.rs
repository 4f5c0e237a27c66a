//! `remit`: the three services, a development stack that runs them, and a client for their API.

mod client;
mod demo;
mod dev;
mod environment;
mod operate;

use std::{ffi::OsString, io::Write, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use remit_platform::on_signal;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;

/// The system's allocator took a sixth of a worker's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Governed, durable agent runs for organizations.
///
/// Client commands read REMIT_URL, and REMIT_TOKEN or the login that `remit login` has saved.
#[derive(Parser)]
#[command(name = "remit", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one task at an example company, on a stack of its own, and print the audit trail
    Demo(demo::DemoOptions),
    /// Run Postgres, NATS, Redis and the three services on this machine
    Dev(dev::Options),
    /// Print a token that only `remit dev` trusts
    Token(dev::TokenOptions),
    /// Serve the example company's tools and a scripted model
    Example(demo::ExampleOptions),
    #[command(flatten)]
    Client(client::Command),
    /// Query, export and verify the audit log or, with no command, run the audit service
    Audit {
        #[command(subcommand)]
        command: Option<Audit>,
    },
    /// Run the API service
    Api(Box<remit_api::Settings>),
    /// Run a worker
    Worker(remit_worker::Settings),
    /// The API parses an uploaded file by running this
    #[command(hide = true)]
    Extract { format: remit_domain::DocumentFormat },
    /// Create or update the database's schema and roles
    Migrate(operate::Owner),
    /// After restoring a backup, with the services stopped: cancel every unfinished run, and stop every tenant
    Recover(operate::Owner),
    /// Seal every stored secret under the first of the vault's keys, while the services run
    Reseal(operate::Reseal),
    /// Check a service's settings and servers, and say what to fix
    Doctor {
        #[command(subcommand)]
        service: Option<operate::Patient>,
    },
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum Audit {
    #[command(flatten)]
    Client(Box<client::Audit>),
    /// Run the audit service
    Serve(Box<remit_audit::Settings>),
}

/// Cedar's evaluator recurses, and gives up when the stack runs low. Only the pages that are used cost memory.
const STACK_BYTES: usize = 32 << 20;

fn parse(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Command {
    let matches = environment::name_variables(Cli::command()).get_matches_from(arguments);
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command
}

fn main() -> ExitCode {
    // It is the first process of a sandbox, and must start no thread before its own.
    if std::env::args_os().skip(1).eq([remit_worker::KEEPER_COMMAND]) {
        return remit_worker::keep_sandbox();
    }
    let command = parse(std::env::args_os());
    // A parser's memory is limited, and threads' stacks would count against it.
    let mut runtime = if matches!(command, Command::Extract { .. }) {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    let runtime = runtime.thread_stack_size(STACK_BYTES).enable_all().build();
    runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(run(command))).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {}", client::printable(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    let service = || {
        environment::refuse_near_misses(&Cli::command())?;
        // Each stream and each call in flight takes a descriptor, and the usual soft limit is 1,024.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        anyhow::Ok(on_signal()?)
    };
    match command {
        Command::Client(command) => return client::run(command).await,
        Command::Demo(options) => return demo::run(options).await,
        Command::Extract { format } => return Ok(ExitCode::from(u8::from(!remit_api::extract::run(format)?))),
        Command::Dev(options) => dev::run(options).await?,
        Command::Token(options) => println!("{}", options.mint()?),
        Command::Example(options) => demo::serve_example(options).await?,
        Command::Api(settings) => remit_api::run(*settings, remit_console::FILES, service()?).await?,
        Command::Worker(settings) => remit_worker::run(settings, service()?).await?,
        Command::Audit { command: Some(Audit::Serve(settings)) } => remit_audit::run(*settings, service()?).await?,
        Command::Audit { command: Some(Audit::Client(command)) } => command.run().await?,
        Command::Audit { command: None } => return Box::pin(run(parse(["remit", "audit", "serve"]))).await,
        Command::Migrate(owner) => owner.migrate().await?,
        Command::Recover(owner) => owner.recover().await?,
        Command::Reseal(command) => command.run().await?,
        Command::Doctor { service: Some(service) } => {
            environment::refuse_near_misses(&Cli::command())?;
            return Ok(service.examine().await);
        }
        Command::Doctor { service: None } => {
            return Box::pin(run(parse(["remit", "doctor", operate::Patient::guess()]))).await;
        }
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "remit", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
