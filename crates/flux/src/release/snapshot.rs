//! One revision of a release, as the status remembers it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest;

/// One revision in Helm's storage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Snapshot {
    /// Says how the digest was computed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    pub digest: String,
    pub name: String,
    pub namespace: String,
    pub version: u64,
    /// Helm's word, such as `deployed` or `failed`.
    pub status: String,
    /// What made it. Nothing for a revision that was found.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub action: String,
    pub chart_name: String,
    pub chart_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
    /// Of the values.
    pub config_digest: String,
    pub first_deployed: String,
    pub last_deployed: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<String>,
    /// By name, once the tests have run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_hooks: Option<BTreeMap<String, TestRun>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub oci_digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TestRun {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_started: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_completed: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub phase: String,
}

impl Snapshot {
    /// `stored` is the JSON in one of Helm's Secrets.
    pub fn of(stored: &Value, oci_digest: &str) -> Self {
        let (info, chart) = (&stored["info"], &stored["chart"]["metadata"]);
        // The schema requires the first two times.
        let required = |value| time(value).unwrap_or_else(|| Timestamp::UNIX_EPOCH.to_string());
        Self {
            api_version: "v2".to_owned(),
            digest: digest::of_revision(stored, oci_digest),
            name: text(&stored["name"]),
            namespace: text(&stored["namespace"]),
            version: stored["version"].as_u64().unwrap_or_default(),
            status: text(&info["status"]),
            action: String::new(),
            chart_name: text(&chart["name"]),
            chart_version: text(&chart["version"]),
            app_version: text(&chart["appVersion"]),
            config_digest: digest::of_values(&stored["config"]).unwrap_or_default(),
            first_deployed: required(&info["first_deployed"]),
            last_deployed: required(&info["last_deployed"]),
            deleted: time(&info["deleted"]),
            test_hooks: None,
            oci_digest: oci_digest.to_owned(),
        }
    }

    /// Whether the two are of one revision, whatever has become of it since.
    pub(super) fn is(&self, other: &Self) -> bool {
        (&self.name, &self.namespace, self.version, &self.last_deployed, &self.chart_version)
            == (&other.name, &other.namespace, other.version, &other.last_deployed, &other.chart_version)
    }

    /// Takes in what Helm has done to the revision since.
    pub(super) fn follow(&mut self, stored: &Value) {
        let Self { api_version, digest, status, deleted, .. } = Self::of(stored, &self.oci_digest);
        (self.api_version, self.digest, self.status, self.deleted) = (api_version, digest, status, deleted);
    }

    pub(super) fn note_tests(&mut self, stored: &Value) {
        let run = |hook: &Value| TestRun {
            last_started: time(&hook["last_run"]["started_at"]),
            last_completed: time(&hook["last_run"]["completed_at"]),
            phase: text(&hook["last_run"]["phase"]),
        };
        let tests = stored["hooks"].as_array().into_iter().flatten().filter(|hook| digest::is_test(hook));
        self.test_hooks = Some(tests.map(|hook| (text(&hook["name"]), run(hook))).collect());
    }

    pub(super) fn has_failed_tests(&self) -> bool {
        self.test_hooks.iter().flatten().any(|(_, run)| run.phase == "Failed")
    }

    /// Whether a rollback may go back to it.
    pub(super) fn is_sound(&self, ignores_tests: bool) -> bool {
        matches!(self.status.as_str(), "deployed" | "superseded") && (ignores_tests || !self.has_failed_tests())
    }

    /// Such as `release shop/web.v2 with chart web@1.0.0`.
    pub(super) fn title(&self) -> String {
        let Self { namespace, name, version, chart_name, chart_version, .. } = self;
        format!("release {namespace}/{name}.v{version} with chart {chart_name}@{chart_version}")
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// As Kubernetes writes it.
fn time(value: &Value) -> Option<String> {
    let time: Timestamp = value.as_str()?.parse().ok()?;
    (time.as_second() > 0).then(|| wharf_engine::whole_seconds(time).to_string())
}
