//! Starts the servers and services in order, keeps them running, and stops them in reverse.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    env, fs,
    net::{TcpListener, UdpSocket},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::{join_all, select_all};
use remit_platform::{Unfit, postgres::Postgres};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::{Options, child::Child, folder::Folder, issuer, postgres::Cluster, programs::Programs};

const LOOPBACK: &str = "127.0.0.0/8,::1/128";
/// High enough that no test or benchmark meets it by accident.
const RATE: &str = "100000";
const PERMISSIONS: &str = include_str!("../../../../deploy/nats/permissions.conf");

pub(crate) struct Stack {
    folder: Folder,
    cluster: Cluster,
    ports: Ports,
    servers: Vec<Child>,
    services: Vec<Child>,
}

struct Ports {
    api: u16,
    postgres: u16,
    nats: u16,
    redis: u16,
    /// The same numbers in UDP. They keep another stack from picking a port whose server is not listening just then.
    _claims: Vec<UdpSocket>,
}

impl Stack {
    /// Returns once every part answers, or `None` if `stop` came first.
    pub(crate) async fn start(options: &Options, stop: &CancellationToken) -> Result<Option<Self>> {
        let programs = Programs::find()?;
        let folder = Folder::open(&options.dir)?;
        drop(fs::remove_file(folder.path("dev.json")));
        let ports = Ports::choose(options.port)?;
        let cluster = Cluster::prepare(&folder, &programs, ports.postgres).await?;
        let mut stack = Self { folder, cluster, ports, servers: Vec::new(), services: Vec::new() };
        match stop.run_until_cancelled(stack.launch(&programs, options.workers)).await {
            Some(Ok(())) => Ok(Some(stack)),
            unready => {
                stack.stop().await;
                unready.transpose().map(|_| None)
            }
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports.api)
    }

    /// The link holds the development issuer's key, in the part that a browser does not send.
    pub(crate) fn console_note(&self) -> Result<String> {
        if remit_console::FILES.is_empty() {
            return Ok(format!("This build has no console; {}/ says how to get it.", self.url()));
        }
        let link = format!("{}/#dev={}", self.url(), issuer::key_for_link(&self.folder.secrets)?);
        Ok(format!("Open the console, as any of the example's people:\n  {link}"))
    }

    pub(crate) async fn keep_running(&mut self) -> Result<Infallible> {
        loop {
            let (how, place) = self.next_death().await;
            eprintln!("{how}\nStarting it again.");
            if let Some(child) = self.children().nth(place) {
                child.restart().await?;
            }
            self.describe()?;
        }
    }

    pub(crate) async fn stop(mut self) {
        drop(fs::remove_file(self.folder.path("dev.json")));
        join_all(self.services.iter_mut().map(Child::stop)).await;
        join_all(self.servers.iter_mut().map(Child::stop)).await;
    }

    async fn launch(&mut self, programs: &Programs, workers: u8) -> Result<()> {
        self.start_servers(programs)?;
        let owner = Postgres::at(&self.database_url("remit_owner"));
        self.until("Postgres", async || match remit_store::migrate(&owner).await {
            Err(Unfit::Away(_)) => Ok(false),
            migrated => Ok(migrated.map(|()| true)?),
        })
        .await?;

        let program = env::current_exe()?;
        for (service, copies) in [("audit", 1), ("worker", workers), ("api", 1)] {
            let settings = self.settings(service)?;
            let lines: String = settings.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
            self.folder.write(&format!("{service}.env"), &lines)?;
            for _ in 0..copies {
                let mut command = Command::new(&program);
                command.arg(service).envs(settings.clone());
                self.services.push(Child::start(
                    service,
                    command,
                    self.folder.path(&format!("logs/{service}.log")),
                    Signal::TERM,
                )?);
            }
        }

        let (client, readyz) = (reqwest::Client::builder().no_proxy().build()?, format!("{}/readyz", self.url()));
        let status = async || client.get(&readyz).send().await?.json::<Value>().await;
        self.until("the API", async || Ok(status().await.is_ok_and(|answer| answer["status"] == "ready"))).await?;
        self.describe()
    }

    /// Passwords go in files: any user can read a command line.
    fn start_servers(&mut self, programs: &Programs) -> Result<()> {
        let (folder, ports) = (&self.folder, &self.ports);
        let mut nats = Command::new(&programs.nats);
        let users = ["api", "worker", "audit"].map(|user| {
            let (password, rights) = (folder.secrets.password(&format!("nats {user}")), user.to_uppercase());
            format!("  {{ user: {user}, password: \"{password}\", permissions: $REMIT_{rights} }}\n")
        });
        let config = format!(
            "listen: 127.0.0.1:{}\n{PERMISSIONS}\nauthorization {{ users: [\n{}] }}\n",
            ports.nats,
            users.concat()
        );
        nats.arg("--config")
            .arg(folder.write("nats.conf", &config)?)
            .arg("--jetstream")
            .arg("--store_dir")
            .arg(folder.path("nats"));
        let mut redis = Command::new(&programs.redis);
        let config = format!(
            "bind 127.0.0.1\nport {}\nsave \"\"\nrequirepass {}\n",
            ports.redis,
            folder.secrets.password("redis")
        );
        redis.arg(folder.write("redis.conf", &config)?).current_dir(folder.path(""));
        // To Postgres, SIGINT means "shut down now"; SIGTERM waits for every client to leave.
        for (kind, command, signal) in [
            ("postgres", self.cluster.server(programs), Signal::INT),
            ("nats", nats, Signal::TERM),
            ("redis", redis, Signal::TERM),
        ] {
            self.servers.push(Child::start(kind, command, folder.path(&format!("logs/{kind}.log")), signal)?);
        }
        Ok(())
    }

