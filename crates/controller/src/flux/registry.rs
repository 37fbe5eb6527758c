//! A copy of Flux's objects, and of the metadata of the ConfigMaps and Secrets that ask to be watched.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::watch as signal;
use wharf_cluster::lock;
use wharf_flux::Kind;
use wharf_manifest::{GroupKind, Object, ObjectKey};

use super::rivals::Rivals;
use crate::mailbox::Mailbox;

#[derive(Default)]
pub struct Flux {
    objects: Mutex<BTreeMap<ObjectKey, Object>>,
    followers: Mutex<Followers>,
    changes: signal::Sender<()>,
    pub(super) rivals: Mutex<Rivals>,
}

#[derive(Default)]
struct Followers {
    /// By the follower's UID.
    keys: HashMap<String, BTreeSet<ObjectKey>>,
    mailboxes: HashMap<ObjectKey, HashMap<String, Weak<Mailbox>>>,
}

impl Followers {
    fn remove(&mut self, uid: &str) {
        for key in self.keys.remove(uid).into_iter().flatten() {
            if self.mailboxes.get_mut(&key).is_some_and(|all| all.remove(uid).is_some() && all.is_empty()) {
                self.mailboxes.remove(&key);
            }
        }
    }
}

impl Flux {
    pub fn get(&self, key: &ObjectKey) -> Option<Object> {
        lock(&self.objects).get(key).cloned()
    }

    pub fn all(&self, kind: Kind) -> Vec<Object> {
        let objects = lock(&self.objects);
        let from_first = objects.range(kind.named("", "")..);
        from_first.take_while(|(key, _)| key.is(kind.group(), kind.name())).map(|(_, it)| it.clone()).collect()
    }

    /// Signals when any object has changed, or who is to run it.
    pub fn changes(&self) -> signal::Receiver<()> {
        self.changes.subscribe()
    }

    /// From now on the mailbox is nudged when one of these changes, and no other. Read them after this.
    pub(crate) fn follow(&self, uid: &str, keys: BTreeSet<ObjectKey>, mailbox: &Arc<Mailbox>) {
        let mut followers = lock(&self.followers);
        followers.remove(uid);
        for key in &keys {
            followers.mailboxes.entry(key.clone()).or_default().insert(uid.to_owned(), Arc::downgrade(mailbox));
        }
        followers.keys.insert(uid.to_owned(), keys);
    }

    /// Takes in a version from a watch, a read or a write, unless a newer one is known.
    pub(crate) fn learn(&self, mut object: Object) {
        let (key, version) = (object.key(), |it: &Object| it.resource_version().parse::<u128>().ok());
        object.remove(&["metadata", "managedFields"]);
        let mut objects = lock(&self.objects);
        if objects.get(&key).and_then(version).zip(version(&object)).is_some_and(|(known, new)| known >= new) {
            return;
        }
        object.rest();
        objects.insert(key.clone(), object);
        drop(objects);
        self.tell(&key);
    }

    pub(super) fn forget(&self, key: &ObjectKey) {
        let Some(object) = lock(&self.objects).remove(key) else { return };
        lock(&self.followers).remove(object.uid());
        self.tell(key);
    }

    /// A list is the truth, even if its versions are lower, as they are after etcd has been restored.
    pub(super) fn replace(&self, kind: &GroupKind, listed: Vec<Object>) {
        let present: BTreeSet<ObjectKey> = listed.iter().map(Object::key).collect();
        let is_gone = |key: &&ObjectKey| key.is(&kind.group, &kind.kind) && !present.contains(*key);
        let gone: Vec<ObjectKey> = lock(&self.objects).keys().filter(is_gone).cloned().collect();
        gone.iter().for_each(|key| self.forget(key));
        for object in listed {
            let key = object.key();
            let known = lock(&self.objects).insert(key.clone(), object.clone());
            if known.is_none_or(|known| known.resource_version() != object.resource_version()) {
                self.tell(&key);
            }
        }
    }

    pub(super) fn announce(&self) {
        self.changes.send_replace(());
    }

    fn tell(&self, key: &ObjectKey) {
        let followers = lock(&self.followers);
        let mailboxes = followers.mailboxes.get(key).into_iter().flat_map(HashMap::values);
        mailboxes.filter_map(Weak::upgrade).for_each(|mailbox| mailbox.nudge());
        self.announce();
    }
}
