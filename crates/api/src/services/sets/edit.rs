//! What is stored of a set that a client sends.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wharf_appset::KIND;
use wharf_argo::{GROUP, VERSION};
use wharf_manifest::{LAST_APPLIED, Object, redact};

const FINALIZERS: [&str; 2] = ["metadata", "finalizers"];

/// With no status, UID or owner, which would let it pass for another set.
pub fn created(sent: &Object, namespace: &str) -> Object {
    let metadata = json!({"name": sent.name(), "namespace": namespace});
    upserted(&json!({"apiVersion": format!("{GROUP}/{VERSION}"), "kind": KIND, "metadata": metadata}).into(), sent)
}

/// The spec is replaced, and the rest is added to. An upsert that dropped a finalizer would change what a deletion does.
pub fn upserted(stored: &Object, sent: &Object) -> Object {
    let (mut set, mut spec) = (stored.clone(), sent.at(&["spec"]).clone());
    spec.get_mut("generators").into_iter().for_each(drop_blank_templates);
    // Credentials that the client was not shown return to the very address that had them.
    let mut whole = BTreeMap::new();
    each_url(&mut stored.at(&["spec"]).clone(), &mut |url| drop(whole.insert(redact::url(url), url.clone())));
    each_url(&mut spec, &mut |url| *url = whole.get(url).unwrap_or(url).clone());
    set.set(&["spec"], spec);
    for map in ["labels", "annotations"] {
        let entries = sent.at(&["metadata", map]).as_object().into_iter().flatten();
        for (key, value) in entries.filter(|(key, value)| *key != LAST_APPLIED || **value != redact::MASK) {
            set.set(&["metadata", map, key], value.clone());
        }
    }
    let added = sent.finalizers().filter(|name| stored.finalizers().all(|other| other != *name));
    let finalizers: Vec<&str> = stored.finalizers().chain(added).collect();
    if !finalizers.is_empty() {
        set.set(&FINALIZERS, finalizers);
    }
    set
}

/// Go's clients give every generator a template, though the file has none. Argo CD's server stores those.
pub fn drop_blank_templates(generators: &mut Value) {
    let generators = generators.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
    for body in generators.flat_map(|it| it.values_mut()).filter_map(Value::as_object_mut) {
        if body.get("template") == Some(&json!({"metadata": {}, "spec": {"destination": {}, "project": ""}})) {
            body.remove("template");
        }
        body.get_mut("generators").into_iter().for_each(drop_blank_templates);
    }
}

fn each_url(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_url(item, visit)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match field {
            Value::String(url) if name == "repoURL" => visit(url),
            field => each_url(field, visit),
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored() -> Object {
        Object::new(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": KIND,
            "metadata": {"name": "a", "uid": "1", "annotations": {LAST_APPLIED: "{}"}, "finalizers": ["f"]},
            "spec": {"generators": [{"matrix": {"generators": [{"git": {"repoURL": "https://u:llama@one/r"}}]}}]},
            "status": {"resources": []},
        }))
    }

    #[test]
    fn sending_back_what_was_shown_changes_nothing() {
        let mut shown = redact::object(stored());
        assert!(!shown.json().to_string().contains("llama"));
        let git = "/spec/generators/0/matrix/generators/0/git";
        shown.json_mut().pointer_mut(git).unwrap()["template"] =
            json!({"metadata": {}, "spec": {"destination": {}, "project": ""}});
        assert_eq!(upserted(&stored(), &shown), stored());
        shown.json_mut().pointer_mut(git).unwrap()["repoURL"] = "https://other/r".into();
        assert!(!upserted(&stored(), &shown).json().to_string().contains("llama"));
    }

    #[test]
    fn a_client_sets_no_status_and_no_uid() {
        let new = created(&stored(), "home");
        assert!(new.uid().is_empty() && new.at(&["status"]).is_null() && new.namespace() == "home");
        assert!(new.finalizers().eq(["f"]));
    }
}
