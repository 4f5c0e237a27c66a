//! A task's stream: the task, its changes of state, and its answer as it is written.

use futures_util::{StreamExt, stream::LocalBoxStream};
use remit_a2a::{Part, Version};
use remit_domain::RunStatus;
use remit_store::TenantTx;
use serde_json::Value;

use super::{Desk, count, error, required, tasks::watched};
use crate::{
    http::Result,
    runs::{Heed, Seen, Watch},
};

type Events = LocalBoxStream<'static, Result<Option<Value>>>;

impl Desk {
    pub(super) async fn send_and_stream(&self, tx: TenantTx, params: &Value) -> Result<Events> {
        let history = count(&params["configuration"], "historyLength")?.unwrap_or(0);
        Ok(events(self.take(tx, params, Heed::Steps).await?, self.version, history, false))
    }

    pub(super) async fn subscribe(&self, mut tx: TenantTx, params: &Value) -> Result<Events> {
        let (run, _) = self.find(&mut tx, required(params, "id")?).await?;
        drop(tx);
        if run.status.has_ended() {
            return Err(error::unsupported("The task has ended, so there is nothing to follow. Get it instead."));
        }
        Ok(events(
            Watch::begin(self.api.clone(), self.caller.clone(), (run.session, run.id), None, Heed::Steps).await?,
            self.version,
            0,
            true,
        ))
    }
}

/// A message's stream ends when the task needs input, and a subscription only with the task. Each model call's text
/// takes the place of the one before, and so does the answer, unless it is just what has been sent.
fn events(mut watch: Watch, version: Version, history: usize, outlasts_waits: bool) -> Events {
    let is_over = move |status: RunStatus| status.has_ended() || (status == RunStatus::Waiting && !outlasts_waits);
    let events = async_stream::try_stream! {
        let (mut task, mut intent, mut sent) = (Box::pin(watched(&watch, history)).await?, 0, String::new());
        let answer = std::mem::take(&mut task.answer);
        yield Some(task.event(version));
        task.answer = answer;
        while !is_over(watch.run.status) {
            let seen = match watch.next().await {
                Err(problem) if problem.code() == "stream_closed" => return,
                seen => seen?,
            };
            match seen {
                Seen::Nothing => yield None,
                Seen::Text(delta) => {
                    let append = std::mem::replace(&mut intent, delta.intent) == delta.intent;
                    sent = if append { sent + &delta.text } else { delta.text.clone() };
                    yield Some(task.artifact_event(version, &[Part::Text(delta.text)], append, false));
                }
                Seen::Change => {
                    task = Box::pin(watched(&watch, 0)).await?;
                    if !is_over(watch.run.status) {
                        yield Some(task.status_event(version, false));
                    }
                }
            }
        }
        if !sent.is_empty() && task.answer == [Part::Text(sent)] {
            yield Some(task.artifact_event(version, &[Part::Text(String::new())], true, true));
        } else if !task.answer.is_empty() {
            yield Some(task.artifact_event(version, &task.answer, false, true));
        }
        yield Some(task.status_event(version, true));
    };
    events.boxed_local()
}
