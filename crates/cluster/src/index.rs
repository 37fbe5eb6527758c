//! A small record of every object of the kinds that apps manage, kept current by one watch per kind.
//!
//! A watch can lag, so the index is a source of hints. Whatever would cost an object or a ledger entry is read live.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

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

pub struct Index {
    api: Api,
    digester: Digester,
    judge: Judge,
    notify: Arc<dyn Fn(Changed) + Send + Sync>,
    watches: Mutex<HashMap<Arc<Resource>, Weak<KindWatch>>>,
}

/// The watch ends with its last user.
pub struct KindWatch {
    records: Arc<Mutex<Option<Records>>>,
    tried: signal::Receiver<bool>,
    _task: AbortOnDropHandle<()>,
}

/// By namespace and name.
type Records = HashMap<Box<str>, Arc<Record>>;

fn place(namespace: &str, name: &str) -> Box<str> {
    format!("{namespace}/{name}").into()
}

impl Index {
    pub fn new(api: Api, digester: Digester, judge: Judge, notify: impl Fn(Changed) + Send + Sync + 'static) -> Self {
        Self { api, digester, judge, notify: Arc::new(notify), watches: Mutex::default() }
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
}

impl KindWatch {
    /// Waits for the first list to succeed or fail.
    pub async fn tried(&self) {
        tokio::time::timeout(LIST_PATIENCE, self.tried.clone().wait_for(|tried| *tried)).await.ok();
    }

    /// None while the kind is dark.
    pub fn sight(&self, key: &ObjectKey) -> Option<Sight> {
        let record = lock(&self.records).as_ref()?.get(&place(&key.namespace, &key.name)).cloned();
        Some(record.map_or(Sight::Absent, Sight::Present))
    }
}

/// Reduces each object to its record on arrival.
struct Reducer {
    kind: GroupKind,
    digester: Digester,
    notify: Arc<dyn Fn(Changed) + Send + Sync>,
    records: Arc<Mutex<Option<Records>>>,
    listing: Option<Records>,
    has_tried: signal::Sender<bool>,
}

impl Reducer {
    fn on(&mut self, event: Event, ruling: Ruling) {
        match event {
            Event::Listing => self.listing = Some(Records::new()),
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
        let place = place(object.namespace(), object.name());
        let enter = |records: &mut Records| match &record {
            Some(record) => records.insert(place, record.clone()),
            None => records.remove(&place),
        };
        if let Some(listing) = &mut self.listing {
            enter(listing);
            return;
        }
        let before = lock(&self.records).as_mut().and_then(enter);
        if before != record {
            (self.notify)(Changed::Object(&object.key()));
        }
    }
}
