//! The test that decides, with the whole harness: two worlds differ only in a secret that Bob may never read.
//!
//! All that the model writes is a hash of all that it has been shown. So whatever has depended on the secret differs
//! between the worlds, however it got there.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use regex::Regex;

use crate::{erasure::dump, harness::*, schedules::fire, skills::skill, subagents::spawn};

const MARK: &str = "@context@";
const TOOLS: [&str; 12] = [
    "payroll",
    "lookup",
    "remember",
    "recall",
    "load_skill",
    "spawn_agent",
    "write",
    "read",
    "schedule",
    "list_schedules",
    "log_decision",
    "update_todos",
];

/// Ids and times differ between any two worlds.
fn timeless(value: &Value) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"_[0-9a-f]{32}|\d{4}-\d\d-\d\d[T\d:.Z]*").unwrap());
    VARYING.replace_all(&value.to_string(), "").into()
}

fn hashing(request: &Value) -> Reply {
    let mut hasher = DefaultHasher::new();
    timeless(&json!([request["messages"], request["tools"]])).hash(&mut hasher);
    let hash = format!("hash{:016x}", hasher.finish());
    let told = obedient(&request.to_string().replace(MARK, &hash).parse().unwrap());
    if told.has_calls() { told } else { Reply::say(hash + &" and so on".repeat(150)) }
}

fn moves() -> Vec<Vec<(&'static str, Value)>> {
    let (payroll, bare) = (("payroll", json!({})), |tool| (tool, json!({})));
    vec![
        vec![payroll.clone()],
        vec![("remember", json!({"text": MARK})), bare("recall")],
        vec![("remember", json!({"text": MARK, "scope": "org"}))],
        vec![bare("recall"), ("search_history", json!({"query": "so"}))],
        vec![("load_skill", json!({"name": "mine"}))],
        vec![spawn("general", &[payroll, ("read", json!({"path": "f"}))])],
        vec![("read", json!({"path": "f"})), ("write", json!({"path": "f", "text": MARK}))],
        vec![("schedule", json!({"message": MARK, "in_seconds": 3600})), bare("list_schedules")],
        vec![
            ("log_decision", json!({"text": MARK})),
            ("update_todos", json!({"items": [{"text": MARK, "status": "done"}]})),
        ],
    ]
}

struct World {
    acme: Company,
    bob: Client,
    sessions: [String; 2],
}

impl World {
    async fn live(seed: u64, secret: &'static str) -> Self {
        let acme = Company::new().await.with_agent(json!({"tools": TOOLS})).await;
        acme.apply(json!({"models": [acme.model(json!({"context_tokens": 6000}))]})).await;
        acme.outside.window(6000);
        acme.outside.model(|seen| hashing(&seen.body).to(&seen.body));
        acme.outside.tool("payroll", move |_| Answer::text(200, secret));
        let sessions = [acme.alice.session().await, acme.alice.session().await];
        let (world, mut dice, calls) =
            (Self { bob: acme.person("bob"), acme, sessions }, StdRng::seed_from_u64(seed), moves());
        let (Self { acme, bob, sessions }, member) = (&world, "/v1/scopes/hr/members/user:alice");
        // In the first session, the secret is known before each feature is used. The rest is left to the dice.
        for (place, calls) in calls.iter().enumerate() {
            if place == 4 {
                acme.alice.post("/v1/skills", skill("mine", "personal", secret)).await.ok();
            }
            world.run(&acme.alice, &sessions[0], calls).await;
        }
        for _ in 0..24 {
            let session = sessions.choose(&mut dice).unwrap();
            match dice.random_range(0..16) {
                0..3 => drop(acme.alice.share(session, "user:bob").await),
                3 => drop(acme.alice.delete(&format!("/v1/sessions/{session}/audience/user:bob")).await),
                4 => drop(acme.admin.delete(member).await),
                5 => drop(acme.admin.put(member, json!({})).await),
                _ => {
                    world
                        .run([&acme.alice, bob].choose(&mut dice).unwrap(), session, calls.choose(&mut dice).unwrap())
                        .await
                }
            }
        }
        acme.admin.put(member, json!({})).await.ok();
        for session in sessions {
            acme.alice.share(session, "user:bob").await.ok();
            world.run(bob, session, &calls[3]).await;
            world.run(bob, session, &calls[6]).await;
        }
        world
    }

