//! The `spec` and the `status` of a Kustomization.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use wharf_manifest::{ObjectKey, split_api_version};

use super::history::Snapshot;
use crate::common::{CommonMetadata, Dependency, HealthRule, KubeConfig, LocalName};
use crate::inventory::Inventory;
use crate::{Condition, Reference};

/// A folder of a source, and how to deploy it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub source_ref: Reference,
    /// The folder. Without a kustomization.yaml, all manifests below it are read.
    pub path: String,
    /// How often variables are read again and health is checked again. Drift is healed at once.
    pub interval: String,
    /// The longest pause after a failure; by default the interval.
    pub retry_interval: String,
    /// For a sync and its health checks; by default 30s less than the interval.
    pub timeout: String,
    /// Deletes what the source no longer declares.
    pub prune: bool,
    pub deletion_policy: DeletionPolicy,
    /// Deletes and creates an object that cannot be changed, unless it holds data.
    pub force: bool,
    pub suspend: bool,
    pub depends_on: Vec<Dependency>,
    /// The namespace of all objects. It is not created.
    pub target_namespace: String,
    pub name_prefix: String,
    pub name_suffix: String,
    /// As in a kustomization.yaml.
    pub patches: Vec<Map<String, Value>>,
    /// As in a kustomization.yaml.
    pub images: Vec<Map<String, Value>>,
    /// Paths from the folder.
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    pub common_metadata: CommonMetadata,
    pub post_build: Option<PostBuild>,
    pub decryption: Option<Decryption>,
    /// Checks the health of all objects, in place of healthChecks.
    pub wait: bool,
    pub health_checks: Vec<Checked>,
    pub health_check_exprs: Vec<HealthRule>,
    /// Whom to impersonate.
    pub service_account_name: String,
    pub kube_config: Option<KubeConfig>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

/// What becomes of the objects when the Kustomization is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    MirrorPrune,
    Delete,
    WaitForTermination,
    Orphan,
}

/// Variables for the ${name} in manifests.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PostBuild {
    /// These win over the others.
    pub substitute: BTreeMap<String, String>,
    /// A later one wins.
    pub substitute_from: Vec<VariableSource>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

/// A ConfigMap or a Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VariableSource {
    pub kind: String,
    pub name: String,
    pub optional: bool,
}

/// Opens what SOPS has encrypted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Decryption {
    /// Only sops.
    pub provider: String,
    /// Its keys end in .agekey or .asc.
    pub secret_ref: Option<LocalName>,
    /// For a cloud's key service. It has no effect.
    pub service_account_name: String,
}

/// An object that must be healthy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Checked {
    /// By default apps/v1.
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub last_handled_reconcile_at: String,
    pub last_applied_revision: String,
    /// What the artifact says that it was made from.
    pub last_applied_origin_revision: String,
    pub last_attempted_revision: String,
    pub inventory: Option<Inventory>,
    pub history: Vec<Snapshot>,
}

impl Checked {
    pub fn key(&self) -> ObjectKey {
        let group = if self.api_version.is_empty() { "apps" } else { split_api_version(&self.api_version).0 };
        ObjectKey::new(group, &self.kind, &self.namespace, &self.name)
    }
}

impl Spec {
    /// Whether its objects go with it.
    pub fn cascades(&self) -> bool {
        match self.deletion_policy {
            _ if self.suspend => false,
            DeletionPolicy::MirrorPrune => self.prune,
            DeletionPolicy::Delete | DeletionPolicy::WaitForTermination => true,
            DeletionPolicy::Orphan => false,
        }
    }

    /// Fields of a newer Flux. Any may say which objects or fields to leave alone, so none is passed over.
    pub fn unknown_fields(&self) -> Vec<String> {
        let named = |prefix: &str, fields: &Map<String, Value>| {
            fields.keys().map(|name| format!("{prefix}.{name}")).collect::<Vec<_>>()
        };
        let nested = self.post_build.iter().flat_map(|it| named("spec.postBuild", &it.other));
        named("spec", &self.other).into_iter().chain(nested).collect()
    }

    /// What it asks for, and is safe to go without.
    pub fn not_honoured(&self) -> Vec<String> {
        let account = self.decryption.as_ref().is_some_and(|it| !it.service_account_name.is_empty());
        let note = "spec.decryption.serviceAccountName has no effect: only age and PGP keys from a Secret are used";
        account.then(|| note.to_owned()).into_iter().collect()
    }
}
