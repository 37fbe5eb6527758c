//! The methods, by service. Each checks its own rights, through its [`User`](crate::User).

mod access;
mod application;
mod registry;
mod sets;

use serde_json::json;

use crate::rpc::Method;

/// Every method that is served.
pub fn methods() -> Vec<Method> {
    let version = |_| async { Ok(json!({"Version": concat!("v", env!("CARGO_PKG_VERSION"))})) };
    let version = Method::unary("version.VersionService/Version", version).rest("GET /api/version").open();
    [vec![version], access::methods(), application::methods(), registry::methods(), sets::methods()].concat()
}
