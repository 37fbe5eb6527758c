//! Creates that got no answer. Until they can no longer land, an absence of their object proves nothing.

use std::collections::BTreeMap;
use std::time::Instant;

use wharf_engine::hook::{Findings, Found};
use wharf_engine::observed::Sight;
use wharf_engine::request::{LANDING_TIME, NO_ANSWER};
use wharf_manifest::ObjectKey;

/// By the hook's object: when its create was last known to be under way.
#[derive(Default)]
pub struct InFlight(BTreeMap<ObjectKey, Instant>);

impl InFlight {
    pub fn add(&mut self, key: ObjectKey) {
        self.0.insert(key, Instant::now());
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
