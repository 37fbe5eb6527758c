//! Keeps bookkeeping out of what Helm writes to an object that exists.

use serde_json::{Map, Value};
use wharf_manifest::Object;

use super::MANAGER;

const LABELS: &[&str] = &["metadata", "labels"];
const HELMS_MANAGER: &str = "helm";

/// The label that turns drift detection off is somebody's choice, and no mark.
fn is_mark(label: &str) -> bool {
    label.strip_prefix("helm.toolkit.fluxcd.io/").is_some_and(|name| name != "driftDetection")
}

fn labels_of(object: &Object) -> impl Iterator<Item = (String, Value)> {
    object.at(LABELS).as_object().cloned().into_iter().flatten()
}

/// Gives a whole body the marks of the live object, and no others.
pub(super) fn keep_in_body(body: &mut Object, live: &Object) {
    let declared = labels_of(body).filter(|(key, _)| !is_mark(key));
    let labels: Map<_, _> = declared.chain(labels_of(live).filter(|(key, _)| is_mark(key))).collect();
    if labels.is_empty() {
        body.remove(LABELS);
    } else {
        body.set(LABELS, labels);
    }
}

/// Takes all that would change a mark out of a merge patch, strategic or not.
pub(super) fn keep_in_patch(patch: &mut Object, live: &Object) {
    let mut labels: Map<_, _> = match patch.remove(LABELS) {
        Some(Value::Object(labels)) => labels,
        Some(_) => labels_of(live).map(|(key, _)| (key, Value::Null)).collect(),
        None => return,
    };
    labels.retain(|key, _| !is_mark(key));
    if !labels.is_empty() {
        patch.set(LABELS, labels);
    }
}

/// When a release turns to server-side apply, Helm rewrites the `managedFields` entries that bear its own name. So in
/// what it reads, and again in what it writes, that name and the one that we give it change places.
pub(super) fn swap_managers(entries: &mut Value) {
    for manager in entries.as_array_mut().into_iter().flatten().filter_map(|entry| entry.get_mut("manager")) {
        match manager.as_str() {
            Some(HELMS_MANAGER) => *manager = MANAGER.into(),
            Some(MANAGER) => *manager = HELMS_MANAGER.into(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NAME: &str = "helm.toolkit.fluxcd.io/name";
    const DRIFT: &str = "helm.toolkit.fluxcd.io/driftDetection";

    fn after(keep: fn(&mut Object, &Object), written: Value, live: Value) -> Value {
        let [mut written, live] = [written, live].map(|labels| Object::new(json!({"metadata": {"labels": labels}})));
        keep(&mut written, &live);
        written.at(LABELS).clone()
    }

    #[test]
    fn the_live_marks_win_and_so_does_their_absence() {
        let written = json!({NAME: "new", DRIFT: "disabled", "a": "1"});
        let rest = json!({DRIFT: "disabled", "a": "1"});
        let old = json!({NAME: "old", "b": "2"});
        assert_eq!(
            after(keep_in_body, written.clone(), old.clone()),
            json!({NAME: "old", DRIFT: "disabled", "a": "1"})
        );
        assert_eq!(after(keep_in_body, written.clone(), Value::Null), rest);
        assert_eq!(after(keep_in_body, Value::Null, old.clone()), json!({NAME: "old"}));
        assert_eq!(after(keep_in_patch, written, old.clone()), rest);
        assert_eq!(after(keep_in_patch, json!({NAME: null}), old.clone()), Value::Null);
        assert_eq!(after(keep_in_patch, Value::Null, old), json!({"b": null}));
    }
}
