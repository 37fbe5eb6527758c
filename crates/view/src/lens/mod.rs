//! What one person may see of apps and clusters.
//!
//! An object is seen through an app that they may get, and whose tree has it. What came from no app belongs to the
//! whole cluster, and takes rights over that.

mod member;
mod plans;
mod status;
mod veil;

use std::sync::Arc;

use wharf_argo::admission::Rules;
use wharf_argo::clusters::Cluster;
use wharf_argo::{Application, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use wharf_engine::app_name;
use wharf_engine::lineage::{NodeId, Stray};

pub use self::member::Member;
use crate::site::destination;
use crate::{Error, Map, Observatory, cluster_of};

/// Somebody with rights, in the words of `argocd-rbac-cm`.
pub trait Viewer: Sync {
    fn can(&self, resource: &str, action: &str, object: &str) -> bool;

    fn can_in(&self, resource: &str, action: &str, project: &str, namespace: &str, name: &str) -> bool;

    /// To every object, with no exception.
    fn can_all(&self, resource: &str, action: &str) -> bool;
}

/// It holds the apps of one moment, so it is for one request or one redraw.
pub struct Lens<'a> {
    observatory: &'a Observatory,
    viewer: &'a dyn Viewer,
    /// By name, and then by namespace.
    apps: Vec<Arc<Application>>,
    flux_apps: Vec<Arc<Application>>,
    /// Why some apps are left out for everybody.
    pub problems: Vec<String>,
    rules: Option<Arc<Rules>>,
}

impl Observatory {
    pub async fn lens<'a>(&'a self, viewer: &'a dyn Viewer) -> Result<Lens<'a>, Error> {
        let (apps, rules) = (self.apps().await?, self.rules().await?);
        let (flux_apps, problems) = self.flux_apps().await;
        Ok(Lens { observatory: self, viewer, apps, flux_apps, problems, rules })
    }
}

impl Lens<'_> {
    /// The Applications that may be seen, by name.
    pub fn apps(&self) -> impl Iterator<Item = &Arc<Application>> {
        self.apps.iter().filter(|app| self.may_get(app))
    }

    /// Those, and then the Kustomizations and HelmReleases.
    pub fn all_apps(&self) -> impl Iterator<Item = &Arc<Application>> {
        self.apps.iter().chain(&self.flux_apps).filter(|app| self.may_get(app))
    }

    /// Of any kind. None if it is missing or forbidden.
    pub fn app(&self, name: &str) -> Option<&Arc<Application>> {
        self.find(name).filter(|app| self.may_get(app))
    }

    /// An app that is gone has no project to go by, so only who may get every app is told of it.
    pub fn sees(&self, name: &str) -> bool {
        self.find(name).map_or_else(|| self.sees_every_app(), |app| self.may_get(app))
    }

    pub fn sees_every_app(&self) -> bool {
        self.viewer.can_all("applications", "get")
    }

    /// Whether they may know the names of what came from no app in the cluster.
    pub fn may_list(&self, cluster: &str) -> bool {
        // No app has this name, so only a rule for all apps fits it. There may be exceptions.
        self.viewer.can("applications", "get", "*/*") && self.can_in_cluster("get", cluster)
    }

    /// Whether they may read it too. That is any object, the ledgers and settings included, so it takes more.
    pub fn may_open(&self, cluster: &str) -> bool {
        self.may_list(cluster) && self.can_in_cluster("update", cluster) && self.sees_every_app()
    }

    /// Whether they have any business in the cluster. If not, they are not told whether it exists.
    pub fn may_enter(&self, cluster: &str) -> bool {
        let server = |cluster| self.cluster(cluster).map(|cluster| cluster.server.clone());
        let here = server(cluster);
        self.may_list(cluster)
            || here.as_deref() == Some(IN_CLUSTER_SERVER)
            || (here.is_some() && self.apps().any(|app| server(cluster_of(app)) == here))
    }

    /// Whether the object is a forbidden app, or comes from none but forbidden apps.
    pub fn conceals(&self, map: &Map, id: NodeId) -> bool {
        if let Some(name) = map.application_apart(id) {
            return !self.sees(&name);
        }
        let origins = map.origins(id);
        !origins.is_empty() && !origins.iter().any(|name| self.sees(name))
    }

    /// The tops of the families that came from no app. The caller checks [`Self::may_list`].
    pub fn strays(&self, map: &Map) -> Vec<Stray> {
        let mut strays = map.strays();
        if self.sees_every_app() {
            return strays;
        }
        strays.retain(|stray| !self.conceals(map, stray.id));
        for stray in &mut strays {
            stray.looks_like.take_if(|app| !self.sees(app));
            // A set's apps are among its descendants.
            let counts = |id: NodeId| map.graph.app_of(id).is_none() && !self.conceals(map, id);
            let family = map.graph.below([stray.id], counts).into_iter().skip(1);
            stray.descendants = stray.descendants.min(family.filter(|id| counts(*id)).count());
        }
        strays
    }

    fn find(&self, name: &str) -> Option<&Arc<Application>> {
        let (namespace, name) = app_name::split_any(self.observatory.namespace(), name)?;
        let apps = if name.contains(':') { &self.flux_apps } else { &self.apps };
        let place = apps.binary_search_by(|app| (app.name(), app.object.namespace()).cmp(&(name, namespace)));
        apps.get(place.ok()?)
    }

    fn may_get(&self, app: &Application) -> bool {
        self.viewer.can_in("applications", "get", app.project(), app.object.namespace(), app.name())
    }

    fn can_in_cluster(&self, action: &str, cluster: &str) -> bool {
        let object = match self.cluster(cluster) {
            Some(cluster) if cluster.project.is_empty() => cluster.server.clone(),
            Some(cluster) => format!("{}/{}", cluster.project, cluster.server),
            None => "*".to_owned(),
        };
        self.viewer.can("clusters", action, &object)
    }

    /// As [`Observatory::site`] names it.
    fn cluster(&self, name: &str) -> Option<Arc<Cluster>> {
        let name = if name.is_empty() { IN_CLUSTER_SERVER } else { name };
        let registered = self.rules.as_ref().and_then(|rules| rules.clusters.resolve(&destination(name)).ok());
        registered.or_else(|| matches!(name, IN_CLUSTER_SERVER | IN_CLUSTER_NAME).then(|| Cluster::own().into()))
    }
}
