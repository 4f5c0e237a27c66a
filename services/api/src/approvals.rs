//! Finding and deciding approvals.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{
    AgentName, ApprovalId, ApprovalStatus, Approver, CallId, Consent, Event, Role, Rule, RunId, Session, SessionId,
    Text, Timestamp, ToolName,
};
use remit_store::{ApprovalCard, ApprovalFilter, Delivery, TenantTx, Undecided, Vote};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Idempotency, Json, Page, Path, Problem, Query, Result, note, page_size},
    names,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    /// `pending` leaves out those that the caller has voted on.
    status: Option<ApprovalStatus>,
    /// With those of its sub-agents.
    #[param(value_type = Option<String>)]
    run: Option<RunId>,
    #[param(value_type = Option<String>)]
    cursor: Option<ApprovalId>,
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Decide {
    decision: Consent,
    /// For the session's audience and the other approvers. With a denial, the model reads it too.
    comment: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Approval)]
pub(crate) struct ApprovalView {
    id: ApprovalId,
    status: ApprovalStatus,
    session: SessionId,
    run: RunId,
    call: CallId,
    tool: Option<ToolName>,
    /// Exactly what the tool will be sent.
    #[schema(value_type = Option<Object>)]
    args: Option<Map<String, Value>>,
    #[schema(value_type = Option<String>)]
    reason: Option<Text>,
    rules: Vec<Rule>,
    agent: AgentName,
    requester: String,
    /// `requester`, or `scope:NAME` for any other person with the role `approver` there, or the id of a document's owner.
    approver: Approver,
    /// The agent had read content that an outsider could have written.
    untrusted: bool,
    /// How many different people must approve. One denial is final.
    quorum: u32,
    votes: Vec<VoteView>,
    created_at: Timestamp,
    expires_at: Timestamp,
    decided_by: Option<String>,
    decided_at: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Vote)]
struct VoteView {
    by: String,
    decision: Consent,
    comment: Option<String>,
    time: Timestamp,
}

impl ApprovalView {
    fn new(card: &ApprovalCard, votes: Vec<Vote>, session: &Session, caller: &Caller) -> Option<Self> {
        let (ask, directory) = (&card.ask, caller.directory());
        let (tool, rules) = if let Event::ToolCall { tool, rules, .. } = ask.event.clone() {
            (tool, rules)
        } else {
            (None, Vec::new())
        };
        let vote = |Vote { by, consent, comment, at }| VoteView {
            by: names::principal(directory, by),
            decision: consent,
            comment,
            time: at,
        };
        card.is_for(&caller.rights, session).then(|| caller.is_given(Some(card.session), &ask.provenance.label)).map(
            |()| Self {
                id: card.id,
                status: card.status,
                session: card.session,
                run: ask.run,
                call: card.call,
                tool: tool.map(|tool| tool.name),
                args: ask.arguments(),
                reason: ask.text().cloned(),
                requester: names::principal(directory, card.requester),
                approver: card.approver.clone(),
                untrusted: ask.provenance.label.is_untrusted(),
                rules,
                agent: session.agent.clone(),
                quorum: card.quorum,
                votes: votes.into_iter().map(vote).collect(),
                created_at: ask.at,
                expires_at: card.expires,
                decided_by: card.decided.map(|(by, _)| names::principal(directory, by)),
                decided_at: card.decided.map(|(_, at)| at),
            },
        )
    }
}

/// List the approvals that the caller may decide.
#[utoipa::path(get, path = "/v1/approvals", tag = "approvals", params(Listing),
    responses((status = 200, description = "Oldest first.", body = Page<ApprovalView>)))]
pub(crate) async fn list_approvals(
    caller: Caller,
    api: Data<Api>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let (size, rights) = (page_size(query.limit)?, &caller.rights);
    let scopes = rights.roles.keys().filter(|scope| rights.holds(Role::Approver, scope)).cloned().map(Approver::Scope);
    let roles = scopes.chain([Approver::Owner(rights.id())]).collect();
    let mut filter = ApprovalFilter {
        person: rights.id(),
        roles,
        status: query.status,
        run: query.run,
        after: query.cursor,
        most: size as i64 + 1,
    };
    let mut tx = api.store.begin(caller.tenant()).await?;
    // Cards are filtered before they are paged, so that a cursor says nothing of those that the caller may not see.
    let mut seen = Vec::new();
    while seen.len() <= size {
        let cards = tx.approvals(&filter).await?;
        let exhausted = cards.len() <= size;
        filter.after = cards.last().map(|card| card.id);
        for card in cards {
            let votes = tx.votes(card.id).await?;
            if query.status != Some(ApprovalStatus::Pending) || votes.iter().all(|vote| vote.by != rights.id()) {
                seen.extend(
                    tx.session(card.session)
                        .await?
                        .and_then(|session| ApprovalView::new(&card, votes, &session, &caller)),
                );
            }
        }
        if exhausted {
            break;
        }
    }
    Ok(HttpResponse::Ok().json(Page::of(seen, size, |card| card.id, Some)))
}

/// Approve or deny a call. The gate runs again before an approved call is sent.
#[utoipa::path(post, path = "/v1/approvals/{id}/decision", tag = "approvals", params(("id" = String, Path)),
    request_body = Decide, responses((status = 200, description = "The approval.", body = ApprovalView)))]
pub(crate) async fn decide_approval(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<ApprovalId>,
    key: Idempotency,
    body: Json<Decide>,
) -> Result<HttpResponse> {
    let comment = note("comment", body.value.comment.as_deref())?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let Attempt::First(memo) = key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? else {
        return Ok(HttpResponse::Ok().json(open(&mut tx, &caller, id).await?.1));
    };
    let (delivery, decided) = vote(&mut tx, &caller, id, body.value.decision, comment).await?;
    memo.commit(tx, id).await?;
    api.deliver(delivery);
    Ok(HttpResponse::Ok().json(decided))
}

pub(crate) async fn vote(
    tx: &mut TenantTx,
    caller: &Caller,
    id: ApprovalId,
    consent: Consent,
    comment: Option<&str>,
) -> Result<(Delivery, ApprovalView)> {
    let ((card, session), _) = open(tx, caller, id).await?;
    let delivery = tx.decide(&session, &card, (consent, comment), caller.actor()).await?;
    let (_, decided) = open(tx, caller, id).await?;
    let delivery = delivery.map_err(|undecided| match undecided {
        Undecided::NotPending => {
            Problem::conflict("not_pending", format!("The approval is already {}.", decided.status))
        }
        Undecided::AlreadyVoted => {
            Problem::conflict("already_voted", "You have approved it already. It waits for others.")
        }
    })?;
    Ok((delivery, decided))
}

async fn open(tx: &mut TenantTx, caller: &Caller, id: ApprovalId) -> Result<((ApprovalCard, Session), ApprovalView)> {
    let card = tx.approval(id).await?.ok_or_else(|| Problem::unseen("approval", id))?;
    let session = tx.session(card.session).await?.ok_or_else(|| Problem::unseen("approval", id))?;
    match (ApprovalView::new(&card, tx.votes(id).await?, &session, caller), &card.approver) {
        (Some(view), _) => Ok(((card, session), view)),
        (None, Approver::Scope(scope)) if card.was_asked_by(caller.rights.id()) => Err(Problem::forbidden(format!(
            "You asked for this call, so another person must decide it: an approver of `{scope}`."
        ))),
        (None, _) => Err(Problem::unseen("approval", id)),
    }
}
