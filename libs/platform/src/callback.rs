//! The token with which a long-running tool posts its result. Nothing is stored: it is the call's address, sealed.
//!
//! It also holds the secrets that the tool was sent, so that the API, which cannot read credentials, can mask an echo.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use remit_domain::{CallId, SessionId, TenantId};
use secrecy::ExposeSecret;

use crate::{Vault, VaultError, mask::Mask};

const NAME: &str = "callback/token";
/// What an errand has for its task.
pub const TASK: &str = "callback";

pub struct Callback {
    pub tenant: TenantId,
    pub session: SessionId,
    pub call: CallId,
    pub mask: Mask,
}

impl Callback {
    pub fn token(&self, vault: &Vault) -> Result<String, VaultError> {
        let text = serde_json::json!([self.session, self.call, self.mask.secrets()]).to_string();
        Ok(format!("{}.{}", self.tenant, BASE64_URL_SAFE_NO_PAD.encode(vault.seal(self.tenant, &NAME, &text.into())?)))
    }

    pub fn read(vault: &Vault, token: &str) -> Option<Self> {
        let (tenant, sealed) = token.split_once('.')?;
        let tenant = tenant.parse().ok()?;
        let text = vault.open(tenant, &NAME, &BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?).ok()?;
        let (session, call, secrets): (_, _, Vec<String>) = serde_json::from_str(text.expose_secret()).ok()?;
        Some(Self { tenant, session, call, mask: Mask::of(secrets.into_iter().chain([token.into()])) })
    }
}
