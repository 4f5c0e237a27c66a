//! Folds a run into an engine again, with no model or tool, and finds the first thing that it would now do otherwise.
//!
//! The host's own entries are taken as they are: verdicts, retries, hooks, reminders and summaries.

use std::sync::Arc;

use remit_domain::{
    Caller, Denial, Effect, Ending, EngineKind, Entry, Event, Failure, ModelRequest, Note, Provenance, Purpose, Seq,
    SessionId, Verdict,
};
use remit_engines::{Engine, graph::Graph};

use super::{Maker, Run, State};

pub struct Replay {
    /// The engine's decisions that were made alike.
    pub steps: u32,
    pub difference: Option<Difference>,
}

/// Neither side quotes any content.
pub struct Difference {
    pub seq: Seq,
    pub recorded: String,
    pub proposed: Vec<String>,
}

impl Replay {
    /// `entries` are one run's, from its input.
    pub fn of(session: SessionId, entries: &[Entry], engine: EngineKind, graph: Option<&Arc<Graph>>) -> Self {
        let (mut state, mut steps) = (State::default(), 0);
        for entry in entries {
            if let Some(run) = &mut state.active
                && let Some(recorded) = decision(entry, run)
            {
                graph.inspect(|graph| {
                    run.engine.equip(Arc::clone(graph), Provenance::said_in(session, run.actor.principal))
                });
                let proposed = run.engine.propose();
                if !proposed.iter().any(|effect| is_alike(effect, &recorded)) {
                    let recorded = describe(&recorded, run);
                    let other = |effect| {
                        Some(describe(effect, run))
                            .map(|said| if said == recorded { said + ", with other content" } else { said })
                    };
                    let proposed = proposed.iter().filter_map(other).collect();
                    return Self { steps, difference: Some(Difference { seq: entry.seq, recorded, proposed }) };
                }
                steps += 1;
            }
            match entry.event {
                Event::RunStarted { agent_version, .. } => {
                    state.apply(&Entry { event: Event::RunStarted { agent_version, engine }, ..entry.clone() })
                }
                _ => state.apply(entry),
            }
        }
        Self { steps, difference: None }
    }
}

/// The effect that the engine must have proposed, if the entry follows from one.
fn decision(entry: &Entry, run: &Run) -> Option<Effect> {
    let text = entry.text().cloned().unwrap_or_default();
    let derived = |value| remit_domain::Derived { value, provenance: entry.provenance.clone() };
    Some(match &entry.event {
        Event::ModelCall { purpose: purpose @ (Purpose::Answer | Purpose::Plan | Purpose::Step), framing, .. } => {
            Effect::Model(ModelRequest {
                purpose: *purpose,
                direction: entry.direction().map(ToString::to_string),
                tools: framing.tool_use,
            })
        }
        Event::ToolCall { verdict: Verdict::Deny(Denial::NotWanted), .. } => return None,
        Event::ToolCall { call, .. } => run
            .calls
            .get(call)
            .filter(|call| call.maker == Maker::Model && call.tool.is_none())
            .map(|_| Effect::Tool(*call))?,
        Event::Note(Note::Step) => Effect::Step(derived(text)),
        Event::Note(Note::Call(Caller::Node)) => Effect::Call(remit_domain::Derived {
            value: entry.calls().first()?.clone(),
            provenance: entry.provenance.clone(),
        }),
        Event::Note(Note::Call(Caller::Launch)) => Effect::Launch,
        Event::Note(Note::Draft | Note::Output) if run.draft.is_none() => Effect::Say(derived(text)),
        Event::RunEnded { ending: Ending::Completed, .. } => Effect::Finish(0),
        Event::RunEnded { ending: Ending::Failed(Failure::NodeFailed), .. } => Effect::Fail(Failure::NodeFailed, text),
        _ => return None,
    })
}

fn is_alike(proposed: &Effect, recorded: &Effect) -> bool {
    match (proposed, recorded) {
        (Effect::Finish(_), Effect::Finish(_)) => true,
        // A journal from before prompts were kept does not say whether tools were allowed.
        (Effect::Model(one), Effect::Model(other)) => {
            (one.purpose, &one.direction) == (other.purpose, &other.direction)
        }
        _ => proposed == recorded,
    }
}

fn describe(effect: &Effect, run: &Run) -> String {
    match effect {
        Effect::Model(request) => format!("a model call for the {}", request.purpose),
        Effect::Tool(call) => match run.calls.get(call).and_then(|call| call.tool.as_ref()) {
            Some(tool) => format!("the call {call} of `{}`", tool.name),
            None => format!("the call {call}"),
        },
        Effect::Call(call) => format!("a call of `{}` by the node `{}`", call.value.name, call.value.id),
        Effect::Step(step) if step.value.is_empty() => "the start of a graph".into(),
        Effect::Step(step) => format!("a step after `{}`", step.value.lines().take(8).collect::<Vec<_>>().join("`, `")),
        Effect::Launch => "the start of a guest".into(),
        Effect::Say(_) => "an output".into(),
        Effect::Finish(_) => "the end of the run".into(),
        Effect::Fail(..) => "a failure".into(),
    }
}
