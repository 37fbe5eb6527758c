//! Reads, live, what the guards need to know about the objects that would be deleted.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use wharf_cluster::{Catalog, Query, Resource};
use wharf_engine::guard::{Content, Facts, Stake, can_be_mounted, list, uses};
use wharf_engine::ledger::{Ledger, Origin};
use wharf_manifest::{Object, ObjectKey};

use super::family::Family;
use super::{Goal, Survey, Terms, concurrently, sight_of};
use crate::world::World;

/// So many bodies are in memory at once.
const BATCH: usize = 200;

impl Survey {
    pub(super) async fn gather_facts(&mut self, world: &World, goal: &Goal<'_>, ledger: &Ledger) {
        let basis = Some((goal.options.clone(), goal.purpose, goal.confirm_data));
        if std::mem::replace(&mut self.facts_for, basis) != self.facts_for {
            self.observed.facts.clear();
        }
        let doomed: BTreeSet<ObjectKey> =
            self.observed.live.keys().filter(|key| self.would_delete(key, goal, ledger)).cloned().collect();
        self.observed.facts.retain(|key, _| doomed.contains(key));
        let unread = doomed.iter().filter(|key| !self.observed.facts.contains_key(key));
        let unread: Vec<_> = unread.filter_map(|key| Some((key, self.routes.get(key)?.clone()))).collect();
        let mut inquiry = Inquiry::new(world, goal.terms(), ledger);
        for batch in unread.chunks(BATCH) {
            let reads = batch
                .iter()
                .map(|(key, route)| async move { (*key, world.api.get(route, &key.namespace, &key.name).await) });
            for (key, read) in concurrently(reads.collect()).await {
                // A declared object has just been compared, and a change since then will come as an event.
                if !goal.declaration.objects.contains_key(key) {
                    self.saw(key, sight_of(world, &read).await);
                }
                let facts = match read {
                    Ok(Some(live)) => inquiry.about(&live).await,
                    Ok(None) => Err("it has just gone".to_owned()),
                    Err(error) => Err(error.to_string()),
                };
                self.observed.facts.insert(key.clone(), facts);
            }
        }
    }

    fn would_delete(&self, key: &ObjectKey, goal: &Goal, ledger: &Ledger) -> bool {
        let Some(live) = self.observed.record(key) else { return false };
        if goal.declaration.objects.contains_key(key) {
            return self.observed.comparison(key).is_some_and(|comparison| comparison.is_recreate());
        }
        ledger.get(key).is_some_and(|entry| entry.is_for(live))
    }
}

/// One round of reads. Its lists are shared by the objects that it is about.
pub(super) struct Inquiry<'a> {
    world: &'a World,
    terms: Terms<'a>,
    ledger: &'a Ledger,
    family: Family<'a>,
    lists: HashMap<(String, String), Arc<Vec<Object>>>,
    began: Instant,
}

impl<'a> Inquiry<'a> {
    pub fn new(world: &'a World, terms: Terms<'a>, ledger: &'a Ledger) -> Self {
        Self { world, terms, ledger, family: Family::new(&world.api), lists: HashMap::new(), began: Instant::now() }
    }

    async fn about(&mut self, live: &Object) -> Result<Facts, String> {
        let (key, mut facts) = (live.key(), self.stakes(live).await?);
        if can_be_mounted(&key) && !live.is_terminating() {
            facts.users = self.users(&key).await?;
        }
        Ok(facts)
    }

