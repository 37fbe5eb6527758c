//! A small record of every object of the kinds that apps manage, kept current by one watch per kind.
//!
//! A watch can lag, so the index is a source of hints. Whatever would cost an object or a ledger entry is read live.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::sync::watch as signal;
use tokio_util::task::AbortOnDropHandle;
use wharf_engine::digest::Digester;
use wharf_engine::observed::{Record, Sight};
use wharf_manifest::{GroupKind, Object, ObjectKey};

use crate::api::Api;
use crate::judge::{Judge, Ruling};
use crate::judged_watch::judged_watch;
use crate::lock;
use crate::read::Query;
use crate::resource::Resource;
use crate::watch::Event;

/// After this long, reading one's own objects is quicker than waiting for the list of everybody's.
const LIST_PATIENCE: Duration = Duration::from_secs(10);

pub enum Changed<'a> {
    Object(&'a ObjectKey),
    /// Any object of the kind may have.
    Kind(&'a GroupKind),
}

/// Tells the app's mark on an object that might pass for that app's.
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
    notify: Arc<dyn Fn(Changed) + Send + Sync>,
    watches: Mutex<HashMap<Arc<Resource>, Weak<KindWatch>>>,
}

/// The watch ends with its last user.
pub struct KindWatch {
    records: Arc<Mutex<Option<Records>>>,
    tried: signal::Receiver<bool>,
    _task: AbortOnDropHandle<()>,
}

struct Records {
    /// By namespace and name.
    by_place: HashMap<Box<str>, Entry>,
    listed: Instant,
}

struct Entry {
    record: Arc<Record>,
    mark: Option<Arc<str>>,
}

fn place(namespace: &str, name: &str) -> Box<str> {
    format!("{namespace}/{name}").into()
}

impl Index {
    pub fn new(
        api: Api,
        digester: Digester,
        judge: Judge,
        marker: Marker,
        notify: impl Fn(Changed) + Send + Sync + 'static,
    ) -> Self {
        Self { api, digester, judge, marker, notify: Arc::new(notify), watches: Mutex::default() }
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
            listing: None,
            has_tried,
        };
        let records = reducer.records.clone();
        let (api, judge) = (self.api.clone(), self.judge.clone());
        let on = move |event, ruling| reducer.on(event, ruling);
        let task = tokio::spawn(judged_watch(api, (**resource).clone(), Query::default(), judge, on));
        let started = Arc::new(KindWatch { records, tried, _task: AbortOnDropHandle::new(task) });
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.insert(resource.clone(), Arc::downgrade(&started));
        started
    }

    /// Adds what this index watches.
    pub fn count(&self, census: &mut Census) {
        for (_, watch) in self.running() {
            let Some(records) = &*lock(&watch.records) else {
                census.dark += usize::from(*watch.tried.borrow());
                continue;
            };
            census.kinds += 1;
            census.objects += records.by_place.len();
            census.listed = census.listed.into_iter().chain([records.listed]).min();
        }
    }

    /// The objects that carry a mark, each once, though its kind be watched in two versions.
    pub fn marked(&self) -> Vec<(ObjectKey, Arc<str>)> {
        let (mut marked, mut kinds) = (Vec::new(), HashSet::new());
        for (resource, watch) in self.running() {
            let records = lock(&watch.records);
            let Some(records) = records.as_ref().filter(|_| kinds.insert(resource.kind.clone())) else { continue };
            marked.extend(records.by_place.iter().filter_map(|(place, entry)| {
                let (mark, (namespace, name)) = (entry.mark.clone()?, place.split_once('/')?);
                Some((resource.kind.named(namespace, name), mark))
            }));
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

    /// None while the kind is dark.
    pub fn sight(&self, key: &ObjectKey) -> Option<Sight> {
        let record =
            lock(&self.records).as_ref()?.by_place.get(&place(&key.namespace, &key.name)).map(|it| it.record.clone());
        Some(record.map_or(Sight::Absent, Sight::Present))
    }
}

/// Reduces each object to its record on arrival.
struct Reducer {
    kind: GroupKind,
    digester: Digester,
    marker: Marker,
    notify: Arc<dyn Fn(Changed) + Send + Sync>,
    records: Arc<Mutex<Option<Records>>>,
    listing: Option<Records>,
    has_tried: signal::Sender<bool>,
}

impl Reducer {
    fn on(&mut self, event: Event, ruling: Ruling) {
        match event {
            Event::Listing => self.listing = Some(Records { by_place: HashMap::new(), listed: Instant::now() }),
            Event::Seen(object) => self.set(&object, Some(Arc::new(ruling.record(&object, &self.digester)))),
            Event::Gone(object) => self.set(&object, None),
            Event::Listed => {
                *lock(&self.records) = self.listing.take();
                self.has_tried.send_replace(true);
                (self.notify)(Changed::Kind(&self.kind));
            }
            Event::Failed(error) => {
                self.listing = None;
                if lock(&self.records).take().is_some() | !self.has_tried.send_replace(true) {
                    tracing::warn!(kind = %self.kind, %error, "cannot watch this kind, so drift in it is found only by polling");
                }
            }
        }
    }

    fn set(&mut self, object: &Object, record: Option<Arc<Record>>) {
        let (place, mark) = (place(object.namespace(), object.name()), (self.marker)(object));
        let enter = |records: &mut Records| match &record {
            Some(record) => records.by_place.insert(place, Entry { record: record.clone(), mark }),
            None => records.by_place.remove(&place),
        };
        if let Some(listing) = &mut self.listing {
            enter(listing);
            return;
        }
        let before = lock(&self.records).as_mut().and_then(enter).map(|entry| entry.record);
        if before != record {
            (self.notify)(Changed::Object(&object.key()));
        }
    }
}
