//! What apps know of each other: who owns, declares and watches which object, and who has rendered which commit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;
use wharf_argo::admission::targets_this_cluster;
use wharf_argo::spec::Source;
use wharf_argo::takeover::listed_as_declared;
use wharf_argo::{Application, GROUP};
use wharf_cluster::{Changed, lock};
use wharf_engine::desired::Declaration;
use wharf_engine::guard::Siblings;
use wharf_engine::ledger::{AppId, Claim, Ledger, State};
use wharf_engine::observed::{Holder, Others};
use wharf_manifest::ObjectKey;
use wharf_source::same_repository;

use crate::mailbox::Mailbox;

/// What one app has made known.
#[derive(Default)]
pub struct Post {
    pub app: AppId,
    pub mailbox: Arc<Mailbox>,
    /// As stored.
    pub ledger: Option<Arc<Ledger>>,
    /// None until it has rendered. Its ledger speaks for it till then.
    pub declared: Option<BTreeSet<ObjectKey>>,
    /// Objects that it compares without declaring them.
    pub watched: BTreeSet<ObjectKey>,
    /// The apps that it declares, with the repository and the folder of each.
    children: Vec<(String, Source)>,
    pub rendered: Option<Render>,
    /// Its newest spec. A render of an older one says nothing of what it declares now.
    spec: Value,
    /// Entries that are being written.
    reserved: BTreeSet<ObjectKey>,
    /// What its status lists, and at which commit, while another controller runs it or it has no ledger yet.
    listed: BTreeSet<ObjectKey>,
    listed_at: Option<String>,
    /// Repositories and revisions.
    follows: Vec<(String, String)>,
    /// It waits to hear from its siblings.
    listening: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Render {
    /// The revision was resolved no earlier than this.
    pub as_of: Instant,
    pub commit: Option<String>,
    pub succeeded: bool,
    /// The spec that was rendered.
    spec: Value,
}

/// The state of Git that an app is about to delete by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moment {
    pub url: String,
    pub revision: String,
    pub commit: Option<String>,
    /// Whoever resolves after this sees that commit or a later one.
    pub since: Instant,
}

impl Render {
    pub fn of(app: &Application, as_of: Instant, commit: Option<String>, succeeded: bool) -> Self {
        Self { as_of, commit, succeeded, spec: app.object.at(&["spec"]).clone() }
    }
}

impl Moment {
    /// Whether an app that follows `revisions`, and that failed, may be on the same branch. HEAD may be any.
    fn concerns(&self, failed: &Render, revisions: &[&str]) -> bool {
        let is_head = |revision: &&str| matches!(*revision, "" | "HEAD");
        let same_commit = failed.commit.as_ref().zip(self.commit.as_ref()).map(|(theirs, ours)| theirs == ours);
        let ours = self.revision.as_str();
        revisions.contains(&ours) || same_commit.unwrap_or_else(|| is_head(&ours) || revisions.iter().any(is_head))
    }
}

impl Post {
    /// Takes in the app's object. Its status counts as its word unless it is ours and has a ledger.
    pub fn describe(&mut self, app: &Application, is_ours: bool) {
        let present = targets_this_cluster(app) && !app.object.is_terminating();
        let sources = app.sources().iter().filter(|_| present);
        let by_status = present && !(is_ours && self.ledger.is_some());
        self.app = app.id();
        self.follows = sources.map(|source| (source.repo_url.clone(), source.target_revision.clone())).collect();
        self.listed = if by_status { listed_as_declared(app) } else { BTreeSet::new() };
        self.listed_at = (by_status && !is_ours).then(|| app.object.text(&["status", "sync", "revision"]).to_owned());
    }

    pub fn declare(&mut self, declarations: &[&Declaration]) {
        let objects = || declarations.iter().flat_map(|declaration| declaration.objects.values());
        let keys = |tracked: bool| {
            objects().filter(move |desired| desired.is_tracked() == tracked).map(|desired| desired.key.clone())
        };
        (self.declared, self.watched) = (Some(keys(true).collect()), keys(false).collect());
        let apps = objects()
            .filter(|desired| desired.key.is(GROUP, "Application") && desired.key.namespace == self.app.namespace);
        let child = |app: Application| {
            Some((app.name().to_owned(), app.spec.source.clone().filter(|_| targets_this_cluster(&app))?))
        };
        self.children = apps.filter_map(|desired| child(Application::new(desired.body.clone()))).collect();
    }

