//! Starts and stops syncs.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use wharf_argo::Application;
use wharf_argo::operation::{Initiator, Operation, Selected, SyncRequest};
use wharf_argo::options::Options;
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_argo::spec::{Fields, Retry};
use wharf_controller::config_maps;
use wharf_view::{Deed, Error};

use super::apps::answer;
use super::find::{find, find_seen};
use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code};

const OVERRIDE_SETTING: &str = "application.sync.requireOverridePrivilegeForRevisionSync";
const REPLACE_SETTING: &str = "server.sync.replace.allowed";

/// Clients send null for what is unset.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    revision: Option<String>,
    dry_run: Option<bool>,
    prune: Option<bool>,
    strategy: Option<Fields>,
    resources: Option<Vec<Resource>>,
    retry_strategy: Option<Retry>,
    sync_options: Option<SyncOptions>,
    infos: Option<Vec<Fields>>,
    source_positions: Option<Vec<usize>>,
    revisions: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SyncOptions {
    items: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resource {
    group: Option<String>,
    kind: String,
    namespace: Option<String>,
    name: String,
}

impl Body {
    /// One for each source, and empty where the source's own is meant. Positions count from 1.
    fn revisions(&self, sources: usize) -> Result<Vec<String>, String> {
        let (positions, revisions) =
            (self.source_positions.as_deref().unwrap_or_default(), self.revisions.as_deref().unwrap_or_default());
        if positions.len() != revisions.len() {
            return Err("give one of sourcePositions for each of revisions".to_owned());
        }
        let mut asked = match self.revision.clone().filter(|revision| !revision.is_empty()) {
            None => vec![String::new(); sources],
            Some(revision) if sources == 1 && revisions.is_empty() => vec![revision],
            Some(_) => {
                return Err(
                    "revision is for an app with one source: give only revisions and sourcePositions".to_owned()
                );
            }
        };
        for (position, revision) in positions.iter().zip(revisions) {
            let slot = position.checked_sub(1).and_then(|index| asked.get_mut(index));
            slot.ok_or_else(|| format!("the source position {position} is not between 1 and {sources}"))?
                .clone_from(revision);
        }
        Ok(asked)
    }

    /// The request's take the place of the app's.
    fn options<'a>(&'a self, app: &'a Application) -> &'a [String] {
        let own = self.sync_options.as_ref().map(|options| options.items.as_deref().unwrap_or_default());
        own.unwrap_or(&app.spec.sync_policy.sync_options)
    }

    fn operation(&self, app: &Application, user: &str) -> Result<Operation, String> {
        let (asked, dry_run) = (self.revisions(app.sources().len())?, self.dry_run == Some(true));
        if let Some(target) = other_than_followed(app, &asked).filter(|_| app.automated().is_some() && !dry_run) {
            return Err(format!("automated sync follows {target}: turn it off to sync another revision"));
        }
        let policy = &app.spec.sync_policy;
        let selected = self.resources.iter().flatten().map(|resource| Selected {
            group: resource.group.clone().unwrap_or_default(),
            kind: resource.kind.clone(),
            namespace: resource.namespace.clone().unwrap_or_default(),
            name: resource.name.clone(),
        });
        let mut sync_strategy = self.strategy.clone().unwrap_or_default();
        sync_strategy.retain(|_, strategy| !strategy.is_null());
        if sync_strategy.iter().any(|(name, it)| !matches!(name.as_str(), "apply" | "hook") || !it.is_object()) {
            return Err("the strategy must be apply or hook".to_owned());
        }
        let sync = SyncRequest {
            dry_run,
            prune: self.prune == Some(true),
            resources: selected.collect(),
            sync_options: self.options(app).to_vec(),
            sync_strategy: Some(sync_strategy).filter(|strategy| !strategy.is_empty()),
            ..SyncRequest::at(app, asked)
        };
        Ok(Operation {
            info: self.infos.clone().unwrap_or_default(),
            initiated_by: Initiator { automated: false, username: user.to_owned() },
            retry: self.retry_strategy.as_ref().or(policy.retry.as_ref()).cloned().unwrap_or_default(),
            sync: Some(sync),
        })
    }
}

/// The revision that a source follows, if another is asked for in its place.
fn other_than_followed<'a>(app: &'a Application, asked: &[String]) -> Option<&'a str> {
    let followed =
        app.sources().iter().map(|it| if it.target_revision.is_empty() { "HEAD" } else { &it.target_revision });
    followed.zip(asked).find(|(followed, asked)| !asked.is_empty() && followed != asked).map(|(followed, _)| followed)
}

/// From the request's `revision`, or its `revisions` and `sourcePositions`.
pub fn revisions_asked(call: &Call, sources: usize) -> Result<Vec<String>, ApiError> {
    call.parse::<Body>()?.revisions(sources).map_err(|reason| Code::InvalidArgument.saying(reason))
}

