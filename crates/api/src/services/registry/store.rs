//! Reads and writes the objects behind these methods. Each write leaves an Event.

use wharf_argo::registration::released;
use wharf_argo::{SECRET_TYPE, Settings, settings};
use wharf_cluster::{Permit, Query, Resource};
use wharf_controller::{config_maps, secrets};
use wharf_manifest::Object;
use wharf_view::{Deed, Observatory};

use crate::rpc::Call;
use crate::wire::{ApiError, Code};

pub async fn settings(view: &Observatory) -> Result<Settings, ApiError> {
    Ok(Settings::read(view.api().get(&config_maps(), view.namespace(), settings::CONFIG_MAP).await?.as_ref()))
}

/// By name. `types` has commas between them.
pub async fn secrets_of(view: &Observatory, types: &str) -> Result<Vec<Object>, ApiError> {
    let query = Query { labels: format!("{SECRET_TYPE} in ({types})"), ..Query::whole(view.namespace()) };
    Ok(view.api().list(&secrets(), &query).await?)
}

/// Creates the object, or replaces the version that it names. `title` is as in `the project shop`.
pub async fn put(call: &Call, resource: &Resource, object: Object, title: &str) -> Result<Object, ApiError> {
    let is_new = object.resource_version().is_empty();
    let (deed, verb) = if is_new { (Deed::ResourceCreated, "created") } else { (Deed::ResourceUpdated, "updated") };
    put_as(call, resource, object, deed, &format!("{verb} {title}")).await
}

pub async fn put_as(
    call: &Call,
    resource: &Resource,
    object: Object,
    deed: Deed,
    what: &str,
) -> Result<Object, ApiError> {
    let stored = call.view.api().put(&Permit::for_command(), resource, object).await.map_err(ApiError::of_write)?;
    call.view.record(&stored, &call.user.name, deed, what).await;
    Ok(stored)
}

pub async fn put_secret(call: &Call, secret: Object, title: &str) -> Result<Object, ApiError> {
    let (name, is_new) = (secret.name().to_owned(), secret.resource_version().is_empty());
    match put(call, &secrets(), secret, title).await {
        Err(error) if is_new && error.code == Code::Aborted => Err(Code::AlreadyExists.saying(format!(
            "{title} cannot be stored, as the Secret {name} has just appeared or holds something else: try again, or \
             delete that Secret"
        ))),
        stored => stored,
    }
}

pub async fn remove_secret(call: &Call, secret: &Object, title: &str) -> Result<(), ApiError> {
    match released(secret) {
        Some(rest) => {
            put_as(call, &secrets(), rest, Deed::ResourceDeleted, &format!("deleted {title}")).await.map(drop)
        }
        None => delete(call, &secrets(), secret, title).await,
    }
}

pub async fn delete(call: &Call, resource: &Resource, object: &Object, title: &str) -> Result<(), ApiError> {
    call.view.api().delete_named(&Permit::for_command(), resource, object).await.map_err(ApiError::of_write)?;
    call.view.record(object, &call.user.name, Deed::ResourceDeleted, &format!("deleted {title}")).await;
    Ok(())
}

/// For what is missing as for what is forbidden, so that neither tells what there is.
pub fn denied() -> ApiError {
    Code::PermissionDenied.saying("permission denied")
}

pub fn differs(title: &str) -> ApiError {
    Code::InvalidArgument.saying(format!("{title} exists, and its spec is different: use upsert to replace it"))
}
