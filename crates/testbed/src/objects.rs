//! Short ways to write and read the objects that tests need. [`merged`] varies any of them.

use serde_json::{Value, json};

/// Any object; `fields` are merged in. A cluster-scoped one has the empty namespace.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, fields: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    merged(object, fields)
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name, json!({}))
}

pub fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", namespace, name, json!({"data": data}))
}

pub fn secret(namespace: &str, name: &str, string_data: Value) -> Value {
    object("v1", "Secret", namespace, name, json!({"stringData": string_data}))
}

/// Leaves `replicas` undeclared. Its one container is called `main`.
pub fn deployment(namespace: &str, name: &str) -> Value {
    let spec = json!({
        "selector": {"matchLabels": {"app": name}},
        "template": {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": "example.com/app:1"}]},
        },
    });
    object("apps/v1", "Deployment", namespace, name, json!({"spec": spec}))
}

/// A PersistentVolumeClaim. Nothing provisions volumes, so it stays Pending.
pub fn claim(namespace: &str, name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", namespace, name, json!({"spec": spec}))
}

/// A CustomResourceDefinition of a namespaced kind, at `v1`, that accepts any fields.
pub fn definition(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("{plural}.{group}"),
        json!({"spec": spec}),
    )
}

/// Applies a JSON merge patch: maps merge, null removes, anything else replaces.
pub fn merged(base: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut map = if let Value::Object(map) = base { map } else { Default::default() };
    for (key, value) in patch {
        let old = map.remove(&key).unwrap_or_default();
        if !value.is_null() {
            map.insert(key, merged(old, value));
        }
    }
    Value::Object(map)
}

/// `ConfigMap settings`.
pub fn describe(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

/// The value's text; empty if it is none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The value's items; empty if it is no list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_merges_maps_replaces_lists_and_removes_nulls() {
        let base = json!({"map": {"kept": 1, "removed": 2}, "list": [1, 2]});
        let patch = json!({"map": {"removed": null, "added": {"empty": {}}}, "list": [3]});
        assert_eq!(merged(base, patch), json!({"map": {"kept": 1, "added": {"empty": {}}}, "list": [3]}));
    }
}
