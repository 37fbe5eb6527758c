//! Syncs an app to an entry of its history.

use axum::Extension;
use axum::extract::{Path, State};
use serde::Deserialize;
use wharf_argo::operation::SyncRequest;
use wharf_view::Observatory;

use super::apps::{find_for, shown};
use super::params::Params;
use crate::User;
use crate::wire::{ApiError, Code, Json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Body {
    /// The name in the path counts.
    #[serde(rename = "name")]
    _name: Option<String>,
    app_namespace: Option<String>,
    project: Option<String>,
    id: Option<i64>,
    dry_run: Option<bool>,
    prune: Option<bool>,
}

pub async fn start(
    State(view): State<Observatory>,
    Extension(user): Extension<User>,
    Path(name): Path<String>,
    params: Params,
    Json(body): Json<Body>,
) -> Result<Json, ApiError> {
    params.only(&[])?;
    // Taking a missing ID for 0 would deploy the oldest entry.
    let id = body.id.ok_or_else(|| Code::InvalidArgument.saying("give the id of an entry of status.history"))?;
    let app = find_for(&view, &name, &params, body.app_namespace.as_deref(), body.project.as_deref()).await?;
    let how =
        SyncRequest { prune: body.prune == Some(true), dry_run: body.dry_run == Some(true), ..SyncRequest::default() };
    Ok(Json(shown(&view.rollback(&view.name_of(&app), id, &how, &user.name).await?)))
}
