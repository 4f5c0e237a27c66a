//! Compaction, against a scripted provider that counts tokens and refuses what the real ones refuse.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use futures_util::future::join_all;
use remit_domain::limits;

use crate::harness::*;

const WINDOW: usize = 8000;

/// A lookup's result takes about a twelfth of the window.
async fn cramped(acme: Company, model: Value) -> Company {
    let model = acme.model(with(json!({"context_tokens": WINDOW, "max_output_tokens": 1000}), model));
    let agent = acme.agent(json!({"tools": ["lookup", "payroll", "log_decision", "update_todos"], "max_steps": 1000}));
    acme.apply(json!({"models": [model], "agents": [agent]})).await;
    acme.outside.window(WINDOW);
    acme.outside.tool("lookup", |seen| {
        Answer::text(200, format!("{} needle-{} {}", "hay ".repeat(250), seen.body["n"], "hay ".repeat(250)))
    });
    acme
}

/// The model makes two calls in each of so many replies, and then answers.
fn work(acme: &Company, steps: usize, summary: impl Fn(&Value) -> Answer + Send + Sync + 'static) {
    let step = Arc::new(AtomicUsize::new(0));
    acme.outside.model(move |seen| {
        if is_for_summary(&seen.chat()) {
            return summary(&seen.body);
        }
        let reply = match step.fetch_add(1, SeqCst) {
            0 => Reply::call("log_decision", json!({"text": "Use the blue ledger."}))
                .and("update_todos", json!({"items": [{"text": "Count the hay", "status": "done"}]})),
            n if n < steps => Reply::call("lookup", json!({"n": 2 * n})).and("lookup", json!({"n": 2 * n + 1})),
            n if n == steps => Reply::say("All counted."),
            _ => obedient(&seen.chat()),
        };
        reply.thinking("There is more to count.").to(&seen.body)
    });
}

fn summary(request: &Value) -> Answer {
    Reply::say("Much hay has been counted.").to(request)
}

async fn finished(acme: &Company, input: &str) -> Value {
    let mut run = acme.alice.ask(input).await;
    while run["status"] == "running" {
        run = acme.alice.settled(&run).await;
    }
    run
}

fn kinds(entries: &[Value], kind: &str) -> usize {
    entries.iter().filter(|entry| entry["kind"] == kind).count()
}

/// The provider refuses a call without its result, and thinking after a prefix that has changed.
#[tokio::test]
async fn c2_five_hundred_steps_complete_in_a_window_of_8000_tokens_in_every_dialect() {
    let dialects = ["openai-chat", "openai-responses", "anthropic"].map(async |api| {
        let acme = cramped(Company::new().await, json!({"api": api})).await;
        work(&acme, 500, summary);
        let run = finished(&acme, "Count the hay, and never touch the red ledger.").await;
        assert_eq!(run["output"], "All counted.", "{api}: {run}");
        assert_eq!((acme.calls("lookup").len(), acme.outside.overflows()), (998, vec![]), "{api}");
        for kept in
            ["never touch the red ledger", "Use the blue ledger.", "[done] Count the hay", "Much hay", "needle-999"]
        {
            assert_has(acme.last_prompt(), kept);
        }
        let entries = acme.alice.entries(text(&run["session"])).await;
        let first = |kind| entries.iter().position(|entry| entry["kind"] == kind).unwrap();
        assert!(first("shortening") < first("summary"), "{api}");

        let prompts = acme.outside.seen().into_iter().filter(|seen| seen.tool.is_none()).map(|seen| seen.chat());
        let prompts = Vec::from_iter(prompts.filter(|prompt| !is_for_summary(prompt)));
        let is_rewritten = |pair: &&[Value]| {
            let [old, new] = [0, 1].map(|place| pair[place]["messages"].as_array().unwrap());
            pair[0]["tools"] != pair[1]["tools"] || !new.starts_with(old)
        };
        let compactions = kinds(&entries, "shortening") + kinds(&entries, "summary");
        assert!(
            prompts.windows(2).filter(is_rewritten).count() <= compactions && compactions < 250,
            "{api}: {compactions}"
        );
    });
    join_all(dialects).await;
}

