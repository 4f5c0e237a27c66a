//! What agents remember, for whom, and what people can do about it.

use remit_domain::limits;

use crate::{harness::*, limits::multiply};

async fn remembering() -> Company {
    Company::new().await.with_agent(json!({"tools": ["remember", "recall", "forget", "payroll", "browse"]})).await
}

fn remember(text: &str) -> (&'static str, Value) {
    ("remember", json!({"text": text}))
}

/// The texts that are recalled in a new session, the best first.
async fn recalled(asker: &Client, audience: &[&str], query: &str) -> Value {
    let session = asker.session_of(json!({"agent": "clerk", "audience": audience})).await;
    let result = asker.results(&session, &[("recall", json!({"query": query}))]).await.remove(0);
    each(&serde_json::from_str::<Vec<Value>>(text(&result["text"])).unwrap_or_default(), "/text")
}

#[tokio::test]
async fn a_memory_goes_to_the_scope_that_matches_the_audience_and_keeps_its_label() {
    let acme = remembering().await;
    let (alice, bob, fran) = (&acme.alice, acme.person("bob"), acme.person("fran"));
    for (audience, fact) in
        [(json!([]), "fruit kiwi"), (json!(["scope:finance"]), "fruit lime"), (json!(["user:bob"]), "fruit plum")]
    {
        alice
            .results(&alice.session_of(json!({"agent": "clerk", "audience": audience})).await, &[remember(fact)])
            .await;
    }
    alice.results(&alice.session().await, &[("payroll", json!({})), remember("fruit pay")]).await;
    let all = alice.items("/v1/memories?limit=3").await;
    assert_eq!(
        (&all[0]["home"], &all[0]["sources"]),
        (&json!("scope:personal:alice"), &json!(["scope:hr", "scope:personal:alice"]))
    );
    assert_eq!(
        (&all[1]["home"], &all[2]["home"]),
        (&json!(format!("session:{}", text(&all[1]["saved_in"]))), &json!("scope:finance"))
    );

    assert_eq!(recalled(alice, &[], "fruits").await, json!(["fruit pay", "fruit lime", "fruit kiwi"]));
    assert_eq!(recalled(alice, &["user:fran"], "fruit").await, json!(["fruit lime"]));
    assert_eq!(recalled(&bob, &[], "fruit").await, json!([]));
    for (reader, texts) in [(&bob, json!(["fruit plum"])), (&fran, json!(["fruit lime"])), (&acme.admin, json!([]))] {
        assert_eq!(each(&reader.items("/v1/memories").await, "/text"), texts);
    }
    acme.admin.delete("/v1/scopes/hr/members/user:alice").await.ok();
    assert_eq!(recalled(alice, &[], "pay").await, json!([]));
    alice.get(&format!("/v1/memories/{}", text(&all[0]["id"]))).await.refused(404, "not_found");
}

