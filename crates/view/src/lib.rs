//! What people see of apps and of the cluster, and what they may ask for. The commands, the API and the UI share it.
//!
//! It reads Kubernetes for itself and asks for syncs through the Application, so it works in any process, whether that
//! holds the Lease or not. Its watches start with the first question and end a while after the last: a controller that
//! nobody looks at pays nothing for them.

mod actions;
mod approval;
mod apps;
mod around;
mod atlas;
mod audit;
mod detail;
mod flux;
mod lens;
mod map;
mod on_demand;
pub mod plan;
mod resource_actions;
mod sets;
mod site;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use wharf_argo::admission::Rules;
use wharf_argo::control::Mode;
use wharf_argo::{Application, Condition};
use wharf_cluster::{Api, Discovery};
use wharf_controller::{Fleet, Inspector, Preview, Proposal, Surroundings, Tools, applications};
use wharf_engine::app_name;

pub use actions::{Refresh, rollback_to};
pub use approval::Approval;
pub use audit::Deed;
pub use detail::{EventLine, FieldOwner, field_owners};
pub use flux::{FluxApp, FluxRequest, read_app};
pub use lens::{Lens, Member, Viewer};
pub use map::{Map, Ownership, Standing, Tree, TreeNode};
pub use resource_actions::{Arguments, Parameter, ResourceAction, right_to_run};
pub use site::{Site, cluster_of};

use crate::apps::Apps;
use crate::around::Around;
use crate::atlas::Atlas;
use crate::flux::FluxApps;
use crate::on_demand::OnDemand;

/// People's questions do not hold up syncs.
const MOST_IN_FLIGHT: usize = 12;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] wharf_cluster::Error),
    #[error("there is no app called {0}")]
    NoSuchApp(String),
    #[error("{0}")]
    NoSuchCluster(String),
    #[error("the app's history has no entry with the ID {0}")]
    NoSuchEntry(i64),
    /// Another cluster than the controller's has failed us.
    #[error("{0}")]
    Remote(String),
    /// The request cannot be carried out as things stand.
    #[error("{0}")]
    Refused(String),
    /// The app cannot be rendered or compared.
    #[error(transparent)]
    Comparison(#[from] Condition),
}

#[derive(Clone)]
pub struct Observatory(Arc<Shared>);

struct Shared {
    tools: Tools,
    namespace: String,
    mode: Mode,
    discovery: tokio::sync::OnceCell<Arc<Discovery>>,
    apps: OnDemand<Apps>,
    flux_apps: FluxApps,
    around: OnDemand<Around>,
    fleet: tokio::sync::OnceCell<Fleet>,
    /// By server, which is empty for the controller's own cluster.
    atlases: Mutex<HashMap<String, OnDemand<Atlas>>>,
    app_changes: watch::Sender<()>,
    map_changes: watch::Sender<()>,
}

impl Observatory {
    /// `namespace` is the controller's. Nothing is read yet.
    pub fn new(tools: Tools, namespace: &str, mode: Mode) -> Self {
        let tools = Tools { api: tools.api.with_own_lane(MOST_IN_FLIGHT), ..tools };
        let (discovery, apps, flux_apps, around, fleet, atlases, app_changes, map_changes) = Default::default();
        Self(Arc::new(Shared {
            tools,
            namespace: namespace.to_owned(),
            mode,
            discovery,
            apps,
            flux_apps,
            around,
            fleet,
            atlases,
            app_changes,
            map_changes,
        }))
    }

    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// To the controller's own cluster, where the apps are. Their objects may be elsewhere: see [`Self::site_of`].
    pub fn api(&self) -> &Api {
        &self.0.tools.api
    }

    pub fn tools(&self) -> &Tools {
        &self.0.tools
    }

    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    /// What people call the app, and what every method here that takes a name expects.
    pub fn name_of(&self, app: &Application) -> String {
        app_name::qualified(self.namespace(), app.object.namespace(), app.name())
    }

    /// Whether the controller runs the apps of that namespace.
    pub async fn serves(&self, namespace: &str) -> Result<bool, Error> {
        Ok(namespace == self.namespace() || self.rules().await?.is_some_and(|it| it.namespaces.contains(namespace)))
    }

    /// The namespace in which to list apps, which is empty for all.
    pub async fn scope(&self) -> Result<String, Error> {
        Ok(self.rules().await?.as_ref().map_or(self.namespace(), |rules| rules.namespaces.scope()).to_owned())
    }

    /// The Applications of all namespaces that are served, by name, from a watch. See also [`Self::flux_apps`].
    pub async fn apps(&self) -> Result<Vec<Arc<Application>>, Error> {
        let (rules, scope) = (self.rules().await?, self.scope().await?);
        let start = || Apps::start(self.api(), &scope, self.0.app_changes.clone());
        let mut apps = self.0.apps.get(|apps| apps.scope == scope, start).all().await?;
        apps.retain(|app| rules.as_ref().is_none_or(|rules| rules.namespaces.contains(app.object.namespace())));
        Ok(apps)
    }

    /// An Application, read live.
    pub async fn app(&self, name: &str) -> Result<Application, Error> {
        let live = match app_name::split(self.namespace(), name) {
            Some((namespace, short)) if self.serves(namespace).await? => {
                self.api().get(&applications(), namespace, short).await?
            }
            _ => None,
        };
        live.map(Application::new).ok_or_else(|| Error::NoSuchApp(name.replace('_', "/")))
    }

    /// Signals when [`Self::apps`] or [`Self::flux_apps`] would give something else. Ask for that at least every few minutes to keep it coming.
    pub fn app_changes(&self) -> watch::Receiver<()> {
        self.0.app_changes.subscribe()
    }

    /// The same for [`Site::map`]. In a busy cluster it signals all the time, so pause between redraws.
    pub fn map_changes(&self) -> watch::Receiver<()> {
        self.0.map_changes.subscribe()
    }

    /// What a sync with pruning would do now. This renders and dry-runs, so it is for requests, not for redraws.
    pub async fn preview(&self, app: &Application, proposal: Proposal<'_>) -> Result<Preview, Error> {
        let apps = [self.apps().await?, self.flux_apps().await.0];
        let apps = apps.iter().flatten().map(|app| Application::clone(app)).collect();
        Ok(Inspector::over(&self.0.tools, self.namespace(), apps).await?.preview(app, proposal).await?)
    }

    /// From a watch. None if they may not be read.
    pub async fn surroundings(&self) -> Result<Option<Arc<Surroundings>>, Error> {
        let start = || Around::start(self.api(), self.namespace(), self.0.app_changes.clone());
        Ok(self.0.around.get(|_| true, start).current().await?)
    }

    async fn rules(&self) -> Result<Option<Arc<Rules>>, Error> {
        Ok(self.surroundings().await?.map(|around| around.rules.clone()))
    }
}
