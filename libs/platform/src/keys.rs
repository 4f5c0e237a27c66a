//! The operator's 32-byte keys.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::Unfit;

/// A development key lies in a folder beside its data. Its Base64 starts so, to be known wherever it is copied.
const DEVELOPMENT: &str = "remitdev";
/// Of 32 random bytes, so few differ less than once in a billion keys.
const FEW: usize = 16;
const ADVICE: &str = "`openssl rand -base64 32` makes a key";

pub fn for_development() -> String {
    format!("{DEVELOPMENT}{}", STANDARD.encode(rand::random::<[u8; 26]>()))
}

/// Keys with commas between, the newest first. An older one may be weak: that is a reason to replace it.
pub fn read(setting: &str, text: &str, development: bool) -> Result<Vec<[u8; 32]>, Unfit> {
    text.split(',').enumerate().map(|(place, key)| read_one(setting, key, development || place > 0)).collect()
}

fn read_one(setting: &str, text: &str, may_be_weak: bool) -> Result<[u8; 32], Unfit> {
    let refuse = |cause| Unfit::wrong(setting, format!("{cause}; {ADVICE}"));
    let key = STANDARD.decode(text.trim()).ok().and_then(|bytes| <[u8; 32]>::try_from(bytes).ok());
    let key = key.ok_or_else(|| refuse("a key must be 32 bytes in Base64"))?;
    match () {
        () if may_be_weak => Ok(key),
        () if text.trim().starts_with(DEVELOPMENT) => Err(refuse("`remit dev` made this key, for development only")),
        () if key.is_ascii() || BTreeSet::from(key).len() <= FEW => Err(refuse("the key is not random")),
        () => Ok(key),
    }
}
