//! What the audit log is told. It holds no content: nothing here can carry a message, an argument or a result.

use crate::{
    Actor, AgentName, Approver, CallId, Decision, EngineKind, Label, ModelName, Money, Party, PrincipalId, Rule, RunId,
    Scope, Seq, Session, SessionId, Timestamp, ToolRef, TraceId, Usage, Version, limits,
};

words! {
    Action {
        TenantCreate = "tenant.create",
        IssuerAdd = "issuer.add",
        IssuerRemove = "issuer.remove",
        ManifestApply = "manifest.apply",
        ConfigChange = "config.change",
        CredentialSet = "credential.set",
        CredentialDelete = "credential.delete",
        SessionCreate = "session.create",
        SessionUpdate = "session.update",
        AudienceAdd = "audience.add",
        AudienceRemove = "audience.remove",
        ScopeSet = "scope.set",
        MemberSet = "member.set",
        MemberRemove = "member.remove",
        DocumentUpload = "document.upload",
        DocumentDelete = "document.delete",
        DocumentShare = "document.share",
        DocumentUnshare = "document.unshare",
        SecretCreate = "secret.create",
        SecretDelete = "secret.delete",
        TokenIssue = "token.issue",
        TokenRevoke = "token.revoke",
        PrincipalActivate = "principal.activate",
        PrincipalDeactivate = "principal.deactivate",
        PrincipalRename = "principal.rename",
        ScimWrite = "scim.write",
        ScimDelete = "scim.delete",
        GroupJoin = "group.join",
        GroupLeave = "group.leave",
        ReadersRead = "readers.read",
        RunSteer = "run.steer",
        RunCreate = "run.create",
        RunInput = "run.input",
        RunCancel = "run.cancel",
        RunStart = "run.start",
        RunEnd = "run.end",
        /// The host has noted something in the journal. The cause is the entry's kind.
        RunNote = "run.note",
        MemorySave = "memory.save",
        MemoryDelete = "memory.delete",
        MemoryEmbed = "memory.embed",
        SkillSave = "skill.save",
        SkillPropose = "skill.propose",
        SkillDelete = "skill.delete",
        ScheduleCreate = "schedule.create",
        ScheduleFire = "schedule.fire",
        SchedulePause = "schedule.pause",
        ScheduleResume = "schedule.resume",
        ScheduleDelete = "schedule.delete",
        EventSourceSet = "event_source.set",
        EventSourceDelete = "event_source.delete",
        EventReceive = "event.receive",
        ModelCall = "model.call",
        ModelResult = "model.result",
        ToolCall = "tool.call",
        ToolRetry = "tool.retry",
        /// A probe, or an answer to the tool's question.
        ToolFollowUp = "tool.follow_up",
        ToolQuestion = "tool.question",
        SandboxConnect = "sandbox.connect",
        /// An outside harness says that it has used a tool of its own. The cause is the kind of tool.
        GuestReport = "guest.report",
        FileUpload = "file.upload",
        /// An MCP server lists other tools than it did.
        McpList = "mcp.list",
        McpRefresh = "mcp.refresh",
        McpAccept = "mcp.accept",
        VaultReseal = "vault.reseal",
        ToolPending = "tool.pending",
        /// An app or a callback has given a call's result.
        ToolSupply = "tool.supply",
        ToolResult = "tool.result",
        ApprovalDecide = "approval.decide",
        QuestionAnswer = "question.answer",
        GrantCreate = "grant.create",
        GrantRevoke = "grant.revoke",
        HookCall = "hook.call",
        HookResult = "hook.result",
        StopSet = "stop.set",
        StopLift = "stop.lift",
        PolicySimulate = "policy.simulate",
        PolicyReplay = "policy.replay",
        VerdictsRead = "verdicts.read",
        SchedulesRead = "schedules.read",
        AuditRead = "audit.read",
        AuditCheck = "audit.check",
        DatabaseRestore = "database.restore",
        LogAdopt = "log.adopt",
        SinkSet = "sink.set",
        SinkDelete = "sink.delete",
        WebhookCreate = "webhook.create",
        WebhookDelete = "webhook.delete",
        WebhookSend = "webhook.send",
        WebhookRedeliver = "webhook.redeliver",
        SourceRelease = "source.release",
        ContentRead = "content.read",
        ContentReveal = "content.reveal",
        ContentErase = "content.erase",
        ContentExpire = "content.expire",
        HoldPlace = "hold.place",
        HoldRelease = "hold.release",
        TenantExport = "tenant.export",
        TenantDelete = "tenant.delete",
        RequestRefuse = "request.refuse",
    }
}

