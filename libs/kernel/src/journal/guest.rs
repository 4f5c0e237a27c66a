//! A guest is one long call. What it asks for meanwhile comes here as petitions, and each passes the gate as an effect
//! of its own. The guest gets a response only once that is committed, and only while the audience may read it.

use std::{collections::VecDeque, sync::Arc};

use remit_domain::{
    ActionKind, BuiltIn, CallId, CallRequest, Caller, Content, Derived, Entry, Event, Failure, ModelFault, Note,
    Outcome, Purpose, Seq, Stop, Text, Timestamp, Usage, limits,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Call, Flight, Journal, screen::Screened};
use crate::{
    GuestPrompt, Permit,
    gate::{Halt, ModelVerdict, Passage},
    guest_prompt::Parts,
};

#[derive(Debug)]
pub enum Petition {
    Model(GuestPrompt),
    Call {
        tool: Text,
        arguments: Text,
    },
    Permission {
        kind: ActionKind,
        title: Text,
        input: Text,
    },
    /// It gets no response.
    Report {
        kind: ActionKind,
        title: Text,
        failed: bool,
    },
    /// The guest no longer waits for the call or reply of this number, which therefore must not begin.
    Withdrawal(u64),
}

#[derive(Debug, Clone)]
pub enum Response {
    Reply {
        text: Text,
        calls: Vec<CallRequest>,
        stop: Stop,
        usage: Usage,
    },
    /// The prompt is larger than the model's window.
    Overflow,
    Result {
        is_error: bool,
        text: Text,
    },
}

/// What a run's entries say of its guest.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct GuestState {
    pub(crate) prompt: Parts,
    requests: u32,
    /// Of what it has had written in the journal.
    bytes: usize,
    /// The latest entry that settles a model call of the present guest.
    reply: Seq,
}

impl GuestState {
    pub(super) fn apply(&mut self, entry: &Entry) {
        if let (
            Event::ModelCall { purpose: Purpose::Guest, .. }
            | Event::Note(Note::Call(Caller::Guest | Caller::Permission)),
            Some(content),
        ) = (&entry.event, &entry.content)
        {
            self.bytes += content
                .calls
                .iter()
                .map(|call| &call.arguments)
                .chain(&content.frame)
                .map(|text| text.len())
                .sum::<usize>();
        }
        match &entry.event {
            Event::ModelCall { purpose: Purpose::Guest, .. } => {
                self.prompt = self.prompt.with(entry.content.as_ref().and_then(|content| content.frame.as_deref()));
            }
            Event::ModelReply { .. } | Event::ModelFailure { fault: ModelFault::Overflow, .. } => {
                self.reply = entry.seq
            }
            Event::Note(Note::Call(Caller::Launch)) => self.reply = 0,
            Event::Note(Note::Call(Caller::Guest | Caller::Permission) | Note::Reported { .. }) => self.requests += 1,
            _ => {}
        }
    }

    fn limit_reached(&self) -> Option<String> {
        let requests =
            (self.requests > limits::GUEST_REQUESTS).then(|| format!("{} calls and reports", limits::GUEST_REQUESTS));
        requests.or_else(|| {
            (self.bytes > limits::GUEST_BYTES)
                .then(|| format!("{} bytes of prompts and arguments", limits::GUEST_BYTES))
        })
    }
}

/// Those that this worker has yet to respond to, by their numbers.
#[derive(Default)]
pub(super) struct Petitions {
    /// The intent of the guest that they are from.
    guest: Seq,
    /// A run has one model call at a time.
    prompts: VecDeque<(u64, GuestPrompt)>,
    calls: Vec<(u64, CallId)>,
    /// The calls that the guest has given up on, until they are closed or sent.
    withdrawn: Vec<CallId>,
    /// The latest reply that has been given.
    given: Seq,
    /// In a turn that is not committed yet, each with its entry.
    decided: Vec<(u64, Seq, Response)>,
    confirmed: Vec<(u64, Response)>,
}

impl Petitions {
    pub(super) fn retract(&mut self) {
        self.decided.clear();
    }

