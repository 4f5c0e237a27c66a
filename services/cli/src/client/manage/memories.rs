//! `remit memories`.

use anyhow::Result;
use clap::Subcommand;
use remit_domain::{MemoryId, MemoryKind};
use serde_json::json;

use super::given;
use crate::client::{Api, Format, print::object};

const COLUMNS: [&str; 5] = ["id", "version", "home", "kind", "text"];

#[derive(Subcommand)]
pub(crate) enum Memories {
    /// List or search those that you may read
    List {
        words: Option<String>,
        /// Only yours, and those that were made from your words
        #[arg(long)]
        about_me: bool,
        #[arg(long)]
        scope: Option<String>,
        /// episodic, semantic or procedural
        #[arg(long)]
        kind: Option<MemoryKind>,
        #[command(flatten)]
        format: Format,
    },
    /// Write one
    Add {
        text: String,
        /// By default your personal scope
        #[arg(long)]
        scope: Option<String>,
        /// episodic, semantic or procedural
        #[arg(long, default_value_t)]
        kind: MemoryKind,
    },
    /// Show one, with where it came from
    Get { id: MemoryId },
    /// List its versions
    Versions {
        id: MemoryId,
        #[command(flatten)]
        format: Format,
    },
    /// Put it right, as a new version
    Correct {
        id: MemoryId,
        text: String,
        #[arg(long)]
        kind: Option<MemoryKind>,
    },
    /// Delete it, with all its versions
    Delete { id: MemoryId },
}

impl Memories {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let path = |id: MemoryId| format!("/v1/memories/{id}");
        match self {
            Self::List { words, about_me, scope, kind, format } => {
                let filters =
                    [("q", words), ("about_me", given(Some(about_me))), ("scope", scope), ("kind", given(kind))];
                format.table(&COLUMNS, &api.list("/v1/memories", &filters).await?)?;
            }
            Self::Add { text, scope, kind } => {
                object(&api.post("/v1/memories", &json!({"text": text, "scope": scope, "kind": kind})).await?)?
            }
            Self::Get { id } => object(&api.get(&path(id)).await?)?,
            Self::Versions { id, format } => {
                format.table(&COLUMNS, &api.list(&(path(id) + "/versions"), &[]).await?)?
            }
            Self::Correct { id, text, kind } => {
                object(&api.put(&path(id), &json!({"text": text, "kind": kind})).await?)?
            }
            Self::Delete { id } => api.delete(&path(id)).await?,
        }
        Ok(())
    }
}
