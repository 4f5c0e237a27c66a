//! `remit run` and `remit chat`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use remit_domain::{AgentName, SessionId, Who};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use super::{Api, api::Refused, events::Events, keyboard::Keyboard, narrate::Narrator, print::plain, printable};

/// How often a run with sub-agents is asked whether they wait for an approval.
const LOOK_BELOW: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Place {
    agent: AgentName,
    /// Continue this session, instead of starting one
    #[arg(long, conflicts_with_all = ["scope", "audience"])]
    session: Option<SessionId>,
    /// The new session's scope; by default the agent's
    #[arg(long)]
    scope: Option<String>,
    /// Someone else who reads the new session: a principal, group:NAME or scope:NAME; may be repeated
    #[arg(long)]
    audience: Vec<Who>,
}

#[derive(clap::Args)]
pub(crate) struct Run {
    #[command(flatten)]
    place: Place,
    /// The task, or - to read it from standard input
    text: String,
    /// A file to upload to your personal scope, and attach; may be repeated
    #[arg(long)]
    attach: Vec<PathBuf>,
    /// A file to put in the agent's workspace; may be repeated
    #[arg(long)]
    file: Vec<PathBuf>,
    /// A folder to save the files in that the agent shares
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
}

/// What to do when a call asks for an approval.
pub(crate) enum Approving {
    /// Say so, and wait for someone to decide.
    Elsewhere,
    /// Ask at the keyboard, if it is the requester's to confirm.
    AtTheKeyboard(Keyboard),
    /// Approve as whichever of these people may. For the demo.
    As(Vec<Api>),
}

pub(crate) struct Conversation {
    api: Api,
    pub(crate) session: SessionId,
    events: Events,
    approving: Approving,
    artifacts: Vec<Value>,
}

