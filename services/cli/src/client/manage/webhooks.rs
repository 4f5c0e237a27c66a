//! `remit webhooks`.

use anyhow::Result;
use clap::Subcommand;
use remit_domain::{AgentName, NoticeId, WebhookEvent, WebhookId};
use serde_json::json;

use crate::client::{Api, Format, print::object};

#[derive(Subcommand)]
pub(crate) enum Webhooks {
    /// Make one, and print its signing secret, once
    Create {
        url: String,
        /// run.ended, approval.needed, question.asked, notification.sent or schedule.paused; may be repeated; by default the first three
        #[arg(long)]
        event: Option<Vec<WebhookEvent>>,
        /// Only this agent's
        #[arg(long)]
        agent: Option<AgentName>,
    },
    /// List yours; an admin sees everyone's
    List(Format),
    /// Delete one
    Delete { id: WebhookId },
    /// List what has been sent to one
    Deliveries {
        id: WebhookId,
        #[command(flatten)]
        format: Format,
    },
    /// Send a delivery again
    Redeliver { id: WebhookId, delivery: NoticeId },
}

impl Webhooks {
    pub(super) async fn run(self, api: Api) -> Result<()> {
        match self {
            Self::Create { url, event, agent } => {
                object(&api.post("/v1/webhooks", &json!({"url": url, "events": event, "agent": agent})).await?)?
            }
            Self::List(format) => {
                format.table(&["id", "owner", "url", "agent", "events"], &api.list("/v1/webhooks", &[]).await?)?
            }
            Self::Delete { id } => api.delete(&format!("/v1/webhooks/{id}")).await?,
            Self::Deliveries { id, format } => {
                let deliveries = api.list(&format!("/v1/webhooks/{id}/deliveries"), &[]).await?;
                format.table(&["id", "created_at", "event", "run", "status", "attempts", "error"], &deliveries)?;
            }
            Self::Redeliver { id, delivery } => {
                object(&api.post(&format!("/v1/webhooks/{id}/deliveries/{delivery}/redeliver"), &json!({})).await?)?
            }
        }
        Ok(())
    }
}
