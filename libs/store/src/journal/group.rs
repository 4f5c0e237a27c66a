//! Commits many sessions' turns at once. While one group of a tenant's is in Postgres, the next gathers, so a turn
//! never waits for company: alone, it goes at once.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use remit_domain::TenantId;
use remit_platform::postgres::{Loan, epoch_lock};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout},
};

use super::rows::NewTurn;
use crate::Store;

const MOST_TURNS: usize = 128;
const MOST_BYTES: usize = 1 << 20;
/// A connection is kept from group to group for this long, as giving it back costs a round trip.
const LOAN: Duration = Duration::from_millis(50);
/// Unless no turn comes for this long: other tenants may be waiting for it.
const IDLE: Duration = Duration::from_millis(3);
/// A connection that has died silently must not hold up all of a tenant's sessions.
const PATIENCE: Duration = Duration::from_secs(3);

type Waiting = (Arc<NewTurn>, oneshot::Sender<bool>);

/// A tenant has a line for as long as its turns keep coming. It holds no more than one turn for each lease.
#[derive(Default)]
pub(crate) struct Lines(Mutex<HashMap<TenantId, mpsc::UnboundedSender<Waiting>>>);

impl Lines {
    fn lock(&self) -> MutexGuard<'_, HashMap<TenantId, mpsc::UnboundedSender<Waiting>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    /// True once the turn is durable. False says nothing: it was refused, or its group failed, or the answer was lost.
    pub(super) async fn commit_in_group(&self, tenant: TenantId, turn: Arc<NewTurn>) -> bool {
        let (answer, answered) = oneshot::channel();
        match self.0.lines.lock().entry(tenant) {
            Entry::Occupied(line) if !line.get().is_closed() => drop(line.get().send((turn, answer))),
            place => {
                let (line, waiting) = mpsc::unbounded_channel();
                drop(place.insert_entry(line).get().send((turn, answer)));
                tokio::spawn(self.clone().serve_line(tenant, waiting));
            }
        }
        answered.await.unwrap_or(false)
    }

    async fn serve_line(self, tenant: TenantId, mut waiting: mpsc::UnboundedReceiver<Waiting>) {
        loop {
            match self.0.database.lend(tenant).await {
                Ok(loan) => serve_for_a_while(tenant, loan, &mut waiting).await,
                Err(_) => while waiting.try_recv().is_ok() {},
            }
            // Under the lock, so that no turn joins a line that has ended.
            let mut lines = self.0.lines.lock();
            if waiting.is_empty() {
                return drop(lines.remove(&tenant));
            }
        }
    }
}

async fn serve_for_a_while(tenant: TenantId, mut loan: Loan, waiting: &mut mpsc::UnboundedReceiver<Waiting>) {
    let until = Instant::now() + LOAN;
    // A group's sessions all go on at once, so a flood's large groups would fill the worker ahead of other tenants.
    let most_turns = loan.share().unwrap_or(MOST_TURNS).min(MOST_TURNS);
    while Instant::now() < until
        && let Ok(Some(first)) = timeout(IDLE, waiting.recv()).await
    {
        let (mut bytes, mut group) = (first.0.bytes(), vec![first]);
        while group.len() < most_turns
            && bytes < MOST_BYTES
            && let Ok(next) = waiting.try_recv()
        {
            bytes += next.0.bytes();
            group.push(next);
        }
        let turns: Vec<&NewTurn> = group.iter().map(|(turn, _)| &**turn).collect();
        let commit = sqlx::query_scalar::<_, Vec<bool>>("SELECT commit_turns($1, $2, $3)");
        let commit = commit.bind(tenant.uuid()).bind(epoch_lock(tenant)).bind(turns);
        // Postgres sends the row before it commits, so only the end of its answer says that the turns are durable.
        match timeout(PATIENCE, commit.fetch_all(loan.connection())).await {
            Ok(Ok(rows)) => group
                .into_iter()
                .zip(rows.into_iter().flatten())
                .for_each(|((_, answer), passed)| _ = answer.send(passed)),
            Ok(Err(error)) => {
                return tracing::info!(%tenant, "a group of turns did not commit, so each goes alone: {error}");
            }
            Err(_) => return loan.abandon(),
        }
    }
}
