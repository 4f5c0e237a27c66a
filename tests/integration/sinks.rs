//! Pushing the log to a SIEM, and its checkpoints to a witness. Both are scripted.

use std::sync::{Arc, Mutex};

use remit_tlog::{Checkpoint, Hash, proof};

use crate::{harness::*, proofs::Outsider};

async fn sink(acme: &Company) -> Value {
    acme.person("aud").items("/v1/audit/sinks").await.remove(0)
}

#[tokio::test]
async fn a_siem_gets_every_event_in_order_with_its_credential_however_it_fails() {
    let acme = Company::new().await;
    acme.outside.tool("siem", |_| Answer::text(503, "busy"));
    let spec = json!({"format": "ocsf", "url": format!("{}/tools/siem", acme.outside.url()), "credential": "siem", "every_seconds": 1});
    assert_has(
        acme.admin.put("/v1/audit/sinks/siem", spec.clone()).await.refused(422, "invalid_body"),
        "no credential `siem`",
    );
    acme.admin.put("/v1/credentials/siem", json!({"secret": "hunter22"})).await.ok();
    acme.admin.put("/v1/audit/sinks/siem", spec.clone()).await.ok();
    acme.admin.delete("/v1/credentials/siem").await.refused(409, "credential_in_use");
    until("the failure is shown", async || sink(&acme).await["error"] == "It answered 503.").await;

    let taken = Arc::new(Mutex::new(Vec::<Value>::new()));
    let store = taken.clone();
    acme.outside.tool("siem", move |seen| {
        assert_eq!(seen.headers["authorization"], "Bearer hunter22");
        store.lock().unwrap().extend(seen.text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        Answer::text(200, "")
    });
    acme.alice.ask("call lookup").await;
    until("the run's end arrives", async || {
        taken.lock().unwrap().iter().any(|event| event["api"]["operation"] == "run.end")
    })
    .await;
    let taken = taken.lock().unwrap().clone();
    assert_eq!(each(&taken, "/metadata/sequence"), (0..taken.len()).collect::<Value>());
    assert_eq!(
        (&taken[taken.len() - 1]["actor"]["user"]["name"], &sink(&acme).await["error"]),
        (&json!("user:alice"), &json!(null))
    );

    for number in 1..remit_domain::limits::SINKS {
        acme.admin.put(&format!("/v1/audit/sinks/s{number}"), spec.clone()).await.ok();
    }
    acme.admin.put("/v1/audit/sinks/one-more", spec).await.refused(409, "too_many_sinks");
}

#[tokio::test]
async fn a_witness_is_given_each_checkpoint_with_its_proof_and_one_that_has_seen_more_is_a_fault() {
    let acme = Company::new().await;
    let (key, latest) = (Outsider::of(&acme).await.key.parse().unwrap(), Arc::new(Mutex::new(None::<Checkpoint>)));
    let (keys, witnessed) = ([key], latest.clone());
    acme.outside.page("/add-checkpoint", move |seen| {
        let ((head, note), mut latest) = (seen.text.split_once("\n\n").unwrap(), witnessed.lock().unwrap());
        let (new, size) = (Checkpoint::open(note, &keys).unwrap(), latest.as_ref().map_or(0, |old| old.size));
        let hashes: Vec<Hash> = head.lines().skip(1).map(|line| line.to_owned().try_into().unwrap()).collect();
        match &*latest {
            _ if head.lines().next() != Some(&format!("old {size}")) => Answer::text(409, format!("{size}\n")),
            Some(old) if !proof::extends(&new, old, &hashes) => Answer::text(422, ""),
            _ => {
                *latest = Some(new);
                Answer::text(200, "\u{2014} witness.example c2NyaXB0ZWQ=\n")
            }
        }
    });
    let spec =
        json!({"format": "witness", "url": format!("{}/add-checkpoint", acme.outside.url()), "every_seconds": 1});
    // The second time, the sink is new and must learn from the witness how much it has seen.
    for _ in 0..2 {
        acme.admin.delete("/v1/audit/sinks/witness").await;
        acme.admin.put("/v1/audit/sinks/witness", spec.clone()).await.ok();
        acme.alice.ask("call lookup").await;
        let size = acme.logged("").await.len() as u64;
        until("the witness has caught up", async || sink(&acme).await["cursor"].as_u64() >= Some(size)).await;
        assert_has(text(&sink(&acme).await["cosigned"]), "=\n\u{2014} witness.example ");
    }
    assert_eq!(acme.check_log().await.0, 0);

    latest.lock().unwrap().as_mut().unwrap().size = 9999;
    until("the check finds it", async || {
        acme.check_log().await.1.contains("log_shrunk: The witness `witness` has seen 9999")
    })
    .await;
}
