//! A Kubernetes object of any kind, as JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::key::{GroupKind, ObjectKey, split_api_version};
use crate::resting::Resting;

/// An object's JSON. Readers treat a missing or mistyped field as absent, so no input makes them fail.
///
/// Its `Debug` form shows only the key, so that a Secret cannot reach a log by accident.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(Resting);

/// One item of `metadata.ownerReferences`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub kind: GroupKind,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl Object {
    pub fn new(json: Value) -> Self {
        Self(Resting::Fresh(json))
    }

    /// Packs it into about the size of its text, until a reader needs its tree. Readers of single strings, such as
    /// [`Self::text`], [`Self::annotation`] and [`Self::key`], do not. Until it is changed it is packed only once,
    /// and its clones share those bytes.
    pub fn rest(&mut self) {
        self.0.rest();
    }

    /// Whether it holds no tree.
    pub fn is_resting(&self) -> bool {
        self.0.is_resting()
    }

    pub fn json(&self) -> &Value {
        self.0.get()
    }

    pub fn json_mut(&mut self) -> &mut Value {
        self.0.get_mut()
    }

    pub fn into_json(mut self) -> Value {
        self.json_mut().take()
    }

    /// The value under a path of field names; null if there is none.
    pub fn at(&self, path: &[&str]) -> &Value {
        path.iter().fold(self.json(), |value, field| &value[*field])
    }

    /// The text under a path of field names; empty if there is none.
    pub fn text(&self, path: &[&str]) -> &str {
        self.0.text(path).unwrap_or_default()
    }

    /// The list under a path of field names; empty if there is none.
    pub fn items(&self, path: &[&str]) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    /// Sets the value under a path of field names, making maps on the way.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let slot = path.iter().fold(self.json_mut(), |value, field| {
            if !value.is_object() {
                *value = Value::Object(Map::new());
            }
            &mut value[*field]
        });
        *slot = value.into();
    }

    /// Takes out the value under a path of field names.
    pub fn remove(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self.json_mut(), |value, field| value.get_mut(*field))?.as_object_mut()?.remove(*last)
    }

    pub fn api_version(&self) -> &str {
        self.text(&["apiVersion"])
    }

    pub fn group(&self) -> &str {
        split_api_version(self.api_version()).0
    }

    pub fn version(&self) -> &str {
        split_api_version(self.api_version()).1
    }

    pub fn kind(&self) -> &str {
        self.text(&["kind"])
    }

    pub fn name(&self) -> &str {
        self.text(&["metadata", "name"])
    }

    pub fn namespace(&self) -> &str {
        self.text(&["metadata", "namespace"])
    }

    pub fn uid(&self) -> &str {
        self.text(&["metadata", "uid"])
    }

    pub fn resource_version(&self) -> &str {
        self.text(&["metadata", "resourceVersion"])
    }

    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(self.group(), self.kind())
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.group(), self.kind(), self.namespace(), self.name())
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    /// Whether somebody has asked to delete it.
    pub fn is_terminating(&self) -> bool {
        !self.at(&["metadata", "deletionTimestamp"]).is_null()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0.text(&["metadata", "labels", key])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0.text(&["metadata", "annotations", key])
    }

    /// Whether it has this label or annotation, with the value in any letter case.
    pub fn bears(&self, (key, value): (&str, &str)) -> bool {
        [self.label(key), self.annotation(key)].into_iter().flatten().any(|it| it.trim().eq_ignore_ascii_case(value))
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.items(&["metadata", "finalizers"]).iter().filter_map(Value::as_str)
    }

    pub fn owners(&self) -> Vec<Owner> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let owner = |item: &Value| Owner {
            kind: GroupKind::new(split_api_version(&text(&item["apiVersion"])).0, &text(&item["kind"])),
            name: text(&item["name"]),
            uid: text(&item["uid"]),
            controller: item["controller"] == true,
        };
        self.items(&["metadata", "ownerReferences"]).iter().map(owner).collect()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({})", self.key())
    }
}

impl From<Value> for Object {
    fn from(json: Value) -> Self {
        Self::new(json)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fresh_and_resting() -> (Object, Object) {
        let metadata = json!({"name": "web", "annotations": {"a": "b"}});
        let fresh = Object::new(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}));
        let mut resting = fresh.clone();
        resting.rest();
        (fresh, resting)
    }

    #[test]
    fn strings_copies_and_comparisons_let_it_rest() {
        let (fresh, object) = fresh_and_resting();
        assert_eq!((object.key(), object.version(), object.annotation("a")), (fresh.key(), "v1", Some("b")));
        assert_eq!((&object, &object.clone().into_json(), &json!(object)), (&fresh, fresh.json(), fresh.json()));
        assert!(object.is_resting());
        assert_eq!(object.json(), fresh.json());
        assert!(!object.is_resting() && object.clone().is_resting());
    }

    #[test]
    fn a_change_outlasts_the_next_rest_and_spares_the_clones() {
        let (fresh, mut object) = fresh_and_resting();
        let before = object.clone();
        object.set(&["metadata", "name"], "shop");
        object.rest();
        assert_eq!((object.name(), &before), ("shop", &fresh));
        assert_ne!(object, before);
    }
}
