//! Lets go of the hooks that no controller is going to look after.

use wharf_cluster::Permit;
use wharf_manifest::ObjectKey;

use super::Inspector;
use crate::survey::unpin_if;

impl Inspector {
    /// The hooks that may still have their finalizer, by every ledger.
    pub fn pinned_hooks(&self) -> Vec<&ObjectKey> {
        let ledgers = self.shelves.values().filter_map(|shelf| shelf.ledger().ok().flatten());
        ledgers.flat_map(|ledger| ledger.pinned_hooks()).map(|(_, entry)| &entry.object).collect()
    }

    /// Removes their finalizers, in whichever cluster they are, and tells how each went. No controller may be running.
    pub async fn unpin_hooks(&self) -> Vec<(&ObjectKey, Result<(), String>)> {
        let clusters: Vec<_> = self.around.rules.clusters.iter().map(|cluster| (cluster.clone(), ())).collect();
        let mut outcomes = Vec::new();
        for ledger in self.shelves.values().filter_map(|shelf| shelf.ledger().ok().flatten()) {
            for (cluster, entry) in ledger.pinned_hooks() {
                let world = if cluster == self.world.cluster() {
                    Some(self.world.clone())
                } else {
                    self.fleet.find(cluster, &clusters).await.map(|(world, ())| world)
                };
                let outcome = match world {
                    Some(world) => {
                        let is_it = |live: &_| ledger.has_hook(entry, live);
                        unpin_if(&world, &Permit::for_command(), &entry.object, is_it)
                            .await
                            .map_err(|it| it.to_string())
                    }
                    None => Err("its cluster cannot be reached".to_owned()),
                };
                outcomes.push((&entry.object, outcome));
            }
        }
        outcomes
    }
}
