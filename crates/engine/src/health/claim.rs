//! PersistentVolumeClaims.

use wharf_manifest::Object;

use super::{HEALTHY, Health, Status};

pub(super) fn check(claim: &Object) -> Health {
    match claim.text(&["status", "phase"]) {
        "Bound" => HEALTHY,
        "Pending" => Status::Progressing.because("Waiting for a volume"),
        "Lost" => Status::Degraded.because("Its volume is gone"),
        _ => Status::Unknown.because("The claim reports no known phase"),
    }
}
