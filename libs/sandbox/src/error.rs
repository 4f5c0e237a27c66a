//! What can go wrong, by what the caller does next.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The sandbox cannot start here, for this cause.
    #[error("the sandbox cannot start: {0}")]
    Unavailable(String),
    /// A sentence for the model. The sandbox is fine.
    #[error("{0}")]
    Refused(String),
    /// Drop the sandbox.
    #[error("the sandbox broke: {0}")]
    Broken(String),
}
