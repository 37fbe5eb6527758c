//! What is gathered for a build, and by which rules.

use std::collections::BTreeMap;

use serde_json::Value;

use super::copy::Content;
use super::remote::Wanted;
use crate::Kustomize;

/// Whose rules a build follows.
#[derive(Clone)]
pub(in crate::render) enum Dialect {
    App {
        options: Box<Kustomize>,
        with_charts: bool,
    },
    /// The first kustomization is given, and its file need not exist. A closed build fetches nothing.
    Flux {
        file: String,
        kustomization: Value,
        is_closed: bool,
    },
}

#[derive(Default)]
pub(in crate::render) struct Inputs {
    /// The first kustomization.
    pub file: String,
    /// What that holds in the copy, if it was given.
    pub kustomization: Value,
    /// By their paths in the copy.
    pub contents: BTreeMap<String, Content>,
    /// The paths of the files that are listed as resources.
    pub manifests: Vec<String>,
    pub named: Vec<Named>,
    /// What is yet to be fetched, and the file that names it.
    pub(super) lacking: BTreeMap<Wanted, String>,
}

/// A file that is read for a field other than those of bases.
pub(in crate::render) struct Named {
    pub field: &'static str,
    /// Its key in a generator, or else its path as written.
    pub name: String,
    /// In the copy.
    pub path: String,
}
