//! The Prometheus operator's servers.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, unreported};
use crate::health::{Health, Status};

pub(super) fn check(object: &Object) -> Health {
    if object.at(&["spec", "paused"]) == true {
        return Status::Suspended.because("Its reconciliation is paused");
    }
    if let Some(failure) = Condition::failing(object, &["Reconciled"]) {
        return failure.means(Status::Degraded);
    }
    match Condition::named(object, "Available") {
        // `Available` has a third status, `Degraded`, for when only some pods are ready, as in every rolling update.
        Some(available) if available.reason() == "SomePodsNotReady" => available.means(Status::Progressing),
        Some(available) => available.verdict(),
        None => unreported(),
    }
}
