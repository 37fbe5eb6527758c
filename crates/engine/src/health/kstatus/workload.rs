//! The kinds that count their Pods.

use wharf_manifest::Object;

use super::Status::{Failed, InProgress};
use super::{CURRENT, Reading, condition, holds, why};

pub(super) fn deployment(object: &Object) -> Reading {
    let progress = condition(object, "Progressing");
    if let Some(overdue) = progress.filter(|it| it["reason"] == "ProgressDeadlineExceeded") {
        return Failed.because(why(overdue));
    }
    // With no deadline, Kubernetes reports no progress.
    let is_rolled_out = progress.is_some_and(|it| it["status"] == "True" && it["reason"] == "NewReplicaSetAvailable")
        || object.at(&["spec", "progressDeadlineSeconds"]).as_i64().is_none_or(|it| it == i64::from(i32::MAX));
    let wanted = wanted(object);
    lacking(object, wanted, &[("replicas", "created"), ("updatedReplicas", "updated")])
        .or_else(|| surplus(object, wanted))
        .or_else(|| lacking(object, count(object, "updatedReplicas"), &[("availableReplicas", "available")]))
        .or_else(|| lacking(object, wanted, &[("readyReplicas", "ready")]))
        .or_else(|| (!is_rolled_out).then(|| InProgress.because("Waiting for the new ReplicaSet")))
        .or_else(|| holds(object, "Available").is_none().then(|| InProgress.because("Waiting to be available")))
        .unwrap_or(CURRENT)
}

pub(super) fn stateful_set(object: &Object) -> Reading {
    if object.text(&["spec", "updateStrategy", "type"]) == "OnDelete" {
        return CURRENT;
    }
    let wanted = wanted(object);
    let rollout = || match object.at(&["spec", "updateStrategy", "rollingUpdate", "partition"]).as_i64() {
        Some(partition) => lacking(object, wanted.saturating_sub(partition), &[("updatedReplicas", "updated")]),
        None => lacking(object, wanted, &[("currentReplicas", "current")]).or_else(|| {
            (object.text(&["status", "currentRevision"]) != object.text(&["status", "updateRevision"]))
                .then(|| InProgress.because("Waiting for the new revision"))
        }),
    };
    lacking(object, wanted, &[("replicas", "created"), ("readyReplicas", "ready")])
        .or_else(|| surplus(object, wanted))
        .or_else(rollout)
        .unwrap_or(CURRENT)
}

pub(super) fn replica_set(object: &Object) -> Reading {
    let counts = [("fullyLabeledReplicas", "labelled"), ("availableReplicas", "available"), ("readyReplicas", "ready")];
    (holds(object, "ReplicaFailure").map(|message| InProgress.because(message)))
        .or_else(|| lacking(object, wanted(object), &counts))
        .or_else(|| surplus(object, wanted(object)))
        .unwrap_or(CURRENT)
}

pub(super) fn daemon_set(object: &Object) -> Reading {
    let counts = [
        ("currentNumberScheduled", "scheduled"),
        ("updatedNumberScheduled", "updated"),
        ("numberAvailable", "available"),
        ("numberReady", "ready"),
    ];
    let is_seen =
        [["metadata", "generation"], ["status", "observedGeneration"]].iter().all(|it| object.at(it).is_i64());
    match object.at(&["status", "desiredNumberScheduled"]).as_i64().filter(|_| is_seen) {
        Some(wanted) => lacking(object, wanted, &counts).unwrap_or(CURRENT),
        None => InProgress.because("Waiting for its controller"),
    }
}

fn wanted(object: &Object) -> i64 {
    object.at(&["spec", "replicas"]).as_i64().unwrap_or(1)
}

fn count(object: &Object, field: &str) -> i64 {
    object.at(&["status", field]).as_i64().unwrap_or(0)
}

/// The first of the status's counts that falls short. Each comes with the word for it.
fn lacking(object: &Object, wanted: i64, counts: &[(&str, &str)]) -> Option<Reading> {
    let (field, word) = counts.iter().find(|(field, _)| count(object, field) < wanted)?;
    Some(InProgress.because(format!("{} of {wanted} Pods are {word}", count(object, field))))
}

fn surplus(object: &Object, wanted: i64) -> Option<Reading> {
    let present = count(object, "replicas");
    (present > wanted).then(|| InProgress.because(format!("There are still {present} Pods, for {wanted} wanted")))
}
