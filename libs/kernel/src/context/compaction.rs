//! What to do about a conversation that has outgrown its room: first shorten old results, and then summarize.

use remit_domain::{Seq, Stretch};

use super::{
    Context,
    admit::{Line, NOTICE_BYTES},
    fair_share,
};
use crate::{Message, prompt::PICTURE_BYTES};

/// What is left of an old result.
const HEAD_BYTES: usize = 200;

pub(crate) enum Compaction {
    Shorten { through: Seq, keep: u32 },
    Summarize(Stretch),
}

impl Context {
    pub(crate) fn bytes(&self, with_pictures: bool) -> usize {
        bytes(&self.lines) + if with_pictures { self.pictures.len() * PICTURE_BYTES } else { 0 }
    }

    /// `None` if nothing would free anything. A cut falls between turns, so a call is never parted from its results.
    pub(crate) fn compaction(&self, room: usize, with_pictures: bool, may_summarize: bool) -> Option<Compaction> {
        let heard = &self.lines[..self.lines.partition_point(|line| line.joined < Seq::MAX)];
        let newest = heard.last()?.joined;
        let latest = self.latest.map_or(newest, |latest| latest.min(newest));
        let (earlier, latest_turn) = heard.split_at(heard.partition_point(|line| line.joined < latest));
        let freed = |through, keep| self.freed(through, keep, with_pictures);
        let shorten = |through, keep: usize| {
            (freed(through, keep) > 0)
                .then(|| Compaction::Shorten { through, keep: keep.try_into().unwrap_or(u32::MAX) })
        };
        let squeeze = |lines: &[Line], room| {
            shorten(
                newest,
                fair_share(lines.iter().filter_map(result_bytes), room).clamp(HEAD_BYTES, u32::MAX as usize),
            )
        };
        if bytes(latest_turn) > room / 2
            && let Some(squeezed) = squeeze(latest_turn, room / 3)
        {
            return Some(squeezed);
        }

        let old = &heard[..recent_from(heard, room / 4).min(earlier.len())];
        if let Some(through) = old.last().map(|line| line.joined) {
            if self.bytes(with_pictures).saturating_sub(freed(through, HEAD_BYTES)) <= room * 3 / 5 {
                return shorten(through, HEAD_BYTES);
            }
            let is_worth_it = bytes(&old[usize::from(self.has_summary)..]) > room / 8 || bytes(old) > room / 2;
            if may_summarize && is_worth_it {
                return Some(Compaction::Summarize(Stretch { through, room: room.try_into().unwrap_or(u32::MAX) }));
            }
        }
        squeeze(heard, room / 8)
    }

    fn freed(&self, through: Seq, keep: usize, with_pictures: bool) -> usize {
        let is_old_result = |line: &&Line| line.joined <= through && result_bytes(line).is_some();
        let text = self
            .lines
            .iter()
            .filter(is_old_result)
            .filter_map(result_bytes)
            .map(|bytes| bytes.saturating_sub(keep + NOTICE_BYTES));
        let pictures = self.pictures.iter().filter_map(|(place, _)| self.lines.get(*place)).filter(is_old_result);
        text.chain(pictures.filter(|_| with_pictures).map(|_| PICTURE_BYTES)).sum()
    }
}

fn bytes(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.message.bytes()).sum()
}

fn result_bytes(line: &Line) -> Option<usize> {
    match &line.message {
        Message::Tool { text, .. } => Some(text.len()),
        // A failed check, which the host reports under its result's entry.
        Message::User(None, text) if line.seq > line.joined => {
            Some(text.len() - text.find('\n').map_or(0, |end| end + 1))
        }
        Message::User(..) | Message::Assistant { .. } => None,
    }
}

/// Where the recent turns begin: the last one, and as many before it as fit in `room`.
fn recent_from(lines: &[Line], room: usize) -> usize {
    let (mut start, mut taken) = (lines.len(), 0);
    for turn in lines.chunk_by(|one, next| one.joined == next.joined).rev() {
        taken += bytes(turn);
        if taken > room && start < lines.len() {
            break;
        }
        start -= turn.len();
    }
    start
}
