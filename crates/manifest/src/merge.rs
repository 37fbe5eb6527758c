//! Merging one object over another, for the updates that stand in for an apply.

use serde_json::Value;

use crate::fields::FieldSet;
use crate::path::Step;

/// `body` over `base`: maps and keyed lists are merged, and everything else is replaced.
pub fn merge(base: &Value, body: &Value, shape: &FieldSet) -> Value {
    match (base, body) {
        _ if shape.is_leaf() => body.clone(),
        (Value::Object(base), Value::Object(body)) => {
            let mut merged = base.clone();
            for (name, value) in body {
                let old = base.get(name).unwrap_or(&Value::Null);
                merged.insert(name.clone(), merge(old, value, shape.child(&Step::field(name))));
            }
            merged.into()
        }
        (Value::Array(base), Value::Array(body)) => {
            merge_items(base, body, shape).unwrap_or_else(|| body.clone()).into()
        }
        _ => body.clone(),
    }
}

/// The body's items in the body's order, with the others at their old places. None if the list has no keys.
fn merge_items(base: &[Value], body: &[Value], shape: &FieldSet) -> Option<Vec<Value>> {
    let steps: Vec<Step> = body.iter().map(|item| shape.step_for(item)).collect::<Option<_>>()?;
    let item = |(item, step): (&Value, &Step)| match base.iter().find(|old| step.names(old)) {
        Some(old) if steps.iter().filter(|other| *other == step).count() == 1 => merge(old, item, shape.child(step)),
        _ => item.clone(),
    };
    let mut merged: Vec<Value> = body.iter().zip(&steps).map(item).collect();
    for (index, old) in base.iter().enumerate() {
        shape.step_for(old)?;
        if !steps.iter().any(|step| step.names(old)) {
            merged.insert(index.min(merged.len()), old.clone());
        }
    }
    Some(merged)
}

/// The values of `source`, but only for the fields and keyed items that `pattern` has too.
pub fn project(source: &Value, pattern: &Value, shape: &FieldSet) -> Value {
    let child = |step: Step, pattern: &Value| Some(project(step.get(source)?, pattern, shape.child(&step)));
    match (source, pattern) {
        _ if shape.is_leaf() => source.clone(),
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().filter_map(|(name, value)| Some((name, child(Step::field(name), value)?))).collect()
        }
        (Value::Array(_), Value::Array(items)) if shape.children().next().is_some() => {
            items.iter().filter_map(|item| child(shape.step_for(item)?, item)).collect()
        }
        _ => source.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shape() -> FieldSet {
        FieldSet::from_json(&json!({"f:selector": {}, "f:env": {"k:{\"name\":\"A\"}": {".": {}, "f:value": {}}}}))
    }

    #[test]
    fn strangers_keep_their_fields_and_their_places() {
        let base =
            json!({"theirs": 1, "selector": {"a": "1"}, "args": ["x"], "env": [{"name": "Z"}, {"name": "A", "x": 1}]});
        let body = json!({"selector": {"b": "2"}, "args": [], "env": [{"name": "A", "value": "1"}]});
        let env = json!([{"name": "Z"}, {"name": "A", "value": "1", "x": 1}]);
        assert_eq!(merge(&base, &body, &shape()), json!({"theirs": 1, "selector": {"b": "2"}, "args": [], "env": env}));
    }

    #[test]
    fn a_repeated_key_is_taken_as_written() {
        let body = json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "valueFrom": {}}]});
        assert_eq!(merge(&json!({"env": [{"name": "A", "value": "0"}]}), &body, &shape()), body);
    }

    #[test]
    fn a_projection_takes_no_field_that_the_pattern_lacks() {
        let source = json!({"theirs": 1, "selector": {"a": "1"}, "env": [{"name": "Z"}, {"name": "A", "value": "2"}]});
        let pattern = json!({"absent": 1, "selector": {}, "env": [{"name": "A", "value": "1"}, {"name": "B"}]});
        assert_eq!(
            project(&source, &pattern, &shape()),
            json!({"selector": {"a": "1"}, "env": [{"name": "A", "value": "2"}]})
        );
    }
}
