//! `remit doctor worker`.

use remit_bus::Bus;
use remit_platform::{
    Checkup, Service,
    postgres::{self, Database},
};
use remit_store::{Backlog, Store};
use tokio::sync::mpsc;

use crate::Settings;

pub async fn examine(Settings { common, vault, sandboxing, .. }: Settings) -> Checkup {
    /// Seconds that work waits only if something is wrong.
    const LONG: f64 = 60.0;
    let mut checkup = Checkup::of(&common);
    checkup.pass("The vault key can be used", vault.open(&common));
    if sandboxing.is_here()
        && let Some(sandboxes) = checkup.pass("The sandbox's settings can be used", sandboxing.open())
    {
        let advice = |cause| {
            format!(
                "No sandbox starts here, so tools that need one refuse: {cause}. Install bubblewrap and allow user namespaces; or, if other workers have sandboxes, set REMIT_SANDBOXES=0"
            )
        };
        checkup.advise("A sandbox starts", sandboxes.try_one().await.err().map(advice));
    }
    if postgres::examine(&common, Service::Worker, &mut checkup).await
        && let Ok(database) = Database::open(&common, Service::Worker)
        && let Ok(Backlog { sessions, queue_age, records, audit_lag }) =
            Store::open(database, mpsc::channel(1).0).backlog().await
    {
        let advice = format!(
            "{sessions} sessions wait for a worker, the oldest for {queue_age:.0} s. Start more workers, or raise REMIT_TENANT_RUNS"
        );
        checkup.advise("The workers keep up", (queue_age > LONG).then_some(advice));
        let advice = format!(
            "{records} records are not in the audit log, the oldest for {audit_lag:.0} s. See the audit service's log"
        );
        checkup.advise("The audit log keeps up", (audit_lag > LONG).then_some(advice));
    }
    if remit_bus::examine(&common.nats, Service::Worker, &mut checkup).await
        && let Ok(bus) = Bus::connect(&common.nats, Service::Worker).await
    {
        bus.examine_audit(&mut checkup).await;
    }
    checkup
}
