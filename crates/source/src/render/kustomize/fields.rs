//! The fields of a kustomization that name files and folders.

use serde_json::Value;

pub(super) const BASE_FIELDS: [&str; 3] = ["resources", "bases", "components"];
/// Like bases, but their objects configure built-in plugins, and so name files in turn.
pub(super) const PLUGIN_FIELDS: [&str; 3] = ["generators", "transformers", "validators"];
pub(super) const FILE_FIELDS: [&str; 15] = [
    "configMapGenerator.env",
    "configMapGenerator.envs",
    "configMapGenerator.files",
    "configurations",
    "crds",
    "helmCharts.additionalValuesFiles",
    "helmCharts.valuesFile",
    "openapi.path",
    "patches.path",
    "patchesJson6902.path",
    "patchesStrategicMerge",
    "replacements.path",
    "secretGenerator.env",
    "secretGenerator.envs",
    "secretGenerator.files",
];
pub(super) const PLUGIN_FILE_FIELDS: [&str; 9] = [
    "additionalValuesFiles",
    "env",
    "envs",
    "files",
    "path",
    "paths",
    "replacements.path",
    "targetFilePath",
    "valuesFile",
];

/// What is at a dotted path, through any lists. Go matches field names in any letter case.
pub(in crate::render) fn values<'a>(value: &'a mut Value, path: &str) -> Vec<&'a mut Value> {
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter_mut().flat_map(|item| values(item, path)).collect(),
        _ if path.is_empty() => vec![value],
        Value::Object(fields) => {
            let named = fields.iter_mut().filter(|(key, _)| key.to_uppercase() == name.to_uppercase());
            named.flat_map(|(_, field)| values(field, rest)).collect()
        }
        _ => Vec::new(),
    }
}

pub(in crate::render) fn texts<'a>(value: &'a mut Value, path: &str) -> impl Iterator<Item = &'a mut String> + use<'a> {
    values(value, path).into_iter().filter_map(|value| if let Value::String(text) = value { Some(text) } else { None })
}

pub(super) fn text(value: &mut Value, path: &str) -> String {
    texts(value, path).last().cloned().unwrap_or_default()
}
