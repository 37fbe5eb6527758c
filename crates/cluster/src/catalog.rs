//! The kinds that a server serves, at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wharf_manifest::GroupKind;

use crate::resource::Resource;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    /// Such as `v1.34.3`.
    pub server_version: String,
    /// Each kind's versions, the preferred one first.
    kinds: BTreeMap<GroupKind, Vec<Arc<Resource>>>,
    /// Groups whose discovery failed. They may have kinds that are not listed here.
    stale: BTreeSet<String>,
    stale_versions: BTreeSet<String>,
}

impl Catalog {
    pub(crate) fn add(&mut self, resource: Resource) {
        self.kinds.entry(resource.kind.clone()).or_default().push(Arc::new(resource));
    }

    pub(crate) fn mark_stale(&mut self, group: &str, version: &str) {
        self.stale.insert(group.to_owned());
        self.stale_versions.insert(format!("{group}/{version}").trim_start_matches('/').to_owned());
    }

    /// A group that is not answering keeps the kinds that it was last known to have.
    pub(crate) fn carry_over(&mut self, earlier: &Self) {
        for (kind, versions) in earlier.kinds.iter().filter(|(kind, _)| self.stale.contains(&kind.group)) {
            self.kinds.entry(kind.clone()).or_insert_with(|| versions.clone());
        }
    }

    pub fn preferred(&self, kind: &GroupKind) -> Option<&Arc<Resource>> {
        self.kinds.get(kind)?.first()
    }

    pub fn in_version(&self, kind: &GroupKind, version: &str) -> Option<&Arc<Resource>> {
        self.kinds.get(kind)?.iter().find(|resource| resource.version == version)
    }

    /// Every kind, in its preferred version.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.kinds.values().filter_map(|versions| versions.first())
    }

    /// The kind that the definition called `name` defines.
    pub fn defined_by(&self, name: &str) -> Option<&Arc<Resource>> {
        let (plural, group) = name.split_once('.')?;
        self.all().find(|resource| resource.plural == plural && resource.kind.group == group)
    }

    pub fn stale_groups(&self) -> &BTreeSet<String> {
        &self.stale
    }

    /// Every `group/version` and `group/version/Kind`, as Helm wants them. A version that is not answering still
    /// counts, or a chart would leave out what depends on it, and that would be pruned.
    pub fn api_versions(&self) -> Vec<String> {
        let both = |resource: &Arc<Resource>| {
            [resource.api_version(), format!("{}/{}", resource.api_version(), resource.kind.kind)]
        };
        let served = self.kinds.values().flatten().flat_map(both);
        served.chain(self.stale_versions.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
