//! `remit sessions` and `remit runs`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use clap::Subcommand;
use remit_domain::{AgentName, CallId, ModelName, RunId, SessionId, Who};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::{read_json, segment};
use crate::client::{Api, Format, events::Events, print::object};

#[derive(Subcommand)]
pub(crate) enum Sessions {
    /// Start a session with an agent
    Create {
        agent: AgentName,
        /// By default the agent's
        #[arg(long)]
        scope: Option<String>,
        /// Someone else who reads it; may be repeated
        #[arg(long)]
        audience: Vec<Who>,
        #[arg(long)]
        title: Option<String>,
        /// One of the agent's fallback models, to use in place of its own
        #[arg(long)]
        model: Option<ModelName>,
    },
    /// List or search your sessions, newest first
    List {
        /// Words in a title, an input or an answer
        words: Option<String>,
        #[arg(long)]
        agent: Option<String>,
        /// KEY:VALUE
        #[arg(long)]
        metadata: Option<String>,
        /// The archived ones, instead of the others
        #[arg(long)]
        archived: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Show a session
    Get { session: SessionId },
    /// Change a session's title, metadata or model, or archive it
    Update {
        session: SessionId,
        #[arg(long)]
        title: Option<String>,
        /// KEY:VALUE, or KEY alone to remove it; may be repeated
        #[arg(long)]
        metadata: Vec<String>,
        #[arg(long)]
        archived: Option<bool>,
        /// The agent's model, or one of its fallback models
        #[arg(long)]
        model: Option<ModelName>,
    },
    /// Start a session that has this one's history
    Fork {
        session: SessionId,
        /// Someone else who reads the fork; may be repeated
        #[arg(long)]
        audience: Vec<Who>,
    },
    /// Add a principal, group:NAME or scope:NAME to the audience
    Share {
        session: SessionId,
        who: Who,
        /// Only say what they would and would not see
        #[arg(long)]
        dry_run: bool,
    },
    /// Take someone out of the audience, or leave it
    Unshare { session: SessionId, who: Who },
    /// Explain what the agent cannot use before this audience, and who lacks it
    HeldBack {
        session: SessionId,
        #[command(flatten)]
        format: Format,
    },
    /// List a session's entries
    Entries {
        session: SessionId,
        #[command(flatten)]
        format: Format,
    },
    /// Show what the model saw at a model_call entry
    Prompt { session: SessionId, seq: u64 },
    /// Show the agent's todo list
    Todos {
        session: SessionId,
        #[command(flatten)]
        format: Format,
    },
    /// List the decisions that the agent has logged
    Decisions {
        session: SessionId,
        #[command(flatten)]
        format: Format,
    },
    /// Print a session's events as they come, as JSON Lines
    Follow { session: SessionId },
}

#[derive(Subcommand)]
pub(crate) enum Runs {
    /// Start a session and a run in it, in one call
    Once {
        agent: AgentName,
        text: String,
        /// A file with the JSON Schema that the output must fit
        #[arg(long)]
        output_schema: Option<PathBuf>,
        /// Seconds to wait for it to end or ask
        #[arg(long, default_value_t = 0)]
        wait: u32,
    },
    /// Start a run, without following it
    Create {
        session: SessionId,
        text: String,
        /// If a run is under way, give the text to that run instead of queueing another
        #[arg(long)]
        steer: bool,
        /// A file with the JSON Schema that the output must fit
        #[arg(long)]
        output_schema: Option<PathBuf>,
        /// Seconds to wait for it to end or ask
        #[arg(long, default_value_t = 0)]
        wait: u32,
    },
    /// Show a run
    Get {
        run: RunId,
        /// Seconds to wait for it to end or ask
        #[arg(long, default_value_t = 0)]
        wait: u32,
    },
    /// Ask a run's question again, alone, with the history before it
    Aside {
        run: RunId,
        /// Seconds to wait for it to end or ask
        #[arg(long, default_value_t = 120)]
        wait: u32,
    },
    /// Cancel a run
    Cancel { run: RunId },
    /// List the calls that a run waits for its app to do
    Calls { run: RunId },
    /// Give a run the result of one of them
    Supply {
        run: RunId,
        call: CallId,
        result: String,
        /// The call failed, and the result says why
        #[arg(long)]
        error: bool,
        /// Seconds to wait for the run to end or ask
        #[arg(long, default_value_t = 0)]
        wait: u32,
    },
}

impl Sessions {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let listed = |session, who: Who| format!("/v1/sessions/{session}/audience/{}", segment(who));
        let answer = match self {
            Self::Create { agent, scope, audience, title, model } => {
                api.post(
                    "/v1/sessions",
                    &json!({"agent": agent, "scope": scope, "audience": audience, "title": title, "model": model}),
                )
                .await?
            }
            Self::List { words, agent, metadata, archived, format } => {
                let filters =
                    [("q", words), ("agent", agent), ("metadata", metadata), ("archived", Some(archived.to_string()))];
                return Ok(format.table(
                    &["id", "agent", "scope", "created_at", "title"],
                    &api.list("/v1/sessions", &filters).await?,
                )?);
            }
            Self::Get { session } => api.get(&format!("/v1/sessions/{session}")).await?,
            Self::Update { session, title, metadata, archived, model } => {
                let pair = |pair: &String| {
                    pair.split_once(':').map_or((pair.clone(), Value::Null), |(key, value)| (key.into(), value.into()))
                };
                let body = json!({"title": title, "metadata": metadata.iter().map(pair).collect::<Map<_, _>>(), "archived": archived, "model": model});
                api.json(api.request(Method::PATCH, &format!("/v1/sessions/{session}")).json(&body)).await?
            }
            Self::Fork { session, audience } => {
                api.post(&format!("/v1/sessions/{session}/fork"), &json!({"audience": audience})).await?
            }
            Self::Share { session, who, dry_run: true } => api.get(&listed(session, who)).await?,
            Self::Share { session, who, dry_run: false } => api.put(&listed(session, who), &json!({})).await?,
            Self::Unshare { session, who } => return api.delete(&listed(session, who)).await,
            Self::HeldBack { session, format } => {
                let held = api.get(&format!("/v1/sessions/{session}/held-back")).await?;
                return Ok(format.table(
                    &["source", "lacked_by", "tools", "history"],
                    held["items"].as_array().map_or(&[], Vec::as_slice),
                )?);
            }
            Self::Entries { session, format } => {
                let entries = api.list(&format!("/v1/sessions/{session}/entries"), &[]).await?;
                return Ok(format.table(&["seq", "kind", "withheld", "content"], &entries)?);
            }
            Self::Prompt { session, seq } => api.get(&format!("/v1/sessions/{session}/entries/{seq}/prompt")).await?,
            Self::Todos { session, format } => {
                return Ok(format
                    .table(&["status", "text"], &api.list(&format!("/v1/sessions/{session}/todos"), &[]).await?)?);
            }
            Self::Decisions { session, format } => {
                let decisions = api.list(&format!("/v1/sessions/{session}/decisions"), &[]).await?;
                return Ok(format.table(&["seq", "time", "text"], &decisions)?);
            }
            Self::Follow { session } => {
                let mut events = Events::open(api, session).await?;
                loop {
                    let (event, data) = events.next().await?;
                    writeln!(io::stdout(), "{}", json!({"event": event, "data": data}))?;
                }
            }
        };
        Ok(object(&answer)?)
    }
}

