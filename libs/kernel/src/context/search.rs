//! `search_history`: finds and pages what has been said, as the hooks have left it.

use std::sync::Arc;

use remit_domain::{Label, Provenance, Seq};

use super::{
    Transcript,
    transcript::{Item, Said},
};

const HITS: usize = 8;
const AROUND_BYTES: usize = 150;
const PAGE_BYTES: usize = 4000;

struct Passage<'a> {
    seq: Seq,
    from: &'a str,
    text: String,
    provenance: &'a Arc<Provenance>,
}

impl Item {
    fn passages(&self) -> impl Iterator<Item = Passage<'_>> {
        // A search would otherwise find itself.
        let exchanges = || self.exchanges().iter().filter(|exchange| &*exchange.request.name != "search_history");
        let (from, text) = match &self.said {
            Said::User(_, text) => ("message", text.to_string()),
            Said::Assistant(text, ..) => (
                "you",
                exchanges()
                    .fold(text.to_string(), |text, it| format!("{text}\n{} {}", it.request.name, it.request.arguments)),
            ),
            Said::Reminder(_) | Said::Checks(_) => ("", String::new()),
        };
        let results = exchanges().filter_map(|exchange| {
            let answer = exchange.result.as_ref()?;
            Some(Passage {
                seq: answer.seq,
                from: &exchange.request.name,
                text: answer.text.as_deref()?.into(),
                provenance: &answer.provenance,
            })
        });
        [Passage { seq: self.seq, from, text, provenance: &self.provenance }].into_iter().chain(results)
    }
}

impl Transcript {
    /// Only what a call with this label was made from, newest first.
    fn passages<'a>(&'a self, label: &'a Label) -> impl Iterator<Item = Passage<'a>> {
        let items = self.items.iter().rev().filter(|item| label.includes(&item.provenance.label));
        items.flat_map(Item::passages).filter(|passage| label.includes(&passage.provenance.label))
    }

    pub(crate) fn search(&self, query: &str, label: &Label) -> Option<(String, Provenance)> {
        let query = query.to_lowercase();
        let hit = |passage: &Passage<'_>| {
            let folded = passage.text.to_lowercase();
            // The passage is around the word that is rarest in it.
            let (_, at) =
                query.split_whitespace().map(|word| (folded.matches(word).count(), folded.find(word))).min()?;
            let at = at?;
            let edge = |at| passage.text.floor_char_boundary(at);
            let from = edge(at.saturating_sub(AROUND_BYTES));
            Some(format!(
                "[Entry {}, {}, at byte {from}] {}\n",
                passage.seq,
                passage.from,
                &passage.text[from..edge(at + AROUND_BYTES)]
            ))
        };
        let hits = self.passages(label).filter_map(|passage| Some((hit(&passage)?, &**passage.provenance)));
        let (lines, drawn): (String, Vec<_>) = hits.take(HITS).unzip();
        Some((lines, Provenance::union(drawn)?))
    }

    pub(crate) fn page(&self, seq: Seq, offset: usize, label: &Label) -> Option<(String, Provenance)> {
        let Passage { text, provenance, .. } = self.passages(label).find(|passage| passage.seq == seq)?;
        let start = text.floor_char_boundary(offset);
        let end = text.floor_char_boundary(start + PAGE_BYTES);
        Some((
            format!("[Bytes {start} to {end} of {}]\n{}", text.len(), &text[start..end]),
            Provenance::clone(provenance),
        ))
    }
}
