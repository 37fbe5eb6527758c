//! The probes and the metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HOST, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use wharf_controller::Monitor;

use crate::Sessions;
use crate::recent::Recent;
use crate::wire::{ApiError, Code};

#[derive(Clone)]
pub struct Monitoring {
    monitor: Monitor,
    /// Scrapes that come together share one page.
    page: Arc<Recent<Option<Bytes>>>,
}

impl Monitoring {
    pub fn new(monitor: Monitor) -> Self {
        Self { monitor, page: Arc::default() }
    }

    /// `/healthz` and `/readyz`, which anybody may ask, also in plain HTTP.
    pub fn probes(&self) -> Router {
        Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness)).with_state(self.clone())
    }

    /// For a port of its own, with no sign-in.
    pub fn open(&self) -> Router {
        self.probes().route("/metrics", get(metrics).with_state(self.clone()))
    }

    /// For the main port, which listens on `address`. The metrics name every app, repository and cluster.
    pub fn guarded(&self, sessions: Sessions, address: SocketAddr) -> Router {
        let guarded = async move |state: State<Self>, headers: HeaderMap| -> Result<Response, ApiError> {
            if !(address.ip().is_loopback() && is_direct(&headers)) {
                let user = sessions.identify(&headers).await?;
                if !["applications", "repositories", "clusters"].iter().all(|resource| user.can_all(resource, "get")) {
                    let cure =
                        "the metrics need the right to get every app, repository and cluster, as role:readonly has";
                    return Err(Code::PermissionDenied.saying(format!("permission denied: {cure}")));
                }
            }
            Ok(metrics(state).await)
        };
        self.probes().route("/metrics", get(guarded).with_state(self.clone()))
    }
}

/// Not passed on by a proxy, and not sent by a page whose name has been pointed at loopback.
fn is_direct(headers: &HeaderMap) -> bool {
    let is_forwarding = |name: &str| name.contains("forwarded") || matches!(name, "via" | "x-real-ip");
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local = |host: Authority| {
        let address = host.host().trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        host.host().eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
    };
    host.is_some_and(is_local) && !headers.keys().any(|name| is_forwarding(name.as_str()))
}

async fn readiness(State(monitoring): State<Monitoring>) -> impl IntoResponse {
    let readiness = monitoring.monitor.readiness();
    let status = if readiness.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, [(CACHE_CONTROL, "no-store")], readiness.to_string())
}

async fn metrics(State(Monitoring { monitor, page }): State<Monitoring>) -> Response {
    let write = async { Some(tokio::task::spawn_blocking(move || monitor.metrics()).await.ok()?.ok()?.into()) };
    let headers =
        [(CONTENT_TYPE, Monitor::CONTENT_TYPE), (CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    let page = page.get(Duration::ZERO, write).await;
    page.map(|page| (headers, page)).ok_or(StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_direct_if_it_names_loopback_and_no_proxy() {
        let sent = |host: &str, other: &'static str| {
            let headers = [(HOST, host.parse().unwrap()), (other.parse().unwrap(), "x".parse().unwrap())];
            is_direct(&headers.into_iter().collect())
        };
        assert!(["127.0.0.1:8080", "localhost", "[::1]:8080"].iter().all(|host| sent(host, "accept")));
        assert!(!sent("cd.example.com", "accept") && !is_direct(&HeaderMap::new()));
        for header in ["forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip", "via"] {
            assert!(!sent("localhost", header), "{header}");
        }
    }
}
