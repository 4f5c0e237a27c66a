//! How fast the audit service takes records in, and what a long log adds to a query, a proof and an export.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use remit_bus::Bus;
use remit_domain::TenantId;
use remit_platform::clock;
use remit_wire::{Message, SealedRecord, proto::AuditRecord};
use serde_json::json;
use uuid::Uuid;

use crate::{Client, Stack, WINDOW, back_to_back, meter::peak_mb, sharing::medians, stack::REMIT, text, workload::W10};

const CLIENTS: usize = 32;
const SIZES: [u64; 2] = [20_000, 2_000_000];
/// Sent and not yet logged. More would pass the stream's limit, and there is no outbox here to send them again.
const IN_FLIGHT: u64 = 50_000;

pub async fn measure() {
    let stack = Stack::private(1, &[]);
    let (made, made_a_second) = sample(&stack).await;
    let (short, long) = (Log::fill(&stack, SIZES[0], &made).await, Log::fill(&stack, SIZES[1], &made).await);
    println!(
        "\nThe audit service takes in {:.0} records a second, against {made_a_second:.0} that {CLIENTS} clients make ({:.1}).\n",
        long.taken_a_second,
        long.taken_a_second / made_a_second
    );
    println!("| | 2,000,000 records | 20,000 | Ratio |\n|---|---|---|---|");
    for (place, name) in QUERIES.into_iter().enumerate() {
        let (few, many) = medians(async || short.query(place).await, async || long.query(place).await).await;
        println!("| {name}, ms | {many:.1} | {few:.1} | {:.2} |", many / few);
    }
    let (few, many) = (short.export_and_verify(&stack).await, long.export_and_verify(&stack).await);
    for (name, (few, many)) in ["Export: the API's peak", "Export: the command's peak", "Verify: its peak"]
        .iter()
        .zip(few.into_iter().zip(many))
    {
        println!("| {name}, MB | {many:.1} | {few:.1} | {:.2} |", many / few);
    }
}

/// The records that W10 makes in its sessions, and how many it makes in a second.
pub async fn sample(stack: &Stack) -> (Vec<AuditRecord>, f64) {
    let (w10, started) = (W10::set_up(stack).await, Instant::now());
    back_to_back(CLIENTS, WINDOW, async |_| w10.run().await).await;
    crate::workload::audit_caught_up(stack).await;
    let (seconds, database) = (started.elapsed().as_secs_f64(), &mut stack.superuser().await);
    let made: Vec<Vec<u8>> =
        sqlx::query_scalar("SELECT record FROM audit.records ORDER BY index").fetch_all(database).await.unwrap();
    let made_a_second = made.len() as f64 / seconds;
    let made: Vec<AuditRecord> = made
        .iter()
        .map(|bytes| AuditRecord::decode(bytes.as_slice()).unwrap())
        .filter(|record| !record.session.is_empty())
        .collect();
    (made, made_a_second)
}

const QUERIES: [&str; 5] = [
    "A page by tool, action and decision",
    "A page by session",
    "A page by actor, from a time near the end",
    "A page by two common terms that no record has together",
    "An inclusion proof",
];

pub struct Log {
    pub auditor: Client,
    size: u64,
    taken_a_second: f64,
    /// With what each must answer.
    queries: [(String, usize); 4],
}

