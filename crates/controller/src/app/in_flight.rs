//! Writes that got no answer. Until they can no longer land, an absence of their object proves nothing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use wharf_engine::hook::{Findings, Found};
use wharf_engine::observed::Sight;
use wharf_engine::request::{LANDING_TIME, NO_ANSWER};
use wharf_manifest::ObjectKey;

/// By object: when its write was last known to be under way.
#[derive(Default)]
pub struct InFlight(BTreeMap<ObjectKey, Instant>);

impl InFlight {
    pub fn add(&mut self, key: ObjectKey) {
        self.0.insert(key, Instant::now());
    }

    /// How long until no write of these objects can land. One that landed after a delete would leave an orphan.
    pub fn remaining(&mut self, keys: &[ObjectKey]) -> Option<Duration> {
        self.0.retain(|_, since| since.elapsed() < LANDING_TIME);
        keys.iter().filter_map(|key| LANDING_TIME.checked_sub(self.0.get(key)?.elapsed())).max()
    }

    /// How long until no write at all can land.
    pub fn longest(&self) -> Option<Duration> {
        self.0.values().filter_map(|since| LANDING_TIME.checked_sub(since.elapsed())).max()
    }

    /// A second create could run, end and be deleted before the first lands, and the hook would run twice.
    pub fn doubt_absences(&mut self, findings: &mut Findings) {
        self.0.retain(|_, since| since.elapsed() < LANDING_TIME);
        for key in self.0.keys() {
            if findings.is_absent(key) {
                let reason = format!("{NO_ANSWER} its create, which may still land");
                findings.saw(key, Found::without_object(Sight::Unknown(reason)));
            }
        }
    }
}
