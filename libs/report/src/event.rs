//! A record, with today's names for its principals.

use remit_domain::{
    Action, Actor, BuiltIn, Directory, Extent, Money, PrincipalId, RecordId, Rule, RunId, SessionId, TenantId,
    Timestamp, TraceId, Usage, hex, names,
};
use remit_wire::{
    Corrupt, Message, Wire, optional_id,
    proto::{AuditItem, AuditRecord},
};
use serde::Serialize;
use utoipa::ToSchema;

/// A field that does not apply to the action is null.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = AuditEvent)]
pub struct Event {
    #[serde(skip)]
    pub tenant: TenantId,
    /// The position in the tenant's log, from 0, with no gaps.
    pub index: u64,
    pub id: RecordId,
    /// When the action was taken.
    pub time: Timestamp,
    /// When it entered the log. This never goes back.
    pub logged_at: Timestamp,
    pub action: String,
    /// For what a run does: `enforced` if Remit did it or refused it, and `reported` if there is only an outside
    /// harness's word for it.
    pub assurance: Option<&'static str>,
    pub actor: Option<String>,
    pub actor_id: Option<PrincipalId>,
    /// The app or peer that acted for the actor.
    pub via: Option<String>,
    pub session: Option<SessionId>,
    pub run: Option<RunId>,
    /// The journal entry.
    pub seq: Option<u64>,
    pub scope: Option<String>,
    /// The first of the session's parties at the time.
    pub audience: Vec<String>,
    pub audience_size: Option<u64>,
    pub agent: Option<String>,
    pub agent_version: Option<u32>,
    pub engine: Option<String>,
    pub model: Option<String>,
    pub tool: Option<String>,
    pub tool_version: Option<u32>,
    pub call: Option<String>,
    pub decision: Option<String>,
    pub outcome: Option<String>,
    pub cause: Option<String>,
    /// The policy rules that decided.
    pub rules: Vec<Rule>,
    /// Whom an ask is put to, or as what someone decided it.
    pub approvers: Vec<String>,
    /// The people whose approval a call went ahead with.
    pub approved_by: Vec<String>,
    /// What the policies in shadow would have decided.
    pub shadow: Option<String>,
    pub sources: Vec<String>,
    pub untrusted: bool,
    pub usage: Option<Usage>,
    pub cost: Option<Money>,
    pub trace: Option<TraceId>,
    /// Of the payloads that were removed, or the faults that were found.
    pub count: Option<u64>,
    /// Why content was revealed, erased or held. It is kept beside the log, which has its hash.
    pub reason: Option<String>,
    pub target: Option<String>,
    /// SHA-256, in hex, of a salt and the entry's content, or the reason.
    pub payload_hash: Option<String>,
}

impl Event {
    pub fn new(item: &AuditItem, directory: &Directory) -> Result<Self, Corrupt> {
        fn given<T: Default + PartialEq>(value: T) -> Option<T> {
            (value != T::default()).then_some(value)
        }
        let record = AuditRecord::decode(item.record.as_slice())?;
        let actor = record.actor.map(Actor::from_proto).transpose()?;
        let label = record.label.unwrap_or_default();
        let named = |text: String| named(directory, text);
        let person = |id: &Vec<u8>| Ok(names::principal(directory, remit_wire::id(id)?));
        let (tool, tool_version) = record.tool.map(|tool| (tool.name, tool.version)).unzip();
        let is_leave = (tool.as_deref(), tool_version) == (Some(BuiltIn::GuestAction.as_str()), Some(0));
        let assurance = match record.action.parse() {
            Ok(Action::GuestReport) => Some("reported"),
            Ok(action) if Action::is_of_an_entry(action) => Some(if is_leave { "reported" } else { "enforced" }),
            _ => None,
        };
        Ok(Self {
            assurance,
            tenant: remit_wire::id(&record.tenant)?,
            index: item.index,
            id: remit_wire::id(&record.id)?,
            time: Timestamp::from_micros(record.time_micros),
            logged_at: Timestamp::from_micros(item.logged_at_micros),
            action: record.action,
            actor: actor.map(|actor| names::principal(directory, actor.principal)),
            actor_id: actor.map(|actor| actor.principal),
            via: actor.and_then(|actor| actor.via).map(|via| names::principal(directory, via)),
            session: optional_id(&record.session)?,
            run: optional_id(&record.run)?,
            seq: given(record.seq),
            scope: record.scope.parse().ok().map(|scope| names::scope(directory, &scope)),
            audience: record.audience.into_iter().map(named).collect(),
            audience_size: given(record.audience_size),
            agent: given(record.agent),
            agent_version: given(record.agent_version),
            engine: given(record.engine),
            model: given(record.model),
            tool,
            tool_version,
            call: given(record.call),
            decision: given(record.decision),
            outcome: given(record.outcome),
            cause: given(record.cause),
            rules: record.rules.into_iter().map(Rule::from_proto).collect::<Result<_, _>>()?,
            approvers: record.approvers.into_iter().map(named).collect(),
            approved_by: record.approved_by.iter().map(person).collect::<Result<_, Corrupt>>()?,
            shadow: given(record.shadow),
            sources: label.sources.into_iter().map(named).collect(),
            untrusted: label.untrusted,
            usage: record.usage.map(Usage::from_proto).transpose()?,
            cost: record.cost_micros.map(Money),
            trace: optional_id(&record.trace)?,
            count: record.count,
            reason: None,
            target: given(record.target),
            payload_hash: given(hex(&record.payload_hash)),
        })
    }
}

/// A principal's id or a personal scope gets its name, and anything else stays as it is.
pub fn named(directory: &Directory, text: String) -> String {
    match Extent::read(directory, &text) {
        Ok(Some(extent)) => extent.name(directory),
        _ => text,
    }
}