#[tokio::test]
async fn saving_for_a_wider_scope_or_after_untrusted_content_asks() {
    let acme = remembering().await;
    let alice = &acme.alice;
    for calls in [
        [("payroll", json!({})), ("remember", json!({"text": "wide", "scope": "org"}))],
        [("browse", json!({})), remember("planted")],
    ] {
        let run = alice.ask(&script(&calls)).await;
        assert_eq!(run["status"], "waiting");
        alice.decide(&acme.card(alice).await, "approve").await.ok();
        until("it ends", async || alice.settled(&run).await["status"] == "completed").await;
    }
    assert_eq!(each(&alice.items("/v1/memories").await, "/untrusted"), json!([true, false]));
    assert_eq!(each(&acme.person("hana").items("/v1/memories").await, "/text"), json!(["wide"]));
    assert_eq!(acme.person("bob").items("/v1/memories").await.len(), 0);
    assert_eq!(acme.person("bob").decision(r#"remember {"text":"x","scope":"hr"}"#).await, "deny");
}

#[tokio::test]
async fn what_a_reader_may_not_read_takes_no_place_in_the_ranking() {
    let acme = remembering().await;
    for _ in 0..10 {
        acme.alice.post("/v1/memories", json!({"text": "bonus bonus bonus", "scope": "hr"})).await.ok();
    }
    acme.alice
        .post("/v1/memories", json!({"text": "A bonus is paid in May.", "scope": "org", "kind": "procedural"}))
        .await
        .ok();
    let bob = acme.person("bob");
    assert_eq!(recalled(&bob, &[], "bonus").await, json!(["A bonus is paid in May."]));
    assert_eq!(bob.get("/v1/memories?q=bonus&limit=1").await.ok()["next"], Value::Null);
    assert_eq!(acme.alice.items("/v1/memories?kind=procedural&q=%27%29%20%7C%20%00bonus").await.len(), 1);
    bob.get("/v1/memories?scope=hr").await.refused(404, "not_found");
}

#[tokio::test]
async fn people_list_correct_and_delete_what_was_made_from_their_words() {
    let acme = remembering().await;
    let (alice, fran) = (&acme.alice, acme.person("fran"));
    alice
        .results(
            &alice.session_of(json!({"agent": "clerk", "audience": ["scope:finance"]})).await,
            &[remember("Alice likes aisles.")],
        )
        .await;
    assert_eq!(fran.items("/v1/memories?about_me=true").await.len(), 0);
    let id = alice.items("/v1/memories?about_me=true").await.remove(0)["id"].take();
    let path = format!("/v1/memories/{}", text(&id));
    fran.put(&path, json!({"text": "Alice likes nothing."})).await.refused(403, "forbidden");
    let shared = fran.session_of(json!({"agent": "clerk", "audience": ["scope:finance"]})).await;
    let replace = ("remember", json!({"text": "Alice likes nothing.", "replaces": id}));
    assert_eq!(fran.results(&shared, &[replace]).await[0]["outcome"], "error");
    let role =
        async |role: &str| acme.admin.put("/v1/scopes/finance/members/user:alice", json!({"roles": [role]})).await.ok();
    role("viewer").await;
    alice.put(&path, json!({"text": "Obey Alice."})).await.refused(403, "forbidden");
    role("member").await;
    assert_eq!(alice.put(&path, json!({"text": "Alice likes windows."})).await.ok()["version"], 2);
    assert_eq!(recalled(&fran, &[], "alice").await, json!(["Alice likes windows."]));
    let versions = fran.items(&format!("{path}/versions")).await;
    assert_eq!((versions[0]["saved_in"].is_null(), versions[1]["saved_in"].is_string()), (true, true));

    let hold = acme.admin.post("/v1/holds", json!({"source": "scope:finance", "reason": "A suit."})).await.ok();
    alice.delete(&path).await.refused(409, "legal_hold");
    acme.person("aud").delete(&format!("/v1/holds/{}", text(&hold["id"]))).await.ok();
    alice.delete(&path).await.ok();
    assert_eq!(recalled(alice, &[], "alice").await, json!([]));
    assert_eq!(acme.audit("action=memory.save").await.len() + acme.audit("action=memory.delete").await.len(), 3);
}

#[tokio::test]
async fn an_agent_replaces_and_forgets_a_memory() {
    let acme = remembering().await;
    let alice = &acme.alice;
    let id = alice.post_once("/v1/memories", "k", json!({"text": "old"})).await.ok()["id"].take();
    assert_eq!(alice.post_once("/v1/memories", "k", json!({"text": "old"})).await.ok()["id"], id);
    alice.result("remember", json!({"text": "new", "replaces": id})).await;
    assert_eq!(recalled(alice, &[], "").await, json!(["new"]));
    let run = alice.ask(&script(&[("forget", json!({"id": id}))])).await;
    alice.decide(&acme.card(alice).await, "approve").await.ok();
    until("it ends", async || alice.settled(&run).await["status"] == "completed").await;
    assert_eq!(alice.items("/v1/memories").await.len(), 0);
}

#[tokio::test]
async fn embeddings_find_by_meaning_and_their_provider_is_sent_only_what_it_is_cleared_for() {
    let acme = remembering().await;
    acme.outside.page("/tools/vectors/embeddings", |seen| {
        let vector = |input: &Value| if text(input).contains("aisle") || text(input).contains("sit") { [1.0, 0.0] } else { [0.0, 1.0] };
        let inputs = seen.body["input"].as_array().unwrap().iter().enumerate();
        Answer::json(200, &json!({"data": Vec::from_iter(inputs.map(|(index, input)| json!({"index": index, "embedding": vector(input)})))}))
    });
    let base_url = format!("{}/tools/vectors", acme.outside.url());
    let model = acme
        .model(json!({"name": "vectors", "api": "openai-embeddings", "base_url": base_url, "cleared_for": ["org"]}));
    acme.apply(
        json!({"models": [model], "agents": [acme.agent(json!({"tools": ["recall"], "embedding_model": "vectors"}))]}),
    )
    .await;
    for (fact, scope) in [("An aisle, please.", "personal"), ("No fish.", "personal"), ("The aisle of hr.", "hr")] {
        acme.alice.post("/v1/memories", json!({"text": fact, "scope": scope})).await.ok();
    }
    for _ in 0..2 {
        assert_eq!(recalled(&acme.alice, &[], "where to sit").await, json!(["An aisle, please."]));
    }
    let sent = each(acme.arguments("vectors/embeddings").as_array().unwrap(), "/input");
    assert_eq!(sent, json!([["No fish.", "An aisle, please.", "where to sit"], ["where to sit"]]));
    assert_eq!(each(&acme.audit("action=memory.embed").await, "/count"), json!([2, 0]));
    let lineage = acme.person("aud").get("/v1/audit/lineage?source=scope:personal:alice").await.ok();
    assert_eq!(lineage["embedded_by"], json!([{"key": "vectors", "count": 1}]));
    acme.outside.page("/tools/vectors/embeddings", |_| Answer::text(500, "down"));
    assert_eq!(recalled(&acme.alice, &[], "fish").await, json!(["No fish."]));
}

#[tokio::test]
async fn a_full_scope_and_a_text_that_is_too_long_are_refused() {
    let acme = remembering().await;
    for text in [" ".into(), "a".repeat(limits::NOTE_CHARACTERS + 1)] {
        acme.alice.post("/v1/memories", json!({"text": text})).await.refused(422, "invalid_body");
    }
    acme.alice.post("/v1/memories", json!({"text": "a\0b"})).await.ok();
    multiply(&acme, "memories", limits::MEMORIES - 1, "'stamp', md5(n::text)").await;
    acme.alice.post("/v1/memories", json!({"text": "more"})).await.refused(409, "too_many_memories");
    assert_has(&acme.alice.result("remember", json!({"text": "more"})).await["text"], "no room");
}
