//! Strimzi's kinds. Warnings stand among their conditions, and decide nothing.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, by_condition};
use crate::health::{Health, Status};

pub(super) fn check(object: &Object) -> Health {
    if let Some(paused) = Condition::holding(object, &["ReconciliationPaused"]) {
        return paused.means(Status::Suspended);
    }
    // Unlike a success, a failure counts whichever generation the status names, as Argo CD's users expect.
    match Condition::holding(object, &["NotReady"]) {
        Some(unready) if unready.reason() == "Creating" => unready.means(Status::Progressing),
        Some(unready) => unready.means(Status::Degraded),
        None => by_condition(object, "Ready"),
    }
}
