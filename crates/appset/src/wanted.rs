//! The apps that a set generates, sorted into those that can be written and those that cannot.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wharf_argo::Application;
use wharf_argo::admission::Rules;
use wharf_argo::spec::Source;
use wharf_manifest::Object;
use wharf_source::same_repository;

use crate::set::ApplicationSet;
use crate::terms::Terms;

#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// By name, and at rest.
    pub apps: BTreeMap<String, Object>,
    /// Why each of the others is left out, by name. While there is one, the set deletes nothing.
    pub faults: BTreeMap<String, String>,
    /// What the set asks for to no effect.
    pub notes: Vec<String>,
}

impl Wanted {
    pub fn of(generated: Vec<Object>, terms: &Terms, rules: &Rules) -> Self {
        let mut wanted = Self { notes: terms.notes.clone(), ..Self::default() };
        for object in generated {
            let mut app = Application::new(object);
            let name = app.name().to_owned();
            let checked = match wanted.apps.remove(&name) {
                Some(_) => Err("it is generated more than once: make the template's name differ".to_owned()),
                None => check(&app, rules),
            };
            if let Err(fault) = checked {
                wanted.faults.entry(name.clone()).or_insert_with(|| format!("the app {name:?} is not valid: {fault}"));
            } else if !wanted.faults.contains_key(&name) {
                // The rollout decides when it syncs.
                if terms.rollout.is_some() && app.automated().is_some() {
                    app.object.set(&["spec", "syncPolicy", "automated", "enabled"], false);
                }
                app.object.rest();
                wanted.apps.insert(name, app.object);
            }
        }
        wanted
    }

    pub fn names(&self, name: &str) -> bool {
        self.apps.contains_key(name) || self.faults.contains_key(name)
    }

    /// The body by which one of them is created.
    pub fn owned(app: &Object, set: &ApplicationSet) -> Object {
        let mut body = app.clone();
        body.set(&["metadata", "ownerReferences"], json!([set.owner_reference()]));
        body
    }

    /// Whether another app of its name has no controller, and is plainly the same app. Such are the apps that a set
    /// has left behind, and those that were written by hand before there was one.
    pub fn may_adopt(app: &Object, other: &Object, rules: &Rules) -> bool {
        let is_free = !other.is_terminating() && other.owners().iter().all(|owner| !owner.controller);
        let [app, other] = [app, other].map(|object| Application::new(object.clone()));
        let place = |app: &Application| {
            let (destination, project) = (&app.spec.destination, app.project().to_owned());
            Some((project, rules.clusters.resolve(destination).ok()?.server.clone(), destination.namespace.clone()))
        };
        let is_same = |(a, b): (&Source, &Source)| {
            same_repository(&a.repo_url, &b.repo_url)
                && (a.path.trim_end_matches('/'), &a.chart) == (b.path.trim_end_matches('/'), &b.chart)
        };
        is_free
            && place(&app).is_some_and(|ours| Some(ours) == place(&other))
            && app.sources().len() == other.sources().len()
            && app.sources().iter().zip(other.sources()).all(is_same)
    }

    /// Why one of them cannot be created, when another app has its name.
    pub fn taken_by(other: &Object) -> String {
        let name = other.name();
        match other.owners().into_iter().find(|owner| owner.controller) {
            _ if other.is_terminating() => format!("another app {name} is still being deleted"),
            Some(owner) => format!("the app {name} belongs to another {}, {}: rename one", owner.kind.kind, owner.name),
            None => format!(
                "the app {name} exists, and this set does not own it: rename one, or give that app the template's \
                 project, source and destination, and the set will adopt it"
            ),
        }
    }
}

fn check(app: &Application, rules: &Rules) -> Result<(), String> {
    if !is_a_name(app.name()) {
        return Err("a name has lower-case letters, digits, - and ., and at most 253 of them".to_owned());
    }
    if let Some(fault) = &app.fault {
        return Err(format!("its spec cannot be read: {fault}"));
    }
    for field in ["labels", "annotations"] {
        let map = app.object.at(&["metadata", field]);
        if !(map.is_null() || map.as_object().is_some_and(|map| map.values().all(Value::is_string))) {
            return Err(format!("its {field} must be strings: quote them"));
        }
    }
    rules.projects.get(app.project())?;
    rules.clusters.resolve(&app.spec.destination).map(drop)
}

fn is_a_name(name: &str) -> bool {
    let is_a_label = |label: &str| {
        !(label.is_empty() || label.starts_with('-') || label.ends_with('-'))
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_a_label)
}
