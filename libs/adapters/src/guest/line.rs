//! A guest's line to the run's driver, which also knows when the guest last did anything.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use remit_domain::Seq;
use remit_kernel::{Petition, Response};
use tokio::sync::{mpsc, oneshot, watch};

use crate::{Asking, Desk};

#[derive(Clone)]
pub(crate) struct Line {
    intent: Seq,
    driver: mpsc::UnboundedSender<Asking>,
    numbers: Arc<AtomicU64>,
    /// How many petitions wait for a response. It is set at each sign of life.
    waiting: watch::Sender<usize>,
}

impl Line {
    pub(crate) fn new(intent: Seq, desk: &Desk) -> Self {
        Self { intent, driver: desk.asking.clone(), numbers: Arc::default(), waiting: watch::Sender::new(0) }
    }

    /// `None` if the run has moved on. Dropping the future takes back a call that has not begun.
    pub(super) async fn ask(&self, petition: Petition) -> Option<Response> {
        let (number, response) = self.send(petition);
        self.waiting.send_modify(|waiting| *waiting += 1);
        let mut wait = Wait { line: self, unanswered: Some(number) };
        let response = response.await.ok();
        wait.unanswered = None;
        response
    }

    pub(super) fn tell(&self, petition: Petition) {
        drop(self.send(petition));
    }

    fn send(&self, petition: Petition) -> (u64, oneshot::Receiver<Response>) {
        let (number, (answer, response)) = (self.numbers.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        drop(self.driver.send(Asking::Petition { intent: self.intent, number, petition, answer }));
        (number, response)
    }

    pub(super) fn stir(&self) {
        self.waiting.send_modify(|_| {});
    }

    /// Returns when the guest has been silent for that long, with nothing to wait for.
    pub(super) async fn falls_silent(&self, idle: Duration) {
        let mut waiting = self.waiting.subscribe();
        while tokio::time::timeout(idle, waiting.changed()).await.is_ok() || *waiting.borrow() > 0 {}
    }
}

struct Wait<'a> {
    line: &'a Line,
    unanswered: Option<u64>,
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.line.waiting.send_modify(|waiting| *waiting -= 1);
        self.unanswered.inspect(|number| self.line.tell(Petition::Withdrawal(*number)));
    }
}
