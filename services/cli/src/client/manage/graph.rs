//! `remit graph`, and the replay of a run.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use remit_domain::{AgentName, Picture, RunId, did_you_mean};
use reqwest::Method;
use serde_json::Value;

use super::read;
use crate::client::{Api, Format, print::plain, printable};

#[derive(clap::Subcommand)]
pub(crate) enum Graph {
    /// Check a manifest's graphs. It needs no server; `remit apply --dry-run` also checks their tools, models and scopes
    Check {
        /// JSON or YAML, or - for standard input
        file: PathBuf,
    },
    /// Print a graph as a Mermaid flowchart
    Draw {
        /// JSON or YAML, or - for standard input. Without it, the server's graph of --agent or --run
        #[arg(required_unless_present_any = ["agent", "run"])]
        file: Option<PathBuf>,
        /// Whose graph, if the manifest has several
        #[arg(long)]
        agent: Option<AgentName>,
        /// Mark the nodes that this run has been through
        #[arg(long)]
        run: Option<RunId>,
    },
}

impl Graph {
    pub(super) async fn run(self) -> Result<()> {
        let graphs = |file: &Path| {
            let graphs = remit_api::read_graphs(&read(file)?)
                .map_err(anyhow::Error::msg)
                .with_context(|| file.display().to_string())?;
            ensure!(!graphs.is_empty(), "{} has no agent with `engine: graph`", file.display());
            Ok(graphs)
        };
        match self {
            Self::Check { file } => {
                for (agent, graph) in graphs(&file)? {
                    writeln!(io::stdout(), "{agent}: {} nodes, and no fault", graph.size())?;
                }
            }
            Self::Draw { file, agent, run } => {
                let ran = match run {
                    Some(run) => Ran::of(&Api::signed_in().await?, run).await?,
                    None => Ran::default(),
                };
                let agent = agent.or(ran.agent);
                let Some(file) = file else {
                    let (api, agent) = (Api::signed_in().await?, agent.context("say which with --agent")?);
                    let request = api.request(Method::GET, &format!("/v1/agents/{agent}/picture"));
                    let picture = api.json(request.query(&[("version", ran.version)])).await?;
                    return print(&serde_json::from_value(picture)?, &ran.steps);
                };
                let graphs = graphs(&file)?;
                let names = || graphs.iter().map(|(name, _)| name.as_str());
                let (_, graph) = match (&graphs[..], agent) {
                    ([only], None) => only,
                    (_, None) => bail!("say which with --agent: {}", names().collect::<Vec<_>>().join(", ")),
                    (_, Some(wanted)) => (graphs.iter().find(|(name, _)| *name == wanted)).with_context(|| {
                        format!("the manifest has no graph of `{wanted}`{}", did_you_mean(wanted.as_str(), names()))
                    })?,
                };
                print(&graph.picture(), &ran.steps)?;
            }
        }
        Ok(())
    }
}

fn print(picture: &Picture, steps: &[String]) -> Result<()> {
    Ok(write!(io::stdout(), "{}", printable(&picture.mermaid(steps.iter().map(String::as_str))))?)
}

/// A run's agent, and the nodes that have run or are running, as far as the caller may know.
#[derive(Default)]
struct Ran {
    agent: Option<AgentName>,
    version: Option<u64>,
    steps: Vec<String>,
}

impl Ran {
    async fn of(api: &Api, run: RunId) -> Result<Self> {
        let session = format!("/v1/sessions/{}", plain(&api.get(&format!("/v1/runs/{run}")).await?["session"]));
        let entries = api.list(&format!("{session}/entries"), &[]).await?;
        let own = || entries.iter().filter(|entry| entry["run"] == run.to_string()).map(|entry| &entry["content"]);
        Ok(Self {
            agent: Some(plain(&api.get(&session).await?["agent"]).parse()?),
            version: own().find_map(|content| content["agent_version"].as_u64()),
            steps: own().filter_map(|content| content["nodes"].as_array()).flatten().map(plain).collect(),
        })
    }
}

/// It fails if there is a difference.
pub(super) async fn replay(api: &Api, run: RunId, current: bool, format: Format) -> Result<()> {
    let replay = api.get(&format!("/v1/runs/{run}/replay?current={current}")).await?;
    let (field, difference) = (|key: &str| plain(&replay[key]), &replay["difference"]);
    let who = format!("`{}`, with version {} of the agent,", field("engine"), field("agent_version"));
    if format.json {
        format.table(&[], std::slice::from_ref(&replay))?;
    } else if difference.is_null() {
        writeln!(io::stdout(), "{who} takes the same {} steps.", field("steps"))?;
    } else {
        let proposed = Vec::from_iter(difference["proposed"].as_array().into_iter().flatten().map(plain));
        writeln!(
            io::stdout(),
            "{who} takes the same first {} steps, up to entry {}.",
            field("steps"),
            difference["seq"]
        )?;
        writeln!(io::stdout(), "  then:  {}", plain(&difference["recorded"]))?;
        writeln!(
            io::stdout(),
            "  today: {}",
            if proposed.is_empty() { "nothing".into() } else { proposed.join("; ") }
        )?;
    }
    ensure!(*difference == Value::Null, "the run would now go otherwise");
    Ok(())
}
