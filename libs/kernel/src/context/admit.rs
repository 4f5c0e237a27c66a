//! The admit and propagate rules: the part of the conversation that an audience may read, and what it was made from.

use remit_domain::{CallRequest, FileRef, FileRole, Label, Outcome, Provenance, RunId, Seq, Text, limits};

use super::{
    Transcript, is_pass,
    transcript::{Answer, Exchange, Item, Said, Shortening},
};
use crate::Message;

const WITHHELD: &str = "[Part of the conversation is withheld: not everyone in the audience may read it.]";
/// What a shortened result says of itself takes no more than this.
pub(super) const NOTICE_BYTES: usize = 80;

pub(crate) struct Context {
    pub(super) lines: Vec<Line>,
    pub(super) pictures: Vec<(usize, FileRef)>,
    pub(crate) read: Provenance,
    /// If so, that is the first line.
    pub(super) has_summary: bool,
    pub(crate) is_compacted: bool,
    /// Where the run's latest turn joined: its last reply, or else its input. No model has read what follows that.
    pub(super) latest: Option<Seq>,
    /// The run's own input, and the messages that steer it.
    pub(super) tasks: Vec<Seq>,
}

pub(super) struct Line {
    pub(super) message: Message,
    pub(super) seq: Seq,
    /// A call and its results have the same. What has yet to join has the highest.
    pub(super) joined: Seq,
}

struct Admission<'a> {
    context: Context,
    admits: &'a dyn Fn(&Label) -> bool,
    shortenings: Vec<&'a Shortening>,
    shortened: Vec<Seq>,
    run: RunId,
}

impl Transcript {
    /// With `through`, only what had joined by then, and no result shortened.
    pub(crate) fn admit(
        &self,
        run: RunId,
        admits: &dyn Fn(&Label) -> bool,
        read: Provenance,
        through: Option<Seq>,
    ) -> Context {
        let summary = self.summary(admits);
        let from = summary.map_or(0, |summary| summary.through);
        let applies = |it: &&Shortening| through.is_none() && it.through > from && admits(&it.provenance.label);
        let shortenings = Vec::from_iter(self.shortenings.iter().filter(applies));
        let (has_summary, is_compacted) = (summary.is_some(), summary.is_some() || !shortenings.is_empty());
        let mut context = Context {
            lines: Vec::new(),
            pictures: Vec::new(),
            read,
            has_summary,
            is_compacted,
            latest: None,
            tasks: Vec::new(),
        };
        shortenings.iter().for_each(|shortening| context.read.absorb(&shortening.provenance));
        if let Some(summary) = summary {
            context.read.absorb(&summary.provenance);
            context.lines.push(Line { message: Message::User(None, summary.text.clone()), seq: 0, joined: from });
        }
        let mut admission = Admission { context, admits, shortenings, shortened: Vec::new(), run };
        let items =
            self.items[self.items.partition_point(|item| item.joined <= from)..].iter().map(|item| (item, item.joined));
        let all = items.chain(self.unheard.iter().map(|item| (item, Seq::MAX)));
        all.filter(|(_, joined)| through.is_none_or(|last| *joined <= last))
            .for_each(|(item, joined)| admission.take(item, joined));

        let Admission { mut context, shortened, .. } = admission;
        let is_shown = |seq, file: &FileRef| {
            file.is_picture()
                && matches!(file.role, FileRole::Media | FileRole::Attachment)
                && !shortened.contains(&seq)
        };
        let place = |seq| context.lines.iter().position(|line| line.seq == seq && line.joined > self.last_failure);
        let shown = self.files(admits).filter(|kept| is_shown(kept.seq, &kept.file));
        let mut pictures = Vec::from_iter(shown.filter_map(|kept| Some((place(kept.seq)?, kept.file.clone()))));
        pictures.sort_by_key(|(place, _)| *place);
        context.pictures = pictures.split_off(pictures.len().saturating_sub(limits::PROMPT_PICTURES));
        context
    }
}

