//! Aggregated APIs. One that is unavailable is only progressing, since its server usually starts in the same sync.

use wharf_manifest::Object;

use super::{Health, Status, condition, text};

pub(super) fn check(object: &Object) -> Health {
    let Some(available) = condition(object, "Available") else {
        return Status::Progressing.because("The API server has not tried it yet");
    };
    let status = if available["status"] == "True" { Status::Healthy } else { Status::Progressing };
    status.because(text(&available["message"]))
}
