//! Finds the app that a request is about, for a user who may act on it.

use wharf_argo::Application;
use wharf_view::{Error, Observatory};

use crate::rpc::Call;
use crate::wire::{ApiError, Code};

/// By the request's `name`.
pub async fn find(call: &Call, action: &str) -> Result<Application, ApiError> {
    find_named(call, call.text("name"), call.text("appNamespace"), action).await
}

/// For what Argo CD allows only to somebody who may get the app as well.
pub async fn find_seen(call: &Call, action: &str) -> Result<Application, ApiError> {
    let app = find(call, "get").await?;
    call.user.require_on(&app, action)?;
    Ok(app)
}

/// An app that is missing and one that is forbidden get the same answer, so that neither tells which apps there are.
/// Only to somebody who names a project, and may look there, is an app not found.
pub async fn find_named(call: &Call, name: &str, namespace: &str, action: &str) -> Result<Application, ApiError> {
    let Call { view, user, .. } = call;
    check_namespace(view, namespace).await?;
    let namespace = if namespace.is_empty() { view.namespace() } else { namespace };
    let project = match projects(call)[..] {
        [] => None,
        [project] => Some(project),
        _ => return Err(Code::InvalidArgument.saying("name at most one project")),
    };
    let app = match view.app(&format!("{namespace}/{name}")).await {
        Err(Error::NoSuchApp(_)) => None,
        app => Some(app?).filter(|app| project.is_none_or(|project| project == app.project())),
    };
    match (app, project) {
        (Some(app), _) if user.can_on(&app, action) => Ok(app),
        (Some(app), _) if user.can_on(&app, "get") => Ok(user.require_on(&app, action).map(|()| app)?),
        (None, Some(project)) if user.can_in("applications", action, project, namespace, name) => {
            Err(Code::NotFound.saying(format!("applications.argoproj.io {name:?} not found")))
        }
        _ => Err(Code::PermissionDenied.saying("permission denied")),
    }
}

pub fn projects(call: &Call) -> Vec<&str> {
    [call.texts("project"), call.texts("projects")].concat()
}

pub async fn check_namespace(view: &Observatory, namespace: &str) -> Result<(), ApiError> {
    if namespace.is_empty() || view.serves(namespace).await? {
        return Ok(());
    }
    Err(Code::InvalidArgument.saying(format!(
        "the apps in the namespace {namespace} are not served: add it to application.namespaces in argocd-cmd-params-cm"
    )))
}
