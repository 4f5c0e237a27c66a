//! Follows remote agents' tasks for the runs that wait for them, and cancels those that no run waits for any more.
//! Brings sub-agents' reports home.

use std::{convert::Infallible, sync::Arc, time::Duration};

use remit_domain::{CallId, Outcome, SessionId, TenantId, ToolSpec};
use remit_platform::clock::now;
use remit_store::Result;

use crate::{Worker, keep_claiming};

const SOONEST: Duration = Duration::from_millis(250);
const LATEST: Duration = Duration::from_secs(30);
/// How long after its expiry a cancel is still tried.
const CANCEL_FOR: Duration = Duration::from_hours(1);

pub(crate) async fn keep_following(worker: &Arc<Worker>) -> Infallible {
    let follow = async |worker: Arc<Worker>, errand: (TenantId, SessionId, CallId)| {
        look(&worker, errand)
            .await
            .unwrap_or_else(|error| tracing::warn!(session = %errand.1, "a remote task was not looked at: {error}"));
    };
    keep_claiming(worker, "claim errands", SOONEST, |most| worker.store.claim_errands(most), follow).await
}

/// It goes to the tool as that was when the call was allowed, since only that server has the task.
async fn look(worker: &Worker, (tenant, session, call): (TenantId, SessionId, CallId)) -> Result<()> {
    let toolkit = worker.store.toolkit(&worker.store.access(tenant).await?).await?;
    let mut tx = worker.store.begin(tenant).await?;
    let Some(errand) = tx.errand(session, call).await? else { return Ok(()) };
    if let Some(child) = errand.pending.event.subagent() {
        if !errand.is_open {
            tx.put_off_errand(&errand, None).await?;
        } else if let Some(mail) = tx.bring_report(&errand, child).await? {
            return tx.commit().await.map(|()| worker.bus.wake(mail.worker, session));
        } else {
            return Ok(());
        }
        return tx.commit().await;
    }
    let tool = tx
        .versions_of::<ToolSpec>(errand.tool.name.as_str(), errand.tool.version, 1)
        .await?
        .pop()
        .ok_or("a call's tool is not stored")?;
    // A tool that calls back is not looked at, and cannot be cancelled.
    if tool.spec.a2a.is_none() {
        tx.put_off_errand(&errand, None).await?;
        return tx.commit().await;
    }
    // Today's credential may be meant for today's server.
    let has_moved = tool.spec.credential.is_some()
        && tx
            .current::<ToolSpec>(Some(&[errand.tool.name.as_str()]))
            .await?
            .pop()
            .is_none_or(|today| today.a2a != tool.spec.a2a);
    drop(tx);

    let seen = match has_moved {
        true => Ok(Some((
            Outcome::Unknown,
            "The tool was changed while its task ran. It may or may not have taken effect; do not repeat it.".into(),
        ))),
        false => worker.adapters.follow(&errand, &tool.spec, &toolkit).await,
    };
    let seen = seen.inspect_err(|cause| tracing::warn!(%session, %call, "a remote agent did not answer: {cause}"));
    let (mut tx, pause) =
        (worker.store.begin(tenant).await?, (now().since(errand.pending.at) / 5).clamp(SOONEST, LATEST));
    match seen {
        Ok(Some((outcome, text))) if errand.is_open => {
            let actor = tx.delegator(errand.pending.run).await?.actor;
            let Some(mail) = tx.settle_errand(&errand, outcome, text, actor).await? else { return Ok(()) };
            tx.commit().await?;
            worker.bus.wake(mail.worker, session);
            return Ok(());
        }
        Ok(_) => tx.put_off_errand(&errand, errand.is_open.then_some(pause)).await?,
        Err(_) => tx.put_off_errand(&errand, (now() < errand.expires + CANCEL_FOR).then_some(pause)).await?,
    }
    tx.commit().await
}
