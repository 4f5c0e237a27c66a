//! One measurement of Remit, made as the peers' harness makes theirs: a fresh store with their settings, a warm-up,
//! and then clients back to back.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use rustix::process::Signal;

use crate::{
    Client, Stack, WINDOW, back_to_back,
    meter::Reading,
    stack::{Process, free_port},
    until,
    workload::{self, STEPS, W10},
};

const WARM_UP: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, PartialEq)]
pub struct Case {
    pub steps: usize,
    pub clients: usize,
}

pub struct Figures {
    pub rate: f64,
    /// Of the runtime, and of its servers.
    pub cpu_ms: [f64; 2],
    pub peak_mb: f64,
    /// With what its processes share counted once.
    pub shared_mb: f64,
    pub stored_kb: f64,
    pub commits: f64,
}

/// The scripted model and tool. Beside the peers it is theirs, so that it takes the same share of the cores.
enum Model {
    Own(W10),
    Peers { app: Client, mock: Client, _process: Process },
}

impl Model {
    async fn start(stack: &Stack, peers: Option<&Path>) -> Self {
        let Some(peers) = peers else { return Self::Own(W10::set_up(stack).await) };
        let (port, mut node) = (free_port().to_string(), Command::new("node"));
        node.arg(peers.join("js/mock_model.mjs")).args(["--port", &port]);
        let (_process, mock) = (Process::of(node), Client::new(&format!("http://127.0.0.1:{port}"), ""));
        until("the model listens", async || mock.request(reqwest::Method::GET, "/calls").send().await.is_ok()).await;
        Self::Peers { app: workload::found(stack, "bench", &mock.url, "/tool/lookup").await, mock, _process }
    }

    fn app(&self) -> &Client {
        let (Self::Own(W10 { app, .. }) | Self::Peers { app, .. }) = self;
        app
    }

    async fn calls(&self) -> (usize, usize) {
        match self {
            Self::Own(w10) => w10.calls(),
            Self::Peers { mock, .. } => {
                let calls = mock.get("/calls").await.ok();
                (calls["model"].as_u64().unwrap() as usize, calls["tool"].as_u64().unwrap() as usize)
            }
        }
    }
}

pub async fn measure(Case { steps, clients }: Case, peers: Option<&Path>) -> Figures {
    let stack = Stack::private(1, &[]);
    for setting in ["ALTER SYSTEM SET shared_buffers = '512MB'", "ALTER SYSTEM SET max_wal_size = '4GB'"] {
        sqlx::raw_sql(setting).execute(&mut stack.superuser().await).await.unwrap();
    }
    stack.bounce("postgres", Signal::INT).await;
    let model = Model::start(&stack, peers).await;
    back_to_back(clients.min(8), WARM_UP, async |_| workload::run_once(model.app(), STEPS).await).await;
    workload::audit_caught_up(&stack).await;

    let (before, calls, started) = (Reading::of(&stack).await, model.calls().await, Instant::now());
    let runs = back_to_back(clients, WINDOW, async |_| workload::run_once(model.app(), steps).await).await.len();
    workload::audit_caught_up(&stack).await;
    let (seconds, after) = (started.elapsed().as_secs_f64(), Reading::of(&stack).await);
    let expected = (calls.0 + runs * (steps + 1), calls.1 + runs * steps);
    assert_eq!(model.calls().await, expected, "a call was skipped or repeated");
    let (runs, steps) = (runs as f64, (runs * steps) as f64);
    Figures {
        rate: steps / seconds,
        cpu_ms: [after.remit_cpu_ms - before.remit_cpu_ms, after.server_cpu_ms - before.server_cpu_ms]
            .map(|ms| ms / steps),
        peak_mb: after.remit_peak_mb,
        shared_mb: after.remit_shared_mb,
        stored_kb: (after.stored_bytes - before.stored_bytes) / 1024.0 / runs,
        commits: (after.commits - before.commits) / runs,
    }
}
