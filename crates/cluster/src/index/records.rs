//! What the index knows of one kind, and which objects' apps must hear of a change.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use wharf_engine::observed::{Record, Sight};

/// A namespace and a name.
pub type Place = Box<str>;

pub fn place(namespace: &str, name: &str) -> Place {
    [namespace, name].join("/").into()
}

/// One state of an object.
pub struct Seen<'a> {
    pub version: &'a str,
    /// None if no app cared about it.
    pub record: Option<Arc<Record>>,
}

/// Whose apps must look again.
#[derive(Debug, PartialEq, Eq)]
pub enum News {
    Of(HashSet<Place>),
    OfAll,
}

/// The objects of one list, as the watch has changed them since.
struct Table {
    /// The hash of every object's `resourceVersion`, by that of its place. Most foreign objects cost no more.
    versions: HashMap<u64, u64>,
    records: HashMap<Place, Arc<Record>>,
    marks: HashMap<Place, Arc<str>>,
    began: Instant,
}

#[derive(Default)]
pub struct Records {
    hasher: std::hash::RandomState,
    /// It is kept while the kind is dark, to tell afterwards what has changed.
    table: Option<Table>,
    listing: Option<Table>,
    is_dark: bool,
    /// Objects that an app knows otherwise than the table does. Should their event never come, a list stands in.
    awaited: HashSet<Place>,
    /// An app has read objects before the first list, and must hear of that.
    is_list_awaited: bool,
}

impl Records {
    pub fn begin_list(&mut self, now: Instant) {
        let (versions, records, marks) = Default::default();
        self.listing = Some(Table { versions, records, marks, began: now });
    }

    pub fn end_list(&mut self) -> News {
        let mut changed = std::mem::take(&mut self.awaited);
        let Some(new) = self.listing.take() else { return News::Of(changed) };
        if let Some(old) = self.table.take() {
            // A new script may rule otherwise on the same version.
            let differs = |place: &&Place| {
                let id = self.hasher.hash_one(place);
                (old.versions.get(&id), old.records.get(*place)) != (new.versions.get(&id), new.records.get(*place))
            };
            changed.extend(old.records.keys().chain(new.records.keys()).filter(differs).cloned());
        }
        (self.table, self.is_dark) = (Some(new), false);
        if std::mem::take(&mut self.is_list_awaited) { News::OfAll } else { News::Of(changed) }
    }

    /// Whether the kind was in sight until now.
    pub fn darken(&mut self) -> bool {
        self.listing = None;
        !std::mem::replace(&mut self.is_dark, true) && self.table.is_some()
    }

    /// Takes in what the watch brought, and says whether that is news. None stands for an object that is gone.
    pub fn set(&mut self, place: &str, seen: Option<Seen>, mark: Option<Arc<str>>) -> bool {
        let (id, is_listing) = (self.hasher.hash_one(place), self.listing.is_some());
        let Some(table) = self.listing.as_mut().or(self.table.as_mut()) else { return false };
        match mark.filter(|_| seen.is_some()) {
            Some(mark) => table.marks.insert(place.into(), mark),
            None => table.marks.remove(place),
        };
        match &seen {
            Some(seen) => table.versions.insert(id, self.hasher.hash_one(seen.version)),
            None => table.versions.remove(&id),
        };
        let is_same = match seen.and_then(|seen| seen.record) {
            Some(record) => table.records.insert(place.into(), record.clone()) == Some(record),
            // An app may have come to care since the object was skimmed.
            None => {
                table.records.remove(place);
                false
            }
        };
        !is_listing && (self.awaited.remove(place) | !is_same)
    }

    /// None while the kind is dark, and for an object that was only skimmed.
    pub fn sight(&mut self, place: &str) -> Option<Sight> {
        let table = self.current()?;
        if let Some(record) = table.records.get(place) {
            return Some(Sight::Present(record.clone()));
        }
        if table.versions.contains_key(&self.hasher.hash_one(place)) {
            return None;
        }
        // The list that is under way may have skimmed it already.
        if self.listing.is_some() {
            self.awaited.insert(place.into());
        }
        Some(Sight::Absent)
    }

