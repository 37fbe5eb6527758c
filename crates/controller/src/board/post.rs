//! One app's entry on the board.

use std::sync::Arc;

use wharf_argo::admission::Rules;
use wharf_argo::depends::Standing;
use wharf_argo::spec::Source;
use wharf_argo::takeover::listed_as_declared;
use wharf_argo::{Application, GROUP, IN_CLUSTER_SERVER};
use wharf_engine::desired::Declaration;
use wharf_engine::ledger::AppId;
use wharf_flux::Kind;
use wharf_manifest::{Object, ObjectKey};

use super::Render;
use super::stakes::{Stakes, replace};
use crate::flux::{app_of, source_of};
use crate::mailbox::Mailbox;
use crate::surroundings::Surroundings;

/// What one app has made known.
#[derive(Default)]
pub struct Post {
    pub app: AppId,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) stakes: Stakes,
    /// Any object may be in it.
    pub(super) has_newer_ledger: bool,
    /// The `resourceVersion` as of which its ledger is known.
    pub(super) ledger_version: u64,
    /// That of the last that another replica stored.
    pub(super) mirrored_version: u64,
    /// Its task here stands aside for another replica's.
    pub(super) is_elsewhere: bool,
    pub(super) is_ours: bool,
    /// The apps that it declares, with the repository and the folder of each.
    pub(super) children: Arc<[(ObjectKey, Folder)]>,
    pub rendered: Option<Render>,
    /// Its newest spec, as text. A render of an older one says nothing of what it declares now.
    pub(super) spec: Arc<str>,
    /// Those of that spec.
    pub(super) folders: Vec<Folder>,
    /// The commit of what its status lists, while another controller runs it.
    pub(super) listed_at: Option<Vec<String>>,
    /// Repositories and revisions.
    pub(super) follows: Vec<(String, String)>,
    pub(super) standing: Standing,
    rules: Option<Arc<Rules>>,
    /// Of its destination. Empty if that names no cluster.
    pub(super) server: String,
}

/// Where one source of an app is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    pub url: String,
    pub revision: String,
    pub path: String,
}

impl Folder {
    pub fn of(source: &Source) -> Self {
        Self { url: source.repo_url.clone(), revision: source.target_revision.clone(), path: source.path.clone() }
    }
}

impl Post {
    /// Takes in the app's object. Its status counts as its word unless it is ours and has a ledger.
    pub fn describe(&mut self, app: &Application, is_ours: bool, around: &Surroundings) {
        let present = !app.object.is_terminating();
        (self.server, self.rules) = (around.server_of(app), Some(around.rules.clone()));
        // A tenant that may not read a source must not hold up the prunes of those who may.
        let is_barred = |it: &Object| around.flux.check_reference(it.namespace(), &source_of(it)).is_err();
        let sources = app.sources().iter().filter(|_| present && !app.stands_for.as_deref().is_some_and(is_barred));
        let by_status = present && !(is_ours && self.stakes.ledger.is_some());
        (self.app, self.is_ours) = (app.id(), is_ours);
        self.follows = sources.map(|source| (source.repo_url.clone(), source.target_revision.clone())).collect();
        let listed = if by_status { listed_as_declared(app) } else { Default::default() };
        replace(&mut self.stakes.listed, listed.iter());
        self.listed_at = (by_status && !is_ours).then(|| match &app.stands_for {
            // Flux names the revision that it attempts before its inventory is of that.
            Some(object) => vec![object.text(&["status", "lastAppliedRevision"]).to_owned()],
            None => app.compared().all_revisions().to_vec(),
        });
        if self.is_elsewhere && self.rendered.as_ref().is_some_and(|render| !present || render.spec != self.spec) {
            self.forget_render();
        }
    }

    pub(super) fn note_spec(&mut self, app: &Application, spec: Arc<str>, standing: Standing) {
        (self.spec, self.standing, self.folders) = (spec, standing, app.sources().iter().map(Folder::of).collect());
    }

    /// Its task starts from a ledger that was loaded earlier, and may have missed a change.
    pub fn deliver_to(&mut self, mailbox: Arc<Mailbox>) {
        if let Some(version) = self.mailbox.take().ledger_version {
            mailbox.send(|mail| mail.ledger_version = Some(version));
        }
        self.mailbox = mailbox;
    }

    pub fn set_elsewhere(&mut self, is_elsewhere: bool) {
        (self.is_elsewhere, self.stakes.is_second_hand) = (is_elsewhere, is_elsewhere);
        if is_elsewhere {
            self.forget_render();
            self.stakes.reserved = Arc::default();
        }
    }

    pub fn forget_render(&mut self) {
        (self.rendered, self.stakes.declared, self.stakes.watched, self.children) = Default::default();
    }

    pub fn declare(&mut self, declarations: &[&Declaration]) {
        let objects = || declarations.iter().flat_map(|declaration| declaration.objects.values());
        let keys = |tracked: bool| {
            let mut keys: Vec<_> = objects().filter(|it| it.is_tracked() == tracked).map(|it| &it.key).collect();
            keys.sort();
            keys.dedup();
            keys.into_iter()
        };
        replace(self.stakes.declared.get_or_insert_default(), keys(true));
        replace(&mut self.stakes.watched, keys(false));
        let is_run = |key: &ObjectKey| match Kind::of(key) {
            Some(_) => self.server == IN_CLUSTER_SERVER,
            None => self.rules.as_ref().is_some_and(|rules| rules.namespaces.contains(&key.namespace)),
        };
        let apps = objects().filter(|it| is_app(&it.key) && is_run(&it.key));
        let folders = |app: Application| {
            app.sources().iter().map(|source| (app.object.key(), Folder::of(source))).collect::<Vec<_>>()
        };
        self.children = apps.flat_map(|it| folders(app_of(Kind::of(&it.key), it.body.clone()))).collect();
    }

    /// Whether it has declared other apps before.
    pub(super) fn is_parent(&self) -> bool {
        let mut keys = self.stakes.ledger.iter().flat_map(|ledger| ledger.entries().keys().chain(ledger.wanted()));
        keys.any(is_app)
    }

    /// Until its destination has been reached, an app is where its ledger says.
    pub(super) fn settle_in(&mut self, destination: Option<&Arc<str>>) {
        let Stakes { cluster, ledger, .. } = &mut self.stakes;
        let by_ledger = || ledger.as_ref().map(|ledger| ledger.cluster().into());
        *cluster = destination.cloned().or_else(by_ledger).unwrap_or_default();
        if let Some(ledger) = ledger.as_mut().filter(|ledger| *ledger.cluster() != **cluster) {
            Arc::make_mut(ledger).face(cluster);
        }
    }

    /// The app is gone. Its ledger counts until it is released.
    pub fn withdraw(&mut self) {
        let stakes = Stakes { ledger: self.stakes.ledger.take(), declared: Some(Arc::default()), ..Stakes::default() };
        let (has_newer_ledger, ledger_version) = (self.has_newer_ledger, self.ledger_version);
        *self = Self { app: self.app.clone(), stakes, has_newer_ledger, ledger_version, ..Self::default() };
    }
}

/// Of a kind that objects can move to within a repository.
fn is_app(key: &ObjectKey) -> bool {
    key.is(GROUP, "Application") || Kind::of(key) == Some(Kind::Kustomization)
}
