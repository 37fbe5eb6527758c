//! The list generator.

use serde::Deserialize;
use serde_json::Value;
use wharf_manifest::yaml;

use super::fields;
use crate::params::Params;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct List {
    elements: Vec<Params>,
    elements_yaml: String,
}

pub fn results(body: &Value, is_go: bool) -> Result<Vec<Params>, String> {
    let List { mut elements, elements_yaml } = fields(body)?;
    if !is_go {
        elements = elements.into_iter().map(flat).collect::<Result<_, _>>()?;
    }
    match yaml::parse(&elements_yaml).map_err(|error| format!("elementsYaml: {error}"))? {
        Value::Null => {}
        more => elements.extend(maps(more).ok_or("elementsYaml must be a list of maps")?),
    }
    Ok(elements)
}

/// None unless it is a list of maps.
pub fn maps(list: Value) -> Option<Vec<Params>> {
    let Value::Array(items) = list else { return None };
    items.into_iter().map(|item| if let Value::Object(map) = item { Some(map) } else { None }).collect()
}

fn flat(mut element: Params) -> Result<Params, String> {
    match element.remove("values") {
        Some(Value::Object(values)) => element.extend(values.into_iter().map(|(k, v)| (format!("values.{k}"), v))),
        Some(_) => return Err("an element's values must be a map".to_owned()),
        None => {}
    }
    match element.iter().find(|(_, value)| !value.is_string()) {
        Some((key, _)) => Err(format!("an element's {key} is not a string: quote it, or set goTemplate")),
        None => Ok(element),
    }
}
