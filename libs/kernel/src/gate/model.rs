//! The verdict on a model call: which model, its context, and whether that must first be compacted.

use std::sync::Arc;

use remit_domain::{
    Billing, Content, Event, Failure, Framing, HookPoint, Label, ModelName, ModelRequest, ModelSpec, Note, Part,
    Provenance, Purpose, Seq, StopTarget, Stretch, Text, ToolUse, limits,
};

use super::{Act, Halt, ModelAct, Passage, Past, Permit};
use crate::{
    Prompt,
    context::{Compaction, Context, Frame, Transcript},
    journal::Run,
};

/// A second is for when the first was made for a larger window than the model turns out to have.
const SUMMARIES_IN_A_ROW: u32 = 2;
const LEAST_ROOM: usize = 1024;

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one, and none is kept")]
pub(crate) enum ModelVerdict {
    /// With the entry of its intent, under the provenance of everything in the context.
    Call(Permit, Provenance, Event, Option<Content>),
    /// For a budget.
    Wait,
    Shorten(Provenance, Note),
    /// No model is left to write the summary that was asked for.
    GiveUpSummary,
    /// The audience may not read the summary, and what that stands for is not in memory.
    NeedOriginals,
}

/// A prompt that has yet to be put together.
struct Draft<'a> {
    model: &'a Arc<ModelSpec>,
    context: Context,
    frame: Frame,
    frame_text: String,
}

