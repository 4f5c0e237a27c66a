//! `remit files`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use remit_domain::{FileId, SessionId};
use reqwest::Method;
use serde_json::Value;

use super::read;
use crate::client::{
    Api, Format,
    print::{object, plain},
    save,
};

#[derive(Subcommand)]
pub(crate) enum Files {
    /// Upload a file, to attach to one input
    Upload { file: PathBuf },
    /// List a session's attachments, artifacts and stored results
    List {
        session: SessionId,
        #[command(flatten)]
        format: Format,
    },
    /// Download one
    Get {
        file: FileId,
        /// By default, standard output
        #[arg(long)]
        out: Option<PathBuf>,
    },
}

pub(crate) async fn upload_file(api: &Api, file: &Path) -> Result<Value> {
    let name = file.file_name().unwrap_or(file.as_os_str()).to_string_lossy();
    api.json(api.request(Method::POST, "/v1/files").query(&[("name", &*name)]).body(read(file)?))
        .await
        .with_context(|| file.display().to_string())
}

/// An agent has chosen its name, so it stays in the folder, is not hidden, and replaces nothing.
pub(crate) async fn download_file(api: &Api, file: &Value, folder: &Path) -> Result<PathBuf> {
    let name = plain(&file["name"]).replace(['/', '\\'], "_");
    let places = (0..).map(|copy| {
        folder.join(if copy == 0 { name.trim_start_matches('.').into() } else { format!("{copy}-{name}") })
    });
    let place = places
        .take(1000)
        .find(|place| place.symlink_metadata().is_err())
        .context("the folder has too many files of that name")?;
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    save(api, api.request(Method::GET, &format!("/v1/files/{}", plain(&file["id"]))), Some(&place))
        .await
        .map(|()| place)
}

impl Files {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        match self {
            Self::Upload { file } => object(&upload_file(&api, &file).await?)?,
            Self::List { session, format } => {
                format.table(
                    &["id", "role", "size", "sources", "name"],
                    &api.list(&format!("/v1/sessions/{session}/files"), &[]).await?,
                )?;
            }
            Self::Get { file, out } => {
                save(&api, api.request(Method::GET, &format!("/v1/files/{file}")), out.as_deref()).await?
            }
        }
        Ok(())
    }
}
