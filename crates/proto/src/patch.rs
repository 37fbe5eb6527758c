//! The patches that a request may carry as text.

use json_patch::Patch;
use serde_json::Value;

use crate::Error;

/// Each step may double the object.
const MOST_STEPS: usize = 100;
const LARGEST: usize = 4 << 20;

/// `form` is `json`, which is the default, or `merge`.
pub fn patched(mut object: Value, form: &str, patch: &str) -> Result<Value, Error> {
    let bad = |expected| Error::Mistyped { field: "patch", expected };
    match form {
        "merge" => json_patch::merge(&mut object, &serde_json::from_str(patch).map_err(|_| bad("JSON"))?),
        "json" | "" => {
            let steps = serde_json::from_str(patch).ok().filter(|Patch(steps)| steps.len() <= MOST_STEPS);
            for step in steps.ok_or(bad("a JSON patch of at most 100 steps"))?.chunks(1) {
                json_patch::patch(&mut object, step).map_err(|_| bad("about paths that exist, and pass its tests"))?;
                // Reading it again bounds its depth.
                let text = Some(object.to_string()).filter(|text| text.len() <= LARGEST);
                object = text.and_then(|text| serde_json::from_str(&text).ok()).ok_or(bad("smaller"))?;
            }
        }
        _ => return Err(Error::Mistyped { field: "patchType", expected: "json or merge" }),
    }
    Ok(object)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_forms_apply_and_none_grows_without_end() {
        assert_eq!(patched(json!({"a": 1, "b": 2}), "merge", r#"{"a": null}"#), Ok(json!({"b": 2})));
        assert_eq!(
            patched(json!({"a": 1}), "", r#"[{"op": "replace", "path": "/a", "value": 2}]"#),
            Ok(json!({"a": 2}))
        );
        let doubling: Value =
            (0..60).map(|step| json!({"op": "copy", "from": "/a", "path": format!("/a/{step}")})).collect();
        assert!(patched(json!({"a": {"x": "y".repeat(100_000)}}), "json", &doubling.to_string()).is_err());
        assert!(patched(json!({}), "strategic", "{}").is_err());
    }
}
