//! Turns a manifest into the body that is sent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use wharf_manifest::{GroupKind, LAST_APPLIED, Object};

use crate::request::Refusal;

/// What an exported manifest carries along, and only the server may set.
const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Drops what is not Git's to declare and folds `stringData` into `data`, where the live object has it.
pub fn body(mut manifest: Object) -> (Object, Option<Refusal>) {
    manifest.remove(&["status"]);
    manifest.remove(&["metadata", "annotations", LAST_APPLIED]);
    for field in SERVER_METADATA {
        manifest.remove(&["metadata", field]);
    }
    if manifest.is("rbac.authorization.k8s.io", "ClusterRole") && !manifest.at(&["aggregationRule"]).is_null() {
        manifest.remove(&["rules"]);
    }
    let nulls = if is_built_in(&manifest) { Nulls::All } else { Nulls::InMetadata };
    drop_nulls(manifest.json_mut(), nulls);
    let fault = if manifest.is("", "Secret") { fold_string_data(&mut manifest).err() } else { None };
    (manifest, fault)
}

/// The kind that a CustomResourceDefinition defines.
pub fn defined_kind(object: &Object) -> Option<GroupKind> {
    let kind = || GroupKind::new(object.text(&["spec", "group"]), object.text(&["spec", "names", "kind"]));
    object.is("apiextensions.k8s.io", "CustomResourceDefinition").then(kind)
}

/// In these kinds a null is an absent field. In a custom resource it may be a value, as it is in Helm's.
fn is_built_in(object: &Object) -> bool {
    let group = object.group();
    !group.contains('.') || (group.ends_with(".k8s.io") && group != "apiextensions.k8s.io")
}

#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    All,
    InMetadata,
}

fn drop_nulls(value: &mut Value, nulls: Nulls) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, nulls)),
        Value::Object(map) => {
            map.retain(|_, field| nulls != Nulls::All || !field.is_null());
            for (name, field) in map {
                drop_nulls(field, if name == "metadata" { Nulls::All } else { nulls });
            }
        }
        _ => {}
    }
}

/// The server would quote a value of the wrong type in its refusal, so it never gets to see one.
fn fold_string_data(secret: &mut Object) -> Result<(), Refusal> {
    for field in ["data", "stringData"] {
        let odd = match secret.at(&[field]) {
            Value::Null => None,
            Value::Object(map) => map.iter().find(|(_, value)| !value.is_string()).map(|(key, _)| key),
            _ => return Err(Refusal::invalid(format!("{field} must be a map of keys to text"))),
        };
        if let Some(key) = odd {
            return Err(Refusal::invalid(format!("the value of {field}.{key} is not text: put it in quotes")));
        }
    }
    if let Some(Value::Object(plain)) = secret.remove(&["stringData"]) {
        for (key, value) in plain {
            secret.set(&["data", &key], STANDARD.encode(value.as_str().unwrap_or_default()));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn string_data_wins_over_data() {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "eA==", "b": "eA=="}, "stringData": {"a": "y"}});
        let (body, fault) = body(secret.into());
        assert_eq!(
            (body.at(&["data"]), body.at(&["stringData"]), fault),
            (&json!({"a": "eQ==", "b": "eA=="}), &Value::Null, None)
        );
    }

    #[test]
    fn a_number_in_a_secret_is_named_but_not_quoted() {
        let (_, fault) = body(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"pin": 1234}}).into());
        assert_eq!(fault.unwrap().message, "the value of stringData.pin is not text: put it in quotes");
    }

    #[test]
    fn a_custom_resource_keeps_its_nulls_outside_metadata() {
        let spec = json!({"values": {"probe": null}, "template": {"metadata": {"creationTimestamp": null}}});
        let manifest =
            |version| json!({"apiVersion": version, "kind": "X", "metadata": {"uid": "1"}, "spec": spec, "status": {}});
        let expected = |values| json!({"values": values, "template": {"metadata": {}}});
        assert_eq!(body(manifest("example.com/v1").into()).0.at(&["spec"]), &expected(json!({"probe": null})));
        let built_in = json!({"apiVersion": "apps/v1", "kind": "X", "metadata": {}, "spec": expected(json!({}))});
        assert_eq!(body(manifest("apps/v1").into()).0.into_json(), built_in);
    }
}
