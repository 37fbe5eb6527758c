//! VolumeSnapshots and their contents.

use wharf_manifest::Object;

use crate::health::{HEALTHY, Health, Status};

pub(super) fn check(object: &Object) -> Health {
    if object.at(&["status", "readyToUse"]) == true {
        HEALTHY
    } else if object.at(&["status", "error"]).is_object() {
        Status::Degraded.because(object.text(&["status", "error", "message"]))
    } else {
        Status::Progressing.because("The snapshot is not ready to use yet")
    }
}
