//! `remit credentials` and `remit connections`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use remit_domain::{CredentialName, HeldBy, HostPattern, ScopeName};
use reqwest::Method;
use serde_json::{Value, json};

use super::{connect, read_document};
use crate::client::{Api, Format, print::object};

#[derive(Subcommand)]
pub(crate) enum Credentials {
    /// Store the secret that is on standard input
    Set {
        name: CredentialName,
        /// The header to send it in; by default Authorization
        #[arg(long)]
        header: Option<String>,
        /// What goes before it; by default "Bearer " in Authorization, and nothing elsewhere
        #[arg(long)]
        prefix: Option<String>,
        /// A host that it may be sent to; may be repeated
        #[arg(long)]
        host: Vec<HostPattern>,
        /// Whose secret a call uses: tenant, scope or user. With the last two, there may be none here
        #[arg(long)]
        per: Option<HeldBy>,
        /// An OAuth client, in JSON or YAML. The secret is then the client's
        #[arg(long, value_name = "FILE")]
        oauth: Option<PathBuf>,
        /// Store this scope's own secret for a credential that is per scope, for the scope's admins
        #[arg(long, conflicts_with_all = ["header", "prefix", "host", "per", "oauth"])]
        scope: Option<ScopeName>,
    },
    /// List them, without their secrets
    List(Format),
    /// Delete one that nothing names
    Delete {
        name: CredentialName,
        /// Only this scope's own secret
        #[arg(long)]
        scope: Option<ScopeName>,
    },
}

#[derive(Subcommand)]
pub(crate) enum Connections {
    /// List what you can connect, and what you have
    List(Format),
    /// Sign in through a browser, or give the key that is on standard input
    Add {
        name: CredentialName,
        /// For OAuth: the provider must allow http://127.0.0.1:PORT/callback as a redirect URI
        #[arg(long, default_value_t = 8976)]
        port: u16,
    },
    /// Have Remit forget your secret
    Remove { name: CredentialName },
}

/// `None` if nothing is piped in.
fn piped() -> io::Result<Option<String>> {
    let text = if io::stdin().is_terminal() { String::new() } else { io::read_to_string(io::stdin())? };
    Ok(Some(text).filter(|text| !text.trim().is_empty()))
}

const PIPE_IT: &str = "pipe the secret in, so that it is not shown: printenv MY_KEY | remit …";

async fn put(api: &Api, path: &str, body: &Value) -> Result<()> {
    api.send(api.request(Method::PUT, path).json(body)).await.map(drop)
}

impl Credentials {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        match self {
            Self::Set { name, scope: Some(scope), .. } => {
                put(
                    &api,
                    &format!("/v1/scopes/{scope}/credentials/{name}"),
                    &json!({"secret": piped()?.context(PIPE_IT)?}),
                )
                .await?;
            }
            Self::Set { name, header, prefix, host, per, oauth, scope: None } => {
                let (oauth, secret) = (oauth.as_deref().map(read_document).transpose()?, piped()?);
                ensure!(secret.is_some() || oauth.is_some() || per > Some(HeldBy::Tenant), PIPE_IT);
                let body = json!({"secret": secret, "header": header, "prefix": prefix, "hosts": host, "per": per, "oauth": oauth});
                object(&api.put(&format!("/v1/credentials/{name}"), &body).await?)?;
            }
            Self::List(format) => format.table(
                &["name", "header", "prefix", "updated_at", "per", "hosts"],
                &api.list("/v1/credentials", &[]).await?,
            )?,
            Self::Delete { name, scope: Some(scope) } => {
                api.delete(&format!("/v1/scopes/{scope}/credentials/{name}")).await?
            }
            Self::Delete { name, scope: None } => api.delete(&format!("/v1/credentials/{name}")).await?,
        }
        Ok(())
    }
}

impl Connections {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let all =
            async || anyhow::Ok(api.get("/v1/connections").await?["items"].as_array().cloned().unwrap_or_default());
        match self {
            Self::List(format) => format.table(&["name", "hosts", "connected_at"], &all().await?)?,
            Self::Add { name, port } => {
                let found = all().await?.into_iter().find(|one| one["name"] == name.as_str());
                let body = match serde_json::from_value(
                    found.with_context(|| format!("there is no credential `{name}` that is per user"))?["oauth"].take(),
                )? {
                    Some(client) => connect::authorize(&client, port).await?,
                    None => json!({"secret": piped()?.context(PIPE_IT)?}),
                };
                put(&api, &format!("/v1/connections/{name}"), &body).await?;
                eprintln!("{name} is connected.");
            }
            Self::Remove { name } => api.delete(&format!("/v1/connections/{name}")).await?,
        }
        Ok(())
    }
}
