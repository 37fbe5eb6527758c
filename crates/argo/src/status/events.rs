//! The Events that a change of status calls for, with the reasons that Argo CD gives them.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use wharf_manifest::{OWN_MANAGER, Object};

use crate::application::Application;
use crate::operation::{OperationState, Phase};
use crate::whole_seconds;

const LONGEST_MESSAGE: usize = 1000;

pub fn events(before: &Application, after: &Application, now: Timestamp) -> Vec<Object> {
    let mut notes: Vec<(&str, &str, String)> = Vec::new();
    let [old_record, new_record] = [before, after].map(|app| app.object.at(&["status", "operationState"]));
    if old_record != new_record
        && let earlier = before.operation_state()
        && let Some(state) = after.operation_state().filter(|state| Some(state) != earlier.as_ref())
    {
        if earlier.is_none_or(|earlier| earlier.phase.is_final() || earlier.operation != state.operation) {
            notes.push(("Normal", "OperationStarted", started(&state)));
        }
        if state.phase.is_final() {
            let severity = if state.phase == Phase::Succeeded { "Normal" } else { "Warning" };
            notes.push((severity, "OperationCompleted", completed(&state)));
        }
    }
    for aspect in ["sync", "health"] {
        let [old, new] = [before, after].map(|app| app.object.text(&["status", aspect, "status"]));
        notes.extend(
            (old != new).then(|| ("Normal", "ResourceUpdated", format!("Updated {aspect} status: {old} -> {new}"))),
        );
    }
    let queued = |((severity, reason, message), place): ((&str, &str, String), i64)| {
        let mut event = event(&after.object, severity, reason, &message, now + SignedDuration::from_nanos(place));
        // It may wait long in a queue.
        event.rest();
        event
    };
    notes.into_iter().zip(0..).map(queued).collect()
}

/// It is named after its object and its nanosecond.
pub fn event(about: &Object, severity: &str, reason: &str, message: &str, now: Timestamp) -> Object {
    let stem = about.name()[..about.name().floor_char_boundary(200)].trim_end_matches(['.', '-']);
    let (namespace, time) = (about.namespace(), whole_seconds(now));
    Object::new(json!({
        "apiVersion": "v1", "kind": "Event",
        "metadata": {"name": format!("{stem}.{:x}", now.as_nanosecond()), "namespace": namespace},
        "involvedObject": {"apiVersion": about.api_version(), "kind": about.kind(), "namespace": namespace, "name": about.name(), "uid": about.uid()},
        "type": severity, "reason": reason, "message": message[..message.floor_char_boundary(LONGEST_MESSAGE)],
        "source": {"component": OWN_MANAGER}, "firstTimestamp": time, "lastTimestamp": time, "count": 1,
    }))
}

fn revision(state: &OperationState) -> String {
    state.sync_result.as_ref().map(|result| format!(" to {}", result.edition.label())).unwrap_or_default()
}

fn started(state: &OperationState) -> String {
    match state.parsed().initiated_by {
        by if by.automated => format!("Initiated automated sync{}", revision(state)),
        by if by.username.is_empty() => format!("Initiated sync{}", revision(state)),
        by => format!("{} initiated sync{}", by.username, revision(state)),
    }
}

fn completed(state: &OperationState) -> String {
    let what = if state.parsed().is_partial() { "Partial sync operation" } else { "Sync operation" };
    let how =
        if state.phase == Phase::Succeeded { "succeeded".to_owned() } else { format!("failed: {}", state.message) };
    format!("{what}{} {how}", revision(state))
}
