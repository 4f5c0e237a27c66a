//! Model providers. A dialect writes a request and reads its events; the rest is the same for all of them.

mod anthropic;
mod chat;
mod embeddings;
mod escaped;
mod pictures;
mod replay;
mod reply;
mod responses;
mod transport;
mod trouble;

use remit_domain::{ModelApi, ModelFault, ModelReport};
use remit_kernel::ModelAct;
use remit_platform::egress::Egress;
use remit_store::Ticket;
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::pictures::Pictures;
use self::{reply::Reader, trouble::Trouble};
use crate::{backoff, credential::Auth};

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    Borrowed(chat::Body<'a>),
    Built(Value),
}

/// One attempt. After a failure that is worth another, it pauses before it reports.
pub(crate) async fn ask(
    egress: &Egress,
    ticket: &Ticket,
    (act, pictures): (&ModelAct, &Pictures),
    auth: &Auth,
    on_text: impl FnMut(&str),
) -> ModelReport {
    let trouble = match attempt(egress, ticket, (act, pictures), auth, on_text).await {
        Ok(report) => return report,
        Err(trouble) => trouble,
    };
    if trouble.fault == ModelFault::Transient && ticket.act().is_repeatable() {
        tokio::time::sleep(trouble.pause.unwrap_or_else(|| backoff::after(act.attempt))).await;
    }
    let cause = trouble.message(&act.model, &auth.mask).into();
    ModelReport::Failed { cause, fault: trouble.fault, begun: trouble.begun }
}

async fn attempt(
    egress: &Egress,
    ticket: &Ticket,
    (act, pictures): (&ModelAct, &Pictures),
    auth: &Auth,
    mut on_text: impl FnMut(&str),
) -> Result<ModelReport, Trouble> {
    let (body, mut reader) = dialect(act, pictures)?;
    let mut mask = auth.mask.prose();
    let mut show = |piece: &str| on_text(&mask.piece(piece));
    let exchange = async {
        let response = transport::send(egress, ticket, &act.model, auth, body).await?;
        transport::read(response, &act.model, reader.as_mut(), &mut show).await
    };
    let ended = transport::in_time(&act.model, exchange).await;
    // Only the provider's word makes a reply whole. A stream that closes cleanly does not.
    let cut_short = || ended.err().unwrap_or_else(|| Trouble::passing("its reply ended before it was finished"));
    reader.finish().ok_or_else(cut_short)?.report(&act.prompt, &auth.mask)
}

fn dialect<'a>(act: &'a ModelAct, pictures: &Pictures) -> Result<(Body<'a>, Box<dyn Reader>), Trouble> {
    Ok(match act.model.api {
        ModelApi::OpenAiChat => (Body::Borrowed(chat::body(act, pictures)), Box::<chat::Chunks>::default()),
        ModelApi::OpenAiResponses => (Body::Built(responses::body(act, pictures)), Box::<responses::Events>::default()),
        ModelApi::Anthropic => (Body::Built(anthropic::body(act, pictures)), Box::<anthropic::Events>::default()),
        ModelApi::OpenAiEmbeddings => return Err(Trouble::lasting("it makes embeddings, and no replies").unbegun()),
    })
}
