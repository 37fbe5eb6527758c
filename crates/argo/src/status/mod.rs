//! An Application's `status`, as Argo CD's users and tools read it.

mod conditions;
mod events;
mod resources;
mod results;
mod types;

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use wharf_engine::plan::{Plan, SyncStatus};
use wharf_manifest::{Object, ObjectKey};
use wharf_source::Tool;

pub use self::conditions::{about_fights, about_plan, approval_advice, reasons_held, why_held};
pub use self::events::{event, events};
pub use self::results::{SyncRecord, failure_message, set_hook_results};
pub use self::types::Status;
use self::types::{ConditionStatus, History};
use crate::application::Application;
use crate::condition::Condition;
use crate::declare::Declared;
use crate::edition::{Edition, as_stored, echo};
use crate::operation::{OperationState, Phase};
use crate::source::source_type;
use crate::whole_seconds;

/// The version in which the server prefers an object's kind.
pub type VersionOf<'a> = &'a (dyn Fn(&ObjectKey) -> String + Send + Sync);

/// What one pass over an app has to say.
#[derive(Default)]
pub struct Update<'a> {
    /// The controller's namespace.
    pub home: &'a str,
    /// Without one the sync status is Unknown, and the list of resources, which a takeover relies on, stays.
    pub compared: Option<Compared<'a>>,
    pub conditions: Vec<Condition>,
    pub operation: Option<&'a OperationState>,
    /// The refresh that the annotation asked for is done.
    pub refreshed: bool,
}

pub struct Compared<'a> {
    pub plan: &'a Plan,
    pub declared: &'a Declared,
    /// None if the source can no longer be rendered, and the plan is of the last render.
    /// A source that only lends its files has no tool.
    pub rendered: Option<(&'a Edition, &'a [Option<Tool>])>,
    pub version_of: VersionOf<'a>,
}

/// The merge patch that brings `app` up to date, for this version of it only. None if there is nothing to say.
pub fn patch(app: &Application, update: &Update, now: Timestamp) -> Option<Value> {
    let now = whole_seconds(now);
    let old = writable(app, update.operation.is_some());
    let mut new = old.clone();
    let mut conditions = update.conditions.clone();
    new.set(&["status", "sync", "status"], SyncStatus::Unknown.as_str());
    if let Some(compared) = &update.compared {
        set_comparison(&mut new, app, compared, now);
        new.set(&["status", "controllerNamespace"], update.home);
        conditions.extend(resources::truncation(compared.plan));
    }
    set_conditions(&mut new, &conditions, now);
    if let Some(state) = update.operation {
        set_operation(&mut new, app, state);
        // Older releases of Argo CD left no time, and the trigger `on-deployed` fails without one.
        if new.at(&["status", "health"]).as_object().is_some_and(|health| !health.contains_key("lastTransitionTime")) {
            new.set(&["status", "health", "lastTransitionTime"], json!(now));
        }
    }
    if update.refreshed {
        new.remove(&["metadata", "annotations", Application::REFRESH]);
    }
    if new == old {
        return None;
    }
    new.set(&["status", "reconciledAt"], json!(now));
    Some(conditional(app, &old, &new))
}

/// The patch that says that a sync has started.
pub fn patch_to_announce(app: &Application, state: &OperationState) -> Value {
    let old = writable(app, true);
    let mut new = old.clone();
    set_operation(&mut new, app, state);
    // A comparison has just led to it. Beside its revision, the old Unknown would be notified of a second time.
    let was_unknown = new.text(&["status", "sync", "status"]) == SyncStatus::Unknown.as_str();
    if was_unknown && app.operation().is_none() && state.parsed().initiated_by.automated {
        new.set(&["status", "sync", "status"], SyncStatus::OutOfSync.as_str());
    }
    conditional(app, &old, &new)
}

/// The patch that adds `condition` and changes nothing else, for an app that is to be left alone.
pub fn patch_to_add(app: &Application, condition: &Condition, now: Timestamp) -> Option<Value> {
    let mut conditions = app.object.items(&["status", "conditions"]).to_vec();
    let kind = condition.kind.to_string();
    if conditions.iter().any(|known| known["type"] == kind) {
        return None;
    }
    conditions.push(json!(ConditionStatus {
        r#type: kind,
        message: condition.message.clone(),
        last_transition_time: Some(whole_seconds(now))
    }));
    Some(json!({"metadata": {"resourceVersion": app.object.resource_version()}, "status": {"conditions": conditions}}))
}