impl Action {
    /// Whether a worker records it, together with a journal entry.
    pub fn is_of_an_entry(self) -> bool {
        use Action::*;
        matches!(
            self,
            RunInput
                | RunStart
                | RunEnd
                | RunNote
                | ModelCall
                | ModelResult
                | ToolCall
                | ToolRetry
                | ToolFollowUp
                | ToolQuestion
                | SandboxConnect
                | GuestReport
                | ToolPending
                | ToolResult
                | HookCall
                | HookResult
        )
    }
}

words! {
    /// What the log is indexed by. A query is led by the first that it names, so the most selective come first.
    AuditField {
        Run = "run",
        Trace = "trace",
        Session = "session",
        Target = "target",
        Hour = "hour",
        Day = "day",
        Source = "source",
        /// The principal, and the app or peer that acted for it.
        Actor = "actor",
        Tool = "tool",
        Outcome = "outcome",
        Decision = "decision",
        Model = "model",
        Agent = "agent",
        Scope = "scope",
        Action = "action",
        /// Every record has it, with an empty value.
        All = "all",
    }
}

words! {
    SinkFormat {
        /// Events, as the API shows them.
        Json = "json",
        Ocsf = "ocsf",
        /// Checkpoints, for a witness (c2sp.org/tlog-witness).
        Witness = "witness",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct AuditEvent {
    pub action: Action,
    pub time: Timestamp,
    /// Absent for an operator, who is no principal of the tenant.
    pub actor: Option<Actor>,
    pub trace: Option<TraceId>,
    pub about: About,
}

/// What an action concerned. Each action fills the fields that apply to it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct About {
    pub session: Option<SessionId>,
    pub run: Option<RunId>,
    pub seq: Option<Seq>,
    pub scope: Option<Scope>,
    /// The first of the session's parties. Its `audience.add` and `audience.remove` records have them all.
    pub audience: Vec<Party>,
    pub audience_size: usize,
    pub agent: Option<AgentName>,
    pub agent_version: Option<Version>,
    pub engine: Option<EngineKind>,
    pub model: Option<ModelName>,
    pub tool: Option<ToolRef>,
    pub call: Option<CallId>,
    pub decision: Option<&'static str>,
    pub outcome: Option<&'static str>,
    pub cause: Option<&'static str>,
    pub rules: Vec<Rule>,
    /// Whom an ask is put to, or as what someone decided it.
    pub approvers: Vec<Approver>,
    /// The people whose approval a call went ahead with.
    pub approved_by: Vec<PrincipalId>,
    pub shadow: Option<Decision>,
    pub label: Option<Label>,
    pub usage: Option<Usage>,
    pub cost: Option<Money>,
    /// Of the payloads that were removed, or the faults that were found.
    pub count: Option<u64>,
    /// The thing that was changed or decided, such as `tool:pay_invoice` or an approval's id.
    pub target: Option<String>,
}

impl About {
    pub fn target(target: String) -> Self {
        Self { target: Some(target), ..Self::default() }
    }

    pub fn session(session: &Session) -> Self {
        let (scope, agent) = (Some(session.scope.clone()), Some(session.agent.clone()));
        let audience = session.audience.0.iter().take(limits::AUDITED_PARTIES).cloned().collect();
        Self {
            session: Some(session.id),
            scope,
            audience,
            audience_size: session.audience.0.len(),
            agent,
            ..Self::default()
        }
    }
}
