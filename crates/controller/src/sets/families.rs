//! The apps of each set, as the watch of all apps brings them, and how a set's task is told of a change.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::{Notify, watch as signal};
use wharf_appset::{ApplicationSet, Feed, Member, Summary};
use wharf_argo::control::Mode;
use wharf_cluster::{Event, lock};
use wharf_manifest::Object;

/// A set's namespace and UID. An owner reference does not reach across namespaces.
type Key = (String, String);
/// By name.
pub type Members = BTreeMap<String, Arc<Member>>;

/// Messages merge, so a busy task never falls behind.
#[derive(Default)]
pub struct News {
    /// The newest version of the set, and when it arrived.
    pub set: Option<(Object, Instant)>,
    /// What webhooks have announced, and when.
    pub pushes: BTreeMap<Feed, Instant>,
    /// One of its apps has changed.
    pub of_apps: bool,
    /// An app has gone, so a name may be free.
    pub of_loss: bool,
}

#[derive(Default)]
pub struct Inbox {
    news: Mutex<News>,
    pub bell: Notify,
    /// What its generators last asked about.
    pub feeds: Mutex<BTreeSet<Feed>>,
    /// It wants a name that another app has.
    pub awaits_name: AtomicBool,
    /// For the metrics, while the set is ours to run.
    pub summary: Mutex<Option<Summary>>,
}

impl Inbox {
    pub fn send(&self, write: impl FnOnce(&mut News)) {
        write(&mut lock(&self.news));
        self.bell.notify_one();
    }

    pub fn take(&self) -> News {
        std::mem::take(&mut lock(&self.news))
    }
}

pub struct Families {
    is_used: bool,
    is_listed: signal::Sender<bool>,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    members: HashMap<Key, Members>,
    /// By the UID of each app: its set, and its name.
    places: HashMap<String, (Key, String)>,
    inboxes: HashMap<Key, Arc<Inbox>>,
    /// During a listing, the apps that it has not brought yet.
    unseen: HashSet<String>,
}

/// A set gets news for as long as this is kept.
pub struct Membership {
    families: Arc<Families>,
    key: Key,
    pub inbox: Arc<Inbox>,
}

impl Families {
    pub fn new(mode: Mode) -> Self {
        Self { is_used: mode == Mode::Alone, is_listed: signal::Sender::new(false), book: Mutex::default() }
    }

    pub fn see(&self, event: &Event) {
        match event {
            _ if !self.is_used => {}
            Event::Listing => {
                let mut book = lock(&self.book);
                book.unseen = book.places.keys().cloned().collect();
            }
            Event::Seen(app) => match ApplicationSet::owner_of(app) {
                Some(set) => {
                    let member = Member::of(app);
                    lock(&self.book).enter((app.namespace().to_owned(), set.to_owned()), member);
                }
                None => lock(&self.book).strike(app.uid()),
            },
            Event::Gone(app) => {
                let mut book = lock(&self.book);
                book.strike(app.uid());
                let waiting = book.inboxes.values().filter(|inbox| inbox.awaits_name.load(Ordering::Relaxed));
                waiting.for_each(|inbox| inbox.send(|news| news.of_loss = true));
            }
            Event::Listed => {
                let mut book = lock(&self.book);
                std::mem::take(&mut book.unseen).iter().for_each(|uid| book.strike(uid));
                book.inboxes.values().for_each(|inbox| inbox.send(|news| news.of_loss = true));
                self.is_listed.send_replace(true);
            }
            Event::Failed(_) => {}
        }
    }

    pub(super) async fn listed(&self) {
        self.is_listed.subscribe().wait_for(|is_listed| *is_listed).await.ok();
    }

    pub(super) fn join(self: &Arc<Self>, set: &Object) -> Membership {
        let inbox = Arc::<Inbox>::default();
        lock(&self.book).inboxes.insert(key_of(set), inbox.clone());
        Membership { families: self.clone(), key: key_of(set), inbox }
    }

    pub(super) fn members(&self, set: &Object) -> Members {
        lock(&self.book).members.get(&key_of(set)).cloned().unwrap_or_default()
    }

    pub fn summaries(&self) -> Vec<Summary> {
        lock(&self.book).inboxes.values().filter_map(|inbox| lock(&inbox.summary).clone()).collect()
    }

    pub fn ring(&self, has_news: impl Fn(&Feed) -> bool, at: Instant) {
        let inboxes: Vec<_> = lock(&self.book).inboxes.values().cloned().collect();
        for inbox in inboxes {
            let feeds: Vec<_> = lock(&inbox.feeds).iter().filter(|feed| has_news(feed)).cloned().collect();
            if !feeds.is_empty() {
                inbox.send(|news| news.pushes.extend(feeds.into_iter().map(|feed| (feed, at))));
            }
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        lock(&self.families.book).inboxes.remove(&self.key);
    }
}

fn key_of(set: &Object) -> Key {
    (set.namespace().to_owned(), set.uid().to_owned())
}

impl Book {
    fn enter(&mut self, key: Key, member: Member) {
        let (uid, name) = (member.uid().to_owned(), member.name().to_owned());
        if self.places.get(&uid).is_some_and(|(known, _)| *known != key) {
            self.strike(&uid);
        }
        self.unseen.remove(&uid);
        let member = Arc::new(member);
        let old = self.members.entry(key.clone()).or_default().insert(name.clone(), member.clone());
        if old.is_none_or(|old| (old.digest, &old.standing) != (member.digest, &member.standing)) {
            self.inboxes.get(&key).into_iter().for_each(|inbox| inbox.send(|news| news.of_apps = true));
        }
        self.places.insert(uid, (key, name));
    }

    fn strike(&mut self, uid: &str) {
        let Some((key, name)) = self.places.remove(uid) else { return };
        let Some(members) = self.members.get_mut(&key) else { return };
        // A listing may already have brought a new app of that name.
        if members.get(&name).is_some_and(|member| member.uid() == uid) {
            members.remove(&name);
        }
        if members.is_empty() {
            self.members.remove(&key);
        }
        self.inboxes.get(&key).into_iter().for_each(|inbox| inbox.send(|news| news.of_loss = true));
    }
}
