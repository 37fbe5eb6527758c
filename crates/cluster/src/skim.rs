//! Parses in full only the objects that are wanted. Of the others it reads what names and marks them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};
use wharf_manifest::{Object, ObjectKey};

use crate::error::Error;
use crate::read::{Detail, typed};
use crate::resource::Resource;

/// A longer annotation is a document, and no mark.
const LONGEST_MARK: usize = 1024;

/// Whether anybody needs more of an object than its name and marks.
pub type Wanted = Arc<dyn Fn(&ObjectKey) -> bool + Send + Sync>;

#[derive(Deserialize)]
struct Skimmed {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    resource_version: String,
    labels: Option<Map<String, Value>>,
    annotations: Option<Map<String, Value>>,
    owner_references: Option<Value>,
}

#[derive(Deserialize)]
struct Notice<T> {
    #[serde(rename = "type")]
    sort: String,
    object: T,
}

/// Reads the objects of one kind. The detail that comes with each is `Metadata` if it was only skimmed.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub resource: &'a Resource,
    /// Without it, all are.
    pub wanted: Option<&'a (dyn Fn(&ObjectKey) -> bool + Send + Sync)>,
}

impl Reader<'_> {
    pub fn item(&self, bytes: &[u8]) -> Result<(Object, Detail), Error> {
        if let Some(skimmed) = self.wanted.and_then(|_| self.if_unwanted(serde_json::from_slice(bytes).ok()?)) {
            return Ok((skimmed, Detail::Metadata));
        }
        let json =
            serde_json::from_slice(bytes).map_err(|_| Error::Unreachable("its answer is not JSON".to_owned()))?;
        Ok((typed(json, self.resource), Detail::Whole))
    }

    /// One line of a watch, with its type.
    pub fn event(&self, bytes: &[u8]) -> Result<(String, Object, Detail), Error> {
        if self.wanted.is_some()
            && let Ok(Notice { sort, object }) = serde_json::from_slice(bytes)
            && sort != "ERROR"
            && let Some(skimmed) = self.if_unwanted(object)
        {
            return Ok((sort, skimmed, Detail::Metadata));
        }
        let Notice::<Value> { sort, object } =
            serde_json::from_slice(bytes).map_err(|_| Error::Unreachable("an event is not JSON".to_owned()))?;
        if sort == "ERROR" {
            let code = object["code"].as_u64().and_then(|code| u16::try_from(code).ok()).unwrap_or(500);
            return Err(Error::from_status(code, &object, &self.resource.plural));
        }
        Ok((sort, typed(object, self.resource), Detail::Whole))
    }

    fn if_unwanted(&self, Skimmed { metadata }: Skimmed) -> Option<Object> {
        let Metadata { name, namespace, resource_version, labels, mut annotations, owner_references } = metadata;
        if self.wanted?(&self.resource.kind.named(&namespace, &name)) {
            return None;
        }
        if let Some(annotations) = &mut annotations {
            annotations.retain(|_, value| value.as_str().is_some_and(|text| text.len() <= LONGEST_MARK));
        }
        let fields = [
            ("name", Some(name.into())),
            ("namespace", Some(namespace.into())),
            ("resourceVersion", Some(resource_version.into())),
            ("labels", labels.map(Value::Object)),
            ("annotations", annotations.map(Value::Object)),
            ("ownerReferences", owner_references),
        ];
        let metadata: Value = fields.into_iter().filter_map(|(field, value)| Some((field, value?))).collect();
        Some(typed(Value::from_iter([("metadata", metadata)]), self.resource))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unwanted_object_keeps_only_its_name_and_marks() {
        let (resource, wanted) = (Resource::core("Secret", "secrets"), |key: &ObjectKey| key.name == "ours");
        let reader = Reader { resource: &resource, wanted: Some(&wanted) };
        let bare = |name| {
            let metadata = json!({
                "name": name, "namespace": "shop", "resourceVersion": "7",
                "labels": {"a": "b"}, "annotations": {"c": "d"}, "ownerReferences": [{"uid": "1"}],
            });
            typed(json!({"metadata": metadata}), &resource)
        };
        let whole = |name| {
            let mut object = bare(name);
            object.set(&["data", "key"], "value");
            object.set(&["metadata", "annotations", "copy"], "x".repeat(5000));
            object
        };
        for (name, object, detail) in
            [("ours", whole("ours"), Detail::Whole), ("theirs", bare("theirs"), Detail::Metadata)]
        {
            assert_eq!(reader.item(whole(name).json().to_string().as_bytes()), Ok((object.clone(), detail)));
            let line = json!({"type": "ADDED", "object": whole(name).json()}).to_string();
            assert_eq!(reader.event(line.as_bytes()), Ok(("ADDED".to_owned(), object, detail)));
        }
        let expired = json!({"type": "ERROR", "object": {"metadata": {}, "code": 410}}).to_string();
        assert_eq!(reader.event(expired.as_bytes()).unwrap_err().code(), Some(410));
        let bookmark = json!({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "9"}}}).to_string();
        assert_eq!(reader.event(bookmark.as_bytes()).unwrap().1.resource_version(), "9");
    }
}
