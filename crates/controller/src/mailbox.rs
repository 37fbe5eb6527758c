//! How an app's task is told that something changed. Messages merge, so a busy task never falls behind.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Instant;

use tokio::sync::Notify;
use wharf_argo::Application;
use wharf_cluster::lock;
use wharf_manifest::ObjectKey;

#[derive(Default)]
pub struct Mail {
    /// The newest version of the app, and when it arrived.
    pub app: Option<(Application, Instant)>,
    /// Objects whose record in the index has changed.
    pub changed: BTreeSet<ObjectKey>,
    /// Another app needs to know what this one declares as of this time.
    pub render_as_of: Option<Instant>,
    /// An app here waits for this one, which another replica runs, to reach its newest revision.
    pub is_awaited: bool,
    /// When its repository last announced a push.
    pub pushed: Option<Instant>,
    /// Somebody else has changed its ledger, at this `resourceVersion`.
    pub ledger_version: Option<u64>,
    /// Settings or other apps have changed.
    pub nudged: bool,
    /// When the first of these messages came.
    pub since: Option<Instant>,
}

impl Mail {
    pub fn push(&mut self, at: Instant) {
        self.pushed = self.pushed.max(Some(at));
    }
}

#[derive(Default)]
pub struct Mailbox {
    mail: Mutex<Mail>,
    bell: Notify,
}

impl Mailbox {
    pub fn send(&self, write: impl FnOnce(&mut Mail)) {
        let mut mail = lock(&self.mail);
        mail.since.get_or_insert_with(Instant::now);
        write(&mut mail);
        self.bell.notify_one();
    }

    pub fn nudge(&self) {
        self.send(|mail| mail.nudged = true);
    }

    pub fn peek<T>(&self, read: impl FnOnce(&Mail) -> T) -> T {
        read(&lock(&self.mail))
    }

    pub fn take(&self) -> Mail {
        std::mem::take(&mut lock(&self.mail))
    }

    pub fn take_changed(&self) -> BTreeSet<ObjectKey> {
        std::mem::take(&mut lock(&self.mail).changed)
    }

    pub async fn rung(&self) {
        self.bell.notified().await;
    }
}
