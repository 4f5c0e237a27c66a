//! The verdict on a connection to a host that a model has chosen.

use remit_domain::{Address, CallId, HostPattern, Scope, ScopeName, Seq};
use serde_json::{Map, Value};
use url::Url;

use super::{Act, ConnectAct, Passage, Past, Permit, ToolVerdict};
use crate::journal::Call;

impl Passage<'_> {
    /// The command must still be allowed, with the network, by today's rules.
    pub(crate) fn judge_connection(
        &self,
        (id, call): (CallId, &Call),
        past: &Past<'_>,
        (knock, address): (u64, &Address),
        intent: Seq,
    ) -> Option<(HostPattern, Permit)> {
        let ToolVerdict::Allow { permit, .. } = self.judge_tool(id, call, past, intent).verdict else { return None };
        matches!(permit.act(), Act::Tool(act) if act.tool.external).then_some(())?;
        let (pattern, act) = self.listed(knock, address)?;
        Some((pattern, Permit::new(self.standing.run, intent, Act::Connect(act))))
    }

    pub(super) fn judge_url(&self, arguments: &Map<String, Value>) -> Result<ConnectAct, String> {
        let url = arguments.get("url").and_then(Value::as_str).and_then(|url| Url::parse(url).ok());
        let url = url.filter(|url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        });
        let address =
            url.as_ref().and_then(Address::of).ok_or("`url` must be a whole http or https URL, with no user name.")?;
        let allowed: Vec<String> =
            self.gate.settings.hosts.iter().flatten().take(20).map(ToString::to_string).collect();
        let others = if allowed.is_empty() { "None is".into() } else { format!("These are: {}", allowed.join(", ")) };
        self.listed(0, &address)
            .map(|(_, act)| act)
            .ok_or_else(|| format!("{address} is not among the scope's `hosts`. {others}."))
    }

    fn listed(&self, knock: u64, address: &Address) -> Option<(HostPattern, ConnectAct)> {
        let pattern = self.gate.settings.hosts.iter().flatten().rfind(|pattern| pattern.matches(address))?;
        let of_org = self.gate.directory.settings(&Scope::Named(ScopeName::org())).hosts;
        let may_be_private = of_org.iter().flatten().any(|pattern| pattern.is_exact() && pattern.matches(address));
        Some((pattern.clone(), ConnectAct { knock, address: address.clone(), may_be_private }))
    }
}
