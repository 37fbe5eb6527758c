//! The clusters that apps may deploy to.

mod edit;
mod read;

use wharf_argo::clusters::stored::{self, Record};
use wharf_view::Observatory;

use super::store;
use crate::rpc::Method;
use crate::wire::ApiError;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("cluster.ClusterService/List", read::list).rest("GET /api/v1/clusters"),
        Method::unary("cluster.ClusterService/Get", read::get).rest("GET /api/v1/clusters/{id.value}"),
        Method::unary("cluster.ClusterService/Create", edit::create).rest("POST /api/v1/clusters cluster"),
        Method::unary("cluster.ClusterService/Update", edit::update).rest("PUT /api/v1/clusters/{id.value} cluster"),
        Method::unary("cluster.ClusterService/Delete", edit::delete).rest("DELETE /api/v1/clusters/{id.value}"),
    ]
}

/// The controller's own is among them unless it is disabled.
pub async fn records(view: &Observatory) -> Result<Vec<Record>, ApiError> {
    let (settings, secrets) = futures::try_join!(store::settings(view), store::secrets_of(view, "cluster"))?;
    Ok(stored::records(secrets, view.namespace(), settings.switch("cluster.inClusterEnabled") != Some(false)))
}
