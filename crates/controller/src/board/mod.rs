//! What apps know of each other: who owns, declares and watches which object, and who has rendered which commit.

mod depends;
mod ledgers;
mod post;
mod siblings;
mod stakes;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use wharf_argo::depends::Standing;
use wharf_argo::{Application, IN_CLUSTER_SERVER};
use wharf_cluster::{Changed, lock};
use wharf_engine::ledger::{AppId, State};
use wharf_engine::observed::{Holder, Others};
use wharf_manifest::ObjectKey;

pub use self::post::{Folder, Post};
pub use self::siblings::{Moment, Render};
use self::stakes::{Stakes, Stance};
use crate::mailbox::Mailbox;

/// A handle on the one board, through which the objects of one cluster are seen.
#[derive(Clone)]
pub struct Board {
    posts: Arc<Mutex<Posts>>,
    cluster: Arc<str>,
}

type Apps = Vec<Arc<str>>;

#[derive(Default)]
struct Posts {
    /// By the UID of the app.
    by_app: HashMap<Arc<str>, Post>,
    /// By cluster.
    by_object: HashMap<Arc<str>, HashMap<ObjectKey, Apps>>,
    /// The cluster behind each server that has been reached. Two addresses may lead to one.
    clusters: HashMap<String, Arc<str>>,
    /// The apps that wait to hear from their siblings.
    listening: HashSet<String>,
    /// Those that need not look again before this one has spoken.
    listening_to: HashMap<String, HashSet<String>>,
    /// Those that wait for the apps that they depend on.
    depending: HashSet<String>,
    /// Those with a ledger of a newer release.
    newer: BTreeSet<Arc<str>>,
}

impl Posts {
    fn on<'a>(&'a self, cluster: &str, key: &ObjectKey, except: &'a str) -> impl Iterator<Item = &'a Post> + use<'a> {
        let apps = self.by_object.get(cluster).and_then(|objects| objects.get(key)).into_iter().flatten();
        apps.filter(move |uid| ***uid != *except).filter_map(|uid| self.by_app.get(uid))
    }

    fn update(&mut self, uid: &str, edit: impl FnOnce(&mut Post)) {
        let (uid, mut post) = self.by_app.remove_entry(uid).unwrap_or_else(|| (uid.into(), Post::default()));
        let voice = |post: &Post| {
            (
                (post.rendered.clone(), post.listed_at.clone(), post.follows.clone(), post.stakes.cluster.clone()),
                (post.spec.clone(), post.children.clone(), post.standing.clone()),
            )
        };
        let (before, voice_before) = (post.stakes.clone(), voice(&post));
        edit(&mut post);
        if post.has_newer_ledger {
            self.newer.insert(uid.clone());
        } else if self.newer.remove(&uid) {
            self.by_app.values().for_each(|other| other.mailbox.nudge());
        }
        post.settle_in(self.clusters.get(&post.server));
        if !post.stakes.is(&before) {
            self.restake(&uid, &before, &post.stakes);
        }
        if voice(&post) != voice_before {
            let listeners = self.listening_to.remove(&*uid).into_iter().flatten();
            listeners.filter_map(|other| self.by_app.get(other.as_str())).for_each(|other| other.mailbox.nudge());
            for waiting in [&mut self.listening, &mut self.depending] {
                // Its own post is out of the map, and it goes on waiting.
                waiting.retain(|other| self.by_app.get(other.as_str()).map(|other| other.mailbox.nudge()).is_none());
            }
        }
        self.by_app.insert(uid, post);
    }

    /// Files the app under the objects that it now has an interest in, and wakes the apps that see a difference.
    fn restake(&mut self, uid: &Arc<str>, before: &Stakes, after: &Stakes) {
        let (mut old, mut moved, stays) = (before.keys(), Vec::new(), before.cluster == after.cluster);
        for key in after.keys() {
            let was_there = stays && old.remove(key);
            if !was_there {
                let objects = self.by_object.entry(after.cluster.clone()).or_default();
                objects.entry(key.clone()).or_insert_with(|| Vec::with_capacity(1)).push(uid.clone());
            }
            let stance = if was_there { before.stance(key) } else { Stance::default() };
            moved.extend((stance != after.stance(key)).then_some((&after.cluster, key)));
        }
        for key in old {
            let objects = self.by_object.entry(before.cluster.clone()).or_default();
            let rest: Apps = objects.remove(key).into_iter().flatten().filter(|app| app != uid).collect();
            objects.extend((!rest.is_empty()).then(|| (key.clone(), rest)));
            moved.extend((before.stance(key) != Stance::default()).then_some((&before.cluster, key)));
        }
        let others = moved.into_iter().flat_map(|(cluster, key)| self.on(cluster, key, uid));
        others.filter(|other| !other.is_elsewhere).for_each(|other| other.mailbox.nudge());
    }

    fn remove(&mut self, uid: &str) {
        self.update(uid, |post| *post = Post::default());
        self.by_app.remove(uid);
        self.listening.remove(uid);
        self.depending.remove(uid);
    }
}

fn mark(apps: &mut HashSet<String>, uid: &str, is_among: bool) {
    if is_among {
        apps.insert(uid.to_owned());
    } else {
        apps.remove(uid);
    }
}

impl Board {
    pub fn new(cluster: &str) -> Self {
        Self { posts: Arc::default(), cluster: Arc::default() }.of_server(IN_CLUSTER_SERVER, cluster)
    }

