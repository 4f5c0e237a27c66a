//! Tenants take turns at the pool. Each queues in a line of its own, so that a flood waits behind only itself.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use remit_domain::TenantId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::PerTenant;

/// For this long after it has asked for a turn, a tenant counts as at work.
const AT_WORK: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Turns {
    pool: u32,
    share: u32,
    lines: PerTenant<Line>,
    /// The last two tenants to ask, the latest first.
    recent: Mutex<[Option<(TenantId, Instant)>; 2]>,
}

#[derive(Debug)]
struct Line {
    front: tokio::sync::Mutex<()>,
    /// It has `pool * share` permits. A turn takes `share` of them while its tenant is alone, and else `pool`.
    room: Arc<Semaphore>,
}

pub(super) struct Turn {
    /// How much its tenant may do at once, if another is at work.
    pub(super) share: Option<u32>,
    _room: OwnedSemaphorePermit,
    _line: Arc<Line>,
}

impl Turns {
    pub(super) fn new(pool: u32, share: u32) -> Self {
        Self { pool, share: share.min(pool), lines: PerTenant::default(), recent: Mutex::default() }
    }

    pub(super) async fn take(&self, tenant: TenantId) -> Option<Turn> {
        let room = || Arc::new(Semaphore::new((self.pool * self.share) as usize));
        let line = self.lines.get(tenant, || Line { front: tokio::sync::Mutex::default(), room: room() });
        let front = line.front.lock().await;
        let share = self.has_company(tenant).then_some(self.share);
        let weight = if share.is_some() { self.pool } else { self.share };
        let room = line.room.clone().acquire_many_owned(weight).await.ok()?;
        drop(front);
        Some(Turn { share, _room: room, _line: line })
    }

    fn has_company(&self, tenant: TenantId) -> bool {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let other = recent.iter().flatten().find(|(asker, _)| *asker != tenant).copied();
        *recent = [Some((tenant, Instant::now())), other];
        other.is_some_and(|(_, at)| at.elapsed() < AT_WORK)
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;
    use crate::clock::new_id;

    /// As many turns as the tenant gets without waiting.
    async fn all(turns: &Turns, tenant: TenantId) -> Vec<Turn> {
        let mut taken = Vec::new();
        while let Some(turn) = tokio::select! { biased; turn = turns.take(tenant) => turn, () = ready(()) => None } {
            taken.push(turn);
        }
        taken
    }

    #[tokio::test]
    async fn a_tenant_has_the_whole_pool_only_while_it_is_alone() {
        let (turns, flood, quiet) = (Turns::new(8, 2), new_id(), new_id());
        let held = all(&turns, flood).await;
        assert_eq!((held.len(), all(&turns, quiet).await.len()), (8, 2));
        drop(held);
        assert_eq!(all(&turns, flood).await.len(), 2);
        turns.recent.lock().unwrap().iter_mut().flatten().for_each(|(_, at)| *at -= AT_WORK);
        assert_eq!(all(&turns, flood).await.len(), 8);
    }

    #[tokio::test]
    async fn a_turn_names_its_tenants_share_only_while_another_is_at_work() {
        let (turns, flood, quiet) = (Turns::new(8, 2), new_id(), new_id());
        for (tenant, share) in [(flood, None), (flood, None), (quiet, Some(2)), (flood, Some(2)), (flood, Some(2))] {
            assert_eq!(turns.take(tenant).await.unwrap().share, share);
        }
    }
}
