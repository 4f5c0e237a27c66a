//! Failures, sorted by what became of the call. A failure that proves nothing counts as lost.

use rmcp::{
    ErrorData, ServiceError,
    model::ErrorCode,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

/// Each holds a clause that names the cause. It may quote the server, but adds no URL and no header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call did not run.
    #[error("{0}")]
    Unsent(String),
    /// The server answered 401 or 403, so the call did not run.
    #[error("{0}")]
    Unauthorized(String),
    /// The server answered with an error.
    #[error("{0}")]
    Refused(String),
    /// The call may have run, and no answer came.
    #[error("{0}")]
    Lost(String),
}

/// Marks an error that our own transport puts in the place of an answer. A server that uses it only casts doubt on
/// its own call.
pub(crate) const NO_ANSWER: ErrorCode = ErrorCode(-39_001);

/// rmcp words these as the server's own errors when a session ends under a call that is running.
const SESSION_ENDED: [&str; 2] =
    ["Session expired (HTTP 404)", "streamable HTTP session was re-initialized before the response arrived"];

impl Error {
    pub(crate) fn too_long(most: usize) -> Self {
        Self::Lost(format!("the server's answer is longer than {most} bytes"))
    }

    pub(crate) fn unreadable() -> Self {
        Self::Lost("the server's answer could not be read".into())
    }

    /// The same failure, met on the way to a call.
    pub(crate) fn before_the_call(self) -> Self {
        match self {
            Self::Refused(cause) | Self::Lost(cause) => Self::Unsent(cause),
            Self::Unsent(_) | Self::Unauthorized(_) => self,
        }
    }

    /// The same failure, met when the server has already begun the call.
    pub(crate) fn within_the_call(self) -> Self {
        match self {
            Self::Unsent(cause) | Self::Unauthorized(cause) => Self::Lost(cause),
            Self::Refused(_) | Self::Lost(_) => self,
        }
    }
}

pub(crate) fn of_request(error: ServiceError) -> Error {
    match error {
        ServiceError::McpError(error) => of_answer(&error),
        ServiceError::TransportSend(error) => of_transport(&error),
        ServiceError::ResponseTooLarge { max_line_length } => Error::too_long(max_line_length),
        _ => Error::Lost("the connection ended before the server's answer was read".into()),
    }
}

pub(crate) fn of_start(error: &ClientInitializeError) -> Error {
    let error = match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_start(fallback),
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::JsonRpcError(error) => of_answer(error),
        ClientInitializeError::ResponseTooLarge { max_line_length } => Error::too_long(*max_line_length),
        ClientInitializeError::ConnectionClosed(_) => Error::Unsent("the server closed the connection".into()),
        ClientInitializeError::NoCompatibleProtocolVersion { .. } => {
            Error::Unsent("the server speaks no revision of MCP that Remit knows".into())
        }
        _ => Error::unreadable(),
    };
    error.before_the_call()
}

fn of_answer(error: &ErrorData) -> Error {
    if error.code == NO_ANSWER {
        Error::Lost(error.message.to_string())
    } else if SESSION_ENDED.contains(&error.message.as_ref()) {
        Error::Lost("the session ended before the server answered".into())
    } else {
        Error::Refused(format!("the server answered with error {}: {}", error.code.0, error.message))
    }
}

fn of_transport(error: &DynamicTransportError) -> Error {
    match error.error.downcast_ref::<StreamableHttpError<Error>>() {
        Some(StreamableHttpError::Client(error)) => error.clone(),
        Some(StreamableHttpError::SessionExpired) => {
            Error::Unsent("the server answered 404 Not Found, and a new session did not help".into())
        }
        Some(StreamableHttpError::ReinitializationFailed(error)) => of_answer(error).before_the_call(),
        _ => Error::Lost("the connection to the server broke".into()),
    }
}
