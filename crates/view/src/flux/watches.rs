//! Finds Kustomizations and HelmReleases, in any namespace, where they are defined and may be read.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use wharf_argo::Application;
use wharf_cluster::Api;
use wharf_controller::applications;
use wharf_controller::flux::{as_app, resource};
use wharf_engine::app_name;
use wharf_flux::Kind;

use crate::apps::Apps;
use crate::on_demand::OnDemand;
use crate::{Error, Observatory};

/// In the order of their apps' names.
const KINDS: [Kind; 2] = [Kind::HelmRelease, Kind::Kustomization];

/// Argo CD's API waits for these lists too.
const PATIENCE: Duration = Duration::from_secs(5);

/// One for each of [`KINDS`].
pub type FluxApps = [OnDemand<Apps>; 2];

/// An app of any kind, by what [`app_name::split_any`] gives.
pub async fn read_app(api: &Api, namespace: &str, name: &str) -> Result<Option<Application>, wharf_cluster::Error> {
    match Kind::of_app(name) {
        Some((kind, name)) => match api.get(&resource(kind), namespace, name).await {
            Err(wharf_cluster::Error::Unserved(_)) => Ok(None),
            live => Ok(live?.map(as_app)),
        },
        None if name.contains(':') => Ok(None),
        None => Ok(api.get(&applications(), namespace, name).await?.map(Application::new)),
    }
}

impl Observatory {
    /// By name, from watches, and why any are left out. Trouble with them must not hide Argo CD's apps.
    pub async fn flux_apps(&self) -> (Vec<Arc<Application>>, Vec<String>) {
        let (mut apps, mut problems) = (Vec::new(), Vec::new());
        for (kind, copy) in KINDS.into_iter().zip(&self.0.flux_apps) {
            let start = || Apps::start_if_there(self.api(), resource(kind), as_app, self.0.app_changes.clone());
            let listed = timeout(PATIENCE, copy.get(Apps::is_current, start).all()).await;
            match listed
                .unwrap_or_else(|_| Err(wharf_cluster::Error::Unreachable("they are still being listed".into())))
            {
                Ok(found) => apps.extend(found),
                Err(error) if Apps::means_none(&error) => {}
                Err(error) => problems.push(format!("{}s are not shown: {error}", kind.name())),
            }
        }
        (apps, problems)
    }

    /// As [`Self::app`], which knows only Applications.
    pub async fn any_app(&self, name: &str) -> Result<Application, Error> {
        match app_name::split_any(self.namespace(), name) {
            Some((namespace, short)) if short.contains(':') => match read_app(self.api(), namespace, short).await {
                Err(error) if error.code() == Some(403) => None,
                live => live?,
            }
            .ok_or_else(|| Error::NoSuchApp(name.replace('_', "/"))),
            _ => self.app(name).await,
        }
    }
}