impl Passage<'_> {
    /// Builds the context from what the audience may read.
    pub(crate) fn judge_model(
        &self,
        run: &Run,
        past: &Past<'_>,
        request: &ModelRequest,
        intent: Seq,
    ) -> Result<ModelVerdict, Halt> {
        let (transcript, admits) = (past.transcript, |label: &Label| self.admits(label));
        if !self.may_step(run)? {
            return Ok(ModelVerdict::Wait);
        }
        if transcript.is_short_for(&admits) {
            return Ok(ModelVerdict::NeedOriginals);
        }
        let mut context = transcript.admit(run.id, &admits, self.own(), None);
        self.skills_label().inspect(|label| context.read.label.absorb(label));
        if let Some(chosen_by) = &run.chosen_by {
            let lost = || {
                Halt(
                    Failure::AccessLost,
                    "Not everyone in the audience may read what the graph's route has depended on.".into(),
                )
            };
            context.read.absorb(Some(chosen_by).filter(|it| admits(&it.label)).ok_or_else(lost)?);
        }
        let model = match self.model(run, &context.read.label) {
            Err(Halt(Failure::ModelError, _)) if run.attempts.summary.is_some() => {
                return Ok(ModelVerdict::GiveUpSummary);
            }
            model => model?,
        };
        let frame = self.frame(model, past, &context);
        frame.drop_unsent_reasoning(&mut context);
        let draft = Draft { model, context, frame_text: frame.to_text(), frame };
        match self.compaction(run, transcript, &draft)? {
            None => self.intend(run, transcript, draft, (request, None), intent),
            Some(Compaction::Shorten { through, keep }) => {
                Ok(ModelVerdict::Shorten(draft.context.read, Note::Shortening { through, keep }))
            }
            Some(Compaction::Summarize(stretch)) => {
                let context = transcript.admit(run.id, &admits, self.own(), Some(stretch.through));
                let frame = Frame { speakers: self.speakers(&context), ..Frame::default() };
                let request = ModelRequest { purpose: Purpose::Summary, direction: None, tools: ToolUse::Forbidden };
                self.intend(
                    run,
                    transcript,
                    Draft { model, context, frame_text: frame.to_text(), frame },
                    (&request, Some(stretch)),
                    intent,
                )
            }
        }
    }

    /// False while it must wait for a budget.
    pub(super) fn may_step(&self, run: &Run) -> Result<bool, Halt> {
        if run.steps >= self.agent.max_steps {
            let message =
                format!("The run reached its limit of {} steps. Raise the agent's `max_steps`.", self.agent.max_steps);
            return Err(Halt(Failure::StepLimit, message));
        }
        match self.gate.shortfall.as_ref().filter(|shortfall| shortfall.run == run.id) {
            Some(shortfall) if !shortfall.may_pass => Err(Halt(Failure::Budget, shortfall.reason.clone())),
            shortfall => Ok(shortfall.is_none()),
        }
    }

    /// The first of the agent's models that has not failed in this run, and is fit for the context.
    pub(super) fn model(&self, run: &Run, context: &Label) -> Result<&Arc<ModelSpec>, Halt> {
        let (gate, given_up) = (self.gate, &run.attempts.given_up);
        let usable = |name: &ModelName| {
            if let Some(reason) = gate.overrides.stopped([StopTarget::Model(name.clone())]) {
                return Err(Halt(Failure::Stopped, reason));
            }
            gate.catalog
                .model(name)
                .ok_or_else(|| Halt(Failure::Undefined, format!("The model `{name}` is not defined.")))
        };
        let is_allowed = |name: &&ModelName| gate.settings.allows_model(name);
        let all = [&self.agent.model].into_iter().chain(self.agent.fallback_models.iter().filter(is_allowed));
        let mut left =
            all.filter(|name| given_up.iter().all(|(failed, _)| failed != *name)).filter_map(|name| usable(name).ok());
        match (left.find(|model| self.is_cleared(model, context)), given_up.last()) {
            (Some(model), _) => Ok(model),
            (None, Some((_, cause))) => Err(Halt(Failure::ModelError, cause.to_string())),
            (None, None) => usable(&self.agent.model),
        }
    }

    pub(super) fn is_cleared(&self, model: &ModelSpec, label: &Label) -> bool {
        let may_send = |list: &Vec<_>| {
            label.sources().all(|source| self.gate.session.may_send(source, list, self.standing.rights.id()))
        };
        model.cleared_for.as_ref().is_none_or(may_send)
    }

    /// A context that seems too large, and cannot be made smaller, is sent all the same: only the provider knows.
    fn compaction(&self, run: &Run, transcript: &Transcript, draft: &Draft<'_>) -> Result<Option<Compaction>, Halt> {
        let (attempts, bytes) = (&run.attempts, draft.bytes());
        let room =
            transcript.gauge.room(draft.model, |label| self.admits(label)).into_iter().chain(attempts.ceiling).min();
        let is_on = self.agent.has(Part::Compaction) && attempts.overflows <= limits::OVERFLOWS;
        let compaction = room.filter(|room| is_on && bytes > *room).and_then(|room| {
            // Where the tools and instructions take it all, only a refusal shows that the rest must shrink.
            let halved =
                attempts.refused.as_ref().map(|(refused, _)| refused.saturating_sub(draft.frame_text.len()) / 2);
            let room = room.checked_sub(draft.frame_text.len()).filter(|left| *left >= LEAST_ROOM).or(halved)?;
            draft.context.compaction(room, draft.frame.vision, attempts.summaries < SUMMARIES_IN_A_ROW)
        });
        match &attempts.refused {
            Some((refused, cause)) if compaction.is_none() && (!is_on || bytes >= *refused) => {
                let advice = "The context does not fit, and nothing more can be taken out. Send less, give the agent fewer tools or instructions, or use a model with a larger window.";
                Err(Halt(Failure::ContextFull, format!("{advice} {cause}")))
            }
            _ => Ok(compaction),
        }
    }

    fn intend(
        &self,
        run: &Run,
        transcript: &Transcript,
        draft: Draft<'_>,
        (request, summarizes): (&ModelRequest, Option<Stretch>),
        intent: Seq,
    ) -> Result<ModelVerdict, Halt> {
        let (bytes, has_frame) =
            (draft.bytes().try_into().unwrap_or(u32::MAX), transcript.frame.as_deref() != Some(&draft.frame_text));
        let Draft { model, context, frame, frame_text } = draft;
        let framing = Framing { bytes, tool_use: request.tools, has_frame, summarizes };
        let (read, direction) = (context.read.clone(), request.direction.as_deref().map(Text::from));
        let prompt = frame.around(context, direction.clone(), framing);
        let (permit, event) =
            self.permit_model(run, model, (prompt, &read.label), (request.purpose, framing), intent)?;
        let content = (has_frame || direction.is_some()).then(|| Content {
            frame: has_frame.then(|| frame_text.into()),
            ..Content::text(direction.unwrap_or_default())
        });
        Ok(ModelVerdict::Call(permit, read, event, content))
    }

    /// With the event of its intent.
    pub(super) fn permit_model(
        &self,
        run: &Run,
        model: &Arc<ModelSpec>,
        (prompt, label): (Prompt, &Label),
        (purpose, framing): (Purpose, Framing),
        intent: Seq,
    ) -> Result<(Permit, Event), Halt> {
        let screened = framing.summarizes.is_some() || self.screens_output();
        let mut act = ModelAct {
            model: model.clone(),
            prompt,
            label: label.clone(),
            attempt: run.attempts.failures + 1,
            max_output_tokens: model.max_output_tokens,
            screened,
            allowances: Vec::new(),
            holders: self.standing.holders.clone(),
        };
        let billing: Billing = self.reserve(run, &mut act)?;
        let event = Event::ModelCall { model: model.name.clone(), purpose, billing, screened, framing };
        Ok((Permit::new(run.id, intent, Act::Model(Box::new(act))), event))
    }

    pub(crate) fn screens_output(&self) -> bool {
        self.hooks(HookPoint::Output, None).next().is_some()
    }

    /// The text of a summary's entry. It adds what it keeps to `read`.
    pub(crate) fn stand_in(
        &self,
        transcript: &Transcript,
        summary: Option<&str>,
        stretch: Stretch,
        read: &mut Provenance,
    ) -> String {
        let people = (&*self.gate.directory, self.gate.session.audience.is_shared());
        transcript.stand_in(summary, stretch, &|label| self.admits(label), people, read)
    }
}

impl Draft<'_> {
    fn bytes(&self) -> usize {
        self.frame_text.len() + self.context.bytes(self.frame.vision)
    }
}
