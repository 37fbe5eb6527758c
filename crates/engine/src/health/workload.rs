//! The kinds that roll out Pods. Their counts mean nothing until the controller has seen the current spec.

use wharf_manifest::Object;

use super::conditions::unseen;
use super::{HEALTHY, Health, Status, condition, holds, text};

pub(super) fn deployment(object: &Object) -> Health {
    if object.at(&["spec", "paused"]) == true {
        return Status::Suspended.because("The rollout is paused");
    }
    if is_unseen(object) {
        return unseen();
    }
    if let Some(late) = condition(object, "Progressing").filter(|found| found["reason"] == "ProgressDeadlineExceeded") {
        let message = format!("The rollout passed its progress deadline. {}", text(&late["message"]));
        return Status::Degraded.because(message.trim_end());
    }
    let updated = count(object, "updatedReplicas");
    short_of(updated, wanted(object), "updated")
        .or_else(|| {
            let old = count(object, "replicas").saturating_sub(updated);
            (old > 0).then(|| Status::Progressing.because(format!("Old pods that have yet to stop: {old}")))
        })
        .or_else(|| short_of(count(object, "availableReplicas"), updated, "available"))
        .unwrap_or(HEALTHY)
}

pub(super) fn replica_set(object: &Object) -> Health {
    if is_unseen(object) {
        return unseen();
    }
    match holds(object, "ReplicaFailure") {
        Some(message) => Status::Degraded.because(message),
        None => short_of(count(object, "availableReplicas"), wanted(object), "available").unwrap_or(HEALTHY),
    }
}

pub(super) fn daemon_set(object: &Object) -> Health {
    if is_unseen(object) {
        return unseen();
    }
    if updates_on_delete(object) {
        return HEALTHY;
    }
    let nodes = count(object, "desiredNumberScheduled");
    short_of(count(object, "updatedNumberScheduled"), nodes, "updated")
        .or_else(|| short_of(count(object, "numberAvailable"), nodes, "available"))
        .unwrap_or(HEALTHY)
}

pub(super) fn stateful_set(object: &Object) -> Health {
    if is_unseen(object) || count(object, "observedGeneration") == 0 {
        return unseen();
    }
    if let Some(unready) = short_of(count(object, "readyReplicas"), wanted(object), "ready") {
        return unready;
    }
    if updates_on_delete(object) {
        return HEALTHY;
    }
    let rolling = object.at(&["spec", "updateStrategy", "rollingUpdate"]);
    if rolling.is_object() {
        // Pods below the partition stay at the old revision on purpose, so the revisions need never meet.
        let due = rolling["partition"].as_u64().map_or(0, |partition| wanted(object).saturating_sub(partition));
        return short_of(count(object, "updatedReplicas"), due, "updated").unwrap_or(HEALTHY);
    }
    match object.text(&["status", "updateRevision"]) {
        revision if revision == object.text(&["status", "currentRevision"]) => HEALTHY,
        revision => Status::Progressing.because(format!("Pods are moving to revision {revision}")),
    }
}

/// Kubernetes leaves out a count of zero.
pub(super) fn count(object: &Object, field: &str) -> u64 {
    object.at(&["status", field]).as_u64().unwrap_or(0)
}

fn wanted(object: &Object) -> u64 {
    object.at(&["spec", "replicas"]).as_u64().unwrap_or(0)
}

/// Such a rollout waits for a person, so it is never waited for.
fn updates_on_delete(object: &Object) -> bool {
    object.text(&["spec", "updateStrategy", "type"]) == "OnDelete"
}

fn is_unseen(object: &Object) -> bool {
    object.at(&["metadata", "generation"]).as_u64().unwrap_or(0) > count(object, "observedGeneration")
}

pub(super) fn short_of(have: u64, want: u64, state: &str) -> Option<Health> {
    (have < want).then(|| Status::Progressing.because(format!("{have} of {want} pods are {state}")))
}
