//! Finds out which objects exist. The index is believed where it confirms what we know; otherwise the server is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use wharf_cluster::{Catalog, Query, Resource};
use wharf_engine::desired::{Desired, Tracking};
use wharf_engine::ledger::{Entry, Ledger};
use wharf_engine::observed::Sight;
use wharf_manifest::{GroupKind, Object, ObjectKey};

use super::reads::Reads;
use super::{BATCH, Goal, Survey, sight_of};
use crate::target::misjudged;
use crate::world::World;

/// Objects that were read just now, so that comparing them needs no second read.
pub type Bodies = BTreeMap<ObjectKey, Object>;

impl Survey {
    pub(super) async fn look(&mut self, world: &World, goal: &Goal<'_>, ledger: &Ledger) -> Bodies {
        let (stale, has_dropped) = self.take_stock(goal, ledger);
        let mut bodies = Bodies::new();
        if has_dropped || !stale.is_empty() {
            let pins_rollout = |key: &&ObjectKey| goal.declaration.objects.get(key).is_some_and(|it| it.pins_rollout);
            self.check(stale.iter().copied().filter(pins_rollout));
            let catalog = self.catalog_for(world, goal, &stale).await;
            self.find_routes(world, goal, &stale, &catalog).await;
            self.follow_routes(world).await;
            bodies = self.look_at(world, ledger, &stale).await;
        }
        (self.hinted, self.doubted, self.is_all_hinted) = Default::default();
        self.distrust_misjudged_kinds(goal, &world.discovery.catalog());
        bodies
    }

    async fn look_at(&mut self, world: &World, ledger: &Ledger, stale: &[&ObjectKey]) -> Bodies {
        let mut unsure = Vec::new();
        for &key in stale {
            let Some(route) = self.routes.get(key) else { continue };
            let hint = self.watch(route).filter(|_| !self.doubted.contains(key)).and_then(|watch| watch.sight(key));
            match hint.filter(|hint| confirms(hint, self.observed.live.get(key), ledger.get(key))) {
                Some(sight) => self.saw(key, sight),
                None => unsure.push((key, route.clone())),
            }
        }
        let mut deleted = std::mem::take(&mut self.deleted);
        let mut reads = Reads::new(world.reader(), unsure).after_deleting(&deleted);
        let mut bodies = Bodies::new();
        while let Some(batch) = reads.next().await {
            for (key, read) in batch {
                self.saw(key, sight_of(world, self.watch_of(key), key, &read).await);
                // More are read again rather than held in memory.
                let body = read.ok().flatten().filter(|_| bodies.len() < BATCH);
                bodies.extend(body.map(|body| (key.clone(), body)));
            }
        }
        drop(reads);
        deleted.retain(|key| self.observed.record(key).is_some_and(|live| live.terminating));
        self.deleted = deleted;
        for key in stale {
            let is_absent = self.observed.record(key).is_none() && self.routes.contains_key(key);
            if is_absent && let Some(reason) = world.forbids(key) {
                self.saw(key, Sight::Unknown(reason));
            }
        }
        bodies
    }

