//! Sends webhooks their notices. The recheck rule holds at each attempt: what is sent is read from the journal then,
//! under the rights that the webhook's owner has then.

use std::{convert::Infallible, sync::Arc, time::Duration};

use remit_a2a::{Task, Version};
use remit_domain::{
    About, Action, Actor, Clearance, Directory, Ending, Entry, Event, Label, Rights, Schedule, Session, WebhookDialect,
    WebhookEvent, names,
};
use remit_platform::clock;
use remit_store::{Notice, NoticeOutcome, People, Result, RunRow, TenantTx, Webhook};
use serde_json::{Value, json};

use crate::{Worker, keep_claiming};

/// Seconds before each further attempt: about a day in all.
const PAUSES: [u64; 9] = [1, 5, 30, 300, 1800, 7200, 18_000, 28_800, 28_800];

pub(crate) async fn keep_sending(worker: &Arc<Worker>) -> Infallible {
    keep_claiming(worker, "claim notices", Duration::from_millis(500), |most| worker.store.claim_notices(most), send)
        .await
}

/// If Postgres fails, the claim runs out and the notice is sent again.
async fn send(worker: Arc<Worker>, notice: Notice) {
    let sent = async { worker.store.report_on_notice(&notice, attempt(&worker, &notice).await?).await };
    sent.await.unwrap_or_else(|error| tracing::warn!(notice = %notice.id, "a notice was not sent: {error}"));
}

async fn attempt(worker: &Worker, notice: &Notice) -> Result<NoticeOutcome> {
    let (access, mut tx) = (worker.store.access(notice.tenant).await?, worker.store.begin(notice.tenant).await?);
    let (Some(webhook), Some(run)) = (tx.webhook(notice.webhook).await?, tx.run(notice.run).await?) else {
        return Ok(NoticeOutcome::Withheld);
    };
    let session = tx.session(run.session).await?.ok_or("a run has no session")?;
    let mut letter = None;
    for rights in readers(&mut tx, &access.people, &webhook, &run, &session).await? {
        let draft = Draft {
            tx: &mut tx,
            directory: &access.people.directory,
            rights: &rights,
            session: &session,
            run: &run,
            shown: None,
        };
        letter =
            letter.or(draft.write(notice, webhook.dialect).await?.map(|(body, shown)| (rights.actor, body, shown)));
    }
    let Some((reader, body, shown)) = letter else { return Ok(NoticeOutcome::Withheld) };

    let sealed = tx.webhook_secret(webhook.id).await?;
    let given: Vec<_> =
        shown.iter().flat_map(Label::sources).map(|source| (Some(session.id), source.clone())).collect();
    let about = About {
        run: Some(run.id),
        label: shown,
        cause: Some(notice.event.as_str()),
        target: Some(webhook.id.to_string()),
        ..About::session(&session)
    };
    tx.audit(Action::WebhookSend, Some(reader), about);
    tx.commit().await?;
    worker.store.note_deliveries(notice.tenant, reader, &given).await?;

    let pause = PAUSES.get(notice.attempts as usize).copied().map(Duration::from_secs);
    Ok(match worker.adapters.post_notice(&webhook, &sealed, notice, body.to_string()).await {
        Ok(200..300) => NoticeOutcome::Delivered,
        Ok(status) => NoticeOutcome::Failed(format!("It answered {status}."), pause.filter(|_| status != 410)),
        Err(cause) => NoticeOutcome::Failed(cause, pause),
    })
}

/// The owner; and if that is the app that started the run for someone, that person, as far as the app may act for them.
/// Revoking all of a principal's tokens ends what was set up with them.
async fn readers(
    tx: &mut TenantTx,
    people: &People,
    webhook: &Webhook,
    run: &RunRow,
    session: &Session,
) -> Result<Vec<Rights>> {
    let starter = tx.input_of(run.session, run.id).await?.and_then(|input| input.event.author());
    let served = starter.filter(|starter| webhook.owner.via.is_none() && starter.via == Some(webhook.owner.principal));
    let is_revoked = |Actor { principal, via }: Actor| {
        via.into_iter().chain([principal]).any(|id| people.is_cut_off(id, Some(webhook.created_at)))
    };
    let is_wanted = webhook.agent.as_ref().is_none_or(|agent| *agent == session.agent) && !is_revoked(webhook.owner);
    Ok(served
        .into_iter()
        .chain([webhook.owner])
        .filter(|_| is_wanted)
        .filter_map(|actor| people.directory.rights(actor, clock::now()))
        .collect())
}

