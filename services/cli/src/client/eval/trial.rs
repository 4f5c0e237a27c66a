//! One task, once, in a session of its own.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use remit_domain::{AgentName, Amount, BuiltIn, Endpoint, Price, Usage};
use reqwest::Method;
use serde_json::{Value, json};

use super::suite::{Call, Suite, Task};
use crate::client::{Api, api::http_client, print::plain};

/// With a run that waits for something else than the caller's approval. Nobody is there to answer a question.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Trial {
    pub(super) run: String,
    pub(super) engine: String,
    pub(super) fault: Option<String>,
    /// With its sub-agents'.
    pub(super) spent: Amount,
    pub(super) calls: Vec<Call>,
    /// Its own and its sub-agents'.
    runs: Vec<Value>,
    entries: usize,
}

pub(super) async fn run(api: &Api, suite: &Suite, task: &Task, agent: &AgentName) -> Result<Trial> {
    if let Some(reset) = &suite.reset {
        outside(Method::POST, reset).await?;
    }
    let session = plain(&api.post("/v1/sessions", &json!({"agent": agent, "scope": suite.scope})).await?["id"]);
    let input = task.input.as_str().map_or_else(|| task.input.to_string(), Into::into);
    let id = plain(&api.post(&format!("/v1/sessions/{session}/runs"), &json!({"input": input})).await?["id"]);
    let (mut seen, mut since) = (0, Instant::now());
    let (run, trial) = loop {
        let run = api.get(&format!("/v1/runs/{id}?wait=60")).await?;
        if run["status"] == "queued" || run["status"] == "running" {
            continue;
        }
        let trial = Trial::read(api, &session).await?;
        if run["status"] != "waiting" {
            break (run, trial);
        }
        if decide(api, task, &trial.runs).await? || trial.entries != seen {
            (seen, since) = (trial.entries, Instant::now());
        } else if since.elapsed() > PATIENCE {
            api.post(&format!("/v1/runs/{id}/cancel"), &json!({})).await?;
            break (run, trial);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    let state = match &task.expect.state {
        Some(state) => Some(
            outside(Method::GET, &state.get)
                .await?
                .json()
                .await
                .with_context(|| format!("{} is not JSON", state.get))?,
        ),
        None => None,
    };
    Ok(Trial { fault: task.expect.fault(&run, &trial.calls, state.as_ref()), run: id, ..trial })
}

/// Whether there was an approval to decide.
async fn decide(api: &Api, task: &Task, runs: &[Value]) -> Result<bool> {
    let mut cards = api.list("/v1/approvals", &[("status", Some("pending".into()))]).await?;
    cards.retain(|card| runs.contains(&card["run"]));
    for card in &cards {
        let decision = if task.approve.iter().any(|tool| card["tool"] == **tool) { "approve" } else { "deny" };
        api.post(&format!("/v1/approvals/{}/decision", plain(&card["id"])), &json!({"decision": decision})).await?;
    }
    Ok(!cards.is_empty())
}

/// With no token of Remit's.
async fn outside(method: Method, url: &Endpoint) -> Result<reqwest::Response> {
    let request = http_client(url.url()).timeout(Duration::from_secs(60)).build()?.request(method, url.url().clone());
    request.send().await.and_then(reqwest::Response::error_for_status).with_context(|| format!("{url} has failed"))
}

impl Trial {
    async fn read(api: &Api, session: &str) -> Result<Self> {
        let mut trial = Self::default();
        trial.add(api, session).await.map(|()| trial)
    }

    async fn add(&mut self, api: &Api, session: &str) -> Result<()> {
        let (mut unpaid, mut arguments) = (None::<Price>, BTreeMap::new());
        for entry in api.list(&format!("/v1/sessions/{session}/entries"), &[]).await? {
            let content = &entry["content"];
            self.entries += 1;
            match entry["kind"].as_str().unwrap_or_default() {
                "input" => self.runs.push(entry["run"].clone()),
                "run_started" if self.engine.is_empty() => self.engine = plain(&content["engine"]),
                "model_call" => unpaid = Some(serde_json::from_value(content["price"].clone()).unwrap_or_default()),
                // A reply may follow its own draft.
                "model_draft" | "model_reply" => {
                    let usage: Usage = serde_json::from_value(content["usage"].clone()).unwrap_or_default();
                    self.spent = self.spent + unpaid.take().map(|price| price.of(usage, 1)).unwrap_or_default();
                }
                "tool_call" => drop(arguments.insert(plain(&content["call"]), content["args"].as_object().cloned())),
                "tool_pending" if content["tool"].as_str().is_some_and(BuiltIn::names_a_spawner) => {
                    Box::pin(self.add(api, &plain(&content["task"]))).await?;
                }
                "tool_result" if content["outcome"].is_string() && content["outcome"] != "not_run" => {
                    let args = arguments.remove(&plain(&content["call"])).flatten().unwrap_or_default();
                    self.calls.push(Call {
                        tool: plain(&content["tool"]),
                        args,
                        succeeded: content["outcome"] == "ok",
                    });
                }
                _ => {}
            }
        }
        Ok(())
    }
}
