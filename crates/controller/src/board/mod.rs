//! What apps know of each other: who owns, declares and watches which object, and who has rendered which commit.

mod depends;
mod post;
mod siblings;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use wharf_argo::depends::Standing;
use wharf_argo::{Application, IN_CLUSTER_SERVER};
use wharf_cluster::{Changed, lock};
use wharf_engine::ledger::{AppId, Ledger, State};
use wharf_engine::observed::{Holder, Others};
use wharf_manifest::ObjectKey;

pub use self::post::Post;
use self::post::Stance;
pub use self::siblings::{Moment, Render};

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
}

impl Posts {
    fn on<'a>(&'a self, cluster: &str, key: &ObjectKey, except: &'a str) -> impl Iterator<Item = &'a Post> + use<'a> {
        let apps = self.by_object.get(cluster).and_then(|objects| objects.get(key)).into_iter().flatten();
        apps.filter(move |uid| ***uid != *except).filter_map(|uid| self.by_app.get(uid))
    }

    fn update(&mut self, uid: &str, edit: impl FnOnce(&mut Post)) {
        let (uid, mut post) = self.by_app.remove_entry(uid).unwrap_or_else(|| (uid.into(), Post::default()));
        let stances = |post: &Post| {
            let stance = |key: &ObjectKey| ((post.cluster.clone(), key.clone()), post.stance(key));
            post.keys().into_iter().map(stance).collect::<BTreeMap<_, _>>()
        };
        let voice = |post: &Post| {
            (
                (post.rendered.clone(), post.listed_at.clone(), post.follows.clone(), post.cluster.clone()),
                (post.spec.clone(), post.children.clone(), post.standing.clone()),
            )
        };
        let (mut before, voice_before) = (stances(&post), voice(&post));
        let had_newer_ledger = post.has_newer_ledger;
        edit(&mut post);
        if had_newer_ledger && !post.has_newer_ledger {
            self.by_app.values().for_each(|other| other.mailbox.nudge());
        }
        post.settle_in(self.clusters.get(&post.server));

        let mut moved = Vec::new();
        for (place, stance) in stances(&post) {
            let old = before.remove(&place);
            if old.is_none() {
                self.by_object
                    .entry(place.0.clone())
                    .or_default()
                    .entry(place.1.clone())
                    .or_default()
                    .push(uid.clone());
            }
            moved.extend((old.unwrap_or_default() != stance).then_some(place));
        }
        for ((cluster, key), old) in before {
            let objects = self.by_object.entry(cluster.clone()).or_default();
            let rest: Apps = objects.remove(&key).into_iter().flatten().filter(|app| *app != uid).collect();
            objects.extend((!rest.is_empty()).then(|| (key.clone(), rest)));
            moved.extend((old != Stance::default()).then_some((cluster, key)));
        }
        moved.iter().flat_map(|(cluster, key)| self.on(cluster, key, &uid)).for_each(|other| other.mailbox.nudge());
        if voice(&post) != voice_before {
            for listener in self.by_app.values_mut().filter(|other| other.listening || other.depending) {
                (listener.listening, listener.depending) = (false, false);
                listener.mailbox.nudge();
            }
        }
        self.by_app.insert(uid, post);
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
        let (mut posts, spec, standing) = (lock(&self.posts), app.object.at(&["spec"]), Standing::of(app));
        if posts.by_app.get(app.object.uid()).is_some_and(|post| post.spec != *spec || post.standing != standing) {
            posts.update(app.object.uid(), |post| (post.spec, post.standing) = (spec.clone(), standing));
        }
    }

    pub fn remove(&self, uid: &str) {
        let mut posts = lock(&self.posts);
        posts.update(uid, |post| *post = Post::default());
        posts.by_app.remove(uid);
    }

    /// Claims objects for the time that it takes to store their entries. False if another app was first.
    pub fn reserve(&self, uid: &str, keys: BTreeSet<ObjectKey>) -> bool {
        let mut posts = lock(&self.posts);
        let has = |post: &Post, key: &ObjectKey| {
            post.reserved.contains(key) || post.stance(key).entry.is_some_and(|(_, state)| state != State::Offered)
        };
        let cluster = posts.by_app.get(uid).map_or(&self.cluster, |post| &post.cluster);
        let free = !keys.iter().any(|key| posts.on(cluster, key, uid).any(|other| has(other, key)));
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
        lock(&self.posts)
            .on(&self.cluster, key, except)
            .any(|post| post.reserved.contains(key) || post.stance(key).entry.is_some())
    }

    /// Whether any app owns, declares or lists the object, or has it for a hook.
    pub fn knows(&self, key: &ObjectKey) -> bool {
        lock(&self.posts).on(&self.cluster, key, "").next().is_some()
    }

    pub fn others<'a>(&self, app: &AppId, keys: impl Iterator<Item = &'a ObjectKey>) -> BTreeMap<ObjectKey, Others> {
        let posts = lock(&self.posts);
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
                holder: posts
                    .on(&self.cluster, key, &app.uid)
                    .filter(|post| post.stance(key).holds)
                    .max_by_key(firmness)
                    .map(holder),
                declared_by: posts
                    .on(&self.cluster, key, &app.uid)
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

    /// Stands for the owner of each object that no known ledger has, while a newer release's ledger may have it.
    pub fn unknown_holder(&self) -> Option<Holder> {
        let posts = lock(&self.posts);
        let uid = posts.by_app.iter().filter(|(_, post)| post.has_newer_ledger).map(|(uid, _)| uid).min()?;
        let app = format!("with the UID {uid}, for all that this release can tell from its newer ledger");
        Some(Holder { app, older: true, entry: None, outside: false })
    }

    /// Passes on news from the index.
    pub fn deliver(&self, changed: &Changed) {
        let posts = lock(&self.posts);
        let tell = |key: &ObjectKey| {
            posts
                .on(&self.cluster, key, "")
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

    pub fn nudge_all(&self) {
        lock(&self.posts).by_app.values().for_each(|post| post.mailbox.nudge());
    }
}
