//! One POST. rmcp's own hides the status behind an error in the body, and only the status tells a gateway's timeout
//! from a server's refusal.

use std::sync::atomic::Ordering::SeqCst;

use reqwest::{
    Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use rmcp::{
    ErrorData,
    model::{ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage},
    transport::streamable_http_client::StreamableHttpPostResponse as Answer,
};
use serde_json::Value;

use super::{Failure, Headers, Http, SESSION_ID, broken, events};
use crate::Error;

impl Http {
    pub(super) async fn post(
        &self,
        url: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Answer, Failure> {
        let mut request = self.client.post(url).headers(headers.into_iter().collect()).json(message);
        request = request.header(ACCEPT, "application/json, text/event-stream");
        if let Some(session) = session {
            request = request.header(SESSION_ID, session);
        }
        let handshake = self.note_handshake(message);
        let answer = match request.send().await {
            Ok(response) if response.status() == StatusCode::NOT_FOUND && session.is_some() => {
                return Err(Failure::SessionExpired);
            }
            Ok(response) if response.status().is_success() => self.read(response, message).await,
            Ok(response) => self.read_refusal(response, message, session.is_some()).await,
            Err(error) => Err(broken(error)),
        };
        // rmcp gives the failure of a new session's handshake to the call that waits for it.
        answer.map_err(|error| Failure::Client(if handshake { error.before_the_call() } else { error }))
    }

    /// Whether the message is part of a handshake. Any handshake after the first may bring other tools.
    fn note_handshake(&self, message: &ClientJsonRpcMessage) -> bool {
        match message {
            JsonRpcMessage::Request(sent) if matches!(sent.request, ClientRequest::InitializeRequest(_)) => {
                if self.had_session.swap(true, SeqCst) {
                    self.signals.changes.fetch_add(1, SeqCst);
                }
                true
            }
            JsonRpcMessage::Notification(sent) => {
                matches!(sent.notification, ClientNotification::InitializedNotification(_))
            }
            _ => false,
        }
    }

    async fn read(&self, response: Response, message: &ClientJsonRpcMessage) -> Result<Answer, Error> {
        let JsonRpcMessage::Request(request) = message else { return Ok(Answer::Accepted) };
        if response.status() == StatusCode::ACCEPTED {
            return Ok(Answer::Accepted);
        }
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        let session = header(SESSION_ID).map(str::to_owned);
        let media_type = header(CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
        if media_type.starts_with("text/event-stream") {
            return Ok(Answer::Sse(events::read(response, request.id.clone(), self.most), session));
        }
        match serde_json::from_slice(&self.body(response).await?) {
            Ok(JsonRpcMessage::Error(answer)) => Ok(error_answer(answer.error, &request.id)),
            Ok(answer @ JsonRpcMessage::Response(_)) => Ok(Answer::Json(answer, session)),
            _ => Err(Error::unreadable()),
        }
    }

    async fn read_refusal(
        &self,
        response: Response,
        message: &ClientJsonRpcMessage,
        in_session: bool,
    ) -> Result<Answer, Error> {
        let status = response.status();
        let answered = format!("the server answered {status}");
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Err(Error::Unauthorized(answered)),
            StatusCode::TOO_MANY_REQUESTS => return Err(Error::Unsent(answered)),
            _ if remit_domain::is_unanswered(status.as_u16()) => {
                return Err(Error::Lost(format!("the server's gateway answered {status}")));
            }
            _ => {}
        }
        let JsonRpcMessage::Request(request) = message else { return Err(Error::Refused(answered)) };
        let body: Value = serde_json::from_slice(&self.body(response).await.unwrap_or_default()).unwrap_or_default();
        let error = serde_json::from_value::<ErrorData>(body["error"].clone()).ok();
        // Many servers say 400 for a session that they have forgotten. That is not proof enough to send again.
        let about_session = error.as_ref().is_none_or(|error| error.message.to_lowercase().contains("session"));
        if status == StatusCode::BAD_REQUEST && in_session && about_session {
            self.signals.disowned.store(true, SeqCst);
        }
        match error {
            Some(error) => Ok(error_answer(error, &request.id)),
            // An error here makes rmcp try `initialize`.
            None if matches!(request.request, ClientRequest::DiscoverRequest(_)) => {
                Ok(error_answer(ErrorData::invalid_request(answered, None), &request.id))
            }
            None => Err(Error::Refused(answered)),
        }
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > self.most {
                return Err(Error::too_long(self.most));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

/// An error in a POST's body is about that POST, whatever id it bears. rmcp would leave the request waiting.
fn error_answer(error: ErrorData, id: &RequestId) -> Answer {
    Answer::Json(ServerJsonRpcMessage::error(error, Some(id.clone())), None)
}
