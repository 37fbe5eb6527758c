//! A copy of all ledgers, which a replica keeps once it has company.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch as signal;
use tokio::time::timeout;
use wharf_manifest::Object;

use super::{Ledgers, Shelf, WRITER, app_of, resting};
use crate::error::Error;
use crate::lock;
use crate::watch::{Event, watch};

const PATIENCE: Duration = Duration::from_secs(10);

/// By the UID of the app, and the name of the chunk.
type Chunks = HashMap<String, BTreeMap<String, Object>>;

#[derive(Clone)]
pub struct Mirror {
    ledgers: Ledgers,
    chunks: Arc<Mutex<Chunks>>,
    /// Every write up to this `resourceVersion` has been told.
    reached: signal::Sender<Option<u64>>,
}

pub enum News<'a> {
    /// A new list begins.
    Listing,
    /// Somebody else has changed or removed an app's ledger, at that version.
    Changed(&'a str, &'a Shelf, u64),
    /// A write of our own has arrived.
    Echo(&'a str),
    /// What the list did not have is gone.
    Listed,
}

impl Mirror {
    pub fn new(ledgers: &Ledgers) -> Self {
        Self { ledgers: ledgers.clone(), chunks: Arc::default(), reached: signal::Sender::default() }
    }

    /// Runs for as long as the future lives. `term` is our own.
    pub async fn follow(&self, term: &str, mut tell: impl FnMut(News)) {
        let mut listing: Option<(Chunks, u64)> = None;
        let on = |event| match (event, &mut listing) {
            (Event::Listing, _) => {
                listing = Some(Default::default());
                tell(News::Listing);
            }
            (Event::Seen(chunk), Some((listed, newest))) => {
                *newest = version_of(&chunk).max(*newest);
                file(listed, chunk);
            }
            (Event::Listed, _) => {
                let (listed, newest) = listing.take().unwrap_or_default();
                let apps: Vec<String> = listed.keys().cloned().collect();
                *lock(&self.chunks) = listed;
                for (app, shelf) in apps.iter().map(|app| (app, self.read(app))) {
                    tell(News::Changed(app, &shelf, shelf.version()));
                    tell(News::Echo(app));
                }
                tell(News::Listed);
                self.reached.send_replace(Some(newest));
            }
            (Event::Seen(chunk), None) => {
                let (app, version) = (app_of(&chunk).to_owned(), version_of(&chunk));
                let is_ours = chunk.annotation(WRITER) == Some(term);
                file(&mut lock(&self.chunks), chunk);
                if is_ours {
                    tell(News::Echo(&app))
                } else {
                    tell(News::Changed(&app, &self.read(&app), version))
                }
                self.reached.send_replace(Some(version));
            }
            (Event::Gone(chunk), _) => {
                let (app, version) = (app_of(&chunk), version_of(&chunk));
                {
                    let mut chunks = lock(&self.chunks);
                    let mut rest = chunks.remove(app).unwrap_or_default();
                    rest.remove(chunk.name());
                    chunks.extend((!rest.is_empty()).then(|| (app.to_owned(), rest)));
                }
                tell(News::Changed(app, &self.read(app), version));
                self.reached.send_replace(Some(version));
            }
            (Event::Failed(error), _) => tracing::warn!(%error, "cannot watch the other replicas' ledgers"),
        };
        watch(self.ledgers.api.clone(), Ledgers::resource(), self.ledgers.all(), on).await;
    }

    pub fn has(&self, app_uid: &str) -> bool {
        lock(&self.chunks).contains_key(app_uid)
    }

    /// None before the first list.
    pub fn shelf(&self, app_uid: &str) -> Option<Shelf> {
        let is_listed = self.reached.borrow().is_some();
        is_listed.then(|| self.read(app_uid))
    }

    pub fn is_claimed_by(&self, app_uid: &str, term: &str) -> bool {
        let head = lock(&self.chunks).get(app_uid).and_then(|chunks| chunks.get(&format!("{app_uid}-0")).cloned());
        head.is_some_and(|head| head.annotation(WRITER) == Some(term))
    }

    /// Waits until all that any replica had stored before `shelf` has been told.
    pub async fn catch_up_with(&self, shelf: &Shelf) -> Result<(), Error> {
        let mut reached = self.reached.subscribe();
        let is_there = timeout(PATIENCE, reached.wait_for(|reached| *reached >= Some(shelf.version()))).await.is_ok();
        if is_there { Ok(()) } else { Err(Error::Unreachable("its watch of the ledgers lags".to_owned())) }
    }

    fn read(&self, app_uid: &str) -> Shelf {
        let chunks = lock(&self.chunks).get(app_uid).map(|chunks| chunks.values().cloned().collect::<Vec<_>>());
        Shelf::of(&chunks.unwrap_or_default(), &self.ledgers.cluster)
    }
}

fn version_of(chunk: &Object) -> u64 {
    chunk.resource_version().parse().unwrap_or_default()
}

fn file(chunks: &mut Chunks, chunk: Object) {
    chunks.entry(app_of(&chunk).to_owned()).or_default().insert(chunk.name().to_owned(), resting(chunk));
}
