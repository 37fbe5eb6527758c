//! What a source has stored, as its status tells.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharf_manifest::Object;

/// The newest output of a source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    /// Where the file is in the storage.
    pub path: String,
    /// Where other controllers download it.
    pub url: String,
    /// What it was made from, such as a branch and a commit.
    pub revision: String,
    /// Of the file, as `sha256:` and the sum.
    pub digest: String,
    pub last_update_time: String,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// What its origin says of it, such as the annotations of an OCI manifest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
}

impl Artifact {
    pub fn of(source: &Object) -> Option<Self> {
        Self::deserialize(source.at(&["status", "artifact"])).ok().filter(|it| !it.revision.is_empty())
    }
}
