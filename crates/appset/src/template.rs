//! From one set of parameters to one app.

use serde_json::{Map, Value, json};
use wharf_argo::{GROUP, VERSION};
use wharf_manifest::{Object, drop_nulls, yaml};

use crate::params::{Filler, Params};
use crate::set::ApplicationSet;
use crate::shape::{is_zero, tidy};
use crate::{FINALIZER, items};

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

    pub fn app(&self, params: &Params) -> Result<Object, String> {
        let mut app = self.body.clone();
        // With no parameters, Argo CD takes the template as it stands.
        if !params.is_empty() {
            let mut filled = Object::new(self.filler.tree(&app, params).map_err(|it| format!("template{it}"))?);
            if !self.set.spec.sync_policy.preserve_resources_on_deletion && filled.finalizers().next().is_none() {
                filled.set(&["metadata", "finalizers"], json!([FINALIZER]));
            }
            app = filled.into_json();
        }
        // Who may edit a set is decided by its project, so a patch cannot change that.
        let project = app["spec"]["project"].clone();
        if let Some(text) = &self.set.spec.template_patch {
            self.patch(&mut app, text, params).map_err(|fault| format!("templatePatch: {fault}"))?;
        }
        drop_nulls(&mut app);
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
        made.rest();
        Ok(made)
    }

    fn patch(&self, app: &mut Value, text: &str, params: &Params) -> Result<(), String> {
        let text = self.filler.text(text, params)?;
        let mut patch = match yaml::parse(&text).map_err(|error| format!("what it gives is not YAML: {error}"))? {
            Value::Null => return Ok(()),
            patch if patch.is_object() => patch,
            _ => return Err("it must give a map, such as `spec: ...`".to_owned()),
        };
        // Of an app's lists, only this one is merged.
        if let Some(Value::Array(added)) = patch.pointer_mut("/metadata/finalizers") {
            let present = items(&app["metadata"]["finalizers"]).iter().filter(|name| !added.contains(name));
            added.extend(present.cloned().collect::<Vec<_>>());
        }
        merge(app, patch)
    }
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

/// A merge patch, with Kubernetes' directives for maps.
fn merge(target: &mut Value, patch: Value) -> Result<(), String> {
    let Value::Object(mut patch) = patch else {
        *target = patch;
        return Ok(());
    };
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Map::new() };
    match patch.remove("$patch") {
        None => {}
        Some(directive) if directive == "replace" => fields.clear(),
        Some(directive) if directive == "delete" => (fields, patch) = Default::default(),
        Some(directive) => return Err(format!("$patch must be replace or delete, not {directive}")),
    }
    for (name, value) in patch {
        if ["$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"].iter().any(|it| name.starts_with(it)) {
            return Err(format!("the directive {name} is not supported"));
        }
        merge(fields.entry(name).or_insert(Value::Null), value)?;
    }
    *target = fields.into();
    Ok(())
}
