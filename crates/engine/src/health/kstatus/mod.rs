//! Whether an object has reached its desired state, by the rules that Flux waits for: kstatus, and its own for Jobs.

#[cfg(test)]
mod tests;
mod workload;

use std::fmt;

use serde_json::Value;
use wharf_manifest::Object;

use self::Status::{Current, Failed, InProgress, Terminating};
use super::{condition, holds, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Current,
    InProgress,
    Failed,
    Terminating,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Current => "Current",
            InProgress => "InProgress",
            Failed => "Failed",
            Terminating => "Terminating",
        }
    }

    pub fn because(self, message: impl Into<String>) -> Reading {
        Reading { status: self, message: message.into() }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The message is empty when the status says it all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub status: Status,
    pub message: String,
}

const CURRENT: Reading = Reading { status: Current, message: String::new() };

/// Every object has a reading. One that says nothing of its state is current.
pub fn of(object: &Object) -> Reading {
    if object.is("batch", "Job") {
        return job(object);
    }
    if object.is_terminating() {
        return Terminating.because("Waiting to be deleted");
    }
    if let Some(reading) = unobserved(object).or_else(|| standard_conditions(object)) {
        return reading;
    }
    match (object.group(), object.kind()) {
        ("", "ConfigMap" | "Secret") | ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => CURRENT,
        ("", "PersistentVolumeClaim") if object.text(&["status", "phase"]) == "Bound" => CURRENT,
        ("", "PersistentVolumeClaim") => InProgress.because("Waiting to be bound"),
        ("", "Pod") => pod(object),
        ("", "Service") => service(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        ("apps" | "extensions", "DaemonSet") => workload::daemon_set(object),
        ("apps" | "extensions", "Deployment") => workload::deployment(object),
        ("apps" | "extensions", "ReplicaSet") => workload::replica_set(object),
        ("apps", "StatefulSet") => workload::stateful_set(object),
        _ => match condition(object, "Ready") {
            Some(ready) if matches!(text(&ready["status"]), "False" | "Unknown") => InProgress.because(why(ready)),
            _ => CURRENT,
        },
    }
}

/// The reading of an object whose status is about another generation. It also goes before any CEL expression.
pub fn unobserved(object: &Object) -> Option<Reading> {
    let generation = object.at(&["metadata", "generation"]).as_i64()?;
    let observed = object.at(&["status", "observedGeneration"]).as_i64().filter(|seen| *seen != generation)?;
    Some(InProgress.because(format!("The status is of generation {observed}, not of {generation}")))
}

/// Whichever is listed first counts.
fn standard_conditions(object: &Object) -> Option<Reading> {
    conditions(object).find_map(|(name, status, it)| match (name, status) {
        ("Reconciling", "True") => Some(InProgress.because(why(it))),
        ("Stalled", "True") => Some(Failed.because(why(it))),
        _ => None,
    })
}

/// Plain kstatus is content once a Job has started. Flux waits for its end, and looks at nothing else.
fn job(object: &Object) -> Reading {
    if object.at(&["spec", "suspend"]) == true {
        return Current.because("Suspended");
    }
    let ending = conditions(object).find_map(|(name, status, it)| match (name, status) {
        ("Complete", "True") => Some(CURRENT),
        ("Failed", "True") => Some(Failed.because(why(it))),
        _ => None,
    });
    ending.unwrap_or_else(|| InProgress.because("Waiting for the Job to complete"))
}

/// kstatus fails a Pod that is still unschedulable after 15 seconds. With no clock here, it stays in progress.
fn pod(object: &Object) -> Reading {
    let is_crashing = |container: &&Value| container["state"]["waiting"]["reason"] == "CrashLoopBackOff";
    match object.text(&["status", "phase"]) {
        "Succeeded" => CURRENT,
        "Failed" => Current.because("It has ended, with a failure"),
        "Running" if holds(object, "Ready").is_some() => CURRENT,
        "Running" => match object.items(&["status", "containerStatuses"]).iter().find(is_crashing) {
            Some(container) => Failed.because(format!("The container {} keeps crashing", text(&container["name"]))),
            None => InProgress.because("Running, but not ready"),
        },
        _ => match condition(object, "PodScheduled").filter(|it| it["status"] == "False") {
            Some(unscheduled) => InProgress.because(why(unscheduled)),
            None => InProgress.because("Waiting to start"),
        },
    }
}

/// The load balancer itself is not waited for.
fn service(object: &Object) -> Reading {
    match (object.text(&["spec", "type"]), object.text(&["spec", "clusterIP"])) {
        ("LoadBalancer", "") => InProgress.because("Waiting for a cluster IP"),
        _ => CURRENT,
    }
}

fn definition(object: &Object) -> Reading {
    let settled = conditions(object).find_map(|(name, status, it)| match (name, status) {
        ("Established", "True") => Some(CURRENT),
        ("Established", "False") if it["reason"] == "Installing" => None,
        ("Established" | "NamesAccepted", "False") => Some(Failed.because(why(it))),
        _ => None,
    });
    settled.unwrap_or_else(|| InProgress.because("Waiting to be established"))
}

/// Each with its type and status.
fn conditions(object: &Object) -> impl Iterator<Item = (&str, &str, &Value)> {
    object.items(&["status", "conditions"]).iter().map(|it| (text(&it["type"]), text(&it["status"]), it))
}

fn why(condition: &Value) -> &str {
    Some(text(&condition["message"])).filter(|message| !message.is_empty()).unwrap_or(text(&condition["reason"]))
}
