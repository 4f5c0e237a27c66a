//! The model, the tools and the hook of a simulated history.
//!
//! The model answers with a digest of its whole context, so any difference in what it saw shows in what it says, and no
//! filter on the text could find it. Tools put a mark such as `<hr>` in their results and the model repeats the marks,
//! which tells what a text was really made from, whatever its label says.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use rand::RngExt;
use remit_domain::{
    CallRequest, Content, Event, HookOutcome, HookPoint, HookReport, ModelFault, ModelReport, Report, RunId, Scope,
    Stop, ToolReport, Usage,
};

use super::{tenant::TOOLS, world::World};
use crate::{Act, HookAct, Message, ModelAct, Permit, ToolAct};

/// People say it, and the hook never lets it through.
pub(super) const CARD_NUMBER: &str = "4111-1111";

pub(super) fn marks(text: &str) -> BTreeSet<&str> {
    text.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)).collect()
}

impl World {
    pub(super) fn act(&mut self, permit: &Permit) {
        let report = match permit.act() {
            Act::Model(act) => Report::Model(self.model(act)),
            Act::Tool(act) => Report::Tool(self.tool(permit.run(), act)),
            Act::Hook(act) => Report::Hook(self.hook(act)),
            Act::Connect(_) => unreachable!("no simulated command knocks"),
        };
        self.flying.push((permit.intent(), report));
    }

    fn model(&mut self, ModelAct { prompt, .. }: &ModelAct) -> ModelReport {
        let (mut open, mut context) = (Vec::new(), String::new());
        for message in &prompt.messages {
            assert_eq!(
                matches!(message, Message::Tool { .. }),
                !open.is_empty(),
                "seed {}: a malformed history",
                self.seed
            );
            let (Message::User(_, text) | Message::Assistant { text, .. } | Message::Tool { text, .. }) = message;
            context += text;
            match message {
                Message::Assistant { calls, .. } => {
                    open.extend(calls.iter().inspect(|call| context += &call.arguments).map(|call| &call.id))
                }
                Message::Tool { call, .. } => assert_eq!(open.remove(0), call, "seed {}", self.seed),
                Message::User(..) => {}
            }
        }
        assert!(
            !(self.tenant.hooked && context.contains(CARD_NUMBER)),
            "seed {}: a model saw unchecked input",
            self.seed
        );
        assert!(open.is_empty(), "seed {}: an unanswered call", self.seed);
        for (person, mark) in
            self.tenant.audience.iter().flat_map(|person| marks(&context).into_iter().map(|mark| (*person, mark)))
        {
            assert!(
                self.tenant.may_read(person, mark),
                "seed {}: {mark} was admitted before person {person}",
                self.seed
            );
        }
        if self.dice.random_ratio(1, 12) {
            return ModelReport::Failed { cause: "busy".into(), fault: ModelFault::Transient, begun: false };
        }
        let mut digest = DefaultHasher::new();
        context.hash(&mut digest);
        let text = format!(
            "{:x}{}",
            digest.finish(),
            marks(&context).iter().map(|mark| format!("<{mark}>")).collect::<String>()
        );
        let call = |name: &str| CallRequest {
            id: "same".into(),
            name: name.into(),
            arguments: format!(r#"{{"text":"{text}","question":"{text}"}}"#).into(),
        };
        let calls = (0..self.pick(&[0, 0, 1, 1, 2]).unwrap()).map(|_| call(self.pick(&TOOLS).unwrap())).collect();
        ModelReport::Replied {
            content: Content::with_calls(text.as_str(), calls),
            stop: Stop::Done,
            usage: Usage::default(),
        }
    }

    fn tool(&mut self, run: RunId, act: &ToolAct) -> ToolReport {
        let asker = self.stored.iter().find_map(|entry| match entry.event {
            Event::Input { actor, .. } if entry.run == run => Some(actor),
            _ => None,
        });
        let sent = act.arguments["text"].as_str().unwrap();
        let answer = match act.tool.name.as_str() {
            "payroll" => format!("<hr>{}", self.secret),
            "ledger" => "<finance>".into(),
            "diary" => format!("<{}>", Scope::Personal(asker.unwrap().principal)),
            "lookup" => "<org>".into(),
            // A notice board that everybody reads. Its tool is `never`.
            _ => {
                assert!(self.posted.insert(act.idempotency_key.clone()), "seed {}: an action was repeated", self.seed);
                self.bob_received.push(sent.into());
                "<org>".into()
            }
        };
        if self.dice.random_ratio(1, 10) {
            ToolReport::Lost(answer.into())
        } else {
            ToolReport::Succeeded(format!("{answer}{sent}").into())
        }
    }

    fn hook(&mut self, HookAct { point, body, .. }: &HookAct) -> HookReport {
        let outcome = match self.dice.random_range(0..16) {
            0 => HookOutcome::Failed,
            1 if *point != HookPoint::AfterTool => HookOutcome::Deny,
            _ => HookOutcome::Allow,
        };
        let masks = outcome == HookOutcome::Allow && *point == HookPoint::Input && body.contains(CARD_NUMBER);
        HookReport { change: masks.then(|| "masked".into()), ..HookReport::plain(outcome, "") }
    }
}
