//! `examples/graphs`, with the commands of its README.

use std::{fs, path::Path, process::Command};

use crate::harness::*;

fn file(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(format!("{name}.yaml")).display().to_string()
}

async fn with_example(names: &[&str]) -> (Company, Process) {
    let (acme, port, mut example) = (Company::new().await, free_port().to_string(), Command::new(&*REMIT));
    example.args(["example", "--port", &port]);
    let example = Process::of(example);
    until("the example serves", async || example.log().contains("scripted model")).await;
    for name in names {
        let (code, _, error) = remit(
            &acme.admin,
            &["apply", "-"],
            &fs::read_to_string(file(name)).unwrap().replace(":9000", &format!(":{port}")),
        )
        .await;
        assert_eq!(code, 0, "{error}");
    }
    (acme, example)
}

/// With Fran's decision, if it needs one. Returns the run and its output.
async fn run(acme: &Company, agent: &str, input: &str, decision: Option<&str>) -> (Value, Value) {
    let mut run = acme.alice.run(&acme.alice.session_of(json!({"agent": agent})).await, input).await;
    if let Some(decision) = decision {
        assert_eq!(run["status"], "waiting", "{run}");
        acme.person("fran").decide(&acme.card(&acme.person("fran")).await, decision).await.ok();
        run = eventually("it ends", async || {
            Some(acme.alice.settled(&run).await).filter(|run| run["status"] != "waiting")
        })
        .await;
    }
    assert_eq!(run["status"], "completed", "{run}");
    let output = text(&run["output"]).parse().unwrap();
    (run, output)
}

#[tokio::test]
async fn claims_are_paid_declined_or_reviewed() {
    let (acme, _example) = with_example(&["graphs/claims"]).await;
    let claim = |amount, story| json!({"policy": "P-100", "amount": amount, "story": story}).to_string();
    let outcome = |outcome, peril, paid| json!({"outcome": outcome, "peril": peril, "paid": paid});
    assert_eq!(run(&acme, "claims", &claim(400, "It was stolen."), None).await.1, outcome("declined", "theft", 0));
    assert_eq!(run(&acme, "claims", &claim(5000, "A fire."), Some("deny")).await.1, outcome("declined", "fire", 0));
    let (reviewed, output) = run(&acme, "claims", &claim(5000, "A fire."), Some("approve")).await;
    assert_eq!(output, outcome("paid", "fire", 4750));

    let (_, output, story) = remit(&acme.alice, &["run", "claims", &claim(900, "A pipe burst.")], "").await;
    assert_eq!(output.parse::<Value>().unwrap(), outcome("paid", "water", 650));
    assert_has(story, "step     cover, classify, fraud");
    let (_, picture, _) =
        remit(&acme.alice, &["graph", "draw", &file("graphs/claims"), "--run", text(&reviewed["id"])], "").await;
    assert_has(picture, "class n0,n1,n2,n3,n4,n5,n6 ran");
    assert_eq!(
        remit(&acme.alice, &["eval", &file("graphs/claims.tasks"), "-k", "1", "--at-least", "1"], "").await.0,
        0
    );
    let unfit = acme.alice.run(text(&reviewed["session"]), "Pay me.").await;
    assert_has(&unfit["error"]["message"], "`claim` does not fit its schema");
}

#[tokio::test]
async fn kyc_screens_each_owner_and_asks_for_a_passport_twice_at_most() {
    let (acme, _example) = with_example(&["graphs/kyc"]).await;
    let form = |owners: &[&str], passport| {
        json!({"company": "Northwind Paper", "owners": owners, "passport": passport}).to_string()
    };
    assert_eq!(
        run(&acme, "kyc", &form(&["Owner A", "Owner B"], "X1"), None).await.1,
        json!({"account": "ACC-7001", "flags": []})
    );
    let flagged = run(&acme, "kyc", &form(&["Owner C", "Owner A", "Owner D"], "X1"), Some("deny")).await.1;
    assert_eq!(flagged, json!({"account": null, "flags": ["Owner C is in the news", "Owner D is sanctioned"]}));

    let run = acme.alice.run(&acme.alice.session_of(json!({"agent": "kyc"})).await, &form(&["Owner A"], "1")).await;
    for _ in 0..2 {
        let question =
            eventually("it asks", async || acme.alice.items("/v1/questions?status=pending").await.pop()).await;
        acme.alice.post(&format!("/v1/questions/{}/answer", text(&question["id"])), json!({"answer": "2"})).await.ok();
    }
    until("it gives up", async || acme.alice.settled(&run).await["output"] == r#"{"account":null,"flags":[]}"#).await;
}

#[tokio::test]
async fn reconciliation_adjusts_each_break_and_remembers() {
    let (acme, _example) = with_example(&["graphs/reconciliation"]).await;
    assert_eq!(
        run(&acme, "reconciliation", "2027-03-01", None).await.1,
        json!({"breaks": 1, "posted": 1, "causes": {"T2": "fee"}})
    );
    let (second, output) = run(&acme, "reconciliation", "2027-03-02", Some("approve")).await;
    assert_eq!(output, json!({"breaks": 2, "posted": 2, "causes": {"T2": "fee", "T3": "missing"}}));
    assert_has(json!(acme.alice.entries_of(&second, "call").await), "Breaks adjusted on 2027-03-01: 1");
}

#[tokio::test]
async fn the_loop_answers_once_and_the_manual_has_each_picture_as_it_is_drawn() {
    let (acme, _example) = with_example(&["acme/manifest", "graphs/react"]).await;
    let (code, answer, _) = remit(&acme.alice, &["run", "looper", "Pay INV-1041."], "").await;
    assert_eq!((code, answer.matches("I did pay it").count()), (0, 1), "{answer}");
    for name in ["claims", "kyc", "reconciliation", "react"] {
        let (_, picture, error) = remit(&acme.alice, &["graph", "draw", &file(&format!("graphs/{name}"))], "").await;
        assert!(
            include_str!("../../docs/graphs.md").contains(&format!("```mermaid\n{picture}```")),
            "{name}: {error}{picture}"
        );
    }
}
