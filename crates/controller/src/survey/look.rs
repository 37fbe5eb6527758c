//! Finds out which objects exist. The index is believed where it confirms what we know; otherwise the server is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use wharf_cluster::{Catalog, Query, Resource};
use wharf_engine::desired::Tracking;
use wharf_engine::ledger::{Entry, Ledger};
use wharf_engine::observed::Sight;
use wharf_manifest::{GroupKind, Object, ObjectKey};

use super::{Goal, Survey, concurrently, sight_of};
use crate::target::misjudged;
use crate::world::World;

/// Objects that were read just now, so that comparing them needs no second read.
pub type Bodies = BTreeMap<ObjectKey, Object>;

/// More than this are read again rather than held in memory.
const MOST_BODIES: usize = 200;

impl Survey {
    pub(super) async fn look(&mut self, world: &World, goal: &Goal<'_>, ledger: &Ledger) -> Bodies {
        let needed: BTreeSet<&ObjectKey> = goal.declaration.objects.keys().chain(ledger.entries().keys()).collect();
        self.observed.live.retain(|key, _| needed.contains(key));
        self.routes.retain(|key, _| needed.contains(key));
        self.observed.comparisons.retain(|key, _| goal.declaration.objects.contains_key(key));
        let stale = self.stale_keys(goal, &needed);
        let catalog = self.catalog_for(world, goal, &stale).await;
        self.find_routes(world, goal, &stale, &catalog).await;
        self.follow_routes(world).await;

        let mut unsure = Vec::new();
        for (key, route) in
            stale.iter().filter_map(|key| Some((key, self.routes.get(key)?.clone()))).collect::<Vec<_>>()
        {
            let hint =
                self.watches.get(&route).and_then(|watch| watch.sight(key)).filter(|_| !self.doubted.contains(key));
            match hint.filter(|hint| confirms(hint, self.observed.live.get(key), ledger.get(key))) {
                Some(sight) => self.saw(key, sight),
                None => unsure.push((key, route)),
            }
        }
        let reads = unsure.iter().enumerate().map(|(count, (key, route))| async move {
            let read = world.api.get(route, &key.namespace, &key.name).await;
            (*key, sight_of(world, &read).await, read.ok().flatten().filter(|_| count < MOST_BODIES))
        });
        let mut bodies = Bodies::new();
        for (key, sight, body) in concurrently(reads.collect()).await {
            self.saw(key, sight);
            bodies.extend(body.map(|body| (key.clone(), body)));
        }
        for key in stale.iter().filter(|key| self.observed.record(key).is_none()).collect::<Vec<_>>() {
            if let Some(reason) = world.forbids(key).filter(|_| self.routes.contains_key(key)) {
                self.saw(key, Sight::Unknown(reason));
            }
        }
        self.hinted.clear();
        self.doubted.clear();
        self.distrust_misjudged_kinds(goal, &world.discovery.catalog());
        bodies
    }

    fn stale_keys(&self, goal: &Goal, needed: &BTreeSet<&ObjectKey>) -> Vec<ObjectKey> {
        let is_stale = |key: &ObjectKey| {
            let Some(sight) = self.observed.live.get(key) else { return true };
            let desired = goal.declaration.objects.get(key);
            let route_suits = desired.is_none_or(|desired| {
                self.routes.get(key).is_some_and(|route| route.version == desired.body.version())
            });
            let excluded = desired.is_none() && goal.settings.excludes(&key.group_kind());
            self.hinted.contains(key)
                || self.doubted.contains(key)
                || excluded != (*sight == Sight::Excluded)
                || (!route_suits && sight.record().is_some())
        };
        needed.iter().copied().filter(|key| is_stale(key)).cloned().collect()
    }

    /// A kind that seems not to be served is looked for afresh.
    async fn catalog_for(&self, world: &World, goal: &Goal<'_>, stale: &[ObjectKey]) -> Result<Arc<Catalog>, String> {
        let catalog = world.discovery.catalog();
        let is_missed = |key: &ObjectKey| {
            route_in(&catalog, goal, key).is_none() || self.observed.live.get(key) == Some(&Sight::Unserved)
        };
        if !stale.iter().any(is_missed) {
            return Ok(catalog);
        }
        world.discovery.refresh(Instant::now()).await.map_err(|error| error.to_string())
    }