/// The patch that lets a deleted app go.
pub fn patch_to_finish_deletion(app: &Application) -> Value {
    let rest: Vec<&str> = app.object.finalizers().filter(|name| !Application::is_cascade_finalizer(name)).collect();
    json!({"metadata": {"resourceVersion": app.object.resource_version(), "finalizers": rest}})
}

/// The parts of the app that an update may change. The records of syncs are most of a status, and only a sync
/// changes those.
fn writable(app: &Application, with_records: bool) -> Object {
    let mut parts = Object::new(json!({}));
    if let Value::Object(status) = app.object.at(&["status"]) {
        let fields =
            status.iter().filter(|(name, _)| with_records || !["history", "operationState"].contains(&name.as_str()));
        parts.set(&["status"], fields.map(|(name, value)| (name.clone(), value.clone())).collect::<Map<_, _>>());
    }
    for path in [&["operation"][..], &["metadata", "annotations", Application::REFRESH]] {
        set_or_remove(&mut parts, path, app.object.at(path).clone());
    }
    parts
}

fn set_comparison(new: &mut Object, app: &Application, compared: &Compared, now: Timestamp) {
    let mut compared_to = Object::new(json!({}));
    match app.object.items(&["spec", "sources"]) {
        [] => set_or_remove(&mut compared_to, &["source"], as_stored(app.object.at(&["spec", "source"]))),
        sources => compared_to.set(&["sources"], sources.iter().map(echo).collect::<Value>()),
    }
    for field in ["destination", "ignoreDifferences"] {
        set_or_remove(&mut compared_to, &[field], app.object.at(&["spec", field]).clone());
    }
    new.set(&["status", "sync"], json!({"status": SyncStatus::Unknown.as_str(), "comparedTo": compared_to}));
    if let Some((edition, tools)) = compared.rendered {
        new.set(&["status", "sync", "status"], compared.plan.status().as_str());
        let types: Vec<&str> = tools.iter().map(|tool| tool.map(source_type).unwrap_or_default()).collect();
        let (one, several) = if edition.sources.is_empty() {
            new.set(&["status", "sync", "revision"], edition.revision.as_str());
            (json!(types.first()), Value::Null)
        } else {
            new.set(&["status", "sync", "revisions"], json!(edition.revisions));
            (Value::Null, json!(types))
        };
        set_or_remove(new, &["status", "sourceType"], one);
        set_or_remove(new, &["status", "sourceTypes"], several);
    }
    let health = resources::health(app, compared.plan).as_str();
    if new.text(&["status", "health", "status"]) != health {
        new.set(&["status", "health"], json!({"status": health, "lastTransitionTime": now}));
    }
    set_or_remove(new, &["status", "resources"], json!(resources::list(compared)));
    set_or_remove(
        new,
        &["status", "summary", "images"],
        json!(compared.declared.images.iter().take(500).collect::<Vec<_>>()),
    );
    // Each resource has its health right here.
    new.remove(&["status", "resourceHealthSource"]);
}

fn set_conditions(new: &mut Object, conditions: &[Condition], now: Timestamp) {
    let mut sorted: Vec<&Condition> = conditions.iter().collect();
    sorted.sort_by_key(|condition| condition.kind);
    sorted.dedup();
    let status = |condition: &Condition| {
        let kind = condition.kind.to_string();
        let known = new
            .items(&["status", "conditions"])
            .iter()
            .find(|old| old["type"] == kind && old["message"] == condition.message);
        let fresh = || {
            json!(ConditionStatus {
                r#type: kind.clone(),
                message: condition.message.clone(),
                last_transition_time: Some(now)
            })
        };
        known.cloned().unwrap_or_else(fresh)
    };
    let list = sorted.into_iter().map(status).collect();
    set_or_remove(new, &["status", "conditions"], list);
}

