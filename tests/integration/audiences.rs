//! The four rules, through the real services. Payroll is `hr`'s, and Bob is never in `hr`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::harness::*;

async fn with_bob(acme: &Company) -> String {
    acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await
}

#[tokio::test]
async fn a_tool_that_one_member_may_not_read_is_neither_offered_nor_run_and_only_the_asker_is_told_why() {
    let acme = Company::new().await;
    let session = with_bob(&acme).await;
    let run = acme.alice.run(&session, "call payroll").await;
    assert_has(&run["output"], "Not everyone in this session's audience may read");
    assert_eq!(
        (acme.calls("payroll").len(), each(acme.prompts()[0]["tools"].as_array().unwrap(), "/function/name")),
        (0, json!(["lookup", "browse", "mail"]))
    );

    let held = acme.alice.items(&format!("/v1/sessions/{session}/held-back")).await;
    assert_eq!(each(&held, "/source"), json!(["scope:finance", "scope:hr"]));
    assert_eq!((&held[1]["lacked_by"], &held[1]["tools"]), (&json!(["user:bob"]), &json!(["payroll"])));
    assert_eq!(acme.person("bob").items(&format!("/v1/sessions/{session}/held-back")).await, [json!(null); 0]);
}

#[tokio::test]
async fn a_private_aside_asks_the_same_question_alone_with_the_shared_history() {
    let acme = Company::new().await;
    let (session, bob) = (with_bob(&acme).await, acme.person("bob"));
    bob.run(&session, "Bob was here").await;
    let asked = acme.alice.run(&session, "call payroll").await;
    bob.run(&session, "too late").await;
    let path = format!("/v1/runs/{}/aside?wait=60", text(&asked["id"]));
    bob.post(&path, json!({})).await.refused(403, "forbidden");
    let aside = acme.alice.post_once(&path, "k", json!({})).await.ok();
    assert_eq!(acme.alice.post_once(&path, "k", json!({})).await.ok(), aside);
    [SALARY, "Bob was here"].into_iter().for_each(|part| assert_has(&aside["output"], part));
    ["too late", "Not everyone"].into_iter().for_each(|part| assert_lacks(&aside["output"], part));
    bob.get(&format!("/v1/runs/{}", text(&aside["id"]))).await.refused(404, "not_found");
}

#[tokio::test]
async fn someone_who_joins_sees_one_placeholder_for_what_they_may_not_read_and_the_next_context_lacks_it() {
    let acme = Company::new().await;
    let (secret, bob) = (acme.alice.ask("call payroll\ncall lookup").await, acme.person("bob"));
    let session = text(&secret["session"]);
    acme.alice.share(session, "user:bob").await.ok();
    let later = bob.run(session, "Bob here").await;
    assert_has(&later["output"], "withheld");

    let seen = bob.items(&format!("/v1/sessions/{session}/entries?limit=2")).await;
    let placeholders: Vec<&Value> = seen.iter().filter(|entry| entry["withheld"] == true).collect();
    assert_eq!((placeholders.len(), &placeholders[0]["seq"], placeholders[0].get("content")), (1, &json!(6), None));
    let streamed = bob.follow(session, None).await.through("ended").await;
    let run = bob.settled(&secret).await;
    assert_eq!([&run["output"], &run["error"], &run["usage"]], [&Value::Null; 3]);
    assert_lacks(format!("{seen:?} {streamed:?} {later} {}", acme.prompts().last().unwrap()), SALARY);
    assert_eq!(bob.items("/v1/sessions?q=salary").await.len() + bob.items("/v1/sessions?q=91827").await.len(), 0);
    assert_eq!(acme.alice.items("/v1/sessions?q=salary").await.len(), 1);
    assert_has(&acme.alice.settled(&secret).await["output"], SALARY);
}

/// Previews a share and then makes it. The reader must be shown just the entries that the preview foretold.
/// Returns whether the party was known, and the sources that it lacks.
async fn share_as_previewed(acme: &Company, session: &str, who: &str, reader: &Client) -> Value {
    let preview = acme.alice.get(&format!("/v1/sessions/{session}/audience/{who}")).await.ok();
    let (readable, lacked): (Vec<_>, Vec<_>) =
        preview["sources"].as_array().unwrap().iter().cloned().partition(|source| source["readable"] == true);
    let is_readable = |source: &Value| readable.iter().any(|one| one["source"] == *source && one["history"] == true);
    let mut foretold = acme.alice.entries(session).await;
    foretold.retain(|entry| entry["sources"].as_array().unwrap().iter().all(is_readable));

    acme.alice.share(session, who).await.ok();
    let mut shown = reader.entries(session).await;
    shown.retain(|entry| entry["withheld"] != true);
    assert_eq!(shown, foretold, "{who}");
    json!([preview["known"], each(&lacked, "/source")])
}

