//! What stands between a request and a page: the token, the check against other sites, and the policy headers.

use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::{HeaderValue, Method, StatusCode, header};
use wharf_api::is_same_origin;

use crate::page::Visit;
use crate::pages::session;
use crate::{Ui, links, live};

const MAX_FORM_MIB: usize = 2;
const FORM_DEADLINE: Duration = Duration::from_secs(10);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn protect(request: Request, next: Next) -> Response {
    let mut response = if !request.method().is_safe() && !is_same_origin(request.headers()) {
        (StatusCode::FORBIDDEN, "This request came from another site, and was refused.\n").into_response()
    } else {
        match bounded(request).await {
            Ok(request) => next.run(request).await,
            Err(refusal) => refusal.into_response(),
        }
    };
    let headers = response.headers_mut();
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With no referrer at all, browsers would send our own forms with the origin "null".
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Anybody can send the form that signs in, so a body is read here, within limits.
async fn bounded(request: Request) -> Result<Request, (StatusCode, String)> {
    let (head, body) = request.into_parts();
    let too_large = |_| format!("The form is larger than the limit of {MAX_FORM_MIB} MiB, or was broken off.\n");
    let bytes = tokio::time::timeout(FORM_DEADLINE, to_bytes(body, MAX_FORM_MIB << 20))
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "The form did not arrive in time.\n".to_owned()))?
        .map_err(|error| (StatusCode::PAYLOAD_TOO_LARGE, too_large(error)))?;
    Ok(Request::from_parts(head, bytes.into()))
}

pub async fn require_user(State(ui): State<Ui>, mut request: Request, next: Next) -> Response {
    let address = request.uri().path_and_query().map_or("/", |address| address.as_str()).to_owned();
    match ui.sessions.identify(request.headers()).await {
        Ok(user) => {
            let visit = Visit { ui, user, address, headers: request.headers().clone() };
            request.extensions_mut().insert(visit);
            next.run(request).await
        }
        // A stream cannot show a sign-in page.
        Err(error) if live::is_asked_for(request.headers()) => (error.status(), error.to_string()).into_response(),
        Err(error) => {
            let back = if request.method() == Method::GET && address != "/" { &address } else { "" };
            if error.status() == StatusCode::UNAUTHORIZED {
                return Redirect::to(&links::with_query("/login", &[("next", back)])).into_response();
            }
            session::explain(&ui, &request.into_parts().0.headers, back, &error).await
        }
    }
}
