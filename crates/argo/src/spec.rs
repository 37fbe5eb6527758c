//! The `spec` of an Application. Fields that are not named here are collected, so that they can be reported.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::is_default;

pub type Fields = Map<String, Value>;

/// What to deploy, and where.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    /// The AppProject that sets the app's limits.
    pub project: String,
    pub source: Option<Source>,
    /// Several sources, in place of `source`.
    pub sources: Vec<Source>,
    pub destination: Destination,
    pub sync_policy: SyncPolicy,
    /// Fields that keep their live value.
    pub ignore_differences: Vec<IgnoreRule>,
    /// How many syncs the history keeps; 10 by default.
    pub revision_history_limit: Option<i64>,
    /// Notes for people.
    pub info: Vec<Fields>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

/// A folder in a Git repository or an OCI artifact, or a chart.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Source {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    pub path: String,
    /// The name of a chart in a Helm repository, in place of `path`.
    pub chart: String,
    /// The name by which other sources read its files, as in `$values/prod.yaml`.
    #[serde(rename = "ref")]
    pub reference: String,
    /// A branch, tag, commit, version or range of versions; HEAD by default.
    pub target_revision: String,
    /// A name for people.
    pub name: String,
    pub directory: Option<Directory>,
    pub helm: Option<Fields>,
    pub kustomize: Option<Fields>,
    pub plugin: Option<Fields>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

/// Which files of a plain folder to read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Directory {
    pub recurse: bool,
    /// A glob on the path within the folder.
    pub include: String,
    /// A glob on the path within the folder. It wins over `include`.
    pub exclude: String,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

/// The cluster, by `server` or by `name`, and the namespace for objects that name none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Destination {
    pub server: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncPolicy {
    pub automated: Option<Automated>,
    /// Such as CreateNamespace=true.
    pub sync_options: Vec<String>,
    pub retry: Option<Retry>,
    /// For the namespace that CreateNamespace=true makes.
    pub managed_namespace_metadata: Option<NamespaceMetadata>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

/// Syncs each new commit without being asked.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Automated {
    pub enabled: Option<bool>,
    /// Deletes what Git no longer declares.
    pub prune: bool,
    /// Undoes changes made in the cluster.
    pub self_heal: bool,
    /// Prunes even when Git declares nothing at all.
    pub allow_empty: bool,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct NamespaceMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// How a failed sync is tried again.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Retry {
    /// How often; for ever if negative.
    #[serde(skip_serializing_if = "is_default")]
    pub limit: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub backoff: Option<Backoff>,
    /// A newer commit ends the retries.
    #[serde(skip_serializing_if = "is_default")]
    pub refresh: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Backoff {
    /// The first pause; 5s by default.
    #[serde(skip_serializing_if = "is_default")]
    pub duration: String,
    /// 2 by default.
    #[serde(skip_serializing_if = "is_default")]
    pub factor: Option<i64>,
    /// 3m by default.
    #[serde(skip_serializing_if = "is_default")]
    pub max_duration: String,
}

/// Selects objects by group, kind, and optionally name and namespace, and names the fields to ignore in them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct IgnoreRule {
    pub group: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
    pub managed_fields_managers: Vec<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

/// The fields that say something, each with `prefix` in front. Tools write out many that are empty.
pub fn set_fields<'a>(prefix: &'a str, fields: &'a Fields) -> impl Iterator<Item = String> + 'a {
    fields.iter().filter(|(_, value)| !is_blank(value)).map(move |(name, _)| format!("{prefix}.{name}"))
}

pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        // Inside a map such as Helm's values, `false` and `[]` say something.
        Value::Object(map) => map.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    }
}

/// Reads Go's notation, such as `1m30s`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Option<std::time::Duration> {
    let text = text.trim();
    let seconds = text.parse().map(std::time::Duration::from_secs).ok();
    seconds.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok())
}
