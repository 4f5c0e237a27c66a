//! `remit schedules` and `remit event-sources`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Subcommand};
use remit_domain::{EventSourceName, ScheduleId, ScopeName, SessionId, TenantName};
use remit_platform::{clock, signature};
use reqwest::Method;
use serde_json::json;

use super::read;
use crate::client::{Api, Format, print::object};

#[derive(Subcommand)]
pub(crate) enum Schedules {
    /// Set one. Its runs are yours
    Create(NewSchedule),
    /// List a session's or, for admins, all of the tenant's
    List {
        session: Option<SessionId>,
        #[command(flatten)]
        format: Format,
    },
    /// Keep one from firing
    Pause { id: ScheduleId },
    /// Let it fire again. A one-off that is overdue fires at once; nothing else is made up for
    Resume { id: ScheduleId },
    /// Delete one
    Delete { id: ScheduleId },
}

#[derive(clap::Args, serde::Serialize)]
#[command(group(ArgGroup::new("trigger").required(true).args(["cron", "at", "in_seconds", "event_source"])))]
pub(crate) struct NewSchedule {
    #[serde(skip)]
    session: SessionId,
    /// The input of each run
    message: String,
    /// Five fields, such as "0 9 * * mon-fri"
    #[arg(long)]
    cron: Option<String>,
    /// Once, at a time with an offset, or local to the time zone
    #[arg(long)]
    at: Option<String>,
    /// Such as Europe/Berlin; by default UTC
    #[arg(long)]
    time_zone: Option<String>,
    /// Once, after this many seconds
    #[arg(long)]
    in_seconds: Option<u32>,
    /// At each event of this source that has the topic
    #[arg(long, requires = "topic")]
    event_source: Option<EventSourceName>,
    #[arg(long, requires = "event_source")]
    topic: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum EventSources {
    /// Make one, or give it a new secret, for admins. A secret that Remit makes is printed once
    Set {
        name: EventSourceName,
        /// Whose readers may read its events
        #[arg(long, default_value = "org")]
        scope: ScopeName,
        /// A file with the sender's own secret, or - for standard input
        #[arg(long)]
        secret_file: Option<PathBuf>,
    },
    /// List those that you may wait for
    List(Format),
    /// Delete one, for admins
    Delete { name: EventSourceName },
    /// Sign an event and send it, as its source would
    Send {
        tenant: TenantName,
        name: EventSourceName,
        /// A JSON object with a "topic"
        event: String,
        /// A file with the source's secret, or - for standard input
        #[arg(long)]
        secret_file: PathBuf,
        /// By default a new one
        #[arg(long)]
        id: Option<String>,
    },
}

impl Schedules {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let (path, of) = (|id| format!("/v1/schedules/{id}"), |session| format!("/v1/sessions/{session}/schedules"));
        let pause = |id, paused: bool| api.json(api.request(Method::PATCH, &path(id)).json(&json!({"paused": paused})));
        match self {
            Self::Create(new) => object(&api.post(&of(new.session), &json!(new)).await?)?,
            Self::List { session, format } => format.table(
                &["id", "owner", "trigger", "next_at", "paused", "message"],
                &api.list(&session.map_or("/v1/schedules".into(), of), &[]).await?,
            )?,
            Self::Pause { id } => object(&pause(id, true).await?)?,
            Self::Resume { id } => object(&pause(id, false).await?)?,
            Self::Delete { id } => api.delete(&path(id)).await?,
        }
        Ok(())
    }
}

impl EventSources {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        let path = |name| format!("/v1/event-sources/{name}");
        match self {
            Self::Set { name, scope, secret_file } => {
                let secret = secret_file.as_deref().map(secret).transpose()?;
                object(&api.put(&path(name), &json!({"scope": scope, "secret": secret})).await?)?;
            }
            Self::List(format) => {
                format.table(&["name", "scope", "updated_at"], &api.list("/v1/event-sources", &[]).await?)?
            }
            Self::Delete { name } => api.delete(&path(name)).await?,
            Self::Send { tenant, name, event, secret_file, id } => {
                let (id, seconds) = (
                    id.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>())),
                    clock::now().micros() / 1_000_000,
                );
                let request = api
                    .request(Method::POST, &format!("/v1/events/{tenant}/{name}"))
                    .header(
                        "webhook-signature",
                        signature::sign(&secret(&secret_file)?, &id, seconds, event.as_bytes()),
                    )
                    .header("webhook-id", id)
                    .header("webhook-timestamp", seconds);
                api.send(request.body(event)).await?;
            }
        }
        Ok(())
    }
}

fn secret(file: &Path) -> Result<String> {
    Ok(remit_skills::text_of(&read(file)?)?.trim().into())
}
