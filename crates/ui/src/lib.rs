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
mod rights;
mod routes;
mod status;
mod text;

use axum::Router;
use axum::middleware::from_fn;
use wharf_api::Sessions;
use wharf_view::Observatory;

pub use crate::routes::ROUTES;

#[derive(Clone)]
struct Ui {
    observatory: Observatory,
    sessions: Sessions,
}

/// Every page, and the fallback for addresses that nothing else serves.
pub fn router(observatory: Observatory, sessions: Sessions) -> Router {
    let ui = Ui { observatory, sessions };
    routes::router(&ui).layer(from_fn(guard::protect)).with_state(ui)
}
