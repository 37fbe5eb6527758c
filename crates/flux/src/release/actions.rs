//! The parts of a spec that say how each of Helm's actions is carried out.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Span;

/// The options that installs, upgrades and rollbacks all have.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Manner {
    pub timeout: Option<Span>,
    pub disable_wait: bool,
    pub disable_wait_for_jobs: bool,
    pub disable_hooks: bool,
}

/// The options that both installs and upgrades have.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Attempt {
    #[serde(flatten)]
    pub manner: Manner,
    pub strategy: Strategy,
    pub remediation: Remediation,
    pub disable_take_ownership: bool,
    #[serde(rename = "disableOpenAPIValidation")]
    pub disable_open_api_validation: bool,
    pub disable_schema_validation: bool,
    /// For the chart's `crds/`. By default, `Create` in an install and `Skip` in an upgrade.
    pub crds: Option<Crds>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Install {
    #[serde(flatten)]
    pub attempt: Attempt,
    /// Use the name again although an uninstalled release has it.
    pub replace: bool,
    /// The old way to say `crds: Skip`.
    #[serde(rename = "skipCRDs")]
    pub skip_crds: bool,
    /// Create the target namespace if it is absent. It is never deleted.
    pub create_namespace: bool,
    /// True by default.
    pub server_side_apply: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Upgrade {
    #[serde(flatten)]
    pub attempt: Attempt,
    /// Replace the objects, unless they are applied on the server's side.
    pub force: bool,
    /// Merge the values over those of the last revision.
    pub preserve_values: bool,
    pub cleanup_on_fail: bool,
    pub server_side_apply: ServerSide,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollback {
    #[serde(flatten)]
    pub manner: Manner,
    /// It has no effect.
    pub recreate: bool,
    pub force: bool,
    pub cleanup_on_fail: bool,
    pub server_side_apply: ServerSide,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Uninstall {
    pub timeout: Option<Span>,
    pub disable_hooks: bool,
    pub keep_history: bool,
    pub disable_wait: bool,
    pub deletion_propagation: Cascade,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Test {
    /// Run the chart's tests once for each revision.
    pub enable: bool,
    pub timeout: Option<Span>,
    pub ignore_failures: bool,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    pub name: String,
    pub exclude: bool,
}

/// What follows a failure.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    pub name: StrategyName,
    /// For `RetryOnFailure`. By default, five minutes.
    pub retry_interval: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum StrategyName {
    #[default]
    RemediateOnFailure,
    RetryOnFailure,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Remediation {
    /// A negative number sets no limit.
    pub retries: i64,
    pub ignore_test_failures: Option<bool>,
    /// By default, only for an upgrade with retries.
    pub remediate_last_failure: Option<bool>,
    /// For an upgrade. A failed install is always uninstalled.
    pub strategy: Remedy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Remedy {
    #[default]
    Rollback,
    Uninstall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Crds {
    Skip,
    Create,
    CreateReplace,
}

/// `auto` keeps the way in which the release was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ServerSide {
    Enabled,
    Disabled,
    #[default]
    Auto,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cascade {
    #[default]
    Background,
    Foreground,
    Orphan,
}
