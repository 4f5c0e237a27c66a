//! Each place where content is kept, and how it is removed from there. A new kind of content adds a step here, or in `kept.rs`.

use std::{collections::BTreeSet, time::Duration};

use remit_domain::{Actor, Cause, Input, Label, Mail, Origins, PrincipalId, Provenance, Says, Timestamp};
use remit_wire::Wire;
use uuid::Uuid;

use super::holds::{Held, Reach, marks};
use crate::{Result, TenantTx};

/// A run that was created this long before an erasure began has been committed by then, whatever the clocks say.
const MARGIN: Duration = Duration::from_secs(600);
const ERASED: &str = "[erased]";

/// What has been removed so far.
#[derive(Default)]
pub(super) struct Removed {
    pub(super) entries: i64,
    pub(super) sessions: BTreeSet<Uuid>,
    pub(super) runs: BTreeSet<Uuid>,
    /// Of those marks that a hold covers.
    pub(super) held_marks: BTreeSet<String>,
}

impl TenantTx {
    /// Those with an unfinished run, or with one that was created about `since` or later. Runs' ids start with their time.
    pub(super) async fn busy_sessions(&mut self, since: Option<Timestamp>) -> Result<Vec<Uuid>> {
        let millis =
            |since: Timestamp| (since.micros() / 1000).cast_unsigned().saturating_sub(MARGIN.as_millis() as u64);
        let first = since.map_or(Uuid::max(), |since| Uuid::from_u64_pair(millis(since) << 16, 0));
        let query =
            "SELECT session_id FROM runs WHERE ended_seq IS NULL UNION SELECT session_id FROM runs WHERE id >= $1";
        Ok(sqlx::query_scalar(query).bind(first).fetch_all(self.connection()).await?)
    }

