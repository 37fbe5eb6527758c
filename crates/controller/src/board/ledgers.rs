//! Puts stored ledgers on the board, whichever replica stored them.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_cluster::{Shelf, lock};

use super::{Board, Post};

impl Post {
    /// What a damaged ledger last held still counts.
    fn shelve(&mut self, shelf: &Shelf, version: u64) {
        if let Ok(ledger) = shelf.ledger() {
            self.stakes.ledger = ledger.cloned();
        }
        (self.has_newer_ledger, self.ledger_version) = (shelf.is_newer(), version.max(self.ledger_version));
        if let Some(app) = shelf.app.as_ref().filter(|_| self.app.uid.is_empty()) {
            self.app = app.clone();
        }
    }
}

impl Board {
    /// Makes known what has just been read or written for the app, which ends its reservations.
    pub fn stored(&self, uid: &str, shelf: &Shelf) {
        self.update(uid, |post| {
            // Another replica has written it since.
            if shelf.is_empty() || shelf.version() >= post.mirrored_version {
                post.shelve(shelf, shelf.version());
            }
            if !post.stakes.reserved.is_empty() {
                post.stakes.reserved = Arc::default();
            }
        });
    }

    /// Takes in what another replica has stored, unless something newer is known.
    pub fn heard(&self, uid: &str, shelf: &Shelf, version: u64) {
        let mut posts = lock(&self.posts);
        if posts.by_app.get(uid).map_or(shelf.is_empty(), |post| post.ledger_version >= version) {
            return;
        }
        posts.update(uid, |post| {
            post.shelve(shelf, version);
            post.mirrored_version = shelf.version();
            post.mailbox.send(|mail| mail.ledger_version = Some(version));
        });
        if shelf.is_empty() && posts.by_app.get(uid).is_some_and(|post| post.standing.name.is_empty()) {
            posts.remove(uid);
        }
    }

    /// Of the apps that have a ledger.
    pub fn ledger_versions(&self) -> BTreeMap<String, u64> {
        let posts = lock(&self.posts);
        let stored = posts.by_app.iter().filter(|(_, post)| post.stakes.ledger.is_some() || post.has_newer_ledger);
        stored.map(|(uid, post)| (uid.to_string(), post.ledger_version)).collect()
    }

    pub fn nudge_if_elsewhere(&self, uid: &str) {
        lock(&self.posts)
            .by_app
            .get(uid)
            .into_iter()
            .filter(|post| post.is_elsewhere)
            .for_each(|it| it.mailbox.nudge());
    }

    /// Whether the app declares something of which its ledger knows nothing yet.
    pub fn outruns_ledger(&self, uid: &str) -> bool {
        lock(&self.posts).by_app.get(uid).is_some_and(|Post { stakes, .. }| {
            let is_stored = |key| stakes.entry(key).is_some() || stakes.is_wanted(key);
            !stakes.declared.iter().flat_map(|keys| keys.iter()).all(is_stored)
        })
    }
}