    /// The speaker approves what is theirs to approve. Then the timers that it has set fire, but for Alice's first.
    async fn run(&self, speaker: &Client, session: &str, calls: &[(&str, Value)]) {
        let run =
            speaker.post(&format!("/v1/sessions/{session}/runs?wait=60"), json!({"input": script(calls)})).await.body;
        if run["status"] == "waiting" {
            speaker.decide(&self.acme.card(speaker).await, "approve").await.ok();
        }
        if calls[0].0 == "schedule" && run["id"].is_string() {
            let (mut database, keep) = (
                self.acme.stack.superuser().await,
                "UPDATE schedules SET paused = 'by_hand' WHERE id = (SELECT id FROM schedules WHERE tenant_id = $1 ORDER BY id LIMIT 1)",
            );
            sqlx::query(keep).bind(self.acme.id).execute(&mut database).await.unwrap();
            fire(&self.acme).await;
        }
        let (mut database, busy) = (
            self.acme.stack.superuser().await,
            "SELECT EXISTS (SELECT FROM runs WHERE tenant_id = $1 AND ended_seq IS NULL)",
        );
        until("all runs end", async || {
            !sqlx::query_scalar::<_, bool>(busy).bind(self.acme.id).fetch_one(&mut database).await.unwrap()
        })
        .await;
    }

    /// All that a reader can get, by its kind.
    async fn received(&self, reader: &Client) -> BTreeMap<String, Vec<String>> {
        let (mut all, mut sessions) = (BTreeMap::<String, Vec<String>>::new(), self.sessions.to_vec());
        let mut keep = |kind: &str, value: &Value| all.entry(kind.into()).or_default().push(timeless(value));
        while let Some(session) = sessions.pop() {
            for entry in reader.entries(&session).await {
                let content = &entry["content"];
                keep(content["tool"].as_str().unwrap_or(text(&entry["kind"])), content);
                sessions.extend(content["task"].as_str().map(Into::into));
                if entry["kind"] == "model_call" {
                    keep(
                        "prompt",
                        &reader.get(&format!("/v1/sessions/{session}/entries/{}/prompt", entry["seq"])).await.body,
                    );
                }
            }
            for list in ["todos", "decisions", "schedules"] {
                keep(list, &json!(reader.items(&format!("/v1/sessions/{session}/{list}")).await));
            }
        }
        keep("memories", &json!(reader.items("/v1/memories").await));
        keep("skills", &reader.get("/v1/skills/personal:alice/mine").await.body);
        all
    }
}

#[tokio::test]
async fn bob_receives_the_same_with_compaction_memory_skills_subagents_workspaces_and_schedules() {
    let seeds = std::env::var("REMIT_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    let mut bobs_kinds = Vec::new();
    let hash = Regex::new("hash[0-9a-f]{16}").unwrap();
    for seed in 0..seeds {
        let (one, other) = tokio::join!(World::live(seed, "the first secret"), World::live(seed, "some other thing"));
        let (bobs, bobs_other) = tokio::join!(one.received(&one.bob), other.received(&other.bob));
        for (kind, received) in &bobs {
            assert_eq!(Some(received), bobs_other.get(kind), "seed {seed}: {kind}");
        }
        assert_eq!(bobs.len(), bobs_other.len(), "seed {seed}");
        bobs_kinds.extend(bobs.into_iter().filter(|(_, all)| all.concat().contains("hash")).map(|(kind, _)| kind));

        let (alices, alices_other) = tokio::join!(one.received(&one.acme.alice), other.received(&other.acme.alice));
        for kind in [
            "summary",
            "memories",
            "recall",
            "load_skill",
            "skills",
            "spawn_agent",
            "write",
            "schedules",
            "decisions",
            "prompt",
        ] {
            assert_ne!(alices[kind], alices_other[kind], "seed {seed}: the secret never reached {kind}");
        }

        // What differs between the worlds was made from the secret, and erasure must leave none of it.
        let hashes = |dump: &str| Vec::from_iter(hash.find_iter(dump).map(|hash| hash.as_str().to_owned()));
        let (before, innocent) = (hashes(&dump(&one.acme).await), hashes(&dump(&other.acme).await));
        for source in ["scope:hr", "scope:personal:alice"] {
            one.acme.admin.post("/v1/erasures", json!({"source": source})).await.ok();
        }
        let after = dump(&one.acme).await;
        assert_lacks(&after, "the first secret");
        assert!(
            before.iter().any(|hash| !innocent.contains(hash)) && !hashes(&after).is_empty(),
            "seed {seed} proves nothing"
        );
        assert_eq!(hashes(&after).into_iter().find(|hash| !innocent.contains(hash)), None, "seed {seed}");
        for session in &one.sessions {
            assert_eq!(one.bob.run(session, "hello").await["status"], "completed");
        }
    }
    for kind in ["summary", "memories", "recall", "spawn_agent", "write", "schedule"] {
        assert!(bobs_kinds.iter().any(|one| one == kind), "Bob never received a {kind}, so that proves nothing");
    }
}
