//! The ConfigMaps and Secrets that a Pod uses.

use std::collections::BTreeSet;

use serde_json::Value;
use wharf_manifest::{Object, ObjectKey};

pub fn can_be_mounted(key: &ObjectKey) -> bool {
    key.is("", "ConfigMap") || key.is_secret()
}

/// What the Pod refers to, unless it has ended.
pub fn used_by(pod: &Object) -> BTreeSet<ObjectKey> {
    let mut used = BTreeSet::new();
    if !matches!(pod.text(&["status", "phase"]), "Succeeded" | "Failed") {
        let mut note = |kind: &str, name: &str| used.extend([ObjectKey::new("", kind, pod.namespace(), name)]);
        find_references(pod.at(&["spec"]), "", &mut note);
    }
    used
}

/// `value` lies under the field `under`. `note` is given each kind and name.
fn find_references(value: &Value, under: &str, note: &mut impl FnMut(&str, &str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| find_references(item, under, note)),
        Value::Object(map) => {
            if let Some(kind) = kind_named_under(under) {
                ["name", "secretName"]
                    .iter()
                    .filter_map(|field| value[field].as_str())
                    .for_each(|name| note(kind, name));
            }
            map.iter().for_each(|(field, child)| find_references(child, field, note));
        }
        _ => {}
    }
}

fn kind_named_under(field: &str) -> Option<&'static str> {
    match field {
        "secret" | "secretRef" | "secretKeyRef" | "nodePublishSecretRef" | "imagePullSecrets" | "azureFile" => {
            Some("Secret")
        }
        "configMap" | "configMapRef" | "configMapKeyRef" => Some("ConfigMap"),
        _ => None,
    }
}
