//! Something that a tenant's concurrent work shares, for as long as any of it goes on.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use remit_domain::TenantId;

#[derive(Debug)]
pub struct PerTenant<T>(Mutex<HashMap<TenantId, Weak<T>>>);

impl<T> Default for PerTenant<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> PerTenant<T> {
    pub fn get(&self, tenant: TenantId, make: impl FnOnce() -> T) -> Arc<T> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(&tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, shared| shared.strong_count() > 0);
            let shared = Arc::new(make());
            all.insert(tenant, Arc::downgrade(&shared));
            shared
        })
    }
}
