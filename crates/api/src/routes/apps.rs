//! Lists, reads and refreshes apps, and finds the one that a route is about.

use std::collections::HashSet;

use axum::extract::{Path, State};
use serde_json::{Value, json};
use wharf_argo::Application;
use wharf_cluster::Query;
use wharf_controller::applications;
use wharf_manifest::redact;
use wharf_view::{Error, Observatory, Refresh};

use super::params::Params;
use crate::wire::{ApiError, Code, Json};

pub async fn list(State(view): State<Observatory>, params: Params) -> Result<Json, ApiError> {
    // Argo CD's list ignores `refresh` and `resourceVersion` too.
    params.only(&["name", "projects", "selector", "repo", "refresh", "resourceVersion"])?;
    check_namespace(&view, params.get("appNamespace")).await?;
    let selected = match params.get("selector") {
        Some(selector) => Some(uids_selected_by(&view, selector).await?),
        None => None,
    };
    let (apps, projects) = (view.apps().await?, params.projects());
    let wanted = apps.iter().filter(|app| {
        params.allows("name", app.name())
            && params.allows("appNamespace", app.object.namespace())
            && params.allows("repo", app.sources().first().map_or("", |source| &source.repo_url))
            && (projects.is_empty() || projects.contains(&app.project()))
            && selected.as_ref().is_none_or(|uids| uids.contains(app.object.uid()))
    });
    let items: Vec<Value> = wanted.map(|app| shown(app)).collect();
    Ok(Json(json!({"metadata": {}, "items": items})))
}

/// The API server is the judge of what a selector means.
async fn uids_selected_by(view: &Observatory, selector: &str) -> Result<HashSet<String>, ApiError> {
    let query = Query { labels: selector.to_owned(), ..Query::metadata(&view.scope().await?) };
    match view.api().list(&applications(), &query).await {
        Err(error) if error.code() == Some(400) => Err(Code::InvalidArgument.saying(format!("bad selector: {error}"))),
        listed => Ok(listed.map_err(Error::from)?.iter().map(|app| app.uid().to_owned()).collect()),
    }
}

pub async fn get(State(view): State<Observatory>, Path(name): Path<String>, params: Params) -> Result<Json, ApiError> {
    // A live read is as new as any `resourceVersion`.
    params.only(&["projects", "refresh", "resourceVersion"])?;
    let app = find(&view, &name, &params).await?;
    let name = view.name_of(&app);
    let app = match params.get("refresh") {
        None => app,
        Some("hard") => view.refresh(&name, Refresh::Hard).await?,
        Some(_) => view.refresh(&name, Refresh::Normal).await?,
    };
    Ok(Json(shown(&app)))
}

/// Without the credentials in its addresses.
pub fn shown(app: &Application) -> Value {
    redact::object(app.object.clone()).into_json()
}

pub async fn find(view: &Observatory, name: &str, params: &Params) -> Result<Application, ApiError> {
    find_for(view, name, params, None, None).await
}

/// For a request whose body may name the app's namespace and project too. Scripts written for Argo CD expect a
/// missing app to be forbidden, unless they name its project.
pub async fn find_for(
    view: &Observatory,
    name: &str,
    params: &Params,
    namespace: Option<&str>,
    project: Option<&str>,
) -> Result<Application, ApiError> {
    let namespace = match (namespace.filter(|namespace| !namespace.is_empty()), params.get("appNamespace")) {
        (Some(one), Some(other)) if one != other => {
            return Err(Code::InvalidArgument.saying("the body and the query differ in appNamespace"));
        }
        (in_body, in_query) => in_body.or(in_query),
    };
    check_namespace(view, namespace).await?;
    let project = match (project.filter(|project| !project.is_empty()), &params.projects()[..]) {
        (None, [_, _, ..]) => return Err(Code::InvalidArgument.saying("name at most one project")),
        (in_body, in_query) => in_body.or(in_query.first().copied()),
    };
    match view.app(&format!("{}/{name}", namespace.unwrap_or(view.namespace()))).await {
        Ok(app) if project.is_none_or(|project| project == app.project()) => Ok(app),
        Ok(_) | Err(Error::NoSuchApp(_)) if project.is_some() => {
            Err(Code::NotFound.saying(format!("applications.argoproj.io {name:?} not found")))
        }
        other => Ok(other?),
    }
}

async fn check_namespace(view: &Observatory, wanted: Option<&str>) -> Result<(), ApiError> {
    match wanted {
        Some(namespace) if !view.serves(namespace).await? => Err(Code::InvalidArgument.saying(format!(
            "the apps in the namespace {namespace} are not served: add it to application.namespaces in argocd-cmd-params-cm"
        ))),
        _ => Ok(()),
    }
}