impl Log {
    /// Real records, again and again, each time with new ids. They keep the order in which the runs interleaved.
    pub async fn fill(stack: &Stack, size: u64, made: &[AuditRecord]) -> Self {
        let name = format!("log{size}");
        let tenant = stack
            .client(&["--operator"])
            .post("/v1/tenants", json!({"name": name, "admins": ["app:bench"]}))
            .await
            .ok();
        let (tenant, auditor) =
            (text(&tenant["id"]).parse::<TenantId>().unwrap().uuid(), stack.client(&["--tenant", &name, "app:bench"]));
        auditor.post("/v1/apply", json!({"auditors": ["app:bench"]})).await.ok();
        let sender = Bus::connect(
            &remit_platform::Nats::at(&stack.settings("api")["REMIT_NATS_URL"]),
            remit_platform::Service::Api,
        )
        .await
        .unwrap()
        .audit_sender();
        let database = &mut stack.superuser().await;
        let mut until_logged = async |records: u64| {
            let logged = "SELECT EXISTS (SELECT FROM audit.logs WHERE tenant_id = $1 AND size >= $2)";
            while !sqlx::query_scalar::<_, bool>(logged)
                .bind(tenant)
                .bind(records.cast_signed())
                .fetch_one(&mut *database)
                .await
                .unwrap()
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let (started, first) = (Instant::now(), clock::now().micros() - size.cast_signed() * 1000);
        for (number, record) in (0..size).zip(made.iter().cycle()) {
            let round = number / made.len() as u64;
            let renewed = |id: &[u8]| {
                Uuid::from_slice(id)
                    .map(|id| Uuid::from_u128(id.as_u128() + (u128::from(round) << 96)).into())
                    .unwrap_or_default()
            };
            let (session, run, trace): (Vec<u8>, _, _) =
                (renewed(&record.session), renewed(&record.run), renewed(&record.trace));
            let mut record = AuditRecord {
                id: Uuid::now_v7().into(),
                tenant: tenant.into(),
                time_micros: first + number.cast_signed() * 1000,
                session,
                run,
                trace,
                ..record.clone()
            };
            for source in record
                .label
                .iter_mut()
                .flat_map(|label| &mut label.sources)
                .filter(|source| source.starts_with("session:"))
            {
                *source = format!("session:ses_{}", remit_domain::hex(&record.session));
            }
            sender.send(SealedRecord(record.encode_to_vec())).await.unwrap();
            if number % 5000 == 0 && number > IN_FLIGHT {
                until_logged(number - IN_FLIGHT).await;
            }
        }
        until_logged(size).await;
        let taken_a_second = size as f64 / started.elapsed().as_secs_f64();

        let (session, actor) =
            (remit_domain::hex(&made[0].session), remit_domain::hex(&made[0].actor.as_ref().unwrap().principal));
        let late = remit_domain::Timestamp::from_micros(first + (size.cast_signed() - 1000) * 1000);
        let queries = [
            ("tool=lookup&action=tool.call&decision=allow".into(), 100),
            (format!("session=ses_{session}"), made.iter().filter(|record| record.session == made[0].session).count()),
            (format!("actor=prn_{actor}&since={late}"), 100),
            ("tool=lookup&action=model.call".into(), 0),
        ];
        Self { auditor, size, taken_a_second, queries }
    }

    async fn query(&self, place: usize) {
        match self.queries.get(place) {
            Some((filter, items)) => {
                assert_eq!(
                    self.auditor.get(&format!("/v1/audit/events?{filter}")).await.ok()["items"]
                        .as_array()
                        .unwrap()
                        .len(),
                    *items
                );
            }
            None => drop(
                self.auditor.get(&format!("/v1/audit/proof?index={}", rand::random_range(0..self.size))).await.ok(),
            ),
        }
    }

    /// Peaks in MB: of an API that does nothing else, and of the two commands. The bundle goes through a pipe.
    async fn export_and_verify(&self, stack: &Stack) -> [f64; 3] {
        let (key, (api, url)) =
            (self.auditor.get("/v1/audit/checkpoint").await.ok()["keys"][0].take(), stack.replica(&[]).await);
        let mut export = Command::new(&*REMIT);
        let mut export = export
            .args(["audit", "export"])
            .env("REMIT_URL", url)
            .env("REMIT_TOKEN", &self.auditor.token)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut verify = Command::new(&*REMIT);
        let mut verify = verify
            .args(["audit", "verify", "-", "--key", text(&key)])
            .stdin(export.stdout.take().unwrap())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut peaks = [f64::NAN; 3];
        while verify.try_wait().unwrap().is_none() {
            for (peak, pid) in peaks.iter_mut().zip([api.child.id(), export.id(), verify.id()]) {
                *peak = peak_mb(pid).unwrap_or(*peak);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert!(export.wait().unwrap().success() && verify.wait().unwrap().success());
        peaks
    }
}