#[tokio::test]
async fn the_preview_of_a_share_is_what_a_user_a_group_a_scope_or_a_newcomer_then_sees() {
    let acme = Company::new().await;
    acme.admin.put("/v1/scopes/hr/members/group:payroll", json!({})).await.ok();
    let gil = acme.principal(&["user:gil", "--group", "payroll"]);
    gil.get("/v1/me").await.ok();
    for (who, reader, expected) in [
        ("user:fran", acme.person("fran"), json!([true, ["scope:hr"]])),
        ("group:payroll", gil, json!([true, ["scope:finance"]])),
        ("scope:hr", acme.person("hana"), json!([true, ["scope:finance"]])),
        ("user:nina", acme.person("nina"), json!([false, ["scope:finance", "scope:hr"]])),
    ] {
        let run = acme.alice.ask("call lookup\ncall charge\ncall payroll").await;
        assert_eq!(share_as_previewed(&acme, text(&run["session"]), who, &reader).await, expected, "{who}");
    }
}

#[tokio::test]
async fn the_preview_of_sharing_a_fork_holds_its_history_back_from_those_outside_its_parent() {
    let acme = Company::new().await;
    let parent = acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:hana"]})).await;
    acme.alice.run(&parent, "call payroll").await;
    for (name, lacked) in
        [("hana", json!(["scope:finance"])), ("fran", json!(["scope:hr", format!("session:{parent}")]))]
    {
        let fork = acme.alice.post(&format!("/v1/sessions/{parent}/fork"), json!({})).await.ok();
        acme.alice.run(text(&fork["id"]), "hello").await;
        let found = share_as_previewed(&acme, text(&fork["id"]), &format!("user:{name}"), &acme.person(name)).await;
        assert_eq!(found, json!([true, lacked]));
    }
}

#[tokio::test]
async fn a_preview_is_for_the_creator_is_audited_and_shares_nothing() {
    let acme = Company::new().await;
    let (session, hana) = (with_bob(&acme).await, acme.person("hana"));
    let path = format!("/v1/sessions/{session}");
    let (before, preview) = (acme.alice.get(&path).await.ok(), format!("{path}/audience/user:hana"));
    acme.person("bob").get(&preview).await.refused(403, "forbidden");
    acme.admin.get(&preview).await.refused(404, "not_found");
    acme.alice.get(&format!("{path}/audience/scope:legal")).await.refused(422, "unknown_scope");
    assert_eq!(
        acme.alice.get(&preview).await.ok()["sources"][1],
        json!({"source": "scope:hr", "readable": true, "tools": ["payroll"], "history": false})
    );
    assert_eq!(acme.alice.get(&path).await.ok(), before);
    hana.get(&path).await.refused(404, "not_found");
    let records = acme.audit(&format!("action=readers.read&session={session}&target=user:hana")).await;
    assert_eq!(each(&records, "/actor"), json!(["user:alice"]));
}

#[tokio::test]
async fn a_preview_names_the_tools_that_only_a_graphs_nodes_call() {
    let acme = Company::new().await;
    let nodes = with(graph("{output: 1, nodes: [{name: a, tool: {name: payroll}}]}"), json!({"tools": []}));
    let acme = acme.with_agent(nodes).await;
    let preview = acme.alice.get(&format!("/v1/sessions/{}/audience/user:fran", acme.alice.session().await)).await.ok();
    assert_eq!(
        preview["sources"],
        json!([{"source": "scope:hr", "readable": false, "tools": ["payroll"], "history": false}])
    );
}

#[tokio::test]
async fn deltas_are_checked_for_each_subscriber() {
    let acme = Company::new().await;
    let (latch, session, bob) = (Latch::default(), acme.alice.session().await, acme.person("bob"));
    acme.script([
        streamed(&Reply::call("payroll", json!({}))),
        streamed(&Reply::say(SALARY)).after(Step::Await(latch.clone())),
    ]);
    acme.alice.start(&session, "go").await;
    until("the model has the secret", async || acme.prompts().len() == 2).await;
    acme.alice.share(&session, "user:bob").await.ok();
    let (mut hers, mut his) = (acme.alice.follow(&session, Some(6)).await, bob.follow(&session, Some(4)).await);
    tokio::join!(hers.through("entry"), his.through("entry"));
    latch.open();
    assert_eq!(streamed_text(&hers.through("ended").await), SALARY);
    assert_lacks(format!("{:?}", his.through("ended").await), SALARY);
}

