//! An Application's `operation`, and the record of it in `status.operationState`.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wharf_engine::sync::Order;
use wharf_manifest::ObjectKey;

use crate::application::Application;
use crate::edition::Edition;
use crate::is_default;
use crate::options::Options;
use crate::spec::{Fields, Retry, parse_duration};

/// A request to sync. The controller removes it when the sync has ended.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Operation {
    /// Notes from whoever asked, each with a name and a value. Notifications show them.
    #[serde(skip_serializing_if = "is_default")]
    pub info: Vec<Fields>,
    pub initiated_by: Initiator,
    pub retry: Retry,
    pub sync: Option<SyncRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Initiator {
    #[serde(skip_serializing_if = "is_default")]
    pub automated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub username: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncRequest {
    /// The source's targetRevision by default.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    /// Deletes what Git no longer declares.
    #[serde(skip_serializing_if = "is_default")]
    pub prune: bool,
    /// Checks everything, and writes nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// Only these objects.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<Selected>,
    /// In place of the app's.
    #[serde(skip_serializing_if = "is_default")]
    pub sync_options: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub sync_strategy: Option<Fields>,
    /// In place of the app's, for a rollback.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<Fields>,
    /// How often these objects have been healed lately.
    #[serde(skip_serializing_if = "is_default")]
    pub auto_heal_attempts_count: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub manifests: Vec<String>,
    /// In place of the app's `sources`.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<Fields>,
    /// One for each of the sources.
    #[serde(skip_serializing_if = "is_default")]
    pub revisions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Selected {
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub kind: String,
    /// Any, if it is empty.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    pub name: String,
}

impl Selected {
    pub fn of(key: &ObjectKey) -> Self {
        let ObjectKey { group, kind, namespace, name } = key.clone();
        Self { group, kind, namespace, name }
    }

    fn selects(&self, key: &ObjectKey) -> bool {
        let in_namespace = self.namespace.is_empty() || key.namespace.is_empty() || self.namespace == key.namespace;
        self.name == key.name && key.is(&self.group, &self.kind) && in_namespace
    }
}

impl Operation {
    /// The request, or why it cannot be carried out.
    pub fn request(&self) -> Result<&SyncRequest, String> {
        match &self.sync {
            None => Err("the operation asks for nothing: give it a sync field, such as sync: {}".to_owned()),
            Some(sync) if !sync.manifests.is_empty() => {
                Err("this release syncs only from Git, not from local manifests".to_owned())
            }
            Some(sync) => Ok(sync),
        }
    }

    pub fn is_partial(&self) -> bool {
        self.sync.as_ref().is_some_and(|sync| !sync.resources.is_empty())
    }

    pub fn is_dry_run(&self) -> bool {
        self.sync.as_ref().is_some_and(|sync| sync.dry_run)
    }

    /// Partial syncs and the `apply` strategy, which is how Argo CD asks for a rollback, leave hooks out.
    pub fn runs_hooks(&self) -> bool {
        let strategy = self.sync.as_ref().and_then(|sync| sync.sync_strategy.as_ref());
        !self.is_partial() && strategy.is_none_or(|strategy| strategy.get("apply").is_none_or(Value::is_null))
    }

    /// The pause before the next attempt, if there is to be one after this many retries.
    pub fn pause_after(&self, retries: i64) -> Option<Duration> {
        let backoff = self.retry.backoff.clone().unwrap_or_default();
        let first = parse_duration(&backoff.duration).unwrap_or(Duration::from_secs(5));
        let longest = parse_duration(&backoff.max_duration).unwrap_or(Duration::from_secs(180));
        let factor = u32::try_from(backoff.factor.unwrap_or(2)).unwrap_or(2).max(1);
        let pause =
            first.saturating_mul(factor.saturating_pow(u32::try_from(retries).unwrap_or(u32::MAX))).min(longest);
        (self.retry.limit < 0 || retries < self.retry.limit)
            .then_some(pause.clamp(Duration::from_secs(1), Duration::from_hours(24)))
    }
}

impl SyncRequest {
    /// For these revisions of the app's own sources, in the field that suits its spec.
    pub fn at(app: &Application, revisions: Vec<String>) -> Self {
        if app.spec.sources.is_empty() || revisions.iter().all(String::is_empty) {
            return Self { revision: revisions.concat(), ..Self::default() };
        }
        Self { revisions, ..Self::default() }
    }

    /// What is left empty stands for the app's own.
    pub fn edition(&self) -> Edition {
        Edition {
            revision: self.revision.clone(),
            source: self.source.clone().map(Value::Object).unwrap_or_default(),
            revisions: self.revisions.clone(),
            sources: self.sources.iter().cloned().map(Value::Object).collect(),
        }
    }

    pub fn options(&self, app: &Application) -> Options {
        let mut options = Options::of_operation(&self.sync_options, &app.options());
        if self.sync_strategy.iter().flat_map(Fields::values).any(|strategy| strategy["force"] == true) {
            options.force = Some(true);
        }
        options
    }

    /// The order for a plan with these keys.
    pub fn order<'a>(&self, keys: impl Iterator<Item = &'a ObjectKey>, options: &Options, by: &Initiator) -> Order {
        let selected = keys.filter(|key| self.resources.iter().any(|resource| resource.selects(key)));
        Order {
            prune: self.prune,
            only: (!self.resources.is_empty()).then(|| selected.cloned().collect()),
            dry_run: self.dry_run,
            fail_on_shared: options.fail_on_shared == Some(true),
            await_confirmation: !by.automated,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Phase {
    #[default]
    Running,
    /// A client has asked for the operation to stop.
    Terminating,
    Succeeded,
    Failed,
    Error,
}

impl Phase {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Running | Self::Terminating)
    }
}

/// The current sync, or the last one.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationState {
    /// The request, as it was written.
    #[schemars(with = "Operation")]
    pub operation: Value,
    /// Running, Terminating, Succeeded, Failed or Error.
    #[schemars(with = "String")]
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_count: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sync_result: Option<SyncResult>,
}

impl OperationState {
    pub fn parsed(&self) -> Operation {
        Operation::deserialize(&self.operation).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct SyncResult {
    #[serde(flatten)]
    pub edition: Edition,
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<ResourceResult>,
}

/// What the sync did to one object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ResourceResult {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Synced, SyncFailed, Pruned or PruneSkipped.
    pub status: String,
    pub message: String,
    /// For a hook, its phase.
    #[serde(skip_serializing_if = "is_default")]
    pub hook_type: String,
    /// Running, Succeeded or Failed.
    pub hook_phase: String,
    pub sync_phase: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pauses(retry: Value) -> Vec<u64> {
        let operation = Operation::deserialize(json!({"retry": retry})).unwrap();
        (0..7).map_while(|retries| operation.pause_after(retries)).map(|pause| pause.as_secs()).collect()
    }

    #[test]
    fn retries_back_off_as_asked() {
        assert!(pauses(json!({})).is_empty());
        assert_eq!(pauses(json!({"limit": -1})), [5, 10, 20, 40, 80, 160, 180]);
        assert_eq!(
            pauses(json!({"limit": 3, "backoff": {"duration": "2", "factor": 10, "maxDuration": "1m"}})),
            [2, 20, 60]
        );
        assert_eq!(pauses(json!({"limit": 2, "backoff": {"duration": "0s", "factor": i64::MAX}})), [1, 1]);
    }
}
