//! How a page finds an app for its visitor. One that is forbidden looks like one that is missing.

use std::sync::Arc;

use http::StatusCode;
use wharf_api::Denied;
use wharf_argo::{Application, IN_CLUSTER_SERVER};
use wharf_view::{Error, FluxApp, Lens};

use crate::page::{Failure, Visit};

impl Visit {
    pub async fn lens(&self) -> Result<Lens<'_>, Error> {
        self.ui.observatory.lens(&self.user).await
    }

    /// Read live, for somebody who may do `action` to it.
    pub async fn app(&self, name: &str, action: &str) -> Result<Application, Failure> {
        let app = self.ui.observatory.any_app(name).await?;
        if !self.user.can_on(&app, "get") {
            return Err(Error::NoSuchApp(name.replace('_', "/")).into());
        }
        self.user.require_on(&app, action)?;
        Ok(self.lens().await?.veil_app(&app))
    }

    /// From the watch, so that redrawing costs the cluster nothing. That may not have seen a new app yet.
    pub async fn watched(&self, lens: &Lens<'_>, name: &str) -> Result<Application, Failure> {
        match lens.app(name).map(Arc::as_ref) {
            Some(app) => Ok(lens.veil_app(app)),
            None => self.app(name, "get").await,
        }
    }

    /// For the link in the frame. The page itself asks [`Lens::may_list`].
    pub fn has_unmanaged_view(&self) -> bool {
        self.user.can("applications", "get", "*/*") && self.user.can("clusters", "get", IN_CLUSTER_SERVER)
    }
}

/// For the pages about syncs, which a Kustomization or a HelmRelease does not have.
pub fn application(app: Application) -> Result<Application, Failure> {
    if FluxApp::of(&app).is_some() { Err(Failure::not_found()) } else { Ok(app) }
}

impl From<Denied> for Failure {
    fn from(denied: Denied) -> Self {
        Self::new(StatusCode::FORBIDDEN, denied.to_string())
    }
}
