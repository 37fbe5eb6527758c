//! Bodies and errors, in the form that Argo CD's gateway gives them.

use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::AuthError;

const LARGEST_BODY: usize = 1 << 20;
const BODY_DEADLINE: Duration = Duration::from_secs(30);

/// gRPC's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidArgument = 3,
    NotFound = 5,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Unimplemented = 12,
    Unavailable = 14,
    Unauthenticated = 16,
}

impl Code {
    pub fn saying(self, message: impl ToString) -> ApiError {
        let status = match self {
            Self::InvalidArgument | Self::FailedPrecondition => StatusCode::BAD_REQUEST,
            Self::Unimplemented => StatusCode::NOT_IMPLEMENTED,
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
    code: Code,
    status: StatusCode,
    message: String,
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

impl From<wharf_view::Error> for ApiError {
    fn from(error: wharf_view::Error) -> Self {
        match error {
            wharf_view::Error::NoSuchApp(_) => Code::PermissionDenied.saying("permission denied"),
            wharf_view::Error::NoSuchEntry(_) => Code::InvalidArgument.saying(error),
            wharf_view::Error::Cluster(_) | wharf_view::Error::Remote(_) => Code::Unavailable.saying(error),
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

/// As a request's body it is bounded in size and time, and its errors quote nothing, for it may hold a password.
pub struct Json<T = Value>(pub T);

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json")], self.0.to_string()).into_response()
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let refusal = |message, status| Code::InvalidArgument.saying(message).with_status(status);
        let bytes = timeout(BODY_DEADLINE, to_bytes(request.into_body(), LARGEST_BODY))
            .await
            .map_err(|_| refusal("the body did not arrive in time", StatusCode::REQUEST_TIMEOUT))?
            .map_err(|_| refusal("the body is larger than 1 MiB, or broken off", StatusCode::PAYLOAD_TOO_LARGE))?;
        serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self).map_err(|error| {
            let fault = if error.is_data() { "has an unknown field or a wrong type" } else { "is not JSON" };
            Code::InvalidArgument.saying(format!(
                "the body {fault} at line {}, column {}",
                error.line(),
                error.column()
            ))
        })
    }
}
