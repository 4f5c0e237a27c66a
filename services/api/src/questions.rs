//! Finding and answering the questions that agents put to their audiences.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{CallId, Event, QuestionId, QuestionStatus, RunId, SessionId, Timestamp, ToolName, limits};
use remit_store::{QuestionCard, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Attempt, Idempotency, Json, KeyPath, Page, Path, Problem, Query, Result, page_size},
    names,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    status: Option<QuestionStatus>,
    #[param(value_type = Option<String>)]
    session: Option<SessionId>,
    #[param(value_type = Option<String>)]
    cursor: Option<QuestionId>,
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Answer {
    /// It need not be one of the choices.
    answer: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Question)]
struct QuestionView {
    id: QuestionId,
    status: QuestionStatus,
    session: SessionId,
    run: RunId,
    call: CallId,
    /// The tool that asks, and that gets the answer. Absent if the agent itself asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<ToolName>,
    #[serde(flatten)]
    asked: Asked,
    /// The agent had read content that an outsider could have written.
    untrusted: bool,
    created_at: Timestamp,
    expires_at: Timestamp,
    answered_by: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
struct Asked {
    question: String,
    #[serde(default)]
    choices: Vec<String>,
    /// If an MCP server asks: the JSON Schema of its form. Answer with such an object, a lone field's value, or `decline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    schema: Option<serde_json::Value>,
}

impl QuestionView {
    fn new(card: &QuestionCard, reading: &Reading, caller: &Caller) -> Option<Self> {
        let (posed, label) = (&card.posed, &card.posed.provenance.label);

        reading.clearance.covers(label).then(|| caller.is_given(Some(card.session), label)).map(|()| Self {
            id: card.id,
            status: card.status,
            session: card.session,
            run: posed.run,
            call: card.call,
            tool: if let Event::ToolQuestion { tool: Some(tool), .. } = &posed.event {
                Some(tool.name.clone())
            } else {
                None
            },
            asked: posed
                .arguments()
                .and_then(|arguments| serde_json::from_value(arguments.into()).ok())
                .unwrap_or_default(),
            untrusted: label.is_untrusted(),
            created_at: posed.at,
            expires_at: card.expires,
            answered_by: card.answered_by.map(|by| names::principal(caller.directory(), by)),
        })
    }
}

/// List the questions that the caller may read, in the sessions that they are in the audience of.
#[utoipa::path(get, path = "/v1/questions", tag = "questions", params(Listing),
    responses((status = 200, description = "Oldest first.", body = Page<QuestionView>)))]
pub(crate) async fn list_questions(
    caller: Caller,
    api: Data<Api>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let (size, mut after) = (page_size(query.limit)?, query.cursor);
    let parties: Vec<String> = caller.rights.parties().map(|party| party.to_string()).collect();
    let mut tx = api.store.begin(caller.tenant()).await?;
    // They are filtered before they are paged, so that a cursor says nothing of those that the caller may not see.
    let mut seen = Vec::new();
    while seen.len() <= size {
        let cards = tx.questions(&parties, (query.session, query.status), after, size as i64 + 1).await?;
        after = cards.last().map(|card| card.id);
        for card in &cards {
            seen.extend(
                caller
                    .try_open(&mut tx, card.session)
                    .await?
                    .and_then(|reading| QuestionView::new(card, &reading, &caller)),
            );
        }
        if cards.len() <= size {
            break;
        }
    }
    Ok(HttpResponse::Ok().json(Page::of(seen, size, |question| question.id, Some)))
}

/// Answer a question. For the audience. The first answer counts, and it steers the run as a message would.
#[utoipa::path(post, path = "/v1/questions/{id}/answer", tag = "questions", params(("id" = String, Path)),
    request_body = Answer, responses((status = 200, description = "The question.", body = QuestionView)))]
pub(crate) async fn answer_question(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<QuestionId>,
    key: Idempotency,
    body: Json<Answer>,
) -> Result<HttpResponse> {
    let answer = body.value.answer.as_str();
    if answer.trim().is_empty() || answer.len() > limits::INPUT_BYTES {
        return Err(Problem::invalid_body(
            KeyPath::of("answer").fault(format!("expected 1 to {} bytes", limits::INPUT_BYTES)),
        ));
    }
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (card, reading, view) = open(&mut tx, &caller, id).await?;
    let Attempt::First(memo) = key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? else {
        return Ok(HttpResponse::Ok().json(open(&mut tx, &caller, id).await?.2));
    };
    let Some(delivery) = tx.answer(&reading.session, &card, answer.into(), caller.actor()).await? else {
        let state = if view.status == QuestionStatus::Pending { "closed" } else { view.status.as_str() };
        return Err(Problem::conflict("not_pending", format!("The question is already {state}.")));
    };
    let (.., answered) = open(&mut tx, &caller, id).await?;
    memo.commit(tx, id).await?;
    api.deliver(delivery);
    Ok(HttpResponse::Ok().json(answered))
}

async fn open(tx: &mut TenantTx, caller: &Caller, id: QuestionId) -> Result<(QuestionCard, Reading, QuestionView)> {
    let unseen = || Problem::unseen("question", id);
    let card = tx.question(id).await?.ok_or_else(unseen)?;
    let reading = caller.try_open(tx, card.session).await?.ok_or_else(unseen)?;
    let view = QuestionView::new(&card, &reading, caller).ok_or_else(unseen)?;
    Ok((card, reading, view))
}
