//! The conversation, folded from the journal, and the part of it that an audience may read.

use std::{collections::HashSet, sync::Arc};

use remit_domain::{
    CallId, CallRequest, Clearance, Entry, Event, FileRef, Outcome, PrincipalId, Provenance, RunId, Seq, Subject, Text,
    ToolRef, Visit, is_plain_name, json,
};

use crate::Message;

const WITHHELD: &str = "[Part of the conversation is withheld: not everyone in the audience may read it.]";
const RESTORED: &str = "[The service was restored from a backup here. A task may have gone further than is shown, so \
                        check what was done before you act on one again.]";

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    items: Vec<Item>,
    /// An engine's direction joins the transcript with its reply, so that a failed attempt leaves nothing behind.
    direction: Option<Item>,
    /// Messages that steer a run join it at the next model call, when no tool call is open. If their run has
    /// failed or been cancelled by then, the next run hears them.
    unheard: Vec<Item>,
    call_ids: HashSet<Text>,
    files: Vec<Kept>,
}

/// A file that came with a result.
#[derive(Debug)]
pub(crate) struct Kept {
    seq: Seq,
    pub(crate) run: RunId,
    pub(crate) call: Text,
    pub(crate) provenance: Arc<Provenance>,
    pub(crate) file: FileRef,
}

#[derive(Debug)]
struct Item {
    seq: Seq,
    run: RunId,
    provenance: Arc<Provenance>,
    said: Said,
}

#[derive(Debug)]
enum Said {
    User(Option<PrincipalId>, Text),
    Assistant(Text, Vec<Exchange>),
}

#[derive(Debug)]
struct Exchange {
    id: CallId,
    request: CallRequest,
    result: Option<Answer>,
}

#[derive(Debug)]
struct Answer {
    seq: Seq,
    by: Option<PrincipalId>,
    tool: Option<ToolRef>,
    outcome: Outcome,
    provenance: Arc<Provenance>,
    text: Option<Text>,
}

impl Item {
    fn user(entry: &Entry) -> Option<Self> {
        let author = entry.event.author().map(|author| author.principal);
        Some(Self {
            seq: entry.seq,
            run: entry.run,
            provenance: entry.provenance.clone(),
            said: Said::User(author, entry.text()?.clone()),
        })
    }
}

