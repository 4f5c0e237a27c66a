//! The signing keys. Each tenant's are derived from the service's, so none is stored, and a tenant's key can vouch
//! for no other tenant's log.

use aws_lc_rs::hmac;
use remit_domain::TenantId;
use remit_platform::{Common, Unfit, keys};
use remit_tlog::{Fault, Signer, origin};
use secrecy::ExposeSecret;

remit_platform::secret! {
    /// Sign checkpoints: each is 32 random bytes in Base64, the newest first, with commas between
    pub(crate) struct AuditKeys(audit_keys = "REMIT_AUDIT_KEYS");
}

impl AuditKeys {
    pub(crate) fn open(&self, common: &Common) -> Result<Keys, Unfit> {
        let given = keys::read("REMIT_AUDIT_KEYS", self.read()?.expose_secret(), common.development)?;
        Ok(Keys(given.iter().map(|key| hmac::Key::new(hmac::HMAC_SHA256, key)).collect()))
    }
}

/// Newest first.
pub(crate) struct Keys(Vec<hmac::Key>);

impl Keys {
    pub(crate) fn of(&self, tenant: TenantId) -> Result<Vec<Signer>, Fault> {
        let origin = origin(tenant);
        self.0.iter().map(|key| Signer::new(origin.clone(), hmac::sign(key, origin.as_bytes()).as_ref())).collect()
    }
}
