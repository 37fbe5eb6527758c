//! Argo CD's API over gRPC, gRPC-Web and REST, with sign-in and TLS.

mod auth;
mod certificate;
mod monitoring;
mod recent;
mod routes;
mod rpc;
mod secrets;
mod server;
mod services;
mod webhook;
mod wire;

pub use auth::headers::is_same_origin;
pub use auth::sso::{SIGN_IN_ROUTES, sign_in_router};
pub use auth::{AuthError, Denied, SessionOptions, Sessions, User};
pub use certificate::{CertificateError, Certificates};
pub use monitoring::Monitoring;
pub use routes::router;
pub use rpc::{Method, Route};
pub use server::{serve, serve_plainly};
pub use services::methods;
#[cfg(fuzzing)]
pub use webhook::fuzz;
