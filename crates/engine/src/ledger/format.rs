//! The stored form of a ledger: the `spec` of a `Ledger` object.
//!
//! Every later release must read what this one writes. Add optional fields freely; anything else needs a new
//! [`FORMAT`] and a migration.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharf_manifest::{FieldSet, ObjectKey, to_canonical_json};

use super::journal::Journal;
use super::{AppId, Claim, Entry, Origin, State};
use crate::desired::Slot;
use crate::guard::{Protection, Protections, Report};

pub const FORMAT: u32 = 1;

/// One part of the record of the objects that an app owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Chunk {
    /// The version of this format.
    pub format: u32,
    pub app: App,
    /// The place of this chunk in its ledger, from 0.
    pub index: usize,
    /// In chunk 0: how many chunks there must be. It is 0 while the ledger is being started or released.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chunks: usize,
    /// In chunk 0: the tracking labels that have been written for the app.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark_labels: Vec<String>,
    /// In chunk 0: the tracking annotations that have been written for the app.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark_annotations: Vec<String>,
    /// In chunk 0: the app's hooks, by cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: Vec<Journal>,
    #[serde(default)]
    pub entries: Vec<Row>,
}

/// The app that owns the objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct App {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    /// When the app was created. Of two claims on one object, the older app's wins.
    #[schemars(with = "String")]
    pub created: Timestamp,
}

/// One object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The UID of the cluster's kube-system namespace.
    pub cluster: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    pub name: String,
    /// Absent for an object that is about to be created, or only wanted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// When its creation was announced, while it has no UID.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub intended_at: Option<Timestamp>,
    /// Whether it existed before the app declared it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: bool,
    /// Owned (the default), Wanted (declared but not owned), Inherited, Offered, PruneRequested or Deleting.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub state: RowState,
    /// A keyed digest of the declared state, when it last matched the live one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub desired: String,
    /// A keyed digest of the live state at that time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live: String,
    /// The names of declared fields that the object's managedFields do not credit to us, in their format.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: String,
    /// The file that last declared it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: String,
    /// Confirm or Never, if Git says so about pruning it and the live object does not yet.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub prune: Protection,
    /// The same, for the deletion of the app.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub delete: Protection,
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: Option<Held>,
    /// Whether secret values were rendered into it, so that its own are masked like a Secret's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confidential: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum RowState {
    #[default]
    Owned,
    Wanted,
    Inherited,
    Offered,
    PruneRequested,
    Deleting,
}

/// What was reported when its deletion was held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Held {
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The approval that the app had already, which does not count.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub earlier_approval: Option<Timestamp>,
    /// The reasons, and the UIDs at stake.
    pub stakes: Vec<String>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Chunk {
    pub(super) fn empty(app: &AppId, index: usize) -> Self {
        let AppId { created, uid, namespace, name } = app.clone();
        let (mark_labels, mark_annotations, hooks, entries) = Default::default();
        let app = App { uid, namespace, name, created };
        Self { format: FORMAT, app, index, chunks: 0, mark_labels, mark_annotations, hooks, entries }
    }

    pub fn app_id(&self) -> AppId {
        let App { uid, namespace, name, created } = self.app.clone();
        AppId { created, uid, namespace, name }
    }

    pub(super) fn marks(&self) -> BTreeSet<Slot> {
        let labels = self.mark_labels.iter().cloned().map(Slot::Label);
        labels.chain(self.mark_annotations.iter().cloned().map(Slot::Annotation)).collect()
    }

    pub(super) fn add_mark(&mut self, slot: &Slot) {
        match slot {
            Slot::Label(key) => self.mark_labels.push(key.clone()),
            Slot::Annotation(key) => self.mark_annotations.push(key.clone()),
        }
    }
}

impl Row {
    pub(super) fn wanted(cluster: &str, key: &ObjectKey) -> Self {
        let ObjectKey { group, kind, namespace, name } = key.clone();
        Self { cluster: cluster.to_owned(), group, kind, namespace, name, state: RowState::Wanted, ..Self::default() }
    }

    pub(super) fn of(cluster: &str, key: &ObjectKey, entry: &Entry) -> Self {
        let (desired, live) =
            entry.matched.map(|(desired, live)| (desired.to_string(), live.to_string())).unwrap_or_default();
        let held = |report: &Report| Held {
            since: report.since,
            earlier_approval: report.earlier_approval,
            stakes: report.stakes.iter().cloned().collect(),
        };
        Self {
            uid: entry.uid().map(str::to_owned),
            intended_at: if let Claim::Intent(since) = entry.claim { Some(since) } else { None },
            adopted: entry.origin == Origin::Adopted,
            confidential: entry.confidential,
            state: match entry.state {
                State::Owned => RowState::Owned,
                State::Inherited => RowState::Inherited,
                State::Offered => RowState::Offered,
                State::PruneRequested => RowState::PruneRequested,
                State::Deleting => RowState::Deleting,
            },
            desired,
            live,
            fields: if entry.fields.is_empty() { String::new() } else { to_canonical_json(&entry.fields.to_json()) },
            file: entry.file.clone(),
            prune: entry.protections.prune,
            delete: entry.protections.delete,
            held: entry.report.as_ref().map(held),
            ..Self::wanted(cluster, key)
        }
    }

    pub(super) fn address(&self) -> (String, ObjectKey) {
        (self.cluster.clone(), ObjectKey::new(&self.group, &self.kind, &self.namespace, &self.name))
    }

    /// None for an object that is only wanted.
    pub(super) fn entry(&self) -> Option<Entry> {
        let report = |held: &Held| Report {
            since: held.since,
            earlier_approval: held.earlier_approval,
            stakes: held.stakes.iter().cloned().collect(),
        };
        Some(Entry {
            confidential: self.confidential,
            state: match self.state {
                RowState::Wanted => return None,
                RowState::Owned => State::Owned,
                RowState::Inherited => State::Inherited,
                RowState::Offered => State::Offered,
                RowState::PruneRequested => State::PruneRequested,
                RowState::Deleting => State::Deleting,
            },
            claim: self.uid.clone().map_or(Claim::Intent(self.intended_at.unwrap_or_default()), Claim::Uid),
            origin: if self.adopted { Origin::Adopted } else { Origin::Created },
            matched: self.desired.parse().ok().zip(self.live.parse().ok()),
            fields: Arc::new(FieldSet::from_json(&serde_json::from_str(&self.fields).unwrap_or_default())),
            file: self.file.clone(),
            protections: Protections { prune: self.prune, delete: self.delete },
            report: self.held.as_ref().map(report),
        })
    }

    /// No less than its length as JSON.
    pub(super) fn size(&self) -> usize {
        let stakes = self.held.iter().flat_map(|held| &held.stakes).map(|stake| stake.len() + 3).sum::<usize>();
        450 + self.group.len()
            + self.kind.len()
            + self.namespace.len()
            + self.name.len()
            + 2 * (self.fields.len() + self.file.len())
            + stakes
    }
}
