//! The conversation, folded from the journal.

use std::{collections::BTreeSet, sync::Arc};

use remit_domain::{
    BuiltIn, CallId, CallRequest, Caller, Entry, Event, Failure, FileRef, FileRole, Label, Note, Outcome, PrincipalId,
    Provenance, Purpose, Reasoning, RunId, Seq, Subject, Text, ToolRef, Visit, is_plain_name, json,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{digest, gauge::Gauge, pins::Pins, summary::GAP};

const RESTORED: &str = "[The service was restored from a backup here. A task may have gone further than is shown, so \
                        check what was done before you act on one again.]";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub(super) items: Vec<Item>,
    /// An engine's direction joins the transcript with its reply, so that a failed attempt leaves nothing behind.
    direction: Option<Item>,
    /// Messages that steer a run, and the host's notes, join it at the next model call, when no tool call is open. If
    /// their run has failed or been cancelled by then, the next run hears them.
    pub(super) unheard: Vec<Item>,
    call_ids: BTreeSet<u64>,
    files: Vec<Kept>,
    pub(super) summaries: Vec<Summary>,
    pub(super) shortenings: Vec<Shortening>,
    /// How far the summary goes that the latest model call was shown.
    summarized: Seq,
    /// The items that had joined by then are no longer in memory.
    pruned: Seq,
    /// The end of the last run that failed. A picture that a provider refuses must not end every later run too.
    pub(super) last_failure: Seq,
    /// The latest model call is a guest's, which has a conversation of its own.
    is_guests: bool,
    pub(crate) pins: Pins,
    pub(crate) gauge: Gauge,
    /// That of the latest model call, unless it has been erased.
    pub(crate) frame: Option<Text>,
}