impl Admission<'_> {
    fn lets_in(&mut self, provenance: &Provenance) -> bool {
        let is_admitted = (self.admits)(&provenance.label);
        if is_admitted {
            self.context.read.absorb(provenance);
        }
        is_admitted
    }

    fn take(&mut self, item: &Item, joined: Seq) {
        if item.run == self.run && (self.context.latest.is_none() || matches!(item.said, Said::Assistant(..))) {
            self.context.latest = Some(joined);
        }
        self.context.tasks.extend((item.run == self.run && matches!(item.said, Said::User(..))).then_some(item.seq));
        let line = |message| Line { message, seq: item.seq, joined };
        let lines: Vec<Line> = match (&item.said, self.lets_in(&item.provenance)) {
            (Said::User(author, text), true) => vec![line(Message::User(*author, text.clone()))],
            (Said::Reminder(text), true) => vec![line(Message::User(None, format!("[Reminder] {text}").into()))],
            (Said::Assistant(text, exchanges, _), true) if text.trim().is_empty() && exchanges.is_empty() => return,
            (Said::Assistant(text, exchanges, reasoning), true) => {
                let calls = exchanges.iter().map(|exchange| exchange.request.clone()).collect();
                let asked = line(Message::Assistant { text: text.clone(), calls, reasoning: reasoning.clone() });
                [asked].into_iter().chain(exchanges.iter().map(|exchange| self.result(exchange, joined))).collect()
            }
            (Said::Checks(exchanges), true) => {
                exchanges.iter().filter_map(|exchange| self.failure(exchange, joined)).collect()
            }
            (Said::Assistant(_, exchanges, _), false) if item.run == self.run && !exchanges.is_empty() => {
                stubs(exchanges).map(line).collect()
            }
            (Said::Reminder(_) | Said::Checks(_), false) => return,
            (_, false) => {
                let placeholder = Message::Assistant { text: WITHHELD.into(), calls: Vec::new(), reasoning: None };
                let is_repeat = self.context.lines.last().is_some_and(|last| last.message == placeholder);
                Vec::from_iter((!is_repeat).then(|| line(placeholder)))
            }
        };
        self.context.lines.extend(lines);
    }

    fn answer<'e>(&mut self, exchange: &'e Exchange) -> Option<(&'e Answer, &'e Text)> {
        let answer = exchange.result.as_ref()?;
        answer.text.as_ref().filter(|_| self.lets_in(&answer.provenance)).map(|text| (answer, text))
    }

    fn result(&mut self, exchange: &Exchange, joined: Seq) -> Line {
        let (seq, text, by) = match self.answer(exchange) {
            Some((answer, text)) => (answer.seq, self.shorten(text, answer.seq, joined), answer.by),
            None => (0, exchange.stub_result(), None),
        };
        Line { message: Message::Tool { call: exchange.request.id.clone(), text, by }, seq, joined }
    }

    /// A check's call has the check's name for its id.
    fn failure(&mut self, exchange: &Exchange, joined: Seq) -> Option<Line> {
        let (answer, text) =
            self.answer(exchange).filter(|(answer, text)| !is_pass(&exchange.request, answer.outcome, text))?;
        let text = format!("[The check `{}` failed]\n{}", exchange.request.id, self.shorten(text, answer.seq, joined));
        Some(Line { message: Message::User(None, text.into()), seq: answer.seq, joined })
    }

    fn shorten(&mut self, text: &Text, seq: Seq, joined: Seq) -> Text {
        let Some(keep) = self.shortenings.iter().filter(|it| joined <= it.through).map(|it| it.keep as usize).min()
        else {
            return text.clone();
        };
        self.shortened.push(seq);
        if text.len() <= keep + NOTICE_BYTES {
            return text.clone();
        }
        let head = &text[..text.floor_char_boundary(keep)];
        format!("{head}\n[Shortened from {} bytes. It is entry {seq} of the history.]", text.len()).into()
    }
}

impl Context {
    pub(crate) fn messages(&self) -> impl Iterator<Item = &Message> + Clone {
        self.lines.iter().map(|line| &line.message)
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
    let asked =
        Message::Assistant { text: Text::default(), calls: exchanges.iter().map(stub).collect(), reasoning: None };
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
