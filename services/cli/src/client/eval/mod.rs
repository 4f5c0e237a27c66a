//! `remit eval`: runs each task of a file several times against each agent, through the public API.

mod score;
mod suite;
mod trial;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use remit_domain::AgentName;

use self::{score::Score, suite::Suite};
use super::{Api, Format, manage::read_document, printable};

#[derive(clap::Args)]
pub(crate) struct Eval {
    /// The tasks, as JSON or YAML
    file: PathBuf,
    /// An agent to try, in place of the file's; may be repeated
    #[arg(long = "agent")]
    agents: Vec<AgentName>,
    /// How often each task is run
    #[arg(short, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    k: u32,
    /// Exit with 1 if an agent's pass^k is below this
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    at_least: f64,
    #[command(flatten)]
    format: Format,
}

impl Eval {
    pub(super) async fn run(self, api: Api) -> Result<ExitCode> {
        let suite = Suite::read(read_document(&self.file)?).with_context(|| self.file.display().to_string())?;
        let agents = if self.agents.is_empty() { &suite.agents } else { &self.agents };
        ensure!(!agents.is_empty(), "give --agent, or list `agents` in the file");
        let mut scores = Vec::new();
        for agent in agents {
            let mut score = Score::new(agent, self.k);
            for task in &suite.tasks {
                let mut trials = Vec::new();
                for number in 1..=self.k {
                    let trial = trial::run(&api, &suite, task, agent)
                        .await
                        .with_context(|| format!("{agent}, {}", task.name))?;
                    let verdict = trial.fault.as_ref().map_or("passed".into(), |fault| format!("failed: {fault}"));
                    eprintln!(
                        "{}",
                        printable(&format!("{agent}, {}, {number} of {} ({}) {verdict}", task.name, self.k, trial.run))
                    );
                    trials.push(trial);
                }
                score.add(&trials);
            }
            scores.push(score);
        }
        let columns = ["agent", "engine", "k", "pass^1", "pass^k", "steps", "calls", "tokens", "cost"];
        self.format.table(&columns, &Vec::from_iter(scores.iter().map(Score::row)))?;
        Ok(ExitCode::from(u8::from(scores.iter().any(|score| score.reliable() < self.at_least))))
    }
}
