//! A remote agent, over A2A. A ticket begins its task; an errand follows that task, or cancels it.

use std::time::Duration;

use remit_a2a::{
    Message, Part, Version,
    remote::{self, Standing},
};
use remit_domain::{Outcome, PrincipalId, RunId, TenantId, Text, ToolReport, ToolSpec, limits};
use remit_kernel::ToolAct;
use remit_platform::{
    delegation,
    egress::{Connection, read_some, root_cause},
};
use remit_store::{Delegator, Errand, Ticket, Toolkit};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use crate::{Adapters, backoff, credential::Auth};

/// For a card, and for a look at a task. Both together fit in the time for which an errand is claimed.
const PATIENCE: Duration = Duration::from_secs(7);
const ANSWER_BYTES: usize = 16 * limits::RESULT_BYTES;
const TASK_NOT_FOUND: i64 = -32001;

/// A remote agent, as one run reaches it.
struct Line {
    url: Url,
    version: Version,
    auth: Auth,
    delegator: Delegator,
}

enum Trouble {
    Unreached(String),
    /// The request may have been acted on.
    Lost(String),
    /// With the JSON-RPC code, if there is one.
    Refused(Option<i64>, String),
}

impl Adapters {
    pub(crate) async fn delegate(&self, ticket: &Ticket, act: &ToolAct, toolkit: &Toolkit) -> ToolReport {
        let report = match self.begin(ticket, act, toolkit).await {
            Ok(report) => report,
            Err(Trouble::Unreached(cause)) => {
                ToolReport::Unreached(format!("The remote agent was not called: {cause}.").into())
            }
            Err(Trouble::Lost(cause)) => ToolReport::Lost(format!("The remote agent gave no answer: {cause}.").into()),
            Err(Trouble::Refused(_, cause)) => ToolReport::Failed(format!("The remote agent refused: {cause}").into()),
        };
        if ticket.act().is_repeatable() && matches!(report, ToolReport::Lost(_)) {
            tokio::time::sleep(backoff::after(act.attempt)).await;
        }
        report
    }

    async fn begin(&self, ticket: &Ticket, act: &ToolAct, toolkit: &Toolkit) -> Result<ToolReport, Trouble> {
        let line = self.dial(ticket.tenant(), ticket.run(), &act.tool, toolkit).await?;
        let mut arguments = act.arguments.clone();
        let task = arguments
            .get("task")
            .and_then(Value::as_str)
            .filter(|_| arguments.contains_key("message"))
            .map(str::to_owned);
        if let Some(task) = &task {
            arguments.remove("task");
            if !task.is_empty()
                && !self.may_go_on(ticket.tenant(), &line.delegator, act, task).await.unwrap_or_default()
            {
                return Err(unreached("`task` is not one that it has asked you about in this conversation"));
            }
        }
        let part = match arguments.get("message") {
            Some(Value::String(text)) if arguments.len() == 1 => Part::Text(text.clone()),
            _ => Part::Data(arguments.into()),
        };
        let task = task.filter(|task| !task.is_empty());
        let message =
            Message { id: act.idempotency_key.clone(), context: None, task, is_agents: false, parts: vec![part] };
        let request = self.request(&line, Connection::Fresh, &remote::send(line.version, &message))?;
        ticket.still_valid().await;
        let result = line.result(request.timeout(act.tool.timeout_seconds.duration())).await?;
        Ok(match remote::read(&result).map_err(|error| Trouble::Lost(error.0))? {
            (_, Standing::Done(text)) => ToolReport::Succeeded(line.shown(&text)),
            (_, Standing::Failed(text)) => ToolReport::Failed(line.shown(&text)),
            (task, Standing::Busy | Standing::Asks(_)) => {
                ToolReport::Pending(task.map(Into::into), act.tool.timeout_seconds)
            }
        })
    }

    /// A task remembers what it has been sent, so only a call that carries that label may hear from it again.
    async fn may_go_on(
        &self,
        tenant: TenantId,
        now: &Delegator,
        act: &ToolAct,
        task: &str,
    ) -> remit_store::Result<bool> {
        let mut tx = self.store.begin(tenant).await?;
        let Some(earlier) = tx.errand_of_task(now.session, task).await? else { return Ok(false) };
        let is_same = earlier.tool.name == act.tool.name && tx.delegator(earlier.pending.run).await?.actor == now.actor;
        Ok(is_same && act.label.includes(&earlier.pending.provenance.label))
    }

    /// The call's result once the task has one. An errand that is not open cancels its task instead. An error may pass.
    pub async fn follow(
        &self,
        errand: &Errand,
        tool: &ToolSpec,
        toolkit: &Toolkit,
    ) -> Result<Option<(Outcome, Text)>, String> {
        let task = errand.task.as_deref().unwrap_or_default();
        let look = async {
            let line = self.dial(errand.tenant, errand.pending.run, tool, toolkit).await?;
            let call = if errand.is_open { remote::get } else { remote::cancel };
            let result = line
                .result(self.request(&line, Connection::Pooled, &call(line.version, task))?.timeout(PATIENCE))
                .await?;
            Ok(match remote::read(&result).map_err(|error| Trouble::Lost(error.0))?.1 {
                Standing::Busy => None,
                Standing::Done(text) => Some((Outcome::Ok, line.shown(&text))),
                Standing::Failed(text) => Some((Outcome::Error, line.shown(&text))),
                Standing::Asks(text) => Some((
                    Outcome::Ok,
                    line.shown(&format!("[It needs input. To give it, call again with `task` set to {task}]\n{text}")),
                )),
            })
        };
        look.await.or_else(|trouble| match trouble {
            Trouble::Refused(Some(code), _) if code == TASK_NOT_FOUND || !errand.is_open => Ok(Some((
                Outcome::Unknown,
                "The remote agent no longer has the task. It may or may not have taken effect; do not repeat it."
                    .into(),
            ))),
            // Its words may hold content, and this goes to a log.
            Trouble::Refused(code, _) => Err(format!("it refused, with the code {}", code.unwrap_or_default())),
            Trouble::Unreached(cause) | Trouble::Lost(cause) => Err(cause),
        })
    }

