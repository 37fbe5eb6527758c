//! Reads, live, what the guards need to know about the objects that would be deleted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use wharf_cluster::{Catalog, Query, Resource};
use wharf_engine::guard::{Content, Facts, Stake, can_be_mounted, list, used_by};
use wharf_engine::ledger::{Ledger, Origin};
use wharf_manifest::{Object, ObjectKey};

use super::family::{Child, Family};
use super::reads::Reads;
use super::{Goal, Survey, Terms, concurrently, sight_of};
use crate::world::World;

impl Survey {
    pub(super) async fn gather_facts(&mut self, world: &World, goal: &Goal<'_>, ledger: &Ledger) {
        let doomed: BTreeSet<&ObjectKey> = self.doomed(goal, ledger).collect();
        if doomed.is_empty() {
            (self.observed.facts, self.facts_for) = Default::default();
            return;
        }
        let basis = Some(Box::new((goal.options.clone(), goal.purpose, goal.confirm_data)));
        if std::mem::replace(&mut self.facts_for, basis) != self.facts_for {
            self.observed.facts.clear();
        }
        self.observed.facts.retain(|key, _| doomed.contains(key));
        let unread = doomed.into_iter().filter(|key| !self.observed.facts.contains_key(key));
        let unread = unread.filter_map(|key| Some((key, self.routes.get(key)?.clone()))).collect();
        let (mut reads, mut inquiry) = (Reads::new(&world.api, unread), Inquiry::new(world, goal.terms(), ledger));
        while let Some(batch) = reads.next().await {
            for (key, read) in batch {
                // A declared object has just been compared, and a change since then will come as an event.
                if !goal.declaration.objects.contains_key(key) {
                    self.saw(key, sight_of(world, self.watch_of(key), key, &read).await);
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

    /// What would be recreated or pruned.
    fn doomed<'a>(&self, goal: &Goal<'a>, ledger: &'a Ledger) -> impl Iterator<Item = &'a ObjectKey> {
        let (declared, observed) = (&goal.declaration.objects, &self.observed);
        let recreated = observed.comparisons.iter().filter(|(key, comparison)| {
            comparison.as_ref().is_ok_and(|comparison| comparison.is_recreate()) && observed.record(key).is_some()
        });
        let dropped = ledger.entries().iter().filter(move |(key, entry)| {
            !declared.contains_key(key) && observed.record(key).is_some_and(|live| entry.is_for(live))
        });
        recreated.filter_map(|(key, _)| Some(declared.get_key_value(key)?.0)).chain(dropped.map(|(key, _)| key))
    }
}

/// The objects of one kind, under the UID of each of their ancestors.
type Descendants = HashMap<String, Vec<Stake>>;
/// The Pods of one namespace, under each ConfigMap and Secret that they use.
type Users = HashMap<ObjectKey, Vec<Arc<Child>>>;

/// One round of reads. Its lists are shared by the objects that it is about.
pub(super) struct Inquiry<'a> {
    world: &'a World,
    terms: Terms<'a>,
    ledger: &'a Ledger,
    family: Family<'a>,
    /// By plural name and namespace.
    descendants: HashMap<(String, String), Descendants>,
    /// By namespace.
    users: HashMap<String, Users>,
    /// The UIDs in the ledger, once a Pod makes them matter.
    ours: Option<HashSet<&'a str>>,
    began: Instant,
}

impl<'a> Inquiry<'a> {
    pub fn new(world: &'a World, terms: Terms<'a>, ledger: &'a Ledger) -> Self {
        let (descendants, users, ours) = Default::default();
        Self { world, terms, ledger, family: Family::new(&world.api), descendants, users, ours, began: Instant::now() }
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
        let mut facts = Facts::of(live, self.terms.disposal_of(live));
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
            facts.data.extend(claims.into_iter().chain(volumes));
        }
        let mut containers = self.owned_by(live, &Resource::core("Namespace", "namespaces")).await?;
        containers.extend(self.owned_by(live, &Resource::definitions()).await?);
        containers.extend((key.is_namespace() || key.is_definition()).then(|| Stake::of(live)));
        for container in containers {
            facts.contents.extend(self.contents(&container.key).await?);
        }
        Ok(facts)
    }

    /// The Pods that use it, and that are the app's or descend from what is.
    async fn users(&mut self, key: &ObjectKey) -> Result<Vec<Stake>, String> {
        if !self.users.contains_key(&key.namespace) {
            let mut users = Users::new();
            let file = |pod: Object| {
                let child = Arc::new(Child::of(&pod));
                used_by(&pod).into_iter().for_each(|used| users.entry(used).or_default().push(child.clone()));
            };
            self.scan(&Resource::core("Pod", "pods"), Query::whole(&key.namespace), file).await?;
            self.users.insert(key.namespace.clone(), users);
        }
        let mut users = Vec::new();
        for pod in self.users.get(&key.namespace).and_then(|users| users.get(key)).cloned().unwrap_or_default() {
            if self.is_ours(&pod.stake.uid) || self.ancestors(&pod).await?.iter().any(|uid| self.is_ours(uid)) {
                users.push(pod.stake.clone());
            }
        }
        Ok(users)
    }

    fn is_ours(&mut self, uid: &str) -> bool {
        let entries = self.ledger.entries();
        self.ours.get_or_insert_with(|| entries.values().filter_map(|entry| entry.uid()).collect()).contains(uid)
    }

    /// The objects of one kind that the garbage collector could delete along with `owner`.
    async fn owned_by(&mut self, owner: &Object, resource: &Resource) -> Result<Vec<Stake>, String> {
        if !resource.namespaced && !owner.namespace().is_empty() {
            return Ok(Vec::new());
        }
        let name = (resource.plural.clone(), owner.namespace().to_owned());
        if !self.descendants.contains_key(&name) {
            let (mut children, mut descendants) = (Vec::new(), Descendants::new());
            let keep = |object: Object| children.extend((!object.owners().is_empty()).then(|| Child::of(&object)));
            self.scan(resource, Query::metadata(owner.namespace()), keep).await?;
            for child in children {
                for uid in self.ancestors(&child).await? {
                    descendants.entry(uid).or_default().push(child.stake.clone());
                }
            }
            self.descendants.insert(name.clone(), descendants);
        }
        Ok(self.descendants.get(&name).and_then(|all| all.get(owner.uid())).cloned().unwrap_or_default())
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
            self.scan(kind, Query::metadata(namespace), |object| contents.push(Content::of(&object))).await?;
            Ok::<_, String>(contents)
        });
        Ok(concurrently(lists.collect()).await.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    async fn ancestors(&mut self, child: &Child) -> Result<BTreeSet<String>, String> {
        let catalog = self.catalog().await?;
        self.family.ancestors(child, &catalog).await
    }

    async fn catalog(&self) -> Result<Arc<Catalog>, String> {
        self.world.discovery.refresh(self.began).await.map_err(|error| error.to_string())
    }

    async fn scan(&self, resource: &Resource, query: Query, each: impl FnMut(Object)) -> Result<(), String> {
        let listed = self.world.api.scan(resource, &query, each).await;
        listed.map(drop).map_err(|error| format!("listing {}: {error}", resource.plural))
    }
}
