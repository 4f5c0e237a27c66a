//! Judges a session's recorded tool calls again, under today's policies and under a draft.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use remit_domain::{
    Actor, CallId, Denial, Directory, Entry, Event, History, PrincipalId, Rights, RunId, ScopeName, Session, Timestamp,
    Verdict,
};

use super::weigh::{Case, Explanation};
use crate::Catalog;

/// Both sides see today's people and tools, so a verdict differs only because of the draft.
pub struct Replayer<'a> {
    today: &'a Catalog,
    draft: &'a Catalog,
    directory: &'a Directory,
    session: &'a Session,
    period: Range<Timestamp>,
    now: Timestamp,
    history: History,
    /// Of each unfinished run, its requester first.
    actors: HashMap<RunId, Vec<Actor>>,
    /// The open calls that have had their first verdict.
    judged: HashSet<CallId>,
}

/// A call that was judged again. If `before` and `after` agree, the draft leaves it alone.
pub struct Reversal {
    pub requester: PrincipalId,
    pub before: Explanation,
    pub after: Explanation,
}

impl Reversal {
    pub fn differs(&self) -> bool {
        self.before.differs_from(&self.after)
    }
}

impl<'a> Replayer<'a> {
    pub fn new(
        [today, draft]: [&'a Catalog; 2],
        directory: &'a Directory,
        session: &'a Session,
        period: Range<Timestamp>,
        now: Timestamp,
    ) -> Self {
        let (history, actors, judged) = Default::default();
        Self { today, draft, directory, session, period, now, history, actors, judged }
    }

    /// Give it each of the session's entries in order. It answers for a call's first verdict in the period, with `None`
    /// inside if the call never reached policy, or if its requester, its tool or its arguments are no longer valid.
    pub fn apply(&mut self, entry: &Entry) -> Option<Option<Reversal>> {
        let mut outcome = None;
        match &entry.event {
            Event::ToolCall { call, verdict, .. } => {
                let is_own = entry.seq > self.session.inherited() && self.period.contains(&entry.at);
                outcome = (self.judged.insert(*call) && is_own).then(|| self.judge(entry, verdict));
            }
            Event::ToolResult { call, .. } => drop(self.judged.remove(call)),
            Event::RunEnded { .. } => drop(self.actors.remove(&entry.run)),
            _ => {}
        }
        if let Some(author) = entry.event.author() {
            let actors = self.actors.entry(entry.run).or_default();
            for actor in [&author].into_iter().chain(entry.event.prompting().iter().flat_map(|it| &it.steerers)) {
                actors.extend((!actors.contains(actor)).then_some(*actor));
            }
        }
        self.history.apply(entry);
        outcome
    }

    fn judge(&self, entry: &Entry, verdict: &Verdict) -> Option<Reversal> {
        use Denial::{Audience, BadArguments, CutOff, Host, NotWanted, Permission, Planning, Stopped, UnknownTool};
        if matches!(
            verdict,
            Verdict::Deny(
                Audience | BadArguments | CutOff | Host | NotWanted | Permission | Planning | Stopped | UnknownTool
            )
        ) {
            return None;
        }
        let request = entry.calls().first()?;
        let tool = self.today.tool(&request.name.parse().ok()?)?;
        let actors = self.actors.get(&entry.run)?.iter().map(|actor| self.directory.rights(*actor, self.now));
        let actors = actors.collect::<Option<Vec<Rights>>>()?;
        let (requester, steerers) = actors.split_first()?;
        let agent = self.today.current_agent(&self.session.agent);
        let arguments = tool.read_arguments(&request.arguments).ok()?;
        let case = Case {
            directory: self.directory,
            session: self.session,
            agent_scope: &agent.map_or_else(ScopeName::org, |(_, agent)| agent.scope.clone()),
            requester,
            steerers,
            tool: &tool.as_called(&arguments),
            arguments: &arguments,
            label: &entry.provenance.label,
            history: &self.history,
            may_use: &|_| true,
            now: self.now,
        };
        let [before, after] = [self.today, self.draft].map(|catalog| case.weigh(&catalog.policies).explain());
        Some(Reversal { requester: requester.id(), before, after })
    }
}
