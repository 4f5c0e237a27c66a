//! An issuer's public keys. Each key is used with exactly one algorithm (RFC 8725, 3.1).

use jsonwebtoken::{Algorithm, DecodingKey, jwk::Jwk};
use serde_json::Value;

pub(super) const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"];

#[derive(Default)]
pub(crate) struct Keys(Vec<Key>);

struct Key {
    id: Option<String>,
    algorithm: Algorithm,
    key: DecodingKey,
}

impl Keys {
    /// Reads a JSON Web Key Set. Keys for other purposes are passed over; a secret is refused.
    pub(crate) fn read(set: &Value) -> Result<Self, &'static str> {
        let listed = set["keys"].as_array().ok_or("a key set is an object with a list named `keys`")?;
        if listed.iter().any(|key| key["kty"] == "oct" || key.get("d").is_some()) {
            return Err("it holds a private or symmetric key; give public keys only");
        }
        let keys: Vec<Key> = listed.iter().filter(|key| key["use"] != "enc").filter_map(Key::read).collect();
        if keys.is_empty() { Err("it has no RSA, P-256, P-384 or Ed25519 signing key") } else { Ok(Self(keys)) }
    }

    /// The keys that could have signed a token with this header.
    pub(super) fn matching(&self, id: Option<&str>, algorithm: Algorithm) -> impl Iterator<Item = &DecodingKey> {
        let named = move |key: &Key| id.is_none() || key.id.is_none() || key.id.as_deref() == id;
        self.0.iter().filter(move |key| key.algorithm == algorithm && named(key)).map(|key| &key.key)
    }
}

impl Key {
    fn read(json: &Value) -> Option<Self> {
        let usual = match (json["kty"].as_str()?, json["crv"].as_str()) {
            ("RSA", _) => "RS256",
            ("EC", Some("P-256")) => "ES256",
            ("EC", Some("P-384")) => "ES384",
            ("OKP", Some("Ed25519")) => "EdDSA",
            _ => return None,
        };
        let algorithm =
            Some(json["alg"].as_str().unwrap_or(usual)).filter(|name| ALGORITHMS.contains(name))?.parse().ok()?;
        let jwk: Jwk = serde_json::from_value(json.clone()).ok()?;
        Some(Self { key: DecodingKey::from_jwk(&jwk).ok()?, id: jwk.common.key_id, algorithm })
    }
}
