//! One cluster: the controller's own, or one that a Secret registers.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use wharf_argo::admission::{Mandate, Rules, targets_this_cluster};
use wharf_argo::clusters::Cluster;
use wharf_argo::spec::Destination;
use wharf_argo::{Application, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use wharf_cluster::{Api, Catalog, Discovery};
use wharf_controller::Fleet;
use wharf_manifest::{GroupKind, ObjectKey};

use crate::atlas::{Atlas, Ground};
use crate::{Error, FluxApp, Map, Observatory, Tree};

pub struct Site {
    observatory: Observatory,
    pub(crate) ground: Ground,
    residence: Residence,
    /// If it is seen for an app, what that may read.
    mandate: Option<Mandate>,
    /// It stands for the cluster of an app's `kubeConfig`, of which nothing is read.
    pub is_out_of_sight: bool,
}

/// Tells which apps deploy to a cluster.
#[derive(Clone)]
pub(crate) struct Residence {
    /// None for the controller's own.
    remote: Option<Arc<Cluster>>,
    rules: Option<Arc<Rules>>,
}

/// As much of an app as tells where it deploys to.
#[derive(PartialEq)]
pub(crate) enum Resident {
    Application {
        namespace: String,
        destination: Destination,
        names_home: bool,
    },
    /// No registered cluster is known to be that of a `kubeConfig`.
    Flux {
        is_remote: bool,
    },
}

impl Resident {
    pub fn of(app: &Application) -> Self {
        if let Some(it) = FluxApp::of(app) {
            return Self::Flux { is_remote: it.is_remote() };
        }
        let (namespace, destination) = (app.object.namespace().to_owned(), app.spec.destination.clone());
        Self::Application { namespace, destination, names_home: targets_this_cluster(app) }
    }
}

impl Residence {
    pub fn hosts(&self, app: &Resident) -> bool {
        let (namespace, destination, names_home) = match app {
            Resident::Application { namespace, destination, names_home } => (namespace, destination, *names_home),
            Resident::Flux { is_remote } => return self.is_home() && !is_remote,
        };
        let target = self.rules.as_ref().and_then(|rules| Some((rules, rules.clusters.resolve(destination).ok()?)));
        match (&self.remote, target) {
            (Some(here), Some((rules, there))) => here.server == there.server && rules.namespaces.contains(namespace),
            (Some(_), None) => false,
            (None, Some((_, there))) => there.is_own(),
            (None, None) => names_home,
        }
    }

    pub fn is_home(&self) -> bool {
        self.remote.is_none()
    }

    /// Whether an Application in that namespace of this cluster is one of the controller's.
    pub fn runs_apps_in(&self, namespace: &str) -> bool {
        self.is_home() && self.rules.as_ref().is_none_or(|rules| rules.namespaces.contains(namespace))
    }

    pub fn has_the_rules_of(&self, other: &Self) -> bool {
        self.rules.as_ref().map(Arc::as_ptr) == other.rules.as_ref().map(Arc::as_ptr)
    }
}

/// The app's destination, as [`Observatory::site`] takes it.
pub fn cluster_of(app: &Application) -> &str {
    match &app.spec.destination {
        _ if FluxApp::of(app).is_some() => "",
        Destination { server, .. } if server.trim_end_matches('/') == IN_CLUSTER_SERVER => "",
        Destination { server, name, .. } if server.is_empty() => name,
        Destination { server, .. } => server,
    }
}

impl Observatory {
    /// The registered clusters other than the controller's own, each by its name or, if that is not enough, its server.
    pub async fn other_clusters(&self) -> Result<Vec<String>, Error> {
        let Some(rules) = self.rules().await? else { return Ok(Vec::new()) };
        let label = |cluster: &Arc<Cluster>| match rules.clusters.resolve(&destination(&cluster.name)) {
            Ok(named) if named.server == cluster.server => cluster.name.clone(),
            _ => cluster.server.clone(),
        };
        let mut labels: Vec<String> = rules.clusters.iter().filter(|cluster| !cluster.is_own()).map(label).collect();
        labels.sort();
        labels.dedup();
        Ok(labels)
    }

    /// By its name or its server. The empty name is the controller's own cluster.
    pub fn site<'a>(&'a self, cluster: &'a str) -> BoxFuture<'a, Result<Site, Error>> {
        Box::pin(async move {
            let rules = self.rules().await?;
            let remote = match rules.as_ref().map(|rules| rules.clusters.resolve(&destination(cluster))) {
                _ if matches!(cluster, "" | IN_CLUSTER_SERVER) => None,
                Some(Ok(found)) => Some(found).filter(|found| !found.is_own()),
                None if cluster == IN_CLUSTER_NAME => None,
                Some(Err(reason)) => return Err(Error::NoSuchCluster(reason)),
                None => {
                    return Err(Error::NoSuchCluster(format!(
                        "the cluster {cluster} cannot be looked up: ask to read the ConfigMaps, AppProjects and Secrets in {}",
                        self.namespace()
                    )));
                }
            };
            if let Some(rules) = &rules {
                self.forget_unregistered(rules);
            }
            let ground = match remote.clone().zip(rules.as_ref()) {
                Some((cluster, rules)) => {
                    let fleet = self.0.fleet.get_or_try_init(|| Fleet::open(&self.0.tools, self.namespace())).await?;
                    let (api, discovery) = fleet.connection(&cluster).await.map_err(|it| Error::Remote(it.message))?;
                    Ground { api, discovery, remote: Some((cluster, rules.namespaces.scope().to_owned())) }
                }
                None => {
                    let start = async || Discovery::start(self.api().clone()).await.map(Arc::new);
                    let discovery = self.0.discovery.get_or_try_init(start).await?.clone();
                    Ground { api: self.api().clone(), discovery, remote: None }
                }
            };
            let residence = Residence { remote, rules };
            Ok(Site { observatory: self.clone(), ground, residence, mandate: None, is_out_of_sight: false })
        })
    }

    /// The app's destination, as far as its project lets it see.
    pub fn site_of<'a>(&'a self, app: &'a Application) -> BoxFuture<'a, Result<Site, Error>> {
        Box::pin(async move {
            if let Some(it) = FluxApp::of(app) {
                return Ok(Site { is_out_of_sight: it.is_remote(), ..self.site("").await? });
            }
            let Some(around) = self.surroundings().await? else { return self.site(cluster_of(app)).await };
            let own = around.rules.clusters.resolve(&app.spec.destination).ok().filter(|cluster| cluster.is_own());
            let mandate = match (around.admit(app), own) {
                (Ok(mandate), _) => Some(mandate),
                // An app of the administrators' that has stopped running still has its objects, which somebody must see to.
                (Err(_), Some(cluster)) if app.object.namespace() == self.namespace() => around
                    .rules
                    .projects
                    .get(app.project())
                    .ok()
                    .map(|project| Mandate { project, cluster, identity: None }),
                (Err(refusal), _) => return Err(refusal.into()),
            };
            Ok(Site { mandate, ..self.site(cluster_of(app)).await? })
        })
    }

    /// Their credentials are not to be used any longer.
    fn forget_unregistered(&self, rules: &Rules) {
        self.0.fleet.get().into_iter().for_each(|fleet| fleet.keep(&rules.clusters));
        let is_registered = |server: &str| rules.clusters.iter().any(|cluster| cluster.server == server);
        wharf_cluster::lock(&self.0.atlases).retain(|server, _| server.is_empty() || is_registered(server));
    }
}

pub(crate) fn destination(cluster: &str) -> Destination {
    let (server, name) = if cluster.contains("://") { (cluster, "") } else { ("", cluster) };
    Destination { server: server.to_owned(), name: name.to_owned(), namespace: String::new() }
}

impl Site {
    pub const OUT_OF_SIGHT: &str = "The app's objects are in the cluster of its kubeConfig, which is not watched: \
                                they are shown as its status lists them, with no health and no descendants.";

    /// Empty for the controller's own cluster.
    pub fn server(&self) -> &str {
        self.residence.remote.as_ref().map_or("", |cluster| &cluster.server)
    }

    pub fn api(&self) -> &Api {
        &self.ground.api
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.ground.discovery.catalog()
    }

    /// Discovery is asked again if the kind is not known yet.
    pub(crate) async fn catalog_with(&self, kind: &GroupKind) -> Result<Arc<Catalog>, Error> {
        match self.catalog() {
            catalog if catalog.preferred(kind).is_some() => Ok(catalog),
            _ => self.ground.discovery.refresh(Instant::now()).await.map_err(|error| self.failure(error)),
        }
    }

    /// Whether the app deploys to this cluster.
    pub fn hosts(&self, app: &Application) -> bool {
        self.residence.hosts(&Resident::of(app))
    }

    /// Every object in the cluster, and what caused it.
    pub async fn map(&self) -> Result<Arc<Map>, Error> {
        let shared = &*self.observatory.0;
        let start = || Atlas::start(&shared.tools, self.ground.clone(), &shared.namespace, shared.map_changes.clone());
        let atlas = wharf_cluster::lock(&shared.atlases)
            .entry(self.server().to_owned())
            .or_default()
            .get(|atlas| atlas.ground.is(&self.ground), start);
        atlas.map(&self.residence).await.map_err(|error| self.failure(error))
    }

    /// For somebody who may see every app; for others, see [`crate::Lens::tree`]. `map` is this site's.
    pub fn tree(&self, map: &Map, app: &Application) -> Tree {
        map.tree(app, &self.observatory.name_of(app), &|key| self.check(key).is_ok())
    }

    /// Why what is seen here may be incomplete. `map` is this site's.
    pub fn problems(&self, map: &Map) -> Vec<String> {
        if self.is_out_of_sight { vec![Self::OUT_OF_SIGHT.to_owned()] } else { map.problems.clone() }
    }

    /// Whether the object may be read.
    pub fn check(&self, key: &ObjectKey) -> Result<(), Error> {
        match (&self.mandate, &self.residence.remote) {
            _ if self.is_out_of_sight => Err(Error::Refused(Self::OUT_OF_SIGHT.to_owned())),
            (Some(mandate), _) => mandate.check_object(key).map_err(Error::Refused),
            (None, Some(cluster)) => cluster.check_object(key).map_err(Error::Refused),
            (None, None) => Ok(()),
        }
    }

    /// Names the cluster, unless it is the controller's own.
    pub(crate) fn failure(&self, error: wharf_cluster::Error) -> Error {
        match &self.residence.remote {
            Some(cluster) => Error::Remote(format!("cannot read {cluster}: {error}")),
            None => error.into(),
        }
    }
}
