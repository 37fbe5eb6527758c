//! Lists a cluster once, to tell what deletes would take along.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use wharf_argo::clusters::Cluster;
use wharf_cluster::{Api, Catalog, Detail, Query, Resource, lock};
use wharf_controller::Destination;
use wharf_engine::fallout::{Census, Deletion, Fallout, is_listed_whole};
use wharf_engine::guard::Hold;
use wharf_engine::plan::{Action, Item, Plan};
use wharf_manifest::{GroupKind, Object, ObjectKey};

use super::model::Unlisted;

const LISTS_AT_ONCE: usize = 8;

pub struct Deletions {
    certain: Vec<Deletion>,
    /// They go ahead once a guard lets go.
    held: Vec<Deletion>,
}

impl Deletions {
    pub fn is_empty(&self) -> bool {
        self.certain.is_empty() && self.held.is_empty()
    }
}

pub fn deletions(plan: &Plan) -> Deletions {
    let select = |test: fn(&Item) -> bool| {
        let deletion = |item: &Item| {
            let uid = item.live.as_ref()?.uid.clone();
            Some(Deletion { key: item.key.clone(), uid, propagation: item.disposal.propagation })
        };
        plan.items.iter().filter(|item| test(item)).filter_map(deletion).collect()
    };
    Deletions {
        certain: select(|item| matches!(item.action, Action::Delete)),
        held: select(|item| {
            !item.holds().is_empty() && !item.is_rival() && !item.holds().iter().any(Hold::is_for_keeps)
        }),
    }
}

pub struct Listing {
    cluster: Arc<Cluster>,
    api: Api,
    catalog: Arc<Catalog>,
    census: Mutex<Census>,
    /// Why, by kind.
    failures: Mutex<BTreeMap<String, String>>,
    /// The kinds and namespaces that were asked for whole. Held while reading, so that no app sees half of an answer.
    read: tokio::sync::Mutex<BTreeSet<(GroupKind, String)>>,
}

impl Listing {
    pub async fn take(Destination { cluster, api, catalog, .. }: &Destination) -> Self {
        let mut census = Census::default();
        for resource in catalog.all() {
            census.add_definition(format!("{}.{}", resource.plural, resource.kind.group), resource.kind.clone());
        }
        let silent = |group: &String| (format!("*.{group}"), "the API group is not answering".to_owned());
        let mut failures: BTreeMap<_, _> = catalog.stale_groups().iter().map(silent).collect();
        if cluster.scopes(false).is_empty() {
            failures.insert("cluster-scoped kinds".to_owned(), "the cluster's Secret rules them out".to_owned());
        }
        let listing = Self {
            cluster: cluster.clone(),
            api: api.clone(),
            catalog: catalog.clone(),
            census: Mutex::new(census),
            failures: Mutex::new(failures),
            read: Default::default(),
        };
        let stored = catalog.all().filter(|kind| kind.can("list") && kind.can("delete") && kind.kind.kind != "Event");
        let query = |kind: &GroupKind| if is_listed_whole(kind) { Query::whole("") } else { Query::metadata("") };
        let lists: Vec<_> = stored.map(|resource| (&**resource, query(&resource.kind))).collect();
        listing.list(lists).await;
        listing
    }

    /// What a held delete would take along is not charged to the others.
    pub async fn forecast(&self, deletions: &Deletions) -> BTreeMap<ObjectKey, Fallout> {
        let all = [&deletions.certain[..], &deletions.held].concat();
        let mut read = self.read.lock().await;
        loop {
            let unread = lock(&self.census).unread(&all);
            let new = unread.into_iter().filter(|place| read.insert(place.clone()));
            let lists = new.filter_map(|(kind, place)| Some((&**self.catalog.preferred(&kind)?, Query::whole(&place))));
            let lists: Vec<_> = lists.collect();
            if lists.is_empty() {
                break;
            }
            self.list(lists).await;
        }
        let census = lock(&self.census);
        census.fallout(&all).into_iter().chain(census.fallout(&deletions.certain)).collect()
    }

    pub fn unlisted(&self) -> Vec<Unlisted> {
        let failures = lock(&self.failures);
        let place = if self.cluster.is_own() { String::new() } else { format!(" (in {})", self.cluster) };
        failures.iter().map(|(kind, error)| Unlisted { kind: kind.clone(), error: format!("{error}{place}") }).collect()
    }

    async fn list(&self, lists: Vec<(&Resource, Query)>) {
        let scan = async |(resource, query): (&Resource, Query)| {
            let add = |object: Object| match query.detail {
                Detail::Whole => lock(&self.census).add_whole(&object),
                Detail::Metadata => lock(&self.census).add_metadata(&object),
            };
            if let Err(error) = self.api.scan(resource, &query, add).await {
                lock(&self.failures).insert(resource.kind.to_string(), error.to_string());
            }
        };
        let mut scans = Vec::new();
        for (resource, query) in lists {
            let scopes = match query.namespace.as_str() {
                "" => self.cluster.scopes(resource.namespaced),
                namespace => vec![namespace],
            };
            for scope in scopes {
                scans.push(scan((resource, Query { namespace: scope.to_owned(), ..query.clone() })));
            }
        }
        futures::stream::iter(scans).buffer_unordered(LISTS_AT_ONCE).count().await;
    }
}