    pub(super) async fn remove_payloads(
        &mut self,
        reach: &Reach,
        held: &Held,
        only: Option<&[Uuid]>,
        removed: &mut Removed,
    ) -> Result<()> {
        // Planned with its arguments, so that Postgres hashes the lists of marks.
        let by_run: Vec<(Uuid, Uuid, i64, Option<String>)> = sqlx::query_as(concat!(
            "WITH gone AS (
                DELETE FROM payloads p USING entries e
                WHERE (p.session_id, p.seq) = (e.session_id, e.seq) AND ($3::uuid[] IS NULL OR e.session_id = ANY ($3))
                    AND EXISTS (SELECT FROM ",
            marks!(),
            " WHERE mark = ANY ($1))
                RETURNING e.session_id, run_id, (SELECT min(mark) FROM ",
            marks!(),
            " WHERE mark = ANY ($2)) AS held
             )
             SELECT session_id, run_id, count(*), min(held) FROM gone GROUP BY 1, 2"
        ))
        .persistent(false)
        .bind(&reach.marks)
        .bind(held.marks())
        .bind(only)
        .fetch_all(self.connection())
        .await?;
        for (session, run, entries, held_mark) in by_run {
            removed.entries += entries;
            removed.sessions.insert(session);
            removed.runs.insert(run);
            removed.held_marks.extend(held_mark);
        }
        Ok(())
    }

    /// The rows are locked first, so that a version that is being added is seen, and removed too.
    pub(super) async fn remove_documents(&mut self, reach: &Reach) -> Result<i64> {
        let blank = "UPDATE documents SET version = 0, title = '', words = NULL, erased = true WHERE id = ANY ($1) AND NOT erased";
        let erased = sqlx::query(blank).bind(&reach.documents).execute(self.connection()).await?.rows_affected();
        let versions = sqlx::query("DELETE FROM document_versions WHERE document_id = ANY ($1)");
        versions.bind(&reach.documents).execute(self.connection()).await?;
        Ok(erased.cast_signed())
    }

    /// A session's title and metadata are its creator's words.
    pub(super) async fn remove_details(&mut self, reach: &Reach, held: &Held, removed: &mut Removed) -> Result<()> {
        let marks: Vec<Vec<String>> = sqlx::query_scalar(
            "UPDATE sessions SET title = NULL, metadata = '{}'
             WHERE (id::text = ANY ($1) OR creator::text = ANY ($1)) AND (title IS NOT NULL OR metadata <> '{}')
             RETURNING ARRAY[id::text, creator::text]",
        )
        .persistent(false)
        .bind(&reach.marks)
        .fetch_all(self.connection())
        .await?;
        removed.held_marks.extend(marks.into_iter().flatten().filter(|mark| held.covering([mark]).is_some()));
        Ok(())
    }

    /// Their name and attributes go. Their id stays, so that the log keeps its meaning.
    pub(super) async fn forget_person(&mut self, person: PrincipalId, by: Actor) -> Result<()> {
        self.set_active_by_id(person, false, by).await?;
        self.revoke_identity(person).await?;
        self.end_group_members(person.uuid(), by).await?;
        sqlx::query(
            "WITH own_webhooks AS (DELETE FROM webhooks WHERE owner = $1),
             own_secrets AS (DELETE FROM held_secrets WHERE holder = 'scope:personal:' || $2),
             comments AS (UPDATE votes SET comment = NULL WHERE principal = $1),
             conditions AS (UPDATE grants SET condition = 'false', revoked_at = coalesce(revoked_at, now()) WHERE giver = $1),
             attributes AS (
                UPDATE scim_resources SET name = $2, external_id = NULL, attributes = '{}', active = false, deleted_at = coalesce(deleted_at, now())
                WHERE id = $1
             )
             UPDATE principals SET name = split_part(name, ':', 1) || ':prn_' || replace(id::text, '-', ''), issuer = NULL, subject = NULL, groups = '{}'
             WHERE id = $1 OR retired_from = $1",
        )
        .bind(person.uuid())
        .bind(person.to_string())
        .execute(self.connection())
        .await?;
        (self.changed.rights, self.changed.controls) = (true, true);
        Ok(())
    }

    /// Mail that no worker has committed yet. An answer, a result or a comment has the label of its run's call.
    pub(super) async fn remove_mail(&mut self, reach: &Reach, held: &Held, removed: &mut Removed) -> Result<()> {
        let inbox: Vec<(Uuid, i64, Vec<u8>)> =
            sqlx::query_as("SELECT session_id, seq, mail FROM inbox").fetch_all(self.connection()).await?;
        for (session, seq, bytes) in inbox {
            let mut mail = Mail::from_bytes(&bytes)?;
            let (text, drawn, is_reply) = match &mut mail.says {
                Says::Input(Input { text, label, origins, .. }) | Says::Steer(Input { text, label, origins, .. }) => {
                    (text, label.as_ref().map(|label| (label, &*origins)), false)
                }
                Says::Report { text, provenance: Provenance { label, origins }, .. } => {
                    (text, Some((&*label, &*origins)), true)
                }
                Says::Answer { text, .. } | Says::Result { text, .. } | Says::Approval { comment: Some(text), .. } => {
                    (text, None, true)
                }
                Says::Approval { comment: None, .. } | Says::Cancel => continue,
            };
            let mut marks = drawn.map(|(label, origins)| marks_of(label, origins)).unwrap_or_default();
            marks.extend([session, mail.from.principal.uuid()].map(|id| id.to_string()));
            if (is_reply && removed.runs.contains(&mail.run.uuid()))
                || marks.iter().any(|mark| reach.marks.contains(mark))
            {
                *text = ERASED.into();
                if let Says::Input(input) | Says::Steer(input) = &mut mail.says {
                    let ids = Vec::from_iter(input.files.drain(..).map(|file| file.id.uuid()));
                    // A sub-agent's copy of its parent's workspace has no entry yet, and its files are its parent's.
                    let delete = sqlx::query(
                        "WITH copy AS (DELETE FROM workspaces WHERE session_id = $2 AND $3) DELETE FROM files WHERE id = ANY ($1) AND session_id = $2",
                    );
                    let is_copy = input.prompting.as_ref().is_some_and(|prompting| prompting.cause == Cause::Parent);
                    delete.bind(ids).bind(session).bind(is_copy).execute(self.connection()).await?;
                }
                let update = sqlx::query("UPDATE inbox SET mail = $3 WHERE session_id = $1 AND seq = $2");
                update.bind(session).bind(seq).bind(mail.to_bytes()).execute(self.connection()).await?;
                removed.entries += 1;
                removed.sessions.insert(session);
                removed.runs.insert(mail.run.uuid());
                removed.held_marks.extend(marks.into_iter().filter(|mark| held.covering([mark]).is_some()));
            }
        }
        Ok(())
    }

    /// Uploads that no entry has yet.
    pub(super) async fn remove_uploads(&mut self, reach: &Reach) -> Result<()> {
        let delete =
            sqlx::query("DELETE FROM files WHERE seq IS NULL AND ARRAY[session_id::text, uploaded_by::text] && $1");
        delete.bind(&reach.marks).execute(self.connection()).await?;
        Ok(())
    }

    /// What lasts only as long as some entry's payload: its files, a workspace, and the comments on an ask.
    pub(super) async fn remove_dependents(&mut self, sessions: &[Uuid]) -> Result<()> {
        let update = sqlx::query(
            "WITH bare AS NOT MATERIALIZED (SELECT session_id, seq FROM entries e WHERE session_id = ANY ($1)
                AND NOT EXISTS (SELECT FROM payloads p WHERE (p.session_id, p.seq) = (e.session_id, e.seq))),
             their_files AS (DELETE FROM files WHERE session_id = ANY ($1) AND (session_id, seq) IN (SELECT * FROM bare)),
             their_workspaces AS (DELETE FROM workspaces WHERE session_id = ANY ($1) AND (session_id, seq) IN (SELECT * FROM bare))
             UPDATE votes SET comment = NULL FROM approvals a
             WHERE a.id = approval_id AND comment IS NOT NULL AND a.session_id = ANY ($1)
                AND NOT EXISTS (SELECT FROM payloads p WHERE (p.session_id, p.seq) = (a.session_id, a.seq))",
        );
        update.bind(sessions).execute(self.connection()).await?;
        Ok(())
    }

