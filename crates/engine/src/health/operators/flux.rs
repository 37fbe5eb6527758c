//! Flux's kinds, which all sum up their state in `Ready`.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, is_stale, unreported, unseen};
use crate::health::{HEALTHY, Health, Status};

pub(super) fn check(object: &Object) -> Health {
    if object.at(&["spec", "suspend"]) == true {
        return Status::Suspended.because("Its reconciliation is suspended");
    }
    // Such a repository is only an address, and gets no status.
    if object.kind() == "HelmRepository" && object.text(&["spec", "type"]) == "oci" {
        return HEALTHY;
    }
    if let Some(stalled) = Condition::holding(object, &["Stalled"]) {
        return stalled.means(Status::Degraded);
    }
    let Some(ready) = Condition::named(object, "Ready") else { return unreported() };
    let reconciling = Condition::holding(object, &["Reconciling"]);
    // A first try at new work. A retry has the reason `ProgressingWithRetry`, and a failure may leave `Progressing`.
    let is_first_try = reconciling.is_some_and(|reconciling| {
        matches!(reconciling.reason(), "NewGeneration" | "Scanning" | "AccessingRepository" | "ApplyingPolicy")
    });
    match ready.status() {
        "False" if is_first_try || ready.reason() == "Progressing" => ready.means(Status::Progressing),
        // The status's own generation moves only on success, so it says nothing of a failure.
        "True" if is_stale(object) => unseen(),
        _ => ready.verdict(),
    }
}
