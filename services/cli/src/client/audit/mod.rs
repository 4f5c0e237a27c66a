//! `remit audit`.

mod filter;
mod proofs;
mod queries;
mod sinks;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use remit_domain::{AuditField, RunId, Timestamp};
use reqwest::Method;
use serde_json::json;

pub(crate) use self::proofs::verify;
use self::{filter::Filter, sinks::Sinks};
use super::{Api, Format, manage::given, print::object, save};

#[derive(Subcommand)]
pub(crate) enum Audit {
    /// List events
    Events {
        /// From the end of the log back
        #[arg(long)]
        newest_first: bool,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        format: Format,
    },
    /// Count events
    Count {
        /// day, hour, or the name of any filter
        #[arg(long)]
        by: Option<AuditField>,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        format: Format,
    },
    /// Print events as they are logged
    Tail {
        /// The index to start from; by default, the end of the log
        #[arg(long)]
        from: Option<u64>,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        format: Format,
    },
    /// Show everywhere that a source's content went
    Lineage {
        /// scope:NAME, session:ID or document:ID
        source: String,
        #[arg(long)]
        since: Option<Timestamp>,
        #[arg(long)]
        until: Option<Timestamp>,
        #[command(flatten)]
        format: Format,
    },
    /// List who could read a source at a past time, and why
    Access {
        /// scope:NAME, session:ID or document:ID
        source: String,
        /// A time or a date; by default, now
        #[arg(long)]
        at: Option<Timestamp>,
        #[command(flatten)]
        format: Format,
    },
    /// Show a run step by step, with each verdict and approver
    Replay {
        run: RunId,
        #[command(flatten)]
        format: Format,
    },
    /// Show a record's content, for investigators
    Reveal {
        index: u64,
        /// Kept with the audit log
        #[arg(long)]
        reason: String,
    },
    /// Write the log out; by default as a bundle that anyone can verify
    Export {
        /// By default, standard output
        #[arg(long)]
        out: Option<PathBuf>,
        #[arg(long, value_enum, ignore_case = true, default_value = "bundle")]
        format: ExportFormat,
        /// The index to start from
        #[arg(long)]
        from: Option<u64>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Verify a bundle; this needs no server
    Verify {
        file: PathBuf,
        /// As `remit audit key` prints it, or a file with that; give it again for an older key
        #[arg(long, required = true)]
        key: Vec<String>,
        /// A file with an earlier checkpoint or bundle, from which the log must only have grown
        #[arg(long, value_name = "CHECKPOINT")]
        since: Option<PathBuf>,
    },
    /// Print the tenant's verifier key
    Key {
        /// During a rotation, the older ones too
        #[arg(long)]
        all: bool,
    },
    /// Print the latest signed checkpoint
    Checkpoint {
        /// First verify that the log has only grown from the checkpoint or bundle in this file
        #[arg(long, value_name = "CHECKPOINT", requires = "key")]
        since: Option<PathBuf>,
        #[arg(long, requires = "since")]
        key: Vec<String>,
    },
    /// Print a record's leaf, and the proof that it is in the log
    Prove { index: u64 },
    /// Check the log against its hashes, the sessions' journals and its witnesses
    Check(Format),
    /// Push the log to a SIEM or a witness
    #[command(subcommand)]
    Sinks(Sinks),
}

#[derive(Clone, Copy, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ExportFormat {
    Bundle,
    Csv,
    Json,
    Ocsf,
}

impl Audit {
    pub(crate) async fn run(self) -> Result<()> {
        let api = Api::signed_in;
        match self {
            Self::Events { newest_first, filter, format } => {
                let query = [filter.pairs(), vec![("newest_first", newest_first.then(|| "true".into()))]].concat();
                format.table(queries::COLUMNS, &api().await?.list("/v1/audit/events", &query).await?)?
            }
            Self::Count { by, filter, format } => {
                let query = [filter.pairs(), vec![("by", given(by))]].concat();
                format.table(&["key", "count"], &api().await?.list("/v1/audit/counts", &query).await?)?;
            }
            Self::Tail { from, filter, format } => queries::tail(&api().await?, from, &filter, format).await?,
            Self::Lineage { source, since, until, format } => {
                let query = [("source", Some(source)), ("since", given(since)), ("until", given(until))];
                queries::lineage(&api().await?, &query, format).await?;
            }
            Self::Access { source, at, format } => queries::access(&api().await?, source, at, format).await?,
            Self::Replay { run, format } => queries::replay(&api().await?, run, format).await?,
            Self::Reveal { index, reason } => {
                object(&api().await?.post("/v1/audit/reveals", &json!({"index": index, "reason": reason})).await?)?
            }
            Self::Export { out, format, from, filter } => {
                let api = api().await?;
                let request = api.request(Method::GET, "/v1/audit/export").query(&filter.pairs());
                save(&api, request.query(&[("format", format)]).query(&[("from", from)]), out.as_deref()).await?;
            }
            Self::Verify { file, key, since } => {
                println!("{}", verify(&file, &proofs::read_keys(&key)?, since.as_deref())?)
            }
            Self::Key { all } => proofs::print_keys(&api().await?, all).await?,
            Self::Checkpoint { since, key } => {
                proofs::print_checkpoint(&api().await?, since.as_deref(), &proofs::read_keys(&key)?).await?
            }
            Self::Prove { index } => object(&api().await?.get(&format!("/v1/audit/proof?index={index}")).await?)?,
            Self::Check(format) => proofs::check(&api().await?, format).await?,
            Self::Sinks(command) => command.run(api().await?).await?,
        }
        Ok(())
    }
}
