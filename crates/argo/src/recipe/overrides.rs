//! The files in a repository that change an app's source.

use serde_json::{Map, Value};
use wharf_manifest::yaml;

use super::PLACE_FIELDS;
use crate::{Application, Settings};

/// The files that may override a source, from the root of its repository or chart. The later one wins.
pub fn override_files(app: &Application, settings: &Settings, source: &Value) -> Vec<String> {
    let folder = super::folder(source).trim_end_matches('/');
    let names = [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", settings.instance_name(app))];
    names.map(|name| if matches!(folder, "" | ".") { name } else { format!("{folder}/{name}") }).into()
}

/// A repository may change how it is rendered, but not send the app elsewhere.
pub(super) fn apply(source: &Value, files: &[(String, Vec<u8>)]) -> Result<Value, String> {
    let mut merged = source.clone();
    for (file, bytes) in files {
        let patch = yaml::decode(bytes).and_then(|text| yaml::parse(&text));
        match patch.map_err(|error| format!("{file}:{}: {}", error.line, error.message))? {
            Value::Null => {}
            Value::Object(mut patch) => {
                patch.retain(|name, _| !PLACE_FIELDS.contains(&name.as_str()));
                merge_patch(&mut merged, patch);
            }
            _ => return Err(format!("{file}: it must be a map with the fields of a source, such as helm")),
        }
    }
    Ok(merged)
}

fn merge_patch(target: &mut Value, patch: Map<String, Value>) {
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Map::new() };
    for (name, value) in patch {
        match value {
            Value::Null => drop(fields.remove(&name)),
            Value::Object(patch) => merge_patch(fields.entry(name).or_insert(Value::Null), patch),
            other => drop(fields.insert(name, other)),
        }
    }
    *target = fields.into();
}
