//! A further service process, and its monitor's address.

use std::collections::BTreeMap;

use reqwest::Method;

use super::{Client, Process, Response, Stack, eventually, free_port};

pub struct Monitored {
    pub process: Process,
    /// Where it serves requests, if it is an API.
    pub url: String,
    monitor: Client,
}

impl Stack {
    pub fn monitored(&self, service: &str, settings: &[(&str, &str)]) -> Monitored {
        let [listen, monitor] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        let process = self
            .spawn(service, &[&[("REMIT_LISTEN", &*listen), ("REMIT_MONITOR_LISTEN", &monitor)], settings].concat());
        Monitored { process, url: format!("http://{listen}"), monitor: Client::new(&format!("http://{monitor}"), "") }
    }
}

impl Monitored {
    /// Waits until `/readyz` has this status.
    pub async fn until(&self, status: &str) -> Response {
        eventually(status, async || {
            self.monitor.request(Method::GET, "/healthz").send().await.ok()?;
            Some(self.monitor.get("/readyz").await).filter(|answer| answer.body["status"] == status)
        })
        .await
    }

    /// Each series, by its name and labels.
    pub async fn metrics(&self) -> BTreeMap<String, f64> {
        let text = self.monitor.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
        let series = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
        series.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
    }
}