    /// Takes in what an app had from the server itself. That is kept only if it is the very version that was skimmed.
    pub fn learn(&mut self, place: &str, seen: Option<Seen>) {
        let Some(table) = &mut self.table else { return self.is_list_awaited = true };
        let version = seen.as_ref().map(|seen| self.hasher.hash_one(seen.version));
        if table.versions.get(&self.hasher.hash_one(place)) != version.as_ref() {
            self.awaited.insert(place.into());
            return;
        }
        // Without a record, a list could not tell that it has gone.
        if seen.as_ref().is_some_and(|seen| seen.record.is_none()) && !table.records.contains_key(place) {
            self.awaited.insert(place.into());
        } else if self.listing.is_none() {
            self.awaited.remove(place);
        }
        if let Some(Seen { version, record: Some(record) }) = seen
            && !version.is_empty()
        {
            table.records.entry(place.into()).or_insert(record);
        }
    }

    /// How many objects there are, and when their list began. None while the kind is dark.
    pub fn count(&self) -> Option<(usize, Instant)> {
        self.current().map(|table| (table.versions.len(), table.began))
    }

    pub fn marks(&self) -> Option<&HashMap<Place, Arc<str>>> {
        self.current().map(|table| &table.marks)
    }

    fn current(&self) -> Option<&Table> {
        self.table.as_ref().filter(|_| !self.is_dark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(uid: &str) -> Arc<Record> {
        let live = serde_json::json!({"metadata": {"uid": uid}}).into();
        Arc::new(Record::of(&live, &crate::throwaway_digester()))
    }

    fn whole(version: &str) -> Option<Seen<'_>> {
        Some(Seen { version, record: Some(record(version)) })
    }

    fn skimmed(version: &str) -> Option<Seen<'_>> {
        Some(Seen { version, record: None })
    }

    fn list<const N: usize>(records: &mut Records, objects: [(&str, Option<Seen>); N]) -> News {
        records.begin_list(Instant::now());
        objects.into_iter().for_each(|(place, seen)| assert!(!records.set(place, seen, None)));
        records.end_list()
    }

    fn of<const N: usize>(places: [&str; N]) -> News {
        News::Of(places.map(Place::from).into())
    }

    #[test]
    fn a_new_list_tells_only_of_what_changed_even_after_a_failure() {
        let mut records = Records::default();
        assert_eq!(list(&mut records, [("same", whole("1")), ("edited", whole("2")), ("gone", whole("3"))]), of([]));
        assert!(records.darken() && !records.darken() && records.sight("same").is_none());
        let again = [("same", whole("1")), ("edited", whole("4")), ("new", whole("5")), ("foreign", skimmed("6"))];
        assert_eq!(list(&mut records, again), of(["edited", "gone", "new"]));
        assert_eq!(records.sight("gone"), Some(Sight::Absent));
    }

    #[test]
    fn an_object_that_came_and_went_unwatched_is_news_to_the_app_that_saw_it() {
        let mut records = Records::default();
        records.learn("early", whole("1"));
        assert_eq!(list(&mut records, []), News::OfAll);
        records.learn("watched", whole("2"));
        assert!(records.set("watched", whole("2"), None) && !records.set("watched", whole("2"), None));
        records.learn("brief", whole("3"));
        assert_eq!(list(&mut records, [("watched", whole("2"))]), of(["brief"]));
    }

    #[test]
    fn a_skimmed_object_is_never_absent_and_takes_only_the_record_of_its_version() {
        let mut records = Records::default();
        list(&mut records, [("a", skimmed("2"))]);
        records.learn("a", whole("1"));
        assert_eq!(records.sight("a"), None);
        records.learn("a", whole("2"));
        assert_eq!(records.sight("a"), Some(Sight::Present(record("2"))));
        assert!(records.set("a", skimmed("3"), None) && records.sight("a").is_none());
    }

    #[test]
    fn a_foreign_object_costs_a_few_bytes_and_keeps_its_mark() {
        let mut records = Records::default();
        list(&mut records, []);
        for count in 0..50_000 {
            records.set(&format!("shop/{count}"), skimmed("1"), (count < 2).then(|| "shop".into()));
        }
        records.set("shop/0", None, Some("shop".into()));
        let table = records.current().unwrap();
        assert!(table.records.is_empty() && table.versions.capacity() * size_of::<(u64, u64)>() < 1 << 20);
        assert_eq!((table.versions.len(), table.marks.len()), (49_999, 1));
    }
}
