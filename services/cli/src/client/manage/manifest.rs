//! `remit apply` and `remit get`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use reqwest::{Method, header::ETAG};
use serde_json::Value;

use super::{definitions::IfMatch, read};
use crate::client::{
    Api, Format,
    print::{object, plain},
    printable,
};

#[derive(clap::Args)]
pub(crate) struct Apply {
    /// JSON or YAML, or - for standard input
    file: PathBuf,
    /// Check it and print a diff, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove what it does not name
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    if_match: IfMatch,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub(crate) struct Get {
    /// Print JSON instead of YAML
    #[arg(long)]
    json: bool,
}

impl Apply {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let request = api.request(Method::POST, "/v1/apply").query(&[("dry_run", self.dry_run), ("prune", self.prune)]);
        let request = self.if_match.add_to(request).body(read(&self.file)?);
        let applied = api.json(request).await.with_context(|| self.file.display().to_string())?;
        if self.format.json { self.format.table(&[], changes(&applied)) } else { print_changes(&applied) }?;
        applied["warnings"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|warning| eprintln!("warning: {}", plain(warning)));
        Ok(())
    }
}

impl Get {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let response = api.send(api.request(Method::GET, "/v1/manifest").query(&[("yaml", !self.json)])).await?;
        let tag = response.headers().get(ETAG).and_then(|tag| tag.to_str().ok()).unwrap_or_default();
        eprintln!("To apply it only if nothing has changed meanwhile: --if-match={}", printable(tag.trim_matches('"')));
        Ok(if self.json { object(&response.json().await?) } else { io::stdout().write_all(&response.bytes().await?) }?)
    }
}

fn changes(applied: &Value) -> &[Value] {
    applied["changes"].as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn print_changes(applied: &Value) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for change in changes(applied) {
        writeln!(out, "  {:<8} {:<8} {}", plain(&change["change"]), plain(&change["kind"]), plain(&change["name"]))?;
        printable(change["diff"].as_str().unwrap_or_default())
            .lines()
            .try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    match (changes(applied).is_empty(), applied["dry_run"] == true) {
        (true, _) => writeln!(out, "Nothing to change."),
        (false, true) => writeln!(out, "That was a dry run: nothing has changed."),
        (false, false) => Ok(()),
    }
}
