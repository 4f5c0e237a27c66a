//! `examples/travel`, with the commands of its README.

use std::{fs, path::Path, process::Command};

use crate::{harness::*, schedules::make_due, workspace::SHORT_LEASE};

async fn say(client: &Client, arguments: &[&str]) -> String {
    let (code, output, error) = remit(client, arguments, "").await;
    assert_eq!(code, 0, "{arguments:?}: {error}");
    output + &error
}

async fn answers(alice: &Client, session: &str, count: usize) -> Vec<Value> {
    eventually("the runs end", async || {
        let ends = alice.entries(session).await.into_iter().filter(|entry| entry["kind"] == "run_ended");
        Some(Vec::from_iter(ends.map(|end| end["content"]["output"].clone()))).filter(|ends| ends.len() >= count)
    })
    .await
}

#[tokio::test]
async fn the_travel_assistant_books_remembers_watches_and_files() {
    let (stack, port, out) = (Stack::private(2, SHORT_LEASE), free_port().to_string(), tempfile::tempdir().unwrap());
    let (acme, mut example) = (Company::on(&stack).await, Command::new(&*REMIT));
    example.args(["example", "--port", &port]);
    let (example, alice) = (Process::of(example), &acme.alice);
    until("the example serves", async || example.log().contains("scripted model")).await;
    let file =
        |name: &str| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name).display().to_string();
    let manifest = fs::read_to_string(file("travel/manifest.yaml")).unwrap().replace("9000", &port);
    assert_eq!(remit(&acme.admin, &["apply", "-"], &manifest).await.0, 0);
    say(&acme.admin, &["skills", "save", &file("travel/expense-report"), "--scope", "org"]).await;
    let secret = out.path().join("secret").display().to_string();
    fs::write(&secret, "the-airlines-own-long-secret\r\n").unwrap();
    say(&acme.admin, &["event-sources", "set", "airline", "--secret-file", &secret]).await;

    let found = say(alice, &["run", "travel", "Find flights to Oslo."]).await;
    assert_has(&found, "allow    search_flights");
    assert_has(found, "RM204");
    say(alice, &["run", "travel", "I prefer an aisle seat."]).await;
    let approved = async |arguments: &[&str]| {
        let run = start(alice, arguments);
        let card = acme.card(alice).await;
        alice.decide(&card, "approve").await.ok();
        let (code, answer, notes) = finish(run).await;
        assert_eq!(code, 0, "{notes}");
        (card, answer)
    };
    let (card, _) = approved(&["run", "travel", "Book RM204."]).await;
    assert_eq!(card["args"], json!({"flight": "RM204", "price": 180, "seat": "aisle"}));
    let terms = json!({"agent": "travel", "tool": "book_flight", "when": "context.args.price < 300", "expires": in_seconds(3600)});
    alice.post("/v1/grants", terms).await.ok();
    assert_has(
        say(alice, &["run", "travel", "Book RM204."]).await,
        r#"{"booked":{"flight":"RM204","price":180,"seat":"aisle"}}"#,
    );
    assert_eq!(approved(&["run", "travel", "Book RM210."]).await.0["args"]["price"], 640);
    let bob = acme.person("bob");
    bob.run(&bob.session_of(json!({"agent": "travel"})).await, "Book RM204.").await;
    assert_eq!(acme.card(&bob).await["args"]["seat"], "any");

    acme.outside.tool("phone", |_| Answer::text(204, ""));
    let phone = format!("{}/tools/phone", acme.outside.url());
    say(alice, &["webhooks", "create", &phone, "--event", "notification.sent"]).await;
    let session = alice.session_of(json!({"agent": "travel"})).await;
    alice.run(&session, "Watch RM204.").await;
    // From here on, only this test says when a quarter of an hour has passed.
    stack.tamper(r#"UPDATE schedules SET trigger = replace(trigger, '*/15 * * * *', '0 0 29 2 *'), next_at = next_at + interval '1 year'"#).await;
    let before = answers(alice, &session, 1).await.len();
    let tick = async |runs: usize| {
        make_due(&acme).await;
        answers(alice, &session, before + runs).await.pop().unwrap()
    };
    let event = ["event-sources", "send", &acme.name, "airline", r#"{"topic":"RM204"}"#, "--secret-file", &secret];
    assert_has(tick(1).await, "on time");
    Client::new(&format!("http://127.0.0.1:{port}"), "").post("/delay", json!({"minutes": 40})).await.ok();
    say(alice, &event).await;
    assert_has(answers(alice, &session, before + 2).await.pop().unwrap(), "It is sent.");
    let webhook = alice.items("/v1/webhooks").await.remove(0);
    let deliveries = async || alice.items(&format!("/v1/webhooks/{}/deliveries", text(&webhook["id"]))).await;
    until("the news is delivered", async || each(&deliveries().await, "/status") == json!(["delivered"])).await;
    stack.bounce("worker", Signal::KILL).await;
    stack.bounce("api", Signal::KILL).await;
    assert_has(tick(3).await, "it was dropped");
    say(alice, &event).await;
    assert_has(answers(alice, &session, before + 4).await.pop().unwrap(), "it was dropped");
    assert_eq!((acme.calls("phone").len(), deliveries().await.len()), (1, 1));
    assert_has(acme.arguments("phone"), "RM204 is 40 minutes late.");

    let (train, hotel, folder) =
        (file("expenses/train.txt"), file("expenses/hotel.txt"), out.path().display().to_string());
    let (card, answer) =
        approved(&["run", "travel", "File my expenses.", "--file", &train, "--file", &hotel, "--save", &folder]).await;
    assert_eq!((text(&card["tool"]), answer.trim()), ("file_expenses", r#"[scripted model] {"filed":"223.50"}"#));
    let report = "Date,Merchant,Amount\r\n2026-11-03,Northern Rail,84.50\r\n2026-11-04,Harbour Hotel,139.00\r\n";
    assert_eq!(fs::read_to_string(out.path().join("report.csv")).unwrap(), report);
    assert_eq!(acme.check_log().await.0, 0);
}
