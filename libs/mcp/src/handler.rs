//! What a server sends unasked: notices, and in the older revisions its questions, each of which goes to its own call.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        ClientCapabilities, ClientConfig, ClientResult, CustomResult, ElicitationCapability, ErrorCode,
        FormElicitationCapability, Implementation, ProtocolVersion, RequestId, ServerNotification, ServerRequest,
    },
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::{Object, Question, form};

/// What the handler and the transport learn for the client.
#[derive(Default)]
pub(crate) struct Signals {
    /// Counts the times that the tools may have changed.
    pub changes: AtomicU64,
    /// The server no longer knows the session, and did not say so with a 404.
    pub disowned: AtomicBool,
    /// The server has asked a question without showing which call it belongs to.
    pub asks_blindly: AtomicBool,
}

pub(crate) struct Asked {
    pub question: Question,
    pub reply: oneshot::Sender<Option<Object>>,
}

/// The calls that are running. A call has ended when its receiver is gone.
#[derive(Default)]
pub(crate) struct Calls(HashMap<RequestId, mpsc::Sender<Asked>>);

impl Calls {
    /// Questions that one call may have waiting.
    const WAITING: usize = 16;

    pub fn add(&mut self, id: RequestId) -> mpsc::Receiver<Asked> {
        let (sender, receiver) = mpsc::channel(Self::WAITING);
        self.running().insert(id, sender);
        receiver
    }

    fn running(&mut self) -> &mut HashMap<RequestId, mpsc::Sender<Asked>> {
        self.0.retain(|_, call| !call.is_closed());
        &mut self.0
    }
}

pub(crate) struct Handler {
    pub calls: Mutex<Calls>,
    signals: Arc<Signals>,
}

impl Handler {
    pub fn new(signals: Arc<Signals>) -> Self {
        Self { calls: Mutex::default(), signals }
    }

    async fn ask(&self, question: Question, context: &RequestContext<RoleClient>) -> Value {
        let Some(call) = self.call_of(context.extensions.get()).await else { return form::reply(None) };
        let (reply, answer) = oneshot::channel();
        // A question that cannot be queued is dropped here, and so cancelled below.
        drop(call.try_send(Asked { question, reply }));
        match context.ct.run_until_cancelled(answer).await {
            Some(Ok(answer)) => form::reply(answer),
            _ => json!({"action": "cancel"}),
        }
    }

    /// Only the HTTP stream that a question comes on shows its call. Without that, it has to be the only one running.
    async fn call_of(&self, origin: Option<&InboundStreamOrigin>) -> Option<mpsc::Sender<Asked>> {
        let mut calls = self.calls.lock().await;
        let running = calls.running();
        if let Some(InboundStreamOrigin::OutboundRequest(id)) = origin {
            return running.get(id).cloned();
        }
        self.signals.asks_blindly.fetch_or(!running.is_empty(), SeqCst);
        running.values().next().filter(|_| running.len() == 1).cloned()
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request.method() {
            "ping" => Ok(ClientResult::empty(())),
            form::METHOD => {
                let question = Question::from_request(&json!(request))
                    .ok_or_else(|| ErrorData::invalid_params("Only forms are supported", None))?;
                Ok(ClientResult::CustomResult(CustomResult::new(self.ask(question, &context).await)))
            }
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        if matches!(notification, ServerNotification::ToolListChangedNotification(_)) {
            self.signals.changes.fetch_add(1, SeqCst);
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation = Some(ElicitationCapability::new().with_form(FormElicitationCapability::new()));
        let mut config = ClientConfig::new(capabilities, Implementation::new("remit", env!("CARGO_PKG_VERSION")));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }
}