/// One patch writes the final phase and removes `operation`, unless that is somebody's next request already.
fn set_operation(new: &mut Object, app: &Application, state: &OperationState) {
    new.set(&["status", "operationState"], json!(state));
    match (state.phase.is_final(), app.operation()) {
        (true, Some(operation)) if *operation == state.operation => drop(new.remove(&["operation"])),
        (false, None) => new.set(&["operation"], state.operation.clone()),
        _ => {}
    }
    let operation = state.parsed();
    let deployed = state.phase == Phase::Succeeded && !operation.is_partial() && !operation.is_dry_run();
    let (Some(result), Some(deployed_at), true) = (&state.sync_result, state.finished_at, deployed) else { return };
    if app.operation_state().as_ref() == Some(state) {
        return;
    }
    // A list keeps its nulls, and a rollback needs them.
    let (mut edition, own) = (result.edition.clone(), app.object.at(&["spec", "source"]));
    if edition.source == as_stored(own) {
        edition.source = echo(own);
    }
    let mut history = new.items(&["status", "history"]).to_vec();
    history.push(json!(History {
        id: history.last().and_then(|entry| entry["id"].as_i64()).map_or(0, |id| id.saturating_add(1)),
        edition,
        deploy_started_at: Some(state.started_at),
        deployed_at,
        initiated_by: operation.initiated_by,
    }));
    let limit = usize::try_from(app.spec.revision_history_limit.unwrap_or(10)).unwrap_or_default();
    set_or_remove(new, &["status", "history"], history.split_off(history.len().saturating_sub(limit)).into());
}

fn set_or_remove(object: &mut Object, path: &[&str], value: Value) {
    if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
        object.remove(path);
    } else {
        object.set(path, value);
    }
}

fn conditional(app: &Application, old: &Object, new: &Object) -> Value {
    let mut patch = Object::new(merge_patch(old.json(), new.json()));
    patch.set(&["metadata", "resourceVersion"], app.object.resource_version());
    patch.into_json()
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
    let changed =
        changed.map(|(name, value)| (name.clone(), merge_patch(old.get(name).unwrap_or(&Value::Null), value)));
    removed.chain(changed).collect::<Map<_, _>>().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::condition::Kind;
    use crate::operation::SyncResult;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn app(mut json: Value) -> Application {
        json["metadata"]["resourceVersion"] = "7".into();
        Application::new(json.into())
    }

    fn succeeded(operation: Value) -> OperationState {
        let sync_result = Some(SyncResult::default());
        OperationState {
            operation,
            phase: Phase::Succeeded,
            message: String::new(),
            started_at: NOW,
            finished_at: Some(NOW),
            retry_count: 0,
            sync_result,
        }
    }

    #[test]
    fn what_has_not_changed_is_not_written() {
        let condition = json!({"type": "SyncError", "message": "no", "lastTransitionTime": "2020-01-01T00:00:00Z"});
        let app = app(json!({"status": {"sync": {"status": "Unknown"}, "conditions": [condition], "resources": [{}]}}));
        assert_eq!(
            patch(&app, &Update { conditions: vec![Kind::SyncError.saying("no")], ..Update::default() }, NOW),
            None
        );
        let expected =
            json!({"metadata": {"resourceVersion": "7"}, "status": {"conditions": null, "reconciledAt": NOW}});
        assert_eq!(patch(&app, &Update::default(), NOW), Some(expected));
    }

    #[test]
    fn an_update_without_a_sync_leaves_the_records_of_syncs_alone() {
        let app = app(json!({"status": {"history": [{"id": 1}], "operationState": succeeded(json!({}))}}));
        let patch = patch(&app, &Update::default(), NOW).unwrap();
        assert_eq!(patch["status"], json!({"sync": {"status": "Unknown"}, "reconciledAt": NOW}));
    }

    #[test]
    fn a_refresh_removes_its_annotation_and_no_other() {
        let app = app(json!({"metadata": {"annotations": {Application::REFRESH: "hard", "other": "x"}}}));
        let patch = patch(&app, &Update { refreshed: true, ..Update::default() }, NOW).unwrap();
        assert_eq!(patch["metadata"]["annotations"], json!({Application::REFRESH: null}));
    }

    #[test]
    fn the_end_of_a_sync_removes_only_its_own_request_and_a_full_one_enters_the_history() {
        let (full, partial) = (json!({"sync": {}}), json!({"sync": {"resources": [{"kind": "Pod", "name": "a"}]}}));
        let app = app(
            json!({"operation": full, "spec": {"revisionHistoryLimit": 2}, "status": {"history": [{"id": 3}, {"id": 4}]}}),
        );
        let after = |operation| {
            patch(&app, &Update { operation: Some(&succeeded(operation)), ..Update::default() }, NOW).unwrap()
        };
        let patch = after(full);
        assert_eq!(patch.get("operation"), Some(&Value::Null));
        assert_eq!(
            patch["status"]["history"].as_array().unwrap().iter().map(|entry| &entry["id"]).collect::<Vec<_>>(),
            [4, 5]
        );
        let patch = after(partial);
        assert_eq!((patch.get("operation"), patch["status"].get("history")), (None, None));
    }
}
