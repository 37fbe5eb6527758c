//! Follows owner references upwards with live reads, each made once.

use std::collections::{BTreeSet, HashMap};

use wharf_cluster::{Api, Catalog, Detail};
use wharf_engine::guard::Stake;
use wharf_manifest::{Object, Owner};

/// All that is kept of an object whose descent is in question.
pub struct Child {
    pub stake: Stake,
    owners: Vec<Owner>,
}

impl Child {
    pub fn of(object: &Object) -> Self {
        Self { stake: Stake::of(object), owners: object.owners() }
    }
}

pub struct Family<'a> {
    api: &'a Api,
    /// By UID. An owner that is gone has none.
    owners: HashMap<String, Vec<Owner>>,
}

impl<'a> Family<'a> {
    pub fn new(api: &'a Api) -> Self {
        Self { api, owners: HashMap::new() }
    }

    /// The UIDs of its owners, of theirs, and so on.
    pub async fn ancestors(&mut self, child: &Child, catalog: &Catalog) -> Result<BTreeSet<String>, String> {
        let (mut found, mut queue) = (BTreeSet::new(), child.owners.clone());
        while let Some(owner) = queue.pop() {
            if found.insert(owner.uid.clone()) {
                if !self.owners.contains_key(&owner.uid) {
                    let theirs = self.owners_of(&owner, &child.stake.key.namespace, catalog).await?;
                    self.owners.insert(owner.uid.clone(), theirs);
                }
                queue.extend(self.owners.get(&owner.uid).into_iter().flatten().cloned());
            }
        }
        Ok(found)
    }

    async fn owners_of(&self, owner: &Owner, namespace: &str, catalog: &Catalog) -> Result<Vec<Owner>, String> {
        match catalog.preferred(&owner.kind) {
            // Kubernetes ignores a namespaced owner of a cluster-scoped object.
            Some(resource) if resource.namespaced && namespace.is_empty() => Ok(Vec::new()),
            Some(resource) => {
                let live = self.api.get_in(Detail::Metadata, resource, namespace, &owner.name).await;
                Ok(live
                    .map_err(|error| error.to_string())?
                    .filter(|live| live.uid() == owner.uid)
                    .map(|live| live.owners())
                    .unwrap_or_default())
            }
            None if catalog.stale_groups().contains(&owner.kind.group) => {
                Err(format!("the API group {} is not answering", owner.kind.group))
            }
            None => Ok(Vec::new()),
        }
    }
}
