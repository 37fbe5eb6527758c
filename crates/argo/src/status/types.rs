//! The form of the status.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::edition::Edition;
use crate::is_default;
use crate::operation::{Initiator, OperationState};
use crate::spec::Fields;

/// What the controller last found.
#[derive(Debug, Default, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub sync: Option<Sync>,
    /// The worst of the objects'.
    pub health: Option<Health>,
    pub resources: Option<Vec<Resource>>,
    pub conditions: Option<Vec<ConditionStatus>>,
    /// The last full syncs that succeeded.
    pub history: Option<Vec<History>>,
    pub operation_state: Option<OperationState>,
    /// When the status last changed, or was refreshed on request.
    pub reconciled_at: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sync {
    /// Synced, OutOfSync or Unknown.
    pub status: String,
    /// The commit.
    pub revision: Option<String>,
    /// One for each of `sources`.
    pub revisions: Option<Vec<String>>,
    /// The parts of the spec that this is about.
    pub compared_to: Option<Fields>,
}

#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct Health {
    /// Healthy, Suspended, Progressing, Missing, Degraded or Unknown.
    pub status: String,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
}

/// An object that Git declares, or that the app owns and Git dropped.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Resource {
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    pub name: String,
    pub status: String,
    #[serde(skip_serializing_if = "is_default")]
    pub health: Option<Health>,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_pruning: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_deletion_confirmation: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub sync_wave: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConditionStatus {
    pub r#type: String,
    pub message: String,
    #[schemars(with = "Option<String>")]
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub id: i64,
    #[serde(flatten)]
    pub edition: Edition,
    #[schemars(with = "Option<String>")]
    pub deploy_started_at: Option<Timestamp>,
    #[schemars(with = "String")]
    pub deployed_at: Timestamp,
    #[serde(default)]
    pub initiated_by: Initiator,
}
