//! A step is one model call and one tool call, each durably recorded before the next begins. A run of W10 is ten
//! steps and a final model call, in a new session. Every model call carries the whole conversation.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rand::distr::{Alphanumeric, SampleString};
use remit_scripted::{Answer, Outside, Reply, Step};
use serde_json::json;
use sqlx::postgres::PgPoolOptions;

use crate::{Client, Stack, WINDOW, back_to_back, text, until};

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
            let answer = match seen.body["messages"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|message| message["role"] == "tool")
                .count()
            {
                STEPS => Reply::say(format!("done after {STEPS} steps")),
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

        stack.client(&["--operator"]).post("/v1/tenants", json!({"name": tenant, "admins": ["app:bench"]})).await.ok();
        let app = stack.client(&["--tenant", tenant, "app:bench"]);
        let input = json!({"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]});
        let manifest = json!({
            "models": [{"name": "default", "base_url": format!("{}/v1", outside.url()), "model": "scripted", "stream": false}],
            "tools": [{"name": "lookup", "http": {"url": format!("{}/tools/lookup", outside.url())}, "input": input, "effect": "read", "source": "org"}],
            "agents": [{"name": "clerk", "tools": ["lookup"], "a2a": true}],
        });
        app.post("/v1/apply", manifest).await.ok();
        Self { app, calls, _outside: outside }
    }

    pub async fn run(&self) {
        self.run_before(&[]).await;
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

/// Steps a second for Postgres alone: two commits a step, each one statement that adds a 1 KB row and moves a head.
pub async fn floor(stack: &Stack, clients: usize) -> f64 {
    let pool = PgPoolOptions::new().max_connections(16).test_before_acquire(false);
    let pool = pool.connect(text(&stack.state()["database_url"])).await.unwrap();
    let tables = "CREATE TABLE floor_heads AS SELECT generate_series(0, 99) AS run, 0 AS seq;
        ALTER TABLE floor_heads ADD PRIMARY KEY (run);
        CREATE TABLE floor_rows (run int, seq int, body text, PRIMARY KEY (run, seq))";
    sqlx::raw_sql(tables).execute(&pool).await.unwrap();
    let append = "WITH head AS (UPDATE floor_heads SET seq = seq + 1 WHERE run = $1 RETURNING run, seq)
        INSERT INTO floor_rows SELECT run, seq, $2 FROM head";
    let (body, started) = (noise(RESULT_BYTES), Instant::now());
    let commit =
        async |client: usize| _ = sqlx::query(append).bind(client as i32).bind(&body).execute(&pool).await.unwrap();
    back_to_back(clients, WINDOW, commit).await.len() as f64 / 2.0 / started.elapsed().as_secs_f64()
}
