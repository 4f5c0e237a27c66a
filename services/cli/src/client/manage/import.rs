//! `remit import`. It needs no server: an admin reads the manifest, and applies it.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, anyhow, ensure};
use remit_domain::{CredentialName, ScopeName};
use remit_openapi::{Imported, Options};
use serde_json::json;

use super::read_document;
use crate::client::printable;

#[derive(clap::Args)]
pub(crate) struct Import {
    /// OpenAPI 3 or Swagger 2, in JSON or YAML; or - for standard input
    file: PathBuf,
    /// In place of the document's servers
    #[arg(long)]
    base_url: Option<String>,
    /// Goes before each tool's name
    #[arg(long)]
    prefix: Option<String>,
    /// Only the operation with this id, or those with this tag; may be repeated
    #[arg(long)]
    only: Vec<String>,
    /// The stored credential that the tools send
    #[arg(long)]
    credential: Option<CredentialName>,
    /// The scope whose readers may read their results; by default, the actor alone
    #[arg(long)]
    source: Option<ScopeName>,
    /// Their arguments leave the organization
    #[arg(long)]
    external: bool,
}

impl Import {
    pub(super) fn run(self) -> Result<()> {
        let options = Options { base_url: self.base_url, prefix: self.prefix, only: self.only };
        let imported = remit_openapi::import(&read_document(&self.file)?, &options);
        let Imported { mut tools, skipped } = imported.map_err(|cause| anyhow!("{}: {cause}", self.file.display()))?;
        skipped.iter().for_each(|reason| eprintln!("skipped {}", printable(reason)));
        ensure!(!tools.is_empty(), "the document has no operation that can be a tool");
        let shared = [
            ("credential", json!(self.credential)),
            ("source", json!(self.source)),
            ("external", json!(self.external.then_some(true))),
        ];
        for (key, value) in shared.iter().filter(|(_, value)| !value.is_null()) {
            tools.iter_mut().for_each(|tool| tool[key] = value.clone());
        }
        Ok(io::stdout()
            .write_all(remit_api::write_document(&json!({"tools": tools})).map_err(anyhow::Error::msg)?.as_bytes())?)
    }
}
