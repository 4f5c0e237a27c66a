//! How a worker waits for Postgres.

use std::{io::ErrorKind, time::Duration};

use crate::{Error, Result};

/// How long a worker goes on asking Postgres, before it leaves a session to another.
const PATIENCE: Duration = Duration::from_secs(300);

/// Tries again while Postgres is away, for up to five minutes. It is for a worker that has results in hand.
pub async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    within(PATIENCE, until_answered(attempt)).await
}

/// A connection that has died silently never answers, while other connections go on renewing the session's lease.
pub async fn unless_silent<T>(attempt: impl Future<Output = Result<T>>) -> Result<T> {
    within(PATIENCE, attempt).await
}

async fn within<T>(limit: Duration, attempt: impl Future<Output = Result<T>>) -> Result<T> {
    let silence = |_| Err(Error::Unavailable(sqlx::Error::Io(ErrorKind::TimedOut.into())));
    tokio::time::timeout(limit, attempt).await.unwrap_or_else(silence)
}

async fn until_answered<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    let mut pause = Duration::from_millis(20);
    loop {
        match attempt().await {
            Err(error @ Error::Unavailable(_)) => tracing::warn!("{error}; trying again"),
            outcome => return outcome,
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn patience_ends_even_in_the_middle_of_an_attempt_that_is_never_answered() {
        let outcome = within(Duration::from_millis(1), until_answered(std::future::pending::<Result<()>>)).await;
        assert!(matches!(outcome, Err(Error::Unavailable(_))));
    }
}
