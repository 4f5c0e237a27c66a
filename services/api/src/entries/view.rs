//! Entries as one reader sees them. Content becomes JSON here and nowhere else, and only under a clearance.

use remit_domain::{
    Approver, BuiltIn, CallId, Cause, Consent, Decision, Denial, EngineKind, Entry, EntryKind, Event, FileRef,
    FollowUp, HookName, HookOutcome, HookPoint, ModelFault, ModelName, Outcome, Price, Purpose, Rule, RunId, RunStatus,
    Seq, Stop, Subject, Timestamp, ToolName, Usage, Verdict, Visit,
};
use remit_store::TenantTx;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::notes::NoteView;
use crate::{
    auth::{Caller, Reading},
    http::Result,
    names,
    runs::RunResult,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Entry)]
pub(super) struct EntryView {
    #[schema(value_type = u64)]
    seq: Seq,
    kind: EntryKind,
    run: RunId,
    time: Timestamp,
    #[serde(flatten)]
    body: EntryBody,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum EntryBody {
    Shown {
        content: EntryContent,
        /// The label: what the content was made from.
        sources: Vec<String>,
        untrusted: bool,
        /// An erasure or retention has removed its text and arguments.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        #[schema(required = false)]
        erased: bool,
    },
    /// Stands for this entry and those of its run that follow, up to the next that is shown.
    Withheld { withheld: bool },
}

/// The entry's `kind` says which of these it is.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum EntryContent {
    Input {
        text: String,
        author: String,
        via: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        files: Vec<FileRef>,
        /// What sent it in its author's name, if they did not type it.
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
    },
    RunStarted {
        agent_version: u32,
        engine: EngineKind,
    },
    ModelCall {
        model: ModelName,
        purpose: Purpose,
        direction: Option<String>,
        /// For a million tokens, if the model has one.
        #[serde(skip_serializing_if = "Option::is_none")]
        price: Option<Price>,
    },
    ModelReply {
        text: String,
        calls: Vec<RequestedCall>,
        stop: Stop,
        usage: Usage,
    },
    /// Its text is for the output hooks alone.
    ModelDraft {
        usage: Usage,
    },
    ModelFailure {
        fault: ModelFault,
        message: String,
    },
    HookCall(HookVisit),
    HookResult {
        #[serde(flatten)]
        visit: HookVisit,
        outcome: HookOutcome,
        changed: bool,
        reason: Option<String>,
    },
    ToolCall(Box<CallVerdict>),
    Approval {
        call: CallId,
        approver: Approver,
        decision: Consent,
        by: String,
        comment: Option<String>,
    },
    ToolPending {
        call: CallId,
        tool: Option<ToolName>,
        /// The remote agent's id for it, a sub-agent's session, or `callback`. If null, the run's app is to do the call.
        task: Option<String>,
        expires_at: Timestamp,
    },
    ToolQuestion {
        call: CallId,
        tool: Option<ToolName>,
        /// Its `question`, `choices` and `schema`.
        #[schema(value_type = Option<Object>)]
        asked: Option<Map<String, Value>>,
        expires_at: Timestamp,
    },
    ToolAnswer {
        call: CallId,
        text: String,
        answered_by: String,
    },
    Connection {
        call: CallId,
        /// The host and port.
        to: String,
        decision: Decision,
    },
    ToolResult {
        call: CallId,
        tool: Option<ToolName>,
        outcome: Outcome,
        text: String,
        answered_by: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        files: Vec<FileRef>,
    },
    RunEnded(RunEnd),
    Note(NoteView),
}

/// As the model wrote it.
#[derive(Serialize, ToSchema)]
pub(super) struct RequestedCall {
    call: CallId,
    tool: String,
    arguments: String,
}

impl RequestedCall {
    pub(super) fn all(entry: &Entry) -> Vec<Self> {
        let calls = (0..).zip(entry.calls()).map(|(index, request)| Self {
            call: CallId { asked_in: entry.seq, index },
            tool: request.name.to_string(),
            arguments: request.arguments.to_string(),
        });
        calls.collect()
    }
}

