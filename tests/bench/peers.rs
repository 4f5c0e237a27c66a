//! Remit beside other durable runtimes, and beside Postgres alone. `PEERS` names the folder of their harness.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::{
    WINDOW, quantile,
    steps::{self, Case, Figures},
};

const ROUNDS: usize = 3;
const REMIT: &str = "remit";
const CASES: [(Case, &[&str]); 3] = [
    (Case { steps: 10, clients: 32 }, &[REMIT, "dbos-ts", "restate", "langgraph", "floor"]),
    (Case { steps: 10, clients: 1 }, &[REMIT, "dbos-ts", "floor"]),
    (Case { steps: 200, clients: 1 }, &[REMIT, "dbos-ts"]),
];

/// The contenders take turns, as a machine's speed drifts. Each figure is a median.
pub async fn compare() {
    let peers = std::env::var_os("PEERS").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    if peers.is_none() {
        println!("PEERS names no folder, so Remit is measured alone.");
    }
    println!("\nWith a scripted model; medians of {ROUNDS} rounds of {} s.\n", WINDOW.as_secs());
    println!(
        "| | Clients | | Steps/s | Lowest, highest | Remit's ratio | CPU ms a step: runtime + servers | MB | MB, shared once | KB a run | Commits a run |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|");
    for (case, names) in CASES {
        let names = if peers.is_some() { names } else { &[REMIT] };
        let mut all: Vec<Vec<Figures>> = names.iter().map(|_| Vec::new()).collect();
        for _ in 0..ROUNDS {
            for (name, rounds) in names.iter().zip(&mut all) {
                rounds.push(match &peers {
                    Some(folder) if *name != REMIT => measure(folder, name, case),
                    _ => steps::measure(case, peers.as_deref()).await,
                });
            }
        }
        let own = quantile(0.5, all[0].iter().map(|round| round.rate));
        names.iter().zip(&all).for_each(|(name, rounds)| print_row(case, name, rounds, own));
    }
}

fn print_row(Case { steps, clients }: Case, name: &str, rounds: &[Figures], own_rate: f64) {
    let median = |of: fn(&Figures) -> f64| quantile(0.5, rounds.iter().map(of));
    let [lowest, rate, highest] = [0.01, 0.5, 1.0].map(|share| quantile(share, rounds.iter().map(|round| round.rate)));
    let row = format!(
        "| W{steps} | {clients} | {name} | {rate:.0} | {lowest:.0}, {highest:.0} | {:.2} | {:.2} + {:.2} | {:.0} | {:.0} | {:.0} | {:.1} |",
        own_rate / rate,
        median(|round| round.cpu_ms[0]),
        median(|round| round.cpu_ms[1]),
        median(|round| round.peak_mb),
        median(|round| round.shared_mb),
        median(|round| round.stored_kb),
        median(|round| round.commits),
    );
    println!("{}", row.replace("NaN", ""));
}

fn measure(folder: &Path, peer: &str, Case { steps, clients }: Case) -> Figures {
    // Node takes that long to reach its best.
    let warm_up = if matches!(peer, "dbos-ts" | "restate") { "20" } else { "3" };
    let output = Command::new(folder.join("run.sh"))
        .args([peer, &format!("W{steps}"), &clients.to_string()])
        .args(["--warmup", warm_up, "--seconds", &WINDOW.as_secs().to_string()])
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "{peer} failed");
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    let figure = |path: &str| found.pointer(path).and_then(Value::as_f64).unwrap_or(f64::NAN);
    if figure("/other_cores_busy") > 0.2 {
        eprintln!("Other work kept {} cores busy beside {peer}.", figure("/other_cores_busy"));
    }
    Figures {
        rate: figure("/steps_per_s"),
        cpu_ms: [figure("/cpu_ms_per_step/runtime"), figure("/cpu_ms_per_step/store")],
        peak_mb: figure("/peak_rss_mb/runtime"),
        shared_mb: f64::NAN,
        stored_kb: figure("/stored_bytes_per_run") / 1024.0,
        commits: figure("/commits_per_run"),
    }
}
