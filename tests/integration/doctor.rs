//! `remit doctor`.

use crate::{
    harness::*,
    settings::{changed, production},
};

async fn doctor(stack: &Stack, service: &str, changes: &[(&str, &str)]) -> (i32, String) {
    let mut doctor = command(&Client::new("", ""), &["doctor"]);
    let (code, output, error) = finish(doctor.envs(production(stack, service, changes)).spawn().unwrap()).await;
    (code, output + &error)
}

#[tokio::test]
async fn it_finds_what_is_wrong_with_an_installation_and_says_what_to_do() {
    let stack = Stack::private(0, &[]);
    for service in ["api", "worker", "audit"] {
        let (code, said) = doctor(&stack, service, &[]).await;
        assert_eq!(code, 0, "{said}");
        assert_has(&said, "warn  Postgres is reached without TLS. Set REMIT_DATABASE_CA_FILE");
        assert_has(&said, "ok    The NATS user is kept to this service's subjects");
        assert_eq!(said.contains("Nobody can create a tenant"), service == "api");
    }

    let acme = Company::on(&stack).await;
    acme.alice.start(&acme.alice.session().await, "hello").await;
    let spoil =
        "ALTER TABLE payloads NO FORCE ROW LEVEL SECURITY; ALTER ROLE remit_worker SET synchronous_commit = off;
        UPDATE journals SET ready_at = now() - interval '1 hour'";
    sqlx::raw_sql(spoil).execute(&mut stack.superuser().await).await.unwrap();
    let (dev, audit) = (stack.settings("api"), stack.settings("audit"));
    let changes = [("REMIT_VAULT_KEY", &*dev["REMIT_VAULT_KEY"]), ("REMIT_DATABASE_CONNECTIONS", "900")];
    let (code, said) = doctor(&stack, "worker", &changes).await;
    assert_eq!(code, 1);
    for finding in [
        "FAIL  REMIT_VAULT_KEY: `remit dev` made this key",
        "FAIL  Tenants are not kept apart in payloads",
        "FAIL  Postgres has synchronous_commit off",
        "Raise max_connections",
        "warn  1 sessions wait for a worker",
    ] {
        assert_has(&said, finding);
    }

    let nowhere = changed(&dev["REMIT_REDIS_URL"], |url| url.set_port(Some(free_port())).unwrap());
    let changes = [("REMIT_REDIS_URL", &*nowhere), ("REMIT_DATABASE_URL", &audit["REMIT_DATABASE_URL"])];
    let (_, said) = doctor(&stack, "api", &changes).await;
    assert_has(&said, "FAIL  Redis does not answer");
    assert_has(&said, "FAIL  REMIT_DATABASE_URL: the role remit_audit is another service's");
    let (_, said) = doctor(&stack, "audit", &[("REMIT_NATS_URL", &dev["REMIT_NATS_URL"])]).await;
    assert_has(&said, "FAIL  JetStream does not answer the NATS user");
    assert_has(said, "warn  The NATS user may listen to other services' subjects");
}
