//! A running `remit dev`, and further service processes on its servers.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, LazyLock},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sqlx::{Connection, PgConnection};
use tempfile::NamedTempFile;

use super::{Client, text, until};

/// The binary under test: the one that `REMIT` names, or else this build's.
pub static REMIT: LazyLock<String> =
    LazyLock::new(|| std::env::var("REMIT").unwrap_or_else(|_| env!("CARGO_BIN_EXE_remit").into()));

/// Runs `remit dev` until standard input closes, which it does however the tests end. Then it tidies up.
const KEEPER: &str = r#"dir=$1; shift
"$@" --dir "$dir/data" >"$dir/dev.log" 2>&1 & pid=$!
(read -r _ <&3; kill $pid) 2>/dev/null &
wait $pid || cat "$dir/dev.log" >&2
rm -rf "$dir""#;

pub struct Stack {
    pub dir: PathBuf,
    keeper: Child,
}

impl Stack {
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Stack>> = LazyLock::new(|| Stack::private(2, &[]));
        SHARED.clone()
    }

    pub fn private(workers: u8, settings: &[(&str, &str)]) -> Arc<Self> {
        let scratch = tempfile::Builder::new().prefix("remit-test-").tempdir().unwrap().keep();
        let mut keeper = Command::new("sh");
        keeper.args(["-c", &format!("exec 3<&0; {KEEPER}"), "keeper"]).arg(&scratch);
        keeper
            .args([REMIT.as_str(), "dev", "--port", "0", "--workers", &workers.to_string()])
            .envs(settings.iter().copied());
        let mut stack = Self {
            dir: scratch.join("data"),
            keeper: keeper.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap(),
        };
        while !stack.dir.join("dev.json").exists() {
            assert!(stack.keeper.try_wait().unwrap().is_none(), "`remit dev` did not start; its output is above");
            std::thread::sleep(Duration::from_millis(40));
        }
        Arc::new(stack)
    }

    pub fn state(&self) -> Value {
        serde_json::from_slice(&fs::read(self.dir.join("dev.json")).unwrap()).unwrap()
    }

    pub fn url(&self) -> String {
        text(&self.state()["url"]).into()
    }

    pub fn pids(&self, kind: &str) -> Vec<u32> {
        serde_json::from_value(self.state()["pids"][kind].take()).unwrap()
    }

    pub fn signal(&self, kind: &str, signal: Signal) {
        self.pids(kind).into_iter().for_each(|pid| send(pid, signal));
    }

    /// Ends a child, and waits until `remit dev` has started another and everything answers.
    pub async fn bounce(&self, kind: &str, signal: Signal) {
        let before = self.pids(kind);
        self.signal(kind, signal);
        until("the child is restarted", async || self.pids(kind).iter().all(|pid| !before.contains(pid))).await;
        wait_until_ready(&self.url()).await;
    }

    /// A client with the token that `remit token` prints for these arguments.
    pub fn client(&self, arguments: &[&str]) -> Client {
        let minted = Command::new(&*REMIT).arg("token").arg("--dir").arg(&self.dir).args(arguments).output().unwrap();
        assert!(minted.status.success(), "{minted:?}");
        Client::new(&self.url(), String::from_utf8(minted.stdout).unwrap().trim())
    }

    pub fn settings(&self, service: &str) -> BTreeMap<String, String> {
        let file = fs::read_to_string(self.dir.join(format!("{service}.env"))).unwrap();
        file.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub async fn superuser(&self) -> PgConnection {
        PgConnection::connect(text(&self.state()["database_url"])).await.unwrap()
    }

    /// Runs statements as a superuser who has switched the append-only triggers off.
    pub async fn tamper(&self, statements: &str) {
        let switch = |how| {
            ["entries", "audit.records"].map(|table| format!("ALTER TABLE {table} {how} TRIGGER append_only;")).concat()
        };
        let all = format!("BEGIN; {} {statements}; {} COMMIT", switch("DISABLE"), switch("ENABLE ALWAYS"));
        sqlx::raw_sql(sqlx::AssertSqlSafe(all)).execute(&mut self.superuser().await).await.unwrap();
    }

    /// As the service's own role.
    pub async fn database_of(&self, service: &str) -> PgConnection {
        PgConnection::connect(&self.settings(service)["REMIT_DATABASE_URL"]).await.unwrap()
    }

    pub fn logs(&self) -> String {
        ["api", "worker", "audit", "postgres"]
            .map(|name| fs::read_to_string(self.dir.join(format!("logs/{name}.log"))).unwrap_or_default())
            .concat()
    }

    pub fn spawn(&self, service: &str, settings: &[(&str, &str)]) -> Process {
        let mut command = Command::new(&*REMIT);
        command.arg(service).envs(self.settings(service)).envs(settings.iter().copied());
        Process::of(command)
    }

    /// Another API, and its URL.
    pub async fn replica(&self, settings: &[(&str, &str)]) -> (Process, String) {
        let address = format!("127.0.0.1:{}", free_port());
        let process = self.spawn("api", &[settings, &[("REMIT_LISTEN", &address)]].concat());
        wait_until_ready(&format!("http://{address}")).await;
        (process, format!("http://{address}"))
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.logs());
        }
        drop(self.keeper.wait());
    }
}

/// Killed when it is dropped.
pub struct Process {
    pub child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn of(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        Self { child: command.stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

pub fn send(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
}

/// Below the range that outgoing connections use, so that it stays free.
pub fn free_port() -> u16 {
    // The claim is never given up, so no other test is given this port.
    let claim = |port| std::net::UdpSocket::bind(("127.0.0.1", port)).map(std::mem::forget).is_ok();
    std::iter::repeat_with(|| rand::random_range(10_000..20_000))
        .find(|port| claim(*port) && TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

pub async fn wait_until_ready(url: &str) {
    let client = Client::new(url, "");
    let status = async || client.request(reqwest::Method::GET, "/readyz").send().await?.json::<Value>().await;
    until("the API is ready", async || status().await.is_ok_and(|answer| answer["status"] == "ready")).await;
}
