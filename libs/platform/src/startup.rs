//! At start-up, a server that is away is waited for, and a setting that is wrong ends the process.

use std::{fmt::Display, time::Duration};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    /// Time may mend it.
    #[error("{0}")]
    Away(String),
    /// It names the setting to mend.
    #[error("{0}")]
    Wrong(String),
}

impl Unfit {
    pub fn away(server: &str, cause: impl Display) -> Self {
        Self::Away(format!("{server} does not answer: {cause}"))
    }

    pub fn wrong(setting: &str, cause: impl Display) -> Self {
        Self::Wrong(format!("{setting}: {cause}"))
    }
}

/// Tries until `check` passes, or finds a wrong setting.
pub async fn wait_for<T>(check: impl AsyncFn() -> Result<T, Unfit>) -> Result<T, Unfit> {
    let mut said = String::new();
    loop {
        match check().await {
            Err(Unfit::Away(cause)) if cause == said => {}
            Err(Unfit::Away(cause)) => {
                tracing::warn!("{cause}; waiting");
                said = cause;
            }
            settled => return settled,
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// A server may take a connection and then say nothing.
pub async fn in_time<T>(server: &str, talk: impl Future<Output = Result<T, Unfit>>) -> Result<T, Unfit> {
    let outcome = tokio::time::timeout(Duration::from_secs(5), talk).await;
    outcome.unwrap_or_else(|_| Err(Unfit::away(server, "it was silent for 5 seconds")))
}
