//! A tool call, from the reply that asks for it until its result.

use std::sync::Arc;

use remit_domain::{
    Actor, Approver, CallRequest, Caller, Consent, Entry, Event, FollowUp, Need, Provenance, Retry, Seq, Text,
    Timestamp, ToolRef, ToolSpec, Verdict, limits,
};
use serde::{Deserialize, Serialize};

use super::Checks;
use crate::Sending;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Call {
    /// As the hooks have left it.
    pub(crate) request: CallRequest,
    pub(crate) provenance: Arc<Provenance>,
    pub(crate) cut_off: bool,
    pub(crate) maker: Maker,
    /// The entry that has it.
    pub(crate) asked_in: Seq,
    /// As of the latest verdict.
    pub(crate) tool: Option<ToolRef>,
    pub(crate) approvals: Vec<(Approver, Actor)>,
    pub(crate) checks: Checks,
    /// As of its latest attempt.
    pub(crate) retry: Retry,
    attempts: u32,
    /// If the tool has asked a question: what the call was made from until then. Its answer is judged by that, since a
    /// tool's own words need no release to go back to it.
    pub(super) before_asking: Option<Arc<Provenance>>,
    pub(super) stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Maker {
    Model,
    /// The host, for one of the agent's checks.
    Check,
    Noted(Caller),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Stage {
    New,
    /// With the agreements that are still missing.
    Asked {
        missing: Vec<Need>,
        because: Text,
        expires: Timestamp,
    },
    Posed {
        expires: Timestamp,
    },
    Denied,
    /// With an app, or a remote agent.
    Pending {
        expires: Timestamp,
        is_remote: bool,
    },
    /// The tool has asked the audience.
    Asking {
        expires: Timestamp,
        asked: Text,
        /// With none, the tool holds the call open.
        state: Option<Text>,
    },
    Answered(Sending),
    Sent {
        intent: Seq,
    },
}

impl Call {
    pub(crate) fn new(request: CallRequest, provenance: Arc<Provenance>, cut_off: bool) -> Self {
        Self {
            request,
            provenance,
            cut_off,
            maker: Maker::Model,
            asked_in: 0,
            tool: None,
            approvals: Vec::new(),
            checks: Checks::default(),
            retry: Retry::Never,
            attempts: 0,
            before_asking: None,
            stage: Stage::New,
        }
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::ToolCall { tool, verdict, .. } => {
                if self.tool != *tool {
                    self.approvals.clear();
                    self.tool.clone_from(tool);
                }
                self.provenance = entry.provenance.clone();
                self.stage = match verdict {
                    Verdict::Allow { retry, attempt } => {
                        (self.retry, self.attempts, self.before_asking) = (*retry, *attempt, None);
                        Stage::Sent { intent: entry.seq }
                    }
                    Verdict::FollowUp(kind) => {
                        self.attempts += u32::from(*kind == FollowUp::Probe);
                        Stage::Sent { intent: entry.seq }
                    }
                    Verdict::Pose { expires } => Stage::Posed { expires: *expires },
                    Verdict::Ask { needs, expires } => {
                        // A new card starts with no votes.
                        self.approvals.retain(|(approver, _)| needs.iter().all(|need| need.approver != *approver));
                        Stage::Asked {
                            missing: needs.clone(),
                            because: entry.text().cloned().unwrap_or_default(),
                            expires: *expires,
                        }
                    }
                    Verdict::Deny(_) => Stage::Denied,
                };
            }
            Event::Approval { approver, consent: Consent::Approve, by, .. } => {
                self.approvals.push((approver.clone(), *by));
                if let Stage::Asked { missing, .. } = &mut self.stage {
                    missing.iter_mut().filter(|need| need.approver == *approver).for_each(|need| need.quorum -= 1);
                    missing.retain(|need| need.quorum > 0);
                }
            }
            Event::ToolPending { expires, task, .. } => {
                self.provenance = entry.provenance.clone();
                self.stage = Stage::Pending { expires: *expires, is_remote: task.is_some() };
            }
            Event::ToolQuestion { expires, is_held, .. } => {
                let asked = entry.calls().first().map(|asked| asked.arguments.clone()).unwrap_or_default();
                self.before_asking.get_or_insert(std::mem::replace(&mut self.provenance, entry.provenance.clone()));
                self.stage =
                    Stage::Asking { expires: *expires, asked, state: entry.text().filter(|_| !is_held).cloned() };
            }
            Event::ToolAnswer { .. } => {
                if let Stage::Asking { asked, state, .. } = self.stage.clone() {
                    self.provenance = entry.provenance.clone();
                    self.stage = Stage::Answered(Sending::Answer {
                        asked,
                        state,
                        answer: entry.text().cloned().unwrap_or_default(),
                    });
                }
            }
            Event::HookResult { changed, .. } => {
                self.checks.apply(entry);
                // An approval is for the exact arguments.
                if *changed {
                    self.request = entry.calls().first().cloned().unwrap_or_default();
                    self.approvals.clear();
                }
            }
            _ => {}
        }
    }

    /// Whether this person's decision, as this approver, is still wanted.
    pub(super) fn awaits(&self, approver: &Approver, person: Actor) -> bool {
        matches!(&self.stage, Stage::Asked { missing, .. } if missing.iter().any(|need| need.approver == *approver))
            && !self.approvals.iter().any(|(given_for, by)| given_for == approver && by.principal == person.principal)
    }

    /// If only mail can move it on: until when that can come.
    pub(super) fn waits_until(&self) -> Option<Timestamp> {
        match &self.stage {
            Stage::Asked { missing, expires, .. } if !missing.is_empty() => Some(*expires),
            Stage::Posed { expires } | Stage::Pending { expires, .. } | Stage::Asking { expires, .. } => Some(*expires),
            _ => None,
        }
    }

    pub(super) fn is_pending(&self) -> bool {
        matches!(self.stage, Stage::Pending { .. })
    }

    /// A hook has changed the answer to its question.
    pub(super) fn reword_answer(&mut self, words: Text) {
        if let Stage::Answered(Sending::Answer { answer, .. }) = &mut self.stage {
            *answer = words;
        }
    }

    pub(crate) fn is_launch(&self) -> bool {
        self.maker == Maker::Noted(Caller::Launch)
    }

    /// The intent of a guest that has started.
    pub(super) fn guest(&self) -> Option<Seq> {
        self.intent().filter(|_| self.is_launch())
    }

    /// It lives on this worker, even while the run waits.
    pub(super) fn is_held_open(&self) -> bool {
        matches!(self.stage, Stage::Asking { state: None, .. }) || self.guest().is_some()
    }

    /// What its tool would be sent now.
    pub(crate) fn next_sending(&self, tool: &ToolSpec) -> Sending {
        let has_probe = || tool.http.as_ref().is_some_and(|http| http.probe.is_some());
        match &self.stage {
            Stage::Answered(answer) => answer.clone(),
            Stage::Sent { .. } if self.retry == Retry::Never && has_probe() => Sending::Probe,
            _ => Sending::Call,
        }
    }

    /// Whether that may be sent, now that the call has been sent before.
    pub(super) fn may_go_on(&self, sending: &Sending) -> bool {
        match sending {
            Sending::Call => self.retry != Retry::Never && self.attempts < limits::TOOL_ATTEMPTS,
            Sending::Probe => self.attempts <= limits::TOOL_ATTEMPTS,
            Sending::Answer { .. } => true,
        }
    }

    pub(super) fn intent(&self) -> Option<Seq> {
        if let Stage::Sent { intent, .. } = self.stage { Some(intent) } else { None }
    }

    pub(crate) fn attempts(&self) -> u32 {
        self.attempts
    }
}
