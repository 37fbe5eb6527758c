//! A release's values: those of `valuesFrom` in their order, then those of the spec.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};
use wharf_manifest::{Object, ObjectKey, yaml};
use wharf_source::Secrets;

use super::set::set;
use super::{Spec, ValuesReference, digest};
use crate::Failure;

/// It has no `Debug`, as it may hold the values of Secrets.
#[derive(Default)]
pub struct Values {
    pub tree: Value,
    pub digest: String,
    /// Of the values as Flux merges them. Against its manual, `values` sometimes wins over a `targetPath` there.
    pub flux_digest: String,
    pub secrets: Secrets,
}

impl ValuesReference {
    pub fn key(&self, namespace: &str) -> ObjectKey {
        ObjectKey::new("", &self.kind, namespace, &self.name)
    }

    fn field(&self) -> &str {
        if self.values_key.is_empty() { "values.yaml" } else { &self.values_key }
    }

    fn text_in(&self, found: Option<&Object>) -> Result<Option<String>, &'static str> {
        let Some(text) = found.and_then(|found| found.at(&["data", self.field()]).as_str()) else {
            let fault = if found.is_some() { "it has no such key" } else { "it does not exist" };
            return if self.optional { Ok(None) } else { Err(fault) };
        };
        if self.kind != "Secret" {
            return Ok(Some(text.to_owned()));
        }
        let bytes = STANDARD.decode(text).map_err(|_| "it is not base64")?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Values {
    /// `found` has the object of each entry of `valuesFrom`, if that exists.
    pub fn compose(spec: &Spec, found: &[Option<Object>]) -> Result<Self, Failure> {
        let values = Self::merged(spec, found, false)?;
        let may_differ = spec.values.is_some() && spec.values_from.iter().any(|it| !it.target_path.is_empty());
        let as_flux = may_differ.then(|| Self::merged(spec, found, true).ok()).flatten();
        Ok(Self { flux_digest: as_flux.map_or_else(|| values.digest.clone(), |it| it.digest), ..values })
    }

    /// The secrets, and whatever else in a revision's values may have been one when it was made.
    pub fn secrets_with(&self, spec: &Spec, config: &Value) -> Secrets {
        let mut secrets = self.secrets.clone();
        if spec.values_from.iter().any(|it| it.kind == "Secret") {
            conceal(config, &self.tree, &mut secrets);
        }
        secrets
    }

    fn merged(spec: &Spec, found: &[Option<Object>], as_flux: bool) -> Result<Self, Failure> {
        let (mut tree, mut inline) = (Map::new(), spec.values.clone().unwrap_or_default());
        let mut secrets = Secrets::default();
        for (reference, found) in spec.values_from.iter().zip(found) {
            let ValuesReference { kind, name, target_path, .. } = reference;
            let fail = |fault: &str| {
                let field = reference.field();
                Failure::new("ValuesError", format!("spec.valuesFrom: cannot use {field} of {kind} {name}: {fault}"))
            };
            if !matches!(kind.as_str(), "ConfigMap" | "Secret") {
                return Err(fail("the kind must be ConfigMap or Secret"));
            }
            let Some(text) = reference.text_in(found.as_ref()).map_err(fail)? else { continue };
            let given = if target_path.is_empty() {
                let given = read(&text).map_err(|fault| fail(&fault))?;
                merge(&mut tree, &given);
                Value::Object(given)
            } else {
                let before = as_flux.then(|| tree.clone());
                merge(&mut tree, &inline);
                let given = set(&mut tree, target_path, &text).map_err(fail)?;
                match before {
                    Some(before) => follow_shared(&mut inline, &tree, &before),
                    None => follow(&mut inline, &tree),
                }
                Value::Array(given)
            };
            if kind == "Secret" {
                conceal(&given, &Value::Null, &mut secrets);
            }
        }
        merge(&mut tree, &inline);
        let tree = Value::Object(tree);
        let digest = digest::of_values(&tree)
            .map_err(|error| Failure::new("ValuesError", format!("the values are too large: {error}")))?;
        Ok(Self { tree, digest, flux_digest: String::new(), secrets })
    }
}

/// The parser's message could quote the text.
fn read(text: &str) -> Result<Map<String, Value>, String> {
    match yaml::parse(text) {
        Ok(Value::Object(given)) => Ok(given),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => Err("it is not a YAML map; for a single value, set targetPath".to_owned()),
        Err(error) => Err(format!("line {} is not valid YAML, or is in a second document", error.line)),
    }
}

/// Maps are merged. Anything else, null included, replaces what was there.
fn merge(tree: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (name, value) in over {
        match (tree.get_mut(name), value) {
            (Some(Value::Object(under)), Value::Object(over)) => merge(under, over),
            _ => drop(tree.insert(name.clone(), value.clone())),
        }
    }
}

/// Gives each of the fields the value that it has in `tree`.
fn follow(fields: &mut Map<String, Value>, tree: &Map<String, Value>) {
    for (name, field) in fields {
        match (field, tree.get(name)) {
            (Value::Object(inner), Some(Value::Object(tree))) => follow(inner, tree),
            (field, Some(value)) => field.clone_from(value),
            (_, None) => {}
        }
    }
}

/// Flux's merge shares the lists of `values`, and those of its maps that it did not have `before`. Only they follow.
fn follow_shared(fields: &mut Map<String, Value>, tree: &Map<String, Value>, before: &Map<String, Value>) {
    for (name, field) in fields {
        match (field, tree.get(name), before.get(name)) {
            (Value::Object(inner), Some(Value::Object(tree)), Some(Value::Object(before))) => {
                follow_shared(inner, tree, before)
            }
            (Value::Object(inner), Some(Value::Object(tree)), _) => inner.clone_from(tree),
            (Value::Array(items), Some(Value::Array(tree)), _) if items.len() == tree.len() => items.clone_from(tree),
            _ => {}
        }
    }
}

/// Except what `known` has in the same place.
fn conceal(value: &Value, known: &Value, secrets: &mut Secrets) {
    match value {
        _ if value == known => {}
        Value::Object(fields) => fields.iter().for_each(|(name, field)| conceal(field, &known[name], secrets)),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| conceal(item, &known[at], secrets)),
        Value::String(text) => secrets.add(text),
        Value::Number(number) => secrets.add(&number.to_string()),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compose(inline: Value, entries: &[(&str, &str, &str)]) -> Result<Values, Failure> {
        let from: Vec<_> =
            entries.iter().map(|(kind, path, _)| json!({"kind": kind, "name": "n", "targetPath": path})).collect();
        let holding = |(kind, _, text): &(&str, &str, &str)| {
            let text = if *kind == "Secret" { STANDARD.encode(text) } else { (*text).to_owned() };
            Some(Object::new(json!({"data": {"values.yaml": text}})))
        };
        let spec = serde_json::from_value(json!({"values": inline, "valuesFrom": from})).unwrap();
        Values::compose(&spec, &entries.iter().map(holding).collect::<Vec<_>>())
    }

    #[test]
    fn later_entries_win_then_the_spec_and_a_target_path_beats_both() {
        let entries = [
            ("ConfigMap", "", "db: {host: a, port: 1, hosts: [x, z]}\nsize: 1\ngone: 1"),
            ("Secret", "db.password", "hunter22"),
            ("ConfigMap", "db.hosts[1]", "w"),
            ("ConfigMap", "", "db: {host: b, port: 2}\ngone: null"),
        ];
        let values = compose(json!({"db": {"port": 3, "password": "inline"}}), &entries).unwrap();
        let db = json!({"host": "b", "port": 3, "password": "hunter22", "hosts": ["x", "w"]});
        assert_eq!(values.tree, json!({"db": db, "size": 1, "gone": null}));
        assert!(values.secrets.are_in("hunter22") && !values.secrets.are_in("inline b w"));
    }

    #[test]
    fn flux_lets_the_spec_win_in_a_map_that_it_has_copied() {
        let inline = json!({"auth": {"a": "-", "b": "-"}});
        let values = compose(inline, &[("Secret", "auth.a", "first"), ("Secret", "auth.b", "second")]).unwrap();
        assert_eq!(values.tree, json!({"auth": {"a": "first", "b": "second"}}));
        assert_eq!(values.flux_digest, digest::of_values(&json!({"auth": {"a": "first", "b": "-"}})).unwrap());
        let spec = serde_json::from_value(json!({"valuesFrom": [{"kind": "Secret"}]})).unwrap();
        assert!(values.secrets_with(&spec, &json!({"auth": {"a": "rotated"}})).are_in("rotated"));
    }

    #[test]
    fn an_error_quotes_nothing_of_a_secret() {
        for (path, text) in [("", "hunter22"), ("", "a: [hunter22"), ("a", "x,hunter22"), ("a", "{hunter22")] {
            let failure = compose(json!({}), &[("Secret", path, text)]).err().unwrap();
            assert!(failure.message.contains("Secret n") && !failure.message.contains("hunter22"), "{failure}");
        }
    }

    #[test]
    fn only_an_optional_entry_may_be_missing() {
        for found in [None, Some(Object::new(json!({"data": {"other": "a: 1"}})))] {
            for optional in [true, false] {
                let spec = json!({"valuesFrom": [{"kind": "ConfigMap", "name": "n", "optional": optional}]});
                let values = Values::compose(&serde_json::from_value(spec).unwrap(), std::slice::from_ref(&found));
                assert_eq!(values.is_ok(), optional);
            }
        }
    }
}
