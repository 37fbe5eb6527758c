//! Argo's analyses, Workflows, Events and ApplicationSets. Their templates have no status, and so no health.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, unreported};
use crate::health::{HEALTHY, Health, Status};

/// AnalysisRuns and Experiments.
pub(super) fn analysis(object: &Object) -> Health {
    let status = match object.text(&["status", "phase"]) {
        "" => return unreported(),
        "Pending" | "Running" => Status::Progressing,
        "Successful" => Status::Healthy,
        "Failed" | "Error" => Status::Degraded,
        // `Inconclusive` leaves the decision to a person.
        _ => Status::Unknown,
    };
    in_its_words(object, status)
}

/// A suspended Workflow is still running: as a hook, it must keep its sync waiting.
pub(super) fn workflow(object: &Object) -> Health {
    let status = match object.text(&["status", "phase"]) {
        "" => return unreported(),
        "Pending" | "Running" => Status::Progressing,
        "Succeeded" => Status::Healthy,
        "Failed" | "Error" => Status::Degraded,
        _ => Status::Unknown,
    };
    in_its_words(object, status)
}

fn in_its_words(object: &Object, status: Status) -> Health {
    match object.text(&["status", "message"]) {
        "" => status.because(format!("Its phase is {}", object.text(&["status", "phase"]))),
        message => status.because(message),
    }
}

/// It has no status until its first run. One that is suspended stays healthy, so that no wave waits for it.
pub(super) fn cron_workflow(object: &Object) -> Health {
    Condition::holding(object, &["SpecError", "SubmissionError"]).map_or(HEALTHY, |error| error.means(Status::Degraded))
}

/// EventBuses, EventSources and Sensors. Each condition is a step that starts as unknown, and `Deployed` is the last.
pub(super) fn events(object: &Object) -> Health {
    let failed = Condition::all(object).find(|step| step.is_false());
    failed.or_else(|| Condition::named(object, "Deployed")).map_or_else(unreported, Condition::verdict)
}

pub(super) fn application_set(object: &Object) -> Health {
    let failure =
        Condition::holding(object, &["ErrorOccurred"]).or_else(|| Condition::failing(object, &["ResourcesUpToDate"]));
    (failure.map(|failure| failure.means(Status::Degraded)))
        .or_else(|| Some(Condition::holding(object, &["RolloutProgressing"])?.means(Status::Progressing)))
        .or_else(|| Condition::named(object, "ResourcesUpToDate").map(Condition::verdict))
        .unwrap_or_else(unreported)
}