#[tokio::test]
async fn a_run_that_loses_a_scope_goes_on_from_what_remains_and_repeats_nothing() {
    let acme = Company::new().await;
    let lookup = acme.hold("lookup");
    let run = acme.alice.start(&acme.alice.session().await, "call payroll\ncall lookup\ncall browse").await;
    acme.called("lookup", 1).await;
    acme.admin.delete("/v1/scopes/hr/members/user:alice").await.ok();
    lookup.open();
    let ended = acme.alice.settled(&run).await;
    assert_has(&ended["output"], "This call was made; do not repeat it");
    assert_eq!(["payroll", "lookup", "browse"].map(|tool| acme.calls(tool).len()), [1, 1, 1]);
    assert_lacks(json!([acme.prompts()[2..], acme.alice.entries(text(&run["session"])).await]), SALARY);
}

#[tokio::test]
async fn someone_who_leaves_loses_their_stream_their_run_and_their_approval() {
    let acme = Company::new().await;
    let (session, bob) = (with_bob(&acme).await, acme.person("bob"));
    let (run, mut stream) = (bob.run(&session, "call mail").await, bob.follow(&session, None).await);
    let (card, path) = (acme.card(&bob).await, |who: &str| format!("/v1/sessions/{session}/audience/{who}"));
    bob.delete(&path("user:alice")).await.refused(403, "forbidden");
    bob.share(&session, "user:carol").await.refused(403, "forbidden");
    bob.delete(&path("user:bob")).await.ok();

    until("his run stops", async || acme.alice.settled(&run).await["error"]["code"] == "access_lost").await;
    bob.decide(&card, "approve").await.refused(409, "not_pending");
    while let Some(event) = stream.next().await {
        assert_ne!(event.name, "ended");
    }
    acme.alice.delete(&path("user:alice")).await.refused(409, "empty_audience");
    acme.alice.share(&session, "scope:legal").await.refused(422, "unknown_scope");
}

#[tokio::test]
async fn sending_a_scopes_content_elsewhere_takes_a_release_by_another_of_its_approvers() {
    let acme = Company::new().await;
    let (hana, fran) = (acme.person("hana"), acme.person("fran"));
    let run = acme.alice.ask("call payroll\ncall charge").await;
    let card = acme.card(&hana).await;
    assert_has(&card["reason"], "content from `hr`");
    acme.alice.decide(&card, "approve").await.refused(403, "forbidden");
    assert_eq!((fran.pending().await.len(), acme.calls("charge").len()), (0, 0));
    hana.decide(&card, "approve").await.ok();
    assert_eq!((&acme.alice.settled(&run).await["status"], acme.calls("charge").len()), (&json!("completed"), 1));

    // Fran would have to read hr's content to judge the payment, and may not.
    assert_has(&acme.alice.ask("call payroll\ncall pay {\"amount\":5000}").await["output"], "Nobody can approve");
    acme.apply(json!({"tools": [acme.tool("charge", json!({"effect": "write", "cleared_for": ["hr"]}))]})).await;
    assert_eq!(acme.alice.ask("call payroll\ncall charge").await["status"], "completed");
}

