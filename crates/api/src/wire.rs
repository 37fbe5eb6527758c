//! Bodies and errors, in the form that Argo CD's gateway gives them.

use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{AuthError, Denied};

pub const LARGEST_BODY_MIB: usize = 1;
const BODY_DEADLINE: Duration = Duration::from_secs(30);

/// gRPC's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidArgument = 3,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    Unimplemented = 12,
    Unavailable = 14,
    Unauthenticated = 16,
}

impl Code {
    pub fn saying(self, message: impl ToString) -> ApiError {
        let status = match self {
            Self::InvalidArgument | Self::FailedPrecondition => StatusCode::BAD_REQUEST,
            Self::Unimplemented => StatusCode::NOT_IMPLEMENTED,
            Self::AlreadyExists | Self::Aborted => StatusCode::CONFLICT,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::PermissionDenied => StatusCode::FORBIDDEN,
            Self::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
        };
        ApiError { code: self, status, message: message.to_string() }
    }
}

#[derive(Debug)]
pub struct ApiError {
    pub code: Code,
    status: StatusCode,
    pub message: String,
}

impl ApiError {
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = json!({"error": self.message, "code": self.code as u8, "message": self.message});
        (self.status, Json(body)).into_response()
    }
}

impl From<AuthError> for ApiError {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::Busy => Code::ResourceExhausted.saying(error),
            AuthError::Unavailable(_) => Code::Unavailable.saying(error),
            _ => Code::Unauthenticated.saying(error),
        }
    }
}

impl From<Denied> for ApiError {
    fn from(denied: Denied) -> Self {
        Code::PermissionDenied.saying(denied)
    }
}

impl From<wharf_proto::Error> for ApiError {
    fn from(error: wharf_proto::Error) -> Self {
        Code::InvalidArgument.saying(error)
    }
}

impl ApiError {
    /// For a write of what the caller sent, which may be at fault itself.
    pub fn of_write(error: wharf_cluster::Error) -> Self {
        match error.code() {
            Some(403) => Code::FailedPrecondition.saying(error),
            Some(404) => Code::NotFound.saying(error),
            Some(409) => Code::Aborted.saying(error),
            _ => error.into(),
        }
    }
}

impl From<wharf_cluster::Error> for ApiError {
    /// Clients try again on `Unavailable`, which does not help if what they sent is refused.
    fn from(error: wharf_cluster::Error) -> Self {
        match error.code() {
            Some(400 | 413 | 422) => Code::InvalidArgument.saying(error),
            _ => Code::Unavailable.saying(error),
        }
    }
}

impl From<wharf_view::Error> for ApiError {
    fn from(error: wharf_view::Error) -> Self {
        match error {
            wharf_view::Error::NoSuchApp(_) => Code::PermissionDenied.saying("permission denied"),
            wharf_view::Error::NoSuchEntry(_) => Code::InvalidArgument.saying(error),
            wharf_view::Error::Cluster(error) => error.into(),
            wharf_view::Error::Remote(_) => Code::Unavailable.saying(error),
            wharf_view::Error::Refused(_) | wharf_view::Error::NoSuchCluster(_) | wharf_view::Error::Comparison(_) => {
                Code::FailedPrecondition.saying(error)
            }
        }
    }
}

/// Leaves out the fields that Go's `omitempty` would.
pub fn without_blanks(mut json: Value) -> Value {
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|_, value| match value {
            Value::Null | Value::Bool(false) => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            _ => true,
        });
    }
    json
}

pub struct Json(pub Value);

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json")], self.0.to_string()).into_response()
    }
}

/// Bounded in size and time.
pub async fn read_body(body: Body, most_mib: usize) -> Result<Bytes, ApiError> {
    let refusal = |message: &str, status| Code::InvalidArgument.saying(message).with_status(status);
    let too_large = format!("the body is larger than {most_mib} MiB, or broken off");
    timeout(BODY_DEADLINE, to_bytes(body, most_mib << 20))
        .await
        .map_err(|_| refusal("the body did not arrive in time", StatusCode::REQUEST_TIMEOUT))?
        .map_err(|_| refusal(&too_large, StatusCode::PAYLOAD_TOO_LARGE))
}

/// Its errors quote nothing, for the body may hold a password.
pub async fn read_json(body: Body) -> Result<Value, ApiError> {
    let bytes = read_body(body, LARGEST_BODY_MIB).await?;
    serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes }).map_err(|error| {
        Code::InvalidArgument.saying(format!(
            "the body is not JSON at line {}, column {}",
            error.line(),
            error.column()
        ))
    })
}

#[cfg(test)]
mod tests {
    use wharf_engine::request::Refusal;

    use super::*;

    #[test]
    fn what_the_api_server_finds_invalid_is_no_outage() {
        let code = |code| {
            let refusal = wharf_cluster::Error::Refused(Refusal { code, ..Refusal::invalid(String::new()) });
            ApiError::from(wharf_view::Error::Cluster(refusal)).code
        };
        assert_eq!([422, 500].map(code), [Code::InvalidArgument, Code::Unavailable]);
    }
}
