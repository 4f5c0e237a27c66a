//! Other ways in, each a thin translation onto sessions and runs: OpenAI's chat completions, and MCP.
//! A2A stands on the same two steps: say something, and watch the run.

mod chat;
mod jsonrpc;
mod mcp;
mod say;

use remit_domain::{AgentSpec, RunStatus};
use remit_store::{TenantTx, Wait};
use serde_json::Value;

pub(crate) use self::{chat::*, jsonrpc::Call, mcp::*, say::*};
use crate::{
    auth::{Caller, Reading},
    http::Result,
    runs::{RunView, Watch},
};

/// An error as A2A, OpenAI's API or MCP has it.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it only describes")]
pub(crate) struct ForeignError {
    #[schema(value_type = Object)]
    error: Value,
}

/// Those that the caller can start a session with, in their own scopes.
async fn usable_agents(tx: &mut TenantTx, caller: &Caller) -> Result<Vec<AgentSpec>> {
    let mut agents = tx.defined(&caller.access).await?.all_agents();
    agents.retain(|agent| crate::sessions::place(caller, agent, None).is_ok());
    Ok(agents)
}

/// What to tell a client that takes only text, about a run that has not failed.
async fn in_words(watch: &Watch, view: &RunView) -> Result<String> {
    let Watch { api, caller, run, reading: Reading { clearance, .. }, .. } = watch;
    Ok(match view.status {
        RunStatus::Completed => {
            view.result.output.as_deref().unwrap_or("[The answer is withheld from you, or has been erased.]").into()
        }
        RunStatus::Waiting => {
            let waits = api.store.begin(caller.tenant()).await?.waits(run).await?;
            let readable = waits.first().filter(|(_, entry)| clearance.covers(&entry.provenance.label));
            readable.inspect(|(_, entry)| caller.is_given(Some(run.session), &entry.provenance.label));
            match readable.and_then(|(wait, entry)| Some((wait, entry, entry.calls().first()?))) {
                Some((Wait::Question(_), entry, _)) => {
                    Value::from(entry.arguments())["question"].as_str().unwrap_or_default().into()
                }
                Some((approval, _, call)) => format!(
                    "[A person must approve a call of `{}` ({approval}). Then the run {} goes on.]",
                    call.name, run.id
                ),
                None => format!("[The run {} waits for someone else, or for a call that an app must do.]", run.id),
            }
        }
        status => format!("[The run {} is {status}.]", run.id),
    })
}
