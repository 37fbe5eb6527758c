//! Hooks: objects that are created for their effect, at a fixed point of a sync or of an app's deletion.
//!
//! Unlike a write, a hook must not be repeated, so its progress is stored in the ledger's [`Journal`]:
//!
//! ```text
//! store the intent ─► create it, with a finalizer and a stamp ─► store its result ─► remove the finalizer
//! ```
//!
//! After a crash the stamp tells whether the intent was carried out, and the finalizer has kept the object there to
//! be asked, even if it has finished and removed itself. Delete policies act only on results that are stored.

mod course;
mod findings;
mod keeper;
mod launch;
mod script;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wharf_manifest::ObjectKey;

pub use self::course::Course;
pub use self::findings::{Findings, Found, Setback};
pub use self::keeper::Keeper;
pub use self::script::Script;
use crate::desired::Desired;
use crate::ledger::journal::Journal;
use crate::request::Request;
use crate::sync::Step;

/// Keeps a hook's object until its result is stored. It has Argo CD's name, so that either of us can remove it.
pub const FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";
/// The annotation that names the app, the attempt and the phase that a hook's object was written for.
pub const STAMP: &str = "wharfinger.dev/hook-run";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
    PreDelete,
    PostDelete,
}

impl Phase {
    pub const OF_A_SYNC: [Self; 4] = [Self::PreSync, Self::Sync, Self::PostSync, Self::SyncFail];
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug)]
pub struct Hook {
    /// Without a name, it gets one for each sync from its `generateName`.
    pub desired: Arc<Desired>,
    pub phases: BTreeSet<Phase>,
    pub policy: DeletePolicy,
}

impl Hook {
    /// For one with a generated name, the name is the part that all its objects share.
    pub fn key(&self) -> ObjectKey {
        let Desired { key, body, .. } = &*self.desired;
        let name = if key.name.is_empty() { body.text(&["metadata", "generateName"]) } else { &key.name };
        ObjectKey { name: name.to_owned(), ..key.clone() }
    }
}

/// When a hook's object is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeletePolicy {
    pub before_creation: bool,
    pub on_success: bool,
    pub on_failure: bool,
}

/// What to do next. Whatever a move finds out goes into the [`Findings`].
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// A step with the app's ordinary objects, a wait, or the end.
    Step(Step),
    /// Read these objects live.
    Look(Vec<ObjectKey>),
    /// Read what the guards need to know.
    Inspect(ObjectKey),
    DryRun(Request),
    /// Put this into the ledger, and store that.
    Store(Journal),
    /// After the pause, send the request.
    Start(Request, Duration),
    /// Remove the finalizer from the object with this UID.
    Unpin(ObjectKey, String),
    /// With the stored ledger's warrant.
    Delete(ObjectKey),
}

/// The error is the move that must be made before the question can be answered.
type Then<T = ()> = Result<T, Box<Move>>;

fn first<T>(next: Move) -> Then<T> {
    Err(Box::new(next))
}
