//! What A2A adds to a run, and what an open stream costs the API.

use futures_util::{StreamExt, stream};
use remit_scripted::{Outside, Reply};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    Stack,
    meter::peak_mb,
    sharing::medians,
    text,
    workload::{STEPS, W10},
};

const TASKS: usize = 100;
const STREAMS: usize = 5000;

fn message() -> Value {
    json!({"message": {"messageId": rand::random::<u64>().to_string(), "role": "ROLE_USER", "parts": [{"text": "go"}]}})
}

pub async fn runs() {
    let stack = Stack::private(1, &[]);
    let (W10 { app, .. }, done) = (&W10::set_up(&stack).await, format!("done after {STEPS} steps"));
    let by_rest = async || {
        assert_eq!(app.post("/v1/runs?wait=60", json!({"agent": "clerk", "input": "go"})).await.ok()["output"], done)
    };
    let by_a2a = async || {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": message()});
        assert_eq!(
            app.post("/a2a/bench/clerk", call).await.ok()["result"]["task"]["artifacts"][0]["parts"][0]["text"],
            done
        );
    };
    let (rest, a2a) = medians(by_rest, by_a2a).await;
    println!("\nA W10 run through A2A: {a2a:.1} ms, against {rest:.1} ms through REST ({:.2}).", a2a / rest);
}

/// Subscribers to tasks that wait for an answer. Each must then be told that its task is cancelled.
pub async fn streams() {
    let (stack, outside) = (Stack::private(1, &[]), Outside::start(0).unwrap());
    let W10 { app, .. } = &W10::set_up(&stack).await;
    outside.model(|seen| Reply::call("ask_user", json!({"question": "Why?"})).to(&seen.body));
    let model = json!({"name": "default", "base_url": format!("{}/v1", outside.url()), "model": "scripted"});
    app.post(
        "/v1/apply",
        json!({"models": [model], "agents": [{"name": "asker", "tools": ["ask_user"], "a2a": true}]}),
    )
    .await
    .ok();
    let mut tasks = Vec::new();
    for _ in 0..TASKS {
        let sent = app.post("/a2a/bench/asker/message:send", message()).await.ok();
        tasks.push(format!("/a2a/bench/asker/tasks/{}", text(&sent["task"]["id"])));
    }

    let peak = || peak_mb(stack.pids("api")[0]).unwrap_or(f64::NAN);
    let subscribe = async |task: &String| {
        let request =
            app.request(Method::GET, &format!("{task}:subscribe")).timeout(std::time::Duration::from_mins(10));
        let mut response = request.send().await.unwrap().error_for_status().unwrap();
        response.chunk().await.unwrap().unwrap();
        response
    };
    let before = peak();
    let open: Vec<_> = stream::iter(tasks.iter().cycle().take(STREAMS)).map(subscribe).buffered(8).collect().await;
    let each = (peak() - before) * 1024.0 / STREAMS as f64;
    for task in &tasks {
        app.post(&format!("{task}:cancel"), json!({})).await.ok();
    }
    for response in open {
        assert!(response.text().await.unwrap().contains("TASK_STATE_CANCELED"));
    }
    println!("With {STREAMS} streams open, the API's peak grows by {each:.1} KB for each.");
}
