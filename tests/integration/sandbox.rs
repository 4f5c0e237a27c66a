//! The sandbox's walls and limits, through a worker. The sandbox crate's own tests go further into each.

use remit_domain::limits;

use crate::harness::*;

#[tokio::test]
async fn the_hosts_files_settings_and_servers_are_out_of_reach() {
    let acme = Company::new().await.with_sandbox().await;
    let (settings, url) = (acme.stack.dir.join("worker.env"), acme.outside.url());
    let calls = [
        sh(&format!("cat {}", settings.display())),
        sh("touch /usr/bin/x"),
        ("shell", json!({"command": format!("curl -sS --noproxy '*' {url}/tools/lookup"), "network": true})),
        ("read", json!({"path": "../etc/passwd"})),
        sh("ln -s /etc out; env; cat /proc/*/environ; true"),
        ("read", json!({"path": "out/passwd"})),
        ("write", json!({"path": "/tmp/x", "text": ""})),
    ];
    let results = acme.alice.results(&acme.alice.session().await, &calls).await;
    assert_eq!(each(&results, "/outcome"), json!(["error", "error", "error", "error", "ok", "error", "error"]));
    assert_has(&results[4]["text"], "PATH=");
    assert_lacks(json!(results), "REMIT_");
    assert_eq!(acme.calls("lookup").len(), 0);
}

#[tokio::test]
async fn each_limit_ends_in_an_error_that_names_it_and_the_workspace_goes_on() {
    let settings =
        [("REMIT_SANDBOX_MEMORY_MB", "128"), ("REMIT_SANDBOX_DISK_MB", "8"), ("REMIT_SANDBOX_PROCESSES", "24")];
    let acme = Company::on(&Stack::private(1, &settings)).await.with_sandbox().await;
    let (alice, session) = (&acme.alice, acme.alice.session().await);
    alice.results(&session, &[sh("echo kept > kept")]).await;
    let many = format!("mkdir many; cd many; seq {} | xargs touch", limits::WORKSPACE_FILES + 500);
    for (call, named) in [
        (("shell", json!({"command": "sleep 60", "timeout_seconds": 1})), "limit of 1 s"),
        (("shell", json!({"command": "true", "timeout_seconds": limits::COMMAND_SECONDS + 1})), "maximum"),
        (sh("python3 -c 'x = bytearray(400 << 20)'"), "128 MiB"),
        (sh("for n in $(seq 60); do sleep 20 & done; wait"), "24 processes"),
        (sh("head -c 20M /dev/zero > full; code=$?; rm full; exit $code"), "8 MiB"),
        (sh(&many), "files"),
        (sh(&format!("yes | head -c {}", 2 * limits::OUTPUT_BYTES)), "output"),
    ] {
        let results = alice.results(&session, &[call, sh("ls; cat kept")]).await;
        assert_ne!(results[0]["outcome"], "ok", "{named}");
        assert_has(&results[0]["text"], named);
        assert_eq!(results[1]["text"], "kept\nkept\n", "{named}");
    }
}

#[tokio::test]
async fn where_bubblewrap_is_missing_nothing_runs() {
    let stack = Stack::private(0, &[]);
    let (_worker, folder) = (stack.spawn("worker", &[("PATH", "/nonexistent")]), tempfile::tempdir().unwrap());
    let acme = Company::on(&stack).await.with_sandbox().await;
    let result = acme.alice.result("shell", json!({"command": format!("touch {}/ran", folder.path().display())})).await;
    assert_has(&result["text"], "The sandbox cannot start");
    assert!(!folder.path().join("ran").exists());
}

#[tokio::test]
async fn a_worker_with_no_sandboxes_leaves_their_sessions_to_another() {
    let stack = Stack::private(1, &[("REMIT_SANDBOXES", "0")]);
    let acme = Company::on(&stack).await.with_sandbox().await;
    acme.apply(json!({"agents": [{"name": "plain"}]})).await;
    let run = acme.alice.start(&acme.alice.session().await, &script(&[sh("echo here")])).await;
    let (database, left) =
        (&mut stack.superuser().await, "SELECT bool_or(needs_sandbox AND worker IS NULL) FROM journals");
    until("it is left", async || sqlx::query_scalar(left).fetch_one(&mut *database).await.unwrap()).await;
    assert_eq!(
        acme.alice.run(&acme.alice.session_of(json!({"agent": "plain"})).await, "hello").await["status"],
        "completed"
    );
    assert_eq!(acme.prompts().len(), 1);
    let other = acme.alice.start(&acme.alice.session().await, "hello").await;
    assert_eq!(acme.alice.cancel(&other).await["status"], "cancelled");
    let _pool = stack.spawn("worker", &[("REMIT_SANDBOXES", "2")]);
    assert_has(&acme.alice.settled(&run).await["output"], "here\\n");
}
