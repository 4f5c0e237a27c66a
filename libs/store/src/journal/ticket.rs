//! Proof that an intent is durable.

use std::sync::Arc;

use remit_domain::{RunId, Seq, SessionId, TenantId};
use remit_kernel::{Act, Permit};

use crate::Hold;

/// A permit whose intent, verdict and audit record have committed. Adapters act on nothing else, and nothing but a
/// commit makes one:
///
/// ```compile_fail,E0451
/// fn forge(permit: remit_kernel::Permit, hold: std::sync::Arc<remit_store::Hold>) -> remit_store::Ticket {
///     remit_store::Ticket { permit, hold }
/// }
/// ```
#[derive(Debug)]
pub struct Ticket {
    permit: Permit,
    hold: Arc<Hold>,
}

impl Ticket {
    pub(super) fn after_commit(permit: Permit, hold: Arc<Hold>) -> Self {
        Self { permit, hold }
    }

    pub fn tenant(&self) -> TenantId {
        self.hold.tenant
    }

    pub fn session(&self) -> SessionId {
        self.hold.session
    }

    pub fn run(&self) -> RunId {
        self.permit.run()
    }

    pub fn intent(&self) -> Seq {
        self.permit.intent()
    }

    pub(crate) fn lease_epoch(&self) -> i64 {
        self.hold.epoch
    }

    pub fn act(&self) -> &Act {
        self.permit.act()
    }

    /// Awaited just before each send. A worker that was frozen past its lease stays here until its task is ended.
    pub async fn still_valid(&self) {
        self.hold.assured().await;
    }
}
