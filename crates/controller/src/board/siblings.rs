//! An object that one app dropped may have moved to another. So the apps of a repository are heard before a delete.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use wharf_argo::Application;
use wharf_cluster::lock;
use wharf_engine::guard::Siblings;
use wharf_manifest::ObjectKey;
use wharf_source::same_repository;

use super::{Board, Folder, Post, Posts, mark};

/// An app that waits for more than so many is woken by one of them, and not by each.
const FEW: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Render {
    /// The revision was resolved no earlier than this.
    pub as_of: Instant,
    /// One for each source, or none if they could not be resolved.
    pub revisions: Vec<String>,
    pub succeeded: bool,
    /// The spec that was rendered.
    pub(super) spec: Arc<str>,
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
    pub fn of(app: &Application, as_of: Instant, revisions: Vec<String>, succeeded: bool) -> Self {
        Self { as_of, revisions, succeeded, spec: app.spec_text() }
    }
}

impl Moment {
    pub(super) fn is_among(&self, commits: &[String]) -> bool {
        self.commit.as_ref().is_some_and(|commit| commits.contains(commit))
    }

    /// Whether an app that follows `revisions`, and that failed, may be on the same branch. HEAD may be any.
    fn concerns(&self, failed: &Render, revisions: &[&str]) -> bool {
        let is_head = |revision: &&str| matches!(*revision, "" | "HEAD");
        let same_commit =
            (self.commit.is_some() && !failed.revisions.is_empty()).then(|| self.is_among(&failed.revisions));
        let ours = self.revision.as_str();
        revisions.contains(&ours) || same_commit.unwrap_or_else(|| is_head(&ours) || revisions.iter().any(is_head))
    }
}

impl Post {
    pub(super) fn ask_as_of(&self, as_of: Instant) {
        self.mailbox.send(|mail| mail.render_as_of = mail.render_as_of.max(Some(as_of)));
    }

    pub(super) fn has_seen(&self, moment: &Moment) -> bool {
        let current = self.rendered.as_ref().filter(|render| render.spec == self.spec);
        current.is_some_and(|render| render.as_of >= moment.since || moment.is_among(&render.revisions))
    }
}

impl Posts {
    /// Apps on this repository that a parent declares, and has yet to create or to point at their folder.
    fn unborn(&self, url: &str, except: &str) -> Vec<String> {
        // A Kustomization has no waves by which to create a child before it prunes what has moved there.
        let counts = |post: &&Post| post.app.uid != except || wharf_flux::Kind::of_app(&post.app.name).is_some();
        let children = self.by_app.values().filter(counts).flat_map(|post| &*post.children);
        let mut children = children.filter(|(_, folder)| same_repository(&folder.url, url)).peekable();
        let named = self.by_app.values().map(|post| (post.standing.name.as_str(), post));
        let by_name: HashMap<&str, &Post> = children.peek().map(|_| named.collect()).unwrap_or_default();
        let is_there = |app: &ObjectKey, folder: &Folder| {
            let is_it = |its: &Folder| same_repository(&its.url, url) && its.path == folder.path;
            let post = by_name.get(format!("{}/{}", app.namespace, app.name).as_str());
            post.is_some_and(|post| post.app.uid == except || post.folders.iter().any(is_it))
        };
        let unborn = children.filter(|(app, folder)| !is_there(app, folder));
        unborn.map(|(app, _)| app.name.clone()).collect()
    }
}

/// By name.
#[derive(Default)]
struct Unheard {
    awaited: Vec<String>,
    broken: Vec<String>,
    /// The UID of one that is awaited, and will be until its own post changes.
    straggler: Option<String>,
}

impl Posts {
    fn ask(&self, uid: &str, moment: &Moment, siblings: &mut Unheard) {
        siblings.broken.extend(self.unborn(&moment.url, uid));
        // Which apps another replica's parent declares is known only from a render of our own.
        for parent in self.by_app.values().filter(|it| it.is_elsewhere && !it.follows.is_empty() && it.is_parent()) {
            if !parent.has_seen(moment) {
                parent.ask_as_of(moment.since);
                siblings.awaited.push(parent.app.name.clone());
            }
        }
        for post in self.neighbours(uid) {
            let revisions = post.follows.iter().filter(|(url, _)| same_repository(url, &moment.url));
            let revisions: Vec<&str> = revisions.map(|(_, revision)| revision.as_str()).collect();
            if revisions.is_empty() || post.listed_at.as_ref().is_some_and(|commits| moment.is_among(commits)) {
                continue;
            }
            match post.rendered.as_ref().filter(|_| post.has_seen(moment)) {
                None => {
                    post.ask_as_of(moment.since);
                    siblings.straggler.get_or_insert_with(|| post.app.uid.clone());
                    siblings.awaited.push(post.app.name.clone());
                }
                Some(render) if !render.succeeded && moment.concerns(render, &revisions) => {
                    siblings.broken.push(post.app.name.clone());
                }
                // The newer commit may have moved the object back.
                Some(render) if revisions.contains(&moment.revision.as_str()) && self.catch_up(uid, render, moment) => {
                    siblings.awaited.push(post.app.name.clone());
                }
                Some(_) => {}
            }
        }
    }

