//! `remit mcp-servers`.

use anyhow::{Result, bail};
use clap::Subcommand;
use remit_domain::ServerName;
use serde_json::{Map, Value, json};

use super::definitions::Definitions;
use crate::client::{Api, Format, print::plain};

#[derive(Subcommand)]
pub(crate) enum McpServers {
    #[command(flatten)]
    Definitions(Definitions),
    /// List a server's tools. With --json, what it lists now is shown beside what was accepted
    Tools {
        name: ServerName,
        /// Ask the server first
        #[arg(long)]
        refresh: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Accept tools that are new or have changed
    Accept {
        name: ServerName,
        /// Each as TOOL=DIGEST, from `tools`
        #[arg(required = true, value_parser = pair)]
        tools: Vec<(String, String)>,
        #[command(flatten)]
        format: Format,
    },
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.rsplit_once('=')
        .map(|(tool, digest)| (tool.into(), digest.into()))
        .ok_or("expected TOOL=DIGEST, as `remit mcp-servers tools` shows them")
}

impl McpServers {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let (listing, format) = match self {
            Self::Definitions(command) => return command.run(api, "mcp-servers").await,
            Self::Tools { name, refresh: false, format } => {
                (api.get(&format!("/v1/mcp-servers/{name}/tools")).await?, format)
            }
            Self::Tools { name, refresh: true, format } => {
                (api.post(&format!("/v1/mcp-servers/{name}/refresh"), &json!({})).await?, format)
            }
            Self::Accept { name, tools, format } => {
                let tools: Map<_, Value> = tools.into_iter().map(|(tool, digest)| (tool, digest.into())).collect();
                (api.post(&format!("/v1/mcp-servers/{name}/accept"), &json!({"tools": tools})).await?, format)
            }
        };
        format.table(
            &["name", "status", "digest", "listed.hints", "fault"],
            listing["items"].as_array().map_or(&[], Vec::as_slice),
        )?;
        match &listing["error"] {
            _ if listing["pending"] == true => eprintln!("No worker has listed it yet, as it is now defined."),
            Value::Null => {}
            error => bail!("{}", plain(error)),
        }
        Ok(())
    }
}
