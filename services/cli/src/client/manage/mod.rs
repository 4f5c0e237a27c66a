//! The commands that are each one route of the API.

mod approvals;
mod connect;
mod controls;
mod credentials;
mod definitions;
mod documents;
mod files;
mod graph;
mod import;
mod lifecycle;
mod manifest;
mod mcp_servers;
mod memories;
mod people;
mod policy;
mod schedules;
mod scim;
mod secrets;
mod sessions;
mod skills;
mod tenants;
mod webhooks;

use std::{
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::{Value, json};

pub(crate) use self::manifest::print_changes;
use self::{
    approvals::{Approvals, Grants, Questions},
    controls::{Stops, Usage},
    credentials::{Connections, Credentials},
    definitions::Definitions,
    documents::Documents,
    files::Files,
    graph::Graph,
    import::Import,
    lifecycle::{Erasures, Export, Holds},
    manifest::{Apply, Get},
    mcp_servers::McpServers,
    memories::Memories,
    people::{Principals, Scopes},
    policy::{Replay, Simulate, Verdicts},
    schedules::{EventSources, Schedules},
    scim::Scim,
    secrets::Secrets,
    sessions::{Runs, Sessions},
    skills::Skills,
    tenants::Tenants,
    webhooks::Webhooks,
};
pub(super) use self::{
    documents::upload,
    files::{download_file, upload_file},
};
use super::{Api, Format, print::object};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create or replace what a manifest names, for admins
    Apply(Apply),
    /// Write the tenant's configuration back as a manifest, for admins
    Get(Get),
    /// Print the manifest's JSON Schema, for editors
    Schema,
    /// List, show, change and restore agents
    #[command(subcommand)]
    Agents(Definitions),
    /// Check and draw the graphs of a manifest
    #[command(subcommand)]
    Graph(Graph),
    /// List, show, change and restore tools
    #[command(subcommand)]
    Tools(Definitions),
    /// Define MCP servers, and review their tools
    #[command(subcommand)]
    McpServers(McpServers),
    /// Print a manifest with a tool for each operation of an OpenAPI document
    Import(Import),
    /// List, show, change and restore models
    #[command(subcommand)]
    Models(Definitions),
    /// List, show, change and restore policies
    #[command(subcommand)]
    Policies(Definitions),
    /// List, show, change and restore hooks
    #[command(subcommand)]
    Hooks(Definitions),
    /// List, show, change and restore budgets
    #[command(subcommand)]
    Budgets(Definitions),
    /// Show the verdict that a call would get, and why, for admins
    Simulate(Simulate),
    /// Fold a run into today's engine; or, for admins, list the recorded calls whose verdict a draft would change
    Replay(Replay),
    /// List the verdicts that calls got, and why
    Verdicts(Verdicts),
    /// Add up what model calls have used, for admins and auditors
    Usage(Usage),
    /// Stop the tenant, a scope, an agent, a tool or a model, for admins
    #[command(subcommand)]
    Stops(Stops),
    /// Create and delete tenants, and change their issuers, for operators
    #[command(subcommand)]
    Tenants(Tenants),
    /// Store the secrets of models, tools and hooks, for admins
    #[command(subcommand)]
    Credentials(Credentials),
    /// Connect your own accounts, for the tools that act as you
    #[command(subcommand)]
    Connections(Connections),
    /// Upload files for a workspace, and download what agents share
    #[command(subcommand)]
    Files(Files),
    /// Show who your token speaks for, and their roles
    Me,
    /// Manage scopes and their members, for their admins
    #[command(subcommand)]
    Scopes(Scopes),
    /// Deactivate principals and revoke tokens
    #[command(subcommand)]
    Principals(Principals),
    /// Manage the secrets that apps sign in with, and get tokens for them
    #[command(subcommand)]
    Secrets(Secrets),
    /// Read and change provisioned users and groups, for provisioners
    #[command(subcommand)]
    Scim(Scim),
    /// List who can read a source, and why, for admins
    Readers {
        /// scope:NAME, session:ID or document:ID
        source: String,
        #[command(flatten)]
        format: Format,
    },
    /// Start, find, share and read sessions
    #[command(subcommand)]
    Sessions(Sessions),
    /// Upload, search and share documents
    #[command(subcommand)]
    Documents(Documents),
    /// List, write, correct and delete what agents remember
    #[command(subcommand)]
    Memories(Memories),
    /// Save, read, promote and accept skills
    #[command(subcommand)]
    Skills(Skills),
    /// Have a session's runs started by the clock or by events
    #[command(subcommand)]
    Schedules(Schedules),
    /// Let outside systems send signed events, and send one
    #[command(subcommand)]
    EventSources(EventSources),
    /// Start, show and cancel runs
    #[command(subcommand)]
    Runs(Runs),
    /// List and decide the approvals that are yours to decide
    #[command(subcommand)]
    Approvals(Approvals),
    /// Give, list and revoke standing approvals
    #[command(subcommand)]
    Grants(Grants),
    /// List and answer agents' questions
    #[command(subcommand)]
    Questions(Questions),
    /// Have your own server told when a run ends or waits
    #[command(subcommand)]
    Webhooks(Webhooks),
    /// Erase a source, a session or a person, for admins
    #[command(subcommand)]
    Erasures(Erasures),
    /// Keep content from erasure and retention, for admins and auditors
    #[command(subcommand)]
    Holds(Holds),
    /// Export the whole tenant with its content, for investigators
    Export(Export),
    /// Show whether the API is alive, and which of its servers answer
    Health,
    /// Print the API's OpenAPI document
    Openapi,
}

