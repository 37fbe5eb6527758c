//! `globalProjects` in `argocd-cm`: projects whose lists are added to those of the projects that a selector picks.

use std::collections::BTreeMap;

use serde::Deserialize;
use wharf_manifest::{Object, yaml};

use super::spec::ProjectSpec;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Global {
    pub project_name: String,
    label_selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Selector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Deserialize)]
struct Requirement {
    key: String,
    operator: Operator,
    values: Option<Vec<String>>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

pub fn read(text: &str) -> Result<Vec<Global>, String> {
    let value = yaml::parse(text).map_err(|error| error.to_string());
    let list = value.and_then(|value| Option::<Vec<Global>>::deserialize(value).map_err(|error| error.to_string()));
    list.map(Option::unwrap_or_default).map_err(|fault| {
        format!("globalProjects in argocd-cm cannot be read ({fault}): make it a list of projectName and labelSelector")
    })
}

/// The names of the global projects that the project inherits from. `text` is the setting.
pub fn parents(project: &Object, text: Option<&str>) -> Result<Vec<String>, String> {
    let globals = text.map_or(Ok(Vec::new()), read)?.into_iter();
    let applies = |global: &Global| global.selects(project) && global.project_name != project.name();
    Ok(globals.filter(applies).map(|global| global.project_name).collect())
}

impl Global {
    pub fn selects(&self, project: &Object) -> bool {
        self.label_selector.as_ref().is_none_or(|selector| {
            selector.match_labels.iter().flatten().all(|(key, value)| project.label(key) == Some(value))
                && selector.match_expressions.iter().flatten().all(|rule| rule.holds_for(project.label(&rule.key)))
        })
    }
}

impl Requirement {
    fn holds_for(&self, label: Option<&str>) -> bool {
        let is_listed = self.values.iter().flatten().any(|value| Some(value.as_str()) == label);
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }
}

pub fn inherit(spec: &mut ProjectSpec, global: ProjectSpec) {
    spec.source_repos.extend(global.source_repos);
    spec.destinations.extend(global.destinations);
    spec.cluster_resource_whitelist.extend(global.cluster_resource_whitelist);
    spec.cluster_resource_blacklist.extend(global.cluster_resource_blacklist);
    if let Some(kinds) = global.namespace_resource_whitelist.filter(|kinds| !kinds.is_empty()) {
        spec.namespace_resource_whitelist.get_or_insert_default().extend(kinds);
    }
    spec.namespace_resource_blacklist.extend(global.namespace_resource_blacklist);
    spec.sync_windows.extend(global.sync_windows);
    spec.destination_service_accounts.extend(global.destination_service_accounts);
}
