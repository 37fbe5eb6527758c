//! Lists and reads projects.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wharf_argo::project::DEFAULT;
use wharf_argo::project::stored::{implied_default, shown};
use wharf_cluster::Query;
use wharf_controller::projects;
use wharf_manifest::Object;
use wharf_view::Observatory;

use crate::rpc::{Call, Reply};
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

pub async fn find(view: &Observatory, name: &str) -> Result<Object, ApiError> {
    let stored = view.api().get(&projects(), view.namespace(), name).await?;
    (stored.or_else(|| (name == DEFAULT).then(|| implied_default(view.namespace()))))
        .ok_or_else(|| Code::NotFound.saying(format!("appprojects.argoproj.io {name:?} not found")))
}
