//! What is known about the cluster, and about other apps, when a plan is made.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_manifest::{Object, ObjectKey, managers};

use crate::compare::Comparison;
use crate::digest::{Digest, Digester, rollout};
use crate::guard::Facts;
use crate::health::{self, Health};
use crate::ledger::Entry;

/// The field managers that we write managed objects as: those of the tools that we replace.
const OUR_MANAGERS: [&str; 3] = ["argocd-controller", "kustomize-controller", "helm-controller"];

/// All that is kept of a live object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub uid: String,
    pub digest: Digest,
    /// What the digest leaves out, so that a change of it is still news.
    pub rollout: Option<Box<str>>,
    pub terminating: bool,
    pub written_by_us: bool,
    pub health: Option<Health>,
}

impl Record {
    pub fn of(live: &Object, digester: &Digester) -> Self {
        Self {
            uid: live.uid().to_owned(),
            digest: digester.of_live(live),
            rollout: rollout(live).and_then(|count| count.as_str()).map(Box::from),
            terminating: live.is_terminating(),
            written_by_us: managers(live).any(|entry| is_ours(entry.name())),
            health: health::assess(live),
        }
    }
}

pub(crate) fn is_ours(manager: &str) -> bool {
    OUR_MANAGERS.contains(&manager)
}

/// What looking for an object gave. An error is never an absence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sight {
    Present(Arc<Record>),
    Absent,
    /// The server does not serve the kind in the declared version.
    Unserved,
    /// The settings forbid managing its kind.
    Excluded,
    Unknown(String),
}

impl Sight {
    pub fn record(&self) -> Option<&Arc<Record>> {
        match self {
            Self::Present(record) => Some(record),
            _ => None,
        }
    }

    pub fn digest(&self) -> Option<Digest> {
        self.record().map(|record| record.digest)
    }
}

/// Other apps' interest in an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Others {
    pub holder: Option<Holder>,
    /// An app that declares it.
    pub declared_by: Option<String>,
}

/// Another app that owns the object, or is about to.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub app: String,
    /// Whether that app was created before this one.
    pub older: bool,
    /// Its entry as stored. None while the entry is being written, or while another controller runs that app.
    pub entry: Option<Entry>,
    /// Another controller runs that app, so it will never store an entry.
    pub outside: bool,
}

#[derive(Debug, Default)]
pub struct Observed {
    pub live: BTreeMap<ObjectKey, Sight>,
    /// For declared objects; an error says why the server could not be asked.
    pub comparisons: BTreeMap<ObjectKey, Result<Arc<Comparison>, String>>,
    /// For objects that would be deleted.
    pub facts: BTreeMap<ObjectKey, Result<Facts, String>>,
    /// Only for objects that other apps have an interest in.
    pub others: BTreeMap<ObjectKey, Others>,
}

impl Observed {
    pub fn record(&self, key: &ObjectKey) -> Option<&Arc<Record>> {
        self.live.get(key)?.record()
    }

    pub fn comparison(&self, key: &ObjectKey) -> Option<&Arc<Comparison>> {
        self.comparisons.get(key)?.as_ref().ok()
    }

    pub fn holder(&self, key: &ObjectKey) -> Option<&Holder> {
        self.others.get(key)?.holder.as_ref()
    }

    pub fn declared_by(&self, key: &ObjectKey) -> Option<&str> {
        self.others.get(key)?.declared_by.as_deref()
    }
}
