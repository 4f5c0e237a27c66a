//! One driver's calls in flight, and the model, tools and hook that answer them.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use remit_domain::{
    CallRequest, Content, HookOutcome, HookReport, ModelFault, ModelReport, Report, Retry, Seq, Stop, ToolReport, Usage,
};

use super::{
    checks::Checked,
    scene::{Case, Scene},
    store::{Fence, Lease},
};
use crate::{Act, Permit, simulation::tenant::TOOLS};

#[derive(Default)]
pub(super) struct Flights(Vec<(Permit, Stage)>);

#[derive(PartialEq)]
enum Stage {
    Unsent,
    Sent,
    Answered,
}

impl Flights {
    pub(super) fn start(&mut self, permit: Permit) {
        self.0.push((permit, Stage::Unsent));
    }

    pub(super) fn keep_only(&mut self, wanted: impl Fn(Seq) -> bool) {
        self.0.retain(|(permit, _)| wanted(permit.intent()));
    }

    pub(super) fn all_repeatable(&self) -> bool {
        self.0.iter().all(|(permit, _)| permit.act().is_repeatable())
    }

    pub(super) fn any_sent(&self) -> bool {
        self.0.iter().any(|(_, stage)| *stage != Stage::Unsent)
    }

    pub(super) fn any_answered(&self) -> bool {
        self.0.iter().any(|(_, stage)| *stage == Stage::Answered)
    }

    pub(super) fn take_answered(&mut self, dice: &mut StdRng) -> Vec<(Seq, Report)> {
        let answered = self.0.extract_if(.., |(_, stage)| *stage == Stage::Answered);
        answered.map(|(permit, _)| (permit.intent(), answer(permit.act(), dice))).collect()
    }

    /// One call is sent, or is answered.
    pub(super) fn step(&mut self, lease: &Lease, scene: &mut Scene) -> Checked {
        if self.0.is_empty() {
            return Ok(());
        }
        let chosen = scene.dice.random_range(0..self.0.len());
        let (permit, stage) = &mut self.0[chosen];
        if *stage != Stage::Unsent {
            *stage = Stage::Answered;
        } else if scene.now >= lease.until && scene.store.switched_off != Some(Fence::StillValid) {
            scene.saw(Some(lease.worker), Case::SendHeldBack);
        } else {
            scene.chronicle.note(scene.now, format_args!("worker {}: acts on {}", lease.worker, permit.intent()));
            scene.checks.sending(&scene.store, lease, permit)?;
            if matches!(permit.act(), Act::Tool(act) if act.retry == Retry::Never) {
                scene.saw(Some(lease.worker), Case::NeverToolRan);
            }
            *stage = Stage::Sent;
        }
        Ok(())
    }
}

fn answer(act: &Act, dice: &mut StdRng) -> Report {
    let fails = dice.random_ratio(1, 10);
    match act {
        Act::Connect(_) => unreachable!("no simulated command knocks"),
        Act::Model(_) if fails => {
            Report::Model(ModelReport::Failed { cause: "busy".into(), fault: ModelFault::Transient, begun: false })
        }
        Act::Model(_) => {
            let count = *[0, 0, 1, 1, 2].choose(dice).unwrap();
            // `post` is the tool that must never run twice, so it is asked for most.
            let call = |_| CallRequest {
                id: "same".into(),
                name: if dice.random() { "post" } else { TOOLS.choose(dice).unwrap() }.into(),
                arguments: r#"{"question":"Why?"}"#.into(),
            };
            let content = Content::with_calls("Well.", (0..count).map(call).collect());
            Report::Model(ModelReport::Replied { content, stop: Stop::Done, usage: Usage::default() })
        }
        Act::Tool(_) if fails => Report::Tool(ToolReport::Lost("No answer came.".into())),
        Act::Tool(_) => Report::Tool(ToolReport::Succeeded("Done.".into())),
        Act::Hook(_) => Report::Hook(HookReport::plain(HookOutcome::Allow, "")),
    }
}
