//! The one exception to the recheck rule: an investigator reads a record's content, for a reason, on the record.

use actix_web::{HttpResponse, http::StatusCode, web::Data};
use base64::{Engine, prelude::BASE64_STANDARD};
use remit_domain::{About, Action, Content, Label, Text, hex};
use remit_report::Event;
use remit_wire::{
    Message, Wire,
    proto::{AuditProve, AuditRecord, audit_prove::What},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Api,
    auth::Investigator,
    http::{Json, Problem, Result, reason},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reveal {
    /// Of the record in the log.
    index: u64,
    reason: String,
}

#[derive(Serialize, ToSchema)]
struct Revealed {
    event: Event,
    #[schema(value_type = String)]
    text: Text,
    calls: Vec<RevealedCall>,
    /// In hex. The event's `payload_hash` is SHA-256 of this and then the payload.
    salt: String,
    /// A `remit.v1.Payload`, in Base64.
    payload: String,
}

#[derive(Serialize, ToSchema)]
struct RevealedCall {
    tool: String,
    arguments: String,
}

/// Show the content that a record has the hash of, once it is found to match. For auditors who are investigators.
#[utoipa::path(post, path = "/v1/audit/reveals", tag = "audit", request_body = Reveal,
    responses((status = 200, description = "The content.", body = Revealed)))]
pub(crate) async fn reveal_payload(
    Investigator(caller): Investigator,
    api: Data<Api>,
    body: Json<Reveal>,
) -> Result<HttpResponse> {
    let (index, reason) = (body.value.index, reason(&body.value.reason)?);
    let proved = api.bus.ask_audit(caller.tenant(), &AuditProve { what: Some(What::Index(index)) }).await?;
    let item = proved.item.ok_or_else(|| Problem::internal("a proof has no record"))?;
    let event = Event::new(&item, caller.directory())?;
    let has_content = event.payload_hash.is_some() && event.action.parse().is_ok_and(Action::is_of_an_entry);
    let Some((session, seq)) = event.session.zip(event.seq).filter(|_| has_content) else {
        return Err(Problem::invalid("no_content", format!("Record {index}, a `{}`, has no content.", event.action)));
    };
    let mut tx = api.store.begin(caller.tenant()).await?;
    let gone =
        || Problem::new(StatusCode::GONE, "erased", format!("The content of record {index} is no longer stored."));
    let payload = tx.payload(session, seq).await?.ok_or_else(gone)?;
    let matches = Some(payload.hash()) == event.payload_hash;
    let label = AuditRecord::decode(item.record.as_slice())
        .map_err(Problem::internal)?
        .label
        .map(Label::from_proto)
        .transpose()?;
    let outcome = Some(if matches { "ok" } else { "altered" });
    let about = About {
        session: Some(session),
        run: event.run,
        seq: Some(seq),
        label,
        outcome,
        ..About::target(event.id.to_string())
    };
    tx.audit_with_reason(Action::ContentReveal, caller.actor(), about, Some(reason)).await?;
    tx.commit().await?;
    if !matches {
        return Err(Problem::conflict(
            "payload_altered",
            format!("The stored content is not what record {index} has the hash of."),
        ));
    }
    let Content { text, calls, .. } = Content::from_bytes(&payload.body)?;
    let calls = calls
        .iter()
        .map(|call| RevealedCall { tool: call.name.to_string(), arguments: call.arguments.to_string() })
        .collect();
    Ok(HttpResponse::Ok().json(Revealed {
        event,
        text,
        calls,
        salt: hex(&payload.salt),
        payload: BASE64_STANDARD.encode(&payload.body),
    }))
}
