//! What a Flux Kustomization adds to its folder.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::Confidential;

/// An empty field changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Overlay {
    pub target_namespace: String,
    pub name_prefix: String,
    pub name_suffix: String,
    /// Each has `patch`, and may have `target`.
    pub patches: Vec<Value>,
    /// Each has `name`, and any of `newName`, `newTag` and `digest`.
    pub images: Vec<Value>,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    /// Refuses every base and file that the artifact does not hold.
    pub no_remote_bases: bool,
    pub decryption: Option<Decryption>,
    /// With none, nothing is substituted, and defaults and escapes stay as they are written.
    pub variables: Confidential<BTreeMap<String, String>>,
    /// The names of those whose values came from Secrets.
    pub secret_variables: BTreeSet<String>,
}

/// The only keys that sops is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decryption {
    /// Each is the text of a file of age identities.
    pub age_keys: Vec<Confidential<String>>,
    /// Armoured private keys with no passphrase.
    pub pgp_keys: Vec<Confidential<String>>,
}
