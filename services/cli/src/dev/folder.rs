//! The development folder. Every server has a password, because other users of a machine can reach its loopback.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::signature::Ed25519KeyPair;
use base64::{Engine, engine::general_purpose::STANDARD};
use rand::distr::{Alphanumeric, SampleString};
use remit_platform::keys;
use serde::{Deserialize, Serialize};

pub(super) const DEFAULT: &str = ".remit";
const SECRETS: &str = "secrets.json";

pub(super) struct Folder {
    root: PathBuf,
    pub(super) secrets: Secrets,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Secrets {
    /// Each password is derived from this and its owner's name.
    seed: String,
    pub(super) vault_key: String,
    /// A folder that has none derives it from the seed.
    #[serde(default)]
    audit_key: Option<String>,
    /// PKCS #8, in Base64.
    pub(super) signing_key: String,
}

impl Folder {
    /// Creates what is missing, and keeps any other `remit dev` out.
    pub(super) fn open(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir.join("logs")).with_context(|| format!("cannot create {}", dir.display()))?;
        let root = dir.canonicalize()?;
        let lock = File::create(root.join("lock")).with_context(|| format!("cannot write in {}", dir.display()))?;
        lock.try_lock().map_err(|_| anyhow!("another `remit dev` is using {}", dir.display()))?;
        if !root.join(SECRETS).exists() {
            write_private(&root.join(SECRETS), &serde_json::to_string_pretty(&Secrets::generate()?)?)?;
        }
        Ok(Self { secrets: Secrets::read(&root)?, root, _lock: lock })
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(super) fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        write_private(&self.path(name), text).map(|()| self.path(name))
    }
}

/// Only its owner can read the file, and nobody sees half of it.
fn write_private(path: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

impl Secrets {
    fn generate() -> Result<Self> {
        let signing_key = Ed25519KeyPair::generate().and_then(|pair| pair.to_pkcs8v1())?;
        Ok(Self {
            seed: Alphanumeric.sample_string(&mut rand::rng(), 40),
            vault_key: keys::for_development(),
            audit_key: Some(keys::for_development()),
            signing_key: STANDARD.encode(signing_key),
        })
    }

    pub(super) fn read(dir: &Path) -> Result<Self> {
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(dir.join(SECRETS))?)?) };
        read().with_context(|| format!("cannot read {0}/{SECRETS}, which `remit dev --dir {0}` creates", dir.display()))
    }

    pub(super) fn audit_key(&self) -> String {
        self.audit_key.clone().unwrap_or_else(|| STANDARD.encode(self.password("audit key")))
    }

    pub(super) fn password(&self, owner: &str) -> String {
        let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, format!("{}/{owner}", self.seed).as_bytes());
        hash.as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }
}
