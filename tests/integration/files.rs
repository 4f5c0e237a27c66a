//! Files go in as attachments, and come out as labelled artifacts.

use std::{fs, path::Path, process::Command};

use remit_domain::limits;
use reqwest::Method;

use crate::{harness::*, workspace::SHORT_LEASE};

pub async fn upload(client: &Client, name: &str, body: &[u8]) -> Value {
    client.post_raw(&format!("/v1/files?name={name}"), body).await.ok()["id"].take()
}

#[tokio::test]
async fn the_expense_example_returns_its_report_through_a_worker_kill() {
    let (stack, port, out) = (Stack::private(1, SHORT_LEASE), free_port().to_string(), tempfile::tempdir().unwrap());
    let (acme, mut example) = (Company::on(&stack).await, Command::new(&*REMIT));
    example.args(["example", "--port", &port]);
    let example = Process::of(example);
    until("the example serves", async || example.log().contains("scripted model")).await;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/expenses");
    let manifest = fs::read_to_string(folder.join("manifest.yaml")).unwrap().replace("9000", &port);
    assert_eq!(remit(&acme.admin, &["apply", "-"], &manifest).await.0, 0);
    // The hook only holds the run between the script and the sharing, so that the kill comes there.
    acme.apply(json!({"hooks": [acme.hook("pause", json!({"on": ["before_tool"], "tools": ["share_file"]})).await]}))
        .await;
    let _held = acme.hold("pause");

    let mut run = command(&acme.alice, &["run", "expenses", "Fill my expense report.", "--save"]);
    run.arg(out.path());
    for file in ["template.csv", "train.txt", "hotel.txt"] {
        run.arg("--file").arg(folder.join(file));
    }
    let run = run.spawn().unwrap();
    acme.called("pause", 1).await;
    acme.outside.tool("pause", |_| Answer::json(200, &json!({"decision": "allow"})));
    stack.bounce("worker", Signal::KILL).await;
    let (code, answer, notes) = finish(run).await;
    assert_eq!((code, answer.trim()), (0, "[scripted model] 2 receipts come to 223.50."), "{notes}");
    let report = "Date,Merchant,Purpose,Amount\r\n2026-11-03,Northern Rail,Train to the customer,84.50\r\n\
                  2026-11-04,Harbour Hotel,\"One night, with breakfast\",139.00\r\n,,Total,223.50\r\n";
    assert_eq!(fs::read_to_string(out.path().join("report.csv")).unwrap(), report);
}

#[tokio::test]
async fn an_artifact_is_read_by_those_who_may_read_its_label_until_it_is_erased() {
    let acme = Company::new().await.with_sandbox().await;
    let (alice, bob, bytes) = (&acme.alice, acme.person("bob"), b"\0\xff<b>secret-4471");
    let (share, file) = (
        ("share_file", json!({"path": "attachments/ü \"x\".html"})),
        upload(alice, "%C3%BC%20%22x%22.html", bytes).await,
    );
    assert_eq!(bob.get(&format!("/v1/files/{}", text(&file))).await.status, 404);
    let task = json!({"agent": "clerk", "input": script(&[share.clone(), ("payroll", json!({})), share]), "attachments": [file]});
    bob.post("/v1/runs", task.clone()).await.refused(422, "invalid_body");
    let run = alice.post("/v1/runs?wait=60", task.clone()).await.ok();
    assert_has(alice.post("/v1/runs", task).await.refused(422, "invalid_body"), "waits to be attached");
    let [open, of_hr] = [0, 1].map(|place| format!("/v1/files/{}", text(&run["artifacts"][place]["id"])));

    let response = alice.request(Method::GET, &of_hr).send().await.unwrap();
    assert_eq!(response.headers()["content-disposition"], "attachment; filename*=UTF-8''%C3%BC%20%22x%22.html");
    assert_eq!(response.bytes().await.unwrap(), bytes[..]);
    assert_eq!(bob.get(&open).await.status, 404);
    alice.share(text(&run["session"]), "user:bob").await.ok();
    assert_eq!([bob.get(&open).await.status, bob.get(&of_hr).await.status], [200, 404]);
    let listed = bob.items(&format!("/v1/sessions/{}/files?limit=1", text(&run["session"]))).await;
    assert_eq!(each(&listed, "/role"), json!(["attachment", "artifact"]));

    acme.admin.post("/v1/erasures", json!({"source": "scope:hr"})).await.ok();
    assert_eq!([alice.get(&open).await.status, alice.get(&of_hr).await.status], [200, 404]);
    upload(alice, "loose", bytes).await;
    acme.admin.post("/v1/erasures", json!({"source": "user:alice"})).await.ok();
    acme.assert_not_stored("secret-4471").await;
}

#[tokio::test]
async fn a_guest_and_a_graph_whose_nodes_alone_use_the_workspace_get_their_attachments() {
    let node =
        |does| graph(&format!("{{state: {{t: {{}}}}, output: t, nodes: [{{name: a, {does}, writes: {{t: text}}}}]}}"));
    let acme = Company::new().await;
    let attach = async |engine| {
        acme.apply(json!({"agents": [acme.agent(engine)]})).await;
        let file = upload(&acme.alice, "a.txt", b"kiwi").await;
        let task = json!({"agent": "clerk", "input": "!sh cat attachments/a.txt; exit\n", "attachments": [file]});
        acme.alice.post("/v1/runs?wait=60", task).await
    };
    for engine in [
        guest("acp"),
        guest("command"),
        node("script: cat attachments/a.txt"),
        node(r#"tool: {name: read, args: {path: "'attachments/a.txt'"}}"#),
    ] {
        let run = attach(engine).await.ok();
        assert!(run["output"].as_str().is_some_and(|output| output.contains("kiwi")), "{run}");
    }
    assert_has(attach(node("tool: {name: lookup}")).await.refused(422, "invalid_body"), "no tool that works on files");
}

#[tokio::test]
async fn uploads_are_bounded_and_need_an_agent_with_a_workspace() {
    let acme = Company::new().await;
    let alice = &acme.alice;
    for name in ["..", "a%2Fb", "a%0Ab"] {
        assert_has(alice.post_raw(&format!("/v1/files?name={name}"), "x").await.body, "no folder");
    }
    let too_large =
        alice.request(Method::POST, "/v1/files?name=a").header("content-length", limits::FILE_BYTES + 1).body("");
    assert_eq!(Response::of(too_large).await.status, 413);
    let task = json!({"agent": "clerk", "input": "go", "attachments": [upload(alice, "a", &vec![0; limits::BODY_BYTES + 1]).await]});
    assert_has(alice.post("/v1/runs", task.clone()).await.body, "no tool that works on files");
    for _ in 1..limits::LOOSE_FILES {
        upload(alice, "a", b"").await;
    }
    alice.post_raw("/v1/files?name=a", "").await.refused(409, "too_many_files");

    let age = "UPDATE files SET created_at = now() - make_interval(hours => $2) WHERE tenant_id = $1";
    sqlx::query(age)
        .bind(acme.id)
        .bind(limits::UPLOAD_HOURS as i32)
        .execute(&mut acme.stack.superuser().await)
        .await
        .unwrap();
    let acme = acme.with_sandbox().await;
    assert_has(acme.alice.post("/v1/runs", task).await.body, "waits to be attached");
    upload(&acme.alice, "a", b"").await;
}
