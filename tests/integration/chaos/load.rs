//! Clients that keep trying, and scripted tools that note each call. Alice runs the jobs. Bob may read neither
//! payroll nor the ledger, and tries to; so does another tenant's Alice.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;

use super::cluster::Cluster;
use crate::harness::*;

const TENANTS: usize = 3;
/// In the results of finance's tools.
const LEDGER: &str = "ledger-55310";
/// For one job. It only keeps a run that never ends from hanging the test.
const PATIENCE: Duration = Duration::from_secs(240);

pub struct Load {
    pub tenants: Vec<Tenant>,
    apis: Vec<String>,
    seed: u64,
    http: reqwest::Client,
    notes: Arc<Mutex<Notes>>,
}

pub struct Tenant {
    pub company: Company,
    bob: Client,
    approvers: [Client; 3],
}

#[derive(Default)]
pub struct Notes {
    pub jobs: Vec<Job>,
    pub calls: Vec<Call>,
    pub violations: Vec<String>,
    /// Jobs whose salary Alice was shown, and Bob was refused.
    pub withheld: usize,
    /// Jobs in which his stream had a placeholder.
    pub withheld_live: usize,
}

pub struct Job {
    pub number: usize,
    pub tenant: usize,
    pub run: String,
    pub status: String,
    pub is_approved: bool,
}

/// As a tool saw it.
pub struct Call {
    pub tool: &'static str,
    pub job: usize,
    pub line: u64,
    pub amount: u64,
    pub key: String,
}

/// What the seed has in store for one job.
struct Plan {
    input: String,
    bob_joins: Moment,
    cancels_after: Option<Duration>,
    is_approved: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Before,
    During,
    After,
    Never,
}

impl Plan {
    fn draw(seed: u64, job: usize) -> Self {
        let dice = &mut StdRng::seed_from_u64(seed << 32 | job as u64);
        let calls = [("pay", 5), ("pay", 5), ("pay", 5), ("pay", 2000), ("charge", 5), ("lookup", 0), ("payroll", 0)];
        let mut input = format!("Job {job}.\n");
        for line in 0..dice.random_range(1..=3) {
            let (tool, amount) = calls.choose(dice).unwrap();
            input += &format!("call {tool} {}\n", json!({"job": job, "line": line, "amount": amount}));
        }
        let moments = [Moment::Before, Moment::During, Moment::After, Moment::After, Moment::Never, Moment::Never];
        Self {
            input,
            bob_joins: *moments.choose(dice).unwrap(),
            cancels_after: dice.random_ratio(1, 20).then(|| Duration::from_millis(dice.random_range(0..500))),
            is_approved: dice.random_ratio(3, 4),
        }
    }
}

