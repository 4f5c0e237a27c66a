//! Which tools a model is shown, and which it may call.

use std::{collections::HashSet, sync::Arc};

use remit_domain::{BuiltIn, Caller, FileRole, Part, ToolSpec, limits};

use super::{Passage, Past};
use crate::{
    Message,
    catalog::Tool,
    context::Context,
    journal::{Call, Maker, Workspace},
};

impl Passage<'_> {
    /// The agent's tools that it has the permission for, whose results the whole audience may read, and that are not stopped.
    pub(super) fn offered(&self, workspace: &Workspace) -> impl Iterator<Item = &Arc<Tool>> {
        let has_workspace = workspace.provenance.as_ref().is_none_or(|held| self.admits(&held.label));
        self.standing.tools.iter().filter(move |tool| {
            let spec = &tool.spec;
            spec.permission() <= self.agent.permission
                && (has_workspace || !spec.in_workspace())
                && self.admits(&self.label_of_results(spec))
                && self.stopped(spec).is_none()
        })
    }

    /// The tool that the call names, if the agent may call it.
    pub(crate) fn tool_of(&self, call: &Call) -> Option<&Tool> {
        let (name, own) = (&*call.request.name, || self.standing.tools.iter());
        let is_guests = call.maker == Maker::Noted(Caller::Guest);
        if call.maker != Maker::Model && !is_guests {
            let (catalog, brief) = (&self.gate.catalog, self.gate.session.brief.as_ref());
            let is_lent = |tool: &&Tool| brief.is_none_or(|brief| super::spawn::is_for_subagent(tool, brief, catalog));
            // A tenant's own tool may have the name of one that an engine relies on.
            let is_named = call.maker == Maker::Check || self.node_of(call).is_some_and(|node| node.tool.is_some());
            let is_meant = |tool: &&Tool| match tool.spec.built_in() {
                Some(built_in) => !(is_named && built_in.is_for_engines()),
                None => is_named,
            };
            return catalog.tool(&name.parse().ok()?).map(|tool| &**tool).filter(is_meant).filter(is_lent);
        }
        let is_for_all = |tool: &BuiltIn| {
            matches!(tool, BuiltIn::ReadResult | BuiltIn::FindTools)
                || (*tool == BuiltIn::SearchHistory && self.agent.has(Part::HistorySearch))
        };
        let unlisted = || BuiltIn::named(name).filter(is_for_all);
        let found =
            own().find(|tool| tool.spec.name.as_str() == name).or_else(|| own().find(|tool| tool.for_model == name));
        found
            .or_else(|| self.gate.catalog.built_in(unlisted()?))
            .map(|tool| &**tool)
            .filter(|tool| !is_guests || super::guest::is_for_guests(tool))
    }

    /// With too many, it gets the built-in ones, a search, and those that it has lately found or called.
    pub(super) fn shown(&self, Past { workspace, transcript, .. }: &Past<'_>, context: &Context) -> Vec<Arc<ToolSpec>> {
        let (catalog, mut tools) = (&self.gate.catalog, Vec::from_iter(self.offered(workspace)));
        if tools.len() > limits::SHOWN_TOOLS
            && let Some(search) = catalog.built_in(BuiltIn::FindTools)
        {
            let known = lately_named(context);
            tools.retain(|tool| tool.spec.built_in().is_some() || known.contains(tool.for_model.as_str()));
            tools.push(search);
        }
        if transcript.files(|label| self.admits(label)).any(|kept| kept.file.role == FileRole::Result) {
            tools.extend(catalog.built_in(BuiltIn::ReadResult));
        }
        if context.is_compacted && self.agent.has(Part::HistorySearch) {
            tools.extend(catalog.built_in(BuiltIn::SearchHistory));
        }
        let mut names = HashSet::new();
        tools.into_iter().filter(|tool| names.insert(&tool.for_model)).map(|tool| tool.spec.clone()).collect()
    }
}

/// Each line of a search's result starts with a tool's name and a colon.
fn lately_named(context: &Context) -> HashSet<&str> {
    let (mut searches, mut names) = (HashSet::new(), Vec::new());
    for message in context.messages() {
        match message {
            Message::Assistant { calls, .. } => {
                searches.extend(
                    calls.iter().filter(|call| &*call.name == BuiltIn::FindTools.as_str()).map(|call| &call.id),
                );
                names.extend(calls.iter().map(|call| &*call.name));
            }
            Message::Tool { call, text, .. } if searches.contains(call) => {
                names.extend(text.lines().filter_map(|line| Some(line.split_once(':')?.0)));
            }
            Message::Tool { .. } | Message::User(..) => {}
        }
    }
    let mut latest = HashSet::new();
    names.into_iter().rev().filter(|name| latest.insert(*name)).take(limits::SHOWN_TOOLS).collect()
}