pub async fn start(call: Call) -> Reply {
    let (app, body) = (find_seen(&call, "sync").await?, call.parse::<Body>()?);
    if !call.texts("manifests").is_empty() {
        return Err(Code::InvalidArgument.saying("a sync is from Git, and not from local manifests: commit them"));
    }
    check_replace(&call, &Options::of_operation(body.options(&app), &app.options())).await?;
    let asked = revisions_asked(&call, app.sources().len()).unwrap_or_default();
    if let Some(around) = call.view.surroundings().await? {
        if around.settings.switch(OVERRIDE_SETTING) == Some(true) && other_than_followed(&app, &asked).is_some() {
            call.user.require_on(&app, "override")?;
        }
        // Over REST the sync waits for its window. The `argocd` program would hang on that, and expects a refusal.
        if let (Ok(mandate), true) = (around.admit(&app), call.is_grpc && !call.flag("dryRun"))
            && let Some(reason) = mandate.project.window(&app, &mandate.cluster, true, None, Timestamp::now()).blocked
        {
            return Err(Code::PermissionDenied.saying(format!("cannot sync: blocked by sync window: {reason}")));
        }
    }
    let (name, user) = (call.view.name_of(&app), &call.user.name);
    answer(&call, &call.view.operate(&name, user, |app| body.operation(app, user).map_err(Error::Refused)).await?).await
}

async fn check_replace(call: &Call, options: &Options) -> Result<(), ApiError> {
    if options.replace != Some(true) {
        return Ok(());
    }
    let parameters = call.view.api().get(&config_maps(), call.view.namespace(), PARAMETERS_MAP).await?;
    if parameters.is_some_and(|map| map.text(&["data", REPLACE_SETTING]).trim().eq_ignore_ascii_case("false")) {
        return Err(Code::FailedPrecondition
            .saying(format!("{REPLACE_SETTING} in {PARAMETERS_MAP} forbids Replace=true: sync without it")));
    }
    Ok(())
}

pub async fn terminate(call: Call) -> Reply {
    let app = find(&call, "sync").await?;
    let app = match call.view.terminate(&call.view.name_of(&app)).await {
        Err(Error::Refused(reason)) => return Err(Code::InvalidArgument.saying(reason)),
        other => other?,
    };
    call.view.record(&app.object, &call.user.name, Deed::ResourceUpdated, "terminated running operation").await;
    Ok(json!({}))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn operation(body: Value) -> Result<Value, String> {
        let policy = json!({"automated": {}, "syncOptions": ["A=b"], "retry": {"limit": 2}});
        let app = Application::new(json!({"spec": {"source": {"repoURL": "r"}, "syncPolicy": policy}}).into());
        let body: Body = serde_json::from_value(body).map_err(|error| error.to_string())?;
        body.operation(&app, "admin").map(|operation| json!(operation))
    }

    #[test]
    fn the_app_fills_in_what_the_request_leaves_out() {
        let plain = operation(json!({"resources": null, "strategy": {"apply": null}})).unwrap();
        assert_eq!((&plain["sync"], &plain["retry"]), (&json!({"syncOptions": ["A=b"]}), &json!({"limit": 2})));
        let own = operation(json!({"prune": true, "syncOptions": {}, "retryStrategy": {"limit": 7}})).unwrap();
        assert_eq!((&own["sync"], &own["retry"]), (&json!({"prune": true}), &json!({"limit": 7})));
    }

    #[test]
    fn the_callers_notes_go_with_the_operation() {
        let infos = json!([{"name": "ticket", "value": "OPS-7"}]);
        assert_eq!(operation(json!({"infos": infos})).unwrap()["info"], infos);
    }

    #[test]
    fn automated_sync_allows_another_revision_only_as_a_dry_run() {
        assert!(operation(json!({"revision": "v1"})).unwrap_err().contains("follows HEAD"));
        assert!(operation(json!({"revision": "HEAD"})).is_ok());
        assert!(operation(json!({"revision": "v1", "dryRun": true})).is_ok());
    }

    #[test]
    fn revisions_go_to_the_sources_at_their_positions() {
        let app = Application::new(json!({"spec": {"sources": [{"repoURL": "a"}, {"repoURL": "b"}]}}).into());
        let sync = |body: Value| {
            let operation = Body::deserialize(body).unwrap().operation(&app, "admin");
            operation.map(|operation| json!(operation.sync)).ok()
        };
        assert_eq!(sync(json!({})), Some(json!({})));
        assert_eq!(sync(json!({"revisions": ["v2"], "sourcePositions": [2]})), Some(json!({"revisions": ["", "v2"]})));
        for positions in [json!([]), json!([0]), json!([3])] {
            assert_eq!(sync(json!({"revisions": ["v2"], "sourcePositions": positions})), None);
        }
        assert_eq!(sync(json!({"revision": "v2"})), None);
    }

    #[test]
    fn a_misspelling_starts_nothing() {
        assert!(operation(json!({"strategy": {"aply": {}}})).is_err());
    }
}
