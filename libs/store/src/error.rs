//! Errors, named for what the caller does next.

use remit_platform::postgres::is_transient;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Try again later.
    #[error("Postgres is unavailable: {0}")]
    Unavailable(sqlx::Error),
    #[error("the tenant has been deleted")]
    TenantGone,
    /// Trying again will not help: a query, a grant or a stored row is wrong.
    #[error("{0}")]
    Broken(Box<dyn std::error::Error + Send + Sync>),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if is_transient(&error) { Self::Unavailable(error) } else { Self::Broken(error.into()) }
    }
}

macro_rules! broken_by {
    ($($error:ty),+) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::Broken(error.into())
            }
        }
    )+};
}

broken_by!(
    remit_domain::Invalid,
    remit_kernel::CatalogError,
    remit_wire::Corrupt,
    serde_json::Error,
    std::io::Error,
    &'static str
);
