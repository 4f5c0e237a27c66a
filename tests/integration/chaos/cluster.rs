//! The processes that are struck. Postgres, Redis and the issuer are those of a `remit dev`, whose own API and audit
//! service are on another NATS and get none of the load.

use std::{
    env,
    fs::{self, OpenOptions},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use reqwest::Url;
use tokio::{
    process::{Child, Command},
    sync::{Mutex, MutexGuard},
};

use super::cutter::Cutter;
use crate::harness::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Nats,
    Audit,
    Worker,
    Api,
}

pub struct Cluster {
    members: Vec<(Part, Mutex<Member>)>,
    pub apis: Vec<String>,
    pub cutter: Cutter,
    pub stack: Arc<Stack>,
    /// Held while one of `remit dev`'s servers is down.
    bouncing: Mutex<()>,
}

pub struct Member {
    command: Command,
    child: Child,
    log: PathBuf,
}

/// The members' logs, from the latest run.
pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos")
}

impl Cluster {
    pub async fn start() -> Self {
        drop(fs::remove_dir_all(folder()));
        fs::create_dir_all(folder()).unwrap();
        let stack = Stack::private(0, &[]);
        let database = |service| stack.settings(service)["REMIT_DATABASE_URL"].parse::<Url>().unwrap();
        let cutter = Cutter::before(database("api").port().unwrap()).await;
        let (clients, routes) = ([(); 3].map(|()| free_port()), [(); 3].map(|()| free_port()));
        let mut members: Vec<_> =
            (0..3).map(|node| (Part::Nats, Member::of(&format!("nats{node}"), nats(node, clients, routes)))).collect();

        let mut apis = Vec::new();
        for (part, service, copies) in [(Part::Audit, "audit", 2), (Part::Worker, "worker", 3), (Part::Api, "api", 2)] {
            let mut url = database(service);
            url.set_port(Some(cutter.port)).unwrap();
            let nats = clients.map(|port| format!("nats://{service}:chaos@127.0.0.1:{port}")).join(",");
            for copy in 0..copies {
                let (mut command, address) = (Command::new(&*REMIT), format!("127.0.0.1:{}", free_port()));
                command.arg(service).envs(stack.settings(service)).envs([
                    ("REMIT_DATABASE_URL", url.as_str()),
                    ("REMIT_DATABASE_CONNECTIONS", "8"),
                    ("REMIT_NATS_URL", &nats),
                    ("REMIT_NATS_REPLICAS", "3"),
                    ("REMIT_LEASE_SECONDS", "2"),
                    ("REMIT_LISTEN", &address),
                ]);
                members.push((part, Member::of(&format!("{service}{copy}"), command)));
                apis.extend((part == Part::Api).then(|| format!("http://{address}")));
            }
        }
        let members = members.into_iter().map(|(part, member)| (part, Mutex::new(member))).collect();
        let cluster = Self { members, apis, cutter, stack, bouncing: Mutex::new(()) };
        cluster.calm().await;
        cluster
    }

    /// Waits until every process is running and answers.
    pub async fn calm(&self) {
        self.cutter.disarm();
        for (_, member) in &self.members {
            member.lock().await.signal(Signal::CONT);
        }
        for api in &self.apis {
            wait_until_ready(api).await;
        }
    }

    fn of(&self, part: Part) -> Vec<&Mutex<Member>> {
        self.members.iter().filter(|(its, _)| *its == part).map(|(_, member)| member).collect()
    }

    pub async fn member(&self, part: Part, which: usize) -> MutexGuard<'_, Member> {
        let all = self.of(part);
        all[which % all.len()].lock().await
    }

    pub async fn bounce(&self, server: &str, signal: Signal) {
        let _one_at_a_time = self.bouncing.lock().await;
        self.stack.bounce(server, signal).await;
    }

    pub async fn empty_nats(&self) {
        let mut servers = Vec::new();
        for server in self.of(Part::Nats) {
            servers.push(server.lock().await);
        }
        for server in &mut servers {
            server.end(Signal::KILL).await;
        }
        drop(fs::remove_dir_all(folder().join("nats")));
        servers.iter_mut().for_each(|server| server.start());
    }
}

impl Member {
    fn of(name: &str, mut command: Command) -> Self {
        let log = folder().join(format!("{name}.log"));
        let file = OpenOptions::new().create(true).append(true).open(&log).unwrap();
        command.stdout(Stdio::null()).stderr(file).kill_on_drop(true);
        Self { child: command.spawn().unwrap(), command, log }
    }

    pub fn start(&mut self) {
        self.child = self.command.spawn().unwrap();
    }

    pub fn signal(&mut self, signal: Signal) {
        let ended = self.child.try_wait().unwrap();
        assert!(ended.is_none(), "a process has ended by itself, with {ended:?}; see {}", self.log.display());
        send(self.child.id().unwrap(), signal);
    }

    pub async fn end(&mut self, signal: Signal) {
        self.signal(signal);
        self.child.wait().await.unwrap();
    }
}

fn nats(node: usize, clients: [u16; 3], routes: [u16; 3]) -> Command {
    let users = ["api", "worker", "audit"]
        .map(|user| format!("{{ user: {user}, password: chaos, permissions: $REMIT_{} }}", user.to_uppercase()));
    let config = format!(
        "server_name: node{node}\nlisten: 127.0.0.1:{}\n{}\nauthorization {{ users: [{}] }}\n\
         cluster {{ name: chaos, listen: 127.0.0.1:{}, routes: [{}] }}\n",
        clients[node],
        include_str!("../../../deploy/nats/permissions.conf"),
        users.join(", "),
        routes[node],
        routes.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", "),
    );
    let file = folder().join(format!("nats{node}.conf"));
    fs::write(&file, config).unwrap();
    // Where `make servers` puts it.
    let cache =
        env::var("XDG_CACHE_HOME").unwrap_or_else(|_| format!("{}/.cache", env::var("HOME").unwrap_or_default()));
    let usual = format!("{}:/usr/sbin:{cache}/remit/servers/bin", env::var("PATH").unwrap());
    let places = env::var("REMIT_SERVERS_PATH").unwrap_or(usual);
    let mut command = Command::new(which::which_in("nats-server", Some(places), ".").unwrap());
    command.arg("--config").arg(file).args(["--jetstream", "--store_dir"]).arg(folder().join(format!("nats/{node}")));
    command
}
