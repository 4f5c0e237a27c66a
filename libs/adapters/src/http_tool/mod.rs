//! A tool that is one HTTP request.

pub(crate) mod read;
mod request;

use remit_domain::{HttpTool, Retry, ToolReport};
use remit_kernel::{Sending, ToolAct};
use remit_platform::{
    callback::{self, Callback},
    egress::{Connection, root_cause},
    mask::Mask,
};
use remit_store::{Ticket, Toolkit};
use reqwest::{RequestBuilder, Response, StatusCode};
use tokio::time::sleep;

use crate::{Adapters, backoff};

/// A connection that fails has carried nothing, so even a `never` tool may be dialled again.
const DIALS: u32 = 3;

impl Adapters {
    pub(crate) async fn send_http(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        http: &HttpTool,
        toolkit: &Toolkit,
    ) -> ToolReport {
        let (Ok(report) | Err(report)) = self.exchange(ticket, act, http, toolkit).await;
        let is_settled = match report.plain() {
            ToolReport::Lost(_) => false,
            ToolReport::Failed(_) | ToolReport::Unreached(_) => act.attempt == 1,
            _ => true,
        };
        if !is_settled && (ticket.act().is_repeatable() || http.probe.is_some()) {
            sleep(backoff::after(act.attempt)).await;
        }
        report
    }

    async fn exchange(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        http: &HttpTool,
        toolkit: &Toolkit,
    ) -> Result<ToolReport, ToolReport> {
        let probe = http.probe.as_ref().filter(|_| matches!(act.sending, Sending::Probe));
        let draft = match probe {
            Some(url) => request::probe(url, act),
            None => request::call(http, &act.arguments)
                .map_err(|cause| ToolReport::Failed(format!("Nothing was sent: {cause}.").into()))?,
        };
        let auth = self
            .credentials
            .open(ticket.tenant(), toolkit, act.tool.credential.as_ref(), &draft.url, &act.holders)
            .await;
        let mut auth = auth.map_err(|cause| ToolReport::Unreached(cause.into()))?;
        let connection = if act.retry == Retry::Never { Connection::Fresh } else { Connection::Pooled };
        let request = self.egress.request(draft.method.clone(), draft.url.clone(), connection).map_err(unreached)?;
        let mut request = auth.add_to(draft.fill(request)).header("Idempotency-Key", &act.idempotency_key);
        let may_call_back = http.callback && probe.is_none();
        if may_call_back {
            let callback = Callback {
                tenant: ticket.tenant(),
                session: ticket.session(),
                call: act.call,
                mask: auth.mask.clone(),
            };
            let token = callback.token(&self.vault).map_err(unreached)?;
            request = request.header("Remit-Callback-Token", &token);
            auth.mask = Mask::of(auth.mask.secrets().iter().cloned().chain([token]));
        }
        let response = send(request, ticket, act).await.map_err(|report| auth.mark(report))?;
        Ok(auth.mark(match response.status() {
            StatusCode::ACCEPTED if may_call_back => {
                ToolReport::Pending(Some(callback::TASK.into()), act.tool.timeout_seconds)
            }
            _ if probe.is_some() => read::finding(response, act, &auth).await,
            _ => read::answer(response, act, &auth).await,
        }))
    }
}

async fn send(request: RequestBuilder, ticket: &Ticket, act: &ToolAct) -> Result<Response, ToolReport> {
    let (timeout, mut dial) = (act.tool.timeout_seconds, 1);
    loop {
        let request = request.try_clone().ok_or_else(|| unreached("its request cannot be written"))?;
        ticket.still_valid().await;
        match request.timeout(timeout.duration()).send().await {
            Ok(response) => return Ok(response),
            Err(error) if error.is_connect() && dial < DIALS => sleep(backoff::after(dial)).await,
            Err(error) if error.is_connect() => return Err(unreached(root_cause(error))),
            Err(error) if error.is_timeout() => {
                return Err(ToolReport::Lost(format!("The tool did not answer within {timeout}.").into()));
            }
            Err(error) => {
                return Err(ToolReport::Lost(
                    format!("The connection to the tool broke: {}.", root_cause(error)).into(),
                ));
            }
        }
        dial += 1;
    }
}

fn unreached(cause: impl std::fmt::Display) -> ToolReport {
    ToolReport::Unreached(format!("The tool could not be reached: {cause}.").into())
}
