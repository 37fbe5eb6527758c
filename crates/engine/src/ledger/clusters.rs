//! A ledger is seen from one cluster at a time. Its entries in any other are set aside.

use std::collections::BTreeSet;

use jiff::Timestamp;
use wharf_manifest::ObjectKey;

use super::Ledger;
use super::journal::{HookEntry, Journal};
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
        let there = self.journals_elsewhere.extract_if(.., |journal| journal.cluster == cluster).last();
        let left = std::mem::replace(&mut self.journal, there.unwrap_or_else(|| Journal::new(cluster)));
        self.journals_elsewhere.extend(Some(left).filter(|journal| !journal.is_empty()));
        self.journals_elsewhere.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    }

    /// The hooks that may still have their finalizer, each with its cluster.
    pub fn pinned_hooks(&self) -> impl Iterator<Item = (&str, &HookEntry)> {
        self.journals_elsewhere.iter().chain([&self.journal]).flat_map(|journal| {
            journal.objects.iter().filter(|entry| entry.pinned).map(|entry| (journal.cluster.as_str(), entry))
        })
    }

    pub fn began_elsewhere(&self, attempt: &str) -> bool {
        self.journals_elsewhere.iter().filter_map(|journal| journal.attempt()).any(|begun| begun.id == attempt)
    }

    /// For when the finalizers in the other clusters have been removed. No sync goes on there.
    pub fn let_go_elsewhere(&mut self) {
        for journal in &mut self.journals_elsewhere {
            journal.attempt = None;
            journal.objects.iter_mut().for_each(|entry| entry.pinned = false);
        }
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
