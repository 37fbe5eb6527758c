//! An ApplicationSet's `status`, as Argo CD's users and tools read it.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wharf_argo::spec::Fields;
use wharf_argo::{GROUP, VERSION, whole_seconds};
use wharf_manifest::Object;

use crate::member::Member;
use crate::merge_patch;
use crate::rollout::{Entry, Progress};
use crate::set::ApplicationSet;
use crate::settings::Settings;

pub(crate) const ERROR: &str = "ErrorOccurred";
pub(crate) const UP_TO_DATE: &str = "ResourcesUpToDate";
const ROLLOUT: &str = "RolloutProgressing";
const LONGEST_MESSAGE: usize = 2000;
const MOST_FAILURES_TOLD: usize = 5;

/// What the controller has found.
#[derive(Default, JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct Status {
    pub conditions: Option<Vec<Condition>>,
    /// The Applications that the set owns, with their sync status and health.
    pub resources: Option<Vec<Fields>>,
    /// How many there are, even if not all are listed.
    pub resources_count: Option<i64>,
    /// The progress of a RollingSync.
    pub application_status: Option<Vec<Entry>>,
    /// Follows from the conditions.
    pub health: Option<Fields>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    pub r#type: String,
    /// True or False.
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_transition_time: String,
}

impl Condition {
    fn new(kind: &str, holds: bool, reason: &str, message: &str) -> Self {
        Self {
            r#type: kind.to_owned(),
            status: if holds { "True" } else { "False" }.to_owned(),
            reason: reason.to_owned(),
            message: message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned(),
            last_transition_time: String::new(),
        }
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Generator,
    Template,
    Invalid,
    Create,
    Update,
    Delete,
}

/// Why a set's apps are not as it wants them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn saying(self, message: impl fmt::Display) -> Failure {
        Failure { reason: self, message: message.to_string() }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Generator => "ApplicationGenerationFromParamsError",
            Self::Template => "RenderTemplateParamsError",
            Self::Invalid => "ApplicationValidationError",
            Self::Create => "CreateApplicationError",
            Self::Update => "UpdateApplicationError",
            Self::Delete => "DeleteApplicationError",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// What one pass over a set has to say.
#[derive(Default)]
pub struct Report<'a> {
    /// By name.
    pub members: &'a [&'a Member],
    pub failures: &'a [Failure],
    /// What it asks for, and does not get.
    pub notes: &'a [String],
    /// Why apps that it no longer generates are still there.
    pub holds: &'a [String],
    pub rollout: Option<&'a Progress>,
}

/// The merge patch that brings the status up to date, for this version of the set only. None if it is.
pub fn patch(set: &ApplicationSet, report: &Report, settings: &Settings, now: Timestamp) -> Option<Value> {
    let (old, before) = (set.object.at(&["status"]), set.conditions());
    let has_generated = !report.failures.iter().any(|it| matches!(it.reason, Reason::Generator | Reason::Template));
    let mut conditions = conditions(report, has_generated);
    let mut new = Object::new(old.clone());
    if let Some(progress) = report.rollout {
        conditions.push(match progress.step {
            Some(step) => Condition::new(ROLLOUT, true, "ApplicationSetModified", &format!("Rolling out step {step}")),
            None => Condition::new(ROLLOUT, false, "ApplicationSetRolloutComplete", "The rollout is complete"),
        });
        new.set(&["applicationStatus"], json!(progress.entries));
    } else if has_generated {
        new.remove(&["applicationStatus"]);
    } else {
        // The rollout goes on from here once the set generates again.
        conditions.extend(before.iter().find(|it| it.r#type == ROLLOUT).cloned());
    }
    for condition in &mut conditions {
        let same = before.iter().find(|it| (&it.r#type, &it.status) == (&condition.r#type, &condition.status));
        let since = same.map(|it| it.last_transition_time.clone()).filter(|time| !time.is_empty());
        condition.last_transition_time = since.unwrap_or_else(|| whole_seconds(now).to_string());
    }
    conditions.sort_by(|a, b| a.r#type.cmp(&b.r#type));
    let healths = [(ERROR, "Degraded"), (ROLLOUT, "Progressing"), (UP_TO_DATE, "Healthy")];
    let health = healths.into_iter().find_map(|(kind, health)| {
        let condition = conditions.iter().find(|it| it.r#type == kind && it.is_true())?;
        Some(json!({"status": health, "message": condition.message}))
    });
    new.set(&["health"], health.unwrap_or_else(|| json!({"status": "Progressing", "message": first_of(report.holds)})));
    new.set(&["conditions"], json!(conditions));
    let listed = report.members.iter().take(if settings.most_listed == 0 { usize::MAX } else { settings.most_listed });
    new.set(&["resources"], listed.map(|member| resource(set, member)).collect::<Value>());
    new.set(&["resourcesCount"], report.members.len());
    (new.json() != old).then(|| {
        json!({"metadata": {"resourceVersion": set.object.resource_version()}, "status": merge_patch(old, new.json())})
    })
}

fn conditions(report: &Report, has_generated: bool) -> Vec<Condition> {
    let generated = Condition::new("ParametersGenerated", true, "ParametersGenerated", "Every generator has answered");
    let mut conditions = match report.failures.first() {
        None => {
            let (reason, message) = ("ApplicationSetUpToDate", "Every app is as the set generates it");
            let up_to_date = match report.holds {
                [] => Condition::new(UP_TO_DATE, true, reason, message),
                holds => Condition::new(UP_TO_DATE, false, "DeletionHeld", &first_of(holds)),
            };
            vec![Condition::new(ERROR, false, reason, "Nothing has failed"), generated, up_to_date]
        }
        Some(Failure { reason, .. }) => {
            let message = match reason {
                Reason::Delete => first_of(report.failures),
                _ if has_generated => {
                    format!("No app is deleted until this is put right: {}", first_of(report.failures))
                }
                _ => format!("No app is changed or deleted: {}", first_of(report.failures)),
            };
            let failed = |kind| Condition::new(kind, false, ERROR, &message);
            let generated = if has_generated { generated } else { failed("ParametersGenerated") };
            vec![Condition::new(ERROR, true, reason.name(), &message), generated, failed(UP_TO_DATE)]
        }
    };
    if !report.notes.is_empty() {
        conditions.push(Condition::new("NotHonouredWarning", true, "NotHonoured", &report.notes.join("; ")));
    }
    conditions
}

fn first_of(items: &[impl ToString]) -> String {
    let told: Vec<String> = items.iter().take(MOST_FAILURES_TOLD).map(ToString::to_string).collect();
    match items.len() - told.len() {
        0 => told.join("; "),
        rest => format!("{} (and {rest} more)", told.join("; ")),
    }
}

fn resource(set: &ApplicationSet, member: &Member) -> Value {
    let (namespace, standing) = (set.object.namespace(), &member.standing);
    let mut resource = json!({
        "group": GROUP, "version": VERSION, "kind": "Application", "namespace": namespace, "name": member.name(),
        "health": {},
    });
    if !standing.sync.is_empty() {
        resource["status"] = json!(standing.sync);
    }
    if !standing.health.is_empty() {
        resource["health"]["status"] = json!(standing.health);
    }
    resource
}
