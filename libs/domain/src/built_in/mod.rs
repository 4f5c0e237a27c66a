//! The tools that every agent can be given.

mod signature;

use serde_json::json;

use crate::{Permission, Retry, ToolEffect, ToolSpec, Versioned};

words! {
    /// A tool that needs no definition.
    BuiltIn {
        SearchDocuments = "search_documents",
        ReadDocument = "read_document",
        AskUser = "ask_user",
        Read = "read",
        Write = "write",
        Edit = "edit",
        List = "list",
        Search = "search",
        Shell = "shell",
        Job = "job",
        ShareFile = "share_file",
        WebFetch = "web_fetch",
        UpdateTodos = "update_todos",
        LogDecision = "log_decision",
        Remember = "remember",
        Recall = "recall",
        Forget = "forget",
        LoadSkill = "load_skill",
        SpawnAgent = "spawn_agent",
        Schedule = "schedule",
        ListSchedules = "list_schedules",
        CancelSchedule = "cancel_schedule",
        Notify = "notify",
        /// No agent needs to list the rest. The gate offers them when they are needed.
        ProposePlan = "propose_plan",
        SearchHistory = "search_history",
        ReadResult = "read_result",
        FindTools = "find_tools",
        /// Only engines call the rest.
        RunAgent = "run_agent",
        RunScript = "run_script",
        RequestApproval = "request_approval",
        ReadTranscript = "read_transcript",
        RunGuest = "run_guest",
        GuestAction = "guest_action",
    }
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok().filter(|tool: &Self| tool.as_str() == name)
    }

    /// Any other gives way to a tenant's own tool of its name.
    pub fn is_reserved(self) -> bool {
        matches!(self, Self::SearchDocuments | Self::ReadDocument | Self::AskUser)
    }

    pub fn in_workspace(self) -> bool {
        use BuiltIn::*;
        matches!(self, Read | Write | Edit | List | Search | Shell | Job | ShareFile | RunScript | RunGuest)
    }

    pub fn is_for_engines(self) -> bool {
        use BuiltIn::*;
        matches!(self, RunAgent | RunScript | RequestApproval | ReadTranscript | RunGuest | GuestAction)
    }

    /// It starts a sub-agent.
    pub fn spawns(self) -> bool {
        matches!(self, Self::SpawnAgent | Self::RunAgent)
    }

    pub fn names_a_spawner(name: &str) -> bool {
        Self::named(name).is_some_and(Self::spawns)
    }

    /// It reads or changes Remit's own rows. A change commits with the call's result.
    pub fn is_service(self) -> bool {
        use BuiltIn::*;
        matches!(
            self,
            Remember | Recall | Forget | LoadSkill | Schedule | ListSchedules | CancelSchedule | SearchHistory
        )
    }

    /// Whatever it writes keeps the label of its call.
    pub fn keeps_label(self) -> bool {
        self.in_workspace() || self.lingers() || self == Self::GuestAction
    }

    /// It changes what models are told in later runs, or later sessions.
    pub fn lingers(self) -> bool {
        matches!(self, Self::Remember | Self::Schedule | Self::CancelSchedule)
    }

    /// A sub-agent answers to its parent alone, and leaves nothing behind.
    pub fn is_for_subagents(self) -> bool {
        use BuiltIn::*;
        !matches!(self, AskUser | Remember | Forget | Schedule | ListSchedules | CancelSchedule | Notify)
    }

    /// Those whose names `is_taken` leaves free. One that can give way is version 0, which no tenant's tool is.
    pub fn all(is_taken: impl Fn(&str) -> bool) -> Vec<Versioned<ToolSpec>> {
        let free = Self::WORDS.iter().filter(|name| !is_taken(name)).filter_map(|name| Self::named(name));
        free.filter_map(|tool| Some(Versioned { version: tool.is_reserved().into(), spec: tool.spec()? })).collect()
    }

    fn spec(self) -> Option<ToolSpec> {
        let (description, properties, required) = self.signature();
        let mut input = json!({"type": "object", "properties": properties, "required": required});
        if !self.is_reserved() {
            input["additionalProperties"] = false.into();
        }
        let is_program = matches!(self, Self::Shell | Self::RunScript | Self::RunGuest | Self::GuestAction);
        let writes = matches!(self, Self::Write | Self::Edit | Self::Forget) || is_program || self.lingers();
        let effect = if writes { ToolEffect::Write } else { ToolEffect::Read };
        Some(ToolSpec {
            description: description.into(),
            external: self == Self::WebFetch,
            // Each command needs what its class needs. The other programs get a workspace that they can only read.
            permission: is_program.then_some(Permission::Read),
            retry: (self == Self::RunGuest).then_some(Retry::Never),
            ..ToolSpec::bare(self.as_str().parse().ok()?, effect, input.as_object()?.clone())
        })
    }
}

impl ToolSpec {
    pub fn is(&self, such: fn(BuiltIn) -> bool) -> bool {
        self.built_in().is_some_and(such)
    }

    pub fn built_in(&self) -> Option<BuiltIn> {
        (self.runners() == 0).then(|| BuiltIn::named(self.name.as_str())).flatten()
    }
}
