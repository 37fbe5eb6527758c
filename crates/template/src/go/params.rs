//! JSON as Go holds it.

use serde_json::{Map, Value as Json};

use super::Budget;
use super::value::{Holds, Value};
use crate::Result;

type Object = Map<String, Json>;

/// Every number is a float64.
pub fn from_json(json: &Json, budget: &Budget, depth: usize) -> Result<Value> {
    let depth = budget.descend(depth)?;
    match json {
        Json::Null => Ok(Value::Nil),
        Json::Bool(value) => Ok(Value::Bool(*value)),
        Json::Number(number) => Ok(Value::Float(number.as_f64().unwrap_or_default())),
        Json::String(text) => budget.text(text),
        Json::Array(items) => budget.try_list(Holds::Anything, items.iter().map(|it| from_json(it, budget, depth))),
        Json::Object(fields) => dict(fields, Holds::Anything, budget, |_, field| from_json(field, budget, depth)),
    }
}

/// Argo CD's generators give `metadata.labels`, `metadata.annotations` and `values` as maps of strings, in which a key
/// that is absent is the empty text. Templates rely on that, as in `index .metadata.labels "tier"`. JSON cannot say
/// so, and a list's elements may have the same names, so a generator is known by the other parameters that it gives.
pub fn convert(params: &Object, budget: &Budget) -> Result<Value> {
    let is_cluster = params.contains_key("nameNormalized") && params.contains_key("server");
    let is_path = |path: &Json| path.get("basenameNormalized").is_some();
    let is_git = params.values().any(|param| is_path(param) || param.get("path").is_some_and(is_path));
    let is_forge = params.contains_key("branch_slug") || params.contains_key("branchNormalized");
    dict(params, Holds::Anything, budget, |name, param| match (name, param) {
        ("values", _) if is_cluster || is_git || is_forge => of_texts(param, budget),
        ("metadata", Json::Object(maps)) if is_cluster => {
            dict(maps, Holds::Anything, budget, |_, map| of_texts(map, budget))
        }
        _ => from_json(param, budget, 0),
    })
}

fn of_texts(json: &Json, budget: &Budget) -> Result<Value> {
    match json.as_object().filter(|fields| fields.values().all(Json::is_string)) {
        Some(fields) => dict(fields, Holds::Texts, budget, |_, field| from_json(field, budget, 0)),
        None => from_json(json, budget, 0),
    }
}

fn dict(fields: &Object, holds: Holds, budget: &Budget, each: impl Fn(&str, &Json) -> Result<Value>) -> Result<Value> {
    let dict = budget.dict(holds)?;
    fields.iter().try_for_each(|(name, field)| budget.insert(&dict, name, each(name, field)?))?;
    Ok(Value::Dict(dict))
}
