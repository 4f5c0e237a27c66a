//! What a stack has used so far. CPU and memory come from `/proc`, and are NaN where there is none.

use std::fs;

use crate::Stack;

pub const SERVICES: [&str; 3] = ["api", "worker", "audit"];
const SERVERS: [&str; 3] = ["postgres", "nats", "redis"];

pub struct Reading {
    pub remit_cpu_ms: f64,
    pub server_cpu_ms: f64,
    /// The sum of the services' peaks, in which the one binary that they share counts three times.
    pub remit_peak_mb: f64,
    /// With its pages counted once.
    pub remit_shared_mb: f64,
    /// The database with its indexes and the audit log. The outbox is left out: it is empty, and its room is used again.
    pub stored_bytes: f64,
    /// Transactions that wrote.
    pub commits: f64,
}

impl Reading {
    pub async fn of(stack: &Stack) -> Self {
        let sum = |kinds: [&str; 3], of: fn(u32) -> Option<f64>| -> f64 {
            kinds.iter().flat_map(|kind| stack.pids(kind)).map(|pid| of(pid).unwrap_or(f64::NAN)).sum()
        };
        let query = sqlx::query_as(
            "SELECT (pg_database_size(current_database()) - pg_total_relation_size('outbox'))::float8, txid_current()::float8",
        );
        let (stored_bytes, commits) = query.fetch_one(&mut stack.superuser().await).await.unwrap();
        let of_files = SERVICES.map(|kind| megabytes(stack.pids(kind)[0], "RssFile:").unwrap_or(f64::NAN));
        Self {
            remit_shared_mb: sum(SERVICES, peak_mb) - of_files.iter().sum::<f64>()
                + of_files.into_iter().fold(0.0, f64::max),
            remit_cpu_ms: sum(SERVICES, cpu_ms),
            server_cpu_ms: sum(SERVERS, cpu_ms),
            remit_peak_mb: sum(SERVICES, peak_mb),
            stored_bytes,
            commits,
        }
    }
}

/// User and system time of a process, and of its children, living or ended.
fn cpu_ms(pid: u32) -> Option<f64> {
    let stat = |folder: &std::path::Path| -> Option<(u32, f64)> {
        let line = fs::read_to_string(folder.join("stat")).ok()?;
        let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
        Some((fields[1].parse().ok()?, fields[11..15].iter().filter_map(|ticks| ticks.parse::<f64>().ok()).sum()))
    };
    let (_, own) = stat(format!("/proc/{pid}").as_ref())?;
    let children = fs::read_dir("/proc")
        .ok()?
        .flatten()
        .filter_map(|folder| stat(&folder.path()))
        .filter(|(parent, _)| *parent == pid);
    Some((own + children.map(|(_, ticks)| ticks).sum::<f64>()) * 1e3 / rustix::param::clock_ticks_per_second() as f64)
}

pub fn peak_mb(pid: u32) -> Option<f64> {
    megabytes(pid, "VmHWM:")
}

pub fn megabytes(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes: f64 =
        status.lines().find_map(|line| line.strip_prefix(field))?.trim_end_matches("kB").trim().parse().ok()?;
    Some(kilobytes / 1024.0)
}
