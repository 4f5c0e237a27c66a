//! The development issuer: one Ed25519 key in the development folder.

use std::path::PathBuf;

use anyhow::Result;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use remit_api::dev;
use remit_domain::{GroupName, PrincipalName, TenantName};
use serde_json::{Value, json};

use super::folder::{self, Secrets};

#[derive(Debug, clap::Args)]
pub(crate) struct TokenOptions {
    /// The folder of `remit dev`
    #[arg(long, default_value = folder::DEFAULT)]
    dir: PathBuf,
    /// The tenant that the principal belongs to
    #[arg(long, required_unless_present = "operator")]
    tenant: Option<TenantName>,
    /// Such as user:alice, app:helpdesk or agent:pricing
    #[arg(required_unless_present = "operator")]
    principal: Option<PrincipalName>,
    /// A group that the principal is in; may be repeated
    #[arg(long)]
    group: Vec<GroupName>,
    /// The app or peer that acts for the principal, such as app:helpdesk
    #[arg(long)]
    via: Option<PrincipalName>,
    /// Seconds until the token expires
    #[arg(long, default_value_t = 28_800, allow_negative_numbers = true)]
    ttl: i32,
    /// A token that may create tenants, and belongs to none
    #[arg(long, conflicts_with_all = ["tenant", "principal", "group", "via"])]
    operator: bool,
}

impl TokenOptions {
    /// For a principal of a tenant or, with none, for an operator.
    pub(crate) fn of(dir: PathBuf, who: Option<(TenantName, PrincipalName)>) -> Self {
        let (tenant, principal) = who.unzip();
        Self { dir, operator: tenant.is_none(), tenant, principal, group: Vec::new(), via: None, ttl: 28_800 }
    }

    pub(crate) fn mint(&self) -> Result<String> {
        let key = EncodingKey::from_ed_der(&STANDARD.decode(Secrets::read(&self.dir)?.signing_key)?);
        let now = jsonwebtoken::get_current_timestamp();
        let mut claims = json!({
            "iss": dev::ISSUER,
            "aud": self.tenant.as_ref().map_or(dev::OPERATOR_AUDIENCE.into(), dev::audience),
            "sub": self.principal.as_ref().map_or("developer".into(), ToString::to_string),
            "iat": now,
            "exp": now.saturating_add_signed(self.ttl.into()),
        });
        if !self.group.is_empty() {
            claims["groups"] = self
                .group
                .iter()
                .map(|group| group.as_str().strip_prefix("group:").unwrap_or(group.as_str()))
                .collect();
        }
        if let Some(via) = &self.via {
            claims["act"] = json!({"sub": via});
        }
        Ok(jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &key)?)
    }
}

pub(super) fn public_keys(secrets: &Secrets) -> Result<Value> {
    let pair = Ed25519KeyPair::from_pkcs8(&STANDARD.decode(&secrets.signing_key)?)?;
    Ok(json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(pair.public_key())}]}))
}

pub(super) fn key_for_link(secrets: &Secrets) -> Result<String> {
    Ok(URL_SAFE_NO_PAD.encode(STANDARD.decode(&secrets.signing_key)?))
}
