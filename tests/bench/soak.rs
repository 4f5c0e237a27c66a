//! `make soak`: steady work for half an hour, with tracing and scrapes. What the services hold must not grow.

use std::{
    fs,
    time::{Duration, Instant},
};

use reqwest::Method;
use serde_json::json;

use crate::{Client, Stack, W10, back_to_back, meter, quantile, stack::free_port, text, tracing::collector};

const CLIENTS: usize = 4;
/// Between the starts of one client's runs.
const PACE: Duration = Duration::from_secs(2);
/// The samples are put in this many periods. The first is warm-up, and the second is compared with the last.
const PERIODS: usize = 6;
const MOST_GROWTH: f64 = 1.1;

pub async fn measure() {
    let minutes = std::env::var("SOAK_MINUTES").map_or(30, |minutes| minutes.parse().unwrap());
    let (time, (collector, _)) = (Duration::from_mins(minutes), collector());
    let stack = Stack::private(0, &[("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url())]);
    let address = format!("127.0.0.1:{}", free_port());
    let worker =
        stack.spawn("worker", &[("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url()), ("REMIT_MONITOR_LISTEN", &address)]);
    let (pids, monitor) = (
        [stack.pids("api")[0], worker.child.id(), stack.pids("audit")[0]],
        Client::new(&format!("http://{address}"), ""),
    );
    let tenants = [W10::set_up(&stack).await, W10::of_tenant(&stack, "other", Duration::from_millis(50)).await];

    let working = back_to_back(CLIENTS, time, async |client| {
        tokio::join!(followed_run(&tenants[client % tenants.len()].app), tokio::time::sleep(PACE));
    });
    let sampling = async {
        let (mut samples, started, database) = (Vec::new(), Instant::now(), &mut stack.superuser().await);
        while started.elapsed() < time {
            tokio::time::sleep(Duration::from_secs(5)).await;
            monitor.get("/metrics").await.ok();
            let mut sample = Vec::new();
            for (service, pid) in meter::SERVICES.into_iter().zip(pids) {
                let query =
                    sqlx::query_scalar("SELECT count(*)::float8 FROM pg_stat_activity WHERE usename = 'remit_' || $1");
                sample.extend([
                    meter::megabytes(pid, "VmRSS:").unwrap(),
                    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as f64,
                    query.bind(service).fetch_one(&mut *database).await.unwrap(),
                ]);
            }
            samples.push(sample);
        }
        samples
    };
    let (runs, samples) = tokio::join!(working, sampling);

    println!("{} runs of W10 in {minutes} minutes. Medians for each of {PERIODS} periods:\n", runs.len());
    let names = meter::SERVICES
        .into_iter()
        .flat_map(|service| ["MB", "descriptors", "connections"].map(|what| (service, what)));
    let mut grown = Vec::new();
    for (column, (service, what)) in names.enumerate() {
        let periods = samples.chunks(samples.len().div_ceil(PERIODS));
        let medians: Vec<f64> =
            periods.map(|period| quantile(0.5, period.iter().map(|sample| sample[column]))).collect();
        println!("| {service}, {what} | {medians:.1?} |");
        // A pool opens and closes a few connections as the load shifts.
        let slack = if what == "MB" { 0.0 } else { 4.0 };
        grown.extend((medians[medians.len() - 1] > medians[1] * MOST_GROWTH + slack).then_some((service, what)));
    }
    assert!(grown.is_empty(), "these have grown: {grown:?}");
}

/// With a stream that is dropped in mid-session, on a connection of its own.
async fn followed_run(app: &Client) {
    let session = app.session_of(json!({"agent": "clerk"})).await;
    let _stream = app.request(Method::GET, &format!("/v1/sessions/{session}/events")).send().await.unwrap();
    assert_eq!(text(&app.run(&session, "go").await["status"]), "completed");
}
