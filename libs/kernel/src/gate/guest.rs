//! What a guest is given when it starts, and the verdict on each of its model calls.

use std::sync::Arc;

use remit_domain::{
    BuiltIn, Content, EngineKind, Failure, Framing, Label, Part, Provenance, Purpose, Seq, ToolSpec, limits,
};

use super::{GuestAct, Halt, ModelVerdict, Passage, Past};
use crate::{
    GuestPrompt, Message,
    catalog::Tool,
    journal::{Call, Run},
};

const NOT_KEPT: &str =
    "[Not everyone in the audience may read this session's workspace. Yours is empty, and will not be kept. Say so.]";

impl Passage<'_> {
    /// Of all that a guest would start with. `None` if that is not all in memory.
    pub(crate) fn guests_share(&self, past: &Past<'_>) -> Option<Provenance> {
        let admits = |label: &Label| self.admits(label);
        if past.transcript.is_short_for(&admits) {
            return None;
        }
        let mut read = past.transcript.admit(self.standing.run, &admits, self.own(), None).read;
        self.skills_label().inspect(|label| read.label.absorb(label));
        past.workspace.provenance.iter().filter(|held| admits(&held.label)).for_each(|held| read.absorb(held));
        Some(read)
    }

    /// The call's label is the union of all that was admitted for it, so that label admits just the same again.
    pub(super) fn guest(&self, call: &Call, past: &Past<'_>) -> Option<Box<GuestAct>> {
        let is_in = |label: &Label| call.provenance.label.includes(label);
        let mut context = past.transcript.admit(self.standing.run, &is_in, self.own(), Some(call.asked_in));
        let has_workspace = past.workspace.provenance.as_ref().is_none_or(|held| is_in(&held.label));
        context.name_speakers(&self.speakers(&context));
        Some(Box::new(GuestAct {
            spec: self.agent.guest.clone()?,
            speaks_acp: self.agent.engine == EngineKind::Acp,
            task: if has_workspace { context.to_task() } else { format!("{NOT_KEPT}\n{}", context.to_task()) },
            tools: self.gateway(past),
            context_tokens: self.gate.catalog.model(&self.agent.model).and_then(|model| model.context_tokens),
        }))
    }

    /// A guest is in the workspace already, and has tools of its own for that.
    fn gateway(&self, past: &Past<'_>) -> Vec<Arc<ToolSpec>> {
        let mut tools = Vec::from_iter(self.offered(past.workspace).filter(|tool| is_for_guests(tool)));
        tools.extend(self.gate.catalog.built_in(BuiltIn::ReadResult).filter(|_| !tools.is_empty()));
        tools.into_iter().map(|tool| tool.spec.clone()).collect()
    }

    /// Whatever model the guest names, it gets the agent's, with the organization's instructions before its own.
    pub(crate) fn judge_guests_model(
        &self,
        run: &Run,
        past: &Past<'_>,
        mut prompt: GuestPrompt,
        intent: Seq,
    ) -> Result<ModelVerdict, Halt> {
        if !self.may_step(run)? {
            return Ok(ModelVerdict::Wait);
        }
        if let Some((_, cause)) = run.attempts.refused.as_ref().filter(|_| run.attempts.overflows > limits::OVERFLOWS) {
            return Err(Halt(
                Failure::ContextFull,
                format!("The harness goes on sending prompts that do not fit. {cause}"),
            ));
        }
        let instructions = [self.instructions(&self.gateway(past)), prompt.instructions];
        prompt.instructions = instructions.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        let content = Content { frame: Some(run.guest.prompt.changes_to(&prompt).into()), ..Content::text("") };
        let prompt = prompt.into_prompt(self.agent.has(Part::Caching));
        let bytes = prompt.instructions.len() + prompt.messages.iter().map(Message::bytes).sum::<usize>();
        let framing =
            Framing { bytes: bytes.try_into().unwrap_or(u32::MAX), tool_use: prompt.tool_use, ..Framing::default() };
        let mut read = run.read.clone();
        self.skills_label().inspect(|label| read.label.absorb(label));
        let model = self.model(run, &read.label)?;
        let (permit, event) =
            self.permit_model(run, model, (prompt, &read.label), (Purpose::Guest, framing), intent)?;
        Ok(ModelVerdict::Call(permit, read, event, Some(content)))
    }
}

pub(super) fn is_for_guests(tool: &Tool) -> bool {
    !tool.spec.in_workspace()
}