    /// Gives each stale key a route, or else a sight that says why it has none.
    async fn find_routes(
        &mut self,
        world: &World,
        goal: &Goal<'_>,
        stale: &[ObjectKey],
        catalog: &Result<Arc<Catalog>, String>,
    ) {
        let mut fates: BTreeMap<GroupKind, Sight> = BTreeMap::new();
        for key in stale {
            self.routes.remove(key);
            let (kind, declared) = (key.group_kind(), goal.declaration.objects.contains_key(key));
            // A destination namespace that exists needs no permission.
            let is_ensured =
                goal.declaration.objects.get(key).is_some_and(|desired| desired.handling.tracking == Tracking::Ensured);
            let sight = match catalog {
                _ if !declared && goal.settings.excludes(&kind) => Sight::Excluded,
                _ if !is_ensured && let Some(reason) = world.forbids(key) => Sight::Unknown(reason),
                Err(error) => Sight::Unknown(error.clone()),
                Ok(catalog) => match route_in(catalog, goal, key) {
                    Some(route) if route.namespaced != key.namespace.is_empty() => {
                        self.routes.insert(key.clone(), route.clone());
                        continue;
                    }
                    _ if catalog.stale_groups().contains(&key.group) => {
                        Sight::Unknown(format!("the API group {} is not answering", key.group))
                    }
                    _ if declared => Sight::Unserved,
                    // Its kind has been defined anew, with the other scope.
                    Some(_) => Sight::Absent,
                    None if let Some(fate) = fates.get(&kind) => fate.clone(),
                    None => fates.entry(kind).or_insert(fate_of_unserved(world, catalog, &key.group).await).clone(),
                },
            };
            self.saw(key, sight);
        }
    }

    /// Holds a watch for each route in use, and for no other.
    async fn follow_routes(&mut self, world: &World) {
        let Some(index) = &world.index else { return };
        let used: BTreeSet<&Arc<Resource>> = self.routes.values().collect();
        self.watches.retain(|route, _| used.contains(route));
        let new: Vec<_> = used
            .into_iter()
            .filter(|route| !self.watches.contains_key(*route))
            .map(|route| (route.clone(), index.watch(route)))
            .collect();
        join_all(new.iter().map(|(_, watch)| watch.tried())).await;
        self.watches.extend(new);
    }

    /// An object that is declared under a wrongly guessed key would seem, under its right one, to have been dropped.
    fn distrust_misjudged_kinds(&mut self, goal: &Goal, catalog: &Catalog) {
        let kinds: BTreeSet<GroupKind> = misjudged(goal.declaration, catalog).map(ObjectKey::group_kind).collect();
        let affected = self.observed.live.keys().filter(|key| kinds.iter().any(|kind| key.is(&kind.group, &kind.kind)));
        for key in affected.cloned().collect::<Vec<_>>() {
            self.saw(&key, Sight::Unserved);
            self.hinted.insert(key);
        }
    }
}

fn route_in<'a>(catalog: &'a Catalog, goal: &Goal, key: &ObjectKey) -> Option<&'a Arc<Resource>> {
    match goal.declaration.objects.get(key) {
        Some(desired) => catalog.in_version(&key.group_kind(), desired.body.version()),
        None => catalog.preferred(&key.group_kind()),
    }
}

/// Whether a hint from the index agrees with what was last seen or, failing that, with the ledger.
fn confirms(hint: &Sight, known: Option<&Sight>, entry: Option<&Entry>) -> bool {
    match known {
        Some(known @ (Sight::Present(_) | Sight::Absent)) => known.digest() == hint.digest(),
        _ => entry.is_none_or(|entry| hint.record().is_some_and(|live| entry.is_for(live))),
    }
}

/// The objects of a kind are gone if its definition is. A server that has just started may not serve all that it has.
pub(super) async fn fate_of_unserved(world: &World, catalog: &Catalog, group: &str) -> Sight {
    let is_pending = |definition: &Object| {
        definition.name().split_once('.').is_some_and(|(_, its)| its == group)
            && catalog.defined_by(definition.name()).is_none()
    };
    match world.api.list(&Resource::definitions(), &Query::metadata("")).await {
        Ok(definitions) if definitions.iter().any(is_pending) => Sight::Unserved,
        // It may have come to be served while we looked.
        Ok(_) if world.discovery.refresh(Instant::now()).await.is_ok_and(|now| *now == *catalog) => Sight::Absent,
        Ok(_) => Sight::Unserved,
        Err(error) => Sight::Unknown(error.to_string()),
    }
}
