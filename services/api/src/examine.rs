//! `remit doctor api`.

use remit_bus::Bus;
use remit_platform::{Checkup, Service, Unfit, egress::Egress, postgres};

use crate::{Settings, auth::Verifier};

pub async fn examine(Settings { common, redis, vault, trust, networks, .. }: Settings) -> Checkup {
    let mut checkup = Checkup::of(&common);
    checkup.pass("The vault key can be used", vault.open(&common));
    let egress = Egress::new(&networks).map_err(|error| Unfit::wrong("SSL_CERT_FILE", error));
    let verifier = egress.and_then(|egress| Verifier::new(&trust, egress, common.development));
    if let Some(verifier) = checkup.pass("The issuers' settings can be used", verifier) {
        verifier.examine(&mut checkup).await;
    }
    postgres::examine(&common, Service::Api, &mut checkup).await;
    redis.examine(&mut checkup).await;
    if remit_bus::examine(&common.nats, Service::Api, &mut checkup).await
        && let Ok(bus) = Bus::connect(&common.nats, Service::Api).await
    {
        bus.examine_audit(&mut checkup).await;
    }
    checkup
}
