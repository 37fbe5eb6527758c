//! MinIO's Tenants, whose state is a sentence.

use wharf_manifest::Object;

use crate::health::conditions::unreported;
use crate::health::{HEALTHY, Health, Status};

/// How the states begin that only a person can end. Any other is a step of the operator's work.
const FAILURES: [&str; 5] = [
    "Another MinIO Tenant already exists",
    "Different versions across MinIO",
    "Pool Decommissioning Not Allowed",
    "Statefulset not controlled by operator",
    "Tenant credentials are not set properly",
];

pub(super) fn tenant(tenant: &Object) -> Health {
    match tenant.text(&["status", "currentState"]) {
        "" => unreported(),
        "Initialized" | "Ready" => HEALTHY,
        state if FAILURES.iter().any(|failure| state.starts_with(failure)) => Status::Degraded.because(state),
        state => Status::Progressing.because(state),
    }
}