/// A file that came with a message or a result.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub(super) seq: Seq,
    pub(crate) provenance: Arc<Provenance>,
    pub(crate) file: FileRef,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Item {
    pub(super) seq: Seq,
    /// The entry at which it joined the conversation. Items are in this order.
    pub(super) joined: Seq,
    pub(super) run: RunId,
    pub(super) provenance: Arc<Provenance>,
    pub(super) said: Said,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Said {
    User(Option<PrincipalId>, Text),
    Reminder(Text),
    Assistant(Text, Vec<Exchange>, Option<Arc<Reasoning>>),
    Checks(Vec<Exchange>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Exchange {
    pub(super) id: CallId,
    pub(super) request: CallRequest,
    pub(super) result: Option<Answer>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) seq: Seq,
    pub(super) by: Option<PrincipalId>,
    pub(super) tool: Option<ToolRef>,
    pub(super) outcome: Outcome,
    pub(super) provenance: Arc<Provenance>,
    pub(super) text: Option<Text>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Summary {
    pub(super) through: Seq,
    pub(super) provenance: Arc<Provenance>,
    pub(super) text: Text,
    /// No model could write it, and none has replied since. If none does, the provider was down, and the next run tries again.
    is_tentative: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Shortening {
    pub(super) through: Seq,
    pub(super) keep: u32,
    pub(super) provenance: Arc<Provenance>,
}

impl Item {
    fn new(entry: &Entry, said: Said) -> Self {
        Self { seq: entry.seq, joined: entry.seq, run: entry.run, provenance: entry.provenance.clone(), said }
    }

    fn user(entry: &Entry) -> Option<Self> {
        Some(Self::new(entry, Said::User(entry.event.speaker().map(|author| author.principal), entry.text()?.clone())))
    }

    pub(super) fn exchanges(&self) -> &[Exchange] {
        if let Said::Assistant(_, exchanges, _) | Said::Checks(exchanges) = &self.said { exchanges } else { &[] }
    }

    fn exchanges_mut(&mut self) -> &mut [Exchange] {
        if let Said::Assistant(_, exchanges, _) | Said::Checks(exchanges) = &mut self.said {
            exchanges
        } else {
            &mut []
        }
    }
}

impl Transcript {
    /// An input joins the conversation when its run starts, not when it arrives.
    pub(crate) fn hear(&mut self, input: &Entry, start: Seq) {
        self.items.extend(Item::user(input).map(|item| Item { joined: start, ..item }));
        self.pins.hear(input);
        self.keep_files(input);
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        if let Event::ModelCall { purpose, .. } = entry.event {
            self.is_guests = purpose == Purpose::Guest;
        }
        if self.is_guests && matches!(entry.event, Event::ModelCall { .. } | Event::ModelReply { .. }) {
            return;
        }
        self.pins.apply(entry);
        self.gauge.apply(entry);
        match &entry.event {
            Event::Steer { .. } => {
                self.unheard.extend(Item::user(entry));
                self.keep_files(entry);
            }
            Event::ModelCall { framing, .. } => {
                self.hear_the_rest(entry.seq);
                self.direction = entry.direction().and_then(|_| Item::user(entry));
                self.summarized =
                    self.summary(&|label| entry.provenance.label.includes(label)).map_or(0, |it| it.through);
                if framing.has_frame {
                    self.frame = entry.content.as_ref().and_then(|content| content.frame.clone());
                }
            }
            Event::ModelReply { .. } => {
                self.summaries.iter_mut().for_each(|summary| summary.is_tentative = false);
                self.items.extend(self.direction.take().map(|item| Item { joined: entry.seq, ..item }));
                let Some(content) = &entry.content else { return };
                let exchanges = exchanges(entry, |id, request| self.sendable(id, request));
                self.items.push(Item::new(
                    entry,
                    Said::Assistant(content.text.clone(), exchanges, content.reasoning.clone()),
                ));
            }
            Event::ToolResult { call, tool, outcome, by, .. } => {
                if let Some(exchange) = self.open_exchange(*call) {
                    let (seq, by) = (entry.seq, by.map(|by| by.principal));
                    let (provenance, text) = (entry.provenance.clone(), entry.text().cloned());
                    exchange.result = Some(Answer { seq, by, tool: tool.clone(), outcome: *outcome, provenance, text });
                    self.keep_files(entry);
                }
            }
            Event::Note(note) => self.take_note(*note, entry),
            Event::RunEnded { ending, .. } => {
                self.unheard.retain(|item| item.run != entry.run || !matches!(item.said, Said::Reminder(_)));
                if ending.failure() == Some(Failure::ModelError) {
                    self.summaries.retain(|summary| !summary.is_tentative);
                }
                if ending.failure().is_some() {
                    self.last_failure = entry.seq;
                }
                self.items.extend(ending.is_by_recovery().then(|| Item::new(entry, Said::User(None, RESTORED.into()))));
            }
            Event::HookResult { visit: Visit { subject: Subject::Call(call), .. }, changed: true, .. } => {
                if let (Some(exchange), Some(changed)) = (self.open_exchange(*call), entry.calls().first()) {
                    exchange.request.arguments = sendable_arguments(&changed.arguments);
                }
            }
            _ => {}
        }
    }

    fn hear_the_rest(&mut self, at: Seq) {
        self.items.extend(self.unheard.drain(..).map(|item| Item { joined: at, ..item }));
    }

    /// One that has been erased stands for nothing.
    fn take_note(&mut self, note: Note, entry: &Entry) {
        let (Some(text), provenance) = (entry.text().cloned(), entry.provenance.clone()) else { return };
        match note {
            Note::Guidance => self.unheard.extend(Item::user(entry)),
            Note::Reminder(_) => self.unheard.push(Item::new(entry, Said::Reminder(text))),
            Note::Checks { .. } => {
                self.items.push(Item::new(entry, Said::Checks(exchanges(entry, |_, request| request.clone()))))
            }
            Note::Shortening { through, keep } => {
                self.shortenings.retain(|old| old.provenance != provenance || old.through > through || old.keep < keep);
                self.shortenings.push(Shortening { through, keep, provenance });
            }
            Note::Summary { through } => {
                self.summaries.push(Summary { through, provenance, is_tentative: text.contains(GAP), text })
            }
            Note::Call(Caller::Launch) => self.hear_the_rest(entry.seq),
            Note::Step
                if self.items.last().iter().flat_map(|last| last.exchanges()).all(|one| one.result.is_some()) =>
            {
                self.hear_the_rest(entry.seq);
            }
            // Whatever engine comes next must know what has been done.
            Note::Call(Caller::Guest) => {
                let exchanges = exchanges(entry, |id, request| self.sendable(id, request));
                self.items.push(Item::new(entry, Said::Assistant(text, exchanges, None)));
            }
            // A graph that converses may answer with its model's last reply.
            Note::Output => {
                let is_said = |last: &Item| {
                    last.run == entry.run && matches!(&last.said, Said::Assistant(said, ..) if *said == text)
                };
                if !self.items.iter().rfind(|item| matches!(item.said, Said::Assistant(..))).is_some_and(is_said) {
                    self.items.push(Item::new(entry, Said::Assistant(text, Vec::new(), None)));
                }
            }
            Note::Todos | Note::Decision | Note::Plan | Note::Notification => {}
            Note::Step | Note::Call(Caller::Node | Caller::Permission) | Note::Reported { .. } | Note::Draft => {}
        }
    }

    fn keep_files(&mut self, entry: &Entry) {
        let kept = |file: &FileRef| Kept { seq: entry.seq, provenance: entry.provenance.clone(), file: file.clone() };
        self.files
            .extend(entry.files().iter().filter(|file| file.role == FileRole::Result || file.is_picture()).map(kept));
    }

    fn open_exchange(&mut self, call: CallId) -> Option<&mut Exchange> {
        let since = self.items.iter_mut().rev().take_while(|item| item.joined >= call.asked_in);
        since.flat_map(Item::exchanges_mut).find(|exchange| exchange.id == call)
    }

    pub(crate) fn files(&self, admits: impl Fn(&Label) -> bool) -> impl Iterator<Item = &Kept> {
        self.files.iter().filter(move |kept| admits(&kept.provenance.label))
    }

    pub(super) fn summary(&self, admits: &dyn Fn(&Label) -> bool) -> Option<&Summary> {
        self.summaries.iter().rfind(|summary| admits(&summary.provenance.label))
    }

    /// Whether `prune` would drop anything.
    pub(crate) fn can_prune(&self) -> bool {
        self.summarized > self.pruned
    }

    /// Drops what the summary in use stands for.
    pub(crate) fn prune(&mut self) {
        self.pruned = self.pruned.max(self.summarized);
        self.items.retain(|item| item.joined > self.pruned);
        self.summaries.retain(|summary| summary.through >= self.pruned);
        self.shortenings.retain(|shortening| shortening.through > self.pruned);
    }

    /// Whether this audience's context needs what has been pruned.
    pub(crate) fn is_short_for(&self, admits: &dyn Fn(&Label) -> bool) -> bool {
        self.summary(admits).map_or(0, |summary| summary.through) < self.pruned
    }

    /// Puts other words in place of a message or a result. The files that came with it are then out of the model's reach.
    pub(crate) fn reword(&mut self, seq: Seq, words: &Text) {
        self.files.retain(|kept| kept.seq != seq);
        self.pins.reword(seq, words);
        for item in self.items.iter_mut().chain(&mut self.unheard) {
            if let Said::User(_, text) = &mut item.said
                && item.seq == seq
            {
                text.clone_from(words);
            }
            let answers = item.exchanges_mut().iter_mut().filter_map(|exchange| exchange.result.as_mut());
            answers.filter(|answer| answer.seq == seq).for_each(|answer| answer.text = Some(words.clone()));
        }
    }

    /// One malformed call in the history would make a provider refuse every later request.
    fn sendable(&mut self, id: CallId, request: &CallRequest) -> CallRequest {
        let plain = request.id.len() <= 40 && is_plain_name(&request.id.replace(['.', ':'], "_"));
        let own = (0..).map(|clash| if clash == 0 { id.to_string() } else { format!("{id}_{clash}") }).map(Text::from);
        let mut ids = plain.then(|| request.id.clone()).into_iter().chain(own);
        CallRequest {
            id: ids.find(|candidate| self.call_ids.insert(digest([&**candidate]))).unwrap_or_default(),
            name: if is_plain_name(&request.name) { request.name.clone() } else { "invalid_tool_name".into() },
            arguments: sendable_arguments(&request.arguments),
        }
    }
}

fn exchanges(entry: &Entry, mut request: impl FnMut(CallId, &CallRequest) -> CallRequest) -> Vec<Exchange> {
    let ids = (0..).map(|index| CallId { asked_in: entry.seq, index });
    ids.zip(entry.calls()).map(|(id, asked)| Exchange { id, request: request(id, asked), result: None }).collect()
}

fn sendable_arguments(text: &Text) -> Text {
    match json::arguments(text) {
        Ok(arguments) if arguments.is_empty() => "{}".into(),
        Ok(_) => text.clone(),
        Err(_) => serde_json::json!({"invalid_arguments": text}).to_string().into(),
    }
}

/// For the result of a check. An object that has been cut, or is broken, may have said anything.
pub(crate) fn is_pass(check: &CallRequest, outcome: Outcome, text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let is_object = text.starts_with('{') && &*check.name != BuiltIn::Shell.as_str();
    outcome == Outcome::Ok
        && (!is_object || serde_json::from_str::<Value>(text).is_ok_and(|answer| answer["ok"] != false))
}
