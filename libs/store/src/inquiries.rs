//! What the API needs a worker to find out: an MCP server's tools, or the tokens for an OAuth code.

use std::time::Duration;

use remit_domain::{PrincipalId, TenantId, Timestamp};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, Store, TenantTx};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InquiryKind {
    /// Its subject is a server's name.
    Tools,
    /// Its subject is a credential's name, a slash and the holder.
    Tokens,
}

impl InquiryKind {
    fn as_str(self) -> &'static str {
        if self == Self::Tools { "tools" } else { "tokens" }
    }
}

/// Only a claim makes one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Inquiry {
    pub tenant: TenantId,
    pub kind: InquiryKind,
    pub subject: String,
    pub asked_by: PrincipalId,
    asked: i64,
}

#[derive(Debug)]
pub struct InquiryState {
    pub is_open: bool,
    pub error: Option<String>,
    pub succeeded_at: Option<Timestamp>,
}

impl Store {
    pub async fn claim_inquiries(&self, most: i32, has_sandbox: bool) -> Result<Vec<Inquiry>> {
        let query = sqlx::query_as("SELECT tenant_id, kind, subject, asked_by, asked FROM claim_inquiries($1, $2)");
        let rows: Vec<(Uuid, String, String, Uuid, i64)> =
            query.bind(most).bind(has_sandbox).fetch_all(&mut *self.0.database.without_tenant().await?).await?;
        let read = |(tenant, kind, subject, asked_by, asked): (Uuid, String, String, Uuid, i64)| {
            let kind = [InquiryKind::Tools, InquiryKind::Tokens].into_iter().find(|known| known.as_str() == kind)?;
            Some(Inquiry { tenant: tenant.into(), kind, subject, asked_by: asked_by.into(), asked })
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }
}

impl TenantTx {
    /// An answer to an earlier asking no longer counts.
    pub async fn inquire(
        &mut self,
        kind: InquiryKind,
        subject: &str,
        by: PrincipalId,
        needs_sandbox: bool,
    ) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO inquiries (kind, subject, asked_by, needs_sandbox) VALUES ($1, $2, $3, $4)
             ON CONFLICT (tenant_id, kind, subject) DO UPDATE
             SET asked_by = $3, needs_sandbox = $4, asked = inquiries.asked + 1, due_at = now(), claimed_until = 'epoch'",
        );
        upsert.bind(kind.as_str()).bind(subject).bind(by.uuid()).bind(needs_sandbox).execute(self.connection()).await?;
        Ok(())
    }

    /// A call has found the server's tools changed.
    pub async fn hasten_listing(&mut self, server: &str) -> Result<()> {
        let update =
            sqlx::query("UPDATE inquiries SET due_at = least(due_at, now()) WHERE kind = 'tools' AND subject = $1");
        update.bind(server).execute(self.connection()).await?;
        Ok(())
    }

    pub async fn inquiry(&mut self, kind: InquiryKind, subject: &str) -> Result<Option<InquiryState>> {
        let query = sqlx::query_as(
            "SELECT answered < asked, error, succeeded_at FROM inquiries WHERE kind = $1 AND subject = $2",
        );
        let row: Option<(bool, Option<String>, Option<OffsetDateTime>)> =
            query.bind(kind.as_str()).bind(subject).fetch_optional(self.connection()).await?;
        Ok(row.map(|(is_open, error, at)| InquiryState { is_open, error, succeeded_at: at.map(Into::into) }))
    }

    /// False if it has been asked anew, or withdrawn; then drop the transaction.
    pub async fn answer_inquiry(
        &mut self,
        inquiry: &Inquiry,
        error: Option<&str>,
        again_in: Option<Duration>,
    ) -> Result<bool> {
        let update = sqlx::query(
            "UPDATE inquiries SET answered = asked, error = $4, due_at = now() + $5, claimed_until = 'epoch',
                succeeded_at = CASE WHEN $4 IS NULL THEN now() ELSE succeeded_at END
             WHERE (kind, subject, asked) = ($1, $2, $3)",
        );
        let update = update.bind(inquiry.kind.as_str()).bind(&inquiry.subject).bind(inquiry.asked);
        let update = update.bind(error.map(|error| error.replace('\0', " "))).bind(again_in);
        Ok(update.execute(self.connection()).await?.rows_affected() > 0)
    }
}
