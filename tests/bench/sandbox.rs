//! What a sandboxed command costs over bubblewrap itself, and what a save costs by the size of the workspace.

use std::{
    process::Command,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use remit_scripted::{Answer, Outside, Reply};
use serde_json::json;

use crate::{Client, Stack, millis_at};

const ROUNDS: usize = 6;
const STEPS: usize = 20;

/// The time between two requests to the model is one step, with its two commits.
struct Stepper {
    app: Client,
    asked_at: Arc<Mutex<Vec<Instant>>>,
    _outside: Outside,
}

impl Stepper {
    async fn set_up(stack: &Stack) -> Self {
        let (outside, asked_at) = (Outside::start(0).unwrap(), Arc::<Mutex<Vec<Instant>>>::default());
        let times = asked_at.clone();
        outside.stop_recording();
        outside.tool("nothing", |_| Answer::text(200, ""));
        outside.model(move |seen| {
            times.lock().unwrap().push(Instant::now());
            let messages = seen.body["messages"].as_array().unwrap();
            let (first, each): (String, Option<String>) =
                serde_json::from_str(messages[0]["content"].as_str().unwrap()).unwrap();
            match messages.len() / 2 {
                0 => Reply::call("shell", json!({"command": first})),
                // No two calls are the same, or the run would be stopped as a loop.
                step @ 1..=STEPS => match each {
                    Some(command) => Reply::call("shell", json!({"command": format!("{command} # {step}")})),
                    None => Reply::call("nothing", json!({"step": step})),
                },
                _ => Reply::say("done"),
            }
            .to(&seen.body)
        });
        stack.client(&["--operator"]).post("/v1/tenants", json!({"name": "bench", "admins": ["app:bench"]})).await.ok();
        let app = stack.client(&["--tenant", "bench", "app:bench"]);
        let manifest = json!({
            "models": [{"name": "default", "base_url": format!("{}/v1", outside.url()), "model": "scripted", "stream": false}],
            "tools": [{"name": "nothing", "http": {"url": format!("{}/tools/nothing", outside.url())}, "effect": "read"}],
            "agents": [{"name": "clerk", "tools": ["shell", "nothing"]}],
            "policies": [{"name": "all", "cedar": "permit (principal, action, resource);"}],
        });
        app.post("/v1/apply", manifest).await.ok();
        Self { app, asked_at, _outside: outside }
    }

    /// The steps after the `first` command, which starts the sandbox and fills the workspace. They run
    /// `each` or, with none, call the empty HTTP tool.
    async fn steps(&self, first: &str, each: Option<&str>) -> Vec<Duration> {
        let run = self.app.ask(&json!([first, each]).to_string()).await;
        let results = self.app.entries_of(&run, "tool_result").await;
        assert!(results.len() == STEPS + 1 && results.iter().all(|result| result["outcome"] == "ok"), "{results:?}");
        std::mem::take(&mut *self.asked_at.lock().unwrap())[1..].windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

fn bare() -> Duration {
    let (started, walls) =
        (Instant::now(), "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev true");
    assert!(Command::new("bwrap").args(walls.split(' ')).status().unwrap().success());
    started.elapsed()
}

pub async fn measure() {
    let stack = Stack::private(1, &[]);
    let (stepper, mut times) = (Stepper::set_up(&stack).await, [const { Vec::new() }; 6]);
    for _ in 0..ROUNDS {
        times[0].extend((0..STEPS).map(|_| bare()));
        times[1].extend(stepper.steps("true", None).await);
        times[2].extend(stepper.steps("true", Some("true")).await);
        for (place, fill) in
            ["true", "head -c 100M /dev/urandom | split -b 1M", "head -c 5000K /dev/urandom | split -a 3 -b 1K"]
                .into_iter()
                .enumerate()
        {
            times[3 + place].extend(stepper.steps(fill, Some("date +%N > note")).await);
        }
    }
    let [bare, plain, sandboxed, empty, large, many] = times.map(|times| millis_at(0.5, &times));
    println!("| A step with | ms | Baseline | ms | Ratio |\n|---|---|---|---|---|");
    println!(
        "| A sandboxed `true` | {sandboxed:.1} | A bare bubblewrap `true`, and a step with an empty HTTP tool | {bare:.1} + {plain:.1} | {:.2} |",
        sandboxed / (bare + plain)
    );
    println!(
        "| A small change among 100 files of 1 MB | {large:.1} | In an empty workspace | {empty:.1} | {:.2} |",
        large / empty
    );
    println!(
        "| A small change among 5,000 files of 1 KB | {many:.1} | In an empty workspace | {empty:.1} | {:.2} |",
        many / empty
    );
}