    /// Makes known which cluster a server leads to, so that the apps which name it are seen there.
    pub fn of_server(&self, server: &str, cluster: &str) -> Self {
        let (mut posts, cluster) = (lock(&self.posts), Arc::<str>::from(cluster));
        posts.clusters.insert(server.to_owned(), cluster.clone());
        let apps = posts.by_app.iter().filter(|(_, post)| post.server == server).map(|(uid, _)| uid.clone());
        apps.collect::<Apps>().iter().for_each(|uid| posts.update(uid, |_| ()));
        Self { posts: self.posts.clone(), cluster }
    }

    /// Changes an app's post, and wakes the apps that the change concerns.
    pub fn update(&self, uid: &str, edit: impl FnOnce(&mut Post)) {
        lock(&self.posts).update(uid, edit);
    }

    /// To be called as soon as a version of the app arrives, which may be long before its task gets to it.
    pub fn note_spec(&self, app: &Application) {
        let (spec, standing, mut posts) = (app.spec_text(), Standing::of(app), lock(&self.posts));
        if posts.by_app.get(app.object.uid()).is_some_and(|post| post.spec != spec || post.standing != standing) {
            posts.update(app.object.uid(), |post| post.note_spec(app, spec, standing));
        }
    }

    pub fn remove(&self, uid: &str) {
        lock(&self.posts).remove(uid);
    }

    /// Claims objects for the time that it takes to store their entries. False if another app was first.
    pub fn reserve(&self, uid: &str, keys: BTreeSet<ObjectKey>) -> bool {
        let mut posts = lock(&self.posts);
        let has = |post: &Post, key: &ObjectKey| {
            post.stakes.reserved.contains(key)
                || post.stakes.stance(key).entry.is_some_and(|(_, state)| state != State::Offered)
        };
        let cluster = posts.by_app.get(uid).map_or(&self.cluster, |post| &post.stakes.cluster);
        let free = !keys.iter().any(|key| posts.on(cluster, key, uid).any(|other| has(other, key)));
        if free && !keys.is_empty() {
            posts.update(uid, |post| Arc::make_mut(&mut post.stakes.reserved).extend(keys));
        }
        free
    }

    pub fn is_in_a_ledger(&self, key: &ObjectKey, except: &str) -> bool {
        lock(&self.posts)
            .on(&self.cluster, key, except)
            .any(|post| post.stakes.reserved.contains(key) || post.stakes.stance(key).entry.is_some())
    }

    /// Whether any app owns, declares or lists the object, or has it for a hook.
    pub fn knows(&self, key: &ObjectKey) -> bool {
        lock(&self.posts).on(&self.cluster, key, "").next().is_some()
    }

    pub fn others<'a>(&self, app: &AppId, keys: impl Iterator<Item = &'a ObjectKey>) -> BTreeMap<ObjectKey, Others> {
        let posts = lock(&self.posts);
        let interest = |key: &ObjectKey| {
            let holder = |post: &Post| {
                let entry = post.stakes.entry(key).cloned();
                Holder { app: post.app.name.clone(), older: post.app < *app, entry, outside: post.listed_at.is_some() }
            };
            // The one that is hardest to take it from speaks for all.
            let firmness = |post: &&Post| {
                let state = post.stakes.stance(key).entry.map(|(_, state)| state);
                (
                    state.is_some_and(|state| state != State::Offered),
                    post.stakes.reserved.contains(key),
                    state.is_some(),
                    std::cmp::Reverse(post.app.clone()),
                )
            };
            Others {
                holder: posts
                    .on(&self.cluster, key, &app.uid)
                    .filter(|post| post.stakes.stance(key).holds)
                    .max_by_key(firmness)
                    .map(holder),
                declared_by: posts
                    .on(&self.cluster, key, &app.uid)
                    .filter(|post| post.stakes.declares(key))
                    .map(|post| post.app.name.clone())
                    .min(),
            }
        };
        keys.map(|key| (key, interest(key)))
            .filter(|(_, others)| *others != Others::default())
            .map(|(key, others)| (key.clone(), others))
            .collect()
    }

    /// Stands for the owner of each object that no known ledger has, while a newer release's ledger may have it.
    pub fn unknown_holder(&self) -> Option<Holder> {
        let posts = lock(&self.posts);
        let uid = posts.newer.first()?;
        let app = format!("with the UID {uid}, for all that this release can tell from its newer ledger");
        Some(Holder { app, older: true, entry: None, outside: false })
    }

    /// Passes on news from the index.
    pub fn deliver(&self, changed: &Changed) {
        let posts = lock(&self.posts);
        let tell = |key: &ObjectKey| {
            posts
                .on(&self.cluster, key, "")
                .filter(|post| !post.is_elsewhere)
                .for_each(|post| post.mailbox.send(|mail| mail.changed.extend([key.clone()])))
        };
        match changed {
            Changed::Object(key) => tell(key),
            Changed::Kind(kind) => {
                let keys = posts.by_object.get(&self.cluster).into_iter().flat_map(HashMap::keys);
                keys.filter(|key| key.is(&kind.group, &kind.kind)).for_each(tell)
            }
        }
    }

    /// Gives the UID and the sources of each app that is not left to another controller and, if it runs here, its mailbox.
    pub fn each_of_ours(&self, mut each: impl FnMut(&str, &[Folder], Option<&Arc<Mailbox>>)) {
        for (uid, post) in lock(&self.posts).by_app.iter().filter(|(_, post)| post.is_ours) {
            each(uid, &post.folders, (!post.is_elsewhere).then_some(&post.mailbox));
        }
    }

    pub fn nudge_all(&self) {
        lock(&self.posts).by_app.values().for_each(|post| post.mailbox.nudge());
    }
}
