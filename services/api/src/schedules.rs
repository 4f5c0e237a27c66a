//! A session's schedules. Workers fire them; events come in through `events.rs`.

use actix_web::{HttpResponse, http::StatusCode, web::Data};
use remit_domain::{
    About, Action, Pause, Provenance, RunId, Schedule, ScheduleId, ScheduleRequest, Session, SessionId, Text,
    Timestamp, Trigger, limits,
};
use remit_platform::clock;
use remit_store::TenantTx;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::{Admin, Caller, Reading},
    http::{Attempt, Idempotency, Json, KeyPath, Page, Path, Problem, Query, Result, page_size},
    names,
    runs::check_open,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Schedule)]
struct ScheduleView {
    id: ScheduleId,
    session: SessionId,
    trigger: Trigger,
    /// Null for an admin who may not read it.
    #[schema(value_type = Option<String>)]
    message: Option<Text>,
    /// Its runs are theirs.
    owner: String,
    via: Option<String>,
    /// Null for an event, and while it is paused.
    next_at: Option<Timestamp>,
    paused: Option<Pause>,
    last_run: Option<RunId>,
    created_at: Timestamp,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct UpdateSchedule {
    paused: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    #[param(value_type = Option<String>)]
    cursor: Option<ScheduleId>,
    limit: Option<usize>,
}

impl ScheduleView {
    /// For a caller who may read it.
    fn new(schedule: Schedule, caller: &Caller) -> Self {
        caller.is_given(Some(schedule.session), &schedule.provenance.label);
        Self { message: Some(schedule.terms.message.clone()), ..Self::outline(schedule, caller) }
    }

    /// With its content, if the caller may read that. An event's topic is content too: a model may have chosen it.
    async fn as_allowed(tx: &mut TenantTx, mut schedule: Schedule, caller: &Caller) -> Result<Self> {
        let reading = caller.try_open(tx, schedule.session).await?;
        if reading.is_some_and(|reading| reading.clearance.covers(&schedule.provenance.label)) {
            return Ok(Self::new(schedule, caller));
        }
        if let Trigger::Event { topic, .. } = &mut schedule.terms.trigger {
            *topic = Default::default();
        }
        Ok(Self::outline(schedule, caller))
    }

    fn outline(Schedule { terms, session, paused, last_run, created_at, .. }: Schedule, caller: &Caller) -> Self {
        let name = |id| names::principal(caller.directory(), id);
        Self {
            id: terms.id,
            session,
            trigger: terms.trigger,
            message: None,
            owner: name(terms.owner.principal),
            via: terms.owner.via.map(name),
            next_at: terms.next_at.filter(|_| paused.is_none()),
            paused,
            last_run,
            created_at,
        }
    }
}

/// Have runs started in the caller's name: by cron, once, or at each event of a topic. For the session's audience.
#[utoipa::path(post, path = "/v1/sessions/{id}/schedules", tag = "schedules", params(("id" = String, Path)),
    request_body = ScheduleRequest, responses((status = 201, description = "The schedule.", body = ScheduleView)))]
pub(crate) async fn create_schedule(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    key: Idempotency,
    body: Json<ScheduleRequest>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let Reading { session, clearance } = caller.open_to_change(&mut tx, id).await?;
    let schedule = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::Repeat(id) => {
            // A 404 would say that nothing had been scheduled. It is read once, as it can fire at any moment.
            let Some(schedule) = tx.schedule(id).await? else {
                let detail = format!("This request made the schedule {id}, which has since ended or been deleted.");
                return Err(Problem::new(StatusCode::GONE, "schedule_ended", detail));
            };
            let is_readable = clearance.covers(&schedule.provenance.label);
            is_readable.then_some(schedule).ok_or_else(|| Problem::unseen("schedule", id))?
        }
        Attempt::First(memo) => {
            let id = add(&mut tx, &caller, &session, body.value).await?;
            let (schedule, _) = open(&mut tx, &caller, id).await?;
            memo.commit(tx, id).await.map(|()| schedule)?
        }
    };
    Ok(HttpResponse::Created().json(ScheduleView::new(schedule, &caller)))
}

async fn add(tx: &mut TenantTx, caller: &Caller, session: &Session, request: ScheduleRequest) -> Result<ScheduleId> {
    check_open(session)?;
    let terms = remit_timetable::terms(request, clock::new_id(), (caller.actor(), Vec::new()), clock::now());
    let terms =
        terms.map_err(|cause| Problem::invalid("invalid_schedule", format!("Nothing is scheduled: {cause}.")))?;
    if let Trigger::Event { source, .. } = &terms.trigger {
        let (known, members) = (tx.event_sources().await?, session.audience.members(caller.directory(), clock::now()));
        let all_read = |scope| members.iter().chain([&caller.rights]).all(|one| one.reads_scope(scope));
        if !known.iter().any(|one| one.name == *source && all_read(&one.scope)) {
            let rule = format!("there is no event source `{source}` that the whole audience may read");
            return Err(Problem::invalid_body(KeyPath::of("event_source").fault(rule)));
        }
    }
    if tx.schedules(session.id).await?.len() >= limits::SCHEDULES {
        let detail = format!("A session has up to {} schedules. Delete one.", limits::SCHEDULES);
        return Err(Problem::conflict("too_many_schedules", detail));
    }
    let provenance = Provenance::said_in(session.id, caller.rights.id());
    tx.add_schedule(session.id, &terms, &provenance, About::session(session)).await?;
    Ok(terms.id)
}

