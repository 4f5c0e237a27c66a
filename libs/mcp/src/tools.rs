//! A server's tools, and whether they may have changed.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, SubscriptionFilter};
use serde::{Deserialize, Serialize};
use tokio::{sync::Mutex, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{Client, Error, Object, call::Deadline, client::Link, request::Request};

const LISTING: Duration = Duration::from_secs(60);
const SUBSCRIBING: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub input: Object,
    pub output: Option<Object>,
    /// The server's annotations, which are only its word.
    pub hints: Object,
}

#[derive(Default)]
pub(crate) struct Listing {
    /// The count of changes when the last list that was handed out began.
    changes_seen: AtomicU64,
    ever_listed: AtomicBool,
    subscription: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Listed>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: Option<String>,
    input_schema: Option<Object>,
    output_schema: Option<Object>,
    annotations: Option<Object>,
}

impl From<Listed> for Tool {
    fn from(tool: Listed) -> Self {
        Self {
            name: tool.name,
            description: tool.description.unwrap_or_default(),
            input: tool.input_schema.unwrap_or_else(|| Object::from_iter([("type".into(), "object".into())])),
            output: tool.output_schema,
            hints: tool.annotations.unwrap_or_default(),
        }
    }
}

impl Client {
    /// Whether, since the last `tools()`, the server announced a change, or an announcement may have been missed.
    pub fn tools_changed(&self) -> bool {
        self.signals.changes.load(SeqCst) != self.listing.changes_seen.load(SeqCst)
    }

    /// Every page, never from a cache. Of two tools with one name, the first is kept.
    pub async fn tools(&self) -> Result<Vec<Tool>, Error> {
        self.subscribe().await;
        let changes = self.signals.changes.load(SeqCst);
        let mut tools = Deadline::after(LISTING).to_answer(self.pages()).await?;
        self.listing.changes_seen.fetch_max(changes, SeqCst);
        let mut names = HashSet::new();
        tools.retain(|tool| names.insert(tool.name.clone()));
        Ok(tools)
    }

    /// Revision 2026-07-28 copies some arguments into headers, and rmcp learns which from a list of the tools.
    pub(crate) async fn learn_header_parameters(&self) {
        if self.link == Link::Http && !self.listing.ever_listed.load(SeqCst) {
            // Most tools have none, and a server refuses a call that lacks one.
            let _ = self.pages().await;
        }
    }

    async fn pages(&self) -> Result<Vec<Tool>, Error> {
        let most = self.limits.tools;
        let (mut tools, mut cursors, mut cursor) = (Vec::new(), HashSet::new(), None);
        loop {
            let page = self.page(cursor).await?;
            tools.extend(page.tools.into_iter().map(Tool::from));
            if tools.len() > most {
                return Err(Error::Refused(format!("the server lists more than {most} tools")));
            }
            // Some older servers end the list with an empty cursor.
            let Some(next) = page.next_cursor.filter(|next| !next.is_empty() || self.is_stateless()) else {
                self.listing.ever_listed.store(true, SeqCst);
                return Ok(tools);
            };
            if !cursors.insert(next.clone()) || cursors.len() > most {
                return Err(Error::Refused("the server's list of tools does not end".into()));
            }
            cursor = Some(next);
        }
    }

    async fn page(&self, cursor: Option<String>) -> Result<Page, Error> {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let result = Request::send(self, ClientRequest::ListToolsRequest(request)).await?.result().await?;
        serde_json::from_value(result)
            .map_err(|_| Error::Refused("the server's list of tools could not be read".into()))
    }

    /// In revision 2026-07-28 a server announces changes only to those who ask.
    async fn subscribe(&self) {
        let announces = self.service.peer_info().and_then(|server| server.capabilities.tools.as_ref()?.list_changed);
        let mut task = self.listing.subscription.lock().await;
        if !self.is_stateless() || announces != Some(true) || task.as_ref().is_some_and(|task| !task.is_finished()) {
            return;
        }
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = Some(true);
        let Ok(Ok(mut subscription)) = timeout(SUBSCRIBING, self.service.listen(filter)).await else { return };
        let signals = self.signals.clone();
        *task = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(Some(_)) = subscription.next().await {
                signals.changes.fetch_add(1, SeqCst);
            }
            // From here on a change would go unheard. The next list subscribes again.
            signals.changes.fetch_add(1, SeqCst);
        })));
    }
}
