//! The Secrets that the server itself depends on.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wharf_cluster::Resource;
use wharf_manifest::Object;

pub const ARGOCD_SECRET: &str = "argocd-secret";

pub fn resource() -> Resource {
    Resource::core("Secret", "secrets")
}

/// An empty value counts as none.
pub fn bytes(secret: &Object, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret.text(&["data", key])).ok().filter(|bytes| !bytes.is_empty())
}

pub fn text(secret: &Object, key: &str) -> Option<String> {
    bytes(secret, key).map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
}

pub fn set(secret: &mut Object, key: &str, value: &str) {
    secret.set(&["data", key], STANDARD.encode(value));
}
