//! Settings that more than one service takes.

use std::{net::SocketAddr, path::PathBuf};

use secrecy::ExposeSecret;

use crate::{Unfit, Vault, keys, postgres::Postgres, telemetry::Telemetry};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Api,
    Worker,
    Audit,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Worker => "worker",
            Self::Audit => "audit",
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub postgres: Postgres,
    /// The most connections to Postgres
    #[arg(long, env = "REMIT_DATABASE_CONNECTIONS", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub database_connections: u32,
    /// How many of them one tenant may use while another is at work [default: half]
    #[arg(long, env = "REMIT_TENANT_CONNECTIONS", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub tenant_connections: Option<u32>,
    #[command(flatten)]
    pub nats: Nats,
    /// An address to serve /metrics, /healthz and /readyz on, with no token
    #[arg(long, env = "REMIT_MONITOR_LISTEN")]
    pub monitor_listen: Option<SocketAddr>,
    #[command(flatten)]
    pub telemetry: Telemetry,
    /// `remit dev` sets this, so that its keys and its issuer are taken
    #[arg(long, env = "REMIT_DEVELOPMENT", hide = true)]
    pub development: bool,
}

crate::secret! {
    /// NATS, with JetStream on; with commas between a cluster's servers
    pub struct NatsUrl(nats_url = "REMIT_NATS_URL");
}

#[derive(Debug, clap::Args)]
pub struct Nats {
    #[command(flatten)]
    pub url: NatsUrl,
    /// PEM certificates to verify NATS by. With it, NATS must speak TLS
    #[arg(long, env = "REMIT_NATS_CA_FILE")]
    pub nats_ca_file: Option<PathBuf>,
    /// A client certificate for NATS
    #[arg(long, env = "REMIT_NATS_CERT_FILE", requires = "nats_key_file")]
    pub nats_cert_file: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, env = "REMIT_NATS_KEY_FILE", requires = "nats_cert_file", hide_env_values = true)]
    pub nats_key_file: Option<PathBuf>,
    /// A NATS user's JWT and seed
    #[arg(long, env = "REMIT_NATS_CREDS_FILE", hide_env_values = true)]
    pub nats_creds_file: Option<PathBuf>,
}

impl Nats {
    pub fn at(url: &str) -> Self {
        let url = NatsUrl { nats_url: Some(url.into()), nats_url_file: None };
        Self { url, nats_ca_file: None, nats_cert_file: None, nats_key_file: None, nats_creds_file: None }
    }
}

crate::secret! {
    /// Encrypts stored credentials: 32 random bytes in Base64. Older keys may follow, with commas between
    pub struct VaultKey(vault_key = "REMIT_VAULT_KEY");
}

impl VaultKey {
    pub fn open(&self, common: &Common) -> Result<Vault, Unfit> {
        self.open_for(common.development)
    }

    pub fn open_for(&self, development: bool) -> Result<Vault, Unfit> {
        let keys = keys::read("REMIT_VAULT_KEY", self.read()?.expose_secret(), development)?;
        Vault::new(&keys).map_err(|error| Unfit::wrong("REMIT_VAULT_KEY", error))
    }
}