impl Transcript {
    /// An input joins the conversation when its run starts, not when it arrives.
    pub(crate) fn hear(&mut self, input: &Entry) {
        self.items.extend(Item::user(input));
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Steer { .. } => self.unheard.extend(Item::user(entry)),
            Event::ModelCall { .. } => {
                self.items.append(&mut self.unheard);
                self.direction = Item::user(entry);
            }
            Event::ModelReply { .. } => {
                self.items.extend(self.direction.take());
                let Some(text) = entry.text() else { return };
                let exchanges = (0..).zip(entry.calls()).map(|(index, request)| {
                    let id = CallId { asked_in: entry.seq, index };
                    Exchange { id, request: self.sendable(id, request), result: None }
                });
                let said = Said::Assistant(text.clone(), exchanges.collect());
                self.items.push(Item { seq: entry.seq, run: entry.run, provenance: entry.provenance.clone(), said });
            }
            Event::ToolResult { call, tool, outcome, by, .. } => {
                if let Some(exchange) = self.open_exchange(*call) {
                    let (seq, by) = (entry.seq, by.map(|by| by.principal));
                    let (provenance, text) = (entry.provenance.clone(), entry.text().cloned());
                    exchange.result = Some(Answer { seq, by, tool: tool.clone(), outcome: *outcome, provenance, text });
                    let call = exchange.request.id.clone();
                    let kept = |file: &FileRef| Kept {
                        seq,
                        run: entry.run,
                        call: call.clone(),
                        provenance: entry.provenance.clone(),
                        file: file.clone(),
                    };
                    self.files.extend(entry.files().iter().map(kept));
                }
            }
            Event::RunEnded { ending, .. } if ending.is_by_recovery() => {
                let said = Said::User(None, RESTORED.into());
                self.items.push(Item { seq: entry.seq, run: entry.run, provenance: entry.provenance.clone(), said });
            }
            Event::HookResult { visit: Visit { subject: Subject::Call(call), .. }, changed: true, .. } => {
                if let (Some(exchange), Some(changed)) = (self.open_exchange(*call), entry.calls().first()) {
                    exchange.request.arguments = sendable_arguments(&changed.arguments);
                }
            }
            _ => {}
        }
    }

    fn open_exchange(&mut self, call: CallId) -> Option<&mut Exchange> {
        let Said::Assistant(_, exchanges) = &mut self.items.last_mut()?.said else { return None };
        exchanges.iter_mut().find(|exchange| exchange.id == call)
    }

    pub(crate) fn files<'a>(&'a self, clearance: &'a Clearance) -> impl DoubleEndedIterator<Item = &'a Kept> {
        self.files.iter().filter(|kept| clearance.covers(&kept.provenance.label))
    }

    /// Puts other words in place of a message or a result. The files that came with it are then out of the model's reach.
    pub(crate) fn reword(&mut self, seq: Seq, words: &Text) {
        self.files.retain(|kept| kept.seq != seq);
        for item in self.items.iter_mut().chain(&mut self.unheard) {
            match &mut item.said {
                Said::User(_, text) if item.seq == seq => text.clone_from(words),
                Said::User(..) => {}
                Said::Assistant(_, exchanges) => {
                    let answers = exchanges.iter_mut().filter_map(|exchange| exchange.result.as_mut());
                    answers.filter(|answer| answer.seq == seq).for_each(|answer| answer.text = Some(words.clone()));
                }
            }
        }
    }

    /// One malformed call in the history would make a provider refuse every later request.
    fn sendable(&mut self, id: CallId, request: &CallRequest) -> CallRequest {
        let plain = request.id.len() <= 40 && is_plain_name(&request.id.replace(['.', ':'], "_"));
        let own = (0..).map(|clash| if clash == 0 { id.to_string() } else { format!("{id}_{clash}") }).map(Text::from);
        let mut ids = plain.then(|| request.id.clone()).into_iter().chain(own);
        CallRequest {
            id: ids.find(|candidate| self.call_ids.insert(candidate.clone())).unwrap_or_default(),
            name: if is_plain_name(&request.name) { request.name.clone() } else { "invalid_tool_name".into() },
            arguments: sendable_arguments(&request.arguments),
        }
    }

    /// The admit and propagate rules: the messages that `clearance` covers, with their provenance added to `read`.
    pub(crate) fn admit(&self, run: RunId, clearance: &Clearance, read: &mut Provenance) -> Vec<Message> {
        let mut admits = |provenance: &Provenance| {
            clearance.covers(&provenance.label) && {
                read.absorb(provenance);
                true
            }
        };
        let mut messages = Vec::with_capacity(self.items.len() * 2);
        for item in self.items.iter().chain(&self.unheard) {
            match (&item.said, admits(&item.provenance)) {
                (Said::User(author, text), true) => messages.push(Message::User(*author, text.clone())),
                (Said::Assistant(text, exchanges), true) if text.trim().is_empty() && exchanges.is_empty() => {}
                (Said::Assistant(text, exchanges), true) => {
                    let calls = exchanges.iter().map(|exchange| exchange.request.clone()).collect();
                    messages.push(Message::Assistant { text: text.clone(), calls });
                    messages.extend(exchanges.iter().map(|exchange| {
                        let result = exchange
                            .result
                            .as_ref()
                            .filter(|result| result.text.is_some() && admits(&result.provenance));
                        let text =
                            result.and_then(|result| result.text.clone()).unwrap_or_else(|| exchange.stub_result());
                        Message::Tool {
                            call: exchange.request.id.clone(),
                            text,
                            by: result.and_then(|result| result.by),
                        }
                    }));
                }
                (Said::Assistant(_, exchanges), false) if item.run == run && !exchanges.is_empty() => {
                    messages.extend(stubs(exchanges));
                }
                (_, false) => {
                    let placeholder = Message::Assistant { text: WITHHELD.into(), calls: Vec::new() };
                    if messages.last() != Some(&placeholder) {
                        messages.push(placeholder);
                    }
                }
            }
        }
        messages
    }
}

fn sendable_arguments(text: &Text) -> Text {
    match json::arguments(text) {
        Ok(arguments) if arguments.is_empty() => "{}".into(),
        Ok(_) => text.clone(),
        Err(_) => serde_json::json!({"invalid_arguments": text}).to_string().into(),
    }
}

/// The present run's finished calls stay in view without their content, so that the model does not repeat them.
fn stubs(exchanges: &[Exchange]) -> impl Iterator<Item = Message> {
    let id = |exchange: &Exchange| Text::from(format!("withheld_{}", exchange.id));
    let stub = |exchange: &Exchange| {
        let tool = exchange.result.as_ref().and_then(|result| result.tool.as_ref());
        let name = tool.map_or("invalid_tool_name".into(), |tool| tool.name.for_model().into());
        CallRequest { id: id(exchange), name, arguments: r#"{"withheld":true}"#.into() }
    };
    let asked = Message::Assistant { text: Text::default(), calls: exchanges.iter().map(stub).collect() };
    let answered = exchanges.iter().map(move |exchange| Message::Tool {
        call: id(exchange),
        text: exchange.stub_result(),
        by: None,
    });
    [asked].into_iter().chain(answered)
}

impl Exchange {
    fn stub_result(&self) -> Text {
        let ran = self.result.as_ref().is_some_and(|result| result.outcome != Outcome::NotRun);
        let fate = if ran { "This call was made; do not repeat it" } else { "This call was not run" };
        match self.result.as_ref().is_some_and(|result| result.text.is_none()) {
            true => format!("[{fate}. Its result has been erased.]").into(),
            false => format!("[{fate}. Its result is withheld: not everyone in the audience may read it.]").into(),
        }
    }
}
