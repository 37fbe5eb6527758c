//! Reads the answer to an accepted dry run: would the write change anything?

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use wharf_manifest::{Difference, FieldSet, Object, Path, diff, managers, merge, redact};

use super::attempt::{Accepted, Trial, without};
use super::draft::{restore, system_fields};
use super::{Ask, Change, ChangeKind, Verdict, last_applied, unlisted_fields};
use crate::digest::{ROLLOUT, rollout};
use crate::request::Verb;

pub fn judge<'a>(trial: &Trial<'a>, accepted: Accepted<'a>) -> Ask<Verdict> {
    let Trial { desired, live, .. } = *trial;
    let shape = FieldSet::from_iter([trial.shape.clone(), FieldSet::shape_of(accepted.answer)]);
    let changed = caused_by_write(trial, accepted.answer, &shape);
    if changed.is_empty() || is_only_admission(trial, &changed, &shape)? {
        return Ok(Verdict::Same(Arc::new(unlisted_fields(desired, live, &shape))));
    }
    let mut rivals: BTreeSet<&str> = BTreeSet::new();
    for entry in managers(live).filter(|entry| entry.name() != desired.handling.manager) {
        let fields = entry.fields();
        let owns = |path: &Path| !fields.at(shape.leaf_above(path).as_ref().unwrap_or(path)).is_empty();
        rivals.extend(changed.iter().any(|change| owns(&change.path)).then(|| entry.name()));
    }
    let Accepted { request, answer, apply } = replacement(trial, accepted)?;
    Ok(Verdict::Change(Arc::new(Change {
        kind: ChangeKind::Update,
        then_apply: (request.verb == Verb::Update).then_some(apply),
        request,
        differences: masked(trial, caused_by_write(trial, answer, &shape)),
        rivals: rivals.into_iter().map(str::to_owned).collect(),
    })))
}

/// The differences as the manifest has them, for a change that the server will not show us.
pub fn as_written(trial: &Trial) -> Vec<Difference> {
    let rest = without(trial.live, &trial.draft.dropped.iter().collect::<Vec<_>>());
    let merged = merge(rest.json(), trial.draft.body.json(), trial.shape);
    masked(trial, differences(trial.live, &merged.into(), trial.shape))
}

/// The object without what every write moves.
pub fn content(object: &Object) -> Value {
    let copy_without = |value: &Value, names: &[&str]| match value {
        Value::Object(map) => {
            let kept = map.iter().filter(|(name, _)| !names.contains(&name.as_str()));
            kept.map(|(name, field)| (name.clone(), field.clone())).collect()
        }
        other => other.clone(),
    };
    let mut content = copy_without(object.json(), &["metadata", "status"]);
    if let Some(metadata) = object.json().get("metadata") {
        content["metadata"] = copy_without(metadata, &["managedFields", "resourceVersion", "generation"]);
    }
    content
}

fn differences(before: &Object, after: &Object, shape: &FieldSet) -> Vec<Difference> {
    let mut found = diff(&content(before), &content(after), shape);
    found.retain(|difference| difference.path != last_applied::path());
    found
}

/// Kubernetes may count a rollout between our read and the dry run.
fn caused_by_write(trial: &Trial, answer: &Object, shape: &FieldSet) -> Vec<Difference> {
    let mut found = differences(trial.live, answer, shape);
    if rollout(answer).is_some() && rollout(&trial.draft.body).is_none() {
        let count = Path::of_fields(&["metadata", "annotations", ROLLOUT]);
        found.retain(|difference| difference.path != count);
    }
    found
}

fn masked(trial: &Trial, differences: Vec<Difference>) -> Vec<Difference> {
    differences.into_iter().map(|difference| redact::difference(&trial.desired.key, difference)).collect()
}

/// Whether a mutating webhook would make all of these changes to any write, even one that changes nothing.
fn is_only_admission(trial: &Trial, changed: &[Difference], shape: &FieldSet) -> Ask<bool> {
    let declared = |path: &Path| path.get(trial.draft.body.json());
    let is_gits = |change: &Difference| match &change.after {
        Some(after) => declared(&change.path) == Some(after),
        None => trial.draft.dropped.iter().any(|path| change.path.starts_with(path)),
    };
    if changed.iter().any(is_gits) {
        return Ok(false);
    }
    let Ok(untouched) = trial.answers.to(&trial.update(trial.live.clone()))? else { return Ok(false) };
    let anyway = differences(trial.live, untouched, shape);
    // A webhook may stamp a new value each time, but in a declared field that could hide a change of Git's.
    let same = |a: &Difference, b: &Difference| a.path == b.path && (a.after == b.after || declared(&a.path).is_none());
    Ok(changed.iter().all(|change| anyway.iter().any(|other| same(change, other))))
}

/// Under `replace`, a change also drops what others added, unless the server needs it.
fn replacement<'a>(trial: &Trial<'a>, accepted: Accepted<'a>) -> Ask<Accepted<'a>> {
    let Trial { desired, live, .. } = *trial;
    if !desired.handling.replace || desired.key.is_namespace() || desired.key.is_definition() {
        return Ok(accepted);
    }
    let mut body = accepted.apply.body.clone();
    // Losing a finalizer or an owner would change what a delete does.
    let lifelines =
        [&["metadata", "finalizers"][..], &["metadata", "ownerReferences"], &["status"]].map(Path::of_fields);
    for path in lifelines.iter().chain(&system_fields(live)).chain(&trial.draft.ignored) {
        restore(&mut body, accepted.answer, path);
    }
    let request = trial.update(body);
    Ok(match trial.answers.to(&request)? {
        Ok(answer) => Accepted { request, answer, apply: accepted.apply },
        Err(_) => accepted,
    })
}
