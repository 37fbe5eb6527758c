//! Reads Flux's objects, and writes their status. It does no I/O.

mod artifact;
pub mod common;
pub mod depends;
pub mod doctor;
pub mod inventory;
mod kind;
pub mod kubeconfig;
pub mod kustomization;
pub mod marks;
mod reference;
pub mod release;
mod report;
pub mod rival;
mod settings;
pub mod source;
pub mod standing;

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wharf_manifest::Object;

pub use artifact::Artifact;
pub use kind::Kind;
pub use reference::Reference;
pub use report::{Condition, Failure, READY, RECONCILING, Report, STALLED, Truth, condition, is_ready};
pub use settings::Settings;

pub const FINALIZER: &str = "finalizers.fluxcd.io";
/// Set by `flux reconcile`, which then waits for the status to echo it.
pub const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";
/// With the value `Enabled` on a ConfigMap or Secret, a change of it wakes those who read it.
pub const WATCH_LABEL: &str = "reconcile.fluxcd.io/watch";

/// Reads Go's notation, such as `1m30s`.
pub fn duration(text: &str) -> Option<Duration> {
    text.trim().parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

/// The error names the field.
pub fn spec_of<T: DeserializeOwned>(object: &Object) -> Result<T, String> {
    serde_path_to_error::deserialize(object.at(&["spec"]))
        .map_err(|error| format!("spec.{} cannot be read: {}", error.path(), error.inner()))
}

pub fn generation(object: &Object) -> i64 {
    object.at(&["metadata", "generation"]).as_i64().unwrap_or_default()
}

pub fn is_suspended(object: &Object) -> bool {
    object.at(&["spec", "suspend"]) == true
}

/// Whether somebody has asked for a reconciliation that the status has not answered yet.
pub fn is_requested(object: &Object) -> bool {
    object.annotation(REQUESTED_AT).is_some_and(|token| token != object.text(&["status", "lastHandledReconcileAt"]))
}

/// The merge patch that adds or removes [`FINALIZER`], for this version of the object only. None if it is so already.
pub fn patch_of_finalizer(object: &Object, is_wanted: bool) -> Option<Value> {
    let others = object.finalizers().filter(|name| *name != FINALIZER);
    let finalizers: Vec<&str> = others.chain(is_wanted.then_some(FINALIZER)).collect();
    (object.finalizers().any(|name| name == FINALIZER) != is_wanted)
        .then(|| json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers}}))
}
