//! Whether an object works, judged from the object alone.
//!
//! The verdicts are those that Argo CD's users know, since their alerts and pipelines wait for them.

mod api_service;
mod autoscaler;
mod claim;
mod conditions;
mod job;
pub mod kstatus;
mod network;
mod operators;
mod pod;
mod script;
#[cfg(test)]
mod tests;
mod workload;

use std::fmt;

use serde_json::Value;
use wharf_manifest::{GroupKind, Object};

pub use self::script::{Script, script_failure};

type Check = fn(&Object) -> Health;

/// Ordered from best to worst, so the health of many objects is the maximum of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    Healthy,
    Suspended,
    Progressing,
    /// Declared but absent. No check gives this, as a check needs a live object.
    Missing,
    Degraded,
    Unknown,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Healthy, Self::Suspended, Self::Progressing, Self::Missing, Self::Degraded, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "Healthy",
            Self::Suspended => "Suspended",
            Self::Progressing => "Progressing",
            Self::Missing => "Missing",
            Self::Degraded => "Degraded",
            Self::Unknown => "Unknown",
        }
    }

    fn because(self, message: impl Into<String>) -> Health {
        Health { status: self, message: message.into() }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A verdict. The message is empty when the status says it all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub status: Status,
    pub message: String,
}

const HEALTHY: Health = Health { status: Status::Healthy, message: String::new() };

/// The health of a live object, or `None` if its kind has no check.
pub fn assess(object: &Object) -> Option<Health> {
    let Some(leaving) = leaving(object) else {
        return check_for(object.group(), object.kind()).map(|check| check(object));
    };
    // An operator's failure is often what keeps the object from going, so it is not hidden.
    let verdict = operators::check_for(object.group(), object.kind()).map(|check| check(object));
    Some(verdict.filter(|verdict| verdict.status == Status::Degraded).unwrap_or(leaving))
}

/// The health of an object of any kind that is being deleted. A hook that is held for its outcome does not count.
pub fn leaving(object: &Object) -> Option<Health> {
    let is_leaving =
        object.is_terminating() && !object.finalizers().any(|finalizer| finalizer == crate::hook::FINALIZER);
    is_leaving.then(|| Status::Progressing.because("Waiting to be deleted"))
}

/// Whether [`assess`] reads the body of this kind, so that watching its metadata is not enough.
pub fn has_check(kind: &GroupKind) -> bool {
    check_for(&kind.group, &kind.kind).is_some()
}

fn check_for(group: &str, kind: &str) -> Option<Check> {
    Some(match (group, kind) {
        ("", "PersistentVolumeClaim") => claim::check,
        ("", "Pod") => pod::check,
        ("", "Service") => network::service,
        ("apiregistration.k8s.io", "APIService") => api_service::check,
        ("apps", "DaemonSet") => workload::daemon_set,
        ("apps", "Deployment") => workload::deployment,
        ("apps", "ReplicaSet") => workload::replica_set,
        ("apps", "StatefulSet") => workload::stateful_set,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaler::check,
        ("batch", "Job") => job::check,
        ("networking.k8s.io" | "extensions", "Ingress") => network::load_balancer,
        _ => return operators::check_for(group, kind),
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn condition<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    object.items(&["status", "conditions"]).iter().find(|condition| condition["type"] == name)
}

/// The message of a condition, if the condition holds.
fn holds<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    condition(object, name).filter(|condition| condition["status"] == "True").map(|found| text(&found["message"]))
}
