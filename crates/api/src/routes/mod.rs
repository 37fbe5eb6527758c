//! The table of routes.

mod session;

use axum::routing::{any, get, post};
use axum::{Router, middleware};
use serde_json::json;
use wharf_view::Observatory;

use crate::wire::{Code, Json};
use crate::{Sessions, gate};

/// Answers `/healthz` and everything under `/api/`. It has no fallback, so that another router can be merged in.
pub fn router(observatory: Observatory, sessions: Sessions) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/api/version", get(async || Json(json!({"Version": concat!("v", env!("CARGO_PKG_VERSION"))}))))
        .route("/api/v1/session", post(session::create).delete(session::delete).with_state(sessions.clone()))
        .route("/api/v1/session/userinfo", get(session::user_info))
        .route("/api/{*rest}", any(async || Code::NotFound.saying("there is no such route")))
        .route_layer(middleware::from_fn_with_state(sessions, gate::admit))
        .with_state(observatory)
}
