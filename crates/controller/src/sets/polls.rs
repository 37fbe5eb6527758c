//! What one set's generators were told, and when to ask again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use wharf_appset::{Feed, Forge, Git};
use wharf_cluster::lock;

use super::asking::Asker;
use super::forges::Heard;
use crate::app::next_tick;
use crate::survey::concurrently;

pub struct Polls {
    /// Every answer must be at least this recent.
    as_of: Instant,
    /// And those about a feed, as recent as this.
    pushes: BTreeMap<Feed, Instant>,
    /// The questions of a round are asked at once.
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    pins: BTreeMap<Feed, Pin>,
    forges: BTreeMap<Forge, Heard>,
    /// In the last generation.
    asked: BTreeSet<Forge>,
    is_troubled: bool,
}

/// A revision of a repository.
struct Pin {
    /// None if it could not be resolved.
    commit: Option<String>,
    /// Those of the generators that follow it.
    intervals: BTreeSet<Option<Duration>>,
    as_of: Instant,
    due: Option<Instant>,
}

impl Polls {
    pub fn new(as_of: Instant) -> Self {
        Self { as_of, pushes: BTreeMap::new(), notes: Mutex::default() }
    }

    pub fn as_of(&self) -> Instant {
        self.as_of
    }

    pub fn as_of_feed(&self, feed: &Feed) -> Instant {
        self.pushes.get(feed).map_or(self.as_of, |pushed| self.as_of.max(*pushed))
    }

    pub fn as_of_forge(&self, forge: &Forge) -> Instant {
        forge.feed().map_or(self.as_of, |feed| self.as_of_feed(&feed))
    }

    pub fn freshen(&mut self, as_of: Instant) {
        self.as_of = self.as_of.max(as_of);
        self.pushes.retain(|_, pushed| *pushed > self.as_of);
    }

    /// Leaves the answers of the hosts' APIs as they are.
    pub fn freshen_git(&mut self, as_of: Instant) {
        let feeds: Vec<Feed> = lock(&self.notes).pins.keys().cloned().collect();
        feeds.into_iter().for_each(|feed| self.push(feed, as_of));
    }

    pub fn push(&mut self, feed: Feed, at: Instant) {
        let known = self.pushes.entry(feed).or_insert(at);
        *known = at.max(*known);
    }

    pub fn begin(&mut self) {
        let mut notes = lock(&self.notes);
        (notes.pins, notes.asked, notes.is_troubled) = Default::default();
    }

    pub fn forget_unasked(&mut self) {
        let feeds = self.feeds();
        self.pushes.retain(|feed, _| feeds.contains(feed));
        let Notes { forges, asked, .. } = &mut *lock(&self.notes);
        forges.retain(|forge, _| asked.contains(forge));
    }

    pub fn pin(&self, git: &Git, commit: Option<&String>) {
        let (mut notes, commit, as_of) = (lock(&self.notes), commit.cloned(), self.as_of_feed(&git.feed()));
        // Of two commits the first stays, so that the next poll sees a difference.
        let pin = notes.pins.entry(git.feed()).or_insert(Pin { commit, intervals: BTreeSet::new(), as_of, due: None });
        pin.intervals.insert(git.interval);
    }

    pub fn heard(&self, forge: &Forge) -> Option<Heard> {
        let mut notes = lock(&self.notes);
        notes.asked.insert(forge.clone());
        notes.forges.get(forge).cloned()
    }

    pub fn hear(&self, forge: &Forge, heard: Heard) {
        lock(&self.notes).forges.insert(forge.clone(), heard);
    }

    /// Something failed that may pass by itself, and that no timer here covers.
    pub fn note_trouble(&self) {
        lock(&self.notes).is_troubled = true;
    }

    pub fn is_troubled(&self) -> bool {
        lock(&self.notes).is_troubled
    }

    pub fn feeds(&self) -> BTreeSet<Feed> {
        let notes = lock(&self.notes);
        notes.pins.keys().cloned().chain(notes.asked.iter().filter_map(Forge::feed)).collect()
    }

    /// A repository is polled at the instants at which its apps poll it, so that one listing serves all.
    pub fn schedule(&mut self, default: Duration, epoch: Instant) {
        for (feed, pin) in lock(&self.notes).pins.iter_mut().filter(|(_, pin)| pin.due.is_none()) {
            let Feed::Git { url, .. } = feed else { continue };
            let tick = |interval: &Option<_>| next_tick(url, interval.unwrap_or(default), epoch, Instant::now());
            pin.due = pin.intervals.iter().filter_map(tick).min();
        }
    }

    fn forge_due(&self) -> Option<Instant> {
        let notes = lock(&self.notes);
        notes.asked.iter().filter_map(|forge| notes.forges.get(forge)?.due(self.as_of_forge(forge))).min()
    }

    pub fn due(&self) -> Option<Instant> {
        let forge = self.forge_due();
        lock(&self.notes).pins.values().filter_map(|pin| pin.due).chain(forge).min()
    }

    /// Whether the generators could now give something else. Most polls find that they could not.
    pub async fn have_news(&mut self, asker: &Asker<'_>) -> bool {
        let (now, mut checks) = (Instant::now(), Vec::new());
        for (feed, pin) in &mut lock(&self.notes).pins {
            let (polled, pushed) = (pin.due.take_if(|due| *due <= now), self.pushes.get(feed).copied());
            if let Some(as_of) = polled.max(pushed).filter(|as_of| *as_of > pin.as_of) {
                pin.as_of = as_of;
                checks.push((feed.clone(), pin.commit.clone(), as_of));
            }
        }
        checks.iter().for_each(|(feed, _, as_of)| self.push(feed.clone(), *as_of));
        let checks = checks.into_iter().map(|(feed, known, as_of)| async move {
            let Feed::Git { url, revision } = feed else { return false };
            known.is_none() || asker.commit(&url, &revision, as_of).await.ok() != known
        });
        concurrently(checks.collect()).await.contains(&true) || self.forge_due().is_some_and(|due| due <= now)
    }
}
