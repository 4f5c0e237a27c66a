//! `remit skills`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::Subcommand;
use remit_skills::{BYTES, FILES};
use reqwest::Method;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{read, segment};
use crate::client::{Api, Format, print::object, printable};

const COLUMNS: [&str; 5] = ["scope", "name", "version", "status", "description"];

#[derive(Subcommand)]
pub(crate) enum Skills {
    /// Save a folder as a skill's next version. In a scope that you are not an admin of, it is a proposal
    Save {
        /// It has a SKILL.md, or is one
        folder: PathBuf,
        /// By default your personal scope
        #[arg(long)]
        scope: Option<String>,
    },
    /// List the skills of your scopes, and proposals
    List {
        #[arg(long)]
        scope: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Print a skill's text files
    Get {
        #[command(flatten)]
        skill: Named,
        /// By default the current one
        #[arg(long)]
        version: Option<u32>,
        #[command(flatten)]
        format: Format,
    },
    /// List a skill's versions
    Versions {
        #[command(flatten)]
        skill: Named,
        #[command(flatten)]
        format: Format,
    },
    /// Offer a copy to a wider scope, whose admin must accept it
    Promote {
        #[command(flatten)]
        skill: Named,
        to: String,
    },
    /// Make a proposal or a past version the current one, for the scope's admins
    Accept {
        #[command(flatten)]
        skill: Named,
        version: u32,
    },
    /// Delete a skill, or one version of it
    Delete {
        #[command(flatten)]
        skill: Named,
        #[arg(long)]
        version: Option<u32>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// A scope, personal, or remit:built-in
    scope: String,
    name: String,
}

impl Named {
    fn path(&self, rest: &str) -> String {
        format!("/v1/skills/{}/{}{rest}", segment(&self.scope), segment(&self.name))
    }
}

impl Skills {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let one = |method, skill: Named, version: Option<u32>| {
            api.request(method, &skill.path("")).query(&[("version", version)])
        };
        match self {
            Self::Save { folder, scope } => {
                let saved = async { api.post("/v1/skills", &json!({"scope": scope, "files": gather(&folder)?})).await };
                object(&saved.await.with_context(|| folder.display().to_string())?)?;
            }
            Self::List { scope, format } => {
                format.table(&COLUMNS, &api.list("/v1/skills", &[("scope", scope)]).await?)?
            }
            Self::Get { skill, version, format } => show(&api.json(one(Method::GET, skill, version)).await?, format)?,
            Self::Versions { skill, format } => {
                format.table(&COLUMNS, &api.list(&skill.path("/versions"), &[]).await?)?
            }
            Self::Promote { skill, to } => object(&api.post(&skill.path("/promote"), &json!({"to": to})).await?)?,
            Self::Accept { skill, version } => {
                object(&api.put(&skill.path("/current"), &json!({"version": version})).await?)?
            }
            Self::Delete { skill, version } => drop(api.send(one(Method::DELETE, skill, version)).await?),
        }
        Ok(())
    }
}

fn show(skill: &Value, format: Format) -> io::Result<()> {
    if format.json {
        return object(skill);
    }
    skill["files"].as_array().into_iter().flatten().try_for_each(|file| {
        let (path, text) = (file["path"].as_str().unwrap_or_default(), file["text"].as_str().unwrap_or("(not text)"));
        writeln!(io::stdout(), "{}", printable(&format!("==> {path} <==\n{}\n", text.trim_end())))
    })
}

/// A link is refused, since it could bring in a file from outside the folder.
fn gather(given: &Path) -> Result<Vec<Value>> {
    let is_main = given.is_file() && given.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    let folder = if is_main { given.parent().filter(|up| *up != "").unwrap_or(Path::new(".")) } else { given };
    ensure!(folder.is_dir(), "expected a folder with a SKILL.md");
    let is_kept = |entry: &walkdir::DirEntry| !entry.file_name().to_str().is_some_and(remit_skills::is_litter);
    let (mut files, mut bytes) = (Vec::new(), 0);
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_kept) {
        let entry = entry?;
        let path =
            entry.path().strip_prefix(folder)?.to_str().with_context(|| format!("{:?} is not UTF-8", entry.path()))?;
        if !entry.file_type().is_dir() {
            ensure!(entry.file_type().is_file(), "`{path}` is a link or a device. Put a copy of the file in its place");
            bytes += entry.metadata()?.len();
            ensure!(files.len() < FILES, "with `{path}`, the skill has more than {FILES} files");
            ensure!(bytes <= BYTES as u64, "with `{path}`, the skill is larger than {} KiB", BYTES / 1024);
            files.push(json!({"path": path, "base64": BASE64_STANDARD.encode(read(entry.path())?)}));
        }
    }
    Ok(files)
}
