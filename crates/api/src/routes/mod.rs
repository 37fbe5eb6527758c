//! The table of routes.

mod apps;
mod managed;
mod params;
mod rollback;
mod session;
mod sync;
mod tree;

use axum::routing::{any, delete, get, post};
use axum::{Router, middleware};
use serde_json::json;
use wharf_argo::control::Mode;
use wharf_controller::Doorbell;
use wharf_view::Observatory;

use crate::webhook::{self, Webhook};
use crate::wire::{Code, Json};
use crate::{Sessions, gate};

/// Answers everything under `/api/`. It has no fallback, so that another router can be merged in.
pub fn router(observatory: Observatory, sessions: Sessions, doorbell: Doorbell, mode: Mode) -> Router {
    Router::new()
        .route("/api/version", get(async || Json(json!({"Version": concat!("v", env!("CARGO_PKG_VERSION"))}))))
        .route("/api/v1/session", post(session::create).delete(session::delete).with_state(sessions.clone()))
        .route("/api/v1/session/userinfo", get(session::user_info))
        .route("/api/v1/applications", get(apps::list))
        .route("/api/v1/applications/{name}", get(apps::get))
        .route("/api/v1/applications/{name}/sync", post(sync::start))
        .route("/api/v1/applications/{name}/rollback", post(rollback::start))
        .route("/api/v1/applications/{name}/operation", delete(sync::terminate))
        .route("/api/v1/applications/{name}/resource-tree", get(tree::get))
        .route("/api/v1/applications/{name}/managed-resources", get(managed::get))
        .route(webhook::PATH, post(webhook::receive).with_state(Webhook::start(&observatory, doorbell, mode)))
        .route("/api/{*rest}", any(async || Code::NotFound.saying("there is no such route")))
        .method_not_allowed_fallback(async || Code::Unimplemented.saying("this route does not take that method"))
        .route_layer(middleware::from_fn_with_state(sessions, gate::admit))
        .with_state(observatory)
}
