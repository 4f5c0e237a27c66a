//! `remit agents`, `tools`, `mcp-servers`, `models`, `policies`, `hooks` and `budgets`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::Subcommand;
use reqwest::{Method, RequestBuilder, header::IF_MATCH};
use serde_json::{Value, json};

use super::{read, segment};
use crate::client::{Api, Format, print::object, printable};

#[derive(Subcommand)]
pub(crate) enum Definitions {
    /// List those that you may see
    List(Format),
    /// Show one
    Get {
        name: String,
        /// By default, the present one
        #[arg(long)]
        version: Option<u32>,
        /// Only its keys, as `put` takes them
        #[arg(long)]
        yaml: bool,
    },
    /// Create or replace one
    Put {
        name: String,
        /// Its keys as a manifest has them, in JSON or YAML; or - for standard input
        file: PathBuf,
        /// Only check it
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        if_match: IfMatch,
        #[command(flatten)]
        format: Format,
    },
    /// Remove one that nothing depends on
    Delete {
        name: String,
        #[command(flatten)]
        if_match: IfMatch,
    },
    /// List one's versions
    Versions {
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Compare two versions; by default, the last two
    Diff {
        name: String,
        from: Option<u32>,
        to: Option<u32>,
        #[command(flatten)]
        format: Format,
    },
    /// Save an earlier version again, as a new one
    Rollback {
        name: String,
        version: u32,
        #[command(flatten)]
        if_match: IfMatch,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(clap::Args)]
pub(crate) struct IfMatch {
    /// Change nothing unless this is still the present version
    #[arg(long, value_name = "VERSION", allow_hyphen_values = true)]
    if_match: Option<String>,
}

impl IfMatch {
    pub(super) fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        self.if_match
            .iter()
            .fold(request, |request, tag| request.header(IF_MATCH, format!("\"{}\"", tag.trim_matches('"'))))
    }
}

impl Definitions {
    pub(super) async fn run(self, api: Api, kind: &str) -> Result<()> {
        let path = |name: &str, rest: &str| format!("/v1/{kind}/{}{rest}", segment(name));
        let details: &[&str] = match kind {
            "agents" => &["spec.scope", "spec.engine", "spec.model"],
            "tools" => &["spec.effect", "spec.source", "spec.external"],
            "model-definitions" => &["spec.model", "spec.base_url"],
            "mcp-servers" => &["spec.effect", "spec.source", "spec.url", "spec.command"],
            "policies" => &["spec.scope"],
            "hooks" => &["spec.on", "spec.on_failure", "spec.url"],
            _ => &["spec.per", "spec.only", "spec.period", "spec.tokens", "spec.money", "spec.steps"],
        };
        let table = |format: Format, items: &[Value]| {
            format.table(&[&["name", "version"], details, &["created_by", "created_at"]].concat(), items)
        };
        match self {
            Self::List(format) => table(format, &api.list(&format!("/v1/{kind}"), &[]).await?)?,
            Self::Get { name, version, yaml } => {
                let request = api.request(Method::GET, &path(&name, "")).query(&[("version", version)]);
                match yaml {
                    true => {
                        io::stdout().write_all(&api.send(request.query(&[("yaml", true)])).await?.bytes().await?)?
                    }
                    false => object(&api.json(request).await?)?,
                }
            }
            Self::Put { name, file, dry_run, if_match, format } => {
                let request = if_match.add_to(api.request(Method::PUT, &path(&name, ""))).body(read(&file)?);
                let named = || file.display().to_string();
                if dry_run {
                    api.send(request.query(&[("dry_run", true)])).await.with_context(named)?;
                    writeln!(io::stdout(), "It could be saved. Nothing has changed.")?;
                } else {
                    table(format, &[api.json(request).await.with_context(named)?])?;
                }
            }
            Self::Delete { name, if_match } => {
                drop(api.send(if_match.add_to(api.request(Method::DELETE, &path(&name, "")))).await?)
            }
            Self::Versions { name, format } => table(format, &api.list(&path(&name, "/versions"), &[]).await?)?,
            Self::Diff { name, from, to, format } => {
                let compared = api
                    .json(api.request(Method::GET, &path(&name, "/diff")).query(&[("from", from), ("to", to)]))
                    .await?;
                let text = if format.json {
                    format!("{compared}\n")
                } else {
                    printable(compared["diff"].as_str().unwrap_or_default())
                };
                io::stdout().write_all(text.as_bytes())?;
            }
            Self::Rollback { name, version, if_match, format } => {
                let request = if_match
                    .add_to(api.request(Method::POST, &path(&name, "/rollback")))
                    .json(&json!({"version": version}));
                table(format, &[api.json(request).await?])?;
            }
        }
        Ok(())
    }
}
