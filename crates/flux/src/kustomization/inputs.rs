//! From a spec, and the ConfigMaps and Secrets that it names, to what is rendered.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use wharf_manifest::{Object, ObjectKey};
use wharf_source::{Confidential, Decryption, Overlay, Recipe};

use super::Spec;
use crate::{Failure, Settings};

/// A ConfigMap or a Secret that the spec names, if it exists.
pub type Input = (ObjectKey, Option<Object>);

/// All are in the Kustomization's own namespace.
pub fn inputs_of(spec: &Spec, namespace: &str) -> BTreeSet<ObjectKey> {
    let sources = spec.post_build.iter().flat_map(|it| &it.substitute_from);
    let variables = sources.map(|it| (if it.kind == "Secret" { "Secret" } else { "ConfigMap" }, &it.name));
    let keys = spec.decryption.iter().flat_map(|it| &it.secret_ref).map(|it| ("Secret", &it.name));
    variables.chain(keys).map(|(kind, name)| ObjectKey::new("", kind, namespace, name)).collect()
}

pub fn recipe(spec: &Spec, inputs: &[Input], settings: &Settings) -> Result<Recipe, Failure> {
    let unknown = spec.unknown_fields();
    if !unknown.is_empty() {
        let message = format!("this release does not know {}: correct or remove that", unknown.join(", "));
        return Err(Failure::stalled("BuildFailed", message));
    }
    let (variables, secret_variables) = variables(spec, inputs)?;
    let values = |list: &[serde_json::Map<String, Value>]| list.iter().cloned().map(Value::Object).collect();
    let overlay = Overlay {
        target_namespace: spec.target_namespace.clone(),
        name_prefix: spec.name_prefix.clone(),
        name_suffix: spec.name_suffix.clone(),
        patches: values(&spec.patches),
        images: values(&spec.images),
        components: spec.components.clone(),
        ignore_missing_components: spec.ignore_missing_components,
        no_remote_bases: settings.no_remote_bases,
        decryption: decryption(spec, inputs)?,
        variables: Confidential(variables),
        secret_variables,
    };
    Ok(Recipe { path: spec.path.clone(), flux: Some(overlay), ..Recipe::default() })
}

fn find<'a>(inputs: &'a [Input], kind: &str, name: &str) -> Option<&'a Object> {
    inputs.iter().find(|(key, _)| key.kind == kind && key.name == name)?.1.as_ref()
}

fn data_of(object: &Object) -> impl Iterator<Item = (&String, String)> {
    let text = |value: &Value| {
        let text = value.as_str().unwrap_or_default();
        let decoded = || String::from_utf8_lossy(&STANDARD.decode(text).unwrap_or_default()).into_owned();
        if object.kind() == "Secret" { decoded() } else { text.to_owned() }
    };
    object.at(&["data"]).as_object().into_iter().flatten().map(move |(key, value)| (key, text(value)))
}

/// With the names of those that came from Secrets.
fn variables(spec: &Spec, inputs: &[Input]) -> Result<(BTreeMap<String, String>, BTreeSet<String>), Failure> {
    let mut found: BTreeMap<&String, (String, bool)> = BTreeMap::new();
    for source in spec.post_build.iter().flat_map(|it| &it.substitute_from) {
        let (kind, name) = (&source.kind, &source.name);
        match find(inputs, kind, name) {
            Some(object) => found.extend(data_of(object).map(|(key, value)| (key, (value, kind == "Secret")))),
            None if source.optional => {}
            None => {
                let message =
                    format!("the {kind} {name} of substituteFrom is not found: create it, or mark it optional");
                return Err(Failure::new("BuildFailed", message));
            }
        }
    }
    let own = spec.post_build.iter().flat_map(|it| &it.substitute);
    found.extend(own.map(|(key, value)| (key, (value.clone(), false))));
    let secret = found.iter().filter(|(_, (_, is_secret))| *is_secret).map(|(key, _)| (*key).clone()).collect();
    Ok((found.into_iter().map(|(key, (value, _))| (key.clone(), value)).collect(), secret))
}

fn decryption(spec: &Spec, inputs: &[Input]) -> Result<Option<Decryption>, Failure> {
    let Some(wanted) = &spec.decryption else { return Ok(None) };
    let read = |name: &String| {
        let message = format!("the Secret {name} of spec.decryption is not found: create it, with the keys");
        find(inputs, "Secret", name).ok_or_else(|| Failure::new("BuildFailed", message))
    };
    let secret = wanted.secret_ref.as_ref().map(|it| read(&it.name)).transpose()?;
    let keys = |ending: &str| {
        let all = secret.into_iter().flat_map(data_of);
        all.filter(|(key, _)| key.ends_with(ending)).map(|(_, text)| Confidential(text)).collect()
    };
    Ok(Some(Decryption { age_keys: keys(".agekey"), pgp_keys: keys(".asc") }))
}