#[tokio::test]
async fn the_agent_finds_and_reads_what_has_been_summarized_away() {
    let acme = cramped(Company::new().await, json!({})).await;
    work(&acme, 40, summary);
    let (run, alice) = (finished(&acme, "Count.").await, &acme.alice);
    assert_lacks(acme.last_prompt(), "needle-4 ");
    let session = text(&run["session"]);
    let found = alice.results(session, &[("search_history", json!({"query": "NEEDLE-4 hay"}))]).await;
    assert_has(&found[0]["text"], "needle-4");
    let entries = alice.entries(session).await;
    let seq = &entries.iter().find(|entry| entry["content"]["text"].to_string().contains("needle-4 ")).unwrap()["seq"];
    assert_has(&alice.results(session, &[("search_history", json!({"entry": seq}))]).await[0]["text"], "needle-4 ");
    assert_eq!(
        each(&alice.items(&format!("/v1/sessions/{session}/decisions")).await, "/text"),
        json!(["Use the blue ledger."])
    );
    assert_eq!(
        alice.items(&format!("/v1/sessions/{session}/todos")).await,
        [json!({"text": "Count the hay", "status": "done"})]
    );
}

#[tokio::test]
async fn a_window_that_is_not_declared_is_learnt_from_the_overflow() {
    let acme = cramped(Company::new().await, json!({"context_tokens": null})).await;
    work(&acme, 30, summary);
    assert_eq!(finished(&acme, "Count.").await["output"], "All counted.");
    assert_eq!((acme.outside.overflows().len(), acme.calls("lookup").len()), (1, 58));
}

#[tokio::test]
async fn c4_a_run_ends_when_compaction_frees_nothing_or_is_turned_off() {
    let acme = cramped(Company::new().await, json!({})).await;
    work(&acme, 4, summary);
    let session = finished(&acme, "Count.").await["session"].take();
    acme.outside.window(1);
    let run = acme.alice.run(text(&session), "More.").await;
    assert_eq!(run["error"]["code"], "context_full", "{run}");
    let calls = acme.alice.entries_of(&run, "model_call").await;
    assert!(calls.iter().filter(|call| call["purpose"] == "answer").count() <= limits::OVERFLOWS as usize + 1);
    acme.outside.window(WINDOW);
    acme.assert_usable(&run).await;

    let acme = acme.with_agent(json!({"without": ["compaction"]})).await;
    work(&acme, 30, summary);
    let run = finished(&acme, "Count.").await;
    assert_eq!(
        (&run["error"]["code"], acme.alice.entries_of(&run, "shortening").await.len()),
        (&json!("context_full"), 0)
    );
}

#[tokio::test]
async fn a_failed_or_empty_summary_leaves_the_session_usable() {
    let failures: [fn(&Value) -> Answer; 2] = [|_| Answer::text(400, "no"), |request| Reply::say(" ").to(request)];
    for failure in failures {
        let acme = cramped(Company::new().await, json!({})).await;
        work(&acme, 40, failure);
        let run = finished(&acme, "Count, and never touch the red ledger.").await;
        assert_eq!(run["output"], "All counted.", "{run}");
        for kept in ["could not be summarized", "red ledger", "blue ledger"] {
            assert_has(acme.last_prompt(), kept);
        }
        acme.assert_usable(&run).await;
    }
}

#[tokio::test]
async fn a_provider_that_is_down_at_a_summary_costs_no_context() {
    let acme = cramped(Company::new().await, json!({})).await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    acme.outside.model(|seen| summary(&seen.body));
    for message in ["Hello.".into(), "The ledger is green.".into(), "hay ".repeat(3500)] {
        alice.run(&session, &message).await;
    }
    acme.outside.model(|_| Answer::text(401, "the key has expired"));
    let run = alice.run(&session, &"straw ".repeat(2500)).await;
    assert_eq!((text(&run["error"]["code"]), alice.entries_of(&run, "summary").await.len()), ("model_error", 1));
    acme.outside.model(|seen| {
        Reply::say(if seen.text.contains("is green") { "It is green." } else { "Unknown." }).to(&seen.body)
    });
    assert_eq!(alice.run(&session, "What colour?").await["output"], "It is green.");
}

