//! What a worker keeps for one run while it drives it. Dropping it ends the sandbox, and the calls that are held open.

use std::{collections::HashMap, sync::Mutex};

use remit_domain::{Address, CallId, Seq};
use remit_kernel::{Petition, Response};
use remit_store::Ticket;
use tokio::sync::{mpsc, oneshot};

use crate::{mcp::HeldCall, workspace::Workspace};

pub struct Desk {
    /// A call takes it out, and puts it back only if it has been saved.
    pub(crate) workspace: Mutex<Option<Workspace>>,
    pub(crate) held_calls: Mutex<HashMap<CallId, HeldCall>>,
    pub(crate) asking: mpsc::UnboundedSender<Asking>,
}

/// What a call that is under way asks of the run's driver.
pub enum Asking {
    Knock(Knock),
    /// From the guest with this intent. The number is the guest's own. If there is no response, `answer` is dropped.
    Petition {
        intent: Seq,
        number: u64,
        petition: Petition,
        answer: oneshot::Sender<Response>,
    },
}

/// A command asks for a connection. It gets a ticket for that, or `answer` is dropped.
pub struct Knock {
    pub intent: Seq,
    pub address: Address,
    pub answer: oneshot::Sender<Ticket>,
}

impl Desk {
    pub fn new(asking: mpsc::UnboundedSender<Asking>) -> Self {
        Self { workspace: Mutex::default(), held_calls: Mutex::default(), asking }
    }
}

pub(crate) fn lock<T>(shared: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
