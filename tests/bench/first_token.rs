//! From the moment that a model sends its first token to the moment that a client has it.

use std::time::{Duration, Instant};

use remit_scripted::{Answer, Latch, Outside, Step};
use reqwest::{Method, Response};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{Client, Stack, millis_at, text, workload};

const ROUNDS: usize = 200;
const TOKEN: &str = "first-token";
/// The model thinks for this long, so that all is at rest when it speaks.
const THINKING: Duration = Duration::from_millis(30);

pub async fn measure() {
    let (stack, outside, (calls, mut called)) =
        (Stack::private(1, &[]), Outside::start(0).unwrap(), mpsc::unbounded_channel());
    outside.stop_recording();
    outside.model(move |_| {
        let [speak, end] = [Latch::default(), Latch::default()];
        calls.send([speak.clone(), end.clone()]).unwrap();
        let words =
            [Step::delta(json!({"role": "assistant"})), Step::Await(speak), Step::delta(json!({"content": TOKEN}))];
        Answer::stream(words.into_iter().chain([Step::Await(end), Step::finish("stop"), Step::done()]))
    });
    let (app, model) = (workload::found(&stack, "bench", outside.url(), "/").await, Client::new(outside.url(), ""));
    let streaming = json!({"name": "default", "base_url": format!("{}/v1", outside.url()), "model": "scripted"});
    app.post("/v1/apply", json!({"models": [streaming]})).await.ok();

    let mut time = async |mut stream: Response| {
        let ([speak, end], mut heard) = (called.recv().await.unwrap(), String::new());
        let mut listen = async || {
            while !heard.contains(TOKEN) {
                heard += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
            }
        };
        assert!(tokio::time::timeout(THINKING, listen()).await.is_err(), "the token came before it was sent");
        let started = Instant::now();
        speak.open();
        listen().await;
        let taken = started.elapsed();
        end.open();
        taken
    };
    let (mut direct, mut through) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let request = json!({"model": "scripted", "stream": true, "messages": [{"role": "user", "content": "Go."}]});
        direct
            .push(time(model.request(Method::POST, "/v1/chat/completions").json(&request).send().await.unwrap()).await);

        let session = app.session().await;
        let events = app.request(Method::GET, &format!("/v1/sessions/{session}/events")).send().await.unwrap();
        let run = app.start(&session, "Go.").await;
        through.push(time(events).await);
        assert_eq!(app.get(&format!("/v1/runs/{}?wait=60", text(&run["id"]))).await.ok()["output"], TOKEN);
    }
    let [direct, through] = [direct, through].map(|times| millis_at(0.5, &times));
    println!(
        "\nThe first token takes {through:.2} ms through Remit, and {direct:.2} ms directly: a ratio of {:.1}.",
        through / direct
    );
}
