//! The built-in tools that work on Remit's own rows. They only read here: a change goes into the report, as a deed, and
//! commits with the call's result.

mod history;
mod memory;
mod recall;
mod schedules;
mod skills;

use remit_domain::{BuiltIn, Laden, ToolReport};
use remit_kernel::{ServiceAct, ToolAct};
use remit_store::{Result, TenantTx, Ticket, Toolkit};
use serde_json::Value;

use crate::Adapters;

struct Service<'a> {
    adapters: &'a Adapters,
    ticket: &'a Ticket,
    toolkit: &'a Toolkit,
    act: &'a ToolAct,
    terms: &'a ServiceAct,
}

impl Adapters {
    pub(crate) async fn serve(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        terms: &ServiceAct,
        toolkit: &Toolkit,
    ) -> ToolReport {
        let service = Service { adapters: self, ticket, toolkit, act, terms };
        let answer = async {
            match act.tool.built_in() {
                Some(BuiltIn::Remember) => service.remember().await,
                Some(BuiltIn::Recall) => service.recall().await,
                Some(BuiltIn::Forget) => service.forget().await,
                Some(BuiltIn::LoadSkill) => service.load_skill().await,
                Some(BuiltIn::Schedule) => service.schedule().await,
                Some(BuiltIn::ListSchedules) => service.list_schedules().await,
                Some(BuiltIn::CancelSchedule) => service.cancel_schedule().await,
                Some(BuiltIn::SearchHistory) => service.search_history().await,
                _ => Ok(refusal("That tool is not run here.")),
            }
        };
        match tokio::time::timeout(act.tool.timeout_seconds.duration(), answer).await {
            Ok(Ok(laden)) => ToolReport::Laden(Box::new(laden)),
            Ok(Err(error)) => {
                tracing::warn!("`{}` could not read its rows: {error}", act.tool.name);
                ToolReport::Unreached("Remit's store did not answer.".into())
            }
            Err(_) => ToolReport::Unreached("Remit's store took too long.".into()),
        }
    }
}

impl Service<'_> {
    async fn begin(&self) -> Result<TenantTx> {
        self.adapters.store.begin(self.ticket.tenant()).await
    }

    /// An empty one counts as absent.
    fn text(&self, name: &str) -> Option<&str> {
        self.act.arguments.get(name).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty())
    }
}

fn answer(text: impl Into<remit_domain::Text>) -> Laden {
    Laden { text: text.into(), ..Laden::default() }
}

fn refusal(text: impl Into<remit_domain::Text>) -> Laden {
    Laden { is_error: true, ..answer(text) }
}
