//! Waiting for a run to end, or to wait for someone.

use std::time::Duration;

use futures_util::{StreamExt, stream::BoxStream};
use remit_domain::RunId;
use remit_store::Delivery;
use remit_wire::Live;
use tokio::time::{Instant, timeout_at};

use super::{RunView, find};
use crate::{Api, auth::Caller, http::Result};

/// A waiter is told through NATS. It looks by itself too, in case that message is lost: every two seconds or, among
/// thousands of waiters, so that together they look about a hundred times a second.
pub(crate) fn next_look(api: &Api) -> Instant {
    let shared = Duration::from_millis(10 * api.room.open_requests() as u64);
    Instant::now() + shared.clamp(Duration::from_secs(2), Duration::from_secs(30))
}

/// For a run that has just committed. It listens before it wakes a worker, so it need not look first.
pub(crate) async fn launch(
    api: &Api,
    caller: &Caller,
    run: RunView,
    delivery: Delivery,
    deadline: Option<Instant>,
) -> Result<RunView> {
    let Some(deadline) = deadline else {
        api.deliver(delivery);
        return Ok(run);
    };
    let settled = api.bus.settlements(caller.tenant(), run.session).await;
    api.deliver(delivery);
    settle(api, caller, run, settled, deadline).await
}

pub(crate) async fn find_and_wait(api: &Api, caller: &Caller, id: RunId, deadline: Option<Instant>) -> Result<RunView> {
    let run = Box::pin(find(api, caller, id)).await?;
    let Some(deadline) = deadline.filter(|_| run.status.is_busy()) else { return Ok(run) };
    let settled = api.bus.settlements(caller.tenant(), run.session).await;
    // The run may have settled just before the subscription began.
    let run = Box::pin(find(api, caller, id)).await?;
    settle(api, caller, run, settled, deadline).await
}

/// Holds no database connection while it waits, and checks the caller's rights again afterwards.
async fn settle(
    api: &Api,
    caller: &Caller,
    mut run: RunView,
    mut settled: BoxStream<'static, Live>,
    deadline: Instant,
) -> Result<RunView> {
    while run.status.is_busy() && Instant::now() < deadline && !api.stop.is_cancelled() {
        api.stop.run_until_cancelled(timeout_at(deadline.min(next_look(api)), settled.next())).await;
        run = match Box::pin(async { find(api, &caller.now(api).await?, run.id).await }).await {
            // The run was accepted and goes on. An error now would invite the caller to start it again.
            Err(problem) if problem.is_passing() => run,
            found => found?,
        };
    }
    Ok(run)
}
