//! The fields in which two states of an object differ.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::fields::FieldSet;
use crate::path::{Path, Step};

/// One field that differs. `None` is absence.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: Path,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub fn diff(before: &Value, after: &Value, shape: &FieldSet) -> Vec<Difference> {
    let mut found = Vec::new();
    walk(Path::default(), Some(before), Some(after), shape, &mut found);
    found
}

fn walk(path: Path, before: Option<&Value>, after: Option<&Value>, shape: &FieldSet, found: &mut Vec<Difference>) {
    if before == after {
        return;
    }
    let count = found.len();
    for step in steps(before, after, shape) {
        let [before, after] = [before, after].map(|side| side.and_then(|value| step.get(value)));
        walk(path.join(step.clone()), before, after, shape.child(&step), found);
    }
    if found.len() == count {
        found.push(Difference { path, before: before.cloned(), after: after.cloned() });
    }
}

/// The children that can be compared one by one. A map that comes or goes is told field by field.
fn steps(before: Option<&Value>, after: Option<&Value>, shape: &FieldSet) -> Vec<Step> {
    let fields = |maps: &[&Map<String, Value>]| {
        let names: BTreeSet<&String> = maps.iter().flat_map(|map| map.keys()).collect();
        names.into_iter().map(|name| Step::field(name)).collect()
    };
    match (before, after) {
        (Some(Value::Object(before)), Some(Value::Object(after))) => fields(&[before, after]),
        (Some(Value::Object(only)), None) | (None, Some(Value::Object(only))) => fields(&[only]),
        (Some(Value::Array(before)), Some(Value::Array(after))) => match (keys(before, shape), keys(after, shape)) {
            (Some(old), Some(new)) => old.union(&new).cloned().collect(),
            _ if before.len() == after.len() => (0..before.len()).map(Step::Index).collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// The keys of a list's items, if each has its own.
fn keys(items: &[Value], shape: &FieldSet) -> Option<BTreeSet<Step>> {
    let keys: BTreeSet<Step> = items.iter().map(|item| shape.step_for(item)).collect::<Option<_>>()?;
    (keys.len() == items.len()).then_some(keys)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(before: Value, after: Value) -> Vec<String> {
        let shape = FieldSet::from_json(&json!({"f:env": {"k:{\"name\":\"A\"}": {}}}));
        diff(&before, &after, &shape).iter().map(|difference| difference.path.to_string()).collect()
    }

    #[test]
    fn keyed_items_are_matched_by_key() {
        let after = json!({"env": [{"name": "B"}, {"name": "A", "value": "2"}]});
        assert_eq!(
            paths(json!({"env": [{"name": "A", "value": "1"}]}), after),
            ["env[name=A].value", "env[name=B].name"]
        );
    }

    #[test]
    fn order_and_emptiness_are_differences_too() {
        assert_eq!(
            paths(json!({"env": [{"name": "A"}, {"name": "B"}]}), json!({"env": [{"name": "B"}, {"name": "A"}]})),
            ["env"]
        );
        assert_eq!(paths(json!({}), json!({"emptyDir": {}})), ["emptyDir"]);
        assert_eq!(paths(json!({"args": ["a", "b"]}), json!({"args": ["a", "c"]})), ["args[1]"]);
        assert!(paths(json!({"a": 1}), json!({"a": 1})).is_empty());
    }
}
