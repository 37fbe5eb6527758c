//! Reads many objects live, a batch at a time: by listing where they make up much of their namespace, else one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wharf_cluster::{Api, Error, Resource};
use wharf_manifest::{Object, ObjectKey};

use super::{BATCH, concurrently};

/// A page costs the server about as much as so many single reads.
const READS_PER_PAGE: usize = 25;
/// Fewer objects of one kind and namespace are read one by one.
const FEWEST_LISTED: usize = 2 * READS_PER_PAGE;

pub type Read = Result<Option<Object>, Error>;

pub struct Reads<'a> {
    api: &'a Api,
    /// Those whose delete the server has accepted.
    deleted: Option<&'a BTreeSet<ObjectKey>>,
    lists: Vec<List<'a>>,
    singles: Vec<(&'a ObjectKey, Arc<Resource>)>,
}

struct List<'a> {
    route: Arc<Resource>,
    namespace: &'a str,
    unread: BTreeSet<&'a ObjectKey>,
    from: String,
    /// After so many more, reading the rest one by one is the cheaper way.
    pages_left: usize,
}

impl<'a> Reads<'a> {
    pub fn new(api: &'a Api, objects: Vec<(&'a ObjectKey, Arc<Resource>)>) -> Self {
        let mut groups: BTreeMap<(Arc<Resource>, &str), BTreeSet<&ObjectKey>> = BTreeMap::new();
        for (key, route) in objects {
            groups.entry((route, &key.namespace)).or_default().insert(key);
        }
        let mut reads = Self { api, deleted: None, lists: Vec::new(), singles: Vec::new() };
        for ((route, namespace), unread) in groups {
            let pages_left = unread.len() / READS_PER_PAGE;
            let list = List { route, namespace, unread, from: String::new(), pages_left };
            if list.unread.len() < FEWEST_LISTED { reads.give_up(list) } else { reads.lists.push(list) }
        }
        reads
    }

    pub fn after_deleting(self, deleted: &'a BTreeSet<ObjectKey>) -> Self {
        Self { deleted: Some(deleted), ..self }
    }

    /// Each object comes once. No more than [`BATCH`] bodies come at once.
    pub async fn next(&mut self) -> Option<Vec<(&'a ObjectKey, Read)>> {
        if let Some(list) = self.lists.pop() {
            return Some(self.turn_page(list).await);
        }
        let (api, batch) = (self.api, self.singles.split_off(self.singles.len().saturating_sub(BATCH)));
        let reads = batch
            .into_iter()
            .map(|(key, route)| async move { (key, api.get(&route, &key.namespace, &key.name).await) });
        Some(concurrently(reads.collect()).await).filter(|reads| !reads.is_empty())
    }

    async fn turn_page(&mut self, mut list: List<'a>) -> Vec<(&'a ObjectKey, Read)> {
        let wanted = |key: &ObjectKey| list.unread.contains(key);
        let Ok(page) = self.api.page(&list.route, list.namespace, (&list.from, BATCH), &wanted).await else {
            self.give_up(list);
            return Vec::new();
        };
        let found = page.objects.into_iter().filter_map(|live| Some((list.unread.take(&live.key())?, Ok(Some(live)))));
        let mut reads: Vec<_> = found.collect();
        (list.from, list.pages_left) = (page.next, list.pages_left - 1);
        if list.from.is_empty() {
            // An aggregated API may leave objects out of a list, so that proves gone only what we have deleted.
            let is_deleted = |key: &&ObjectKey| self.deleted.is_some_and(|deleted| deleted.contains(*key));
            reads.extend(list.unread.extract_if(.., is_deleted).map(|key| (key, Ok(None))));
        }
        if list.from.is_empty() || list.pages_left == 0 || list.unread.is_empty() {
            self.give_up(list);
        } else {
            self.lists.push(list);
        }
        reads
    }

    /// What is left of it is read one by one.
    fn give_up(&mut self, list: List<'a>) {
        self.singles.extend(list.unread.into_iter().map(|key| (key, list.route.clone())));
    }
}
