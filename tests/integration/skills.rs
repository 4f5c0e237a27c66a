//! Skills: saving them as people have them, who gets them, and promotion.

use std::fs;

use remit_domain::limits;

use crate::{harness::*, limits::multiply};

pub fn skill(name: &str, scope: &str, body: &str) -> Value {
    json!({"scope": scope, "files": [{"path": "SKILL.md", "text": format!("---\nname: {name}\ndescription: About {name}.\n---\n{body}")}]})
}

async fn skilled() -> Company {
    Company::new().await.with_agent(json!({"tools": ["load_skill"]})).await
}

async fn loaded(client: &Client, session: Value) -> Value {
    let session = client.session_of(with(json!({"agent": "clerk"}), session)).await;
    client.results(&session, &[("load_skill", json!({"name": "triage"}))]).await.remove(0)["text"].take()
}

#[tokio::test]
async fn j1_a_folder_loads_as_people_save_it_and_a_refusal_names_the_file_and_the_cause() {
    let (acme, folder) = (skilled().await, tempfile::tempdir().unwrap());
    let plain = "\u{feff}---\nname: triage\ndescription: Sorts tickets.\n---\nFirst.\n---\nSecond.\n";
    let save = async |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        let saved = remit(&acme.alice, &["skills", "save", &folder.path().display().to_string()], "").await;
        fs::remove_file(folder.path().join(name)).map(|()| saved).unwrap()
    };
    fs::create_dir(folder.path().join(".git")).unwrap();
    fs::write(folder.path().join(".git/pack"), vec![0; 2 << 20]).unwrap();
    let utf16 = Vec::from_iter(plain.encode_utf16().flat_map(u16::to_le_bytes));
    for (name, bytes) in
        [("SKILL.md", plain.as_bytes()), ("skill.md", plain.replace('\n', "\r\n").as_bytes()), ("SKILL.md", &utf16)]
    {
        let (code, _, error) = save(name, bytes).await;
        assert_eq!(code, 0, "{error}");
        assert_eq!(loaded(&acme.alice, json!({})).await, "First.\n---\nSecond.");
    }
    for (name, bytes, cause) in [
        ("SKILL.md", "# Triage", "front matter"),
        ("SKILL.md", "---\nname: a\n---\n", "`description`"),
        ("README.md", "", "no such file"),
    ] {
        let (code, _, error) = save(name, bytes.as_bytes()).await;
        assert_eq!((code, error.contains("SKILL.md"), error.contains(cause)), (1, true, true), "{error}");
    }
    std::os::unix::fs::symlink(folder.path().join(".git/pack"), folder.path().join("link")).unwrap();
    assert_has(save("SKILL.md", plain.as_bytes()).await.2, "`link` is a link");
    let outward = json!({"files": [{"path": "../x", "text": ""}]});
    assert_has(acme.alice.post("/v1/skills", outward).await.refused(422, "invalid_skill"), "../x");
}

#[tokio::test]
async fn only_its_name_and_description_are_in_the_prompt_and_its_script_runs_in_the_sandbox() {
    let acme = Company::new().await.with_sandbox().await.with_agent(json!({"tools": ["load_skill", "shell"]})).await;
    let mut body = skill("triage", "org", "Run sort.sh.");
    body["files"]
        .as_array_mut()
        .unwrap()
        .push(json!({"path": "sort.sh", "text": "\u{feff}#!/bin/sh\r\necho sorted in $PWD\r\n"}));
    acme.admin.post("/v1/skills", body).await.ok();
    let calls = [
        ("load_skill", json!({"name": "Triage"})),
        sh("sh skills/triage/sort.sh"),
        ("load_skill", json!({"name": "triage", "file": "sort.sh"})),
    ];
    let results = acme.alice.results(&acme.alice.session().await, &calls).await;
    assert_has(&acme.prompts()[0], "- triage: About triage.");
    assert_lacks(&acme.prompts()[0], "Run sort.sh.");
    assert_has(&results[1]["text"], "sorted in /workspace");
    assert_has(&results[2]["text"], "echo sorted");
}

