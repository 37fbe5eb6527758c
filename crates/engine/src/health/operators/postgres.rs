//! CloudNativePG's Clusters, whose phase is a sentence.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, unreported};
use crate::health::{Health, Status};

/// How the phases begin in which the primary is lost or the operator cannot go on.
const FAILURES: [&str; 7] = [
    "Cluster cannot ",
    "Cluster has incomplete or invalid image catalog",
    "Cluster is unrecoverable",
    "Failing over",
    "Invalid cluster definition",
    "Unable to create required cluster objects",
    "Waiting for user action",
];

pub(super) fn cluster(cluster: &Object) -> Health {
    if cluster.annotation("cnpg.io/reconciliationLoop") == Some("disabled") {
        return Status::Suspended.because("Its reconciliation is turned off");
    }
    if let Some(hibernation) = Condition::named(cluster, "cnpg.io/hibernation") {
        return hibernation.means(match hibernation.reason() {
            _ if hibernation.is_true() => Status::Suspended,
            "WrongAnnotationValue" => Status::Degraded,
            _ => Status::Progressing,
        });
    }
    let phase = cluster.text(&["status", "phase"]);
    let status = match phase {
        "" => return unreported(),
        "Cluster in healthy state" => Status::Healthy,
        _ if FAILURES.iter().any(|failure| phase.starts_with(failure)) => Status::Degraded,
        _ => Status::Progressing,
    };
    match cluster.text(&["status", "phaseReason"]) {
        "" => status.because(phase),
        reason => status.because(format!("{phase}: {reason}")),
    }
}
