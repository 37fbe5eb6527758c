//! Whether a Pod uses a ConfigMap or a Secret.

use serde_json::Value;
use wharf_manifest::{Object, ObjectKey};

pub fn can_be_mounted(key: &ObjectKey) -> bool {
    key.is("", "ConfigMap") || key.is_secret()
}

/// Whether `pod`, which is in the namespace of `key`, has yet to end and refers to it.
pub fn uses(pod: &Object, key: &ObjectKey) -> bool {
    let fields: &[&str] = if key.is_secret() {
        &["secret", "secretRef", "secretKeyRef", "nodePublishSecretRef", "imagePullSecrets", "azureFile"]
    } else {
        &["configMap", "configMapRef", "configMapKeyRef"]
    };
    !matches!(pod.text(&["status", "phase"]), "Succeeded" | "Failed")
        && refers(pod.at(&["spec"]), "", fields, &key.name)
}

/// `value` lies under the field `under`.
fn refers(value: &Value, under: &str, fields: &[&str], name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| refers(item, under, fields, name)),
        Value::Object(map) => {
            (fields.contains(&under) && (value["name"] == name || value["secretName"] == name))
                || map.iter().any(|(field, child)| refers(child, field, fields, name))
        }
        _ => false,
    }
}
