//! What outlasts a summary word for word: the task, the plan, decisions, todos, and the workspace's instructions.

use std::sync::Arc;

use remit_domain::{Entry, Event, Label, Note, PrincipalId, Provenance, RunId, Seq, Text};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// Of one kind and label. Older decisions stay in the log, and in the summaries that were made meanwhile.
const MOST: usize = 64;

/// In the order that they are shown in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum PinKind {
    Guidance,
    FirstMessage,
    Task,
    Plan,
    Decision,
    Todos,
    Notification,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(super) kind: PinKind,
    /// For an audience, it takes the place of the earlier ones of its kind and subject.
    subject: u64,
    pub(super) seq: Seq,
    pub(crate) run: RunId,
    pub(super) author: Option<PrincipalId>,
    pub(crate) provenance: Arc<Provenance>,
    pub(crate) text: Text,
    /// Of what it said before any hook changed it.
    pub(crate) digest: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pins(Vec<Pin>);

pub(crate) fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hash = Xxh3::new();
    for text in texts {
        hash.update(text.as_bytes());
        hash.update(&[0xff]);
    }
    hash.digest()
}

impl Pins {
    pub(super) fn hear(&mut self, input: &Entry) {
        let is_first = self.0.iter().all(|pin| pin.kind != PinKind::FirstMessage);
        self.add(if is_first { PinKind::FirstMessage } else { PinKind::Task }, input.seq, input);
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        let first_line = || digest(entry.text().and_then(|text| text.lines().next()));
        match entry.event {
            Event::Steer { .. } => self.add(PinKind::Task, entry.seq, entry),
            Event::Note(Note::Guidance) => self.add(PinKind::Guidance, first_line(), entry),
            Event::Note(Note::Plan) => self.add(PinKind::Plan, 0, entry),
            Event::Note(Note::Decision) => self.add(PinKind::Decision, entry.seq, entry),
            Event::Note(Note::Todos) => self.add(PinKind::Todos, 0, entry),
            Event::Note(Note::Notification) => self.add(PinKind::Notification, 0, entry),
            Event::RunEnded { .. } => {
                self.0.retain(|pin| pin.run != entry.run || !matches!(pin.kind, PinKind::Task | PinKind::Plan))
            }
            _ => {}
        }
    }

    fn add(&mut self, kind: PinKind, subject: u64, entry: &Entry) {
        let Some(text) = entry.text().cloned() else { return };
        let is_alike = |pin: &Pin| pin.kind == kind && pin.provenance.label == entry.provenance.label;
        self.0.retain(|pin| !is_alike(pin) || pin.subject != subject);
        if self.0.iter().filter(|pin| is_alike(pin)).count() >= MOST
            && let Some(oldest) = self.0.iter().position(is_alike)
        {
            self.0.remove(oldest);
        }
        let key = entry.arguments().and_then(|arguments| Some(digest([arguments.get("key")?.as_str()?])));
        let (author, provenance) = (entry.event.speaker().map(|author| author.principal), entry.provenance.clone());
        self.0.push(Pin {
            kind,
            subject,
            seq: entry.seq,
            run: entry.run,
            author,
            provenance,
            digest: key.unwrap_or_else(|| digest([&*text])),
            text,
        });
    }

    pub(super) fn reword(&mut self, seq: Seq, words: &Text) {
        self.0.iter_mut().filter(|pin| pin.seq == seq).for_each(|pin| pin.text.clone_from(words));
    }

    /// Oldest first.
    pub(super) fn standing(&self, admits: impl Fn(&Label) -> bool) -> Vec<&Pin> {
        let mut seen = std::collections::BTreeSet::new();
        let admitted = self.0.iter().rev().filter(|pin| admits(&pin.provenance.label));
        let mut pins = Vec::from_iter(admitted.filter(|pin| seen.insert((pin.kind, pin.subject))));
        pins.reverse();
        pins
    }

    pub(crate) fn of(&self, kind: PinKind, admits: impl Fn(&Label) -> bool) -> impl Iterator<Item = &Pin> {
        self.standing(admits).into_iter().filter(move |pin| pin.kind == kind)
    }
}
