//! Sign-in, TLS and the REST routes, through the port of a real `wharf serve`.

#[path = "api/apps.rs"]
mod apps;
#[path = "api/clusters.rs"]
mod clusters;
#[path = "api/probes.rs"]
mod probes;
#[path = "api/server.rs"]
mod server;
#[path = "api/sign_in.rs"]
mod sign_in;
#[path = "api/tls.rs"]
mod tls;
#[path = "api/webhook.rs"]
mod webhook;