    /// A card cannot send the call, or its credential, to another server than the one that an admin has named.
    async fn dial(&self, tenant: TenantId, run: RunId, tool: &ToolSpec, toolkit: &Toolkit) -> Result<Line, Trouble> {
        let place = tool.a2a.as_ref().ok_or_else(|| unreached("it has no card"))?.card.url();
        let (access, delegator) =
            async { Ok((self.store.access(tenant).await?, self.store.begin(tenant).await?.delegator(run).await?)) }
                .await
                .map_err(|_: remit_store::Error| unreached("Postgres did not answer"))?;
        let (home, directory) = (&access.people.tenant_name, &access.people.directory);
        let abroad = |id: PrincipalId| directory.name_of(id).map(|name| format!("{}:{home}/{}", name.kind, name.alias));
        let mut chain = vec![format!("agent:{home}/{}", delegator.agent)];
        chain.extend(if delegator.chain.is_empty() {
            Vec::from_iter(delegator.actor.via.and_then(abroad))
        } else {
            delegator.chain.clone()
        });
        if chain.len() > limits::DELEGATION_DEPTH {
            return Err(unreached(format!(
                "a task may pass through {} apps and agents, and this one has",
                limits::DELEGATION_DEPTH
            )));
        }

        let request = self.egress.get(place.clone()).map_err(unreached)?.header("A2A-Version", Version::V1.name());
        let response = request.timeout(PATIENCE).send().await.and_then(reqwest::Response::error_for_status);
        let mut response =
            response.map_err(|error| unreached(format!("its card cannot be fetched: {}", root_cause(error))))?;
        let card: Value = serde_json::from_slice(&read_some(&mut response, ANSWER_BYTES).await.0).unwrap_or_default();
        let (version, url) = remote::interface(&card)
            .ok_or_else(|| unreached("its card offers no JSON-RPC interface of A2A 1.0 or 0.3"))?;
        let url = place.join(url).ok().filter(|url| url.origin() == place.origin());
        let url = url.ok_or_else(|| unreached("its card names another server than the card's own"))?;

        let auth = match &tool.credential {
            Some(name) => self.credentials.open(tenant, toolkit, Some(name), &url, &[]).await.map_err(unreached)?,
            None => {
                let id = delegator.actor.principal;
                let (kind, name) = directory
                    .name_of(id)
                    .map(|name| name.kind)
                    .zip(abroad(id))
                    .ok_or_else(|| unreached("the requester is unknown"))?;
                let subject = [format!("{kind}:{home}/{id}"), name];
                // A card could name a neighbour's URL, to be handed a token for that. It cannot choose its own address.
                let token =
                    delegation::token(&self.vault, tenant, &delegator.sealed_key, place.as_str(), &subject, &chain);
                Auth::bearer(&token.map_err(unreached)?)
            }
        };
        Ok(Line { url, version, auth, delegator })
    }

    fn request(&self, line: &Line, connection: Connection, call: &Value) -> Result<RequestBuilder, Trouble> {
        let request = self.egress.post(line.url.clone(), connection).map_err(unreached)?;
        Ok(line.auth.add_to(request).header("A2A-Version", line.version.name()).json(call))
    }
}

impl Line {
    async fn result(&self, request: RequestBuilder) -> Result<Value, Trouble> {
        let failed = |error: reqwest::Error| {
            if error.is_connect() { unreached(root_cause(error)) } else { Trouble::Lost(root_cause(error)) }
        };
        let mut response = request.send().await.map_err(failed)?;
        let (status, (body, _)) = (response.status(), read_some(&mut response, ANSWER_BYTES).await);
        let mut answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let (code, said) = (answer["error"]["code"].as_i64(), answer["error"]["message"].as_str().unwrap_or_default());
        // An internal error says nothing of what was done.
        if status.is_client_error()
            || status.is_redirection()
            || (status == StatusCode::OK && code.is_some_and(|code| code != -32603))
        {
            let cause = if said.is_empty() { format!("it answered {status}.") } else { self.shown(said).to_string() };
            return Err(Trouble::Refused(code.filter(|_| status == StatusCode::OK), cause));
        }
        answer
            .get_mut("result")
            .map(Value::take)
            .ok_or_else(|| Trouble::Lost(format!("it answered {status}, with no result that can be read")))
    }

    fn shown(&self, text: &str) -> Text {
        let (text, cut) = self.auth.mask.and_cut(&delegation::mask(text), false, limits::RESULT_BYTES);
        if cut { format!("{text}\n[Cut after {} bytes. Ask for less.]", limits::RESULT_BYTES) } else { text }.into()
    }
}

fn unreached(cause: impl ToString) -> Trouble {
    Trouble::Unreached(cause.to_string())
}