struct Draft<'a> {
    tx: &'a mut TenantTx,
    directory: &'a Directory,
    rights: &'a Rights,
    session: &'a Session,
    run: &'a RunRow,
    /// Of the content that is in it.
    shown: Option<Label>,
}

impl Draft<'_> {
    /// `None` if the reader may not know of it.
    async fn write(mut self, notice: &Notice, dialect: WebhookDialect) -> Result<Option<(Value, Option<Label>)>> {
        let clearance = Clearance::of_reader(self.rights, self.session);
        let body = match (dialect, clearance) {
            (WebhookDialect::Standard, clearance) => {
                let data = self.event(notice, clearance).await?;
                data.map(|data| json!({"type": notice.event, "timestamp": notice.created_at, "data": data}))
            }
            (WebhookDialect::A2a, Some(clearance)) => Some(self.task(&clearance).await?.event(Version::V1)),
            (WebhookDialect::OldA2a, Some(clearance)) => Some(self.task(&clearance).await?.event(Version::V03)),
            (_, None) => None,
        };
        Ok(body.map(|body| (body, self.shown)))
    }

    fn show(&mut self, entry: &Entry) {
        self.shown.get_or_insert_with(|| entry.provenance.label.clone()).absorb(&entry.provenance.label);
    }

    async fn task(&mut self, clearance: &Clearance) -> Result<Task> {
        let mut task = Task::new(self.session, self.run.id, self.run.status, self.run.updated_at);
        self.run.end.iter().filter(|end| task.end_with(end, clearance)).for_each(|end| self.show(end));
        for (wait, entry) in self.tx.waits(self.run).await? {
            task.wait_for(&wait.to_string(), &entry, clearance).then(|| self.show(&entry));
        }
        Ok(task)
    }

    async fn event(&mut self, notice: &Notice, clearance: Option<Clearance>) -> Result<Option<Value>> {
        let (subject, may_read) = (notice.subject.unwrap_or_default(), |entry: &Entry| {
            clearance.as_ref().is_some_and(|it| it.covers(&entry.provenance.label))
        });

        let mut data = match notice.event {
            WebhookEvent::RunEnded if clearance.is_some() => {
                let end = self.run.end.as_ref().filter(|end| may_read(end)).inspect(|end| self.show(end));
                let (output, error) = match end.map(|end| (&end.event, end.text())) {
                    Some((Event::RunEnded { ending: Ending::Completed, .. }, text)) => (text, None),
                    Some((Event::RunEnded { ending: Ending::Failed(code), .. }, text)) => {
                        (None, Some(json!({"code": code, "message": text})))
                    }
                    _ => (None, None),
                };
                json!({"status": self.run.status, "output": output, "error": error, "erased": end.is_some_and(Entry::is_erased)})
            }
            WebhookEvent::RunEnded => return Ok(None),
            WebhookEvent::ApprovalNeeded => {
                let Some(card) =
                    self.tx.approval(subject.into()).await?.filter(|card| card.is_for(self.rights, self.session))
                else {
                    return Ok(None);
                };
                self.show(&card.ask);
                let (tool, reason) = (card.ask.calls().first().map(|call| &call.name), card.ask.text());
                json!({"approval": card.id, "status": card.status, "tool": tool, "args": card.ask.arguments(), "reason": reason, "expires_at": card.expires})
            }
            WebhookEvent::QuestionAsked => {
                let Some(card) = self.tx.question(subject.into()).await?.filter(|card| may_read(&card.posed)) else {
                    return Ok(None);
                };
                self.show(&card.posed);
                let asked = Value::from(card.posed.arguments().unwrap_or_default());
                json!({"question": card.id, "status": card.status, "text": asked["question"], "choices": asked["choices"], "expires_at": card.expires})
            }
            WebhookEvent::Notification => {
                let sent = self.tx.history(self.session, subject.as_u64_pair().1, 1).await?.pop();
                let Some(sent) = sent.filter(|sent| may_read(sent) && !sent.is_erased()) else { return Ok(None) };
                self.show(&sent);
                json!({"message": sent.text(), "entry": sent.seq})
            }
            WebhookEvent::SchedulePaused => {
                let schedule = self.tx.schedule(subject.into()).await?;
                let is_seen =
                    |it: &Schedule| clearance.as_ref().is_some_and(|clearance| clearance.covers(&it.provenance.label));
                let Some(schedule) = schedule.filter(is_seen) else { return Ok(None) };
                json!({"schedule": schedule.terms.id, "paused": schedule.paused})
            }
        };
        (data["run"], data["session"], data["agent"]) =
            (json!(self.run.id), json!(self.session.id), json!(self.session.agent));
        data["actor"] = names::principal(self.directory, self.run.actor).into();
        Ok(Some(data))
    }
}