    /// All the facts but the Pods that use it.
    pub async fn stakes(&mut self, live: &Object) -> Result<Facts, String> {
        let key = live.key();
        let mut facts = Facts::of(live, self.terms.options.disposal_of(live));
        if live.is_terminating() {
            return Ok(facts);
        }
        let was_created = self
            .ledger
            .get(&key)
            .is_some_and(|entry| entry.origin == Origin::Created && entry.uid() == Some(live.uid()));
        if self.terms.confirm_data || !was_created {
            let claims =
                self.owned_by(live, &Resource::core("PersistentVolumeClaim", "persistentvolumeclaims")).await?;
            let volumes = self.owned_by(live, &Resource::core("PersistentVolume", "persistentvolumes")).await?;
            facts.data.extend(claims.iter().chain(&volumes).map(Stake::of));
        }
        let mut containers = self.owned_by(live, &Resource::core("Namespace", "namespaces")).await?;
        containers.extend(self.owned_by(live, &Resource::definitions()).await?);
        containers.extend((key.is_namespace() || key.is_definition()).then(|| live.clone()));
        for container in containers {
            facts.contents.extend(self.contents(&container.key()).await?);
        }
        Ok(facts)
    }

    /// The Pods that use it, and that are the app's or descend from what is.
    async fn users(&mut self, key: &ObjectKey) -> Result<Vec<Stake>, String> {
        let ours: BTreeSet<&str> = self.ledger.entries().values().filter_map(|entry| entry.uid()).collect();
        let mut users = Vec::new();
        for pod in self
            .list(&Resource::core("Pod", "pods"), Query::whole(&key.namespace))
            .await?
            .iter()
            .filter(|pod| uses(pod, key))
        {
            if ours.contains(pod.uid()) || self.ancestors(pod).await?.iter().any(|uid| ours.contains(uid.as_str())) {
                users.push(Stake::of(pod));
            }
        }
        Ok(users)
    }

    /// The objects of one kind that the garbage collector could delete along with `owner`.
    async fn owned_by(&mut self, owner: &Object, resource: &Resource) -> Result<Vec<Object>, String> {
        let mut owned = Vec::new();
        if resource.namespaced || owner.namespace().is_empty() {
            for object in self.list(resource, Query::metadata(owner.namespace())).await?.iter() {
                if !object.owners().is_empty() && self.ancestors(object).await?.contains(owner.uid()) {
                    owned.push(object.clone());
                }
            }
        }
        Ok(owned)
    }

    /// Everything in it, of any kind, whether the settings exclude the kind or not.
    async fn contents(&self, container: &ObjectKey) -> Result<Vec<Content>, String> {
        let catalog = self.catalog().await?;
        let (kinds, namespace): (Vec<&Arc<Resource>>, &str) = if container.is_definition() {
            (vec![catalog.defined_by(&container.name).ok_or(format!("{} is not being served", container.name))?], "")
        } else if catalog.stale_groups().is_empty() {
            let is_stored = |kind: &&Arc<Resource>| {
                kind.namespaced && kind.can("list") && kind.can("delete") && kind.kind.kind != "Event"
            };
            (catalog.all().filter(is_stored).collect(), &container.name)
        } else {
            return Err(format!("the API group {} is not answering", list(catalog.stale_groups())));
        };
        let lists = kinds.into_iter().map(|kind| async move {
            let mut contents = Vec::new();
            let listed = self
                .world
                .api
                .scan(kind, &Query::metadata(namespace), |object| contents.push(Content::of(&object)))
                .await;
            listed.map(|_| contents).map_err(|error| format!("listing {}: {error}", kind.plural))
        });
        Ok(concurrently(lists.collect()).await.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    async fn ancestors(&mut self, object: &Object) -> Result<BTreeSet<String>, String> {
        let catalog = self.catalog().await?;
        self.family.ancestors(object, &catalog).await
    }

    async fn catalog(&self) -> Result<Arc<Catalog>, String> {
        self.world.discovery.refresh(self.began).await.map_err(|error| error.to_string())
    }

    async fn list(&mut self, resource: &Resource, query: Query) -> Result<Arc<Vec<Object>>, String> {
        let name = (resource.plural.clone(), query.namespace.clone());
        if !self.lists.contains_key(&name) {
            let objects = self
                .world
                .api
                .list(resource, &query)
                .await
                .map_err(|error| format!("listing {}: {error}", resource.plural))?;
            self.lists.insert(name.clone(), Arc::new(objects));
        }
        Ok(self.lists.get(&name).cloned().unwrap_or_default())
    }
}
