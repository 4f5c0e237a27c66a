//! A turn, as the types that `append_turns` takes. `migrations/0019_turns.sql` says what their fields mean.

use aws_lc_rs::digest::{Context, SHA256};
use remit_domain::{Charge, Event, Label, RecordId, RunId, RunStatus, TenantId, Usage, limits};
use remit_kernel::{Record, Then, Turn};
use remit_platform::clock;
use remit_wire::{SealedRecord, Wire};
use time::{Date, OffsetDateTime};
use uuid::Uuid;

use crate::{Lease, usage::days_of};

#[derive(sqlx::Type)]
#[sqlx(type_name = "new_turn")]
pub(super) struct NewTurn {
    session_id: Uuid,
    lease_epoch: i64,
    head: i64,
    access_epoch: Option<i64>,
    mail_seen: i64,
    clears_mail: bool,
    lease_micros: Option<i64>,
    wake_at: Option<OffsetDateTime>,
    entries: Vec<NewEntry>,
    runs: Vec<RunChange>,
    pub(super) charges: Vec<NewCharge>,
}

#[derive(sqlx::Type)]
#[sqlx(type_name = "new_entry")]
struct NewEntry {
    seq: i64,
    run_id: Uuid,
    at: OffsetDateTime,
    kind: String,
    sources: Vec<String>,
    untrusted: bool,
    origin_sessions: Vec<Uuid>,
    origin_authors: Vec<Uuid>,
    envelope: Vec<u8>,
    salt: [u8; 16],
    body: Option<Vec<u8>>,
    searched: Option<String>,
    record_id: Option<Uuid>,
    record: Option<Vec<u8>>,
}

#[derive(Default, sqlx::Type)]
#[sqlx(type_name = "run_change")]
struct RunChange {
    id: Uuid,
    status: String,
    agent_version: Option<i32>,
    input_tokens: Option<i64>,
    output_tokens: Option<i64>,
    sources: Option<Vec<String>>,
    untrusted: Option<bool>,
    ended_seq: Option<i64>,
    is_news: bool,
}

#[derive(sqlx::Type)]
#[sqlx(type_name = "new_charge")]
pub(super) struct NewCharge {
    day: Date,
    run_id: Uuid,
    model: String,
    meters: Vec<String>,
    principal: Uuid,
    agent: String,
    scope: String,
    input_tokens: i64,
    output_tokens: i64,
    money: i64,
    steps: i64,
    reserved_tokens: i64,
    reserved_money: i64,
    reserved_steps: i64,
}

impl NewTurn {
    pub(super) fn of(lease: &Lease, turn: &Turn) -> Self {
        let (hold, keeps_lease) = (&lease.hold, !turn.gives_back_lease());
        Self {
            session_id: hold.session.uuid(),
            lease_epoch: hold.epoch,
            head: lease.head().cast_signed(),
            access_epoch: turn.epoch().map(|epoch| epoch.0),
            mail_seen: hold.mail_seen(),
            clears_mail: lease.has_read_mail(),
            lease_micros: keeps_lease.then(|| hold.term.as_micros().try_into().unwrap_or(i64::MAX)),
            wake_at: if let Some(Then::Wait(_, until)) = turn.then() { Some((*until).into()) } else { None },
            entries: turn.records().iter().map(|record| NewEntry::of(hold.tenant, record)).collect(),
            runs: RunChange::all(lease.bookmark.running(), turn),
            charges: turn.records().iter().filter_map(|record| record.charge.as_ref()).map(NewCharge::of).collect(),
        }
    }

    pub(super) fn records(&self) -> impl Iterator<Item = SealedRecord> {
        self.entries.iter().filter_map(|entry| entry.record.clone().map(SealedRecord))
    }

    /// Roughly.
    pub(super) fn bytes(&self) -> usize {
        self.entries.iter().map(|entry| 512 + entry.body.as_ref().map_or(0, Vec::len)).sum()
    }
}

