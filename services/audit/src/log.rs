//! One tenant's log, in one transaction: its signed head, its records and its tree's nodes.

use std::{collections::HashMap, ops::Range};

use remit_bus::Unanswered;
use remit_domain::{TenantId, Timestamp};
use remit_platform::postgres::{Database, Mode, Transaction};
use remit_tlog::{Checkpoint, Fault, Hash, Node, Signer, Tree, VerifierKey, cover, origin};
use remit_wire::proto::AuditItem;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::keys::Keys;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("Postgres: {0}")]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Damaged(#[from] Fault),
    #[error("the log has {0} records")]
    OutOfRange(u64),
}

impl From<Error> for Unanswered {
    fn from(error: Error) -> Self {
        match error {
            Error::Database(_) => Self::unavailable(error),
            Error::Damaged(Fault(cause)) => Self::Damaged(cause),
            Error::OutOfRange(_) => Self::OutOfRange(error.to_string()),
        }
    }
}

pub(crate) struct Log {
    pub(crate) database: Database,
    keys: Keys,
}

pub(crate) struct Open {
    pub(crate) tx: Transaction,
    pub(crate) tenant: TenantId,
    pub(crate) signers: Vec<Signer>,
    pub(crate) size: u64,
    peaks: Vec<Hash>,
    pub(crate) note: String,
}

#[derive(sqlx::FromRow)]
pub(crate) struct Row {
    #[sqlx(try_from = "i64")]
    pub(crate) index: u64,
    pub(crate) id: Uuid,
    pub(crate) logged_at: OffsetDateTime,
    pub(crate) hashes: Vec<u8>,
    pub(crate) record: Vec<u8>,
}

impl From<Row> for AuditItem {
    fn from(Row { index, logged_at, mut hashes, record, .. }: Row) -> Self {
        hashes.resize(size_of::<Hash>(), 0);
        Self { index, logged_at_micros: Timestamp::from(logged_at).micros(), record, leaf_hash: hashes }
    }
}

impl Log {
    pub(crate) fn new(database: Database, keys: Keys) -> Self {
        Self { database, keys }
    }

    /// The log as it is at one moment.
    pub(crate) async fn read(&self, tenant: TenantId) -> Result<Open> {
        let mut tx = self.database.begin(tenant, Mode::Snapshot).await?;
        // The asker has given up by then, and other tenants' questions are waiting.
        let head = "SELECT size, peaks, checkpoint FROM audit.logs, set_config('statement_timeout', '8s', true)";
        let head = sqlx::query_as(head).fetch_optional(&mut *tx).await?;
        self.open(tx, tenant, head.unwrap_or_default())
    }

    /// Holds the log, and gives the time. Nothing will be logged at an earlier one.
    pub(crate) async fn lock(&self, tenant: TenantId) -> Result<(Open, Timestamp)> {
        let mut tx = self.database.begin(tenant, Mode::Plain).await?;
        let (size, peaks, note, now): (_, _, _, OffsetDateTime) = sqlx::query_as(
            "INSERT INTO audit.logs AS log (last_logged_at) VALUES (clock_timestamp())
             ON CONFLICT (tenant_id) DO UPDATE SET last_logged_at = greatest(log.last_logged_at, clock_timestamp())
             RETURNING size, peaks, checkpoint, last_logged_at",
        )
        .fetch_one(&mut *tx)
        .await?;
        Ok((self.open(tx, tenant, (size, peaks, note))?, now.into()))
    }

    fn open(&self, tx: Transaction, tenant: TenantId, (size, peaks, note): (i64, Vec<u8>, String)) -> Result<Open> {
        Ok(Open {
            tx,
            tenant,
            signers: self.keys.of(tenant)?,
            size: size.max(0).cast_unsigned(),
            peaks: Hash::split(&peaks),
            note,
        })
    }
}

impl Open {
    pub(crate) fn keys(&self) -> Vec<VerifierKey> {
        self.signers.iter().map(Signer::key).cloned().collect()
    }

    pub(crate) fn checkpoint_of(&self, tree: &Tree) -> Checkpoint {
        Checkpoint { origin: origin(self.tenant), size: tree.size(), root: tree.root() }
    }

    pub(crate) fn sign(&self, text: impl ToString) -> String {
        remit_tlog::sign(&text.to_string(), &self.signers)
    }

    /// The tree as Postgres has it, whoever put it there.
    pub(crate) fn stored_tree(&self) -> Result<Tree, Fault> {
        Tree::resume(self.size, &self.peaks).ok_or_else(|| Fault("its head has been altered".into()))
    }

    /// The tree, if it is the one that this service last signed. It signs nothing that builds on another.
    pub(crate) fn tree(&self) -> Result<Tree, Fault> {
        let tree = self.stored_tree()?;
        let is_signed = self.size == 0 || Checkpoint::open(&self.note, &self.keys())? == self.checkpoint_of(&tree);
        is_signed.then_some(tree).ok_or_else(|| Fault("its head is not the one that was signed".into()))
    }

    /// Those that exist, in order.
    pub(crate) async fn rows(&mut self, indexes: impl IntoIterator<Item = u64>) -> Result<Vec<Row>> {
        let query = sqlx::query_as(
            "SELECT found.* FROM unnest($1::bigint[]) wanted,
                LATERAL (SELECT index, id, logged_at, hashes, record FROM audit.records WHERE index = wanted OFFSET 0) found
             ORDER BY index",
        );
        Ok(query.bind(indexes.into_iter().map(u64::cast_signed).collect::<Vec<_>>()).fetch_all(&mut *self.tx).await?)
    }

    /// The stored hashes of the nodes that cover these ranges.
    pub(crate) async fn nodes(&mut self, ranges: &[Range<u64>]) -> Result<Nodes> {
        let rows = self.rows(ranges.iter().cloned().flat_map(cover).map(|node| node.last)).await?;
        Ok(Nodes(rows.into_iter().map(|row| (row.index, Hash::split(&row.hashes))).collect()))
    }
}

pub(crate) struct Nodes(HashMap<u64, Vec<Hash>>);

impl Nodes {
    pub(crate) fn get(&self, node: Node) -> Option<Hash> {
        self.0.get(&node.last)?.get(node.level as usize).copied()
    }

    pub(crate) fn covering(&self, leaves: Range<u64>) -> Result<Vec<Hash>, Fault> {
        cover(leaves)
            .map(|node| self.get(node).ok_or_else(|| Fault(format!("record {} is missing", node.last))))
            .collect()
    }
}
