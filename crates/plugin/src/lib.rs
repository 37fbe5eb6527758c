//! Both ends of Argo CD's protocol for config management plugins.
//!
//! A plugin is a few commands, named in a `plugin.yaml`, that run in a sidecar with no token. The sidecar is a
//! [`Server`] on a Unix socket. The controller finds those through [`Sidecars`], sends an [`Archive`] of the
//! repository, and gets manifests back. Argo CD's own sidecar can stand in for ours.

mod archive;
mod client;
mod config;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod server;
pub mod unpack;
mod wire;

pub use archive::{Archive, PackError};
pub use client::{Error, Request, Roster, Sidecar, Sidecars};
pub use config::{Config, ConfigError};
pub use server::{Server, StartError};
pub use wire::Parameter;

/// Where sidecars put their sockets, unless [`SOCKETS_VARIABLE`] says otherwise.
pub const DEFAULT_SOCKETS: &str = "/home/argocd/cmp-server/plugins";
pub const SOCKETS_VARIABLE: &str = "ARGOCD_PLUGINSOCKFILEPATH";

const SOCKET_ENDING: &str = ".sock";
const MAX_OUTPUT_MIB: usize = 64;

/// Whether a plugin may have this name, which becomes that of a file.
fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c == '/' || c.is_control())
}
