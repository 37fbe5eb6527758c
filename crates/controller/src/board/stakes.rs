//! The objects in which one app has an interest.

use std::collections::BTreeSet;
use std::sync::Arc;

use wharf_engine::ledger::{Claim, Entry, Ledger, State};
use wharf_manifest::ObjectKey;

pub type Keys = Arc<BTreeSet<ObjectKey>>;

/// Each part is replaced only by one that differs, so that a change is seen without comparing keys.
#[derive(Clone, Default)]
pub struct Stakes {
    /// Where the objects are.
    pub cluster: Arc<str>,
    /// As stored.
    pub ledger: Option<Arc<Ledger>>,
    /// None until it has rendered. Its ledger speaks for it till then.
    pub declared: Option<Keys>,
    /// Another replica runs it, whose render may be newer than ours. So its ledger speaks for it as well.
    pub is_second_hand: bool,
    /// Objects that it compares without declaring them.
    pub watched: Keys,
    /// Entries that are being written.
    pub reserved: Keys,
    /// What its status lists, while another controller runs it or it has no ledger yet.
    pub listed: Keys,
}

/// All that other apps can see of one app's interest in one object.
#[derive(Default, PartialEq)]
pub struct Stance {
    pub entry: Option<(Claim, State)>,
    pub holds: bool,
    pub declares: bool,
}

/// `keys` come in their order.
pub fn replace<'a>(known: &mut Keys, keys: impl Iterator<Item = &'a ObjectKey> + Clone) {
    if !known.iter().eq(keys.clone()) {
        *known = Arc::new(keys.cloned().collect());
    }
}

impl Stakes {
    pub fn is(&self, other: &Self) -> bool {
        let parts = |stakes: &Self| {
            let sets = [&stakes.watched, &stakes.reserved, &stakes.listed].map(Arc::as_ptr);
            (stakes.ledger.as_ref().map(Arc::as_ptr), stakes.declared.as_ref().map(Arc::as_ptr), sets)
        };
        parts(self) == parts(other) && (&self.cluster, self.is_second_hand) == (&other.cluster, other.is_second_hand)
    }

    pub fn keys(&self) -> BTreeSet<&ObjectKey> {
        let stored = self.ledger.iter().flat_map(|ledger| ledger.entries().keys().chain(ledger.wanted()));
        let hooks = self.ledger.iter().flat_map(|ledger| ledger.journal().objects()).map(|entry| &entry.object);
        let sets = self.declared.iter().chain([&self.watched, &self.reserved, &self.listed]);
        stored.chain(hooks).chain(sets.flat_map(|keys| keys.iter())).collect()
    }

    pub fn entry(&self, key: &ObjectKey) -> Option<&Entry> {
        self.ledger.as_ref()?.get(key)
    }

    pub fn is_wanted(&self, key: &ObjectKey) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.wanted().contains(key))
    }

    pub fn declares(&self, key: &ObjectKey) -> bool {
        self.listed.contains(key)
            || self.declared.as_ref().is_some_and(|declared| declared.contains(key))
            || ((self.declared.is_none() || self.is_second_hand) && self.is_wanted(key))
    }

    pub fn stance(&self, key: &ObjectKey) -> Stance {
        let entry = self.entry(key);
        Stance {
            entry: entry.map(|entry| (entry.claim.clone(), entry.state)),
            holds: entry.is_some() || self.reserved.contains(key) || self.listed.contains(key),
            declares: self.declares(key),
        }
    }
}
