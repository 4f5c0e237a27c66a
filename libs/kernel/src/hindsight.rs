//! Looks back into a whole journal: at what a model was shown, and for what was said.

use remit_domain::{Entry, Event, Label, Provenance, Purpose, Seq, Session};

use crate::{Prompt, context::Frame, journal::State};

pub struct Hindsight(State);

impl Hindsight {
    /// `entries` are the session's, from the first.
    pub fn of(session: &Session, entries: &[Entry]) -> Self {
        Self(State::default().after(session, entries))
    }

    /// For the model call that follows the entries, and whether its instructions and tools are still known.
    ///
    /// A call's label is the union of all that it was admitted to, so that label admits just the same again.
    pub fn prompt(&self, call: &Entry) -> Option<(Prompt, bool)> {
        let (Event::ModelCall { framing, .. }, transcript) = (&call.event, &self.0.transcript) else { return None };
        let own = call.content.as_ref().and_then(|content| content.frame.as_ref());
        if matches!(call.event, Event::ModelCall { purpose: Purpose::Guest, .. }) {
            let prompt = self.0.active.as_ref()?.guest.prompt.with(own.map(|own| &**own)).read(framing.tool_use);
            let is_known = prompt.is_some();
            return Some((prompt.unwrap_or_default().into_prompt(false), is_known));
        }
        let frame = if framing.has_frame { own } else { transcript.frame.as_ref() };
        let frame: Option<Frame> = frame.and_then(|text| serde_json::from_str(text).ok());
        let (admits, through) =
            (|label: &Label| call.provenance.label.includes(label), framing.summarizes.map(|it| it.through));
        let (context, is_known) =
            (transcript.admit(call.run, &admits, Provenance::clone(&call.provenance), through), frame.is_some());
        Some((frame.unwrap_or_default().around(context, call.direction().cloned(), *framing), is_known))
    }

    /// Passages with all the words, among what `label` includes, and what they were made from.
    pub fn search(&self, query: &str, label: &Label) -> Option<(String, Provenance)> {
        self.0.transcript.search(query, label)
    }

    pub fn page(&self, entry: Seq, offset: usize, label: &Label) -> Option<(String, Provenance)> {
        self.0.transcript.page(entry, offset, label)
    }
}
