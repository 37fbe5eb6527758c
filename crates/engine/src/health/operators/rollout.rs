//! Argo Rollouts. Since 1.0 the controller writes a phase; for older ones it is worked out from the counts.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, is_behind, is_stale, unreported, unseen};
use crate::health::workload::{count, short_of};
use crate::health::{HEALTHY, Health, Status};

/// The generation of the Deployment that `workloadRef` names.
const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";

pub(super) fn check(rollout: &Object) -> Health {
    let workload = rollout.at(&["metadata", "annotations", WORKLOAD_GENERATION]);
    let is_workload_unseen = rollout.at(&["spec", "workloadRef"]).is_object()
        && is_behind(rollout.at(&["status", "workloadObservedGeneration"]), workload);
    if is_stale(rollout) || is_workload_unseen {
        return unseen();
    }
    // A promotion only empties this list, and the phase follows later.
    let is_resuming = rollout.at(&["status", "controllerPause"]) == true && !is_paused(rollout);
    let status = match rollout.text(&["status", "phase"]) {
        "" => return without_phase(rollout),
        "Paused" if is_resuming => return Status::Progressing.because("The rollout is resuming"),
        "Paused" => Status::Suspended,
        "Healthy" => Status::Healthy,
        "Progressing" => Status::Progressing,
        "Degraded" => Status::Degraded,
        _ => Status::Unknown,
    };
    status.because(rollout.text(&["status", "message"]))
}

fn is_paused(rollout: &Object) -> bool {
    rollout.at(&["spec", "paused"]) == true || !rollout.items(&["status", "pauseConditions"]).is_empty()
}

fn without_phase(rollout: &Object) -> Health {
    let is_failure = |condition: &Condition| {
        (condition.name() == "InvalidSpec" && !condition.is_false())
            || matches!(condition.reason(), "RolloutAborted" | "ProgressDeadlineExceeded")
    };
    if let Some(failure) = Condition::all(rollout).find(is_failure) {
        return failure.means(Status::Degraded);
    }
    if is_paused(rollout) {
        return Status::Suspended.because("The rollout is paused");
    }
    if rollout.text(&["status", "currentPodHash"]).is_empty() {
        return unreported();
    }
    let updated = count(rollout, "updatedReplicas");
    short_of(updated, rollout.at(&["spec", "replicas"]).as_u64().unwrap_or(1), "updated")
        .or_else(|| short_of(count(rollout, "availableReplicas"), updated, "available"))
        .or_else(|| still_to_do(rollout).map(|step| Status::Progressing.because(step)))
        .unwrap_or(HEALTHY)
}

fn still_to_do(rollout: &Object) -> Option<&'static str> {
    let current = rollout.text(&["status", "currentPodHash"]);
    let stable =
        rollout.at(&["status", "stableRS"]).as_str().or(rollout.at(&["status", "canary", "stableRS"]).as_str());
    if rollout.at(&["spec", "strategy", "blueGreen"]).is_object() {
        if rollout.text(&["status", "blueGreen", "activeSelector"]) != current {
            return Some("The active Service has yet to switch to the new pods");
        }
        return stable
            .is_some_and(|stable| stable != current)
            .then_some("The new pods have yet to pass their analysis");
    }
    // Behind a traffic router, old pods are kept for a while on purpose.
    let is_routed = rollout.at(&["spec", "strategy", "canary", "trafficRouting"]).is_object();
    if !is_routed && count(rollout, "replicas") > count(rollout, "updatedReplicas") {
        return Some("Old pods have yet to stop");
    }
    (stable != Some(current)).then_some("The canary has steps left")
}
