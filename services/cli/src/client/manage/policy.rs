//! `remit verdicts`, `remit simulate` and `remit replay`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use remit_domain::{AgentName, Decision, PolicyName, PrincipalName, RunId, ScopeName, SessionId, Timestamp, ToolName};
use reqwest::Method;
use serde_json::{Value, json};

use super::{given, read_document};
use crate::client::{Api, Format, download::each_line, print::plain};

#[derive(clap::Args)]
pub(crate) struct Verdicts {
    #[arg(long)]
    run: Option<RunId>,
    #[arg(long)]
    session: Option<SessionId>,
    #[arg(long)]
    requester: Option<PrincipalName>,
    #[arg(long)]
    tool: Option<ToolName>,
    /// allow, ask or deny
    #[arg(long)]
    decision: Option<Decision>,
    /// Only those that the policies in shadow would have decided otherwise
    #[arg(long)]
    shadow_differs: bool,
    #[arg(long)]
    since: Option<Timestamp>,
    #[arg(long)]
    until: Option<Timestamp>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
struct Draft {
    /// A manifest, whose policies are tried in place of those with their names
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
    /// A policy to leave out; may be repeated
    #[arg(long, value_name = "POLICY")]
    without: Vec<PolicyName>,
}

#[derive(clap::Args)]
pub(crate) struct Simulate {
    #[arg(required_unless_present = "request", requires = "tool")]
    principal: Option<PrincipalName>,
    tool: Option<ToolName>,
    /// The arguments, as a JSON object
    #[arg(default_value = "{}")]
    args: String,
    #[arg(long)]
    agent: Option<AgentName>,
    /// The session's scope
    #[arg(long)]
    scope: Option<ScopeName>,
    /// The agent has read content that an outsider could have written
    #[arg(long)]
    untrusted: bool,
    /// The whole request, as a policy's example has it, in JSON or YAML
    #[arg(long, value_name = "FILE", conflicts_with_all = ["principal", "agent", "scope", "untrusted"])]
    request: Option<PathBuf>,
    #[command(flatten)]
    draft: Draft,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub(crate) struct Replay {
    /// Report the first step of this run where its engine now differs. No model or tool is called
    #[arg(conflicts_with_all = ["draft", "without", "since", "until"])]
    run: Option<RunId>,
    /// With the agent as it is now, and not as the run had it
    #[arg(long, requires = "run")]
    current: bool,
    #[command(flatten)]
    draft: Draft,
    /// By default, a week before --until
    #[arg(long)]
    since: Option<Timestamp>,
    /// By default, now
    #[arg(long)]
    until: Option<Timestamp>,
    #[command(flatten)]
    format: Format,
}

impl Verdicts {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let filters = [
            ("run", given(self.run)),
            ("session", given(self.session)),
            ("requester", given(self.requester)),
            ("tool", given(self.tool)),
            ("decision", given(self.decision)),
            ("shadow_differs", given(Some(self.shadow_differs))),
            ("since", given(self.since)),
            ("until", given(self.until)),
        ];
        let mut verdicts = api.list("/v1/verdicts", &filters).await?;
        for verdict in verdicts.iter_mut().filter(|_| !self.format.json) {
            verdict["why"] = why(verdict).into();
            verdict["shadow"] = verdict["shadow"]["decision"].take();
        }
        Ok(self.format.table(&["time", "requester", "tool", "args", "decision", "shadow", "why"], &verdicts)?)
    }
}

impl Draft {
    fn read(&self) -> Result<Option<Value>> {
        let Some(file) = &self.draft else {
            return Ok((!self.without.is_empty()).then(|| json!({"remove": self.without})));
        };
        let manifest = read_document(file)?;
        let policies = manifest.get("policies").with_context(|| format!("{} has no `policies`", file.display()))?;
        Ok(Some(json!({"policies": policies, "remove": self.without})))
    }
}

impl Simulate {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let request = match &self.request {
            Some(file) => read_document(file)?,
            None => {
                let args = remit_domain::json::arguments(&self.args).context("the arguments")?;
                json!({"principal": self.principal, "tool": self.tool, "args": args, "agent": self.agent, "scope": self.scope, "untrusted": self.untrusted})
            }
        };
        let verdict = api.post("/v1/simulate", &json!({"request": request, "draft": self.draft.read()?})).await?;
        if self.format.json {
            return Ok(self.format.table(&[], &[verdict])?);
        }
        let mut out = io::stdout().lock();
        writeln!(out, "{}: {}", decision(&verdict), why(&verdict))?;
        if verdict["shadow"]["differs"] == true {
            writeln!(out, "in shadow, {}: {}", decision(&verdict["shadow"]), why(&verdict["shadow"]))?;
        }
        Ok(())
    }
}

impl Replay {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        if let Some(run) = self.run {
            return super::graph::replay(&api, run, self.current, self.format).await;
        }
        let draft = self.draft.read()?.context("give a RUN, --draft FILE, or --without POLICY")?;
        let body = json!({"draft": draft, "since": self.since, "until": self.until});
        each_line(api.send(api.request(Method::POST, "/v1/replay").json(&body)).await?, |line| self.show(line)).await
    }

    /// True for the last line.
    fn show(&self, line: &Value) -> Result<bool> {
        let field = |key: &str| plain(&line[key]);
        match line["type"].as_str().unwrap_or_default() {
            "progress" => eprintln!("{} of {} verdicts read", field("done"), field("total")),
            "change" if self.format.json => writeln!(io::stdout(), "{line}")?,
            "change" => {
                let (before, after) = (&line["before"], &line["after"]);
                let args = if line["args"].is_null() { "(withheld)".into() } else { field("args") };
                let call = [field("time"), field("requester"), field("tool"), args].join("  ");
                writeln!(io::stdout(), "{call}  {} -> {}: {}", decision(before), decision(after), why(after))?;
            }
            "done" => eprintln!(
                "{} of {} calls would change; {} could not be judged",
                field("changed"),
                field("judged"),
                field("skipped")
            ),
            "failed" => bail!("the replay failed: {}", field("detail")),
            _ => {}
        }
        Ok(line["type"] == "done")
    }
}

/// With whoever must agree.
fn decision(ruling: &Value) -> String {
    let need = |need: &Value| format!(" {} ({})", plain(&need["approver"]), need["quorum"]);
    plain(&ruling["decision"]) + &ruling["needs"].as_array().into_iter().flatten().map(need).collect::<String>()
}

/// The reason names the rules that refuse or ask. Without one, they speak for themselves.
fn why(ruling: &Value) -> String {
    let rule = |rule: &Value| {
        let version = rule["version"].as_u64().map(|version| format!(" (version {version})")).unwrap_or_default();
        format!("{}{version} {}", plain(&rule["name"]), plain(&rule["reason"])).trim_end().to_owned()
    };
    let rules = ruling["rules"].as_array().into_iter().flatten().map(rule).collect::<Vec<_>>().join("; ");
    let reason = Some(plain(&ruling["reason"])).filter(|_| ruling["decision"] != "allow");
    reason.into_iter().chain([rules, plain(&ruling["cause"])]).find(|text| !text.is_empty()).unwrap_or_default()
}
