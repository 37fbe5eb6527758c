//! What people ask of a Kustomization or a HelmRelease. The patches are those of the `flux` command, so Flux's own
//! controllers heed them too.

use jiff::Timestamp;
use serde_json::json;
use wharf_argo::Application;
use wharf_cluster::Permit;
use wharf_controller::flux::resource;
use wharf_flux::REQUESTED_AT;

use super::FluxApp;
use crate::{Deed, Error, Observatory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FluxRequest {
    Reconcile,
    Suspend,
    Resume,
}

impl Observatory {
    /// It does not wait for the outcome. The caller has checked the user's right.
    pub async fn ask_flux(&self, app: &Application, request: FluxRequest, user: &str) -> Result<(), Error> {
        let name = self.name_of(app);
        let Some(it) = FluxApp::of(app) else {
            return Err(Error::Refused(format!("{name} is neither a Kustomization nor a HelmRelease")));
        };
        let (mut patch, what) = match request {
            FluxRequest::Reconcile if it.is_suspended() => {
                return Err(Error::Refused(format!("{name} is suspended: resume it first")));
            }
            FluxRequest::Reconcile => {
                (json!({"metadata": {"annotations": {REQUESTED_AT: Timestamp::now()}}}), "asked for a reconciliation")
            }
            FluxRequest::Suspend => (json!({"spec": {"suspend": true}}), "suspended it"),
            FluxRequest::Resume => (json!({"spec": {"suspend": false}}), "resumed it"),
        };
        patch["metadata"]["uid"] = it.object.uid().into();
        let (namespace, short) = (it.object.namespace(), it.object.name());
        let patched = self.api().patch(&Permit::for_command(), &resource(it.kind), namespace, short, &patch).await?;
        self.record(&patched, user, Deed::ResourceUpdated, what).await;
        Ok(())
    }
}
