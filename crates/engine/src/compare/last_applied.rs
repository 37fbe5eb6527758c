//! The annotation in which kubectl and Argo CD remember what they applied.
//!
//! We never add it. Where it exists we keep it current, so that a client-side apply after ours removes the right fields.

use serde_json::{Map, Value};
use wharf_manifest::{FieldSet, LAST_APPLIED, Object, Path, to_canonical_json};

use super::declared_fields;
use crate::prepare;

/// The most that the server accepts for all annotations together.
const ANNOTATION_LIMIT: usize = 256 * 1024;

pub fn path() -> Path {
    Path::of_fields(&["metadata", "annotations", LAST_APPLIED])
}

pub fn fields(live: &Object, shape: &FieldSet) -> FieldSet {
    let manifest = live.annotation(LAST_APPLIED).and_then(|text| serde_json::from_str(text).ok());
    manifest.map(|manifest| declared_fields(&prepare::body(manifest).0, shape)).unwrap_or_default()
}

/// Puts `declared` into `body`'s annotation if `live` has one. Returns its path if it no longer fits.
pub fn rewrite(body: &mut Object, declared: &Object, live: &Object) -> Option<Path> {
    live.annotation(LAST_APPLIED)?;
    let mut declared = declared.clone();
    if declared.at(&["metadata", "annotations"]).is_null() {
        declared.set(&["metadata", "annotations"], Map::new());
    }
    let text = to_canonical_json(declared.json()) + "\n";

    let annotations =
        |object: &Object| object.at(&["metadata", "annotations"]).as_object().cloned().unwrap_or_default();
    let mut after = annotations(live);
    after.extend(annotations(body));
    after.insert(LAST_APPLIED.to_owned(), text.as_str().into());
    let size = |(key, value): (&String, &Value)| key.len() + value.as_str().map_or(0, str::len);
    if after.iter().map(size).sum::<usize>() > ANNOTATION_LIMIT {
        return Some(path());
    }
    path().set(body.json_mut(), text.into());
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rewritten(value: &str, live: Value) -> (Option<String>, Option<Path>) {
        let declared = Object::new(json!({"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"key": value}}));
        let mut body = declared.clone();
        let outgrown = rewrite(&mut body, &declared, &live.into());
        (body.annotation(LAST_APPLIED).map(str::to_owned), outgrown)
    }

    #[test]
    fn it_is_rewritten_only_where_it_exists_and_fits() {
        let live = json!({"metadata": {"annotations": {LAST_APPLIED: "{}"}}});
        let text = "{\"data\":{\"key\":\"\\u003c\"},\"kind\":\"ConfigMap\",\"metadata\":{\"annotations\":{},\"name\":\"a\"}}\n";
        assert_eq!(rewritten("<", live.clone()), (Some(text.to_owned()), None));
        assert_eq!(rewritten("<", json!({})), (None, None));
        assert_eq!(rewritten(&"x".repeat(ANNOTATION_LIMIT), live), (None, Some(path())));
    }
}
