//! The `spec` of an AppProject.

use schemars::JsonSchema;
use serde::Deserialize;
use wharf_manifest::ObjectKey;

use super::pattern;
use crate::spec::{Destination, Fields};

/// What the apps of a project may deploy, and where.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ProjectSpec {
    pub description: String,
    /// Globs for the repositories that are allowed. One that starts with ! denies.
    pub source_repos: Vec<String>,
    /// Globs for the clusters and namespaces that are allowed. One that starts with ! denies.
    pub destinations: Vec<Destination>,
    /// The cluster-scoped kinds that are allowed; none by default.
    pub cluster_resource_whitelist: Vec<KindPattern>,
    /// The cluster-scoped kinds that are denied.
    pub cluster_resource_blacklist: Vec<KindPattern>,
    /// The namespaced kinds that are allowed; all by default.
    pub namespace_resource_whitelist: Option<Vec<KindPattern>>,
    /// The namespaced kinds that are denied.
    pub namespace_resource_blacklist: Vec<KindPattern>,
    /// Where the project's Applications may live, besides the controller's namespace.
    pub source_namespaces: Vec<String>,
    /// Allows only the clusters whose Secret names this project.
    pub permit_only_project_scoped_clusters: bool,
    /// Whom to impersonate. The first entry that matches holds.
    pub destination_service_accounts: Vec<DestinationAccount>,
    /// When syncs may run.
    pub sync_windows: Vec<SyncWindow>,
    /// The GnuPG keys by which commits must be signed.
    pub signature_keys: Vec<SignatureKey>,
    /// Reports the objects in an app's namespace that belong to no app.
    pub orphaned_resources: Option<Orphans>,
    pub roles: Vec<Fields>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KindPattern {
    pub group: String,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DestinationAccount {
    pub server: String,
    pub namespace: String,
    /// A name, or namespace:name.
    pub default_service_account: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncWindow {
    /// allow or deny.
    pub kind: String,
    /// When it opens, in cron's five fields.
    pub schedule: String,
    /// How long it stays open, such as 1h30m.
    pub duration: String,
    /// Such as Europe/Berlin; UTC by default.
    pub time_zone: String,
    pub applications: Vec<String>,
    pub namespaces: Vec<String>,
    pub clusters: Vec<String>,
    /// An app must match every list that is given, not just one.
    pub and_operator: bool,
    /// It does not block the syncs that people ask for.
    pub manual_sync: bool,
    /// It does not block a sync that was allowed when it started.
    pub sync_overrun: bool,
    pub description: String,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SignatureKey {
    #[serde(rename = "keyID")]
    pub key_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Orphans {
    /// Gives the app a condition.
    pub warn: bool,
    pub ignore: Vec<KindPattern>,
}

impl KindPattern {
    pub(super) fn matches_kind(&self, key: &ObjectKey) -> bool {
        pattern::matches(&self.group, &key.group) && pattern::matches(&self.kind, &key.kind)
    }

    pub(super) fn matches_name(&self, key: &ObjectKey) -> bool {
        self.name.is_empty() || pattern::matches(&self.name, &key.name)
    }
}

impl Orphans {
    /// Whether the object is never an orphan: the project says so, or Kubernetes makes it unasked.
    pub fn ignores(&self, key: &ObjectKey) -> bool {
        let is_built_in = matches!(
            (key.group.as_str(), key.kind.as_str(), key.namespace.as_str(), key.name.as_str()),
            ("", "Service", "default", "kubernetes")
                | ("", "ServiceAccount", _, "default")
                | ("", "ConfigMap", _, "kube-root-ca.crt")
        );
        is_built_in
            || self.ignore.iter().any(|rule| {
                pattern::matches(&rule.group, &key.group)
                    && (rule.kind.is_empty() || pattern::matches(&rule.kind, &key.kind))
                    && rule.matches_name(key)
            })
    }
}
