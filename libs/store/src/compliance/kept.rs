//! Removes what is kept beside the journals: memories, schedules, skills and snapshots. Hold the configuration first.

use remit_domain::{About, Action, Actor, MemoryId};
use uuid::Uuid;

use super::{
    LegalHold,
    holds::{Held, Reach, marks},
    removal::Removed,
};
use crate::{Result, TenantTx, memories};

impl TenantTx {
    pub(super) async fn remove_kept(&mut self, reach: &Reach, held: &Held, removed: &mut Removed) -> Result<()> {
        let gone: Vec<(Option<Uuid>, Vec<String>)> = sqlx::query_as(concat!(
            "WITH their_memories AS (DELETE FROM memories WHERE EXISTS (SELECT FROM ", marks!(), " WHERE mark = ANY ($1))
                RETURNING NULL::uuid, ARRAY(SELECT mark FROM ", marks!(), ")),
             their_schedules AS (DELETE FROM schedules WHERE EXISTS (SELECT FROM ", marks!(), " WHERE mark = ANY ($1))
                RETURNING session_id, ARRAY(SELECT mark FROM ", marks!(), ")),
             their_skills AS (DELETE FROM skills WHERE 'scope:' || scope = ANY ($1) RETURNING NULL::uuid, ARRAY['scope:' || scope])
             TABLE their_memories UNION ALL TABLE their_schedules UNION ALL TABLE their_skills"
        ))
        .persistent(false)
        .bind(&reach.marks)
        .fetch_all(self.connection())
        .await?;
        // A worker that has read a list of skills must read it again before it commits.
        self.changed.audience |= !gone.is_empty();
        for (session, marks) in gone {
            removed.entries += 1;
            removed.sessions.extend(session);
            removed.held_marks.extend(marks.into_iter().filter(|mark| held.covering([mark]).is_some()));
        }
        Ok(())
    }

    /// Theirs, and those of their forks, which are folded from their entries too.
    pub(super) async fn remove_snapshots(&mut self, sessions: &[Uuid]) -> Result<()> {
        let delete = sqlx::query(
            "WITH RECURSIVE touched (id) AS (SELECT unnest($1::uuid[]) UNION SELECT sessions.id FROM sessions JOIN touched ON forked_from = touched.id)
             DELETE FROM snapshots WHERE session_id IN (SELECT id FROM touched)",
        );
        delete.bind(sessions).execute(self.connection()).await?;
        Ok(())
    }

    /// With all its versions. If a hold covers any, drop the transaction.
    pub async fn delete_memory(&mut self, id: MemoryId, by: Actor) -> Result<Result<(), LegalHold>> {
        let delete = sqlx::query_scalar(concat!(
            "DELETE FROM memories WHERE id = $1 RETURNING ARRAY(SELECT mark FROM ",
            marks!(),
            ")"
        ));
        let marks: Vec<Vec<String>> = delete.bind(id.uuid()).fetch_all(self.connection()).await?;
        self.audit(Action::MemoryDelete, Some(by), About::target(memories::target(id)));
        Ok(self.held().await?.covering(marks.iter().flatten()).map_or(Ok(()), Err))
    }

    /// Deleted schedules; and memories that an agent has forgotten, or that have outlived the tenant's retention.
    pub(super) async fn expire_kept(&mut self) -> Result<()> {
        let held = self.held().await?;
        let delete = sqlx::query(concat!(
            "WITH schedules_too AS (DELETE FROM schedules WHERE deleted AND NOT ($2 OR EXISTS (SELECT FROM ",
            marks!(),
            " WHERE mark = ANY ($1))))
             DELETE FROM memories USING (SELECT retention_days::int AS days FROM tenants) retention
             WHERE (forgotten OR (days > 0 AND saved_at < now() - make_interval(days => days)))
                AND NOT ($2 OR EXISTS (SELECT FROM ",
            marks!(),
            " WHERE mark = ANY ($1)))"
        ));
        let deleted = delete
            .persistent(false)
            .bind(held.marks())
            .bind(held.covering([]).is_some())
            .execute(self.connection())
            .await?;
        if deleted.rows_affected() > 0 {
            let about = About {
                outcome: Some("removed"),
                count: Some(deleted.rows_affected()),
                ..About::target("memories".into())
            };
            self.audit(Action::ContentExpire, None, about);
        }
        Ok(())
    }
}