    pub(super) fn confirm(&mut self) {
        for (number, seq, response) in self.decided.drain(..) {
            if self.prompts.pop_front_if(|(first, _)| *first == number).is_some() {
                self.given = seq;
            }
            self.calls.retain(|(open, _)| *open != number);
            self.confirmed.push((number, response));
        }
    }

    fn is_decided(&self, number: u64) -> bool {
        self.decided.iter().any(|(decided, ..)| *decided == number)
    }
}

impl Journal {
    /// One from a guest that has ended changes nothing.
    pub fn petition(&mut self, number: u64, guest: Seq, petition: Petition, now: Timestamp) {
        self.retract();
        let Some(run) =
            self.state.active.as_ref().filter(|run| self.awaits(guest) && run.guest.limit_reached().is_none())
        else {
            return;
        };
        let provenance = Arc::new(run.read.clone());
        if self.petitions.guest != guest {
            self.petitions = Petitions { guest, ..Petitions::default() };
        }
        let mut call = |caller, name: Text, arguments| {
            self.note_call(
                caller,
                Derived { value: CallRequest { id: Text::default(), name, arguments }, provenance: provenance.clone() },
                now,
            );
            self.petitions.calls.push((number, CallId { asked_in: self.head(), index: 0 }));
        };
        match petition {
            Petition::Call { tool, arguments } => call(Caller::Guest, tool, arguments),
            Petition::Permission { kind, title, input } => {
                let arguments = json!({"kind": kind, "title": title, "input": input}).to_string();
                call(Caller::Permission, BuiltIn::GuestAction.as_str().into(), arguments.into());
            }
            Petition::Model(prompt) => self.petitions.prompts.push_back((number, prompt)),
            Petition::Report { kind, title, failed } => {
                self.note(provenance, Note::Reported { kind, failed }, Content::text(title), now)
            }
            Petition::Withdrawal(earlier) => self.withdraw(earlier),
        }
        self.certain = self.head();
    }

    pub fn has_guest(&self) -> bool {
        self.state.active.iter().flat_map(|run| run.calls.values()).any(|call| call.guest().is_some())
    }

    /// The responses that have been committed, by their petitions' numbers.
    pub fn responses(&mut self) -> Vec<(u64, Response)> {
        std::mem::take(&mut self.petitions.confirmed)
    }

    /// The first prompt stays once it has been sent, or the next would get its reply.
    fn withdraw(&mut self, number: u64) {
        let (Some(run), Petitions { prompts, calls, withdrawn, given, .. }) = (&self.state.active, &mut self.petitions)
        else {
            return;
        };
        let is_sent = run.model_call.is_some() || run.draft.is_some() || run.guest.reply > *given;
        let sent = prompts.front().map(|(first, _)| *first).filter(|_| is_sent);
        prompts.retain(|(open, _)| *open != number || sent == Some(number));
        withdrawn.retain(|call| run.calls.contains_key(call));
        withdrawn.extend(calls.extract_if(.., |(open, _)| *open == number).map(|(_, call)| call));
    }

    /// Closes a guest that has been lost, or a call that it has given up on, before any of its calls can begin. Returns
    /// whether it did.
    pub(super) fn close_unawaited(&mut self, now: Timestamp) -> bool {
        let (Some(run), before) = (&self.state.active, self.head()) else { return false };
        let lost = run.calls.iter().find(|(_, call)| call.guest().is_some_and(|guest| !self.is_flying(guest)));
        let mut withdrawn = self.petitions.withdrawn.iter().filter_map(|id| run.calls.get_key_value(id));
        let unbegun = withdrawn.find(|(id, call)| call.attempts() == 0 && !self.is_away(**id, call));
        match (lost.map(|(id, _)| *id), unbegun.map(|(id, call)| (*id, call.tool.clone()))) {
            (Some(guest), _) => {
                self.close_as_unknown(guest, "The worker stopped before the harness had answered.", None, now)
            }
            (None, Some((id, tool))) => self.abandon_call(id, tool, "The harness has stopped waiting for it.", now),
            (None, None) => {}
        }
        self.head() > before
    }

