//! What engines propose, and what adapters report back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Baggage, CallId, CallRequest, Content, Deed, Failure, HookReport, Label, ModelFault, Provenance, Purpose, Scope,
    Seconds, Seq, Stop, Text, Usage,
};

/// Something that an engine wants done. It points at journal entries, and content in it comes with what it was made from.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Call the agent's model with the session so far.
    Model(ModelRequest),
    /// Run a call that is in the journal.
    Tool(CallId),
    /// Put a call of the engine's own in the journal.
    Call(Derived<CallRequest>),
    /// Take the results so far past the hooks, and note that these nodes have run: one on each line.
    Step(Derived<Text>),
    /// Put the call in the journal that starts the agent's guest, with the session so far.
    Launch,
    /// Take an answer of the engine's own past the hooks, and note it as an output.
    Say(Derived<Text>),
    /// Complete the run, with this reply or output.
    Finish(Seq),
    /// Fail the run. The message gets the label of all that the run has read.
    Fail(Failure, Text),
}

/// Content that an engine has made, with the union of all that went into it.
#[derive(Debug, Clone, PartialEq)]
pub struct Derived<T> {
    pub value: T,
    pub provenance: Arc<Provenance>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelRequest {
    pub purpose: Purpose,
    /// The engine's own words, shown to the model after the session so far.
    pub direction: Option<String>,
    pub tools: ToolUse,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolUse {
    #[default]
    Allowed,
    /// The model sees the tools, and is told not to call them.
    Forbidden,
}

/// What came of acting on an intent.
#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Model(ModelReport),
    Tool(ToolReport),
    Hook(HookReport),
}

#[derive(Debug, Clone, PartialEq)]
pub enum ModelReport {
    Replied { content: Content, stop: Stop, usage: Usage },
    Failed { cause: Text, fault: ModelFault, begun: bool },
}

#[derive(Debug, Clone, PartialEq)]
pub enum ToolReport {
    Succeeded(Text),
    /// A success, with the label of the documents that it came from.
    Found(Text, Label),
    /// It was got with the secret of this scope or person, so it is theirs too.
    With(Scope, Box<ToolReport>),
    /// A result with more to it than text.
    Laden(Box<Laden>),
    /// The tool needs a person's answer before it goes on.
    Asks(Box<ToolQuestion>),
    /// A probe has found that the call took no effect.
    NeverHappened,
    /// The result comes later, if it comes in time. With the task's id, if a remote agent has it.
    Pending(Option<String>, Seconds),
    /// The tool answered with an error.
    Failed(Text),
    /// Nothing was sent.
    Unreached(Text),
    /// The call may have arrived, and no answer came.
    Lost(Text),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Laden {
    pub text: Text,
    pub is_error: bool,
    /// What the result says that it came from, besides its tool's source.
    pub label: Option<Label>,
    pub baggage: Baggage,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolQuestion {
    /// A JSON object with `question`, `choices` and `schema`.
    pub asked: Text,
    /// What the tool wants back with the answer. With none, it holds the call open, on this worker.
    pub state: Option<Text>,
}

impl Laden {
    /// A result that copies content from elsewhere.
    pub fn drawn_from(text: impl Into<Text>, provenance: Provenance) -> Self {
        let baggage = Baggage { origins: provenance.origins, ..Baggage::default() };
        Self { text: text.into(), is_error: false, label: Some(provenance.label), baggage }
    }

    pub fn with_deed(mut self, deed: Deed) -> Self {
        self.baggage.deed = Some(deed);
        self
    }
}

impl ToolReport {
    /// Without whose secret it was got with.
    pub fn plain(&self) -> &Self {
        if let Self::With(_, report) = self { report } else { self }
    }
}
