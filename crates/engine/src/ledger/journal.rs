//! The ledger's record of hooks: the objects that they left, and how far the last attempt to run them came.
//!
//! It is kept apart from the entries, so no plan ever sees a hook. A release that knows no hooks ignores it, and so
//! cannot take one for an object that Git dropped. These types are a part of the stored format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharf_manifest::ObjectKey;

use super::format::is_default;
use crate::hook::{Hook, Phase};

/// Hooks with generated names and no delete policy pile up. Beyond this many, the oldest are left to themselves.
const MOST_OBJECTS: usize = 500;
const MOST_FAILURES: usize = 10;
const LONGEST_MESSAGE: usize = 600;

/// The app's hooks in one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Journal {
    /// The UID of the cluster's kube-system namespace.
    pub(super) cluster: String,
    /// The oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) objects: Vec<HookEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) attempt: Option<Attempt>,
}

/// The object of a hook. It is never pruned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HookEntry {
    #[serde(with = "Address")]
    pub object: ObjectKey,
    /// Absent while it is about to be created.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// Whether something else created it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: bool,
    /// Whether it may still have the hook finalizer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
    /// Whether a delete may be under way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleting: bool,
    /// Whether secret values were rendered into it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confidential: bool,
}

/// One attempt at a sync, or at the hooks before or after the app's deletion.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub id: String,
    /// In the order in which they began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs: Vec<Run>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: Vec<Failure>,
    /// Whether somebody stopped it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: bool,
    /// Whether all its hooks have ended, and their delete policies have been followed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub over: bool,
}

/// One hook in one phase.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    #[serde(with = "Address")]
    pub object: ObjectKey,
    /// PreSync, Sync, PostSync, SyncFail, PreDelete or PostDelete.
    #[schemars(with = "String")]
    pub phase: Phase,
    /// Intended, Running, Succeeded or Failed.
    #[schemars(with = "String")]
    pub state: RunState,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// A keyed digest of the hook as Git declared it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub desired: String,
    /// Whether its object is to be deleted if the attempt succeeds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete_on_success: bool,
    /// Whether its object is to be deleted if the attempt fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete_on_failure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunState {
    /// Its create may or may not have been sent.
    Intended,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    #[serde(with = "Address")]
    pub object: ObjectKey,
    pub message: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "ObjectKey")]
struct Address {
    #[serde(default, skip_serializing_if = "is_default")]
    group: String,
    kind: String,
    #[serde(default, skip_serializing_if = "is_default")]
    namespace: String,
    name: String,
}

impl Run {
    pub fn new(object: ObjectKey, phase: Phase, state: RunState, message: &str) -> Self {
        let (desired, delete_on_success, delete_on_failure) = Default::default();
        Self { object, phase, state, message: clip(message), desired, delete_on_success, delete_on_failure }
    }

    pub fn is_of(&self, hook: &Hook) -> bool {
        self.desired == hook.desired.digest.to_string()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, RunState::Succeeded | RunState::Failed)
    }

    /// Adds to what the message says already.
    pub(crate) fn note(&mut self, words: &str) {
        let parts: Vec<&str> = [&self.message, words].into_iter().filter(|part| !part.is_empty()).collect();
        self.message = clip(&parts.join("; "));
    }
}

impl Attempt {
    pub fn run(&self, phase: Phase, key: &ObjectKey) -> Option<&Run> {
        self.runs.iter().find(|run| run.phase == phase && run.object == *key)
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| !run.has_ended())
    }

    pub(crate) fn fail(&mut self, failures: Vec<(ObjectKey, String)>) {
        let failure = |(object, message): (ObjectKey, String)| Failure { object, message: clip(&message) };
        self.failures = failures.into_iter().take(MOST_FAILURES).map(failure).collect();
    }
}

impl Journal {
    pub(super) fn new(cluster: &str) -> Self {
        Self { cluster: cluster.to_owned(), ..Self::default() }
    }

    pub fn objects(&self) -> &[HookEntry] {
        &self.objects
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&HookEntry> {
        self.objects.iter().find(|entry| entry.object == *key)
    }

    /// The last one, which may be over.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempt.as_ref()
    }

    /// Whether no attempt is under way, and no finalizer is left to remove.
    pub fn is_at_rest(&self) -> bool {
        self.attempt.as_ref().is_none_or(|attempt| attempt.over) && !self.objects.iter().any(|entry| entry.pinned)
    }

    /// Frees the id for a new attempt, and tells whether it was taken.
    pub fn forget_attempt(&mut self, id: &str) -> bool {
        self.attempt.take_if(|attempt| attempt.over && attempt.id == id).is_some()
    }

    /// Reopens an attempt that has failed. The hooks that succeeded, and whose objects were kept, do not run again.
    pub fn reopen(&mut self, id: &str) {
        let kept = |run: &Run| run.state == RunState::Succeeded && !run.delete_on_failure;
        if let Some(Attempt { id, runs, .. }) = self.attempt.take_if(|attempt| attempt.over && attempt.id == id) {
            self.attempt = Some(Attempt { id, runs: runs.into_iter().filter(kept).collect(), ..Attempt::default() });
        }
    }

    /// Takes up a hook that the tool before us left behind.
    pub fn adopt(&mut self, key: &ObjectKey, uid: &str) {
        self.enter(key, Some(uid));
    }

    /// The entry of this very object, or of the intent to create one. If it is new, the object counts as adopted.
    pub(crate) fn enter(&mut self, key: &ObjectKey, uid: Option<&str>) -> &mut HookEntry {
        let old = self.objects.extract_if(.., |entry| entry.object == *key).last();
        let oldest = self.objects.iter().position(|entry| !entry.pinned);
        if let Some(oldest) = oldest.filter(|_| self.objects.len() >= MOST_OBJECTS) {
            self.objects.remove(oldest);
        }
        let pinned = old.as_ref().is_some_and(|old| old.pinned);
        let new = HookEntry {
            object: key.clone(),
            uid: uid.map(Into::into),
            adopted: uid.is_some(),
            pinned,
            deleting: false,
            confidential: old.as_ref().is_some_and(|old| old.confidential),
        };
        let place = self.objects.len();
        self.objects.push(old.filter(|old| old.uid == new.uid).unwrap_or(new));
        &mut self.objects[place]
    }

    pub(crate) fn forget(&mut self, key: &ObjectKey) {
        self.objects.retain(|entry| entry.object != *key);
    }

    /// Adds the run, or replaces that of the same hook and phase.
    pub(crate) fn put(&mut self, run: Run) {
        let runs = &mut self.attempt.get_or_insert_default().runs;
        match runs.iter_mut().find(|old| old.phase == run.phase && old.object == run.object) {
            Some(old) => *old = run,
            None => runs.push(run),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.attempt.is_none()
    }
}

fn clip(text: &str) -> String {
    text.chars().take(LONGEST_MESSAGE).collect()
}
