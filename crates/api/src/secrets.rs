//! The Secrets that the server itself depends on.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wharf_cluster::{Api, Error, Resource};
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

/// What `$key` or `$secret:key` stands for, less its dollar. `own` is `argocd-secret`, and any other Secret must be
/// labelled as a part of Argo CD.
pub async fn referred_to(api: &Api, namespace: &str, own: &Object, reference: &str) -> Result<Option<String>, Error> {
    let Some((name, key)) = reference.split_once(':') else { return Ok(text(own, reference)) };
    let other = api.get(&resource(), namespace, name).await?;
    Ok(other.filter(|it| it.label("app.kubernetes.io/part-of") == Some("argocd")).and_then(|it| text(&it, key)))
}
