//! A small record of each object that an app cares about, and a trace of the others, kept current by one watch per kind.
//!
//! A watch can lag, so the index is a source of hints. Whatever would cost an object or a ledger entry is read live.

mod records;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::sync::watch as signal;
use tokio_util::task::AbortOnDropHandle;
use wharf_engine::digest::Digester;
use wharf_engine::observed::{Record, Sight};
use wharf_manifest::{GroupKind, Object, ObjectKey};

use self::records::{News, Records, Seen, place};
use crate::api::Api;
use crate::judge::{Judge, Ruling};
use crate::judged_watch::judge_wanted;
use crate::lock;
use crate::read::Query;
use crate::resource::Resource;
use crate::skim::Wanted;
use crate::watch::Event;

/// After this long, reading one's own objects is quicker than waiting for the list of everybody's.
const LIST_PATIENCE: Duration = Duration::from_secs(10);

pub enum Changed<'a> {
    Object(&'a ObjectKey),
    /// Any object of the kind may have.
    Kind(&'a GroupKind),
}

/// Tells the app's mark on an object that might pass for that app's. It may be given only names, labels,
/// annotations and owners.
pub type Marker = Arc<dyn Fn(&Object) -> Option<Arc<str>> + Send + Sync>;

/// How much is watched.
#[derive(Default)]
pub struct Census {
    pub kinds: usize,
    pub objects: usize,
    /// Kinds that have been tried, and cannot be listed.
    pub dark: usize,
    /// When the oldest list began.
    pub listed: Option<Instant>,
}

pub struct Index {
    api: Api,
    digester: Digester,
    judge: Judge,
    marker: Marker,
    wanted: Wanted,
    notify: Arc<dyn Fn(Changed) + Send + Sync>,
    watches: Mutex<HashMap<Arc<Resource>, Weak<KindWatch>>>,
}

/// The watch ends with its last user.
pub struct KindWatch {
    records: Arc<Mutex<Records>>,
    tried: signal::Receiver<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Index {
    pub fn new(
        api: Api,
        digester: Digester,
        judge: Judge,
        marker: Marker,
        wanted: Wanted,
        notify: impl Fn(Changed) + Send + Sync + 'static,
    ) -> Self {
        Self { api, digester, judge, marker, wanted, notify: Arc::new(notify), watches: Mutex::default() }
    }

    pub fn watch(&self, resource: &Arc<Resource>) -> Arc<KindWatch> {
        let mut watches = lock(&self.watches);
        if let Some(running) = watches.get(resource).and_then(Weak::upgrade) {
            return running;
        }
        let (has_tried, tried) = signal::channel(false);
        let mut reducer = Reducer {
            kind: resource.kind.clone(),
            digester: self.digester.clone(),
            marker: self.marker.clone(),
            notify: self.notify.clone(),
            records: Arc::default(),
            has_tried,
        };
        let records = reducer.records.clone();
        let (api, judge) = (self.api.clone(), self.judge.clone());
        let on = move |event, ruling| reducer.on(event, ruling);
        let task = tokio::spawn(judge_wanted(
            api,
            (**resource).clone(),
            Query::default(),
            judge,
            Some(self.wanted.clone()),
            on,
        ));
        let started = Arc::new(KindWatch { records, tried, _task: AbortOnDropHandle::new(task) });
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.insert(resource.clone(), Arc::downgrade(&started));
        started
    }

    /// Adds what this index watches.
    pub fn count(&self, census: &mut Census) {
        for (_, watch) in self.running() {
            let Some((objects, listed)) = lock(&watch.records).count() else {
                census.dark += usize::from(*watch.tried.borrow());
                continue;
            };
            census.kinds += 1;
            census.objects += objects;
            census.listed = census.listed.into_iter().chain([listed]).min();
        }
    }

    /// The objects that carry a mark, each once, though its kind be watched in two versions.
    pub fn marked(&self) -> Vec<(ObjectKey, Arc<str>)> {
        let (mut marked, mut kinds) = (Vec::new(), HashSet::new());
        for (resource, watch) in self.running() {
            let records = lock(&watch.records);
            let Some(marks) = records.marks().filter(|_| kinds.insert(resource.kind.clone())) else { continue };
            marked.extend(marks.iter().map(|(place, mark)| (key_of(&resource.kind, place), mark.clone())));
        }
        marked
    }

    fn running(&self) -> Vec<(Arc<Resource>, Arc<KindWatch>)> {
        lock(&self.watches).iter().filter_map(|(resource, watch)| Some((resource.clone(), watch.upgrade()?))).collect()
    }
}

impl KindWatch {
    /// Waits for the first list to succeed or fail.
    pub async fn tried(&self) {
        tokio::time::timeout(LIST_PATIENCE, self.tried.clone().wait_for(|tried| *tried)).await.ok();
    }

    /// None while the kind is dark, and for an object that no app cared about when it last changed.
    pub fn sight(&self, key: &ObjectKey) -> Option<Sight> {
        lock(&self.records).sight(&place(&key.namespace, &key.name))
    }

    /// To be told of what a live read did not find.
    pub fn learn_absence(&self, key: &ObjectKey) {
        lock(&self.records).learn(&place(&key.namespace, &key.name), None);
    }

    /// To be told of what a live read or a write found, so that its next change is news even if no event brings it.
    pub fn learn(&self, live: &Object, record: Option<Arc<Record>>) {
        let seen = Seen { version: live.resource_version(), record };
        lock(&self.records).learn(&place(live.namespace(), live.name()), Some(seen));
    }
}

fn key_of(kind: &GroupKind, place: &str) -> ObjectKey {
    let (namespace, name) = place.split_once('/').unwrap_or_default();
    kind.named(namespace, name)
}

/// Reduces each object on arrival.
struct Reducer {
    kind: GroupKind,
    digester: Digester,
    marker: Marker,
    notify: Arc<dyn Fn(Changed) + Send + Sync>,
    records: Arc<Mutex<Records>>,
    has_tried: signal::Sender<bool>,
}

impl Reducer {
    fn on(&mut self, event: Event, ruling: Option<Ruling>) {
        match event {
            Event::Listing => lock(&self.records).begin_list(Instant::now()),
            Event::Seen(object) => {
                let record = ruling.map(|ruling| Arc::new(ruling.record(&object, &self.digester)));
                self.set(&object, Some(Seen { version: object.resource_version(), record }));
            }
            Event::Gone(object) => self.set(&object, None),
            Event::Listed => {
                let news = lock(&self.records).end_list();
                self.has_tried.send_replace(true);
                match news {
                    News::Of(places) => {
                        places.iter().for_each(|place| (self.notify)(Changed::Object(&key_of(&self.kind, place))))
                    }
                    News::OfAll => (self.notify)(Changed::Kind(&self.kind)),
                }
            }
            Event::Failed(error) => {
                if lock(&self.records).darken() | !self.has_tried.send_replace(true) {
                    tracing::warn!(kind = %self.kind, %error, "cannot watch this kind, so drift in it is found only by polling");
                }
            }
        }
    }

    fn set(&self, object: &Object, seen: Option<Seen>) {
        let (place, mark) = (place(object.namespace(), object.name()), (self.marker)(object));
        let is_news = lock(&self.records).set(&place, seen, mark);
        if is_news {
            (self.notify)(Changed::Object(&object.key()));
        }
    }
}
