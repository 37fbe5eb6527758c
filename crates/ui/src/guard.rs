//! What stands between a request and a page: the token, the check against other sites, and the policy headers.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use crate::page::Visit;
use crate::{Ui, links, live};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn protect(request: Request, next: Next) -> Response {
    let authority = request.uri().authority().map(|authority| authority.as_str());
    let mut response = if !request.method().is_safe() && is_cross_site(request.headers(), authority) {
        (StatusCode::FORBIDDEN, "This request came from another site, and was refused.\n").into_response()
    } else {
        next.run(request).await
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

pub async fn require_user(State(ui): State<Ui>, mut request: Request, next: Next) -> Response {
    let address = request.uri().path_and_query().map_or("/", |address| address.as_str()).to_owned();
    match ui.sessions.identify(request.headers()).await {
        Ok(user) => {
            let visit = Visit { ui, user: user.name, address, headers: request.headers().clone() };
            request.extensions_mut().insert(visit);
            next.run(request).await
        }
        // A stream cannot show a sign-in page.
        Err(error) if live::is_asked_for(request.headers()) => (error.status(), error.to_string()).into_response(),
        Err(_) => {
            let back = if request.method() == Method::GET && address != "/" { &address } else { "" };
            Redirect::to(&links::with_query("/login", &[("next", back)])).into_response()
        }
    }
}

/// Browsers send `Sec-Fetch-Site` only to HTTPS and localhost, and `Origin` with every POST. A request with neither
/// is from a program, which has no cookie to be tricked out of.
fn is_cross_site(headers: &HeaderMap, authority: Option<&str>) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != text("host").or(authority))
        }
        (None, None) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(name: &'static str, value: &'static str) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert("host", HeaderValue::from_static("wharf.example:8080"));
        headers.insert(name, HeaderValue::from_static(value));
        is_cross_site(&headers, None)
    }

    #[test]
    fn only_our_own_pages_may_post() {
        assert!(!is_refused("sec-fetch-site", "same-origin") && !is_refused("origin", "http://wharf.example:8080"));
        assert!(is_refused("sec-fetch-site", "cross-site") && is_refused("sec-fetch-site", "same-site"));
        assert!(is_refused("origin", "http://wharf.example:8081") && is_refused("origin", "null"));
    }
}
