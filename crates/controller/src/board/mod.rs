//! What apps know of each other: who owns, declares and watches which object, and who has rendered which commit.

mod post;
mod siblings;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use wharf_argo::Application;
use wharf_cluster::{Changed, lock};
use wharf_engine::ledger::{AppId, Ledger, State};
use wharf_engine::observed::{Holder, Others};
use wharf_manifest::ObjectKey;

pub use self::post::Post;
use self::post::Stance;
pub use self::siblings::{Moment, Render};

#[derive(Default)]
pub struct Board(Mutex<Posts>);

#[derive(Default)]
struct Posts {
    /// By the UID of the app.
    by_app: HashMap<Arc<str>, Post>,
    by_object: HashMap<ObjectKey, Vec<Arc<str>>>,
}

impl Posts {
    fn on<'a>(&'a self, key: &ObjectKey, except: &'a str) -> impl Iterator<Item = &'a Post> + use<'a> {
        let apps = self.by_object.get(key).into_iter().flatten();
        apps.filter(move |uid| ***uid != *except).filter_map(|uid| self.by_app.get(uid))
    }

    fn update(&mut self, uid: &str, edit: impl FnOnce(&mut Post)) {
        let (uid, mut post) = self.by_app.remove_entry(uid).unwrap_or_else(|| (uid.into(), Post::default()));
        let stances = |post: &Post| {
            post.keys().into_iter().map(|key| (key.clone(), post.stance(key))).collect::<BTreeMap<_, _>>()
        };
        let voice = |post: &Post| {
            (
                post.rendered.clone(),
                post.listed_at.clone(),
                post.follows.clone(),
                post.spec.clone(),
                post.children.clone(),
            )
        };
        let (mut before, voice_before) = (stances(&post), voice(&post));
        edit(&mut post);

        let mut moved = Vec::new();
        for (key, stance) in stances(&post) {
            let old = before.remove(&key);
            if old.is_none() {
                self.by_object.entry(key.clone()).or_default().push(uid.clone());
            }
            moved.extend((old.unwrap_or_default() != stance).then_some(key));
        }
        for (key, old) in before {
            let apps = self.by_object.remove(&key).into_iter().flatten();
            let rest: Vec<Arc<str>> = apps.filter(|app| *app != uid).collect();
            self.by_object.extend((!rest.is_empty()).then(|| (key.clone(), rest)));
            moved.extend((old != Stance::default()).then_some(key));
        }
        moved.iter().flat_map(|key| self.on(key, &uid)).for_each(|other| other.mailbox.nudge());
        if voice(&post) != voice_before {
            for listener in self.by_app.values_mut().filter(|other| other.listening) {
                listener.listening = false;
                listener.mailbox.nudge();
            }
        }
        self.by_app.insert(uid, post);
    }
}

impl Board {
    /// Changes an app's post, and wakes the apps that the change concerns.
    pub fn update(&self, uid: &str, edit: impl FnOnce(&mut Post)) {
        lock(&self.0).update(uid, edit);
    }

    /// To be called as soon as a version of the app arrives, which may be long before its task gets to it.
    pub fn note_spec(&self, app: &Application) {
        let (mut posts, spec) = (lock(&self.0), app.object.at(&["spec"]));
        if posts.by_app.get(app.object.uid()).is_some_and(|post| post.spec != *spec) {
            posts.update(app.object.uid(), |post| post.spec = spec.clone());
        }
    }

    pub fn remove(&self, uid: &str) {
        let mut posts = lock(&self.0);
        posts.update(uid, |post| *post = Post::default());
        posts.by_app.remove(uid);
    }

    /// Claims objects for the time that it takes to store their entries. False if another app was first.
    pub fn reserve(&self, uid: &str, keys: BTreeSet<ObjectKey>) -> bool {
        let mut posts = lock(&self.0);
        let has = |post: &Post, key: &ObjectKey| {
            post.reserved.contains(key) || post.stance(key).entry.is_some_and(|(_, state)| state != State::Offered)
        };
        let free = !keys.iter().any(|key| posts.on(key, uid).any(|other| has(other, key)));
        if free && !keys.is_empty() {
            posts.update(uid, |post| post.reserved.extend(keys));
        }
        free
    }

    /// Makes known what is stored for the app, which ends its reservations.
    pub fn stored(&self, uid: &str, ledger: Option<Arc<Ledger>>) {
        self.update(uid, |post| (post.ledger, post.reserved) = (ledger, BTreeSet::new()));
    }

    pub fn is_in_a_ledger(&self, key: &ObjectKey, except: &str) -> bool {
        lock(&self.0).on(key, except).any(|post| post.reserved.contains(key) || post.stance(key).entry.is_some())
    }

    pub fn others<'a>(&self, app: &AppId, keys: impl Iterator<Item = &'a ObjectKey>) -> BTreeMap<ObjectKey, Others> {
        let posts = lock(&self.0);
        let interest = |key: &ObjectKey| {
            let holder = |post: &Post| {
                let entry = post.ledger.as_ref().and_then(|ledger| ledger.get(key)).cloned();
                Holder { app: post.app.name.clone(), older: post.app < *app, entry, outside: post.listed_at.is_some() }
            };
            // The one that is hardest to take it from speaks for all.
            let firmness = |post: &&Post| {
                let state = post.stance(key).entry.map(|(_, state)| state);
                (
                    state.is_some_and(|state| state != State::Offered),
                    post.reserved.contains(key),
                    state.is_some(),
                    std::cmp::Reverse(post.app.clone()),
                )
            };
            Others {
                holder: posts.on(key, &app.uid).filter(|post| post.stance(key).holds).max_by_key(firmness).map(holder),
                declared_by: posts
                    .on(key, &app.uid)
                    .filter(|post| post.declares(key))
                    .map(|post| post.app.name.clone())
                    .min(),
            }
        };
        keys.map(|key| (key, interest(key)))
            .filter(|(_, others)| *others != Others::default())
            .map(|(key, others)| (key.clone(), others))
            .collect()
    }

    /// Passes on news from the index.
    pub fn deliver(&self, changed: &Changed) {
        let posts = lock(&self.0);
        let tell = |key: &ObjectKey| {
            posts.on(key, "").for_each(|post| post.mailbox.send(|mail| mail.changed.extend([key.clone()])))
        };
        match changed {
            Changed::Object(key) => tell(key),
            Changed::Kind(kind) => posts.by_object.keys().filter(|key| key.is(&kind.group, &kind.kind)).for_each(tell),
        }
    }

    pub fn nudge_all(&self) {
        lock(&self.0).by_app.values().for_each(|post| post.mailbox.nudge());
    }
}
