//! What people see of apps and of the cluster, and what they may ask for. The commands, the API and the UI share it.
//!
//! It reads Kubernetes for itself and asks for syncs through the Application, so it works in any process, whether that
//! holds the Lease or not. Its watches start with the first question and end a while after the last: a controller that
//! nobody looks at pays nothing for them.

mod actions;
mod apps;
mod atlas;
mod detail;
mod map;
mod on_demand;
pub mod plan;

use std::sync::Arc;

use tokio::sync::watch;
use wharf_argo::control::Mode;
use wharf_argo::{Application, Condition};
use wharf_cluster::{Api, Catalog, Discovery};
use wharf_controller::{Inspector, Preview, Proposal, Tools, applications};

pub use actions::Refresh;
pub use detail::{EventLine, FieldOwner, field_owners};
pub use map::{Map, Ownership, Standing, Tree, TreeNode};

use crate::apps::Apps;
use crate::atlas::Atlas;
use crate::on_demand::OnDemand;

/// People's questions do not hold up syncs.
const MOST_IN_FLIGHT: usize = 12;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] wharf_cluster::Error),
    #[error("there is no app called {0}")]
    NoSuchApp(String),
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
    atlas: OnDemand<Atlas>,
    app_changes: watch::Sender<()>,
    map_changes: watch::Sender<()>,
}

impl Observatory {
    /// `namespace` is the controller's. Nothing is read yet.
    pub fn new(tools: Tools, namespace: &str, mode: Mode) -> Self {
        let tools = Tools { api: tools.api.with_own_lane(MOST_IN_FLIGHT), ..tools };
        let (discovery, apps, atlas, app_changes, map_changes) = Default::default();
        Self(Arc::new(Shared {
            tools,
            namespace: namespace.to_owned(),
            mode,
            discovery,
            apps,
            atlas,
            app_changes,
            map_changes,
        }))
    }

    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    pub fn api(&self) -> &Api {
        &self.0.tools.api
    }

    /// By name, from a watch.
    pub async fn apps(&self) -> Result<Vec<Arc<Application>>, Error> {
        let apps = self.0.apps.get(|| Apps::start(self.api(), self.namespace(), self.0.app_changes.clone()));
        Ok(apps.all().await?)
    }

    /// Read live.
    pub async fn app(&self, name: &str) -> Result<Application, Error> {
        let live = self.api().get(&applications(), self.namespace(), name).await?;
        live.map(Application::new).ok_or_else(|| Error::NoSuchApp(name.to_owned()))
    }

    /// Signals when [`Self::apps`] would give something else. Ask for that at least every few minutes to keep it coming.
    pub fn app_changes(&self) -> watch::Receiver<()> {
        self.0.app_changes.subscribe()
    }

    /// The same for [`Self::map`]. In a busy cluster it signals all the time, so pause between redraws.
    pub fn map_changes(&self) -> watch::Receiver<()> {
        self.0.map_changes.subscribe()
    }

    /// Every object in the cluster, and what caused it.
    pub async fn map(&self) -> Result<Arc<Map>, Error> {
        let discovery = self.discovery().await?.clone();
        let atlas =
            self.0.atlas.get(|| Atlas::start(&self.0.tools, discovery, self.namespace(), self.0.map_changes.clone()));
        Ok(atlas.map().await?)
    }

    pub async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        Ok(self.discovery().await?.catalog())
    }

    /// What a sync with pruning would do now. This renders and dry-runs, so it is for requests, not for redraws.
    pub async fn preview(&self, app: &Application, proposal: Proposal<'_>) -> Result<Preview, Error> {
        let apps = self.apps().await?.iter().map(|app| Application::clone(app)).collect();
        Ok(Inspector::over(&self.0.tools, self.namespace(), apps).await?.preview(app, proposal).await?)
    }

    async fn discovery(&self) -> Result<&Arc<Discovery>, Error> {
        Ok(self.0.discovery.get_or_try_init(async || Discovery::start(self.api().clone()).await.map(Arc::new)).await?)
    }
}
