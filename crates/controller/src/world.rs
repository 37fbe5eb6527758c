//! What every comparison reads from, whether the controller makes it or a command does.

use std::sync::{Arc, Mutex};

use wharf_argo::admission::Mandate;
use wharf_argo::control::Mode;
use wharf_argo::marks::mark_on;
use wharf_argo::{GROUP, Settings, VERSION};
use wharf_cluster::{Api, Discovery, Error, Index, Judge, Ledgers, Marker, Resource, Tally, Wanted, lock};
use wharf_engine::digest::Digester;
use wharf_flux::Kind;
use wharf_flux::marks::app_named_by;
use wharf_manifest::{Object, ObjectKey};
use wharf_script::{Cel, Jq, Lua};
use wharf_source::{Keyring, Sources};

use crate::app::Pace;
use crate::board::Board;
use crate::surroundings::Surroundings;
use crate::vital::{self, Vital};

#[derive(Clone)]
pub struct Tools {
    pub api: Api,
    pub sources: Sources,
    pub cel: Cel,
    pub jq: Jq,
    pub lua: Lua,
}

/// One cluster and, once [`World::within`] has narrowed it, what one app may do there.
#[derive(Clone)]
pub(crate) struct World {
    pub api: Api,
    /// For dry runs, writes and deletes of the app's objects.
    pub writer: Api,
    /// The app's objects are read as [`Self::writer`] too, since what is read will be shown.
    pub reads_as_app: bool,
    /// The controller's own cluster, whichever this one is.
    pub home: Api,
    pub sources: Sources,
    pub keyring: Keyring,
    pub cel: Cel,
    pub jq: Jq,
    pub discovery: Arc<Discovery>,
    pub judge: Judge,
    pub digester: Digester,
    pub ledgers: Ledgers,
    pub board: Board,
    pub pace: Pace,
    /// Without one, everything is read live.
    pub index: Option<Arc<Index>>,
    /// Those by which the index reads marks.
    pub marking: Arc<Mutex<Arc<Settings>>>,
    pub vital: Arc<Vital>,
    /// This is the controller's own cluster, and no Argo CD is meant to run beside it.
    pub is_ours_alone: bool,
    pub mandate: Option<Mandate>,
    /// The app has objects here, and another destination.
    pub is_abandoned: bool,
}

impl World {
    /// The controller's own cluster. `holder` is the identity of the process that runs the apps, if any does.
    pub async fn open(tools: &Tools, namespace: &str, digester: Digester, holder: Option<&str>) -> Result<Self, Error> {
        let Tools { api, sources, cel, jq, lua } = tools.clone();
        let (discovery, cluster, vital) =
            futures::try_join!(Discovery::start(api.clone()), api.cluster_id(), vital::find(&api, namespace, holder))?;
        Ok(Self {
            ledgers: Ledgers::new(api.clone(), namespace, &cluster),
            writer: api.clone(),
            reads_as_app: false,
            home: api.clone(),
            api,
            sources,
            keyring: Keyring::default(),
            judge: Judge::new(lua),
            cel,
            jq,
            discovery: Arc::new(discovery),
            digester,
            board: Board::new(&cluster),
            pace: Pace::default(),
            index: None,
            marking: Arc::default(),
            vital: Arc::new(Vital::new(vital)),
            is_ours_alone: true,
            mandate: None,
            is_abandoned: false,
        })
    }

    pub fn in_mode(self, mode: Mode) -> Self {
        Self { is_ours_alone: mode == Mode::Alone, ..self }
    }

    /// From now on, watches tell the apps of this cluster what changes.
    pub fn watched(self) -> Self {
        let (board, marking) = (self.board.clone(), self.marking.clone());
        let marker: Marker =
            Arc::new(move |live| mark_on(live, &lock(&marking)).map(Arc::from).or_else(|| flux_mark_on(live)));
        // An app names its destination namespace only once it has rendered, which may be after the list.
        let known = board.clone();
        let wanted: Wanted = Arc::new(move |key| key.is_namespace() || known.knows(key));
        let (api, digester, judge) = (self.api.clone(), self.digester.clone(), self.judge.clone());
        let index = Index::new(api, digester, judge, marker, wanted, move |changed| board.deliver(&changed));
        Self { index: Some(Arc::new(index)), ..self }
    }

    /// Tells the watches of all clusters what to make of an object.
    pub fn heed(&self, around: &Surroundings) {
        around.instruct(&self.judge);
        *lock(&self.marking) = around.settings.clone();
    }

    /// Counts the dry runs, writes and deletes.
    pub fn counted_in(self, tally: &Arc<Tally>) -> Self {
        Self { writer: self.writer.counted_in(tally), ..self }
    }

    pub fn within(&self, mandate: Mandate, keyring: Keyring) -> Self {
        let writer = mandate.identity.as_ref().map_or_else(|| self.api.clone(), |user| self.api.impersonating(user));
        Self { writer, keyring, mandate: Some(mandate), ..self.clone() }
    }

    /// For the bodies of the app's objects.
    pub fn reader(&self) -> &Api {
        if self.reads_as_app { &self.writer } else { &self.api }
    }

    /// What tells the cluster from any other.
    pub fn cluster(&self) -> &str {
        self.ledgers.cluster()
    }

    /// Whom the app acts as, if not the controller.
    pub fn identity(&self) -> Option<&str> {
        self.mandate.as_ref()?.identity.as_deref()
    }

    /// Whether the two go through one connection.
    pub fn is_linked_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.discovery, &other.discovery)
    }

    /// Why the app may not touch the object, if it may not.
    pub fn forbids(&self, key: &ObjectKey) -> Option<String> {
        self.mandate.as_ref()?.check_object(key).err()
    }

    pub fn version_of(&self, key: &ObjectKey) -> String {
        self.discovery
            .catalog()
            .preferred(&key.group_kind())
            .map(|resource| resource.version.clone())
            .unwrap_or_default()
    }
}

/// The Kustomization or HelmRelease that the labels name, on an object that nothing else explains.
fn flux_mark_on(live: &Object) -> Option<Arc<str>> {
    let app = Kind::APPS.into_iter().find_map(|kind| app_named_by(live, kind))?;
    let is_explained = !live.owners().is_empty()
        || live.is("", "Endpoints")
        || live.key().is_definition()
        || Kind::of(&live.key()) == Some(Kind::HelmChart);
    (!is_explained).then(|| app.to_string().into())
}

pub fn applications() -> Resource {
    Resource::namespaced(GROUP, VERSION, "Application", "applications")
}

pub fn application_sets() -> Resource {
    Resource::namespaced(GROUP, VERSION, wharf_appset::KIND, "applicationsets")
}

pub fn projects() -> Resource {
    Resource::namespaced(GROUP, VERSION, "AppProject", "appprojects")
}

pub fn config_maps() -> Resource {
    Resource::core("ConfigMap", "configmaps")
}

pub fn secrets() -> Resource {
    Resource::core("Secret", "secrets")
}