    pub(super) fn launch(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<Option<Permit>, Halt> {
        let guest = passage.agent.guest.as_ref();
        let guest =
            guest.ok_or_else(|| Halt(Failure::Undefined, "The agent's engine has no `guest` any more.".into()))?;
        let has_workspace = self.state.workspace.provenance.as_ref().is_none_or(|held| passage.admits(&held.label));
        let arguments = json!({"program": guest.program(), "has_workspace": has_workspace}).to_string().into();
        let value = CallRequest { id: Text::default(), name: BuiltIn::RunGuest.as_str().into(), arguments };
        self.once_screened(passage, now, |journal| match passage.guests_share(&journal.state.past()) {
            Some(read) => journal.note_call(Caller::Launch, Derived { value, provenance: Arc::new(read) }, now),
            None => journal.needs_originals = true,
        })
    }

    pub(super) fn serve_guest(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<Option<Permit>, Halt> {
        let Some(run) = &self.state.active else { return Ok(None) };
        let Some(guest) = run.calls.values().find_map(Call::guest) else { return Ok(None) };
        if !passage.admits(&run.read.label) {
            let cause = "Not everyone in the audience may read what the harness has been told, so it was stopped. The next run starts it clean.";
            return Err(Halt(Failure::AccessLost, cause.into()));
        }
        if let Some(limit) = run.guest.limit_reached() {
            return Err(Halt(Failure::GuestFailed, format!("The harness reached its limit of {limit}.")));
        }
        if guest != self.petitions.guest {
            return Ok(None);
        }
        if let Screened::NotYet(permit) = self.screen_for_engine(passage, now)? {
            return Ok(permit);
        }
        for (number, call) in self.petitions.calls.clone() {
            let result = (!self.petitions.is_decided(number)).then(|| self.result_of(call)).flatten();
            self.petitions.decided.extend(result.map(|(seq, response)| (number, seq, response)));
        }
        self.serve_prompts(passage, now)
    }

    /// As the hooks have left it.
    fn result_of(&self, wanted: CallId) -> Option<(Seq, Response)> {
        self.state.active.as_ref().filter(|run| !run.calls.contains_key(&wanted))?;
        let (entry, outcome) = self.entries.iter().rev().find_map(|entry| match entry.event {
            Event::ToolResult { call, outcome, .. } if call == wanted => Some((entry, outcome)),
            _ => None,
        })?;
        let passed = if outcome == Outcome::NotRun {
            Some(entry)
        } else {
            self.state.unchecked.get(&entry.seq).map(|one| &one.entry)
        };
        let text = passed.and_then(Entry::text).cloned();
        let is_error = outcome != Outcome::Ok || text.is_none();
        Some((
            entry.seq,
            Response::Result {
                is_error,
                text: text.unwrap_or("The result was refused by the organization's checks.".into()),
            },
        ))
    }

    fn serve_prompts(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<Option<Permit>, Halt> {
        let Some(run) = self.state.active.as_ref().filter(|run| run.model_call.is_none()) else { return Ok(None) };
        let first =
            self.petitions.prompts.front().map(|(first, _)| *first).filter(|first| !self.petitions.is_decided(*first));
        if let Some((first, reply)) =
            first.zip(self.entry(run.guest.reply).filter(|reply| reply.seq > self.petitions.given))
        {
            let response = match reply.event {
                Event::ModelReply { stop, usage, .. } => Response::Reply {
                    text: reply.text().cloned().unwrap_or_default(),
                    calls: reply.calls().into(),
                    stop,
                    usage,
                },
                _ => Response::Overflow,
            };
            self.petitions.decided.push((first, run.guest.reply, response));
        }
        let Some((_, prompt)) = self.petitions.prompts.iter().find(|(number, _)| !self.petitions.is_decided(*number))
        else {
            return Ok(None);
        };
        let verdict = passage.judge_guests_model(run, &self.state.past(), prompt.clone(), self.head() + 1)?;
        let ModelVerdict::Call(permit, read, event, content) = verdict else { return Ok(None) };
        self.append(run.id, now, Arc::new(read), event, content);
        self.flights.insert(permit.intent(), Flight::Flying(None));
        Ok(Some(permit))
    }
}
