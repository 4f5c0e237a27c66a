//! A request that has been sent, and is cancelled if nobody waits for its answer.

use std::time::Duration;

use rmcp::{
    RoleClient, ServiceError,
    model::{ClientRequest, RequestId},
    service::{PeerRequestOptions, RequestHandle},
};
use serde_json::Value;
use tokio::{runtime::Handle, time::timeout};

use crate::{Client, Error, error};

/// How long a cancellation may keep the connection, or a turn on it.
const CANCELLING: Duration = Duration::from_secs(5);

pub(crate) struct Request {
    pub id: RequestId,
    unanswered: Option<RequestHandle<RoleClient>>,
    runtime: Handle,
    held: Option<Box<dyn Send + Sync>>,
}

impl Request {
    pub async fn send(client: &Client, request: ClientRequest) -> Result<Self, Error> {
        let sent = client.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let handle = sent.map_err(|_| Error::Unsent("the connection to the server is closed".into()))?;
        Ok(Self { id: handle.id.clone(), unanswered: Some(handle), runtime: client.runtime.clone(), held: None })
    }

    /// Keeps `held` for as long as the request, and until its cancellation has gone out.
    pub fn holding(mut self, held: impl Send + Sync + 'static) -> Self {
        self.held = Some(Box::new(held));
        self
    }

    /// The result as plain JSON, since rmcp's types fail a whole result for one part that they do not know.
    /// Nothing is lost if this future is dropped.
    pub async fn result(&mut self) -> Result<Value, Error> {
        let answer = match &mut self.unanswered {
            Some(handle) => (&mut handle.rx).await.ok(),
            None => None,
        };
        self.unanswered = None;
        let result = answer.unwrap_or(Err(ServiceError::TransportClosed)).map_err(error::of_request)?;
        serde_json::to_value(result).map_err(|_| Error::unreadable())
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let Some(handle) = self.unanswered.take() else { return };
        let held = self.held.take();
        self.runtime.spawn(async move {
            let _ = timeout(CANCELLING, handle.cancel(None)).await;
            drop(held);
        });
    }
}
