//! AppProjects: what their apps may read, where they may write, as whom, and when.

pub mod check;
mod cron;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod global;
mod limits;
mod namespaces;
mod pattern;
mod spec;
pub mod stored;
#[cfg(test)]
mod tests;
pub mod tokens;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use global::parents;
pub use namespaces::{NamespacePatterns, application_namespaces};
use serde::Deserialize;
pub use spec::{KindPattern, Orphans, ProjectSpec};
use wharf_manifest::Object;
pub use window::{Gate, open_windows};

use crate::spec::set_fields;

pub const DEFAULT: &str = "default";

/// Every project, or why its apps are refused.
#[derive(Clone, Debug, PartialEq)]
pub struct Projects(BTreeMap<String, Result<Arc<Project>, String>>);

/// A project, with what it inherits from global ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    name: String,
    spec: ProjectSpec,
    source_namespaces: NamespacePatterns,
    warnings: Vec<String>,
}

impl Default for Projects {
    fn default() -> Self {
        Self::read(&BTreeMap::new(), None)
    }
}

impl Projects {
    /// `projects` is keyed by name, and `global_projects` is the key `globalProjects` of `argocd-cm`.
    pub fn read(projects: &BTreeMap<String, Object>, global_projects: Option<&str>) -> Self {
        let default = stored::implied_default("");
        let mut objects: BTreeMap<&str, &Object> = projects.iter().map(|(name, object)| (&**name, object)).collect();
        objects.entry(DEFAULT).or_insert(&default);
        let globals = global_projects.map_or(Ok(Vec::new()), global::read);

        let read = |name: &str, object: &Object| {
            let mut spec = read_spec(name, object)?;
            let source_namespaces = NamespacePatterns::new(&spec.source_namespaces);
            let mut warnings: Vec<String> = (source_namespaces.malformed())
                .map(|text| format!("{text:?} in spec.sourceNamespaces of the AppProject {name} is malformed"))
                .collect();
            let globals = globals.as_ref().map_err(String::clone)?.iter();
            for parent in globals.filter(|global| global.selects(object)).map(|global| &*global.project_name) {
                match objects.get(parent) {
                    _ if parent == name => {}
                    Some(object) => global::inherit(&mut spec, read_spec(parent, object)?),
                    None => warnings.push(format!(
                        "the AppProject {parent}, which globalProjects in argocd-cm names, does not exist, so it limits nothing"
                    )),
                }
            }
            Ok(Arc::new(Project { name: name.to_owned(), spec, source_namespaces, warnings }))
        };
        Self(objects.iter().map(|(name, object)| ((*name).to_owned(), read(name, object))).collect())
    }

    /// Adds the repositories whose Secret names a project, as pairs of project and URL. The project allows them.
    pub fn with_repositories<'a>(mut self, scoped: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        for (name, url) in scoped {
            if let Some(Ok(project)) = self.0.get_mut(name) {
                Arc::make_mut(project).spec.source_repos.push(pattern::literal(url));
            }
        }
        self
    }

    pub fn get(&self, name: &str) -> Result<Arc<Project>, String> {
        let absent = || Err(format!("the AppProject {name} does not exist: create it, or correct spec.project"));
        self.0.get(name).cloned().unwrap_or_else(absent)
    }
}

fn read_spec(name: &str, object: &Object) -> Result<ProjectSpec, String> {
    let spec = Option::<ProjectSpec>::deserialize(object.at(&["spec"]))
        .map_err(|error| format!("the spec of the AppProject {name} cannot be read ({error}): correct it"))?
        .unwrap_or_default();
    let unknown: Vec<String> = set_fields("spec", &spec.other).collect();
    if !unknown.is_empty() {
        return Err(format!(
            "the AppProject {name} sets {}, which may be a limit that this release cannot enforce: correct or remove it",
            unknown.join(", ")
        ));
    }
    if let Some(text) = denials(&spec).find(|text| !pattern::is_valid(text)) {
        return Err(format!(
            "the AppProject {name} denies by the malformed pattern {text:?}: close its brackets and braces"
        ));
    }
    Ok(spec)
}

/// The patterns that would forbid nothing if they were malformed.
fn denials(spec: &ProjectSpec) -> impl Iterator<Item = &str> {
    let places = spec.destinations.iter().flat_map(|place| [&place.server, &place.name, &place.namespace]);
    let kinds = spec.cluster_resource_blacklist.iter().chain(&spec.namespace_resource_blacklist);
    (spec.source_repos.iter().chain(places).filter_map(|text| text.strip_prefix('!')))
        .chain(kinds.flat_map(|kind| [&*kind.group, &*kind.kind, &*kind.name]))
}

impl Project {
    /// For apps that belong to no AppProject.
    pub fn unlimited(name: &str) -> Self {
        let spec = read_spec(name, &stored::implied_default("")).unwrap_or_default();
        Self { name: name.to_owned(), spec, source_namespaces: NamespacePatterns::new(&[]), warnings: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it asks for in vain, and is safe to go without.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The IDs of the GnuPG keys by which commits must be signed. With none, any commit will do.
    pub fn signature_keys(&self) -> Vec<&str> {
        self.spec.signature_keys.iter().map(|key| key.key_id.as_str()).collect()
    }

    /// None if the project does not look for orphans.
    pub fn orphans(&self) -> Option<&Orphans> {
        self.spec.orphaned_resources.as_ref()
    }
}
