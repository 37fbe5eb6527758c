//! Which revisions of which sources: what a comparison, a sync or an entry of the history is about.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wharf_source::display_url;

use crate::is_default;
use crate::spec::Fields;

/// An app with `spec.source` has the singular fields, and one with `spec.sources` the plural ones, by position.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Edition {
    /// The commit, chart version or digest.
    pub revision: String,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Fields")]
    pub source: Value,
    /// One for each of `sources`.
    #[serde(skip_serializing_if = "is_default")]
    pub revisions: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<Fields>")]
    pub sources: Vec<Value>,
}

impl Edition {
    /// From `status.sync` or an entry of the history.
    pub fn read(record: &Value) -> Self {
        Self::deserialize(record).unwrap_or_default()
    }

    pub fn all_revisions(&self) -> &[String] {
        match &self.revisions[..] {
            [] if !self.revision.is_empty() => std::slice::from_ref(&self.revision),
            revisions => revisions,
        }
    }

    pub fn all_sources(&self) -> &[Value] {
        match &self.sources[..] {
            [] if self.source.is_object() => std::slice::from_ref(&self.source),
            sources => sources,
        }
    }

    /// The revisions, with commas between them.
    pub fn label(&self) -> String {
        self.all_revisions().join(",")
    }

    /// Whether the two are the same, once both have been through the status.
    pub fn is(&self, other: &Self) -> bool {
        self.all_revisions() == other.all_revisions()
            && self.all_sources().iter().map(as_stored).eq(other.all_sources().iter().map(as_stored))
    }
}

/// A source as the user wrote it, but for any credentials in its URL.
pub(crate) fn echo(source: &Value) -> Value {
    let mut echo = source.clone();
    if let Some(Value::String(url)) = echo.get_mut("repoURL") {
        *url = display_url(url);
    }
    echo
}

/// The echo as a merge patch leaves it, which is without the nulls by which Helm's values drop a default.
pub(crate) fn as_stored(source: &Value) -> Value {
    let mut stored = echo(source);
    drop_nulls(&mut stored);
    stored
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(map) = value {
        map.retain(|_, field| !field.is_null());
        map.values_mut().for_each(drop_nulls);
    }
}