pub(super) async fn run(api: Api, Run { place, text, attach, file, save }: Run) -> Result<ExitCode> {
    let text =
        if text == "-" { io::read_to_string(io::stdin()).context("standard input is not UTF-8 text")? } else { text };
    let approving =
        if io::stdin().is_terminal() { Approving::AtTheKeyboard(Keyboard::new()) } else { Approving::Elsewhere };
    let mut attachments = Vec::new();
    for file in &attach {
        attachments.push(super::manage::upload(&api, file, None, false).await?["id"].take());
    }
    for file in &file {
        attachments.push(super::manage::upload_file(&api, file).await?["id"].take());
    }
    let mut conversation = place.enter(api, approving).await?;
    let completed = conversation.start(&json!({"input": text, "attachments": attachments})).await?;
    for (folder, artifact) in
        save.iter().flat_map(|folder| conversation.artifacts.iter().map(move |artifact| (folder, artifact)))
    {
        let place = super::manage::download_file(&conversation.api, artifact, folder).await?;
        Narrator::default().note("saved", &place.display().to_string())?;
    }
    Ok(if completed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) async fn chat(api: Api, place: Place) -> Result<ExitCode> {
    let mut conversation = place.enter(api, Approving::AtTheKeyboard(Keyboard::new())).await?;
    eprintln!("Ctrl-C cancels a run, and Ctrl-D leaves.");
    while let Approving::AtTheKeyboard(keyboard) = &mut conversation.approving
        && let Some(line) = keyboard.ask("> ").await
    {
        if !line.trim().is_empty() {
            match conversation.say(&line).await {
                Err(error) if error.is::<Refused>() => eprintln!("error: {}", printable(&error.to_string())),
                said => drop(said?),
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Place {
    async fn enter(self, api: Api, approving: Approving) -> Result<Conversation> {
        let session = match self.session {
            Some(id) => api.get(&format!("/v1/sessions/{id}")).await?,
            None => {
                api.post("/v1/sessions", &json!({"agent": self.agent, "scope": self.scope, "audience": self.audience}))
                    .await?
            }
        };
        anyhow::ensure!(session["agent"] == self.agent.as_str(), "that session is with `{}`", plain(&session["agent"]));
        Narrator::default().note("session", &plain(&session["id"]))?;
        Conversation::join(api, &session, approving).await
    }
}

impl Conversation {
    pub(crate) async fn join(api: Api, session: &Value, approving: Approving) -> Result<Self> {
        let session = plain(&session["id"]).parse()?;
        Ok(Self { events: Events::open(api.clone(), session).await?, api, session, approving, artifacts: Vec::new() })
    }

    /// Starts a run and shows it to its end. True if it completed.
    pub(crate) async fn say(&mut self, text: &str) -> Result<bool> {
        self.start(&json!({"input": text})).await
    }

    async fn start(&mut self, body: &Value) -> Result<bool> {
        let run = self.api.post(&format!("/v1/sessions/{}/runs", self.session), body).await?["id"].take();
        let (mut narrator, mut cancelling) = (Narrator::default(), false);
        let (mut has_spawned, mut told) = (false, Vec::new());
        // One listener for the whole run, or a Ctrl-C that came while an event was being shown would be lost.
        let mut interrupts = signal(SignalKind::interrupt())?;
        loop {
            let (name, data) = tokio::select! {
                event = self.events.next() => event?,
                () = tokio::time::sleep(LOOK_BELOW), if has_spawned => {
                    self.settle_below(&run, &mut told, &mut narrator).await?;
                    continue;
                }
                _ = interrupts.recv() => {
                    anyhow::ensure!(!std::mem::replace(&mut cancelling, true), "the run has been told to stop, and has not yet");
                    self.api.post(&format!("/v1/runs/{}/cancel?wait=0", plain(&run)), &json!({})).await?;
                    continue;
                }
            };
            match name.as_str() {
                _ if data["run"] != run => {}
                "delta" => narrator.delta(data["text"].as_str().unwrap_or_default())?,
                "entry" => {
                    narrator.entry(&data)?;
                    has_spawned |= data["kind"] == "tool_pending"
                        && remit_domain::BuiltIn::names_a_spawner(&plain(&data["content"]["tool"]));
                    if data["kind"] == "tool_call" && data["content"]["decision"] == "ask" {
                        self.settle(&data, &mut narrator).await?;
                    } else if (data["kind"] == "tool_call" || data["kind"] == "tool_question")
                        && data["content"]["expires_at"].is_string()
                    {
                        self.answer(&data, &mut narrator).await?;
                    } else if data["kind"] == "run_ended" {
                        self.artifacts = data["content"]["artifacts"].as_array().cloned().unwrap_or_default();
                    }
                }
                "ended" => {
                    self.explain(&run, &mut narrator).await?;
                    return Ok(data["status"] == "completed");
                }
                _ => {}
            }
        }
    }

    /// Says what the audience kept from the agent, and how to ask without them.
    async fn explain(&self, run: &Value, narrator: &mut Narrator) -> Result<()> {
        // Someone who has just lost the session gets no explanation, and has already been told why the run ended.
        let held = self.api.get(&format!("/v1/sessions/{}/held-back", self.session)).await.unwrap_or_default();
        let held = held["items"].as_array().map_or(&[][..], Vec::as_slice);
        for item in held {
            let names: Vec<String> = item["lacked_by"].as_array().into_iter().flatten().map(plain).collect();
            let others = item["lacked_by_count"].as_u64().unwrap_or(0).saturating_sub(names.len() as u64);
            let more = if others > 0 { format!(" and {others} more") } else { String::new() };
            narrator.note(
                "held",
                &format!(
                    "{} was kept from the agent: {}{more} may not read it.",
                    plain(&item["source"]),
                    names.join(", ")
                ),
            )?;
        }
        if !held.is_empty() {
            narrator.note("", &format!("To ask alone: remit runs aside {}", plain(run)))?;
        }
        Ok(())
    }

    async fn settle(&mut self, ask: &Value, narrator: &mut Narrator) -> Result<()> {
        let approvers = ask["content"]["approvers"].as_array().into_iter().flatten();
        for scope in approvers.filter_map(|approver| approver.as_str()?.strip_prefix("scope:")) {
            narrator.note(
                "waiting",
                &format!("for an approver of {scope}, who will find it with `remit approvals list`"),
            )?;
        }
        let deciders =
            if let Approving::As(people) = &self.approving { people.clone() } else { vec![self.api.clone()] };
        for decider in deciders {
            let cards = decider.list("/v1/approvals", &[("status", Some("pending".into()))]).await?;
            for card in cards.iter().filter(|card| card["run"] == ask["run"] && card["call"] == ask["content"]["call"])
            {
                self.decide(&decider, card, narrator).await?;
            }
        }
        Ok(())
    }

    /// A sub-agent asks in its own session, which is not followed here.
    async fn settle_below(&mut self, run: &Value, told: &mut Vec<Value>, narrator: &mut Narrator) -> Result<()> {
        let (api, filters) = (self.api.clone(), [("status", Some("pending".into())), ("run", Some(plain(run)))]);
        for card in api.list("/v1/approvals", &filters).await? {
            if card["run"] != *run && !told.contains(&card["id"]) {
                told.push(card["id"].clone());
                narrator.note("ask", &format!("{} {}, for a sub-agent", plain(&card["tool"]), plain(&card["args"])))?;
                narrator.note("", &plain(&card["reason"]))?;
                self.decide(&api, &card, narrator).await?;
            }
        }
        Ok(())
    }

    async fn decide(&mut self, decider: &Api, card: &Value, narrator: &mut Narrator) -> Result<()> {
        let id = plain(&card["id"]);
        let approved = match &mut self.approving {
            Approving::Elsewhere => None,
            Approving::AtTheKeyboard(keyboard) => keyboard.confirm().await,
            Approving::As(_) => Some(true),
        };
        let Some(approved) = approved else {
            return Ok(narrator.note("waiting", &format!("for you: `remit approvals approve {id}`, or `deny`"))?);
        };
        let decision = if approved { "approve" } else { "deny" };
        unless_settled(decider.post(&format!("/v1/approvals/{id}/decision"), &json!({"decision": decision})).await)
    }

    async fn answer(&mut self, posed: &Value, narrator: &mut Narrator) -> Result<()> {
        let filters = [("status", Some("pending".into())), ("session", Some(self.session.to_string()))];
        let questions = self.api.list("/v1/questions", &filters).await?;
        let Some(question) = questions.iter().find(|question| question["call"] == posed["content"]["call"]) else {
            return Ok(());
        };
        narrator.note("question", &plain(&question["question"]))?;
        if question["schema"].is_object() {
            narrator.note(
                "",
                &format!("{} asks, and takes {}", plain(&question["tool"]), plain(&question["schema"]["properties"])),
            )?;
        }
        let typed = match &mut self.approving {
            Approving::AtTheKeyboard(keyboard) => {
                keyboard.ask("  Answer: ").await.filter(|line| !line.trim().is_empty())
            }
            Approving::Elsewhere | Approving::As(_) => None,
        };
        let id = plain(&question["id"]);
        match typed {
            Some(answer) => {
                unless_settled(self.api.post(&format!("/v1/questions/{id}/answer"), &json!({"answer": answer})).await)
            }
            None => Ok(narrator.note("waiting", &format!("for an answer: `remit questions answer {id} TEXT`"))?),
        }
    }
}

/// It is no error that someone else was quicker.
fn unless_settled(answer: Result<Value>) -> Result<()> {
    match answer {
        Err(error) if error.downcast_ref::<Refused>().is_some_and(|refused| refused.code == "not_pending") => Ok(()),
        answer => answer.map(drop),
    }
}
