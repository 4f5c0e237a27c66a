//! What `?wait=` does: the answer comes once the run ends, or waits for someone.

use std::time::Duration;

use actix_web::web::Data;
use remit_domain::{RunId, limits};
use remit_store::{Delivery, RunRow};
use serde::Deserialize;
use tokio::time::Instant;
use utoipa::IntoParams;

use super::{Heed, RunView, Watch, find};
use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Problem, Result},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wait {
    /// Seconds to wait for the status to be neither `queued` nor `running`.
    pub(crate) wait: Option<f64>,
}

impl Wait {
    pub(crate) fn deadline(&self, default: f64) -> Result<Option<Instant>> {
        let seconds = self.wait.unwrap_or(default);
        if !(0.0..=f64::from(limits::WAIT_SECONDS)).contains(&seconds) {
            return Err(Problem::malformed(
                "invalid_query",
                format!("In the query, `wait` is 0 to {} seconds.", limits::WAIT_SECONDS),
            ));
        }
        Ok((seconds > 0.0).then(|| Instant::now() + Duration::from_secs_f64(seconds)))
    }
}

/// Tells a worker of a run that has just committed.
pub(crate) async fn launch(
    api: Data<Api>,
    caller: Caller,
    (run, reading): (RunRow, Reading),
    delivery: Delivery,
    deadline: Option<Instant>,
) -> Result<RunView> {
    let Some(deadline) = deadline else {
        api.deliver(delivery);
        return Ok(RunView::new(run, &reading, &caller));
    };
    let mut watch = Watch::of_new(api, caller, (run, reading), delivery).await;
    watch.settle_by(deadline).await.map(|()| watch.view())
}

pub(crate) async fn find_and_wait(
    api: Data<Api>,
    caller: Caller,
    id: RunId,
    deadline: Option<Instant>,
) -> Result<RunView> {
    let (session, deadline) = match (Box::pin(find(&api, &caller, id)).await?, deadline) {
        ((run, _), Some(deadline)) if run.status.is_busy() => (run.session, deadline),
        ((run, reading), _) => return Ok(RunView::new(run, &reading, &caller)),
    };
    let mut watch = Watch::begin(api, caller, (session, id), None, Heed::Outcome).await?;
    watch.settle_by(deadline).await.map(|()| watch.view())
}
