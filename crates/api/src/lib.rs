//! Sign-in, TLS and the REST routes, as Argo CD has them.

mod auth;
mod certificate;
mod gate;
mod monitoring;
mod recent;
mod routes;
mod secrets;
mod server;
mod webhook;
mod wire;

pub use auth::headers::is_same_origin;
pub use auth::{AuthError, SessionOptions, Sessions, User};
pub use certificate::{CertificateError, Certificates};
pub use monitoring::Monitoring;
pub use routes::router;
pub use server::{serve, serve_plainly};
#[cfg(fuzzing)]
pub use webhook::fuzz;