#[derive(Serialize, ToSchema)]
struct CallVerdict {
    call: CallId,
    tool: String,
    /// Null if the model's arguments were not a JSON object.
    #[schema(value_type = Option<Object>)]
    args: Option<Map<String, Value>>,
    decision: Decision,
    reason: String,
    rules: Vec<Rule>,
    /// For an allow. Above 1, the call is being repeated.
    attempt: Option<u32>,
    /// For an allow that goes on with a call which has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    follow_up: Option<FollowUp>,
    /// For an ask.
    approvers: Vec<Approver>,
    /// For an ask or a question.
    expires_at: Option<Timestamp>,
    /// For a deny.
    cause: Option<Denial>,
}

/// It is about a call or an entry.
#[derive(Serialize, ToSchema)]
struct HookVisit {
    hook: HookName,
    on: HookPoint,
    call: Option<CallId>,
    entry: Option<u64>,
}

impl From<Visit> for HookVisit {
    fn from(Visit { hook, point, subject, .. }: Visit) -> Self {
        match subject {
            Subject::Call(call) => Self { hook, on: point, call: Some(call), entry: None },
            Subject::Entry(seq) => Self { hook, on: point, call: None, entry: Some(seq) },
        }
    }
}

#[derive(Serialize, ToSchema)]
struct RunEnd {
    status: RunStatus,
    #[serde(flatten)]
    result: RunResult,
}

pub(super) struct Viewer<'a> {
    caller: &'a Caller,
    reading: &'a Reading,
    /// The run whose entries are being withheld, once its placeholder has been given.
    withholding: Option<RunId>,
}

impl<'a> Viewer<'a> {
    /// Up to `most` entries after `after`. The entry at `after` says whether they begin inside a withheld stretch.
    pub(super) async fn read(
        tx: &mut TenantTx,
        caller: &'a Caller,
        reading: &'a mut Reading,
        after: Seq,
        most: u64,
    ) -> Result<(Self, Vec<Entry>)> {
        let mut entries = tx.history(&reading.session, after, most + u64::from(after > 0)).await?;
        // The entries may be newer than the reading, and draw on documents whose readers it does not have.
        if entries
            .iter()
            .flat_map(|entry| entry.provenance.label.documents())
            .any(|id| !reading.session.documents.contains_key(&id))
        {
            *reading = caller.open(tx, reading.session.id).await?;
        }
        let before = entries.first().is_some_and(|first| first.seq == after).then(|| entries.remove(0));
        let withholding =
            before.filter(|entry| !reading.clearance.covers(&entry.provenance.label)).map(|entry| entry.run);
        Ok((Self { caller, reading, withholding }, entries))
    }

    pub(super) fn may_read(&self, entry: &Entry) -> bool {
        self.reading.clearance.covers(&entry.provenance.label)
    }

    pub(super) fn show(&mut self, entry: &Entry) -> Option<EntryView> {
        let label = &entry.provenance.label;
        let body = if self.may_read(entry) {
            self.withholding = None;
            // A model call stands for the deltas that follow it.
            if entry.content.is_some() || matches!(entry.event, Event::ModelCall { .. }) {
                self.caller.is_given(Some(self.reading.session.id), label);
            }
            let sources = names::sources(self.caller.directory(), label);
            EntryBody::Shown {
                content: self.content(entry),
                sources,
                untrusted: label.is_untrusted(),
                erased: entry.is_erased(),
            }
        } else if self.withholding.replace(entry.run) == Some(entry.run) {
            return None;
        } else {
            EntryBody::Withheld { withheld: true }
        };
        Some(EntryView { seq: entry.seq, kind: entry.event.kind(), run: entry.run, time: entry.at, body })
    }

