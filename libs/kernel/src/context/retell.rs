//! The conversation, for an engine that has a context of its own.

use std::collections::BTreeMap;

use remit_domain::{PrincipalId, limits};
use serde_json::{Value, json};

use super::{Context, clip, last_that_fit};
use crate::{Message, prompt::name_speakers};

/// Of a guest's task: for the earlier turns, for each result, and for each call.
const RETOLD_BYTES: usize = 64 << 10;
const RESULT_BYTES: usize = 2 << 10;
const ARGUMENT_BYTES: usize = 300;

impl Context {
    pub(crate) fn name_speakers(&mut self, speakers: &BTreeMap<PrincipalId, String>) {
        self.lines.iter_mut().for_each(|line| name_speakers(std::slice::from_mut(&mut line.message), speakers));
    }

    /// The latest messages that fit in a result, as a JSON list.
    pub(crate) fn to_json(&self) -> String {
        let said = self.messages().filter_map(|message| match message {
            Message::User(_, text) => Some(("user", text)),
            Message::Assistant { text, .. } if !text.is_empty() => Some(("assistant", text)),
            Message::Assistant { .. } | Message::Tool { .. } => None,
        });
        let said = Vec::from_iter(
            said.map(|(role, text)| json!({"role": role, "text": clip(text, limits::RESULT_BYTES / 8)})),
        );
        let kept = last_that_fit(said.iter().map(|one| one.to_string().len() + 1), limits::RESULT_BYTES - 2);
        json!(said[said.len() - kept..]).to_string()
    }

    /// The run's messages that have had no answer, after what came before them.
    pub(crate) fn to_task(&self) -> String {
        let answered =
            self.lines.iter().rposition(|line| !matches!(line.message, Message::User(..))).map_or(0, |last| last + 1);
        let (mut new, mut turns) = (Vec::new(), Vec::new());
        for (place, line) in self.lines.iter().enumerate() {
            let is_task = self.tasks.contains(&line.seq);
            match &line.message {
                Message::User(_, text) if is_task && place >= answered => new.push(&**text),
                message => turns.push(turn(message, is_task || (place == 0 && self.has_summary))),
            }
        }
        let (mut excess, count) =
            (turns.iter().map(|(_, text)| text.len()).sum::<usize>().saturating_sub(RETOLD_BYTES), turns.len());
        for dropped in [Worth::Result, Worth::Message, Worth::Call] {
            turns.retain(|(worth, text)| {
                let stays = *worth != dropped || excess == 0;
                excess = if stays { excess } else { excess.saturating_sub(text.len()) };
                stays
            });
        }
        let gap = if turns.len() < count {
            format!(" {} of its turns are left out.", count - turns.len())
        } else {
            String::new()
        };
        let (turns, new) = (turns.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n"), new.join("\n\n"));
        if count == 0 {
            new
        } else {
            format!("[The conversation so far. Its calls have been made.{gap}]\n{turns}\n\n[The new message]\n{new}")
        }
    }
}

/// What is left out first comes first. A call outlasts the rest, so that it is not made again.
#[derive(PartialEq)]
enum Worth {
    Result,
    Message,
    Call,
    Task,
}

fn turn(message: &Message, is_task: bool) -> (Worth, String) {
    let (worth, turn) = match message {
        Message::User(_, text) => {
            (if is_task { Worth::Task } else { Worth::Message }, json!({"user": clip(text, RETOLD_BYTES / 4)}))
        }
        Message::Assistant { text, calls, .. } if calls.is_empty() => {
            (Worth::Message, json!({"you": clip(text, RETOLD_BYTES / 4)}))
        }
        Message::Assistant { calls, .. } => {
            let calls = calls.iter().map(|call| format!("{} {}", call.name, clip(&call.arguments, ARGUMENT_BYTES)));
            (Worth::Call, json!({"called": calls.collect::<Value>()}))
        }
        Message::Tool { text, .. } => (Worth::Result, json!({"result": clip(text, RESULT_BYTES)})),
    };
    (worth, turn.to_string())
}
