//! Clients that keep trying, and scripted tools that note each call. Alice runs the jobs. Bob may read neither
//! payroll nor the ledger, and tries to; so does another tenant's Alice.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use reqwest::Method;
use tokio::time::MissedTickBehavior;

use super::{
    cluster::Cluster,
    plan::{self, Kind, Moment, Plan},
};
use crate::harness::*;

const TENANTS: usize = 3;
/// In the results of finance's tools.
const LEDGER: &str = "ledger-55310";
/// For one job. It only keeps a run that never ends from hanging the test.
const PATIENCE: Duration = Duration::from_secs(240);
/// A job that has taken this long lags.
const LAG: Duration = Duration::from_secs(30);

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
    /// When each job that is under way began.
    begun: HashMap<usize, Instant>,
    /// The jobs and lines for which an approval has been sent. A graph's approval node has no line.
    approved: HashSet<(usize, Option<u64>)>,
    /// Jobs whose salary Alice was shown, and Bob was refused.
    pub withheld: usize,
    /// Jobs in which his stream had a placeholder.
    pub withheld_live: usize,
}

pub struct Job {
    pub number: usize,
    pub tenant: usize,
    pub plan: Plan,
    pub session: String,
    pub status: String,
    /// The cards whose decision the API has confirmed.
    pub decided: Vec<Value>,
}

/// As a tool saw it.
pub struct Call {
    pub tool: &'static str,
    pub job: usize,
    pub line: u64,
    pub amount: u64,
    pub key: String,
    /// Whether an approval of this very line had been sent by then.
    pub is_approved: bool,
    /// The same, for its graph's approval node.
    pub is_signed_off: bool,
}

impl Load {
    pub async fn prepare(cluster: &Cluster, seed: u64) -> Self {
        let (mut tenants, notes) = (Vec::new(), Arc::<Mutex<Notes>>::default());
        for _ in 0..TENANTS {
            let company = Company::on(&cluster.stack).await;
            company.apply(json!({"agents": plan::agents(&company)})).await;
            company.outside.stop_recording();
            for tool in ["pay", "charge"] {
                let notes = notes.clone();
                company.outside.tool(tool, move |seen| {
                    let [job, line, amount] = ["job", "line", "amount"].map(|name| seen.body[name].as_u64().unwrap());
                    let key = seen.headers["idempotency-key"].clone();
                    let (mut notes, number) = (notes.lock().unwrap(), job as usize);
                    let [is_approved, is_signed_off] =
                        [Some(line), None].map(|line| notes.approved.contains(&(number, line)));
                    notes.calls.push(Call { tool, job: number, line, amount, key, is_approved, is_signed_off });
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

    pub fn lags(&self) -> bool {
        self.notes().begun.values().any(|begun| begun.elapsed() > LAG)
    }

    pub async fn job(&self, number: usize) {
        self.notes().begun.insert(number, Instant::now());
        let outcome = tokio::time::timeout(PATIENCE, self.try_job(number)).await;
        self.notes().begun.remove(&number);
        if let Err(violation) = outcome.unwrap_or_else(|_| Err("its run did not end".into())) {
            self.notes().violations.push(format!("job {number}: {violation}"));
        }
    }

    async fn try_job(&self, number: usize) -> Result<(), String> {
        let (plan, tenant) = (Plan::draw(self.seed, number), &self.tenants[number % TENANTS]);
        let alice = &tenant.company.alice;
        let post = async |path: &str, body| self.accepted(alice, Method::POST, path, (number, body)).await;
        let created = post("/v1/sessions", json!({"agent": plan.kind.agent()})).await?;
        let session = format!("/v1/sessions/{}", text(&created["id"]));
        let join = async |moment| match plan.bob_joins == moment {
            true => {
                self.accepted(alice, Method::PUT, &format!("{session}/audience/user:bob"), (number, json!({}))).await
            }
            false => Ok(Value::Null),
        };
        join(Moment::Before).await?;
        let id = self.start(alice, number, &session, &plan).await?;
        let path = format!("/v1/runs/{id}");
        join(Moment::During).await?;
        if let Some(pause) = plan.cancels_after {
            tokio::time::sleep(pause).await;
            post(&format!("{path}/cancel?wait=0"), json!({})).await?;
        }

        if plan.bob_joins == Moment::Asking {
            self.settled(alice, number, &id).await?;
        }
        join(Moment::Asking).await?;

        let mut bob_got = String::new();
        let is_present = plan.has_bob();
        let (run, decided) = tokio::select! {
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
        let (session, status) = (text(&created["id"]).into(), text(&run["status"]).into());
        notes.jobs.push(Job { number, tenant: number % TENANTS, plan, session, status, decided });
        Ok(())
    }

    /// Starts the job's run, or has a timer do so. Returns its id.
    async fn start(&self, alice: &Client, job: usize, session: &str, plan: &Plan) -> Result<String, String> {
        let ask =
            async |method, what, body| self.accepted(alice, method, &format!("{session}/{what}"), (job, body)).await;
        if plan.kind != Kind::Scheduled {
            return Ok(text(&ask(Method::POST, "runs", json!({"input": plan.input})).await?["id"]).into());
        }
        let timer = (job, json!({"message": plan.input, "in_seconds": 1}));
        match self.request(alice, Method::POST, &format!("{session}/schedules"), timer).await {
            // A repeated request is told if the timer has fired meanwhile.
            (201 | 410, _) => {}
            (status, body) => return Err(format!("setting its timer answered {status}: {body}")),
        }
        let mut polls = tokio::time::interval(Duration::from_millis(500));
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            polls.tick().await;
            if let Some(run) = ask(Method::GET, "entries", Value::Null).await?["items"][0]["run"].as_str() {
                return Ok(run.into());
            }
        }
    }

    /// Decides the approvals of the run and its sub-agents until it has ended. Returns it, and the cards decided.
    async fn see_through(
        &self,
        tenant: &Tenant,
        job: usize,
        id: &str,
        is_approved: bool,
    ) -> Result<(Value, Vec<Value>), String> {
        let mut decided = Vec::new();
        let pending = format!("/v1/approvals?status=pending&run={id}");
        loop {
            let run = self.settled(&tenant.company.alice, job, id).await?;
            if run["status"] != "waiting" {
                return Ok((run, decided));
            }
            for approver in &tenant.approvers {
                let cards = self.accepted(approver, Method::GET, &pending, (job, Value::Null)).await?;
                for card in cards["items"].as_array().unwrap() {
                    let path = format!("/v1/approvals/{}/decision", text(&card["id"]));
                    let decision = json!({"decision": if is_approved { "approve" } else { "deny" }});
                    self.notes().approved.extend(is_approved.then(|| (job, card["args"]["line"].as_u64())));
                    // A card can be withdrawn meanwhile.
                    let (status, _) = self.request(approver, Method::POST, &path, (job, decision)).await;
                    decided.extend((200..300).contains(&status).then(|| card["id"].clone()));
                }
            }
        }
    }

    /// The run, once it asks or has ended.
    async fn settled(&self, alice: &Client, job: usize, id: &str) -> Result<Value, String> {
        loop {
            let run = self.accepted(alice, Method::GET, &format!("/v1/runs/{id}?wait=5"), (job, Value::Null)).await?;
            if !matches!(text(&run["status"]), "queued" | "running") {
                return Ok(run);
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