/// List the schedules of a session that the caller may read. For its audience.
#[utoipa::path(get, path = "/v1/sessions/{id}/schedules", tag = "schedules", params(("id" = String, Path)),
    responses((status = 200, description = "Oldest first, on one page.", body = Page<ScheduleView>)))]
pub(crate) async fn list_schedules(caller: Caller, api: Data<Api>, Path(id): Path<SessionId>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (reading, all) = (caller.open(&mut tx, id).await?, tx.schedules(id).await?);
    let readable = all.into_iter().filter(|schedule| reading.clearance.covers(&schedule.provenance.label));
    let items = readable.map(|schedule| ScheduleView::new(schedule, &caller)).collect();
    Ok(HttpResponse::Ok().json(Page { items, next: None }))
}

/// List all of the tenant's schedules. For admins, who see a message or a topic only if they may read it.
#[utoipa::path(get, path = "/v1/schedules", tag = "schedules", params(Listing),
    responses((status = 200, description = "Oldest first.", body = Page<ScheduleView>)))]
pub(crate) async fn list_all_schedules(
    Admin(admin): Admin,
    api: Data<Api>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let (size, mut tx, mut seen) = (page_size(query.limit)?, api.store.begin(admin.tenant()).await?, Vec::new());
    let found = tx.all_schedules(query.cursor, size as i64 + 1).await?;
    let Page { items, next } = Page::of(found, size, |schedule| schedule.terms.id, Some);
    for schedule in items {
        seen.push(ScheduleView::as_allowed(&mut tx, schedule, &admin).await?);
    }
    tx.audit(Action::SchedulesRead, Some(admin.actor()), About::default());
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(Page { items: seen, next }))
}

/// Pause a schedule, or resume it. Admins, and whoever may read it, may pause it; only its owner resumes it.
#[utoipa::path(patch, path = "/v1/schedules/{id}", tag = "schedules", params(("id" = String, Path)),
    request_body = UpdateSchedule, responses((status = 200, description = "The schedule.", body = ScheduleView)))]
pub(crate) async fn update_schedule(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<ScheduleId>,
    body: Json<UpdateSchedule>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let schedule = tx.lock_schedule(id).await?.ok_or_else(|| Problem::unseen("schedule", id))?;
    if !caller.is_admin() {
        open(&mut tx, &caller, id).await?;
    }
    match (schedule.paused, body.value.paused) {
        (None, true) => tx.pause_schedule(&schedule, Pause::ByHand, Some(caller.actor())).await?,
        (Some(_), false) if schedule.terms.owner.principal != caller.rights.id() => {
            return Err(Problem::forbidden("Its runs are its owner's, so only they may resume it."));
        }
        (Some(_), false) => {
            let (_, session) = open(&mut tx, &caller, id).await?;
            check_open(&session)?;
            if caller.access.hindrance(&schedule, &session, &schedule.provenance.label).is_some() {
                let detail = "Its rights have been revoked, or the audience may not read its message. Delete it, and set a new one.";
                return Err(Problem::conflict("access_lost", detail));
            }
            tx.resume_schedule(&schedule, caller.actor()).await?;
        }
        (Some(_), true) | (None, false) => {}
    }
    let schedule = tx.schedule(id).await?.ok_or_else(|| Problem::unseen("schedule", id))?;
    let shown = ScheduleView::as_allowed(&mut tx, schedule, &caller).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(shown))
}

/// Delete a schedule. For those in its session's audience who may read it.
#[utoipa::path(delete, path = "/v1/schedules/{id}", tag = "schedules", params(("id" = String, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_schedule(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<ScheduleId>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    tx.lock_schedule(id).await?;
    let (_, session) = open(&mut tx, &caller, id).await?;
    tx.delete_schedule(id, caller.actor(), About::session(&session)).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

async fn open(tx: &mut TenantTx, caller: &Caller, id: ScheduleId) -> Result<(Schedule, Session)> {
    let unseen = || Problem::unseen("schedule", id);
    let schedule = tx.schedule(id).await?.ok_or_else(unseen)?;
    let reading = caller.try_open(tx, schedule.session).await?;
    let reading = reading.filter(|reading| reading.clearance.covers(&schedule.provenance.label)).ok_or_else(unseen)?;
    Ok((schedule, reading.session))
}
