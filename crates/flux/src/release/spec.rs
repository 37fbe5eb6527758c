//! The spec of a HelmRelease.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Install, Rollback, Test, Uninstall, Upgrade};
use crate::Reference;
use crate::common::{CommonMetadata, Dependency, HealthRule, KubeConfig};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// A Helm release to install and to keep up to date.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// The HelmChart to make for the release. Give this or `chartRef`.
    pub chart: Option<ChartTemplate>,
    /// An OCIRepository or a HelmChart that has the chart.
    pub chart_ref: Option<Reference>,
    /// How often the values and Helm's storage are read again.
    pub interval: Option<Span>,
    pub kube_config: Option<KubeConfig>,
    pub suspend: bool,
    /// By default, the object's name, after the target namespace if there is one.
    pub release_name: String,
    pub target_namespace: String,
    /// Where Helm keeps its Secrets. By default, the object's own namespace.
    pub storage_namespace: String,
    /// HelmReleases that must be ready first.
    pub depends_on: Vec<Dependency>,
    /// For each of Helm's waits. By default, five minutes.
    pub timeout: Option<Span>,
    /// How many revisions Helm keeps: five by default, and all for 0.
    pub max_history: Option<i32>,
    pub service_account_name: String,
    /// Each of Helm's runs has a client of its own, whatever this says.
    pub persistent_client: Option<bool>,
    pub drift_detection: DriftDetection,
    pub install: Install,
    pub upgrade: Upgrade,
    pub test: Test,
    pub rollback: Rollback,
    pub uninstall: Uninstall,
    /// Later entries win over earlier ones.
    pub values_from: Vec<ValuesReference>,
    /// They win over `valuesFrom`, except over an entry with a `targetPath`.
    pub values: Option<Map<String, Value>>,
    /// For every object but the hooks.
    pub common_metadata: CommonMetadata,
    pub post_renderers: Vec<PostRenderer>,
    pub wait_strategy: WaitStrategy,
    pub health_check_exprs: Vec<HealthRule>,
}

impl Spec {
    /// `own` is the timeout of one action.
    pub fn timeout_of(&self, own: Option<Span>) -> Duration {
        own.or(self.timeout).map_or(DEFAULT_TIMEOUT, |span| span.0)
    }

    pub fn not_honoured(&self) -> Vec<String> {
        let note = "spec.rollback.recreate has no effect, as in Flux: remove it";
        self.rollback.recreate.then(|| note.to_owned()).into_iter().collect()
    }
}

/// A length of time, such as `1m30s`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
        let span = crate::duration(&text).ok_or_else(|| format!("{text:?} is no length of time, such as 1m30s"))?;
        Ok(Self(span.min(LONGEST)))
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ChartTemplate {
    pub metadata: CommonMetadata,
    pub spec: ChartSpec,
}

/// As in a HelmChart, which is made in the source's namespace.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ChartSpec {
    pub chart: String,
    pub version: Option<String>,
    pub source_ref: Reference,
    /// By default, that of the release.
    pub interval: Option<String>,
    pub reconcile_strategy: Option<String>,
    pub values_files: Vec<String>,
    pub ignore_missing_values_files: bool,
    pub verify: Option<Map<String, Value>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ValuesReference {
    /// `ConfigMap` or `Secret`, in the release's own namespace.
    pub kind: String,
    pub name: String,
    /// By default, `values.yaml`.
    pub values_key: String,
    /// Where the key's text goes as one value, written as for `helm --set`.
    pub target_path: String,
    /// It is no error if the object or the key is missing.
    pub optional: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PostRenderer {
    pub kustomize: Option<Kustomize>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Kustomize {
    pub patches: Vec<Map<String, Value>>,
    pub images: Vec<Map<String, Value>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DriftDetection {
    pub mode: DriftMode,
    pub ignore: Vec<IgnoreRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DriftMode {
    Enabled,
    Warn,
    #[default]
    Disabled,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IgnoreRule {
    /// JSON pointers. The empty one stands for the whole object.
    pub paths: Vec<String>,
    pub target: Target,
}

/// The first five are regular expressions for the whole text. What is empty selects all.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub label_selector: String,
    pub annotation_selector: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WaitStrategy {
    pub name: Waiter,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Waiter {
    #[default]
    Poller,
    Legacy,
}
