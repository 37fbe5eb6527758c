//! What every request to the API passes, before its body is read.

use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;

use super::grpc::Dialect;
use crate::auth::headers::{explicit_token, is_json, is_same_origin};
use crate::wire::{ApiError, Code};
use crate::{Sessions, User};

pub async fn admit(sessions: &Sessions, request: &Parts, is_open: bool) -> Result<User, ApiError> {
    let headers = &request.headers;
    let user = match sessions.identify(headers).await {
        Err(_) if is_open => User::nobody(),
        user => user?,
    };
    // A browser sends the cookie whichever page asks. No page may sign its visitor in, either.
    if !request.method.is_safe() && explicit_token(headers).is_none() {
        if !is_same_origin(headers) {
            return Err(Code::PermissionDenied.saying("the request comes from another site"));
        }
        if !is_open && !is_json(headers) && Dialect::of(headers).is_none() {
            let error = Code::InvalidArgument.saying("with a cookie, the Content-Type must be application/json");
            return Err(error.with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
        }
    }
    Ok(user)
}

pub async fn seal(mut response: Response) -> Response {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
