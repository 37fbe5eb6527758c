//! Crossplane's own kinds, and the managed resources of its providers and Upbound's.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, unreported};
use crate::health::{HEALTHY, Health, Status};

/// False when the last attempt to bring the object about failed.
const ATTEMPTS: [&str; 2] = ["Synced", "LastAsyncOperation"];
/// Each kind has some of these. They are false while it is being set up, which can take an hour.
const GOALS: [&str; 8] =
    ["Ready", "Healthy", "RevisionHealthy", "RuntimeHealthy", "Established", "Offered", "ValidPipeline", "Succeeded"];

pub(super) fn check(object: &Object) -> Health {
    if object.annotation("crossplane.io/paused") == Some("true") {
        return Status::Suspended.because("Its reconciliation is paused");
    }
    if let Some(failure) = Condition::failing(object, &ATTEMPTS) {
        // The annotation is gone, and its controller has yet to notice.
        let was_paused = failure.reason() == "ReconcilePaused";
        return failure.means(if was_paused { Status::Progressing } else { Status::Degraded });
    }
    if let Some(verdict) = of_package(object) {
        return verdict;
    }
    let goals = || Condition::all(object).filter(|condition| GOALS.contains(&condition.name()));
    let unsynced = || Condition::named(object, "Synced").filter(|synced| synced.is_stale());
    match goals().find(|goal| !goal.is_true()).or_else(unsynced) {
        Some(unmet) => unmet.means(Status::Progressing),
        None if goals().next().is_some() || is_only_data(object) => HEALTHY,
        None => unreported(),
    }
}

/// A package's `Healthy` speaks of the revision that runs, which is the old one for as long as the new is not installed.
/// A Provider that has had a revision and lacks either is degraded, as Argo CD's users expect.
fn of_package(package: &Object) -> Option<Health> {
    let installed = Condition::named(package, "Installed")?;
    let healthy = Condition::named(package, "Healthy");
    let unmet = healthy.into_iter().chain([installed]).find(|condition| !condition.is_true())?;
    let has_failed = package.kind() == "Provider" && healthy.is_some() && unmet.is_false();
    Some(unmet.means(if has_failed { Status::Degraded } else { Status::Progressing }))
}

/// No controller reports on these. A managed resource may have such a name too, but it has `forProvider`.
fn is_only_data(object: &Object) -> bool {
    let kind = object.kind();
    let is_configuration = kind.ends_with("Config") || kind.ends_with("ConfigUsage");
    (is_configuration || matches!(kind, "Composition" | "CompositionRevision" | "Lock"))
        && object.at(&["spec", "forProvider"]).is_null()
}
