//! A call to a tool, which goes in steps: each ends in the outcome, or in a question for a person.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout},
};

use crate::{Client, Error, Object, Outcome, Question, client::Link, handler::Asked, request::Request, rounds::Round};

const IDEMPOTENCY_KEY: &str = "remit/idempotency-key";

#[derive(Debug)]
pub enum Step {
    Done(Outcome),
    Asks(Question, Resume),
}

/// How a call goes on once its question has an answer.
#[derive(Debug)]
pub enum Resume {
    /// Opaque text, which works on any later client of the same server. It holds the answers given so far.
    State(String),
    /// In the older revisions the call is still open on this connection.
    Open(OpenCall),
}

/// A call that waits for an answer. Dropping it cancels the question and the call.
pub struct OpenCall {
    reply: oneshot::Sender<Option<Object>>,
    call: Box<Running>,
}

impl fmt::Debug for OpenCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OpenCall").finish_non_exhaustive()
    }
}

struct Running {
    questions: mpsc::Receiver<Asked>,
    request: Request,
}

impl Running {
    async fn step(mut self: Box<Self>) -> Result<Step, Error> {
        loop {
            let Asked { question, reply } = tokio::select! {
                biased;
                result = self.request.result() => return Outcome::read(result?).map(Step::Done),
                Some(asked) = self.questions.recv() => asked,
            };
            // The server may have withdrawn it while it waited behind another.
            if !reply.is_closed() {
                return Ok(Step::Asks(question, Resume::Open(OpenCall { reply, call: self })));
            }
        }
    }
}

impl Client {
    /// Dropping the future cancels the call, and so does the timeout.
    pub async fn call(
        self: &Arc<Self>,
        name: &str,
        arguments: Object,
        idempotency_key: &str,
        timeout: Duration,
    ) -> Result<Step, Error> {
        let (params, deadline) = (params(name, arguments, idempotency_key), Deadline::after(timeout));
        if self.is_stateless() {
            return self.call_in_rounds(params, Round::default(), deadline).await;
        }
        let call = deadline.to_send(self.open(params)).await??;
        deadline.to_answer(call.step()).await
    }

    /// Goes on with a call that asked, with a timeout of its own. `None` declines the question.
    pub async fn answer(
        self: &Arc<Self>,
        name: &str,
        arguments: Object,
        idempotency_key: &str,
        resume: Resume,
        answer: Option<Object>,
        timeout: Duration,
    ) -> Result<Step, Error> {
        let deadline = Deadline::after(timeout);
        match resume {
            Resume::Open(OpenCall { reply, call }) => {
                // A server that has stopped waiting says so in the call's result.
                let _ = reply.send(answer);
                deadline.to_answer(call.step()).await
            }
            // An older server would ignore the state and run the call from its start.
            Resume::State(_) if !self.is_stateless() => {
                Err(Error::Unsent("the server no longer speaks the revision of MCP in which it asked".into()))
            }
            Resume::State(state) => {
                let round = Round::answered(&state, answer)?;
                self.call_in_rounds(params(name, arguments, idempotency_key), round, deadline).await
            }
        }
    }

    async fn open(self: &Arc<Self>, params: CallToolRequestParams) -> Result<Box<Running>, Error> {
        // Where a question does not show its call, a call runs alone, even while its question is open.
        let turn: Box<dyn Send + Sync> = if self.link == Link::Stream || self.signals.asks_blindly.load(SeqCst) {
            Box::new(self.turns.clone().write_owned().await)
        } else {
            Box::new(self.turns.clone().read_owned().await)
        };
        // Locked before sending, so that no question can arrive ahead of its call's entry.
        let mut calls = self.service.service().calls.lock().await;
        let request = self.send_call(params).await?.holding((self.clone(), turn));
        Ok(Box::new(Running { questions: calls.add(request.id.clone()), request }))
    }

    pub(crate) async fn send_call(&self, params: CallToolRequestParams) -> Result<Request, Error> {
        Request::send(self, ClientRequest::CallToolRequest(CallToolRequest::new(params))).await
    }
}

fn params(name: &str, arguments: Object, idempotency_key: &str) -> CallToolRequestParams {
    let mut params = CallToolRequestParams::new(name.to_owned());
    params.arguments = Some(arguments);
    params.meta = Some(Object::from_iter([(IDEMPOTENCY_KEY.into(), idempotency_key.into())]).into());
    params
}

/// One timeout for a step. What it means to run out depends on whether the call has been sent.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    start: Instant,
    length: Duration,
}

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self { start: Instant::now(), length }
    }

    pub async fn to_send<T>(self, work: impl Future<Output = T>) -> Result<T, Error> {
        let late = |_| Error::Unsent(format!("the server was not free for the call within {:?}", self.length));
        timeout(self.left(), work).await.map_err(late)
    }

    pub async fn to_answer<T>(self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let late = |_| Error::Lost(format!("the server did not answer within {:?}", self.length));
        timeout(self.left(), work).await.map_err(late)?
    }

    fn left(self) -> Duration {
        self.length.saturating_sub(self.start.elapsed())
    }
}
