//! Settings that are secrets. Each is given as itself, or as a file, which keeps it out of the environment.

use std::path::Path;

pub use pastey::paste;
pub use secrecy::SecretString;

use crate::Unfit;

/// Declares the setting, its `_FILE` twin, and `read`.
#[macro_export]
macro_rules! secret {
    ($(#[doc = $doc:literal])+ $vis:vis struct $name:ident($field:ident = $variable:literal);) => {
        $crate::secret::paste! {
            #[derive(Debug, Clone, clap::Args)]
            #[group(required = true, multiple = false)]
            $vis struct $name {
                $(#[doc = $doc])+
                #[arg(long, env = $variable, hide_env_values = true)]
                $field: Option<$crate::secret::SecretString>,
                /// Or a file that holds it
                #[arg(long, env = concat!($variable, "_FILE"), hide_env_values = true)]
                [<$field _file>]: Option<std::path::PathBuf>,
            }

            impl $name {
                $vis fn read(&self) -> Result<$crate::secret::SecretString, $crate::Unfit> {
                    match &self.[<$field _file>] {
                        Some(file) => $crate::secret::read_file(concat!($variable, "_FILE"), file).map(Into::into),
                        None => Ok(self.$field.clone().unwrap_or_default()),
                    }
                }
            }
        }
    };
}

/// The text of the file that a setting names, without what editors put around it.
pub fn read_file(setting: &str, file: &Path) -> Result<String, Unfit> {
    // The path is not shown, in case the secret itself was given in its place.
    let text = std::fs::read_to_string(file)
        .map_err(|error| Unfit::wrong(setting, format!("the file cannot be read: {error}")))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(Unfit::wrong(setting, "the file is empty")),
        text => Ok(text.into()),
    }
}

pub fn read_certificates(setting: &str, file: &Path) -> Result<Vec<u8>, Unfit> {
    let text = read_file(setting, file)?;
    let is_pem = text.contains("-----BEGIN CERTIFICATE-----");
    is_pem.then(|| text.into()).ok_or_else(|| Unfit::wrong(setting, "the file holds no PEM certificate"))
}