    /// Whether a sibling's render is of a newer commit than the app has seen. If so, the app is made to look again.
    fn catch_up(&self, uid: &str, theirs: &Render, moment: &Moment) -> bool {
        let is_behind = |ours: &Render| {
            ours.as_of < theirs.as_of && moment.is_among(&ours.revisions) && !moment.is_among(&theirs.revisions)
        };
        let behind = self.by_app.get(uid).filter(|post| post.rendered.as_ref().is_some_and(is_behind));
        behind.inspect(|post| post.ask_as_of(theirs.as_of)).is_some()
    }

    /// The other apps of its cluster.
    fn neighbours<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a Post> {
        let cluster = self.by_app.get(uid).map(|post| &post.stakes.cluster);
        self.by_app.values().filter(move |post| post.app.uid != uid && Some(&post.stakes.cluster) == cluster)
    }
}

impl Board {
    /// Whether the two apps are in one cluster.
    pub fn are_neighbours(&self, one: &str, other: &str) -> bool {
        let posts = lock(&self.posts);
        posts.by_app.get(one).map(|post| &post.stakes.cluster)
            == posts.by_app.get(other).map(|post| &post.stakes.cluster)
    }

    /// Asks the apps that follow the same repositories to catch up with `moments`, and says which have not.
    pub fn siblings(&self, uid: &str, moments: &[Moment]) -> Siblings {
        let (mut posts, mut unheard) = (lock(&self.posts), Unheard::default());
        moments.iter().for_each(|moment| posts.ask(uid, moment, &mut unheard));
        let Unheard { awaited, broken, straggler } = unheard;
        // If each of many renders woke each of many apps, a commit would cost their product.
        let straggler = straggler.filter(|_| awaited.len() > FEW);
        mark(&mut posts.listening, uid, straggler.is_none() && !(awaited.is_empty() && broken.is_empty()));
        if let Some(straggler) = straggler {
            posts.listening_to.entry(straggler).or_default().insert(uid.to_owned());
        }
        drop(posts);
        let [awaited, broken] = [awaited, broken].map(|mut names| {
            names.sort_unstable();
            names.dedup();
            names.into()
        });
        Siblings { awaited, broken }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mailbox::Mailbox;

    /// How often an app that wants to prune is woken while so many siblings render, one after the other.
    fn wakes_among(count: usize) -> usize {
        let (board, mailbox) = (Board::new("here"), Arc::<Mailbox>::default());
        let (url, revision, since) = ("https://example.com/all".to_owned(), "main".to_owned(), Instant::now());
        for uid in (0..=count).map(|number| number.to_string()) {
            board.update(&uid, |post| {
                (post.app.uid, post.app.name) = (uid.clone(), uid.clone());
                post.follows = vec![(url.clone(), revision.clone())];
            });
        }
        board.update("0", |post| post.deliver_to(mailbox.clone()));
        let moments = [Moment { url, revision, commit: None, since }];
        let (mut awaited, mut wakes) = (board.siblings("0", &moments).awaited.len(), 0);
        assert_eq!(awaited, count);
        for number in 1..=count {
            let render = Render { as_of: since, revisions: Vec::new(), succeeded: true, spec: Arc::default() };
            board.update(&number.to_string(), |post| post.rendered = Some(render));
            if mailbox.take().nudged {
                (awaited, wakes) = (board.siblings("0", &moments).awaited.len(), wakes + 1);
            }
        }
        assert_eq!(awaited, 0);
        wakes
    }

    #[test]
    fn an_app_hears_each_of_a_few_siblings_and_the_last_of_many() {
        assert_eq!(wakes_among(FEW), FEW);
        assert!(wakes_among(1000) < 100);
    }
}
