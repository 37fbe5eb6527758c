//! A rendered `templatePatch`, which is one of Kubernetes' strategic merge patches.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Map, Value};
use wharf_argo::spec::Spec;
use wharf_manifest::{drop_nulls, yaml};

use crate::{items, read};

const DIRECTIVE: &str = "$patch";

/// The types that a patch's fields must have.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Typed {
    #[serde(rename = "metadata")]
    _metadata: Metadata,
    #[serde(rename = "spec")]
    _spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map")]
struct Metadata {
    #[serde(rename = "name")]
    _name: String,
    #[serde(rename = "labels")]
    _labels: BTreeMap<String, String>,
    #[serde(rename = "annotations")]
    _annotations: BTreeMap<String, String>,
    #[serde(rename = "finalizers")]
    _finalizers: Vec<String>,
}

/// Gives what the patch states, without its nulls.
pub fn apply(app: &mut Value, text: &str) -> Result<Value, String> {
    let mut patch = parse(text)?;
    let mut stated = Value::Object(patch.clone());
    drop_nulls(&mut stated);
    if let Some(name) = ["metadata", "spec"].into_iter().find(|name| stated[name].is_array()) {
        return Err(format!("{name} must be a map, not a list"));
    }
    read::<Typed>(&stated)?;
    if let Some(Value::Object(metadata)) = patch.get_mut("metadata") {
        join_finalizers(metadata, items(&app["metadata"]["finalizers"]));
    }
    merge(app, patch)?;
    if let Some(metadata) = app.get_mut("metadata") {
        drop_nulls(metadata);
    }
    Ok(stated)
}

fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| format!("it starts with `{{`, and is not JSON: {error}"));
    }
    match yaml::parse(text).map_err(|error| format!("what it gives is not YAML: {error}"))? {
        Value::Null => Ok(Map::new()),
        Value::Object(patch) => Ok(patch),
        _ => Err("it must give a map, such as `spec: ...`".to_owned()),
    }
}

/// Of an app's lists, only this one is merged. The patch is left with the whole of it.
fn join_finalizers(metadata: &mut Map<String, Value>, present: &[Value]) {
    let removed = metadata.remove("$deleteFromPrimitiveList/finalizers").unwrap_or_default();
    let added = match metadata.get("finalizers") {
        Some(Value::Array(added)) => added.as_slice(),
        None if removed.is_array() => &[],
        _ => return,
    };
    let mut seen: HashSet<&Value> = items(&removed).iter().collect();
    let added: Vec<_> = added.iter().filter(|name| seen.insert(name)).collect();
    let mut others = present.iter().enumerate().filter(|(_, name)| seen.insert(name)).peekable();
    // They keep the patch's order, and each of the others stays ahead of those that it was ahead of.
    let places: HashMap<&Value, usize> = present.iter().zip(0..).collect();
    let mut all = Vec::new();
    for name in added {
        while let Some((_, other)) = others.next_if(|(at, _)| places.get(name).is_some_and(|place| at < place)) {
            all.push(other.clone());
        }
        all.push(name.clone());
    }
    all.extend(others.map(|(_, other)| other.clone()));
    metadata.insert("finalizers".to_owned(), all.into());
}

fn merge(target: &mut Value, mut patch: Map<String, Value>) -> Result<(), String> {
    if let Some(directive) = patch.remove(DIRECTIVE) {
        *target = match directive.as_str() {
            Some("replace") => patch.into(),
            Some("delete") => Map::new().into(),
            _ => return Err(format!("{DIRECTIVE} must be replace or delete, not {directive}")),
        };
        return Ok(());
    }
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Map::new() };
    for (name, value) in patch {
        refuse_other_directive(&name)?;
        let merged = match (fields.remove(&name), value) {
            (_, Value::Null) => None,
            (Some(mut old @ Value::Object(_)), Value::Object(patch)) => merge(&mut old, patch).map(|()| Some(old))?,
            (Some(Value::Array(old)), list @ Value::Array(_)) if !old.is_empty() => Some(list),
            (_, value) => new(value)?,
        };
        fields.extend(merged.map(|merged| (name, merged)));
    }
    *target = fields.into();
    Ok(())
}

/// What has nothing to be merged with. There a null or a directive adds nothing: not even an empty map, which as
/// `automated` would start syncs.
fn new(value: Value) -> Result<Option<Value>, String> {
    Ok(match value {
        Value::Object(map) if map.contains_key(DIRECTIVE) => None,
        Value::Object(map) => {
            let mut kept = Map::new();
            for (name, value) in map.into_iter().filter(|(_, value)| !value.is_null()) {
                refuse_other_directive(&name)?;
                kept.extend(new(value)?.map(|value| (name, value)));
            }
            Some(kept.into())
        }
        Value::Array(items) => Some(items.into_iter().filter_map(|it| new(it).transpose()).collect::<Result<_, _>>()?),
        scalar => Some(scalar),
    })
}

fn refuse_other_directive(name: &str) -> Result<(), String> {
    if ["$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"].iter().any(|it| name.starts_with(it)) {
        return Err(format!("the directive {name} is not supported; give the whole field, or null to remove it"));
    }
    Ok(())
}
