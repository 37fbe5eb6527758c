//! Apps through which Argo CD deploys its own controller.

use wharf_manifest::ObjectKey;

use super::{Check, Finding, Setup};
use crate::admission::targets_this_cluster;
use crate::application::Application;
use crate::takeover::{key_of, listed_as_declared};
use crate::workload::{CURE, is_argo_cds_controller, is_workload, wants_pods};

pub fn findings(app: &Application, setup: &Setup) -> Vec<Finding> {
    let is_synced = |key: &ObjectKey| {
        let mut resources = app.object.items(&["status", "resources"]).iter();
        resources.any(|resource| key_of(resource) == *key && resource["status"] == "Synced")
    };
    // Only a stopped one that is Synced shows that Git has it stopped too.
    let would_run = |key: &ObjectKey| match setup.census.get(key) {
        Some(live) => is_argo_cds_controller(live) && (wants_pods(live) || !is_synced(key)),
        None => key.name.ends_with("-application-controller"),
    };
    let at_home = |key: &ObjectKey| targets_this_cluster(app) && key.namespace == setup.namespace && is_workload(key);
    let problem = "it is Argo CD's own application controller. Once that is stopped, Wharfinger running alone does not \
        start it again, and the app stays OutOfSync";
    let rivals = listed_as_declared(app).into_iter().filter(|key| at_home(key) && would_run(key));
    rivals
        .map(|key| Check::WorksDifferently.finds(key, problem, format!("{CURE}, when you retire Argo CD")).within(app))
        .collect()
}
