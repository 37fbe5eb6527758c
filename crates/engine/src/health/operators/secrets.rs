//! Sealed Secrets and External Secrets.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, by_condition, unreported};
use crate::health::{Health, Status};

pub(super) fn sealed(object: &Object) -> Health {
    by_condition(object, "Synced")
}

pub(super) fn external(object: &Object) -> Health {
    by_condition(object, "Ready")
}

/// Older operators append a condition for each state that they pass through, so the last one counts.
pub(super) fn cluster_external(object: &Object) -> Health {
    let states = Condition::all(object).filter(|condition| match condition.name() {
        "NotReady" | "PartiallyReady" => condition.is_true(),
        name => name == "Ready",
    });
    match states.last() {
        Some(state) if state.name() == "Ready" => state.verdict(),
        Some(state) => state.means(Status::Degraded),
        None => unreported(),
    }
}
