//! Lists and reads projects.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_argo::project::stored::{implied_default, shown};
use wharf_argo::project::{DEFAULT, open_windows, parents};
use wharf_argo::repositories::stored::Sort;
use wharf_cluster::Query;
use wharf_controller::projects;
use wharf_manifest::Object;
use wharf_view::Observatory;

use crate::rpc::{Call, Reply};
use crate::services::registry::{cluster, repository, store};
use crate::wire::{ApiError, Code};

pub async fn list(call: Call) -> Reply {
    let is_wanted =
        |project: &Object| call.allows("name", project.name()) && call.user.can("projects", "get", project.name());
    let items: Vec<Value> = all(&call.view).await?.into_values().filter(is_wanted).map(shown).collect();
    Ok(json!({"metadata": {}, "items": items}))
}

pub async fn get(call: Call) -> Reply {
    Ok(shown(named(&call).await?))
}

/// As in Argo CD, whoever may see a project sees the repositories and clusters that name it.
pub async fn details(call: Call) -> Reply {
    let project = named(&call).await?;
    let (view, name) = (&call.view, project.name());
    let (globals, repositories, clusters) =
        futures::try_join!(parents_of(view, &project), repository::records(view), cluster::records(view))?;
    let repositories = repositories.iter().filter(|it| it.sort == Sort::Repository && it.project == name);
    let repositories: Vec<Value> = repositories.map(|it| it.shown()).collect();
    let clusters: Vec<Value> = clusters.iter().filter(|it| it.cluster.project == name).map(|it| it.shown()).collect();
    Ok(
        json!({"project": shown(project), "globalProjects": globals, "repositories": repositories, "clusters": clusters}),
    )
}

pub async fn globals(call: Call) -> Reply {
    Ok(json!({"items": parents_of(&call.view, &named(&call).await?).await?}))
}

pub async fn windows(call: Call) -> Reply {
    let open = open_windows(&named(&call).await?, Timestamp::now());
    Ok(
        json!({"windows": open.map_err(|fault| Code::FailedPrecondition.saying(format!("a sync window is wrong: {fault}")))?}),
    )
}

/// Without their roles, which are not inherited, and which the user may have no right to see.
async fn parents_of(view: &Observatory, project: &Object) -> Result<Vec<Value>, ApiError> {
    let names = parents(project, store::settings(view).await?.get("globalProjects"));
    let mut found = Vec::new();
    for name in names.map_err(|fault| Code::FailedPrecondition.saying(fault))? {
        let Some(mut parent) = lookup(view, &name).await? else { continue };
        parent.remove(&["spec", "roles"]);
        parent.set(&["metadata"], json!({"name": name, "namespace": view.namespace()}));
        found.push(shown(parent));
    }
    Ok(found)
}

/// `argocd app get` asks for the empty name if the app gives none.
async fn named(call: &Call) -> Result<Object, ApiError> {
    let name = Some(call.text("name")).filter(|name| !name.is_empty()).unwrap_or(DEFAULT);
    call.user.require("projects", "get", name)?;
    find(&call.view, name).await
}

/// By name, with `default` whether it is stored or not.
pub async fn all(view: &Observatory) -> Result<BTreeMap<String, Object>, ApiError> {
    let stored = view.api().list(&projects(), &Query::whole(view.namespace())).await?;
    let all = [implied_default(view.namespace())].into_iter().chain(stored);
    Ok(all.map(|project| (project.name().to_owned(), project)).collect())
}

pub async fn lookup(view: &Observatory, name: &str) -> Result<Option<Object>, ApiError> {
    let stored = view.api().get(&projects(), view.namespace(), name).await?;
    Ok(stored.or_else(|| (name == DEFAULT).then(|| implied_default(view.namespace()))))
}

pub async fn find(view: &Observatory, name: &str) -> Result<Object, ApiError> {
    lookup(view, name).await?.ok_or_else(|| not_found(name))
}

pub fn not_found(name: &str) -> ApiError {
    Code::NotFound.saying(format!("appprojects.argoproj.io {name:?} not found"))
}
