//! Mail for a session. Posting it and queueing the session are one statement, so no wake-up can be lost.

use remit_domain::{Actor, Input, Mail, Provenance, RunId, Says, SessionId, WorkerId, limits};
use remit_wire::Wire;
use uuid::Uuid;

use crate::{Result, TenantTx, backlog::Queue};

/// Whom to tell, once the transaction has committed.
#[derive(Debug, Clone, Copy)]
#[must_use = "until a worker is told, only the slow sweep finds the mail"]
pub struct Delivery {
    pub session: SessionId,
    /// The worker that holds the session. With none, any worker will do.
    pub worker: Option<WorkerId>,
    /// The run that the mail begins, if it is an input.
    pub begins: Option<RunId>,
    /// False if it only joins a long queue.
    pub is_urgent: bool,
    journal_length: i64,
}

impl Delivery {
    pub(crate) fn is_full(&self) -> bool {
        self.journal_length >= limits::SESSION_ENTRIES as i64
    }
}

impl TenantTx {
    /// Locks the session's journal row until the transaction ends. Any worker may take the mail in, as it may be a cancel.
    pub(crate) async fn post(&mut self, session: SessionId, run: RunId, from: Actor, says: Says) -> Result<Delivery> {
        let mail = Mail { run, from, trace: remit_platform::trace::current(), says };
        let (worker, journal_length): (Option<Uuid>, i64) = sqlx::query_as(
            "WITH journal AS (
                UPDATE journals
                SET inbox_head = inbox_head + 1, needs_sandbox = false,
                    ready_at = CASE WHEN worker IS NULL THEN coalesce(ready_at, now()) END
                WHERE session_id = $1 RETURNING inbox_head, worker, head
             ), posted AS (INSERT INTO inbox (session_id, seq, mail) SELECT $1, inbox_head, $2 FROM journal)
             SELECT worker, head FROM journal",
        )
        .bind(session.uuid())
        .bind(mail.to_bytes())
        .fetch_one(self.connection())
        .await?;
        if let Says::Input(Input { label: Some(label), .. })
        | Says::Steer(Input { label: Some(label), .. })
        | Says::Report { provenance: Provenance { label, .. }, .. } = &mail.says
        {
            self.cite(session, label).await?;
        }
        let is_urgent = worker.is_some() || self.queue() == Queue::Short;
        let begins = matches!(mail.says, Says::Input(_)).then_some(run);
        Ok(Delivery { session, worker: worker.map(WorkerId::from), begins, is_urgent, journal_length })
    }
}
