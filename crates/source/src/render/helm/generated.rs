//! The fields that differ between two renders of the same input.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use wharf_manifest::{ObjectKey, pointer_step};

use crate::{Document, Generated};

pub(super) fn between(first: &[Document], second: &[Document]) -> Generated {
    // Of two documents for one object the later wins.
    let by_key = |documents| <[Document]>::iter(documents).map(|it| (it.object.key(), it.object.json())).collect();
    let (first, second): (BTreeMap<_, _>, BTreeMap<_, _>) = (by_key(first), by_key(second));
    let differences = |(key, one): (ObjectKey, &Value)| {
        let mut pointers = BTreeSet::new();
        collect(one, second.get(&key)?, "", &mut pointers);
        (!pointers.is_empty()).then_some((key, pointers))
    };
    first.into_iter().filter_map(differences).collect()
}

fn collect(one: &Value, other: &Value, pointer: &str, found: &mut BTreeSet<String>) {
    match (one, other) {
        _ if one == other => {}
        (Value::Object(fields), Value::Object(others)) => {
            for (name, field, other) in fields.iter().filter_map(|(name, it)| Some((name, it, others.get(name)?))) {
                collect(field, other, &format!("{pointer}{}", pointer_step(name)), found);
            }
        }
        (Value::Array(items), Value::Array(others)) => {
            // Items in another order, as from a range over `keys`, are no random values, and must still follow Git.
            if items.len() == others.len() && !items.iter().all(|item| others.contains(item)) {
                for (index, (item, other)) in items.iter().zip(others).enumerate() {
                    if item["name"] == other["name"] {
                        collect(item, other, &format!("{pointer}/{index}"), found);
                    }
                }
            }
        }
        _ => drop(found.insert(pointer.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pointers(one: Value, other: Value) -> Vec<String> {
        let documents = |json: Value| [Document { object: json.into(), file: String::new(), line: None }];
        between(&documents(one), &documents(other)).into_values().flatten().collect()
    }

    #[test]
    fn only_the_values_that_differ_are_named() {
        let render = |random| json!({"data": {"a/b": random, "fixed": 1}, "env": [{"name": "a"}, {"name": "b", "value": random}]});
        assert_eq!(pointers(render("x"), render("y")), ["/data/a~1b", "/env/1/value"]);
    }

    #[test]
    fn another_order_or_another_object_is_no_generated_value() {
        assert!(pointers(json!({"args": ["a", "b"]}), json!({"args": ["b", "a"]})).is_empty());
        assert!(pointers(json!({"metadata": {"name": "a"}}), json!({"metadata": {"name": "b"}})).is_empty());
    }
}
