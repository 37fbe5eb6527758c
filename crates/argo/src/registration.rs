//! What the Secrets of repositories and of clusters have in common, when the API writes them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use wharf_manifest::Object;

use crate::SECRET_TYPE;

pub(crate) const MANAGED_BY: &str = "managed-by";
const MANAGER: &str = "argocd.argoproj.io";

/// Named as Argo CD names it: the stem, and the 32-bit FNV-1a hash of `identity`.
pub(crate) fn blank(namespace: &str, stem: &str, identity: &str) -> Object {
    let hash = identity.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let metadata = json!({"name": format!("{stem}-{hash}"), "namespace": namespace});
    Object::new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}))
}

pub(crate) fn mark(secret: &mut Object, secret_type: &str) {
    secret.set(&["metadata", "labels", SECRET_TYPE], secret_type);
    secret.set(&["metadata", "annotations", MANAGED_BY], MANAGER);
}

/// A Secret that the API did not make may serve others too, so it only loses its label. None if it is to be deleted.
pub fn released(secret: &Object) -> Option<Object> {
    let mut secret = Some(secret).filter(|secret| secret.annotation(MANAGED_BY) != Some(MANAGER))?.clone();
    secret.remove(&["metadata", "labels", SECRET_TYPE]);
    Some(secret)
}

/// What policies call a repository or a cluster.
pub fn policy_object(project: &str, address: &str) -> String {
    if project.is_empty() { address.to_owned() } else { format!("{project}/{address}") }
}

/// Anything else could pass for another project in a policy.
pub(crate) fn check_project(name: &str) -> Result<(), String> {
    let is_name = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte));
    is_name
        .then_some(())
        .ok_or_else(|| format!("{name:?} is no project's name: use lower-case letters, digits, - and ."))
}

pub(crate) fn text(secret: &Object, key: &str) -> String {
    String::from_utf8_lossy(&BASE64_STANDARD.decode(secret.text(&["data", key])).unwrap_or_default()).into_owned()
}

/// The empty value takes the key out.
pub(crate) fn set(secret: &mut Object, key: &str, value: &str) {
    match value {
        "" => drop(secret.remove(&["data", key])),
        _ => secret.set(&["data", key], BASE64_STANDARD.encode(value)),
    }
}
