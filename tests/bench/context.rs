//! What the length of a session adds to a step and to a resume, and what sleeping sessions cost a worker.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use remit_scripted::{Answer, Outside, Reply};
use serde_json::{Value, json};

use crate::{
    Client, Stack, back_to_back,
    meter::megabytes,
    sharing::medians,
    workload::{W10, noise},
};

const STEPS: usize = 2000;
const WINDOW_TOKENS: usize = 16_000;
const SLEEPERS: usize = 100_000;

#[derive(Default)]
struct Watch {
    /// When each step's request came.
    asked: Vec<Instant>,
    last: Value,
    /// Requests that do not start with all of the one before.
    rewrites: usize,
}

fn scripted(watch: Arc<Mutex<Watch>>) -> Outside {
    let outside = Outside::start(0).unwrap();
    outside.stop_recording();
    outside.window(WINDOW_TOKENS);
    outside.tool("lookup", |_| Answer::text(200, noise(1024)));
    outside.model(move |seen| {
        let (mut watch, request) = (watch.lock().unwrap(), &seen.body);
        if request["tools"].is_null() {
            return Reply::say(noise(1000)).to(request);
        }
        if watch.asked.len() > STEPS {
            return Reply::say("done").to(request);
        }
        let is_kept = |old: &Vec<Value>| {
            request["messages"].as_array().unwrap().starts_with(old) && request["tools"] == watch.last["tools"]
        };
        watch.rewrites += usize::from(!watch.last["messages"].as_array().is_none_or(is_kept));
        watch.last = request.clone();
        watch.asked.push(Instant::now());
        match watch.asked.len() {
            step @ ..=STEPS => Reply::call("lookup", json!({"key": step})).to(request),
            _ => Reply::say("done").to(request),
        }
    });
    outside
}

async fn finish(app: &Client, session: &str) {
    let mut run = app.run(session, "go").await;
    while run["ended_at"].is_null() {
        run = app.settled(&run).await;
    }
    assert_eq!(run["output"], "done", "{run}");
}

pub async fn long_session() {
    let (stack, watch) = (Stack::private(1, &[]), Arc::<Mutex<Watch>>::default());
    let outside = scripted(watch.clone());
    stack.client(&["--operator"]).post("/v1/tenants", json!({"name": "bench", "admins": ["app:bench"]})).await.ok();
    let app = stack.client(&["--tenant", "bench", "app:bench"]);
    let manifest = json!({
        "models": [{"name": "default", "base_url": format!("{}/v1", outside.url()), "model": "scripted", "stream": false, "context_tokens": WINDOW_TOKENS}],
        "tools": [{"name": "lookup", "http": {"url": format!("{}/tools/lookup", outside.url())}, "effect": "read", "source": "org"}],
        "agents": [{"name": "clerk", "tools": ["lookup"], "max_steps": 2 * STEPS}],
    });
    app.post("/v1/apply", manifest).await.ok();
    let long = app.session().await;
    finish(&app, &long).await;
    assert_eq!(outside.overflows(), [0; 0]);

    let (asked, rewrites) = watch.lock().map(|watch| (watch.asked.clone(), watch.rewrites)).unwrap();
    let [second, last] = [100, STEPS - 100].map(|first| (asked[first + 100] - asked[first]).as_secs_f64() * 10.0);
    println!(
        "\nA step of {STEPS}, in a window of {WINDOW_TOKENS} tokens: {last:.2} ms in the last hundred, against {second:.2} ms in the second ({:.2}).",
        last / second
    );
    let stored = sqlx::query_as(
        "SELECT sum(bytes) FILTER (WHERE seq * 2 <= head)::float8, sum(bytes) FILTER (WHERE seq * 2 > head)::float8, max(head),
            count(*) FILTER (WHERE kind IN ('shortening', 'summary')), (SELECT seq FROM snapshots), (SELECT length(state) FROM snapshots)
         FROM (SELECT seq, kind, max(seq) OVER () AS head, pg_column_size(e.*) + coalesce(length(body), 0) AS bytes
            FROM entries e LEFT JOIN payloads USING (tenant_id, session_id, seq)) sized",
    );
    let (early, late, entries, compactions, snapshot, state): (f64, f64, i64, i64, i64, i32) =
        stored.fetch_one(&mut stack.superuser().await).await.unwrap();
    println!(
        "Stored: {:.0} KB for the second half, against {:.0} KB for the first ({:.2}).",
        late / 1024.0,
        early / 1024.0,
        late / early
    );
    println!("{rewrites} requests did not start with the one before, after {compactions} compactions.");
    assert!(rewrites as i64 <= compactions, "a prefix changed between compactions");

    let (fresh, resumed) =
        medians(async || finish(&app, &app.session().await).await, async || finish(&app, &long).await).await;
    println!(
        "A resume reads a snapshot of {} KB and the last {} of {entries} entries. A run then takes {resumed:.1} ms, against {fresh:.1} ms in a new session ({:.2}).",
        state / 1024,
        entries - snapshot,
        resumed / fresh
    );
}

pub async fn sleepers() {
    let stack = Stack::private(1, &[]);
    let w10 = W10::set_up(&stack).await;
    let session = w10.app.session().await;
    let schedule = json!({"message": "go", "cron": "0 0 29 2 *"});
    w10.app.post(&format!("/v1/sessions/{session}/schedules"), schedule).await.ok();
    let worked = async || {
        let runs = back_to_back(1, Duration::from_secs(5), async |_| w10.run().await).await;
        (crate::millis_at(0.5, &runs), megabytes(stack.pids("worker")[0], "VmRSS:").unwrap_or(f64::NAN))
    };
    worked().await;
    let (time_before, before) = worked().await;
    let copies = ["sessions", "journals", "audiences", "schedules"].map(|table| {
        format!(
            "CREATE TEMP TABLE copies AS SELECT copy.* FROM (SELECT t FROM {table} t WHERE to_jsonb(t) ->> '{key}' = (SELECT session_id::text FROM schedules) LIMIT 1) one,
                generate_series(1, {SLEEPERS}) n, jsonb_populate_record(one.t, jsonb_build_object('id', md5(n::text), 'session_id', md5(n::text))) copy;
             DO $$ BEGIN EXECUTE (SELECT format('INSERT INTO {table} (%1$s) SELECT %1$s FROM copies', string_agg(quote_ident(column_name), ', '))
                FROM information_schema.columns WHERE (table_schema, table_name, is_generated) = ('public', '{table}', 'NEVER')); END $$;
             DROP TABLE copies; ANALYZE {table};",
            key = if table == "sessions" { "id" } else { "session_id" }
        )
    });
    let database = &mut stack.superuser().await;
    sqlx::raw_sql(sqlx::AssertSqlSafe(copies.concat())).execute(&mut *database).await.unwrap();
    let sleeping: i64 =
        sqlx::query_scalar("SELECT count(*) FROM schedules JOIN journals USING (tenant_id, session_id)")
            .fetch_one(database)
            .await
            .unwrap();
    assert_eq!(sleeping as usize, SLEEPERS + 1);
    let (time_after, after) = worked().await;
    println!(
        "With {SLEEPERS} sessions that sleep on a schedule, the worker has {after:.1} MB, against {before:.1} MB ({:.2}); a run of W10 takes {time_after:.1} ms, against {time_before:.1} ms ({:.2}).",
        after / before,
        time_after / time_before
    );
}
