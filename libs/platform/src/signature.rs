//! Signatures as Standard Webhooks has them, for what Remit sends and for what it is sent.

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};

pub fn new_secret() -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

/// A secret in the standard's form, `whsec_` and base64, stands for its bytes. Any other is the key as it is.
pub fn sign(secret: &str, id: &str, seconds: i64, body: &[u8]) -> String {
    let key =
        secret.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD_NO_PAD.decode(key.trim_end_matches('=')).ok());
    let key = hmac::Key::new(hmac::HMAC_SHA256, &key.unwrap_or_else(|| secret.into()));
    format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(&key, &[format!("{id}.{seconds}.").as_bytes(), body].concat())))
}

/// While a sender changes its secret, it lists a signature for each.
pub fn is_among(signatures: &str, expected: &str) -> bool {
    signatures.split(' ').any(|given| verify_slices_are_equal(given.as_bytes(), expected.as_bytes()).is_ok())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_signs_alike_with_and_without_its_padding() {
        let signed = ["whsec_a2V5cw==", "whsec_a2V5cw", "keys"].map(|secret| super::sign(secret, "id", 1, b"{}"));
        assert!(signed.iter().all(|one| *one == signed[0]));
    }
}
