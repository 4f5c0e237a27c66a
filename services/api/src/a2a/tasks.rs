//! Showing, listing and cancelling tasks.

use remit_a2a::{State, Task, field};
use remit_domain::{Entry, Invalid, RunStatus, Timestamp};
use remit_store::{RunFilter, RunPlace, RunRow, TenantTx};
use serde_json::{Value, json};

use super::{Desk, count, error, invalid, required, text};
use crate::{
    auth::{Caller, Reading},
    doors::run_of,
    http::{Problem, Result},
    runs::{Heed, Watch},
};

/// The specification's default, and its most.
const PAGE: [usize; 2] = [50, 100];
/// States that are A2A's and no run's.
const NEVER: [&str; 2] = ["TASK_STATE_REJECTED", "TASK_STATE_AUTH_REQUIRED"];

/// With up to `history` of its latest messages.
async fn task(
    tx: &mut TenantTx,
    caller: &Caller,
    run: &RunRow,
    Reading { session, clearance }: &Reading,
    history: usize,
) -> Result<Task> {
    let mut task = Task::new(session, run.id, run.status, run.updated_at);
    let give = |entry: &Entry| caller.is_given(Some(session.id), &entry.provenance.label);
    run.end.iter().filter(|end| task.end_with(end, clearance)).for_each(give);
    if run.status == RunStatus::Waiting {
        tx.waits(run)
            .await?
            .iter()
            .filter(|(wait, entry)| task.wait_for(&wait.to_string(), entry, clearance))
            .for_each(|(_, entry)| give(entry));
    }
    if history > 0 {
        tx.dialogue(run).await?.iter().filter(|entry| task.recall(entry, clearance)).for_each(give);
        task.history.drain(..task.history.len().saturating_sub(history));
    }
    Ok(task)
}

pub(super) async fn watched(Watch { api, caller, run, reading, .. }: &Watch, history: usize) -> Result<Task> {
    let task = task(&mut api.store.begin(caller.tenant()).await?, caller, run, reading, history).await?;
    caller.audit_deliveries(api).await.map(|()| task)
}

impl Desk {
    pub(super) async fn find(&self, tx: &mut TenantTx, id: &str) -> Result<(RunRow, Reading)> {
        run_of(tx, &self.caller, &self.agent, id.parse().map_err(|_| error::no_task())?)
            .await
            .map_err(error::as_no_task)
    }

    pub(super) async fn get(&self, tx: &mut TenantTx, params: &Value) -> Result<Value> {
        let (history, (run, reading)) =
            (count(params, "historyLength")?, self.find(tx, required(params, "id")?).await?);
        Ok(task(tx, &self.caller, &run, &reading, history.unwrap_or(usize::MAX)).await?.write(self.version))
    }

    pub(super) async fn list(&self, tx: &mut TenantTx, params: &Value) -> Result<Value> {
        let (size, history) =
            (count(params, "pageSize")?.unwrap_or(PAGE[0]), count(params, "historyLength")?.unwrap_or(0));
        if !(1..=PAGE[1]).contains(&size) {
            return Err(invalid(Invalid(format!("`pageSize` is 1 to {}", PAGE[1]))));
        }
        let state = text(params, "status")?.filter(|state| *state != "TASK_STATE_UNSPECIFIED");
        let status = state.and_then(State::named).map(|State(status)| status);
        if state.is_some_and(|state| status.is_none() && !NEVER.contains(&state)) {
            return Err(invalid(Invalid("`status` is not a task's state".into())));
        }
        let changed_from =
            text(params, "statusTimestampAfter")?.map(str::parse::<Timestamp>).transpose().map_err(invalid)?;
        let (after, context) =
            (text(params, "pageToken")?.map(str::parse).transpose().map_err(invalid)?, text(params, "contextId")?);
        let session =
            if let Some(id) = context { self.find_context(tx, id).await?.map(|session| session.id) } else { None };
        let (total, ids) = match (context.is_some(), state.is_some()) == (session.is_some(), status.is_some()) {
            true => {
                tx.runs(
                    &self.caller.rights,
                    &RunFilter { agent: &self.agent.name, session, status, changed_from },
                    after,
                    size as i64 + 1,
                )
                .await?
            }
            false => (0, Vec::new()),
        };
        let wants_artifacts = [json!(true), json!("true")].contains(field(params, "includeArtifacts"));
        let (mut tasks, mut last) = (Vec::new(), None);
        for id in ids.iter().take(size) {
            let (mut run, reading) = self.find(tx, &id.to_string()).await?;
            run.end.take_if(|_| run.status == RunStatus::Completed && !wants_artifacts);
            tasks.push(task(tx, &self.caller, &run, &reading, history).await?.write(self.version));
            last = Some(RunPlace(run.updated_at, run.id));
        }
        let next = last.filter(|_| ids.len() > size).map(|last| last.to_string()).unwrap_or_default();
        Ok(json!({"tasks": tasks, "nextPageToken": next, "pageSize": size, "totalSize": total}))
    }

    pub(super) async fn cancel(&self, mut tx: TenantTx, params: &Value) -> Result<Value> {
        let (run, reading) = self.find(&mut tx, required(params, "id")?).await?;
        let too_late =
            |status| Problem::malformed("task_not_cancelable", format!("The task cannot be canceled: it is {status}."));
        if run.status.has_ended() {
            return Err(too_late(run.status));
        }
        let mail = tx.cancel_run(&reading.session, run.id, self.caller.actor()).await?;
        tx.commit().await?;
        let mut watch =
            Watch::begin(self.api.clone(), self.caller.clone(), (run.session, run.id), Some(mail), Heed::Outcome)
                .await?;
        watch.settle().await?;
        match watch.run.status {
            status @ (RunStatus::Completed | RunStatus::Failed) => Err(too_late(status)),
            _ => Ok(watched(&watch, 0).await?.write(self.version)),
        }
    }
}
