//! The `spec` of an ApplicationSet. A field that is not named here is refused: it may be a misspelt protection.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use wharf_argo::spec::Fields;

/// Which Applications to make, and how to keep them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Spec {
    /// Each gives sets of parameters, and each of those an Application.
    pub generators: Option<Vec<Fields>>,
    /// The metadata and spec of an Application, with parameters in its strings.
    pub template: Fields,
    /// A template of YAML, which is merged over each Application.
    pub template_patch: Option<String>,
    /// Go templates, in place of plain {{name}}.
    pub go_template: bool,
    /// Such as missingkey=error.
    pub go_template_options: Vec<String>,
    pub sync_policy: SyncPolicy,
    pub preserved_fields: PreservedFields,
    /// Fields of the Applications that keep their live value.
    pub ignore_application_differences: Vec<IgnoreRule>,
    pub strategy: Strategy,
    /// Has no effect: selectors always apply.
    pub apply_nested_selectors: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SyncPolicy {
    /// sync, create-only, create-update or create-delete.
    pub applications_sync: String,
    /// An Application that is deleted leaves its objects behind.
    pub preserve_resources_on_deletion: bool,
}

/// Annotations and labels of the Applications that keep their live value, by key.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreservedFields {
    pub annotations: Vec<String>,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct IgnoreRule {
    /// Of one Application; all by default.
    pub name: String,
    pub json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Strategy {
    /// AllAtOnce or RollingSync.
    pub r#type: String,
    pub rolling_sync: RollingSync,
    /// AllAtOnce or Reverse, for when the set is deleted.
    pub deletion_order: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RollingSync {
    pub steps: Vec<Step>,
}

/// Applications that sync once those of all earlier steps are Healthy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Step {
    /// On the labels of the Applications.
    pub match_expressions: Vec<Expression>,
    // A definition needs a type for each field that it names, and this is a number or a percentage.
    #[schemars(skip)]
    pub max_update: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expression {
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    pub values: Vec<String>,
}

impl IgnoreRule {
    pub fn covers(&self, app: &str) -> bool {
        self.name.is_empty() || self.name == app
    }
}
