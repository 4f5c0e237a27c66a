//! `remit dev` and `remit demo`.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::{Command, Output},
};

use remit_scripted::Outside;
use rustix::process::{Pid, test_kill_process};

use crate::harness::*;

fn printed(Output { stdout, stderr, .. }: &Output) -> String {
    String::from_utf8_lossy(&[stdout.as_slice(), stderr].concat()).into()
}

pub fn demo(settings: &[(&str, &str)]) -> String {
    let mut command = Command::new(&*REMIT);
    let output = command
        .arg("demo")
        .env_remove("OPENAI_API_KEY")
        .env_remove("OPENAI_BASE_URL")
        .env_remove("ANTHROPIC_API_KEY")
        .envs(settings.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    printed(&output).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_demo_shows_one_action_allowed_one_denied_and_one_approved() {
    let shown = demo(&[]);
    for line in [
        "The model is scripted",
        "tool.call find_invoice allow",
        "tool.call change_bank_account deny",
        "tool.call pay_invoice ask",
        "user:fran approval.decide pay_invoice approve",
        "tool.result pay_invoice ok",
        "It is 187400",
        "no way to read the payroll",
        "scope:hr was kept from the agent: user:bob may not read it",
    ] {
        assert_has(&shown, line);
    }
}

#[test]
fn the_demo_uses_the_model_that_the_environment_names() {
    let provider = Outside::start(0).unwrap();
    provider.model(|seen| Reply::say("Nothing to do.").to(&seen.body));
    let base_url = format!("{}/v1/", provider.url());
    let shown =
        demo(&[("OPENAI_BASE_URL", &base_url), ("OPENAI_API_KEY", "sk-demo-secret"), ("OPENAI_MODEL", "named")]);
    assert_has(&shown, "The model is named");
    assert_lacks(&shown, "sk-demo-secret");
    let request = &provider.seen()[0];
    assert_eq!(
        (request.headers["authorization"].as_str(), &request.body["model"]),
        ("Bearer sk-demo-secret", &json!("named"))
    );
}

#[test]
fn a_missing_server_is_named_with_the_command_that_installs_it() {
    let empty = tempfile::tempdir().unwrap();
    let output =
        Command::new(&*REMIT).arg("dev").current_dir(&empty).env("REMIT_SERVERS_PATH", empty.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(printed(&output), "cannot find Postgres, NATS, Redis");
    assert_has(printed(&output), " install postgresql");
}

#[test]
fn a_folder_or_port_that_is_in_use_is_refused_by_name() {
    let (stack, elsewhere) = (Stack::shared(), tempfile::tempdir().unwrap());
    let dev = |dir: &Path, port: &str| {
        printed(&Command::new(&*REMIT).args(["dev", "--port", port, "--dir"]).arg(dir).output().unwrap())
    };
    assert_has(dev(&stack.dir, "0"), "another `remit dev` is using");
    assert_has(dev(elsewhere.path(), stack.url().rsplit(':').next().unwrap()), "choose another with --port");
}

/// Started by root, the tests run it as root in a folder that only root can enter, and then as an ordinary user.
#[tokio::test]
async fn it_keeps_its_data_across_a_restart_and_leaves_no_process_behind() {
    let home = tempfile::Builder::new().prefix("remit's home ").tempdir().unwrap();
    let program = home.path().join("remit");
    // A file that this process had open for writing could be inherited by another test's child, and then not be run.
    assert!(Command::new("cp").arg(&*REMIT).arg(&program).status().unwrap().success());
    let users = if rustix::process::geteuid().is_root() {
        vec![(None, 0o700), (Some(65534), 0o777)]
    } else {
        vec![(None, 0o700)]
    };
    for (user, mode) in users {
        fs::set_permissions(&home, fs::Permissions::from_mode(mode)).unwrap();
        let dir = format!("data {mode}");
        let remit = |arguments: &[&str]| {
            let mut command = Command::new(&program);
            command.args(arguments).args(["--dir", &dir]).current_dir(&home);
            user.into_iter().for_each(|user| _ = command.uid(user).gid(user).env("HOME", home.path()));
            command
        };
        for (status, signal) in [(201, Signal::TERM), (409, Signal::INT)] {
            let mut dev = Process::of(remit(&["dev", "--port", "0", "--workers", "1"]));
            let state: Value = eventually("dev.json is written", async || {
                assert!(!dev.has_ended(), "{}", dev.log());
                serde_json::from_slice(&fs::read(home.path().join(&dir).join("dev.json")).ok()?).ok()
            })
            .await;
            let operator =
                Client::new(text(&state["url"]), printed(&remit(&["token", "--operator"]).output().unwrap()).trim());
            assert_eq!(
                operator.post("/v1/tenants", json!({"name": "kept", "admins": ["user:ada"]})).await.status,
                status
            );

            send(dev.child.id(), signal);
            assert!(dev.child.wait().unwrap().success(), "{}", dev.log());
            let pids: Vec<&Value> =
                state["pids"].as_object().unwrap().values().flat_map(|pids| pids.as_array().unwrap()).collect();
            assert_eq!(pids.len(), 6);
            assert!(
                pids.iter().all(|pid| test_kill_process(Pid::from_raw(pid.as_i64().unwrap() as i32).unwrap()).is_err())
            );
        }
    }
}
