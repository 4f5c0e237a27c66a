//! The JWTs with which a tenant's agents call remote ones. The API makes the key, and only workers can read it back.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use remit_domain::TenantId;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::{Vault, VaultError, clock};

const LIFETIME_SECONDS: i64 = 300;
/// Its length is a multiple of 3, so every token starts with the same letters.
const HEADER_START: &str = r#"{"alg":"EdDSA","typ":"JWT","#;

pub fn issuer(tenant: TenantId) -> String {
    format!("urn:remit:agents:{tenant}")
}

/// A public key, and the private one sealed.
pub fn new_key(vault: &Vault, tenant: TenantId) -> Result<(Vec<u8>, Vec<u8>), VaultError> {
    let pair = Ed25519KeyPair::generate().map_err(|_| VaultError::Seal)?;
    let private = URL_SAFE_NO_PAD.encode(pair.to_pkcs8().map_err(|_| VaultError::Seal)?.as_ref());
    Ok((pair.public_key().as_ref().into(), vault.seal(tenant, &tenant, &private.into())?))
}

pub fn jwk(public: &[u8]) -> Value {
    let key = URL_SAFE_NO_PAD.encode(public);
    json!({"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": key, "x": key})
}

/// For `audience` alone. `chain` becomes nested `act` claims, as in RFC 8693, with the latest outermost.
/// The subject is never given to anyone else, as a name may be.
pub fn token(
    vault: &Vault,
    tenant: TenantId,
    sealed: &[u8],
    audience: &str,
    [subject, name]: &[String; 2],
    chain: &[String],
) -> Result<SecretString, VaultError> {
    let private =
        URL_SAFE_NO_PAD.decode(vault.open(tenant, &tenant, sealed)?.expose_secret()).map_err(|_| VaultError::Open)?;
    let pair = Ed25519KeyPair::from_pkcs8(&private).map_err(|_| VaultError::Open)?;
    let act = chain.iter().rfold(None, |earlier, name| {
        Some(earlier.map_or(json!({"sub": name}), |act: Value| json!({"sub": name, "act": act})))
    });
    let (now, id) = (clock::now().micros() / 1_000_000, clock::new_id::<uuid::Uuid>().to_string());
    let header = format!(r#"{HEADER_START}"kid":"{}"}}"#, URL_SAFE_NO_PAD.encode(pair.public_key()));
    let claims = json!({"iss": issuer(tenant), "aud": audience, "sub": subject, "name": name, "act": act, "iat": now, "exp": now + LIFETIME_SECONDS, "jti": id});
    let signed = [header, claims.to_string()].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(pair.sign(signed.as_bytes()))).into())
}

/// Each request has a token of its own, and an answer may repeat an earlier one.
pub fn mask(text: &str) -> String {
    let start = URL_SAFE_NO_PAD.encode(HEADER_START);
    let mut pieces = text.split(&start);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, rest| {
        text + "[credential]"
            + rest.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_token_is_masked_without_being_known() {
        let (vault, tenant) = (Vault::new(&[[1; 32]]).unwrap(), clock::new_id());
        let token =
            token(&vault, tenant, &new_key(&vault, tenant).unwrap().1, "them", &["a".into(), "b".into()], &[]).unwrap();
        assert_eq!(mask(&format!("Got {0}, and {0}", token.expose_secret())), "Got [credential], and [credential]");
    }
}
