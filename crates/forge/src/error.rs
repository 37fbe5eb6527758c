//! What can go wrong, in the words that a user reads in a set's condition.

use std::time::Duration;

/// Holds no token, and nothing that a server wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    retry_after: Option<Duration>,
    /// The very first request got a 404.
    pub(crate) is_not_found: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), retry_after: None, is_not_found: false }
    }

    pub(crate) fn after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// How long the forge wants to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}
