//! The status of a HelmRelease.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wharf_manifest::Object;

use super::Snapshot;
use super::digest::is_empty;
use crate::inventory::Inventory;
use crate::{Condition, Report, Truth};

pub(super) const RELEASED: &str = "Released";
pub(super) const TEST_SUCCESS: &str = "TestSuccess";
pub(super) const REMEDIATED: &str = "Remediated";
/// The reason for an install that was stopped before it wrote any object.
pub(super) const BARRED: &str = "InstallRefused";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    /// The HelmChart that was made for it, as `namespace/name`.
    pub helm_chart: String,
    pub storage_namespace: String,
    /// The newest revision first, back to the last sound one before it.
    pub history: Vec<Snapshot>,
    pub inventory: Option<Inventory>,
    pub observed_post_renderers_digest: String,
    pub observed_common_metadata_digest: String,
    pub last_attempted_generation: i64,
    /// `install` or `upgrade`. It says whose remediation applies.
    pub last_attempted_release_action: String,
    pub last_attempted_release_action_duration: String,
    /// The chart's version.
    pub last_attempted_revision: String,
    /// Of the OCI artifact.
    pub last_attempted_revision_digest: String,
    /// Of the values.
    pub last_attempted_config_digest: String,
    /// Since the spec, the chart or the values last changed.
    pub failures: i64,
    pub install_failures: i64,
    pub upgrade_failures: i64,
    pub last_handled_reconcile_at: String,
    pub last_handled_force_at: String,
    pub last_handled_reset_at: String,
}

impl Status {
    pub fn of(object: &Object) -> Self {
        let mut status = Self::deserialize(object.at(&["status"])).unwrap_or_default();
        status.history.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.version));
        status
    }

    /// All but what [`Report`] itself looks after, which includes `Ready`.
    pub fn write_to(&self, report: &mut Report) {
        let Value::Object(fields) = json!(self) else { return };
        let is_ours = |name: &str| !matches!(name, "observedGeneration" | "conditions" | "lastHandledReconcileAt");
        for (name, value) in fields.into_iter().filter(|(name, _)| is_ours(name)) {
            report.set_field(&name, if is_empty(&value) { Value::Null } else { value });
        }
        for kind in [RELEASED, TEST_SUCCESS, REMEDIATED] {
            match self.condition(kind) {
                Some(known) => report.set(kind, known.status, &known.reason, &known.message),
                None => report.remove(kind),
            }
        }
    }

    pub(super) fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|known| known.r#type == kind)
    }

    pub(super) fn mark(&mut self, kind: &str, status: Truth, reason: &str, message: &str) {
        self.unmark(kind);
        let (r#type, reason, message) = (kind.to_owned(), reason.to_owned(), message.to_owned());
        self.conditions.push(Condition { r#type, status, reason, message, ..Condition::default() });
    }

    pub(super) fn unmark(&mut self, kind: &str) {
        self.conditions.retain(|known| known.r#type != kind);
    }

    pub(super) fn clear_failures(&mut self) {
        (self.failures, self.install_failures, self.upgrade_failures) = (0, 0, 0);
    }
}
