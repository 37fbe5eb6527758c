//! The one layer that every request to the API passes. A route is closed unless it is named here.

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use crate::auth::Sessions;
use crate::auth::headers::{explicit_token, is_json, is_same_origin};
use crate::webhook;
use crate::wire::{ApiError, Code};

pub async fn admit(State(sessions): State<Sessions>, mut request: Request, next: Next) -> Result<Response, ApiError> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let is_open = match request.uri().path() {
        "/api/version" => is_read,
        "/api/v1/session" | webhook::PATH => request.method() == Method::POST,
        _ => false,
    };
    if !is_open {
        let user = sessions.identify(request.headers()).await?;
        request.extensions_mut().insert(user);
    }
    // A browser sends the cookie whichever page asks. No page may sign its visitor in, either.
    let headers = request.headers();
    if !is_read && explicit_token(headers).is_none() {
        if !is_same_origin(headers) {
            return Err(Code::PermissionDenied.saying("the request comes from another site"));
        }
        if !is_open && !is_json(headers) {
            let error = Code::InvalidArgument.saying("with a cookie, the Content-Type must be application/json");
            return Err(error.with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
        }
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}
