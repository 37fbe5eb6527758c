//! What an action would write: one patch of its own object, and new objects.

use serde_json::{Map, Value};
use wharf_manifest::{Object, drop_nulls, redact};

/// A shorter value could be found in a patch by chance.
const SHORTEST_SECRET: usize = 6;

#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    /// A JSON merge patch, which is empty if the object stays as it is.
    pub patch: Map<String, Value>,
    pub creates: Vec<Object>,
}

impl Effects {
    pub fn towards(live: &Object, after: &Value) -> Self {
        // Lua has no null, so those come back absent.
        let [mut before, mut after] = [live.json(), after].map(Value::clone);
        for side in [&mut before, &mut after] {
            drop_nulls(side);
            if let Some(metadata) = side.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.retain(|field, _| !matches!(field.as_str(), "managedFields" | "resourceVersion" | "uid"));
            }
        }
        match difference(&before, &after) {
            Some(Value::Object(patch)) => Self { patch, creates: Vec::new() },
            _ => Self::default(),
        }
    }

    /// A script returns its object, changed, or a list of operations. An error reads on from "the script".
    pub fn of_script(live: &Object, answer: Value) -> Result<Self, String> {
        let steps = match answer {
            Value::Array(steps) => steps,
            Value::Object(fields) if fields.is_empty() => Vec::new(),
            Value::Object(_) => vec![serde_json::json!({"operation": "patch", "resource": answer})],
            _ => return Err("must return obj, or a list of operations".to_owned()),
        };
        let (mut effects, mut is_patched) = (Self::default(), false);
        for step in steps {
            let object = Object::new(step["resource"].clone());
            let is_named = !object.name().is_empty() || !object.text(&["metadata", "generateName"]).is_empty();
            if object.api_version().is_empty() || object.kind().is_empty() || !is_named {
                return Err("returns an object that lacks its apiVersion, kind or name".to_owned());
            }
            match step["operation"].as_str() {
                Some("create") => effects.creates.push(object),
                Some("patch") if object.key() != live.key() || object.api_version() != live.api_version() => {
                    return Err("patches another object than its own, which no action may do".to_owned());
                }
                Some("patch") if std::mem::replace(&mut is_patched, true) => {
                    return Err("patches its object twice: return it once, with all changes".to_owned());
                }
                Some("patch") => effects.patch = Self::towards(live, object.json()).patch,
                _ => return Err("returns an operation that is neither create nor patch".to_owned()),
            }
        }
        if effects.would_expose(live) {
            return Err("copies a value of the Secret to where it would not be masked".to_owned());
        }
        Ok(effects)
    }

    fn would_expose(&self, live: &Object) -> bool {
        let values = live.at(&["data"]).as_object().filter(|_| live.key().is_secret());
        let mut values = values.into_iter().flat_map(Map::values).filter_map(Value::as_str);
        let mut patch = Object::new(self.patch.clone().into());
        patch.set(&["kind"], live.kind());
        let shown = self.creates.iter().cloned().chain([patch]).map(|it| redact::object(it).json().to_string());
        let shown: String = shown.collect();
        values.any(|value| value.len() >= SHORTEST_SECRET && shown.contains(value))
    }
}

/// The merge patch from one to the other, unless they are the same. Lua cannot tell an empty list from an empty map.
fn difference(before: &Value, after: &Value) -> Option<Value> {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            let gone = before.keys().filter(|name| !after.contains_key(*name)).map(|name| (name.clone(), Value::Null));
            let changed = after.iter().filter_map(|(name, field)| {
                Some((name.clone(), difference(before.get(name).unwrap_or(&Value::Null), field)?))
            });
            Some(gone.chain(changed).collect::<Map<_, _>>()).filter(|patch| !patch.is_empty()).map(Value::Object)
        }
        (Value::Null, Value::Object(fields)) if fields.is_empty() => None,
        (Value::Array(items), Value::Object(fields)) if fields.is_empty() => {
            (!items.is_empty()).then_some(Value::Array(Vec::new()))
        }
        _ => (!is_same(before, after)).then(|| after.clone()),
    }
}

/// Lua's numbers are all floats.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(name, one)| other.get(name).is_some_and(|it| is_same(one, it)))
        }
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret() -> Object {
        let metadata = json!({"name": "keys", "namespace": "shop", "uid": "7", "resourceVersion": "3"});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"a": "bGxhbWFz"}}).into()
    }

    fn with(path: &[&str], value: &str) -> Value {
        let mut changed = secret();
        changed.set(path, value);
        changed.into_json()
    }

    #[test]
    fn what_lua_does_to_values_is_no_change() {
        let before = json!({"a": null, "big": [9007199254740993_u64], "one": 1.0, "list": [1], "gone": {"b": 1}});
        let after = json!({"big": [9007199254740992_u64], "one": 1, "list": {}, "new": {}});
        assert_eq!(Value::from(Effects::towards(&before.into(), &after).patch), json!({"list": [], "gone": null}));
    }

    #[test]
    fn both_forms_of_result_give_the_same_patch() {
        let (changed, copy) = (with(&["data", "b"], "bGxhbWFz"), with(&["metadata", "name"], "copy"));
        let plain = Effects::of_script(&secret(), changed.clone()).unwrap();
        assert_eq!(Value::from(plain.patch.clone()), json!({"data": {"b": "bGxhbWFz"}}));
        let steps = json!([{"operation": "create", "resource": copy}, {"operation": "patch", "resource": changed}]);
        assert_eq!(Effects::of_script(&secret(), steps), Ok(Effects { creates: vec![copy.into()], ..plain }));
        assert_eq!(Effects::of_script(&secret(), json!({})), Ok(Effects::default()));
    }

    #[test]
    fn a_script_reaches_no_other_object_and_drops_no_precondition() {
        for path in [&["metadata", "name"][..], &["metadata", "namespace"], &["kind"], &["apiVersion"]] {
            assert!(Effects::of_script(&secret(), with(path, "other")).unwrap_err().contains("another object"));
        }
        assert_eq!(Effects::of_script(&secret(), with(&["metadata", "resourceVersion"], "")), Ok(Effects::default()));
        let step = |operation: &str| json!({"operation": operation, "resource": secret().json()});
        for answer in [json!(null), json!([1]), json!([step("delete")]), json!([step("patch"), step("patch")])] {
            assert!(Effects::of_script(&secret(), answer.clone()).is_err(), "{answer}");
        }
    }

    #[test]
    fn a_secrets_value_goes_nowhere_that_is_shown() {
        let created = json!([{"operation": "create", "resource": with(&["kind"], "ConfigMap")}]);
        for answer in [with(&["metadata", "annotations", "old"], "was bGxhbWFz"), created] {
            assert!(Effects::of_script(&secret(), answer).unwrap_err().contains("would not be masked"));
        }
    }
}
