//! Gives `argocd-secret` the signing key and the password that it lacks.
//!
//! Every write is conditional, so any number of processes may try at once. The password is published before its hash
//! is stored, so a crash between the two locks nobody out.

use serde_json::json;
use wharf_cluster::{Api, Permit};
use wharf_manifest::Object;
use wharf_rbac::ADMIN;

use super::config::KEY;
use super::{AuthError, MOST_ROUNDS, account, password, random_text};
use crate::secrets::{self, ARGOCD_SECRET};

const INITIAL_SECRET: &str = "argocd-initial-admin-secret";
/// The version of `argocd-secret` that a published password is for. One left from before a reset is not used again.
const MADE_FOR: &str = "wharfinger.dev/made-for";

pub async fn complete(api: &Api, namespace: &str, needs_password: bool) -> Result<(), AuthError> {
    let resource = secrets::resource();
    for _ in 0..MOST_ROUNDS {
        // In this order, a password published for a later version than we see makes our own write conflict.
        let initial = api.get(&resource, namespace, INITIAL_SECRET).await?;
        let secret = api.get(&resource, namespace, ARGOCD_SECRET).await?;
        let mut secret = secret.unwrap_or_else(|| empty(namespace, ARGOCD_SECRET));
        let mut initial = initial.unwrap_or_else(|| empty(namespace, INITIAL_SECRET));
        let published = secrets::text(&initial, "password")
            .filter(|_| initial.annotation(MADE_FOR) == Some(secret.resource_version()));
        let next = if secrets::bytes(&secret, KEY).is_none() {
            secrets::set(&mut secret, KEY, &random_text::<32>()?);
            secret
        } else if secrets::text(&secret, &account::key(ADMIN, "password")).is_some() || !needs_password {
            return Ok(());
        } else if let Some(password) = published {
            account::set_password(&mut secret, ADMIN, &password::hash(password).await?);
            tracing::info!(secret = INITIAL_SECRET, "the admin has a first password");
            secret
        } else {
            // A leading dash would pass for a flag on a command line.
            secrets::set(&mut initial, "password", &random_text::<15>()?.replace('-', "x"));
            initial.set(&["metadata", "annotations", MADE_FOR], secret.resource_version());
            initial
        };
        match api.put(&Permit::for_command(), &resource, next).await {
            Err(error) if error.code() != Some(409) => return Err(error.into()),
            _ => {}
        }
    }
    Err(AuthError::Unavailable(format!("{ARGOCD_SECRET} keeps changing")))
}

fn empty(namespace: &str, name: &str) -> Object {
    let metadata = json!({"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}).into()
}
