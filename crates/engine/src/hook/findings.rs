//! What has been read about hooks' objects, and what came of the moves so far. Losing it costs a few reads.

use std::collections::BTreeMap;

use wharf_manifest::{Object, ObjectKey};

use super::{FINALIZER, STAMP};
use crate::guard::{Facts, Propagation};
use crate::health::{Health, Status};
use crate::observed::{Record, Sight};
use crate::request::Refusal;

/// A new definition, role or service account takes a moment to take effect. The pauses add up to about 13 seconds.
const MOST_TRIES: u32 = 10;

#[derive(Clone, Debug)]
pub struct Found {
    pub sight: Sight,
    /// Whether it has the hook finalizer.
    pub pinned: bool,
    pub stamp: String,
    /// Another app that owns or declares an object of this name.
    pub owner: Option<String>,
}

impl Found {
    pub fn without_object(sight: Sight) -> Self {
        Self { sight, pinned: false, stamp: String::new(), owner: None }
    }

    pub fn of(live: &Object, sight: Sight) -> Self {
        let stamp = live.annotation(STAMP).unwrap_or_default().to_owned();
        Self { sight, pinned: live.finalizers().any(|name| name == FINALIZER), stamp, owner: None }
    }

    /// Whether a sync may have to wait for it to change.
    pub fn is_awaited(&self) -> bool {
        let runs = |health: &Health| !matches!(health.status, Status::Healthy | Status::Degraded);
        self.record().is_some_and(|live| live.terminating || live.health.as_ref().is_some_and(runs))
    }

    pub(super) fn record(&self) -> Option<&Record> {
        self.sight.record().map(AsRef::as_ref)
    }
}

/// Why the server did not take a hook.
#[derive(Clone, Debug)]
pub enum Setback {
    Refused(Refusal),
    Unserved(String),
}

impl Setback {
    /// Whether other writes, or time, may cure it.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Refused(refusal) => refusal.is_circumstantial() || refusal.is_stale(),
            Self::Unserved(_) => true,
        }
    }

    pub(super) fn message(&self) -> String {
        match self {
            Self::Refused(refusal) => refusal.to_string(),
            Self::Unserved(kind) => {
                format!("the cluster does not serve {kind}: install its definition, or correct the apiVersion")
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Findings {
    pub(super) live: BTreeMap<ObjectKey, Found>,
    pub(super) facts: BTreeMap<ObjectKey, Result<Facts, String>>,
    pub(super) dry_runs: BTreeMap<ObjectKey, Option<Setback>>,
    /// Why nothing more is tried with these objects.
    pub(super) stuck: BTreeMap<ObjectKey, String>,
    /// Since the object was last started.
    pub(super) tries: BTreeMap<ObjectKey, u32>,
}

impl Findings {
    /// To be called after a wait, since what was read may no longer hold.
    pub fn age(&mut self) {
        self.live.clear();
        self.facts.clear();
    }

    pub fn saw(&mut self, key: &ObjectKey, found: Found) {
        self.facts.remove(key);
        self.live.insert(key.clone(), found);
    }

    pub fn is_absent(&self, key: &ObjectKey) -> bool {
        self.live.get(key).is_some_and(|found| found.sight == Sight::Absent)
    }

    pub fn inspected(&mut self, key: &ObjectKey, facts: Result<Facts, String>) {
        self.facts.insert(key.clone(), facts);
    }

    /// That the name is taken is no fault: whatever has it is dealt with when the hook's turn comes.
    pub fn dry_ran(&mut self, key: &ObjectKey, setback: Option<Setback>) {
        let is_taken = |setback: &Setback| matches!(setback, Setback::Refused(refusal) if refusal.code == 409);
        self.dry_runs.insert(key.clone(), setback.filter(|setback| !is_taken(setback)));
    }

    pub fn started(&mut self, key: &ObjectKey, answer: Result<Found, Setback>) {
        match answer {
            Ok(found) if !found.stamp.is_empty() => {
                self.tries.remove(key);
                self.saw(key, found);
            }
            Ok(_) => self.changed(key, Err(format!("an admission webhook removes its annotation {STAMP}"))),
            Err(setback) if setback.may_pass() => self.count(key, setback.message()),
            Err(setback) => self.changed(key, Err(setback.message())),
        }
    }

    /// After a delete, or the removal of the finalizer.
    pub fn changed(&mut self, key: &ObjectKey, outcome: Result<(), String>) {
        self.stuck.extend(outcome.err().map(|error| (key.clone(), error)));
        self.count(key, "something else keeps changing it".to_owned());
    }

    pub fn propagation(&self, key: &ObjectKey) -> Propagation {
        self.facts.get(key).and_then(|facts| Some(facts.as_ref().ok()?.disposal.propagation)).unwrap_or_default()
    }

    fn count(&mut self, key: &ObjectKey, reason: String) {
        self.live.remove(key);
        self.facts.remove(key);
        let tries = self.tries.entry(key.clone()).or_default();
        *tries += 1;
        if *tries >= MOST_TRIES {
            self.stuck.entry(key.clone()).or_insert(reason);
        }
    }
}
