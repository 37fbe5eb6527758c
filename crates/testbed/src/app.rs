//! An Application, handled as Argo CD's users and tools handle one.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::client::Client;
use crate::controller::Controller;
use crate::git::{Content, Repo};
use crate::objects::{self, items, merged, text};
use crate::process::tail;
use crate::wait::until;

const REFRESH: &str = "argocd.argoproj.io/refresh";

/// Numbers the syncs, so that the end of one is not mistaken for that of another.
static SYNCS: AtomicUsize = AtomicUsize::new(0);

/// Borrows nothing, so its controller can be stopped and started while it is in use.
pub struct App {
    address: Value,
    repo: Repo,
    client: Client,
    log: PathBuf,
}

impl App {
    /// Creates an Application in the controller's namespace, which deploys the root of `main` to the namespace that
    /// has the app's name, by manual syncs. `overrides` is merged over it: `{"spec": {...}, "metadata": {...}}`.
    ///
    /// The destination namespace is not made, because making it may be what is tested.
    pub fn create(controller: &Controller, name: &str, repo: &Repo, overrides: Value) -> Result<Self> {
        let address = objects::object("argoproj.io/v1alpha1", "Application", controller.namespace(), name, json!({}));
        let spec = json!({
            "project": "default",
            "source": {"repoURL": repo.url(), "path": ".", "targetRevision": "main"},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
        });
        let client = controller.client().clone();
        client.create(&merged(merged(address.clone(), json!({"spec": spec})), overrides))?;
        Ok(Self { address, repo: repo.clone(), client, log: controller.log_path() })
    }

    /// Overrides for an app that syncs, prunes and heals by itself.
    pub fn automated() -> Value {
        json!({"spec": {"syncPolicy": {"automated": {"prune": true, "selfHeal": true}}}})
    }

    pub fn name(&self) -> &str {
        text(&self.address["metadata"]["name"])
    }

    /// What a [`Client`] needs to patch, delete or await the Application.
    pub fn address(&self) -> &Value {
        &self.address
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn read(&self) -> Result<Value> {
        self.client.get(&self.address)?.with_context(|| format!("the app {} is gone", self.name()))
    }

    /// Waits until the Application passes `check`, and gives it. A failure says what state it is in instead.
    pub fn until(&self, what: &str, mut check: impl FnMut(&Value) -> bool) -> Result<Value> {
        let outcome = until(what, || Ok(Some(self.read()?).filter(&mut check)));
        outcome.map_err(|error| anyhow!("{error:#}\n{}", self.diagnosis()))
    }

    /// Asks for a comparison with Git, and waits until the controller has taken the request off.
    pub fn refresh(&self) -> Result<Value> {
        self.client.patch(&self.address, json!({"metadata": {"annotations": {REFRESH: "normal"}}}))?;
        self.until("the refresh is done", |app| app["metadata"]["annotations"][REFRESH].is_null())
    }

    /// Commits and refreshes; gives the new SHA.
    pub fn push(&self, files: impl IntoIterator<Item = (impl AsRef<Path>, impl Into<Content>)>) -> Result<String> {
        let head = self.repo.commit(files)?;
        self.refresh()?;
        Ok(head)
    }

    /// Asks for a sync with the app's own sync options, as `argocd app sync` does, and does not wait for it.
    /// `options` is merged over `operation.sync`: `{"prune": true}`. Gives the ticket for [`finish_sync`].
    ///
    /// [`finish_sync`]: Self::finish_sync
    pub fn start_sync(&self, options: Value) -> Result<String> {
        let app = self.until("no operation is under way", |app| app["operation"].is_null())?;
        let ticket = format!("tester-{}", SYNCS.fetch_add(1, Ordering::Relaxed));
        let sync = merged(json!({"syncOptions": app["spec"]["syncPolicy"]["syncOptions"]}), options);
        let operation = json!({"initiatedBy": {"username": ticket}, "sync": sync});
        self.client.patch(&self.address, json!({"operation": operation, "status": {"operationState": null}}))?;
        Ok(ticket)
    }

    /// Waits for that sync to end, well or badly, and gives its `operationState`.
    pub fn finish_sync(&self, ticket: &str) -> Result<Value> {
        let mut app = self.until("the sync ends", |app| {
            let state = &app["status"]["operationState"];
            state["operation"]["initiatedBy"]["username"] == ticket
                && !state["finishedAt"].is_null()
                && app["operation"].is_null()
        })?;
        Ok(app["status"]["operationState"].take())
    }

    /// Runs a sync that may fail, and gives its `operationState`.
    pub fn try_sync(&self, options: Value) -> Result<Value> {
        self.finish_sync(&self.start_sync(options)?)
    }

    /// Runs a sync that must succeed, and gives its `operationState`.
    pub fn sync(&self, options: Value) -> Result<Value> {
        let state = self.try_sync(options)?;
        ensure!(state["phase"] == "Succeeded", "the sync did not succeed\n{}", self.diagnosis());
        Ok(state)
    }

    /// Waits for Synced at the repository's head, with no operation under way.
    pub fn synced(&self) -> Result<Value> {
        let head = self.repo.head()?;
        self.until(&format!("Synced at {head}"), |app| {
            let status = &app["status"];
            status["sync"]["status"] == "Synced"
                && status["sync"]["revision"] == head.as_str()
                && status["operationState"]["phase"] != "Running"
                && app["operation"].is_null()
        })
    }

    pub fn healthy(&self) -> Result<Value> {
        self.until("Healthy", |app| app["status"]["health"]["status"] == "Healthy")
    }

    /// The app's state and the end of the controller's log, for a failure message.
    pub fn diagnosis(&self) -> String {
        let state = self.read().map_or_else(|error| format!("{error:#}"), |app| summary(&app));
        format!("{state}\nThe controller's log ends:\n{}", tail(&self.log))
    }
}

fn summary(app: &Value) -> String {
    let status = &app["status"];
    let said = |value: &Value| value.as_str().unwrap_or("(none)").to_owned();
    let mut lines = vec![format!(
        "{}: sync {} at {}, health {}",
        objects::describe(app),
        said(&status["sync"]["status"]),
        said(&status["sync"]["revision"]),
        said(&status["health"]["status"]),
    )];
    for condition in items(&status["conditions"]) {
        lines.push(format!("condition {}: {}", said(&condition["type"]), said(&condition["message"])));
    }
    for resource in items(&status["resources"]).iter().filter(|resource| resource["status"] == "OutOfSync") {
        lines.push(format!("OutOfSync: {} {}", said(&resource["kind"]), said(&resource["name"])));
    }
    let operation = &status["operationState"];
    if !operation.is_null() {
        lines.push(format!("operation {}: {}", said(&operation["phase"]), said(&operation["message"])));
    }
    lines.join("\n  ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_names_only_what_is_wrong() {
        let status = json!({
            "sync": {"status": "OutOfSync", "revision": "abc"},
            "conditions": [{"type": "SyncError", "message": "refused"}],
            "resources": [
                {"kind": "Service", "name": "web", "status": "Synced"},
                {"kind": "Deployment", "name": "web", "status": "OutOfSync"},
            ],
            "operationState": {"phase": "Failed", "message": "the selector is immutable"},
        });
        let app = json!({"kind": "Application", "metadata": {"name": "shop"}, "status": status});
        let expected = [
            "Application shop: sync OutOfSync at abc, health (none)",
            "condition SyncError: refused",
            "OutOfSync: Deployment web",
            "operation Failed: the selector is immutable",
        ];
        assert_eq!(summary(&app), expected.join("\n  "));
    }
}
