//! What a set may do to its apps, by its own spec and the settings together.

use serde_json::Value;
use wharf_argo::Application;
use wharf_argo::admission::Rules;
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_argo::spec::set_fields;

use crate::items;
use crate::rollout::Rollout;
use crate::set::ApplicationSet;
use crate::settings::Settings;
use crate::template::METADATA;

/// Others write these to an app, and wait for them to be acted on.
const ALWAYS_PRESERVED: [&str; 4] =
    [Application::REFRESH, Application::APPROVAL, "argocd.argoproj.io/hydrate", "notified.notifications.argoproj.io"];

/// Every policy creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub name: &'static str,
    pub updates: bool,
    pub deletes: bool,
}

impl Policy {
    pub(crate) const NAMES: &str = "sync, create-only, create-update or create-delete";
    pub(crate) const SYNC: Self = Self { name: "sync", updates: true, deletes: true };

    pub(crate) fn named(name: &str) -> Option<Self> {
        let others = [("create-only", false, false), ("create-update", true, false), ("create-delete", false, true)];
        let others = others.map(|(name, updates, deletes)| Self { name, updates, deletes });
        others.into_iter().chain([Self::SYNC]).find(|policy| policy.name == name)
    }
}

#[derive(Clone, Debug)]
pub struct Terms {
    pub policy: Policy,
    pub rollout: Option<Rollout>,
    pub(crate) preserved_annotations: Vec<String>,
    pub(crate) preserved_labels: Vec<String>,
    /// What the set asks for, and does not get.
    pub notes: Vec<String>,
}

impl Terms {
    /// An error if the set is not to be run at all.
    pub fn of(set: &ApplicationSet, settings: &Settings, rules: &Rules) -> Result<Self, String> {
        let (spec, namespace, mut notes) = (&set.spec, set.object.namespace(), not_honoured(set));
        if let Some(fault) = &set.fault {
            return Err(format!("the spec cannot be read: {fault}"));
        }
        if !settings.faults.is_empty() {
            return Err(settings.faults.join("; "));
        }
        let lists = [
            ("applicationsetcontroller.namespaces", settings.covers(namespace)),
            ("application.namespaces", rules.namespaces.contains(namespace)),
        ];
        if let Some((list, _)) = lists.into_iter().find(|(_, has_it)| !has_it) {
            return Err(format!("sets in the namespace {namespace} are not run: add it to {list} in {PARAMETERS_MAP}"));
        }
        let own = match spec.sync_policy.applications_sync.as_str() {
            "" => settings.policy,
            name => Policy::named(name)
                .ok_or_else(|| format!("syncPolicy.applicationsSync must be {}, not {name:?}", Policy::NAMES))?,
        };
        let policy = if settings.allows_override { own } else { settings.policy };
        if policy != own {
            notes.push(format!(
                "syncPolicy.applicationsSync has no effect, and the policy is {}: set \
                 applicationsetcontroller.enable.policy.override in {PARAMETERS_MAP}",
                policy.name
            ));
        }
        let rollout = Rollout::of(&spec.strategy, settings.rolls_out, &mut notes)?;
        if rollout.is_some() && !policy.updates {
            notes.push(format!("RollingSync starts no sync under the policy {}, which updates no app", policy.name));
        }
        let annotations = [&spec.preserved_fields.annotations[..], &settings.preserved_annotations].concat();
        Ok(Self {
            policy,
            rollout,
            preserved_annotations: annotations.into_iter().chain(ALWAYS_PRESERVED.map(str::to_owned)).collect(),
            preserved_labels: [&spec.preserved_fields.labels[..], &settings.preserved_labels].concat(),
            notes,
        })
    }
}

/// What the set asks for, and is safe to go without.
fn not_honoured(set: &ApplicationSet) -> Vec<String> {
    let (template, generators) = (&set.spec.template, set.all_generators());
    let metadata = template.get("metadata").and_then(Value::as_object);
    let is_read = |field: &String| match field.strip_prefix("template.metadata.") {
        Some("namespace") => metadata.is_some_and(|it| it["namespace"] == set.object.namespace()),
        Some(name) => METADATA.contains(&name),
        None => matches!(field.as_str(), "template.metadata" | "template.spec"),
    };
    let fields =
        set_fields("template", template).chain(metadata.into_iter().flat_map(|it| set_fields("template.metadata", it)));
    let mut notes: Vec<_> = fields.filter(|it| !is_read(it)).map(|field| format!("{field} has no effect")).collect();
    let pointers = set.spec.ignore_application_differences.iter().flat_map(|rule| &rule.json_pointers);
    let pointers = pointers.filter(|pointer| !pointer.starts_with('/'));
    notes.extend(pointers.map(|it| format!("the JSON pointer {it:?} selects nothing: it must start with a slash")));
    if generators
        .iter()
        .any(|(_, body, _)| !items(&body["directories"]).is_empty() && !items(&body["files"]).is_empty())
    {
        notes.push("files has no effect beside directories: give each a git generator of its own".to_owned());
    }
    if generators.iter().any(|(_, body, is_nested)| *is_nested && says_something(&body["template"])) {
        notes.push("the template of a generator inside matrix or merge has no effect".to_owned());
    }
    notes
}

/// Argo CD's tools write out a template of empty fields.
fn says_something(value: &Value) -> bool {
    value.as_object().map_or_else(|| !crate::shape::is_zero(value), |map| map.values().any(says_something))
}
