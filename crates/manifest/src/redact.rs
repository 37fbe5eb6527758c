//! Keeps the values of Secrets out of everything that people see.

use serde_json::Value;

use crate::LAST_APPLIED;
use crate::diff::Difference;
use crate::key::ObjectKey;
use crate::object::Object;
use crate::path::Path;

/// Stands for a value. Its length says nothing about the value's.
pub const MASK: &str = "++++++++";
/// Stands for a value that differs from the one that `MASK` stands for.
const OTHER_MASK: &str = "++++++++++++";

fn secret_places() -> [Path; 3] {
    [&["data"][..], &["stringData"], &["metadata", "annotations", LAST_APPLIED]].map(Path::of_fields)
}

/// The object, with a Secret's values masked and its keys in place.
pub fn object(mut object: Object) -> Object {
    if object.is("", "Secret") {
        for place in secret_places() {
            if let Some(masked) = place.get(object.json()).map(|value| mask(value, MASK)) {
                place.set(object.json_mut(), masked);
            }
        }
    }
    object
}

/// The difference, still showing that a Secret's value changed, but not from what or to what.
pub fn difference(key: &ObjectKey, difference: Difference) -> Difference {
    if !key.is_secret() || !secret_places().iter().any(|place| place.overlaps(&difference.path)) {
        return difference;
    }
    let after = if difference.before.is_some() { OTHER_MASK } else { MASK };
    Difference {
        before: difference.before.map(|value| mask(&value, MASK)),
        after: difference.after.map(|value| mask(&value, after)),
        path: difference.path,
    }
}

fn mask(value: &Value, with: &str) -> Value {
    value.as_object().map_or_else(|| with.into(), |map| map.keys().map(|key| (key, with)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{FieldSet, diff};

    fn secret(value: &str) -> Object {
        let metadata = json!({"name": "login", "labels": {"team": "a"}, "annotations": {LAST_APPLIED: value}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": value}, "stringData": value})
            .into()
    }

    #[test]
    fn no_value_survives_in_an_object_or_a_diff() {
        let shown = object(secret("llama")).into_json();
        assert_eq!((&shown["data"], &shown["metadata"]["labels"]), (&json!({"key": MASK}), &json!({"team": "a"})));
        let found = diff(secret("llama").json(), secret("alpaca").json(), &FieldSet::default());
        let masked: Vec<_> = found.into_iter().map(|found| difference(&secret("").key(), found)).collect();
        assert_eq!(masked.len(), 3);
        assert!(masked.iter().all(|found| found.before != found.after));
        let text = format!("{shown}{masked:?}");
        assert!(!text.contains("llama") && !text.contains("alpaca"), "{text}");
    }
}