impl NewEntry {
    fn of(tenant: TenantId, Record { entry, audit, .. }: &Record) -> Self {
        let (label, origins) = (&entry.provenance.label, &entry.provenance.origins);
        let (salt, body) = (rand::random::<[u8; 16]>(), entry.content.as_ref().map(Wire::to_bytes));
        let seal = |event| {
            let (id, hash) = (clock::new_id::<RecordId>(), body.as_ref().map(|body| salted_hash(&salt, body)));
            (id.uuid(), SealedRecord::new(tenant, id, event, hash.as_deref()).0)
        };
        let (record_id, record) = audit.as_ref().map(seal).unzip();
        let is_searched = matches!(entry.event, Event::Input { .. } | Event::Steer { .. } | Event::RunEnded { .. });
        let text = entry.text().filter(|_| is_searched);
        Self {
            seq: entry.seq.cast_signed(),
            run_id: entry.run.uuid(),
            at: entry.at.into(),
            kind: entry.event.kind().as_str().into(),
            sources: label.source_names(),
            untrusted: label.is_untrusted(),
            origin_sessions: origins.sessions.iter().map(|id| id.uuid()).collect(),
            origin_authors: origins.authors.iter().map(|id| id.uuid()).collect(),
            envelope: entry.event.to_bytes(),
            searched: text.map(|text| text[..text.floor_char_boundary(limits::SEARCHED_BYTES)].replace('\0', " ")),
            salt,
            body,
            record_id,
            record,
        }
    }
}

impl RunChange {
    /// `running` is the run whose row says so already. The commits in the middle of a run change none.
    fn all(mut running: Option<RunId>, turn: &Turn) -> Vec<Self> {
        let mut changes = Vec::new();
        for Record { entry, .. } in turn.records() {
            match &entry.event {
                Event::RunStarted { agent_version, .. } => {
                    running = Some(entry.run);
                    let agent_version = Some(agent_version.cast_signed());
                    changes.push(Self { agent_version, ..Self::to(entry.run, RunStatus::Running) });
                }
                Event::RunEnded { ending, usage, read, outlay } => changes.push(Self {
                    ended_seq: Some(entry.seq.cast_signed()),
                    is_news: outlay.is_none(),
                    ..Self::to(entry.run, ending.status()).having_used(*usage, read)
                }),
                _ => {}
            }
        }
        let at = match turn.then() {
            Some(Then::Wait(at, _)) => Some(at),
            Some(Then::Work(at)) if running != Some(at.run) || at.status != RunStatus::Running => Some(at),
            _ => None,
        };
        changes.extend(at.map(|at| Self::to(at.run, at.status).having_used(at.usage, &at.read)));
        changes
    }

    fn to(run: RunId, status: RunStatus) -> Self {
        Self { id: run.uuid(), status: status.as_str().into(), ..Self::default() }
    }

    fn having_used(self, usage: Usage, read: &Label) -> Self {
        let count = |tokens: u64| Some(i64::try_from(tokens).unwrap_or(i64::MAX));
        Self {
            input_tokens: count(usage.input_tokens),
            output_tokens: count(usage.output_tokens),
            sources: Some(read.source_names()),
            untrusted: Some(read.is_untrusted()),
            ..self
        }
    }
}

impl NewCharge {
    fn of(charge: &Charge) -> Self {
        Self {
            day: days_of(None, charge.at).start,
            run_id: charge.run.uuid(),
            model: charge.model.to_string(),
            meters: charge.meters.iter().map(ToString::to_string).collect(),
            principal: charge.principal.uuid(),
            agent: charge.agent.to_string(),
            scope: charge.scope.to_string(),
            input_tokens: charge.used.input_tokens.cast_signed(),
            output_tokens: charge.used.output_tokens.cast_signed(),
            money: charge.spent.money.0,
            steps: charge.spent.steps,
            reserved_tokens: charge.reserved.tokens,
            reserved_money: charge.reserved.money.0,
            reserved_steps: charge.reserved.steps,
        }
    }
}

pub(crate) fn salted_hash(salt: &[u8], body: &[u8]) -> Vec<u8> {
    let mut hash = Context::new(&SHA256);
    hash.update(salt);
    hash.update(body);
    hash.finish().as_ref().to_vec()
}
