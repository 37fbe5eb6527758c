//! The API, through the port of a real `wharf serve`.

#[path = "api/access/mod.rs"]
mod access;
#[path = "api/actions/mod.rs"]
mod actions;
#[path = "api/apps.rs"]
mod apps;
#[path = "api/clusters.rs"]
mod clusters;
#[path = "api/probes.rs"]
mod probes;
#[path = "api/program.rs"]
mod program;
#[path = "api/registry/mod.rs"]
mod registry;
#[path = "api/server.rs"]
mod server;
#[path = "api/sets/mod.rs"]
mod sets;
#[path = "api/sign_in.rs"]
mod sign_in;
#[path = "api/tls.rs"]
mod tls;
#[path = "api/walk.rs"]
mod walk;
#[path = "api/webhook.rs"]
mod webhook;
