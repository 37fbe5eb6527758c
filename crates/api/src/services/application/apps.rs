//! Lists, reads and refreshes apps.

use std::collections::HashSet;

use serde_json::{Value, json};
use wharf_argo::Application;
use wharf_cluster::Query;
use wharf_controller::applications;
use wharf_manifest::redact;
use wharf_view::{Error, Lens, Observatory, Refresh};

use super::find::{check_namespace, find, projects};
use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code};

/// Like Argo CD's, it ignores `refresh` and `resourceVersion`.
pub async fn list(call: Call) -> Reply {
    check_namespace(&call.view, call.text("appNamespace")).await?;
    let selected = match call.text("selector") {
        "" => None,
        selector => Some(uids_selected_by(&call.view, selector).await?),
    };
    let (apps, lens) = (call.view.apps().await?, call.view.lens(&call.user).await?);
    let wanted = apps
        .iter()
        .filter(|app| is_asked_for(&call, app) && selected.as_ref().is_none_or(|uids| uids.contains(app.object.uid())));
    let items: Vec<Value> = wanted.map(|app| shown(&lens, app)).collect();
    Ok(json!({"metadata": {}, "items": items}))
}

/// By the user's rights, and by every filter but the selector.
pub fn is_asked_for(call: &Call, app: &Application) -> bool {
    let projects = projects(call);
    call.allows("name", app.name())
        && call.allows("appNamespace", app.object.namespace())
        && call.allows("repo", app.sources().first().map_or("", |source| &source.repo_url))
        && (projects.is_empty() || projects.contains(&app.project()))
        && call.user.can_on(app, "get")
}

/// The API server is the judge of what a selector means.
pub async fn uids_selected_by(view: &Observatory, selector: &str) -> Result<HashSet<String>, ApiError> {
    let query = Query { labels: selector.to_owned(), ..Query::metadata(&view.scope().await?) };
    match view.api().list(&applications(), &query).await {
        Err(error) if error.code() == Some(400) => Err(Code::InvalidArgument.saying(format!("bad selector: {error}"))),
        listed => Ok(listed.map_err(Error::from)?.iter().map(|app| app.uid().to_owned()).collect()),
    }
}

/// A live read is as new as any `resourceVersion`.
pub async fn get(call: Call) -> Reply {
    let app = find(&call, "get").await?;
    let name = call.view.name_of(&app);
    let app = match call.text("refresh") {
        "" => app,
        "hard" => call.view.refresh(&name, Refresh::Hard).await?,
        _ => call.view.refresh(&name, Refresh::Normal).await?,
    };
    answer(&call, &app).await
}

/// Without the credentials in its addresses, and without the names of apps that the user may not get.
pub fn shown(lens: &Lens, app: &Application) -> Value {
    lens.veil_object(redact::object(app.object.clone())).into_json()
}

pub async fn answer(call: &Call, app: &Application) -> Reply {
    Ok(shown(&call.view.lens(&call.user).await?, app))
}
