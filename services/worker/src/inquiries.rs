//! Finds out what the API cannot: an MCP server's tools, and the tokens for an OAuth code.

use std::{convert::Infallible, sync::Arc, time::Duration};

use remit_domain::{ListedTool, McpServerSpec, limits};
use remit_store::{Inquiry, InquiryKind, Result};

use crate::{Worker, keep_claiming};

/// Within the time for which an inquiry is claimed.
const PATIENCE: Duration = Duration::from_secs(35);
const LIST_EVERY: Duration = Duration::from_hours(1);
const AFTER_A_FAILURE: Duration = Duration::from_secs(30);

pub(crate) async fn keep_answering(worker: &Arc<Worker>) -> Infallible {
    let answer = async |worker: Arc<Worker>, inquiry: Inquiry| {
        let answered = if inquiry.kind == InquiryKind::Tools {
            list(&worker, &inquiry).await
        } else {
            exchange(&worker, &inquiry).await
        };
        answered
            .unwrap_or_else(|error| tracing::warn!(tenant = %inquiry.tenant, "an inquiry was not answered: {error}"));
    };
    let claim = |most| worker.store.claim_inquiries(most, worker.settings.sandboxing.is_here());
    keep_claiming(worker, "claim inquiries", Duration::from_millis(500), claim, answer).await
}

async fn exchange(worker: &Worker, inquiry: &Inquiry) -> Result<()> {
    let toolkit = worker.store.toolkit(&worker.store.access(inquiry.tenant).await?).await?;
    let outcome = worker.adapters.exchange_code(inquiry, &toolkit).await;
    let mut tx = worker.store.begin(inquiry.tenant).await?;
    tx.answer_inquiry(inquiry, outcome.err().as_deref(), None).await?;
    tx.commit().await
}

async fn list(worker: &Worker, inquiry: &Inquiry) -> Result<()> {
    let (name, toolkit) = (&*inquiry.subject, worker.store.toolkit(&worker.store.access(inquiry.tenant).await?).await?);
    let Some(server) = worker.store.begin(inquiry.tenant).await?.current::<McpServerSpec>(Some(&[name])).await?.pop()
    else {
        return Ok(());
    };
    let listed = tokio::time::timeout(PATIENCE, worker.adapters.list_tools(inquiry, server.clone(), &toolkit)).await;
    let listed = listed.unwrap_or_else(|_| Err("It did not list its tools in time.".into()));
    let listed = remit_platform::on_deep_stack(|| listed.map(|tools| with_faults(&Arc::new(server), tools))).await?;

    let mut tx = worker.store.begin(inquiry.tenant).await?;
    tx.lock_configuration().await?;
    let is_first = tx.inquiry(inquiry.kind, name).await?.is_some_and(|state| state.succeeded_at.is_none());
    let (error, pause) = listed.as_ref().map_or_else(|error| (Some(&**error), AFTER_A_FAILURE), |_| (None, LIST_EVERY));
    if !tx.answer_inquiry(inquiry, error, Some(pause)).await? {
        return Ok(());
    }
    if let Ok(tools) = listed {
        tx.record_listing(name, &tools, is_first).await?;
    }
    tx.commit().await
}

/// One tool that the catalog could not compile would stop the whole tenant. One whose name cannot be used is left out.
fn with_faults(server: &Arc<McpServerSpec>, tools: Vec<ListedTool>) -> Vec<(ListedTool, Option<String>)> {
    let fault = |tool: &ListedTool| match serde_json::to_string(tool).map_or(usize::MAX, |text| text.len()) {
        ..=limits::RESULT_BYTES => {
            remit_kernel::check_listed_schema(&tool.input).err().map(|error| error.message.replace('\0', " "))
        }
        _ => Some(format!("its definition is over {} bytes", limits::RESULT_BYTES)),
    };
    let named = tools.into_iter().filter(|tool| server.tool(Arc::new(tool.clone())).is_some());
    named.map(|tool| (fault(&tool), tool)).map(|(fault, tool)| (tool, fault)).collect()
}
