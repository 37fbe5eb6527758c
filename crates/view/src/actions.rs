//! What people ask of an app. Each is a patch to the Application, which whoever runs the app then acts on.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;
use wharf_argo::control::{Runner, runner};
use wharf_argo::operation::{Initiator, Operation, SyncRequest};
use wharf_argo::{Application, Edition};
use wharf_cluster::Permit;
use wharf_controller::applications;
use wharf_manifest::Object;

use crate::{Deed, Error, FluxApp, Observatory};

const REFRESH_DEADLINE: Duration = Duration::from_secs(50);
/// The controller writes the same object, so a conditional patch can lose a few times.
const MOST_CONFLICTS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refresh {
    Normal,
    /// Trusts no cache.
    Hard,
}

/// The sync that goes back to an entry of the app's history. It runs no hooks, and leaves the spec alone.
pub fn rollback_to(app: &Application, id: i64) -> Result<SyncRequest, Error> {
    if app.automated().is_some() {
        return Err(Error::Refused("automated sync would undo a rollback: turn it off first".to_owned()));
    }
    let entry = app.object.items(&["status", "history"]).iter().find(|entry| entry["id"] == id);
    let Edition { revision, source, revisions, sources } = Edition::read(entry.ok_or(Error::NoSuchEntry(id))?);
    // Argo CD records an empty `source` beside `sources`.
    let fields = |source: &Value| {
        source.as_object().filter(|_| source["repoURL"].as_str().is_some_and(|url| !url.is_empty())).cloned()
    };
    let (source, sources): (_, Vec<_>) = (fields(&source), sources.iter().filter_map(fields).collect());
    if source.is_none() && sources.is_empty() {
        return Err(Error::Refused(format!("entry {id} of the history names no source: sync its revision instead")));
    }
    Ok(SyncRequest {
        revision,
        revisions,
        source,
        sources,
        sync_options: app.spec.sync_policy.sync_options.clone(),
        sync_strategy: Some([("apply".to_owned(), json!({}))].into_iter().collect()),
        ..SyncRequest::default()
    })
}

impl Observatory {
    /// Returns the app once it has been compared with Git again.
    pub async fn refresh(&self, name: &str, kind: Refresh) -> Result<Application, Error> {
        self.refresh_for(name, kind, "").await
    }

    /// The same for a person, whose name is left in an Event.
    pub async fn refresh_for(&self, name: &str, kind: Refresh, username: &str) -> Result<Application, Error> {
        let value = if kind == Refresh::Hard { "hard" } else { "normal" };
        let mut app =
            self.patch_app(name, |_| Ok(json!({"metadata": {"annotations": {Application::REFRESH: value}}}))).await?;
        if !username.is_empty() {
            self.record(&app.object, username, Deed::ResourceUpdated, &format!("asked for a {value} refresh")).await;
        }
        let began = Instant::now();
        while app.refresh().is_some() {
            if began.elapsed() > REFRESH_DEADLINE {
                return Err(Error::Refused(format!(
                    "no controller has refreshed {name} yet: check that one is running"
                )));
            }
            sleep((began.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(1))).await;
            app = self.app(name).await?;
        }
        Ok(app)
    }

    /// Asks for a sync, and does not wait for it. With no options of its own, it gets the app's.
    pub async fn sync(&self, name: &str, request: &SyncRequest, username: &str) -> Result<Application, Error> {
        let operation = |app: &Application| {
            let (mut sync, policy) = (request.clone(), &app.spec.sync_policy);
            if sync.sync_options.is_empty() {
                sync.sync_options.clone_from(&policy.sync_options);
            }
            let initiated_by = Initiator { automated: false, username: username.to_owned() };
            let retry = policy.retry.clone().unwrap_or_default();
            Ok(Operation { initiated_by, retry, sync: Some(sync), ..Operation::default() })
        };
        self.operate(name, username, operation).await
    }

    /// Asks for [`rollback_to`], and does not wait for it. Of `how`, only `prune` and `dry_run` count.
    pub async fn rollback(&self, name: &str, id: i64, how: &SyncRequest, username: &str) -> Result<Application, Error> {
        let operation = |app: &Application| {
            let sync = SyncRequest { prune: how.prune, dry_run: how.dry_run, ..rollback_to(app, id)? };
            let initiated_by = Initiator { automated: false, username: username.to_owned() };
            Ok(Operation { initiated_by, sync: Some(sync), ..Operation::default() })
        };
        let app = self.operate(name, username, operation).await?;
        // The controller's own Event cannot tell a rollback from a sync.
        self.record(&app.object, username, Deed::OperationStarted, &format!("initiated rollback to {id}")).await;
        Ok(app)
    }

    /// Asks for the operation that `make` works out, from the very version of the app that it is then written to.
    pub async fn operate(
        &self,
        name: &str,
        username: &str,
        make: impl Fn(&Application) -> Result<Operation, Error>,
    ) -> Result<Application, Error> {
        let patch = |app: &Application| {
            let operation = make(app)?;
            if app.operation().is_some() {
                return Err(Error::Refused("another operation is already in progress".to_owned()));
            }
            if app.object.is_terminating() {
                return Err(Error::Refused("the app is being deleted".to_owned()));
            }
            Ok(json!({"operation": operation, "status": {"operationState": null}}))
        };
        let app = self.patch_app(name, patch).await?;
        tracing::info!(app = self.name_of(&app), user = username, "a sync was asked for");
        Ok(app)
    }

    /// Asks the operation that is under way to stop.
    pub async fn terminate(&self, name: &str) -> Result<Application, Error> {
        let patch = |app: &Application| match app
            .operation_state()
            .filter(|state| app.operation().is_some() && !state.phase.is_final())
        {
            Some(_) => Ok(json!({"status": {"operationState": {"phase": "Terminating"}}})),
            None => Err(Error::Refused("no operation is in progress".to_owned())),
        };
        self.patch_app(name, patch).await
    }

    /// Argo CD would carry a request out by its own rules, and not by the plan that we show.
    pub(crate) fn require_ours(&self, app: &Application) -> Result<(), Error> {
        if FluxApp::of(app).is_some() || runner(app, self.0.mode) == Runner::Us {
            return Ok(());
        }
        let name = self.name_of(app);
        Err(Error::Refused(format!("Wharfinger does not run {name}: ask Argo CD, or run `wharf takeover {name}`")))
    }

    /// The patch applies only to the version of the app that it was made for.
    async fn patch_app(
        &self,
        name: &str,
        make: impl Fn(&Application) -> Result<Value, Error>,
    ) -> Result<Application, Error> {
        let mut conflicts = 0;
        loop {
            let app = self.app(name).await?;
            self.require_ours(&app)?;
            let mut patch = Object::new(make(&app)?);
            patch.set(&["metadata", "resourceVersion"], app.object.resource_version());
            match self
                .api()
                .patch(&Permit::for_command(), &applications(), app.object.namespace(), app.name(), patch.json())
                .await
            {
                Err(error) if error.code() == Some(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
                patched => return Ok(Application::new(patched?)),
            }
        }
    }
}
