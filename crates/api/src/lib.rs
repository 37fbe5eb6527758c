//! Sign-in, TLS and the REST routes, as Argo CD has them.

mod auth;
mod gate;
mod recent;
mod routes;
mod secrets;
mod wire;

pub use auth::{AuthError, SessionOptions, Sessions, User};
pub use routes::router;