impl Runs {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        Ok(object(&match self {
            Self::Create { session, text, steer, output_schema, wait } => {
                let schema = output_schema.as_deref().map(read_json).transpose()?;
                let body =
                    json!({"input": text, "mode": if steer { "steer" } else { "queue" }, "output_schema": schema});
                api.post(&format!("/v1/sessions/{session}/runs?wait={wait}"), &body).await?
            }
            Self::Once { agent, text, output_schema, wait } => {
                let schema = output_schema.as_deref().map(read_json).transpose()?;
                api.post(
                    &format!("/v1/runs?wait={wait}"),
                    &json!({"agent": agent, "input": text, "output_schema": schema}),
                )
                .await?
            }
            Self::Get { run, wait } => api.get(&format!("/v1/runs/{run}?wait={wait}")).await?,
            Self::Aside { run, wait } => api.post(&format!("/v1/runs/{run}/aside?wait={wait}"), &json!({})).await?,
            Self::Calls { run } => api.get(&format!("/v1/runs/{run}/calls")).await?,
            Self::Supply { run, call, result, error, wait } => {
                api.post(
                    &format!("/v1/runs/{run}/calls/{call}/result?wait={wait}"),
                    &json!({"result": result, "is_error": error}),
                )
                .await?
            }
            Self::Cancel { run } => api.post(&format!("/v1/runs/{run}/cancel"), &json!({})).await?,
        })?)
    }
}