    /// The app is gone. Its ledger counts until it is released.
    pub fn withdraw(&mut self) {
        *self = Self {
            app: self.app.clone(),
            ledger: self.ledger.take(),
            declared: Some(BTreeSet::new()),
            ..Self::default()
        };
    }

    fn keys(&self) -> BTreeSet<&ObjectKey> {
        let stored = self.ledger.iter().flat_map(|ledger| ledger.entries().keys().chain(ledger.wanted()));
        stored
            .chain(self.declared.iter().flatten())
            .chain(&self.watched)
            .chain(&self.reserved)
            .chain(&self.listed)
            .collect()
    }

    fn declares(&self, key: &ObjectKey) -> bool {
        let by_ledger = || self.ledger.as_ref().is_some_and(|ledger| ledger.wanted().contains(key));
        self.listed.contains(key) || self.declared.as_ref().map_or_else(by_ledger, |declared| declared.contains(key))
    }

    fn stance(&self, key: &ObjectKey) -> Stance {
        let entry = self.ledger.as_ref().and_then(|ledger| ledger.get(key));
        Stance {
            entry: entry.map(|entry| (entry.claim.clone(), entry.state)),
            holds: entry.is_some() || self.reserved.contains(key) || self.listed.contains(key),
            declares: self.declares(key),
        }
    }

    fn has_seen(&self, moment: &Moment) -> bool {
        let same_commit = |commit: &Option<String>| commit.is_some() && *commit == moment.commit;
        let current = self.rendered.as_ref().filter(|render| render.spec == self.spec);
        current.is_some_and(|render| render.as_of >= moment.since || same_commit(&render.commit))
    }
}

/// All that other apps can see of one app's interest in one object.
#[derive(Default, PartialEq)]
struct Stance {
    entry: Option<(Claim, State)>,
    holds: bool,
    declares: bool,
}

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

    /// Apps on this repository that a parent declares, and has yet to create or to point at their folder.
    fn unborn(&self, url: &str, except: &str) -> Vec<String> {
        let is_there = |name: &str, source: &Source| {
            let reads_it = |post: &Post| {
                let [repository, path] =
                    ["repoURL", "path"].map(|field| post.spec["source"][field].as_str().unwrap_or_default());
                post.app.uid == except || (same_repository(repository, url) && path == source.path)
            };
            self.by_app.values().any(|post| post.app.name == name && reads_it(post))
        };
        let children = self.by_app.values().filter(|post| post.app.uid != except).flat_map(|post| &post.children);
        let unborn =
            children.filter(|(name, source)| same_repository(&source.repo_url, url) && !is_there(name, source));
        unborn.map(|(name, _)| name.clone()).collect()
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

    /// Asks the apps that follow the same repository to catch up with `moment`, and says which have not.
    pub fn siblings(&self, uid: &str, moment: &Moment) -> Siblings {
        let mut posts = lock(&self.0);
        let mut siblings = Siblings { broken: posts.unborn(&moment.url, uid), awaited: Vec::new() };
        for post in posts.by_app.values().filter(|post| post.app.uid != uid) {
            let revisions = post.follows.iter().filter(|(url, _)| same_repository(url, &moment.url));
            let revisions: Vec<&str> = revisions.map(|(_, revision)| revision.as_str()).collect();
            if revisions.is_empty() || (post.listed_at.is_some() && post.listed_at == moment.commit) {
                continue;
            }
            match post.rendered.as_ref().filter(|_| post.has_seen(moment)) {
                None => {
                    post.mailbox.send(|mail| mail.render_as_of = mail.render_as_of.max(Some(moment.since)));
                    siblings.awaited.push(post.app.name.clone());
                }
                Some(render) if !render.succeeded && moment.concerns(render, &revisions) => {
                    siblings.broken.push(post.app.name.clone());
                }
                Some(_) => {}
            }
        }
        if let Some(post) = posts.by_app.get_mut(uid) {
            post.listening = siblings != Siblings::default();
        }
        siblings.awaited.sort();
        siblings.broken.sort();
        siblings.broken.dedup();
        siblings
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
