//! One object's reference to a source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharf_manifest::ObjectKey;

use crate::Kind;

/// A source, by its kind and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    pub kind: String,
    pub name: String,
    /// By default, that of the object that has the reference.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

impl Reference {
    /// `from` is the namespace of the object that has the reference. See also [`crate::Settings::check_reference`].
    pub fn key(&self, from: &str) -> ObjectKey {
        let namespace = if self.namespace.is_empty() { from } else { &self.namespace };
        ObjectKey::new(Kind::SOURCE_GROUP, &self.kind, namespace, &self.name)
    }
}
