//! One value for each tenant, kept until its version moves.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use remit_domain::TenantId;

use crate::Result;

type Slot<T> = Arc<tokio::sync::Mutex<Option<(i64, Arc<T>)>>>;

pub(crate) struct Cache<T>(Mutex<HashMap<TenantId, Slot<T>>>);

impl<T> Cache<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Whatever is held, unless it is being loaded.
    pub(crate) fn peek(&self, tenant: TenantId) -> Option<Arc<T>> {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&tenant)?.clone();
        slot.try_lock().ok()?.as_ref().map(|(_, value)| value.clone())
    }

    /// A value that is at least as new as `version`. Callers that miss together share one `load`, which returns the
    /// version that it read. It is boxed, so that the usual hit needs no room for it.
    pub(crate) async fn get<Load: Future<Output = Result<(i64, T)>>>(
        &self,
        tenant: TenantId,
        version: i64,
        load: impl FnOnce() -> Load,
    ) -> Result<Arc<T>> {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(tenant).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some((_, value)) = slot.as_ref().filter(|(held, _)| *held >= version) {
            return Ok(value.clone());
        }
        let (version, value) = Box::pin(load()).await?;
        Ok(slot.insert((version, Arc::new(value))).1.clone())
    }
}
