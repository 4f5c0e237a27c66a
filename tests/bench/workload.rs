//! A step is one model call and one tool call, each durably recorded before the next begins. A run of W10 is ten
//! steps and a final model call, in a new session. Every model call carries the whole conversation.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use rand::distr::{Alphanumeric, SampleString};
use remit_scripted::{Answer, Outside, Reply, Step};
use serde_json::json;

use crate::{Client, Stack, text, until};

pub const STEPS: usize = 10;
const RESULT_BYTES: usize = 1024;

pub struct W10 {
    pub app: Client,
    calls: Arc<[AtomicUsize; 2]>,
    _outside: Outside,
}

impl W10 {
    pub async fn set_up(stack: &Stack) -> Self {
        Self::of_tenant(stack, "bench", Duration::ZERO).await
    }

    /// Its model takes `thinking` for each reply.
    pub async fn of_tenant(stack: &Stack, tenant: &str, thinking: Duration) -> Self {
        let (outside, calls) = (Outside::start(0).unwrap(), Arc::<[AtomicUsize; 2]>::default());
        outside.stop_recording();
        let (model_calls, tool_calls) = (calls.clone(), calls.clone());
        outside.model(move |seen| {
            model_calls[0].fetch_add(1, Relaxed);
            let of = |role: &'static str| {
                seen.body["messages"].as_array().unwrap().iter().filter(move |one| one["role"] == role)
            };
            let asked =
                of("user").next().and_then(|task| task["content"].as_str()?.rsplit_once("steps=")?.1.parse().ok());
            let answer = match of("tool").count() {
                done if done == asked.unwrap_or(STEPS) => Reply::say(format!("done after {done} steps")),
                done => Reply::call("lookup", json!({"key": format!("k{done}")})),
            }
            .to(&seen.body);
            if thinking.is_zero() { answer } else { answer.after(Step::Pause(thinking)) }
        });
        outside.tool("lookup", move |seen| {
            tool_calls[1].fetch_add(1, Relaxed);
            Answer::json(
                200,
                &json!({"key": seen.body["key"], "value": noise(RESULT_BYTES - r#"{"key":"k0","value":""}"#.len())}),
            )
        });

        let app = found(stack, tenant, outside.url(), "/tools/lookup").await;
        Self { app, calls, _outside: outside }
    }

    pub async fn run(&self) {
        run_once(&self.app, STEPS).await;
    }

    pub async fn run_before(&self, audience: &[&str]) {
        let session = self.app.session_of(json!({"agent": "clerk", "audience": audience})).await;
        assert_eq!(
            self.app.run(&session, &format!("steps={STEPS}")).await["output"],
            format!("done after {STEPS} steps")
        );
    }

    /// Of the model, and of the tool.
    pub fn calls(&self) -> (usize, usize) {
        (self.calls[0].load(Relaxed), self.calls[1].load(Relaxed))
    }
}

/// A tenant whose agent `clerk` has the model and the tool that are served at `url`. Returns its admin, an app.
pub async fn found(stack: &Stack, tenant: &str, url: &str, tool_path: &str) -> Client {
    stack.client(&["--operator"]).post("/v1/tenants", json!({"name": tenant, "admins": ["app:bench"]})).await.ok();
    let app = stack.client(&["--tenant", tenant, "app:bench"]);
    let input = json!({"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]});
    let manifest = json!({
        "models": [{"name": "default", "base_url": format!("{url}/v1"), "model": "scripted", "stream": false}],
        "tools": [{"name": "lookup", "http": {"url": format!("{url}{tool_path}")}, "input": input, "effect": "read", "source": "org"}],
        "agents": [{"name": "clerk", "tools": ["lookup"], "a2a": true, "max_steps": 250}],
    });
    app.post("/v1/apply", manifest).await.ok();
    app
}

/// One run of that many steps, in a new session, however long it takes.
pub async fn run_once(app: &Client, steps: usize) {
    let mut run = app.post("/v1/runs?wait=60", json!({"agent": "clerk", "input": format!("steps={steps}")})).await.ok();
    while run["ended_at"].is_null() {
        run = app.get(&format!("/v1/runs/{}?wait=60", text(&run["id"]))).await.ok();
    }
    assert_eq!(run["output"], format!("done after {steps} steps"), "{run}");
}

pub async fn audit_caught_up(stack: &Stack) {
    let database = &mut stack.superuser().await;
    until("the outbox is empty", async || {
        sqlx::query_scalar("SELECT NOT EXISTS (SELECT FROM outbox)").fetch_one(&mut *database).await.unwrap()
    })
    .await;
}

/// Text that Postgres cannot compress.
pub fn noise(bytes: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), bytes)
}
