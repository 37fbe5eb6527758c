//! The parts of a spec that Kustomizations and HelmReleases share.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use wharf_manifest::{Object, ObjectKey, split_api_version};

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_hours(24 * 365);

/// An object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LocalName {
    pub name: String,
}

/// An object of the same kind that must be ready first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Dependency {
    pub name: String,
    pub namespace: String,
    /// CEL over `self` and `dep`, in place of the usual test.
    pub ready_expr: String,
}

/// Another cluster to deploy to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeConfig {
    pub secret_ref: Option<SecretKey>,
    /// Signing in to a cloud's cluster as the controller. It is refused.
    pub config_map_ref: Option<LocalName>,
}

/// A Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecretKey {
    pub name: String,
    /// By default `value` or `value.yaml`.
    pub key: String,
}

/// What every object gets, over what it has itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommonMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl CommonMetadata {
    pub fn apply_to(&self, object: &mut Object) {
        for (field, pairs) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            pairs.iter().for_each(|(key, value)| object.set(&["metadata", field, key], value.as_str()));
        }
    }
}

/// The health of one kind, as CEL over its objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HealthRule {
    /// Only its group counts.
    pub api_version: String,
    pub kind: String,
    pub current: String,
    pub in_progress: String,
    pub failed: String,
}

impl HealthRule {
    pub fn is_for(&self, key: &ObjectKey) -> bool {
        key.is(split_api_version(&self.api_version).0, &self.kind)
    }
}

/// A duration of the spec, within what a timer can do. None if it is absent.
pub fn span_of(object: &Object, field: &str) -> Option<Duration> {
    crate::duration(object.text(&["spec", field])).map(|span| span.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL))
}

/// None for `0s`, which means that only events start a reconciliation.
pub fn interval_of(object: &Object) -> Option<Duration> {
    span_of(object, "interval").filter(|_| crate::duration(object.text(&["spec", "interval"])) != Some(Duration::ZERO))
}