    /// Forgets the objects that are neither declared nor in the ledger. Gives those of the others that must be looked
    /// at, and whether any was forgotten.
    fn take_stock<'a>(&mut self, goal: &Goal<'a>, ledger: &'a Ledger) -> (Vec<&'a ObjectKey>, bool) {
        let declared = &goal.declaration.objects;
        let dropped = ledger.entries().keys().filter(|key| !declared.contains_key(key)).map(|key| (key, None));
        let (mut stale, mut known) = (Vec::new(), 0);
        for (key, desired) in declared.iter().map(|(key, desired)| (key, Some(&**desired))).chain(dropped) {
            let sight = self.observed.live.get(key);
            known += usize::from(sight.is_some());
            if desired.is_none() {
                self.observed.comparisons.remove(key);
            }
            stale.extend(sight.is_none_or(|sight| self.is_stale(goal, key, desired, sight)).then_some(key));
        }
        let has_dropped = known < self.observed.live.len();
        if has_dropped {
            let is_needed = |key: &ObjectKey| declared.contains_key(key) || ledger.get(key).is_some();
            self.observed.live.retain(|key, _| is_needed(key));
            self.routes.retain(|key, _| is_needed(key));
            self.observed.comparisons.retain(|key, _| declared.contains_key(key));
        }
        (stale, has_dropped)
    }

    fn is_stale(&self, goal: &Goal, key: &ObjectKey, desired: Option<&Desired>, sight: &Sight) -> bool {
        let suits = |desired: &Desired| self.routes.get(key).is_some_and(|it| it.version == desired.body.version());
        self.is_all_hinted
            || self.hinted.contains(key)
            || self.doubted.contains(key)
            || (desired.is_none() && goal.excludes(&key.group_kind())) != (*sight == Sight::Excluded)
            || (sight.record().is_some() && !desired.is_none_or(suits))
    }

    /// A kind that seems not to be served is looked for afresh.
    async fn catalog_for(&self, world: &World, goal: &Goal<'_>, stale: &[&ObjectKey]) -> Result<Arc<Catalog>, String> {
        let catalog = world.discovery.catalog();
        let is_missed = |key: &ObjectKey| {
            route_in(&catalog, goal, key).is_none() || self.observed.live.get(key) == Some(&Sight::Unserved)
        };
        if !stale.iter().copied().any(is_missed) {
            return Ok(catalog);
        }
        world.discovery.refresh(Instant::now()).await.map_err(|error| error.to_string())
    }

    /// Gives each stale key a route, or else a sight that says why it has none.
    async fn find_routes(
        &mut self,
        world: &World,
        goal: &Goal<'_>,
        stale: &[&ObjectKey],
        catalog: &Result<Arc<Catalog>, String>,
    ) {
        let mut fates: BTreeMap<GroupKind, Sight> = BTreeMap::new();
        for &key in stale {
            let (kind, declared) = (key.group_kind(), goal.declaration.objects.contains_key(key));
            // A destination namespace that exists needs no permission.
            let is_ensured =
                goal.declaration.objects.get(key).is_some_and(|desired| desired.handling.tracking == Tracking::Ensured);
            let sight = match catalog {
                _ if !declared && goal.excludes(&kind) => Sight::Excluded,
                _ if !is_ensured && let Some(reason) = world.forbids(key) => Sight::Unknown(reason),
                Err(error) => Sight::Unknown(error.clone()),
                Ok(catalog) => match route_in(catalog, goal, key) {
                    Some(route) if route.namespaced != key.namespace.is_empty() => {
                        if self.routes.get(key) != Some(route) {
                            self.routes.insert(key.clone(), route.clone());
                        }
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
            self.routes.remove(key);
            self.saw(key, sight);
        }
    }

    /// Holds a watch for each route in use, and for no other.
    async fn follow_routes(&mut self, world: &World) {
        let Some(index) = &world.index else { return };
        let mut used: Vec<&Arc<Resource>> = self.routes.values().collect();
        used.dedup();
        let used = BTreeSet::from_iter(used);
        self.watches.retain(|(route, _)| used.contains(route));
        let new: Vec<_> = used
            .into_iter()
            .filter(|route| self.watch(route).is_none())
            .map(|route| (route.clone(), index.watch(route)))
            .collect();
        join_all(new.iter().map(|(_, watch)| watch.tried())).await;
        self.watches.extend(new);
    }

    /// An object that is declared under a wrongly guessed key would seem, under its right one, to have been dropped.
    fn distrust_misjudged_kinds(&mut self, goal: &Goal, catalog: &Catalog) {
        let kinds: BTreeSet<GroupKind> = misjudged(goal.declaration, catalog).map(ObjectKey::group_kind).collect();
        if kinds.is_empty() {
            return;
        }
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
