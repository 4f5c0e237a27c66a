//! The four columns in which a row keeps the label and the origins of its content.

use remit_domain::{Label, Origins, Provenance};
use sqlx::{Postgres, postgres::PgArguments, query::Query};
use uuid::Uuid;

use crate::Result;

#[derive(sqlx::FromRow)]
pub(crate) struct ProvenanceRow {
    sources: Vec<String>,
    untrusted: bool,
    origin_sessions: Vec<Uuid>,
    origin_authors: Vec<Uuid>,
}

impl ProvenanceRow {
    pub(crate) fn read(self) -> Result<Provenance> {
        let origins = Origins {
            sessions: self.origin_sessions.into_iter().map(Into::into).collect(),
            authors: self.origin_authors.into_iter().map(Into::into).collect(),
        };
        Ok(Provenance { label: Label::parse(&self.sources, self.untrusted)?, origins })
    }
}

/// A statement whose first four parameters are those columns.
pub(crate) fn with_provenance<'q>(
    statement: &'static str,
    Provenance { label, origins }: &Provenance,
) -> Query<'q, Postgres, PgArguments> {
    sqlx::query(statement)
        .bind(label.source_names())
        .bind(label.is_untrusted())
        .bind(origins.sessions.iter().map(|id| id.uuid()).collect::<Vec<_>>())
        .bind(origins.authors.iter().map(|id| id.uuid()).collect::<Vec<_>>())
}
