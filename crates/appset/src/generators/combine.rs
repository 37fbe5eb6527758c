//! The matrix and merge generators.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use wharf_argo::spec::Fields;

use super::{Results, Run, all, check_count, fields};
use crate::params::{Filler, Params, overlay, printed};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Matrix {
    generators: Vec<Fields>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Merge {
    generators: Vec<Fields>,
    merge_keys: Vec<String>,
}

impl Run<'_> {
    pub(super) fn matrix(&mut self, body: &Value, depth: usize) -> Results {
        let Matrix { generators } = fields(body)?;
        let [first, second] = &generators[..] else { return Err("it needs exactly two generators".to_owned().into()) };
        let is_fixed = !second.values().any(|body| body.to_string().contains("{{"));
        let (mut fixed, mut count) = (None, 0);
        let rows = all(self.child(0, first, None, depth)?.into_iter().map(|outer| {
            let inners = match fixed.take() {
                Some(inners) => inners,
                None => self.child(1, second, Some(&outer).filter(|it| !it.is_empty()), depth)?,
            };
            count += inners.len();
            check_count(count)?;
            let row: Result<Vec<_>, _> = inners.iter().map(|inner| cross(&outer, inner, self.filler.is_go)).collect();
            fixed = is_fixed.then_some(inners);
            Ok(row?)
        }))?;
        Ok(rows.into_iter().flatten().collect())
    }

    pub(super) fn merge(&mut self, body: &Value, depth: usize) -> Results {
        let Merge { generators, merge_keys } = fields(body)?;
        if generators.len() < 2 || merge_keys.is_empty() {
            return Err("it needs two or more generators, and mergeKeys".to_owned().into());
        }
        let layers = all(generators.iter().enumerate().map(|(at, child)| self.child(at, child, None, depth)))?;
        let mut layers = layers.into_iter();
        let mut results = layers.next().unwrap_or_default();
        let places = index(&results, &merge_keys)?;
        for layer in layers {
            for (key, at) in index(&layer, &merge_keys)? {
                match places.get(&key).and_then(|place| results.get_mut(*place)).zip(layer.get(at)) {
                    Some((under, over)) if self.filler.is_go => overlay(under, over),
                    Some((under, over)) => under.extend(over.clone()),
                    None => {}
                }
            }
        }
        Ok(results)
    }

    fn child(&mut self, at: usize, generator: &Fields, outer: Option<&Params>, depth: usize) -> Results {
        let place = || format!("generators[{at}]");
        let mut batches = self.each_kind(generator, outer, depth + 1).map_err(|halt| halt.within(place()))?;
        match batches.pop() {
            Some((_, results)) if batches.is_empty() => Ok(results),
            _ => Err(format!("{} names several generators: give each an item of its own", place()).into()),
        }
    }
}

fn cross(outer: &Params, inner: &Params, is_go: bool) -> Result<Params, String> {
    let mut both = inner.clone();
    if is_go {
        overlay(&mut both, outer);
        return Ok(both);
    }
    both.values_mut().for_each(|value| *value = printed(value).into());
    for (key, value) in outer {
        let value = Value::from(printed(value));
        if both.insert(key.clone(), value.clone()).is_some_and(|other| other != value) {
            return Err(format!("its generators give {key} different values: rename one, or set pathParamPrefix"));
        }
    }
    Ok(both)
}

/// Where each combination of the keys is.
fn index(results: &[Params], keys: &[String]) -> Result<HashMap<String, usize>, String> {
    let mut places = HashMap::new();
    for (at, params) in results.iter().enumerate() {
        let key: Value = keys.iter().map(|key| (key, params.get(key).cloned().unwrap_or_default())).collect();
        if places.insert(key.to_string(), at).is_some() {
            return Err(format!("two results of one generator have the mergeKeys {key}: choose keys that differ"));
        }
    }
    Ok(places)
}

/// Puts the parameters of a matrix's first generator into its second. `values` wait for their own generator's.
pub fn fill(filler: &Filler, body: &Value, outer: &Params) -> Result<Value, String> {
    fill_fields(filler, body, outer, false)
}

/// Inside a nested matrix or merge, Argo CD fills `values` with the rest.
fn fill_fields(filler: &Filler, body: &Value, outer: &Params, is_nested: bool) -> Result<Value, String> {
    let Value::Object(body) = body else { return Ok(body.clone()) };
    let field = |(name, value): (&String, &Value)| {
        let filled = match (name.as_str(), value) {
            ("template", _) => Ok(value.clone()),
            ("values", _) if !is_nested => Ok(value.clone()),
            ("generators", Value::Array(children)) => children.iter().map(|it| fill_child(filler, it, outer)).collect(),
            _ => filler.tree(value, outer),
        };
        filled.map(|value| (name.clone(), value)).map_err(|fault| format!(".{name}{fault}"))
    };
    body.iter().map(field).collect::<Result<Fields, _>>().map(Value::Object)
}

fn fill_child(filler: &Filler, child: &Value, outer: &Params) -> Result<Value, String> {
    let kinds = child.as_object().into_iter().flatten();
    let kinds = kinds.map(|(kind, body)| Ok((kind.clone(), fill_fields(filler, body, outer, true)?)));
    kinds.collect::<Result<Fields, _>>().map(Value::Object)
}