    fn content(&self, entry: &Entry) -> EntryContent {
        let name = |id| names::principal(self.caller.directory(), id);
        let text = entry.text().map(ToString::to_string).unwrap_or_default();
        match entry.event.clone() {
            Event::Input { actor, .. } | Event::Steer { actor } => EntryContent::Input {
                text,
                author: name(actor.principal),
                via: actor.via.map(name),
                files: entry.files().into(),
                cause: entry.event.prompting().map(|prompting| prompting.cause),
            },
            Event::RunStarted { agent_version, engine } => EntryContent::RunStarted { agent_version, engine },
            Event::ModelCall { model, purpose, billing, .. } => {
                let price = Some(billing.price).filter(|price| *price != Price::default());
                EntryContent::ModelCall { model, purpose, direction: entry.direction().map(|_| text), price }
            }
            Event::ModelReply { stop, usage, .. } => {
                EntryContent::ModelReply { text, calls: RequestedCall::all(entry), stop, usage }
            }
            Event::ModelDraft { usage, .. } => EntryContent::ModelDraft { usage },
            Event::ModelFailure { fault, .. } => EntryContent::ModelFailure { fault, message: text },
            Event::HookCall(visit) => EntryContent::HookCall(visit.into()),
            Event::HookResult { visit, outcome, changed, .. } => {
                // A changed text is not shown here, as a later hook may yet refuse it.
                let is_reason = !changed || matches!(visit.subject, Subject::Call(_));
                EntryContent::HookResult { visit: visit.into(), outcome, changed, reason: is_reason.then_some(text) }
            }
            Event::ToolCall { call, verdict, rules, .. } => {
                let request = entry.calls().first();
                EntryContent::ToolCall(Box::new(CallVerdict {
                    call,
                    tool: request.map(|request| request.name.to_string()).unwrap_or_default(),
                    args: entry.arguments(),
                    decision: verdict.decision(),
                    reason: text,
                    rules,
                    attempt: if let Verdict::Allow { attempt, .. } = verdict { Some(attempt) } else { None },
                    follow_up: if let Verdict::FollowUp(kind) = verdict { Some(kind) } else { None },
                    cause: if let Verdict::Deny(denial) = verdict { Some(denial) } else { None },
                    expires_at: if let Verdict::Ask { expires, .. } | Verdict::Pose { expires } = verdict {
                        Some(expires)
                    } else {
                        None
                    },
                    approvers: verdict.needs().iter().map(|need| need.approver.clone()).collect(),
                }))
            }
            Event::Approval { call, approver, consent, by } => EntryContent::Approval {
                call,
                approver,
                decision: consent,
                by: name(by.principal),
                comment: entry.text().map(|_| text),
            },
            Event::ToolPending { call, tool, expires, task } => {
                EntryContent::ToolPending { call, tool: tool.map(|tool| tool.name), task, expires_at: expires }
            }
            Event::ToolQuestion { call, tool, expires, .. } => EntryContent::ToolQuestion {
                call,
                tool: tool.map(|tool| tool.name),
                asked: entry.arguments(),
                expires_at: expires,
            },
            Event::ToolAnswer { call, by } => EntryContent::ToolAnswer { call, text, answered_by: name(by.principal) },
            Event::Connection { call, allowed_by, .. } => EntryContent::Connection {
                call,
                to: text,
                decision: allowed_by.map_or(Decision::Deny, |_| Decision::Allow),
            },
            Event::ToolResult { call, tool, outcome, by, .. } => EntryContent::ToolResult {
                files: entry.files().into(),
                call,
                // A guest's answer is for the output hooks first. An `output` follows.
                text: if outcome == Outcome::Ok && tool.as_ref().is_some_and(|tool| tool.is(BuiltIn::RunGuest)) {
                    String::new()
                } else {
                    text
                },
                tool: tool.map(|tool| tool.name),
                outcome,
                answered_by: by.map(|by| name(by.principal)),
            },
            Event::Note(note) => EntryContent::Note(NoteView::new(note, entry)),
            Event::RunEnded { ending, .. } => {
                EntryContent::RunEnded(RunEnd { status: ending.status(), result: RunResult::of(entry) })
            }
        }
    }
}
