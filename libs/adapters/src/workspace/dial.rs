//! The far side of a sandbox's proxy. Each connection needs a ticket of its own.

use std::pin::Pin;

use remit_domain::{Address, Seq};
use remit_kernel::Act;
use remit_platform::egress::Egress;
use remit_sandbox::Dial;
use tokio::{
    net::TcpStream,
    sync::{mpsc, oneshot},
};

use crate::{Asking, Knock};

pub(super) struct Gated {
    pub(super) intent: Seq,
    pub(super) knocks: mpsc::UnboundedSender<Asking>,
    pub(super) egress: Egress,
    pub(super) public: Egress,
}

impl Dial for Gated {
    fn dial(&self, host: String, port: u16) -> Pin<Box<dyn Future<Output = Result<TcpStream, String>> + Send + '_>> {
        Box::pin(async move {
            let (address, (answer, ticket)) =
                (Address::new(&host, port).ok_or("that is not a host's name")?, oneshot::channel());
            drop(self.knocks.send(Asking::Knock(Knock { intent: self.intent, address, answer })));
            let ticket =
                ticket.await.map_err(|_| "it is not among the scope's `hosts`, or the command is no longer allowed")?;
            let Act::Connect(act) = ticket.act() else { return Err("its ticket is for something else".into()) };
            ticket.still_valid().await;
            let egress = if act.may_be_private { &self.egress } else { &self.public };
            egress.connect(&act.address).await.map_err(|error| error.to_string())
        })
    }
}
