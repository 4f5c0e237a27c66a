//! Encrypts credentials for storage.
//!
//! A sealed secret is a format byte, a 12-byte nonce, and the AES-256-GCM ciphertext with its tag. The tenant and the
//! secret's name are associated data, so a row that is copied to another tenant or name does not open.

use std::fmt::Display;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use remit_domain::TenantId;
use secrecy::{ExposeSecret, SecretString};

const FORMAT: u8 = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum VaultError {
    #[error("the key cannot be used")]
    BadKey,
    #[error("the secret could not be encrypted")]
    Seal,
    #[error("the secret does not open with this REMIT_VAULT_KEY; set the credential again")]
    Open,
}

/// The first key seals. Any of them opens.
#[derive(Debug)]
pub struct Vault(Vec<RandomizedNonceKey>);

impl Vault {
    pub fn new(keys: &[[u8; 32]]) -> Result<Self, VaultError> {
        let keys = keys.iter().map(|key| RandomizedNonceKey::new(&AES_256_GCM, key));
        keys.collect::<Result<_, _>>().map(Self).map_err(|_| VaultError::BadKey)
    }

    pub fn seal(&self, tenant: TenantId, name: &dyn Display, secret: &SecretString) -> Result<Vec<u8>, VaultError> {
        let mut text = secret.expose_secret().as_bytes().to_vec();
        let key = self.0.first().ok_or(VaultError::BadKey)?;
        let nonce = key.seal_in_place_append_tag(place(tenant, name), &mut text).map_err(|_| VaultError::Seal)?;
        Ok([&[FORMAT], nonce.as_ref().as_slice(), &text].concat())
    }

    pub fn open(&self, tenant: TenantId, name: &dyn Display, sealed: &[u8]) -> Result<SecretString, VaultError> {
        let parts = sealed.strip_prefix(&[FORMAT]).and_then(<[u8]>::split_first_chunk::<NONCE_LEN>);
        let (nonce, text) = parts.ok_or(VaultError::Open)?;
        let open = |key: &RandomizedNonceKey| {
            let mut text = text.to_vec();
            let plain = key.open_in_place(Nonce::from(nonce), place(tenant, name), &mut text).ok()?;
            str::from_utf8(plain).map(SecretString::from).ok()
        };
        self.0.iter().find_map(open).ok_or(VaultError::Open)
    }
}

fn place(tenant: TenantId, name: &dyn Display) -> Aad<String> {
    Aad::from(format!("{tenant}/{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::new_id;

    #[test]
    fn a_secret_opens_only_with_its_key_tenant_and_name() {
        let vault = |byte: u8| Vault::new(&[[byte; 32]]).unwrap();
        let (tenant, name) = (new_id(), "billing");
        let sealed = vault(1).seal(tenant, &name, &"hunter2".into()).unwrap();
        assert_eq!(vault(1).open(tenant, &name, &sealed).unwrap().expose_secret(), "hunter2");
        assert!(Vault::new(&[[2; 32], [1; 32]]).unwrap().open(tenant, &name, &sealed).is_ok());
        assert!(vault(2).open(tenant, &name, &sealed).is_err());
        assert!(vault(1).open(new_id(), &name, &sealed).is_err());
        assert!(vault(1).open(tenant, &"other", &sealed).is_err());
    }
}