pub(super) async fn run(command: Command) -> Result<()> {
    let api = Api::signed_in;
    match command {
        Command::Apply(command) => command.run(api().await?).await,
        Command::Get(command) => command.run(api().await?).await,
        Command::Schema => Ok(object(&remit_api::manifest_schema())?),
        Command::Agents(command) => command.run(api().await?, "agents").await,
        Command::Tools(command) => command.run(api().await?, "tools").await,
        Command::McpServers(command) => command.run(api().await?).await,
        Command::Import(command) => command.run(),
        Command::Graph(command) => command.run().await,
        Command::Connections(command) => command.run(api().await?).await,
        Command::Files(command) => command.run(api().await?).await,
        Command::Models(command) => command.run(api().await?, "model-definitions").await,
        Command::Policies(command) => command.run(api().await?, "policies").await,
        Command::Hooks(command) => command.run(api().await?, "hooks").await,
        Command::Budgets(command) => command.run(api().await?, "budgets").await,
        Command::Simulate(command) => command.run(api().await?).await,
        Command::Replay(command) => command.run(api().await?).await,
        Command::Verdicts(command) => command.run(api().await?).await,
        Command::Usage(command) => command.run(api().await?).await,
        Command::Stops(command) => command.run(api().await?).await,
        Command::Erasures(command) => command.run(api().await?).await,
        Command::Webhooks(command) => command.run(api().await?).await,
        Command::Holds(command) => command.run(api().await?).await,
        Command::Export(command) => command.run(api().await?).await,
        Command::Grants(command) => command.run(api().await?).await,
        Command::Questions(command) => command.run(api().await?).await,
        Command::Tenants(command @ Tenants::Keys { .. }) => command.run(Api::anonymous()?).await,
        Command::Tenants(command) => command.run(api().await?).await,
        Command::Scim(command) => command.run(api().await?).await,
        Command::Secrets(command) => command.run().await,
        Command::Documents(command) => command.run(api().await?).await,
        Command::Me => Ok(object(&api().await?.get("/v1/me").await?)?),
        Command::Readers { source, format } => {
            Ok(format
                .table(&["who", "through"], &api().await?.list("/v1/readers", &[("source", Some(source))]).await?)?)
        }
        Command::Scopes(command) => command.run(api().await?).await,
        Command::Principals(command) => command.run(api().await?).await,
        Command::Credentials(command) => command.run(api().await?).await,
        Command::Sessions(command) => command.run(api().await?).await,
        Command::Memories(command) => command.run(api().await?).await,
        Command::Skills(command) => command.run(api().await?).await,
        Command::Schedules(command) => command.run(api().await?).await,
        Command::EventSources(command @ EventSources::Send { .. }) => command.run(Api::anonymous()?).await,
        Command::EventSources(command) => command.run(api().await?).await,
        Command::Runs(command) => command.run(api().await?).await,
        Command::Approvals(command) => command.run(api().await?).await,
        Command::Health => {
            let api = Api::anonymous()?;
            api.get("/healthz").await?;
            Ok(object(&api.get("/readyz").await?)?)
        }
        Command::Openapi => Ok(object(&json!(remit_api::openapi()))?),
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if file == "-" { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(file) };
    read.with_context(|| format!("cannot read {}", file.display()))
}

fn read_json(file: &Path) -> Result<Value> {
    let bytes = read(file)?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .with_context(|| format!("{} is not JSON", file.display()))
}

/// JSON or YAML.
pub(super) fn read_document(file: &Path) -> Result<Value> {
    remit_api::read_document(&read(file)?).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())
}

/// The value of a filter, if it is given.
pub(super) fn given(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

/// A name from an identity provider can hold anything, and must stay one segment of a path.
fn segment(name: impl ToString) -> String {
    percent_encoding::utf8_percent_encode(&name.to_string(), percent_encoding::NON_ALPHANUMERIC).to_string()
}