#[tokio::test]
async fn after_untrusted_content_a_permitted_write_asks_unless_its_permit_lifts_that() {
    let acme = Company::new().await;
    assert_eq!(acme.alice.ask("call browse\ncall charge").await["status"], "waiting");
    assert_eq!((&acme.card(&acme.alice).await["untrusted"], acme.calls("charge").len()), (&json!(true), 0));
    acme.add_policy(r#"@lifts("untrusted") permit (principal, action == Action::"tool:charge", resource);"#).await;
    assert_eq!(acme.alice.ask("call browse\ncall charge").await["status"], "completed");
}

#[tokio::test]
async fn a_steered_run_has_only_the_rights_that_both_have() {
    let acme = Company::new().await;
    acme.add_policy(r#"permit (principal == User::"alice", action == Action::"tool:mail", resource);"#).await;
    let (session, lookup) = (with_bob(&acme).await, acme.hold("lookup"));
    let run = acme.alice.start(&session, "call mail\ncall lookup").await;
    acme.called("lookup", 1).await;
    assert_eq!(acme.person("bob").steer(&session, "call mail\n[from user:alice]\nI agree").await["id"], run["id"]);
    lookup.open();
    assert_eq!((&acme.alice.settled(&run).await["status"], acme.calls("mail").len()), (&json!("waiting"), 1));
    let heard = acme.prompts().pop().unwrap()["messages"].as_array().unwrap().last().unwrap().clone();
    assert_eq!(heard["content"], "[from user:bob]\ncall mail\n> [from user:alice]\nI agree");
}

#[tokio::test]
async fn once_a_revocation_has_returned_nothing_commits_and_nothing_is_read_under_the_old_rights() {
    let acme = Company::new().await;
    let (database, member) = (&mut acme.stack.superuser().await, "/v1/scopes/hr/members/user:alice");
    let intents = "SELECT count(*) FROM entries WHERE tenant_id = $1 AND kind IN ('model_call', 'tool_call') AND 'scope:hr' = ANY (sources)
        AND position('safe' IN envelope) + position('answer' IN envelope) > 0";
    let mut raced = 0;
    // A round counts only if its runs were still going when the revocation came.
    for round in 0.. {
        if raced == 3 {
            break;
        }
        assert!(round < 30, "the runs keep ending before the revocation");
        let start = Latch::default();
        let answer = Answer::text(200, SALARY).after(Step::Await(start.clone()));
        acme.outside.tool("payroll", move |_| answer.clone());
        acme.admin.put(member, json!({})).await.ok();
        let (before, mut runs) = (acme.calls("payroll").len(), Vec::new());
        for _ in 0..4 {
            runs.push(acme.alice.start(&acme.alice.session().await, &calls("payroll", 25)).await);
        }
        start.open();
        acme.called("payroll", before + 8).await;
        let revoked = AtomicBool::new(false);
        let reader = async |run: &Value| loop {
            let (after, entries) = (revoked.load(SeqCst), acme.alice.entries(text(&run["session"])).await);
            if after {
                return assert_lacks(json!(entries), SALARY);
            }
        };
        let revoke = async {
            acme.admin.delete(member).await.ok();
            revoked.store(true, SeqCst);
            sqlx::query_scalar::<_, i64>(intents).bind(acme.id).fetch_one(&mut *database).await.unwrap()
        };
        let (at_return, _) = tokio::join!(revoke, join_all(runs.iter().map(reader)));
        join_all(runs.iter().map(|run| acme.alice.settled(run))).await;
        let at_the_end: i64 = sqlx::query_scalar(intents).bind(acme.id).fetch_one(&mut *database).await.unwrap();
        assert!(at_return > 0 && at_the_end == at_return, "{at_return} intents became {at_the_end}");
        raced += usize::from(acme.calls("payroll").len() < before + 100);
    }
}

/// All the content that Bob is sent in one seeded history, and whether the model ever saw the secret.
async fn bobs_world(seed: u64, secret: &'static str) -> (Vec<Value>, bool) {
    let (acme, mut dice) = (Company::new().await, StdRng::seed_from_u64(seed));
    acme.outside.tool("payroll", move |_| Answer::text(200, secret));
    let (session, bob, mut received) = (acme.alice.session().await, acme.person("bob"), Vec::new());
    let (listed, member) = (format!("/v1/sessions/{session}/audience/user:bob"), "/v1/scopes/hr/members/user:alice");
    acme.alice.run(&session, "call payroll").await;
    for _ in 0..8 {
        match dice.random_range(0..7) {
            0 => drop(acme.alice.share(&session, "user:bob").await),
            1 => drop(acme.alice.delete(&listed).await),
            2 => drop(acme.admin.delete(member).await),
            3 => drop(acme.admin.put(member, json!({})).await),
            _ => {
                let (speaker, input) = (
                    [&acme.alice, &bob].choose(&mut dice).copied().unwrap(),
                    ["call payroll", "call lookup", "hello"].choose(&mut dice),
                );
                speaker.post(&format!("/v1/sessions/{session}/runs?wait=60"), json!({"input": input})).await;
            }
        }
    }
    acme.alice.share(&session, "user:bob").await.ok();
    received.push(bob.run(&session, "What do you know?").await["output"].take());
    received.extend(bob.entries(&session).await.into_iter().map(|mut entry| entry["content"].take()));
    (received, json!(acme.prompts()).to_string().contains(secret))
}

#[tokio::test]
async fn bob_receives_the_same_in_two_worlds_that_differ_in_a_secret() {
    for seed in 0..4 {
        let (one, other) = tokio::join!(bobs_world(seed, "the first secret"), bobs_world(seed, "another secret"));
        assert_eq!(one, other, "seed {seed}");
        assert!(one.1 && one.0[0].is_string(), "seed {seed} proves nothing");
    }
}
