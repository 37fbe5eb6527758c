//! One app's entry on the board.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use wharf_argo::admission::Rules;
use wharf_argo::depends::Standing;
use wharf_argo::spec::Source;
use wharf_argo::takeover::listed_as_declared;
use wharf_argo::{Application, GROUP};
use wharf_engine::desired::Declaration;
use wharf_engine::ledger::{AppId, Claim, Ledger, State};
use wharf_manifest::ObjectKey;

use super::Render;
use crate::mailbox::Mailbox;
use crate::surroundings::Surroundings;

/// What one app has made known.
#[derive(Default)]
pub struct Post {
    pub app: AppId,
    pub mailbox: Arc<Mailbox>,
    /// As stored.
    pub ledger: Option<Arc<Ledger>>,
    /// Any object may be in it.
    pub has_newer_ledger: bool,
    /// None until it has rendered. Its ledger speaks for it till then.
    pub declared: Option<BTreeSet<ObjectKey>>,
    /// Objects that it compares without declaring them.
    pub watched: BTreeSet<ObjectKey>,
    /// The apps that it declares, with the repository and the folder of each.
    pub(super) children: Vec<(ObjectKey, Source)>,
    pub rendered: Option<Render>,
    /// Its newest spec. A render of an older one says nothing of what it declares now.
    pub(super) spec: Value,
    /// Entries that are being written.
    pub(super) reserved: BTreeSet<ObjectKey>,
    /// What its status lists, and at which commit, while another controller runs it or it has no ledger yet.
    pub(super) listed: BTreeSet<ObjectKey>,
    pub(super) listed_at: Option<Vec<String>>,
    /// Repositories and revisions.
    pub(super) follows: Vec<(String, String)>,
    /// It waits to hear from its siblings.
    pub(super) listening: bool,
    /// It waits for the apps that it depends on.
    pub(super) depending: bool,
    pub(super) standing: Standing,
    rules: Option<Arc<Rules>>,
    /// Of its destination. Empty if that names no cluster.
    pub(super) server: String,
    /// Where the objects of this post are.
    pub(super) cluster: Arc<str>,
}

impl Post {
    /// Takes in the app's object. Its status counts as its word unless it is ours and has a ledger.
    pub fn describe(&mut self, app: &Application, is_ours: bool, around: &Surroundings) {
        let present = !app.object.is_terminating();
        (self.server, self.rules) = (around.server_of(app), Some(around.rules.clone()));
        let sources = app.sources().iter().filter(|_| present);
        let by_status = present && !(is_ours && self.ledger.is_some());
        self.app = app.id();
        self.follows = sources.map(|source| (source.repo_url.clone(), source.target_revision.clone())).collect();
        self.listed = if by_status { listed_as_declared(app) } else { BTreeSet::new() };
        self.listed_at = (by_status && !is_ours).then(|| app.compared().all_revisions().to_vec());
    }

    pub fn declare(&mut self, declarations: &[&Declaration]) {
        let objects = || declarations.iter().flat_map(|declaration| declaration.objects.values());
        let keys = |tracked: bool| {
            objects().filter(move |desired| desired.is_tracked() == tracked).map(|desired| desired.key.clone())
        };
        (self.declared, self.watched) = (Some(keys(true).collect()), keys(false).collect());
        let apps = objects().filter(|desired| {
            desired.key.is(GROUP, "Application")
                && self.rules.as_ref().is_some_and(|rules| rules.namespaces.contains(&desired.key.namespace))
        });
        let sources = |app: Application| {
            app.sources().iter().map(|source| (app.object.key(), source.clone())).collect::<Vec<_>>()
        };
        self.children = apps.flat_map(|desired| sources(Application::new(desired.body.clone()))).collect();
    }

    /// Until its destination has been reached, an app is where its ledger says.
    pub(super) fn settle_in(&mut self, destination: Option<&Arc<str>>) {
        let by_ledger = || self.ledger.as_ref().map(|ledger| ledger.cluster().into());
        self.cluster = destination.cloned().or_else(by_ledger).unwrap_or_default();
        if let Some(ledger) = self.ledger.as_mut().filter(|ledger| *ledger.cluster() != *self.cluster) {
            Arc::make_mut(ledger).face(&self.cluster);
        }
    }

    /// The app is gone. Its ledger counts until it is released.
    pub fn withdraw(&mut self) {
        *self = Self {
            app: self.app.clone(),
            ledger: self.ledger.take(),
            has_newer_ledger: self.has_newer_ledger,
            declared: Some(BTreeSet::new()),
            ..Self::default()
        };
    }

    pub(super) fn keys(&self) -> BTreeSet<&ObjectKey> {
        let stored = self.ledger.iter().flat_map(|ledger| ledger.entries().keys().chain(ledger.wanted()));
        let hooks = self.ledger.iter().flat_map(|ledger| ledger.journal().objects()).map(|entry| &entry.object);
        stored
            .chain(hooks)
            .chain(self.declared.iter().flatten())
            .chain(&self.watched)
            .chain(&self.reserved)
            .chain(&self.listed)
            .collect()
    }

    pub(super) fn declares(&self, key: &ObjectKey) -> bool {
        let by_ledger = || self.ledger.as_ref().is_some_and(|ledger| ledger.wanted().contains(key));
        self.listed.contains(key) || self.declared.as_ref().map_or_else(by_ledger, |declared| declared.contains(key))
    }

    pub(super) fn stance(&self, key: &ObjectKey) -> Stance {
        let entry = self.ledger.as_ref().and_then(|ledger| ledger.get(key));
        Stance {
            entry: entry.map(|entry| (entry.claim.clone(), entry.state)),
            holds: entry.is_some() || self.reserved.contains(key) || self.listed.contains(key),
            declares: self.declares(key),
        }
    }
}

/// All that other apps can see of one app's interest in one object.
#[derive(Default, PartialEq)]
pub(super) struct Stance {
    pub(super) entry: Option<(Claim, State)>,
    pub(super) holds: bool,
    pub(super) declares: bool,
}
