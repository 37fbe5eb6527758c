//! The web UI: pages rendered on the server, kept live by server-sent events.
//!
//! Every page is complete without JavaScript. The script only swaps in what the page's own address streams.

mod assets;
mod graph;
mod guard;
mod links;
mod live;
mod page;
mod pages;
mod status;
mod text;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};
use wharf_api::Sessions;
use wharf_view::Observatory;

use crate::pages::{app, apps, history, object, plan, progress, session, tree, unmanaged};

#[derive(Clone)]
struct Ui {
    observatory: Observatory,
    sessions: Sessions,
}

/// Every page, and the fallback for addresses that nothing else serves.
pub fn router(observatory: Observatory, sessions: Sessions) -> Router {
    let ui = Ui { observatory, sessions };
    let signed_in = Router::new()
        .route("/", get(apps::show))
        .route("/apps/{name}", get(tree::show))
        .route("/apps/{name}/plan", get(plan::show))
        .route("/apps/{name}/sync", get(progress::show).post(plan::sync))
        .route("/apps/{name}/terminate", post(progress::terminate))
        .route("/apps/{name}/refresh", post(app::refresh))
        .route("/apps/{name}/history", get(history::show))
        .route("/objects/{kind}/{namespace}/{name}", get(object::show))
        .route("/unmanaged", get(unmanaged::show))
        .route("/theme", post(session::choose_theme))
        .route("/logout", post(session::sign_out))
        .fallback(page::not_found)
        .layer(from_fn_with_state(ui.clone(), guard::require_user));
    Router::new()
        .route("/login", get(session::form).post(session::sign_in))
        .route("/static/{file}", get(assets::serve))
        .merge(signed_in)
        .layer(from_fn(guard::protect))
        .with_state(ui)
}
