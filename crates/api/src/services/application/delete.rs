//! Deletes an app. Its finalizer says what becomes of its objects, and the controller's guards see to the rest.

use serde_json::json;
use wharf_argo::Application;
use wharf_cluster::Permit;
use wharf_controller::applications;
use wharf_view::Deed;

use super::find::find_seen;
use super::write::{MOST_CONFLICTS, check_runner};
use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code};

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

pub async fn delete(call: Call) -> Reply {
    let (api, permit, mut conflicts) = (call.view.api(), Permit::for_command(), 0);
    let app = loop {
        let app = find_seen(&call, "delete").await?;
        check_runner(&call, &app)?;
        let wanted = finalizers(&app, call.request["cascade"] != false, call.text("propagationPolicy"));
        let wanted = wanted.map_err(|reason| Code::InvalidArgument.saying(reason))?;
        if app.object.finalizers().eq(&wanted) {
            break app;
        }
        let patch = json!({"metadata": {"resourceVersion": app.object.resource_version(), "finalizers": wanted}});
        match api.patch(&permit, &applications(), app.object.namespace(), app.name(), &patch).await {
            Err(error) if error.code() == Some(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
            patched => break patched.map(|_| app).map_err(ApiError::of_write)?,
        }
    };
    api.delete_named(&permit, &applications(), &app.object).await.map_err(ApiError::of_write)?;
    call.view.record(&app.object, &call.user.name, Deed::ResourceDeleted, "deleted application").await;
    Ok(json!({}))
}

fn finalizers(app: &Application, cascades: bool, policy: &str) -> Result<Vec<String>, &'static str> {
    let wanted = match (cascades, policy.to_ascii_lowercase().as_str()) {
        (false, "") => None,
        (false, _) => return Err("a propagation policy needs cascade"),
        (true, "") => Some(CASCADE.to_owned()),
        (true, policy @ ("foreground" | "background")) => Some(format!("{CASCADE}/{policy}")),
        (true, _) => return Err("the propagation policy must be foreground or background"),
    };
    let present = app.object.finalizers().map(str::to_owned);
    // No finalizer can be added once a deletion has begun.
    if cascades && (app.object.is_terminating() || (policy.is_empty() && app.cascade().is_some())) {
        return Ok(present.collect());
    }
    Ok(present.filter(|name| !Application::is_cascade_finalizer(name)).chain(wanted).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_cascading_finalizer_changes() {
        let background = format!("{CASCADE}/background");
        let after = |present: &[&str], cascades, policy| {
            finalizers(&Application::new(json!({"metadata": {"finalizers": present}}).into()), cascades, policy)
        };
        assert_eq!(after(&["own"], true, "").unwrap(), ["own", CASCADE]);
        assert_eq!(after(&[&background], true, "").unwrap(), [background.as_str()]);
        assert_eq!(after(&[CASCADE], true, "Background").unwrap(), [background.as_str()]);
        assert_eq!(after(&[CASCADE, "own", &background], false, "").unwrap(), ["own"]);
        assert!(after(&[], false, "foreground").is_err() && after(&[], true, "orphan").is_err());
    }
}
