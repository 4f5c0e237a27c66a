//! A2A: version 1.0 over JSON-RPC and HTTP+JSON, and 0.3 over JSON-RPC. A context is a session, and a task is a run.
//!
//! Both bindings turn a request into an [`Operation`] and its parameters, and give that to a [`Desk`].

mod card;
mod error;
mod push;
mod rest;
mod rpc;
mod send;
mod stream;
mod tasks;

use actix_web::{HttpRequest, HttpResponse, web::Data};
use futures_util::TryStreamExt;
use remit_a2a::Version;
use remit_domain::{AgentSpec, Invalid};
use remit_store::TenantTx;
use serde_json::Value;

pub(crate) use self::{card::*, error::refusal, rest::*, rpc::*};
use crate::{
    Api,
    auth::Caller,
    http::{EVENT_STREAM, Problem, Result, STILL_HERE, data_event, streamed},
    sessions::find_agent,
};

#[derive(Clone, Copy)]
enum Operation {
    Send,
    SendAndStream,
    Get,
    List,
    Cancel,
    Subscribe,
    CreatePush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
}

enum Answer {
    One(Value),
    /// `None` only keeps the connection alive.
    Many(futures_util::stream::LocalBoxStream<'static, Result<Option<Value>>>),
}

/// One agent, as one caller has reached it.
struct Desk {
    api: Data<Api>,
    caller: Caller,
    agent: AgentSpec,
    version: Version,
    /// Where it was reached.
    url: String,
}

impl Desk {
    /// Another tenant's agent, and one that has not opted in, look the same as none.
    async fn open(api: Data<Api>, caller: Caller, version: Version, request: &HttpRequest) -> Result<(Self, TenantTx)> {
        let [tenant, name] = ["tenant", "agent"].map(|key| request.match_info().get(key).unwrap_or_default());
        let name =
            name.parse().ok().filter(|_| tenant == caller.access.people.tenant_name).ok_or_else(error::no_agent)?;
        let mut tx = api.store.begin(caller.tenant()).await?;
        let agent = match find_agent(&mut tx, &caller, &name).await {
            Err(problem) if problem.is_the_callers() => None,
            found => Some(found?).filter(|agent| agent.a2a),
        };
        Ok((Self { agent: agent.ok_or_else(error::no_agent)?, api, caller, version, url: address(request) }, tx))
    }

    async fn perform(self, mut tx: TenantTx, operation: Operation, params: &Value) -> Result<Answer> {
        Ok(Answer::One(match operation {
            Operation::Send => self.send(tx, params).await?,
            Operation::SendAndStream => return self.send_and_stream(tx, params).await.map(Answer::Many),
            Operation::Subscribe => return self.subscribe(tx, params).await.map(Answer::Many),
            Operation::Get => self.get(&mut tx, params).await?,
            Operation::List => self.list(&mut tx, params).await?,
            Operation::Cancel => self.cancel(tx, params).await?,
            Operation::CreatePush => self.create_push(tx, params).await?,
            Operation::GetPush => self.get_push(&mut tx, params).await?,
            Operation::ListPush => self.list_push(&mut tx, params).await?,
            Operation::DeletePush => self.delete_push(tx, params).await?,
            Operation::ExtendedCard => self.extended_card(&mut tx).await?,
        }))
    }
}

impl Answer {
    fn respond(self, wrap: impl Fn(Value) -> Value + 'static) -> HttpResponse {
        match self {
            Self::One(value) => HttpResponse::Ok().json(wrap(value)),
            Self::Many(events) => {
                let events =
                    events.map_ok(move |event| event.map_or(STILL_HERE.into(), |event| data_event(&wrap(event))));
                streamed(HttpResponse::Ok(), EVENT_STREAM, events)
            }
        }
    }
}

/// What the request says, in its header or its query. An empty one says nothing.
fn stated_version(request: &HttpRequest) -> Result<Option<Version>> {
    let header = request.headers().get("a2a-version").map(|value| String::from_utf8_lossy(value.as_bytes()));
    let query = || {
        url::form_urlencoded::parse(request.query_string().as_bytes())
            .find(|(key, _)| key.eq_ignore_ascii_case("a2a-version"))
    };
    let stated = header.or_else(|| Some(query()?.1)).filter(|text| !text.trim().is_empty());
    stated
        .map(|text| {
            Version::named(&text).ok_or_else(|| error::version("Send `A2A-Version: 1.0`, or for JSON-RPC, 0.3."))
        })
        .transpose()
}

fn address(request: &HttpRequest) -> String {
    let (reached, [tenant, agent]) =
        (request.connection_info(), ["tenant", "agent"].map(|key| request.match_info().get(key).unwrap_or_default()));
    format!("{}://{}/a2a/{tenant}/{agent}", reached.scheme(), reached.host())
}

fn invalid(Invalid(rule): Invalid) -> Problem {
    Problem::invalid("invalid_body", format!("The parameters are refused: {rule}."))
}

fn text<'a>(params: &'a Value, name: &str) -> Result<Option<&'a str>> {
    remit_a2a::text_field(params, name).map_err(invalid)
}

fn required<'a>(params: &'a Value, name: &str) -> Result<&'a str> {
    text(params, name)?.ok_or_else(|| invalid(Invalid(format!("`{name}` is missing"))))
}

/// In a query string, and in protobuf's JSON, it may be a string.
fn count(params: &Value, name: &str) -> Result<Option<usize>> {
    let given = Some(remit_a2a::field(params, name)).filter(|given| !given.is_null());
    let read =
        |given: &Value| given.as_u64().or_else(|| given.as_str()?.parse().ok()).and_then(|count| count.try_into().ok());
    given
        .map(|given| {
            read(given).ok_or_else(|| invalid(Invalid(format!("`{name}` must be a whole number, and not negative"))))
        })
        .transpose()
}
