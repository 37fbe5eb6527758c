//! Jobs. Only a condition that is true counts, so a resumed Job is progressing until it ends.

use wharf_manifest::Object;

use super::{Health, Status, holds};

pub(super) fn check(job: &Object) -> Health {
    [("Failed", Status::Degraded), ("Complete", Status::Healthy), ("Suspended", Status::Suspended)]
        .into_iter()
        .find_map(|(condition, status)| Some(status.because(holds(job, condition)?)))
        .unwrap_or_else(|| Status::Progressing.because("The job has not finished"))
}