    /// Ends the leases of the sessions that had any of it in memory, and cancels the unfinished runs that have lost
    /// content. Returns how many those were.
    pub(super) async fn interrupt(&mut self, reach: &Reach, removed: &Removed, by: Actor) -> Result<i64> {
        sqlx::query(
            "WITH RECURSIVE touched (id) AS (
                (SELECT unnest($1::uuid[]) UNION SELECT session_id FROM citations WHERE document_id = ANY ($2))
                UNION SELECT sessions.id FROM sessions JOIN touched ON forked_from = touched.id
             )
             UPDATE journals SET worker = NULL, lease_until = NULL, lease_epoch = lease_epoch + 1, ready_at = 'epoch'
             WHERE worker IS NOT NULL AND session_id IN (SELECT id FROM touched)",
        )
        .bind(Vec::from_iter(removed.sessions.iter().copied()))
        .bind(&reach.documents)
        .execute(self.connection())
        .await?;
        let open = sqlx::query_as("SELECT id, session_id FROM runs WHERE ended_seq IS NULL ORDER BY session_id");
        let mut open: Vec<(Uuid, Uuid)> = open.fetch_all(self.connection()).await?;
        open.retain(|(run, _)| removed.runs.contains(run));
        for (run, session) in &open {
            let session = self.session((*session).into()).await?.ok_or("a run has no session")?;
            let _no_worker_has_it = self.cancel_run(&session, (*run).into(), by).await?;
        }
        sqlx::query(
            "WITH asks AS (UPDATE approvals SET status = 'void' WHERE status = 'pending' AND run_id = ANY ($1))
             UPDATE questions SET status = 'void' WHERE status = 'pending' AND run_id = ANY ($1)",
        )
        .bind(open.iter().map(|(run, _)| *run).collect::<Vec<_>>())
        .execute(self.connection())
        .await?;
        Ok(open.len() as i64)
    }
}

fn marks_of(label: &Label, Origins { sessions, authors }: &Origins) -> Vec<String> {
    let origins = sessions.iter().map(|id| id.uuid()).chain(authors.iter().map(|id| id.uuid()));
    label.source_names().into_iter().chain(origins.map(|id| id.to_string())).collect()
}
