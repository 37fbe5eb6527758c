//! The ledger: the objects that one app owns, by UID. Nothing else makes an object ours.

mod chunks;
mod clusters;
pub mod format;
pub mod journal;
mod observe;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use wharf_manifest::{FieldSet, Object, ObjectKey};

pub use self::chunks::{Damage, arrange, assemble};
use self::journal::{HookEntry, Journal};
pub use self::observe::Adoption;
use crate::desired::Slot;
use crate::digest::Digest;
use crate::guard::{Protections, Report};
use crate::hook::STAMP;
use crate::observed::Record;

/// The app that a ledger belongs to. Apps are ordered by age.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AppId {
    pub created: Timestamp,
    pub uid: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ledger {
    app: AppId,
    /// The UID of `kube-system` in the cluster that the app targets.
    cluster: String,
    entries: BTreeMap<ObjectKey, Entry>,
    /// Entries in clusters that the app no longer targets.
    elsewhere: BTreeMap<(String, ObjectKey), Entry>,
    /// What the app declares and does not own, so that its owner knows not to delete it.
    wanted: BTreeSet<ObjectKey>,
    /// Every mark that has been written for the app. A change of settings must not make one look dropped from Git.
    marks: BTreeSet<Slot>,
    journal: Journal,
    journals_elsewhere: Vec<Journal>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub claim: Claim,
    pub origin: Origin,
    pub state: State,
    /// The desired and the live state that were last found to agree.
    pub matched: Option<(Digest, Digest)>,
    /// Declared fields that our Apply entry does not list.
    pub fields: Arc<FieldSet>,
    /// The file that last declared it.
    pub file: String,
    /// Protections that Git declared and that have not reached the live object.
    pub protections: Protections,
    /// What was reported to be at stake in deleting it.
    pub report: Option<Report>,
    /// Secret values were rendered into it, and may still be there.
    pub confidential: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// We were about to create it at this time or, if the entry is `Offered`, no longer were.
    Intent(Timestamp),
    Uid(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Created,
    Adopted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Owned,
    /// Passed over from another app, and not yet brought to this one's declaration.
    Inherited,
    /// No longer declared here, and declared by another app, which may take it. For an intent: withdrawn.
    Offered,
    /// A user's sync would have pruned it but for a guard.
    PruneRequested,
    /// A delete may be under way. Nobody takes it over.
    Deleting,
}

impl Entry {
    fn new(claim: Claim, origin: Origin) -> Self {
        let (fields, file, protections) = Default::default();
        Self {
            claim,
            origin,
            state: State::Owned,
            matched: None,
            fields,
            file,
            protections,
            report: None,
            confidential: false,
        }
    }

    pub fn uid(&self) -> Option<&str> {
        match &self.claim {
            Claim::Uid(uid) => Some(uid),
            Claim::Intent(_) => None,
        }
    }

    /// Whether this is the entry of that very object.
    pub fn is_for(&self, live: &Record) -> bool {
        self.uid() == Some(&live.uid)
    }

    /// An intent under which a create may be sent.
    pub(crate) fn is_open_intent(&self) -> bool {
        self.uid().is_none() && self.state != State::Offered
    }

    /// An intent that is kept only in case a create that was sent still lands. Anybody may take the name.
    pub(crate) fn is_withdrawn_intent(&self) -> bool {
        self.uid().is_none() && self.state == State::Offered
    }
}

/// The right to delete one object. Only a ledger that has marked the object's entry hands one out.
#[derive(Debug)]
pub struct Warrant {
    key: ObjectKey,
    uid: String,
}

impl Warrant {
    pub fn key(&self) -> &ObjectKey {
        &self.key
    }

    pub fn uid(&self) -> &str {
        &self.uid
    }
}

impl Ledger {
    pub fn new(app: AppId, cluster: &str) -> Self {
        let (entries, elsewhere, wanted, marks, journals_elsewhere) = Default::default();
        let journal = Journal::new(cluster);
        Self { app, cluster: cluster.to_owned(), entries, elsewhere, wanted, marks, journal, journals_elsewhere }
    }

    pub fn app(&self) -> &AppId {
        &self.app
    }

    pub fn entries(&self) -> &BTreeMap<ObjectKey, Entry> {
        &self.entries
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub fn elsewhere(&self) -> impl Iterator<Item = &ObjectKey> {
        self.elsewhere.keys().map(|(_, key)| key)
    }

    pub fn wanted(&self) -> &BTreeSet<ObjectKey> {
        &self.wanted
    }

    pub fn marks(&self) -> &BTreeSet<Slot> {
        &self.marks
    }

    pub fn remember_marks(&mut self, slots: impl IntoIterator<Item = Slot>) {
        self.marks.extend(slots);
    }

    /// Records that the object is about to be created.
    pub fn intend(&mut self, key: &ObjectKey, now: Timestamp) {
        self.enter(key, Entry::new(Claim::Intent(now), Origin::Created));
    }

    /// The objects that were about to be created, with the time since which that has been so, or no longer so.
    pub fn intents(&self) -> impl Iterator<Item = (&ObjectKey, Timestamp)> {
        self.entries.iter().filter_map(|(key, entry)| match entry.claim {
            Claim::Intent(since) => Some((key, since)),
            Claim::Uid(_) => None,
        })
    }

    /// Records the object that a create of ours returned.
    pub fn created(&mut self, key: &ObjectKey, uid: &str) {
        self.enter(key, Entry::new(Claim::Uid(uid.to_owned()), Origin::Created));
    }

    /// Takes a live object that Git declares.
    pub fn adopt(&mut self, key: &ObjectKey, uid: &str) {
        self.enter(key, Entry::new(Claim::Uid(uid.to_owned()), Origin::Adopted));
    }

    fn enter(&mut self, key: &ObjectKey, entry: Entry) {
        self.wanted.remove(key);
        self.entries.insert(key.clone(), entry);
    }

    /// The other objects are no longer the app's, and stay alive.
    pub fn keep_only(&mut self, keep: impl Fn(&ObjectKey) -> bool) {
        self.entries.retain(|key, _| keep(key));
    }

    /// Remembers that the object is to be pruned as soon as its guards allow.
    pub fn request_prune(&mut self, key: &ObjectKey) {
        if let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.state == State::Owned) {
            entry.state = State::PruneRequested;
        }
    }

    /// Marks the entry. Once that is stored, the stored ledger has a warrant for it.
    pub fn condemn(&mut self, key: &ObjectKey) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.state = State::Deleting;
        }
    }

    pub fn warrant(&self, key: &ObjectKey) -> Option<Warrant> {
        let entry = self.entries.get(key).filter(|entry| entry.state == State::Deleting)?;
        Some(Warrant { key: key.clone(), uid: entry.uid()?.to_owned() })
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn journal_mut(&mut self) -> &mut Journal {
        &mut self.journal
    }

    pub fn hook_warrant(&self, key: &ObjectKey) -> Option<Warrant> {
        let entry = self.journal.get(key).filter(|entry| entry.deleting && !self.entries.contains_key(key))?;
        Some(Warrant { key: key.clone(), uid: entry.uid.clone()? })
    }

    /// Whether `live` is the object of the entry, or the one that it is the intent for.
    pub fn has_hook(&self, entry: &HookEntry, live: &Object) -> bool {
        entry.uid.as_deref() == Some(live.uid()) || live.annotation(STAMP).is_some_and(|stamp| self.has_stamped(stamp))
    }

    /// Whether a hook with this stamp was written for this app.
    pub(crate) fn has_stamped(&self, stamp: &str) -> bool {
        stamp.starts_with(&self.hook_stamp())
    }

    /// How the stamps on the app's hooks begin.
    pub(crate) fn hook_stamp(&self) -> String {
        format!("{}/{} ", self.app.namespace, self.app.name)
    }

    /// Whether the two differ in more than the digests, which only save work and can be stored at leisure.
    pub fn differs_in_substance(&self, other: &Self) -> bool {
        let agree = |(ours, theirs): (&Entry, &Entry)| {
            ours == theirs || *ours == Entry { matched: ours.matched, ..theirs.clone() }
        };
        (&self.wanted, &self.marks, &self.elsewhere) != (&other.wanted, &other.marks, &other.elsewhere)
            || (&self.journal, &self.journals_elsewhere) != (&other.journal, &other.journals_elsewhere)
            || !self.entries.keys().eq(other.entries.keys())
            || !self.entries.values().zip(other.entries.values()).all(agree)
    }
}
