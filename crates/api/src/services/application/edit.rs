//! What becomes of a stored app when a client sends its own version.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wharf_argo::project;
use wharf_manifest::{LAST_APPLIED, Object, redact};

const PROJECT: [&str; 2] = ["spec", "project"];
const LABELS: [&str; 2] = ["metadata", "labels"];
const ANNOTATIONS: [&str; 2] = ["metadata", "annotations"];
const FINALIZERS: [&str; 2] = ["metadata", "finalizers"];
/// All that a client may set. A status would pass for evidence of a takeover, and an operation would need no right.
const EDITABLE: [&[&str]; 4] = [&["spec"], &LABELS, &ANNOTATIONS, &FINALIZERS];

pub fn created(sent: &Object, namespace: &str) -> Object {
    let metadata = json!({"name": sent.name(), "namespace": namespace});
    let blank = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata});
    replaced(&blank.into(), sent)
}

pub fn replaced(stored: &Object, sent: &Object) -> Object {
    let mut app = stored.clone();
    for path in EDITABLE {
        match sent.at(path) {
            value if value.is_null() || *value == json!({}) || *value == json!([]) => drop(app.remove(path)),
            value => app.set(path, value.clone()),
        }
    }
    unmasked(stored, in_a_project(app))
}

/// The spec is replaced, and the rest is added to. An upsert that dropped a finalizer would change what a deletion does.
pub fn upserted(stored: &Object, sent: &Object) -> Object {
    let mut app = stored.clone();
    app.set(&["spec"], sent.at(&["spec"]).clone());
    for [metadata, map] in [LABELS, ANNOTATIONS] {
        for (key, value) in sent.at(&[metadata, map]).as_object().into_iter().flatten() {
            app.set(&[metadata, map, key], value.clone());
        }
    }
    let added = sent.finalizers().filter(|name| stored.finalizers().all(|other| other != *name));
    let finalizers: Vec<&str> = stored.finalizers().chain(added).collect();
    if !finalizers.is_empty() {
        app.set(&FINALIZERS, finalizers);
    }
    unmasked(stored, in_a_project(app))
}

/// The `argocd` program leaves it empty unless it is told one.
fn in_a_project(mut app: Object) -> Object {
    if app.at(&["spec"]).is_object() && [&Value::Null, &json!("")].contains(&app.at(&PROJECT)) {
        app.set(&PROJECT, project::DEFAULT);
    }
    app
}

/// Puts back what the client was not shown. Credentials return only to the very address that had them.
fn unmasked(stored: &Object, mut app: Object) -> Object {
    let path = ["metadata", "annotations", LAST_APPLIED];
    if app.text(&path) == redact::MASK {
        app.set(&path, stored.text(&path));
    }
    let sources = stored.items(&["spec", "sources"]).iter().chain([stored.at(&["spec", "source"])]);
    let whole: BTreeMap<String, &str> =
        sources.filter_map(|source| source["repoURL"].as_str()).map(|url| (redact::url(url), url)).collect();
    for field in ["/spec/source", "/spec/sources"] {
        let sources = match app.json_mut().pointer_mut(field) {
            Some(Value::Array(sources)) => sources.as_mut_slice(),
            source => source.map(std::slice::from_mut).unwrap_or_default(),
        };
        for url in sources.iter_mut().filter_map(|source| source.get_mut("repoURL")) {
            if let Some(whole) = url.as_str().and_then(|shown| whole.get(shown)) {
                *url = (*whole).into();
            }
        }
    }
    app
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored() -> Object {
        let annotations = json!({LAST_APPLIED: "{}", "note": "a"});
        Object::new(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
            "metadata": {"name": "a", "uid": "1", "annotations": annotations, "finalizers": ["f"]},
            "spec": {"project": "default", "sources": [{"repoURL": "https://u:llama@one/r"}, {"repoURL": "https://two/r"}]},
            "status": {"sync": {}},
        }))
    }

    #[test]
    fn sending_back_what_was_shown_changes_nothing() {
        let shown = redact::object(stored());
        assert!(!shown.json().to_string().contains("llama"));
        assert_eq!((replaced(&stored(), &shown), upserted(&stored(), &shown)), (stored(), stored()));
    }

    #[test]
    fn no_project_is_the_project_default() {
        let mut sent = stored();
        sent.set(&PROJECT, "");
        assert_eq!(created(&sent, "home").text(&PROJECT), "default");
        assert_eq!(upserted(&stored(), &sent), stored());
    }

    #[test]
    fn credentials_do_not_follow_a_source_to_another_address() {
        let mut sent = redact::object(stored());
        sent.json_mut()["spec"]["sources"][0]["repoURL"] = "https://other/r".into();
        assert!(!replaced(&stored(), &sent).json().to_string().contains("llama"));
    }

    #[test]
    fn a_client_sets_no_status_operation_or_owner() {
        let metadata = json!({"name": "a", "ownerReferences": [{}], "labels": {"a": "b"}});
        let sent = Object::new(json!({"metadata": metadata, "spec": {"project": "p"}, "status": 1, "operation": {}}));
        let new = created(&sent, "home");
        assert_eq!(new.at(&["metadata"]), &json!({"name": "a", "namespace": "home", "labels": {"a": "b"}}));
        assert!(new.at(&["status"]).is_null() && new.at(&["operation"]).is_null());
        let (replaced, upserted) = (replaced(&stored(), &sent), upserted(&stored(), &sent));
        assert!(replaced.at(&["status"]) == stored().at(&["status"]) && replaced.finalizers().count() == 0);
        assert!(
            upserted.annotation("note").is_some() && upserted.label("a").is_some() && upserted.finalizers().eq(["f"])
        );
    }
}