#[tokio::test]
async fn a_message_is_never_summarized_before_the_model_has_read_it() {
    let acme = cramped(Company::new().await, json!({"context_tokens": null}))
        .await
        .with_agent(json!({"tools": ["schedule"]}))
        .await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    acme.outside.model(|seen| summary(&seen.body));
    alice.run(&session, &"hay ".repeat(5000)).await;
    let run = alice.run(&session, &("straw ".repeat(1700) + "How much is it?")).await;
    assert_eq!((text(&run["status"]), acme.outside.overflows().len()), ("completed", 1), "{run}");
    assert_has(acme.last_prompt(), "How much is it?");
}

#[tokio::test]
async fn a_session_goes_on_when_its_instructions_take_most_of_the_window_or_the_window_shrinks() {
    let crowded = cramped(Company::new().await, json!({"context_tokens": null})).await;
    let crowded = crowded.with_agent(json!({"instructions": "Count. ".repeat(3200), "tools": ["lookup"]})).await;
    work(&crowded, 8, summary);
    assert_eq!(finished(&crowded, "Count.").await["output"], "All counted.");

    let acme = cramped(Company::new().await, json!({"context_tokens": null})).await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    acme.outside.window(100_000);
    acme.outside.model(|seen| summary(&seen.body));
    for _ in 0..8 {
        alice.run(&session, &"hay ".repeat(2500)).await;
    }
    acme.outside.window(WINDOW);
    assert_eq!(alice.run(&session, "And now?").await["status"], "completed");
    assert_lacks(acme.last_prompt(), "could not be summarized");
}

#[tokio::test]
async fn c3_a_huge_result_in_a_small_window_keeps_every_request_within_it() {
    let acme = cramped(Company::new().await, json!({})).await;
    acme.outside.tool("lookup", |seen| Answer::text(200, seen.text.clone() + &"x".repeat(3 << 20)));
    work(&acme, 4, summary);
    assert_eq!(finished(&acme, "Count.").await["output"], "All counted.");
    assert_eq!(acme.outside.overflows(), [0; 0]);
}

#[tokio::test]
async fn a_summary_has_the_labels_of_what_it_summarizes_and_is_made_again_without_a_source() {
    let acme = cramped(Company::new().await, json!({})).await;
    let (alice, bob, session) = (&acme.alice, acme.person("bob"), acme.alice.session().await);
    alice.run(&session, "The ledger is green.").await;
    alice.run(&session, "call payroll").await;
    work(&acme, 40, |request| {
        Reply::say(format!("Salary seen: {}", if request.to_string().contains(SALARY) { SALARY } else { "no" }))
            .to(request)
    });
    alice.run(&session, "Count.").await;
    assert_has(acme.last_prompt(), SALARY);
    let entries = alice.entries(&session).await;
    assert_has(&entries.iter().rfind(|entry| entry["kind"] == "summary").unwrap()["sources"], "scope:hr");

    alice.share(&session, "user:bob").await.ok();
    let answer = bob.run(&session, "What do you know?").await;
    assert_has(&answer["output"], "The ledger is green.");
    assert_lacks(json!([acme.last_prompt(), bob.entries(&session).await]), SALARY);
}

#[tokio::test]
async fn a_long_session_resumes_from_its_snapshot_with_the_prompt_that_the_whole_journal_gives() {
    let acme = cramped(Company::on(&Stack::private(1, &[])).await, json!({})).await;
    work(&acme, 150, summary);
    let (run, alice) = (finished(&acme, "Count.").await, &acme.alice);
    let session = text(&run["session"]);
    let fork = alice.post(&format!("/v1/sessions/{session}/fork"), json!({})).await.ok();
    alice.run(text(&fork["id"]), "hello").await;
    let from_the_start = acme.last_prompt();
    // A worker that read this entry would fail on it.
    acme.stack
        .tamper(&format!("UPDATE entries SET envelope = '\\xff' WHERE tenant_id = '{}' AND seq = 150", acme.id))
        .await;
    assert_eq!(alice.run(session, "hello").await["status"], "completed");
    assert_eq!(acme.last_prompt(), from_the_start);
}
