//! A ledger is seen from one cluster at a time. Its entries in any other are set aside.

use std::collections::BTreeSet;

use jiff::Timestamp;
use wharf_manifest::ObjectKey;

use super::Ledger;
use crate::guard::Report;
use crate::observed::Record;

impl Ledger {
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    pub fn other_clusters(&self) -> BTreeSet<&str> {
        self.elsewhere.keys().map(|(cluster, _)| cluster.as_str()).collect()
    }

    /// Turns to another cluster. What the app wanted, it wanted in the old one.
    pub fn face(&mut self, cluster: &str) {
        if self.cluster == cluster {
            return;
        }
        let old = std::mem::replace(&mut self.cluster, cluster.to_owned());
        let aside = std::mem::take(&mut self.entries).into_iter().map(|(key, entry)| ((old.clone(), key), entry));
        self.elsewhere.extend(aside);
        let here = self.elsewhere.extract_if(.., |(place, _), _| place == cluster);
        self.entries = here.map(|((_, key), entry)| (key, entry)).collect();
        self.wanted.clear();
    }

    /// For a cluster that cannot be reached. Gives the objects there that are still remembered.
    pub fn forget_if_approved(&mut self, cluster: &str, approval: Option<Timestamp>, now: Timestamp) -> Vec<ObjectKey> {
        // An approval to delete is not one to forget, nor the other way round.
        let stakes = BTreeSet::from(["Unreachable".to_owned()]);
        self.elsewhere.retain(|(place, _), entry| {
            if place != cluster {
                return true;
            }
            entry.report.take_if(|report| report.stakes != stakes);
            !entry.report.get_or_insert_with(|| Report::new(stakes.clone(), approval, now)).is_approved_by(approval)
        });
        self.elsewhere.keys().filter(|(place, _)| place == cluster).map(|(_, key)| key.clone()).collect()
    }

    /// The same UID is the same object: the cluster has only come to be known by another name.
    pub(super) fn recognise(&mut self, key: &ObjectKey, live: &Record) {
        let same = self.elsewhere.extract_if(.., |(_, its), entry| its == key && entry.is_for(live)).last();
        self.entries.extend(same.map(|((_, key), entry)| (key, entry)));
    }
}