    /// Each service gets its own database role and NATS user, and only the secrets that it uses. It also inherits this process's
    /// environment, so any other setting can be given to `remit dev`.
    fn settings(&self, service: &str) -> Result<BTreeMap<&'static str, String>> {
        let (secrets, ports) = (&self.folder.secrets, &self.ports);
        let mut settings = BTreeMap::from([
            ("REMIT_DATABASE_URL", self.database_url(&format!("remit_{service}"))),
            (
                "REMIT_NATS_URL",
                format!("nats://{service}:{}@127.0.0.1:{}", secrets.password(&format!("nats {service}")), ports.nats),
            ),
            ("REMIT_DEVELOPMENT", "true".into()),
        ]);
        if service == "audit" {
            settings.insert("REMIT_AUDIT_KEYS", env::var("REMIT_AUDIT_KEYS").unwrap_or_else(|_| secrets.audit_key()));
        } else {
            let more = env::var("REMIT_ALLOW_NETWORKS").ok().filter(|more| !more.is_empty());
            settings.insert("REMIT_ALLOW_NETWORKS", more.map_or(LOOPBACK.into(), |more| format!("{LOOPBACK},{more}")));
            settings.insert("REMIT_VAULT_KEY", secrets.vault_key.clone());
        }
        if service == "api" {
            let keys = self.folder.write("jwks.json", &issuer::public_keys(secrets)?.to_string())?;
            settings.extend(
                ["REMIT_PRINCIPAL_RATE", "REMIT_TENANT_RATE"].map(|name| (name, env::var(name).unwrap_or(RATE.into()))),
            );
            settings.extend([
                ("REMIT_LISTEN", format!("127.0.0.1:{}", ports.api)),
                ("REMIT_REDIS_URL", format!("redis://:{}@127.0.0.1:{}", secrets.password("redis"), ports.redis)),
                ("REMIT_DEV_JWKS", keys.display().to_string()),
            ]);
        }
        Ok(settings)
    }

    /// A child that dies during start-up is an error, not something to restart.
    async fn until(&mut self, what: &str, is_ready: impl AsyncFn() -> Result<bool>) -> Result<()> {
        let logs = self.folder.path("logs");
        let ready = async {
            while !is_ready().await? {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok(())
        };
        tokio::select! {
            ready = tokio::time::timeout(Duration::from_secs(60), ready) => {
                ready.map_err(|_| anyhow!("{what} was not ready within a minute; see {}", logs.display()))?
            }
            (how, _) = self.next_death() => bail!(how),
        }
    }

    fn children(&mut self) -> impl Iterator<Item = &mut Child> {
        self.servers.iter_mut().chain(&mut self.services)
    }

    async fn next_death(&mut self) -> (String, usize) {
        let (how, place, _) = select_all(self.children().map(|child| Box::pin(child.ended()))).await;
        (how, place)
    }

    fn database_url(&self, role: &str) -> String {
        self.cluster.url(role, &self.folder.secrets)
    }

    fn describe(&mut self) -> Result<()> {
        let mut pids = BTreeMap::from([("worker", Vec::new())]);
        self.children().for_each(|child| pids.entry(child.kind).or_default().extend(child.pid()));
        let description = json!({"url": self.url(), "database_url": self.database_url("postgres"), "pids": pids});
        self.folder.write("dev.json", &format!("{description:#}\n")).map(drop)
    }
}

impl Ports {
    /// The servers' ports are picked below the range that outgoing connections use, so that none of those can take a
    /// port before its server has started, or while it restarts.
    fn choose(api: u16) -> Result<Self> {
        let mut claims = Vec::new();
        let mut take = |port: u16| {
            claims.push(UdpSocket::bind(("127.0.0.1", port))?);
            TcpListener::bind(("127.0.0.1", port)).map(|_| port)
        };
        let given = (api != 0).then(|| take(api)).transpose();
        let given = given.with_context(|| format!("port {api} cannot be used; choose another with --port"))?;
        let mut any =
            || (0..100).find_map(|_| take(rand::random_range(20_000..32_000)).ok()).context("no free port was found");
        let (api, postgres, nats, redis) = (given.map_or_else(&mut any, Ok)?, any()?, any()?, any()?);
        Ok(Self { api, postgres, nats, redis, _claims: claims })
    }
}
