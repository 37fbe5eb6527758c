//! From one set of parameters to one app.

mod patch;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use wharf_argo::{GROUP, VERSION};
use wharf_manifest::{Object, drop_nulls};
use wharf_template::Scope;

use crate::FINALIZER;
use crate::params::{Filler, Params};
use crate::set::ApplicationSet;
use crate::shape::{is_zero, tidy};

pub const METADATA: [&str; 4] = ["name", "labels", "annotations", "finalizers"];

pub struct Template<'a> {
    set: &'a ApplicationSet,
    filler: &'a Filler,
    body: Value,
}

impl<'a> Template<'a> {
    /// `own` is the generator's template, which goes before the set's.
    pub fn new(set: &'a ApplicationSet, own: &Value, filler: &'a Filler) -> Self {
        let mut body = own.clone();
        drop_nulls(&mut body);
        complete(&mut body, &set.spec.template.clone().into());
        Self { set, filler, body }
    }

    /// `idle` gets the fields that the patch sets to no effect.
    pub fn app(&self, params: &Params, idle: &mut BTreeSet<String>) -> Result<Object, String> {
        let mut scope = self.filler.templates.scope(params);
        // With no parameters, Argo CD takes the template as it stands.
        let mut app = if params.is_empty() { self.body.clone() } else { self.filled(&mut scope)? };
        // Only a patch can ask for a sync.
        if let Value::Object(fields) = &mut app {
            fields.remove("operation");
        }
        // Who may edit a set is decided by its project, so a patch cannot change that.
        let project = app["spec"]["project"].clone();
        if let Some(text) = &self.set.spec.template_patch {
            let text = scope.render(text).map_err(|error| error.to_string());
            let stated = text.and_then(|text| patch::apply(&mut app, &text));
            let stated = stated.map_err(|fault| format!("templatePatch: {fault}"))?;
            idle.extend(self.idle_fields(&stated, &project));
        }
        let mut made = Object::new(json!({"apiVersion": format!("{GROUP}/{VERSION}"), "kind": "Application"}));
        for field in METADATA.into_iter().filter(|field| !is_zero(&app["metadata"][field])) {
            made.set(&["metadata", field], app["metadata"][field].clone());
        }
        made.set(&["metadata", "namespace"], self.set.object.namespace());
        made.set(&["spec"], tidy(&app["spec"]));
        made.set(&["spec", "project"], if is_zero(&project) { json!("default") } else { project });
        if app["operation"].is_object() {
            made.set(&["operation"], app["operation"].clone());
        }
        self.filler.templates.count(made.json().to_string().len()).map_err(|error| error.to_string())?;
        made.rest();
        Ok(made)
    }

    fn idle_fields(&self, patch: &Value, project: &Value) -> Vec<String> {
        let keys = |value: &Value| value.as_object().into_iter().flat_map(Map::keys).cloned().collect::<Vec<_>>();
        let is_read = |field: &str| match field.strip_prefix("metadata.") {
            Some("namespace") => patch["metadata"]["namespace"] == self.set.object.namespace(),
            Some(name) => METADATA.contains(&name) || name.starts_with('$'),
            None => ["apiVersion", "kind", "metadata", "spec", "operation", "$patch"].contains(&field),
        };
        let mut fields = keys(patch);
        fields.extend(keys(&patch["metadata"]).iter().map(|name| format!("metadata.{name}")));
        if ![&Value::Null, project].contains(&&patch["spec"]["project"]) {
            fields.push("spec.project".to_owned());
        }
        fields.iter().filter(|field| !is_read(field)).map(|field| field.chars().take(80).collect()).collect()
    }

    fn filled(&self, scope: &mut Scope) -> Result<Value, String> {
        let mut app = Object::new(fill(scope, "template", &self.body).map_err(|fault| format!("template{fault}"))?);
        if !self.set.spec.sync_policy.preserve_resources_on_deletion && app.finalizers().next().is_none() {
            app.set(&["metadata", "finalizers"], json!([FINALIZER]));
        }
        Ok(app.into_json())
    }
}

/// Every string in the value of the field `name`, keys included. An error begins with the path to its string.
pub fn fill(scope: &mut Scope, name: &str, value: &Value) -> Result<Value, String> {
    match value {
        Value::String(text) => scope.render(text).map(Value::from).map_err(|error| format!(": {error}")),
        Value::Array(items) => {
            let item = |(at, item)| fill(scope, name, item).map_err(|error| format!("[{at}]{error}"));
            items.iter().enumerate().map(item).collect()
        }
        Value::Object(map) => {
            let mut fields: Vec<_> = map.iter().collect();
            fields.sort_by_cached_key(|(key, _)| turn(name, key));
            let mut filled = Map::new();
            for (key, value) in fields {
                let value = fill(scope, key, value).map_err(|error| format!(".{key}{error}"))?;
                let name = scope.render(key).map_err(|error| format!(".{key}: {error}"))?;
                // Rights are checked against fields as they are written, so no parameter may replace one.
                if filled.get(&name).is_some_and(|other| *other != value) {
                    return Err(format!(": two of its keys come to {name:?}: rename or remove one"));
                }
                filled.insert(name, value);
            }
            Ok(filled.into())
        }
        _ => Ok(value.clone()),
    }
}

/// When Argo CD comes to a field, which matters to a template that sets a parameter for later ones.
fn turn(parent: &str, field: &str) -> usize {
    let order = match parent {
        "metadata" => "name namespace labels annotations finalizers",
        "spec" => "source destination project syncPolicy ignoreDifferences info sources",
        "source" | "sources" => "repoURL path targetRevision helm kustomize directory plugin chart ref name",
        "helm" => "valueFiles parameters releaseName values fileParameters version valuesObject namespace",
        "kustomize" => "namePrefix nameSuffix images commonLabels version commonAnnotations namespace replicas patches",
        "destination" => "server namespace name",
        _ => "",
    };
    order.split_ascii_whitespace().position(|known| known == field).unwrap_or(usize::MAX)
}

/// Fills in what is absent or empty.
fn complete(own: &mut Value, base: &Value) {
    match (own, base) {
        (Value::Object(own), Value::Object(base)) => {
            for (name, value) in base {
                let slot = own.entry(name).or_insert(Value::Null);
                if name != "valuesObject" || is_zero(slot) {
                    complete(slot, value);
                }
            }
        }
        (own, _) if is_zero(own) => own.clone_from(base),
        _ => {}
    }
}