#[tokio::test]
async fn the_built_in_table_skill_sums_an_attached_table() {
    let acme =
        Company::new().await.with_sandbox().await.with_agent(json!({"tools": ["load_skill", "shell", "write"]})).await;
    let calls = [
        ("load_skill", json!({"name": "table-report"})),
        ("write", json!({"path": "t.csv", "text": "\u{feff}team,cost\r\na,1200\r\nb,34\r\n"})),
        sh("python3 skills/table-report/scripts/summarize.py t.csv"),
    ];
    assert_has(&acme.alice.results(&acme.alice.session().await, &calls).await[2]["text"], "1234");
}

#[tokio::test]
async fn the_nearest_skill_that_the_whole_audience_may_read_is_the_one() {
    let acme = skilled().await;
    let alice = &acme.alice;
    for scope in ["org", "hr"] {
        acme.admin.post("/v1/skills", skill("triage", scope, scope)).await.ok();
    }
    assert_eq!(loaded(alice, json!({"scope": "hr"})).await, "hr");
    assert_eq!(loaded(alice, json!({"scope": "hr", "audience": ["user:bob"]})).await, "org");
    alice.post("/v1/skills", skill("triage", "personal", "mine")).await.ok();
    assert_eq!(loaded(alice, json!({"scope": "hr"})).await, "mine");
    assert_eq!(loaded(alice, json!({"audience": ["user:hana"]})).await, "org");

    acme.person("bob").get("/v1/skills/hr/triage").await.refused(404, "not_found");
    acme.admin.get("/v1/skills/personal:alice/triage").await.refused(404, "not_found");
    acme.admin.get("/v1/skills/hr/triage").await.refused(403, "forbidden");
    assert_eq!(each(&acme.admin.items("/v1/skills?scope=hr").await, "/description"), json!([null]));
}

#[tokio::test]
async fn a_promotion_counts_once_the_wider_scopes_admin_accepts_it_and_a_version_can_be_restored() {
    let acme = skilled().await;
    let (alice, fran, sam) = (&acme.alice, acme.person("fran"), acme.appoint("sam", "finance", "admin").await);
    for (body, version) in [("one", 1), ("one", 1), ("two", 2)] {
        assert_eq!(alice.post("/v1/skills", skill("triage", "personal", body)).await.ok()["version"], version);
    }
    let offer = alice.post("/v1/skills/personal/triage/promote", json!({"to": "finance"})).await.ok();
    assert_eq!(offer["status"], "proposed");
    let (in_finance, current) = (json!({"scope": "finance"}), "/v1/skills/finance/triage/current");
    assert_has(loaded(&fran, in_finance.clone()).await, "no such skill");
    fran.get("/v1/skills/finance/triage?version=1").await.refused(404, "not_found");
    alice.put(current, json!({"version": 1})).await.refused(403, "forbidden");
    acme.admin.get("/v1/skills/finance/triage?version=1").await.refused(403, "forbidden");
    acme.admin.put("/v1/scopes/finance/members/user:sam", json!({"roles": ["admin", "viewer"]})).await.ok();
    assert_has(sam.get("/v1/skills/finance/triage?version=1").await.ok(), "two");
    sam.put(current, json!({"version": 1})).await.ok();
    assert_eq!(loaded(&fran, in_finance.clone()).await, "two");

    sam.post("/v1/skills", skill("triage", "finance", "three")).await.ok();
    sam.put(current, json!({"version": 1})).await.ok();
    assert_eq!(each(&fran.items("/v1/skills/finance/triage/versions").await, "/status"), json!(["past", "current"]));
    alice.post("/v1/skills/finance/triage/promote", json!({"to": "org"})).await.refused(403, "forbidden");
    assert_eq!(fran.post("/v1/skills/finance/triage/promote", json!({"to": "org"})).await.ok()["status"], "proposed");
    fran.delete("/v1/skills/org/triage?version=1").await.ok();
    fran.delete("/v1/skills/finance/triage").await.refused(403, "forbidden");
    sam.delete("/v1/skills/finance/triage").await.ok();
    assert_has(loaded(&fran, in_finance).await, "no such skill");
}

#[tokio::test]
async fn a_full_scope_takes_a_new_version_and_no_new_skill() {
    let acme = skilled().await;
    acme.alice.post("/v1/skills", skill("triage", "personal", "")).await.ok();
    multiply(&acme, "skills", limits::SKILLS - 1, "'name', 's' || n").await;
    acme.alice.post("/v1/skills", skill("more", "personal", "")).await.refused(409, "too_many_skills");
    acme.alice.post("/v1/skills", skill("triage", "personal", "new")).await.ok();
}