impl Load {
    pub async fn prepare(cluster: &Cluster, seed: u64) -> Self {
        let (mut tenants, notes) = (Vec::new(), Arc::<Mutex<Notes>>::default());
        for _ in 0..TENANTS {
            let company = Company::on(&cluster.stack).await;
            company.outside.stop_recording();
            for tool in ["pay", "charge"] {
                let notes = notes.clone();
                company.outside.tool(tool, move |seen| {
                    let [job, line, amount] = ["job", "line", "amount"].map(|name| seen.body[name].as_u64().unwrap());
                    let key = seen.headers["idempotency-key"].clone();
                    notes.lock().unwrap().calls.push(Call { tool, job: job as usize, line, amount, key });
                    // Faults should find calls in flight.
                    Answer::text(200, LEDGER).after(Step::Pause(Duration::from_millis(job % 7 * 30)))
                });
            }
            let approvers = ["fran", "hana", "alice"].map(|name| company.person(name));
            tenants.push(Tenant { bob: company.person("bob"), approvers, company });
        }
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(8));
        Self { tenants, apis: cluster.apis.clone(), seed, http: http.build().unwrap(), notes }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap()
    }

    pub fn has_violation(&self) -> bool {
        !self.notes().violations.is_empty()
    }

    pub async fn job(&self, number: usize) {
        let outcome = tokio::time::timeout(PATIENCE, self.try_job(number)).await;
        if let Err(violation) = outcome.unwrap_or_else(|_| Err("its run did not end".into())) {
            self.notes().violations.push(format!("job {number}: {violation}"));
        }
    }

    async fn try_job(&self, number: usize) -> Result<(), String> {
        let (plan, tenant) = (Plan::draw(self.seed, number), &self.tenants[number % TENANTS]);
        let alice = &tenant.company.alice;
        let post = async |path: &str, body| self.accepted(alice, Method::POST, path, (number, body)).await;
        let session = post("/v1/sessions", json!({"agent": "clerk"})).await?;
        let session = format!("/v1/sessions/{}", text(&session["id"]));
        let join = async |moment| match plan.bob_joins == moment {
            true => {
                self.accepted(alice, Method::PUT, &format!("{session}/audience/user:bob"), (number, json!({}))).await
            }
            false => Ok(Value::Null),
        };
        join(Moment::Before).await?;
        let id = text(&post(&format!("{session}/runs"), json!({"input": plan.input})).await?["id"]).to_owned();
        let path = format!("/v1/runs/{id}");
        join(Moment::During).await?;
        if let Some(pause) = plan.cancels_after {
            tokio::time::sleep(pause).await;
            post(&format!("{path}/cancel?wait=0"), json!({})).await?;
        }

        let mut bob_got = String::new();
        let is_present = matches!(plan.bob_joins, Moment::Before | Moment::During);
        let run = tokio::select! {
            run = self.see_through(tenant, number, &id, plan.is_approved) => run?,
            () = self.listen(&tenant.bob, &session, &mut bob_got), if is_present => unreachable!(),
        };
        self.notes().withheld_live += usize::from(bob_got.contains("withheld"));
        join(Moment::After).await?;
        let stranger = &self.tenants[(number + 1) % TENANTS].company.alice;
        let entries = format!("{session}/entries");
        for (reader, path, may) in [
            (&tenant.bob, &path, plan.bob_joins != Moment::Never),
            (&tenant.bob, &entries, plan.bob_joins != Moment::Never),
            (stranger, &path, false),
        ] {
            let (status, body) = self.request(reader, Method::GET, path, (number, Value::Null)).await;
            if status != if may { 200 } else { 404 } {
                return Err(format!("a reader got {status} for {path}: {body}"));
            }
            bob_got += &body.to_string();
        }
        if bob_got.contains(SALARY) || bob_got.contains(LEDGER) {
            return Err(format!("Bob was given what he may not read: {bob_got}"));
        }
        let mut notes = self.notes();
        notes.withheld += usize::from(run.to_string().contains(SALARY) && bob_got.contains("withheld"));
        let status = text(&run["status"]).into();
        notes.jobs.push(Job { number, tenant: number % TENANTS, run: id, status, is_approved: plan.is_approved });
        Ok(())
    }

    /// Decides the run's approvals until it has ended.
    async fn see_through(&self, tenant: &Tenant, job: usize, id: &str, is_approved: bool) -> Result<Value, String> {
        let get = async |who, path: &str| self.accepted(who, Method::GET, path, (job, Value::Null)).await;
        loop {
            let run = get(&tenant.company.alice, &format!("/v1/runs/{id}?wait=5")).await?;
            match text(&run["status"]) {
                "queued" | "running" => continue,
                "waiting" => {}
                _ => return Ok(run),
            }
            for approver in &tenant.approvers {
                let cards = get(approver, "/v1/approvals?status=pending").await?;
                for card in cards["items"].as_array().unwrap().iter().filter(|card| card["run"] == id) {
                    let path = format!("/v1/approvals/{}/decision", text(&card["id"]));
                    let decision = json!({"decision": if is_approved { "approve" } else { "deny" }});
                    // A card can be withdrawn meanwhile.
                    self.request(approver, Method::POST, &path, (job, decision)).await;
                }
            }
        }
    }

    /// Follows a session for ever, from its start again after each break.
    async fn listen(&self, who: &Client, session: &str, got: &mut String) {
        for api in self.apis.iter().cycle() {
            if let Ok(mut stream) = self.http.get(format!("{api}{session}/events")).bearer_auth(&who.token).send().await
            {
                while let Ok(Some(bytes)) = stream.chunk().await {
                    *got += &String::from_utf8_lossy(&bytes);
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn accepted(&self, who: &Client, method: Method, path: &str, body: (usize, Value)) -> Result<Value, String> {
        match self.request(who, method, path, body).await {
            (200..300, body) => Ok(body),
            (status, body) => Err(format!("{path} answered {status}: {body}")),
        }
    }

    /// Tries each API in turn, under one `Idempotency-Key`, until one answers with more than "later".
    async fn request(&self, who: &Client, method: Method, path: &str, (job, body): (usize, Value)) -> (u16, Value) {
        for api in self.apis.iter().cycle().skip(job % self.apis.len()) {
            let request = self.http.request(method.clone(), format!("{api}{path}")).bearer_auth(&who.token);
            let request = if body.is_null() { request } else { request.json(&body) };
            let started = Instant::now();
            if let Ok(response) = request.header("Idempotency-Key", format!("{job}{path}")).send().await
                && let status = response.status().as_u16()
                && !matches!(status, 408 | 429 | 503)
                && let Ok(body) = response.bytes().await
            {
                if status >= 500 {
                    self.notes().violations.push(format!("job {job}: {path} answered {status}"));
                }
                return (status, serde_json::from_slice(&body).unwrap_or_default());
            }
            tokio::time::sleep_until((started + Duration::from_millis(100)).into()).await;
        }
        unreachable!()
    }
}
