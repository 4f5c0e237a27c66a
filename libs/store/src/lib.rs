//! Postgres: the only crate with SQL for sessions, the directory and the catalog.
//!
//! Every query on a tenant's rows goes through a [`TenantTx`], and every method that changes something writes its own
//! audit record. Only this crate can make a [`Ticket`]. It does not decide who may do what.

mod access;
mod approvals;
mod backlog;
mod cache;
mod compliance;
mod delegation;
mod documents;
mod epoch;
mod errands;
mod error;
mod events;
mod files;
mod grants;
mod idempotency;
mod identity;
mod inbox;
mod inquiries;
mod journal;
mod memories;
mod migrate;
mod notices;
mod outbox;
mod patience;
mod provenance;
mod questions;
mod recovery;
mod reseal;
mod runs;
mod schedules;
mod scim;
mod sessions;
mod setup;
mod skills;
mod stops;
mod subagents;
mod tasks;
mod tx;
mod usage;
mod verdicts;
mod webhooks;
mod workspaces;

use std::{
    collections::HashMap,
    sync::{Arc, RwLock},
};

use remit_platform::postgres::Database;
use remit_wire::SealedRecord;
use tokio::sync::mpsc;

pub use crate::{
    access::{Access, Toolkit, Versions},
    approvals::{ApprovalCard, ApprovalFilter, Undecided, Vote},
    backlog::Backlog,
    compliance::*,
    delegation::Delegator,
    documents::{TooManyWords, Upload},
    errands::Errand,
    error::{Error, Result},
    events::{EventSource, Incoming},
    files::StoredFile,
    grants::{GrantFilter, GrantRow},
    idempotency::{IdempotencyKey, KeyUse},
    identity::*,
    inbox::Delivery,
    inquiries::{Inquiry, InquiryKind, InquiryState},
    journal::{Commit, Hold, Lease, Renewal, Ticket},
    memories::{MemoryQuery, Sight},
    migrate::migrate,
    notices::{Notice, NoticeOutcome},
    patience::{patiently, unless_silent},
    questions::QuestionCard,
    reseal::Resealed,
    runs::{RunRow, SessionFull},
    schedules::Firing,
    scim::{ScimDraft, ScimKey, ScimRefusal, ScimResource},
    sessions::{NewSession, SessionFilter},
    setup::{Configuration, Credential, CredentialInfo, Holder, McpToolRow, Revision, Tenure},
    skills::SkillRow,
    stops::StopRow,
    tasks::{RunFilter, RunPlace, Wait},
    tx::TenantTx,
    usage::{MeterReading, UsageRow},
    verdicts::{VerdictFilter, VerdictPlace, VerdictRow},
    webhooks::Webhook,
};

#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    database: Database,
    /// One tenant's commits can fill the pool, and every tenant's leases must still be renewed.
    for_leases: Database,
    committed_records: mpsc::Sender<SealedRecord>,
    lines: journal::Lines,
    queues: RwLock<HashMap<remit_domain::TenantId, backlog::Queue>>,
    people: cache::Cache<People>,
    definitions: cache::Cache<remit_domain::Definitions>,
    toolkits: cache::Cache<Toolkit>,
    overrides: cache::Cache<remit_kernel::Overrides>,
    catalogs: cache::Cache<remit_kernel::Catalog>,
}

impl Store {
    /// Each audit record is offered to `committed_records` once it is durable, so that it can be sent at once.
    pub fn open(database: Database, committed_records: mpsc::Sender<SealedRecord>) -> Self {
        Self(Arc::new(Inner {
            for_leases: database.reserve(),
            database,
            committed_records,
            lines: journal::Lines::default(),
            queues: RwLock::default(),
            people: cache::Cache::new(),
            definitions: cache::Cache::new(),
            toolkits: cache::Cache::new(),
            overrides: cache::Cache::new(),
            catalogs: cache::Cache::new(),
        }))
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT FROM tenants LIMIT 0").execute(&mut *self.0.for_leases.without_tenant().await?).await?;
        Ok(())
    }
}

/// A search as Postgres can take it: its text cannot hold a NUL, and it parses a query by recursion.
fn search_words(words: &str) -> String {
    let words = words[..words.floor_char_boundary(remit_domain::limits::QUERY_BYTES)].replace('\0', " ");
    // Its parser keeps each `-` that has no word yet on a small stack, so only one that starts a word is kept.
    let dash = |(at, letter): (usize, char)| {
        if letter == '-' && !words[at + 1..].starts_with(|next: char| next.is_alphanumeric() || next == '"') {
            ' '
        } else {
            letter
        }
    };
    words.char_indices().map(dash).collect()
}
