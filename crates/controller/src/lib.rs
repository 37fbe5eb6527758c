//! Schedules the work: feeds the engine and carries out its steps.
//!
//! Each app has a task of its own, which sleeps until something that it depends on changes. Apps learn of each other
//! only through the board, so one that hangs or panics costs nobody else.

mod app;
mod backoff;
mod board;
mod crew;
mod doorbell;
mod fleet;
pub mod flux;
mod inspector;
mod mailbox;
mod monitor;
mod sets;
mod supervisor;
mod surroundings;
mod survey;
mod takeover;
mod target;
mod vital;
mod watching;
mod world;

use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use wharf_argo::Application;
use wharf_argo::control::Mode;
use wharf_cluster::Lease;

pub use board::Folder;
pub use doorbell::{Answer, Concern, Doorbell};
pub use fleet::Fleet;
pub use inspector::{Destination, Inspector, Preview, Proposal, list_flux_apps};
pub use monitor::{MetricsOptions, Monitor, Readiness};
pub use sets::{ChangedApp, KeptApp, SetPreview, preview_set};
pub use surroundings::{Surroundings, follow as follow_surroundings};
pub use world::{Tools, application_sets, applications, config_maps, projects, secrets};

/// The whole stop must fit into the few seconds that a process gets after SIGTERM.
const RELEASE_DEADLINE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Config {
    /// Where the Applications, the settings and the ledgers are.
    pub namespace: String,
    /// The name on the Lease.
    pub identity: String,
    pub mode: Mode,
    /// In place of `timeout.reconciliation`.
    pub poll_interval: Option<Duration>,
    /// Where the artifacts of Flux's sources are served, once there is a source.
    pub artifact_listen: std::net::SocketAddr,
}

/// Runs its share of the apps whenever this process holds a Lease, until `stop`.
pub async fn serve(tools: Tools, config: Config, monitor: Monitor, stop: CancellationToken) {
    tokio::select! {
        () = take_turns(tools, config, &monitor, stop) => {}
        never = monitor.inspect() => match never {},
    }
}

async fn take_turns(tools: Tools, config: Config, monitor: &Monitor, stop: CancellationToken) {
    let mut lease = Lease::new(&tools.api, &config.namespace, &config.identity, config.mode.name());
    while let Some(tenure) = stop.run_until_cancelled(lease.acquire()).await {
        tokio::select! {
            () = lease.hold(&tenure) => tracing::warn!("another process has taken the Lease"),
            () = supervisor::run(&tools, &config, &tenure, monitor, &stop) => {}
        }
        tokio::time::timeout(RELEASE_DEADLINE, lease.release(&tenure)).await.ok();
        monitor.reach(monitor::Stage::Standby);
    }
}

/// Asks whichever replica runs this version of the app to look at its sources.
pub fn patch_to_refresh(app: &Application) -> Value {
    let (version, annotations) = (app.object.resource_version(), json!({Application::REFRESH: "normal"}));
    json!({"metadata": {"resourceVersion": version, "annotations": annotations}})
}
