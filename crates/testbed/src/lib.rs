//! A real control plane and Git server for tests and the demo.
//!
//! Everything is synchronous, listens on loopback only, and is removed when its value is dropped or its process dies.
//! The controller is driven only through what users see, so this crate depends on none of the product's.
//!
//! ```no_run
//! use serde_json::json;
//! use wharf_testbed::{App, ControlPlane, Controller, GitServer, objects};
//!
//! # fn main() -> anyhow::Result<()> {
//! let plane = ControlPlane::start()?;
//! let mut controller = Controller::install(&plane, "target/debug/wharf", "argocd")?;
//! controller.start()?;
//!
//! plane.client().ensure_namespace("shop")?;
//! let settings = objects::config_map("shop", "settings", json!({"colour": "blue"}));
//! let repo = GitServer::start()?.repo("shop")?;
//! repo.commit([("settings.yaml", &settings)])?;
//!
//! let app = App::create(&controller, "shop", &repo, json!({}))?;
//! app.sync(json!({}))?;
//! app.synced()?;
//! assert!(plane.client().get(&settings)?.is_some());
//! # Ok(())
//! # }
//! ```

mod app;
mod argocd;
mod argocd_server;
mod audit;
mod browser;
mod client;
mod container;
mod control_plane;
mod controller;
pub mod flux;
mod git;
mod identity;
mod kubelet;
mod loopback;
pub mod objects;
mod pki;
mod port;
mod process;
pub mod programs;
mod proxy;
pub mod remotes;
mod scratch;
mod sign_in;
pub mod standins;
mod usage;
mod wait;
mod webhook;

pub use app::App;
pub use argocd::Argocd;
pub use argocd_server::ArgocdServer;
pub use audit::{AuditMark, Request};
pub use browser::{Browser, Key, Scheme, Viewport};
pub use client::{Client, Reply};
pub use container::Container;
pub use control_plane::ControlPlane;
pub use controller::Controller;
pub use git::{Content, GitServer, Repo, Traffic};
pub use identity::IdentityProvider;
pub use kubelet::Kubelet;
pub use proxy::{Call, Fault, Proxy};
pub use usage::Usage;
pub use wait::{Outcome, throughout, until, within};
pub use webhook::{Admission, Webhook};
