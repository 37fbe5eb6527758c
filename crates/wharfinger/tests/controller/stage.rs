//! One control plane for all tests, and a controller and a namespace for each.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Client, ControlPlane, Controller, GitServer, Repo, throughout};

static PLANE: LazyLock<Result<ControlPlane>> = LazyLock::new(ControlPlane::start);

pub fn plane() -> Result<&'static ControlPlane> {
    PLANE.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))
}

pub struct Stage {
    /// Of the namespace that apps deploy to, and of the first app and repository.
    pub name: &'static str,
    pub client: &'static Client,
    pub controller: Controller,
    pub repo: Repo,
}

impl Stage {
    pub fn new(name: &'static str) -> Result<Self> {
        let mut stage = Self::stopped(name, &[])?;
        stage.controller.start()?;
        Ok(stage)
    }

    pub fn stopped(name: &'static str, flags: &[&str]) -> Result<Self> {
        let plane = plane()?;
        let controller =
            Controller::install(plane, env!("CARGO_BIN_EXE_wharf"), &format!("{name}-home"))?.with_flags(flags);
        plane.client().ensure_namespace(name)?;
        Ok(Self { name, client: plane.client(), controller, repo: GitServer::start()?.repo(name)? })
    }

    /// An app for the whole repository, which starts with one file for each object, named after it.
    pub fn app(&self, objects: &[&Value], overrides: Value) -> Result<App> {
        self.repo
            .commit(objects.iter().map(|object| (format!("{}.yaml", text(&object["metadata"]["name"])), *object)))?;
        App::create(&self.controller, self.name, &self.repo, overrides)
    }

    /// An app for one folder.
    pub fn app_for(&self, folder: &str, overrides: Value) -> Result<App> {
        let place = json!({"spec": {"source": {"path": folder}, "destination": {"namespace": self.name}}});
        App::create(&self.controller, folder, &self.repo, merged(place, overrides))
    }

    pub fn config_map(&self, name: &str, value: &str) -> Value {
        objects::config_map(self.name, name, json!({"key": value}))
    }

    pub fn value_of(&self, config_map: &Value) -> Result<String> {
        Ok(text(&self.client.live(config_map)?["data"]["key"]).to_owned())
    }

    /// Nobody deletes the object for a while.
    pub fn spares(&self, live: &Value) -> Result<()> {
        throughout(Duration::from_millis(700), "the object is spared", || self.client.is_intact(live))
    }

    pub fn approve(&self, app: &App) -> Result<()> {
        let annotations = json!({"argocd.argoproj.io/deletion-approved": jiff::Timestamp::now()});
        self.client.patch(app.address(), json!({"metadata": {"annotations": annotations}})).map(drop)
    }

    pub fn ledgers(&self) -> Result<Vec<Value>> {
        self.client.list("wharfinger.dev/v1", "Ledger", self.controller.namespace())
    }

    /// Every entry of every ledger, as `app name`, followed by `adopted` if it was.
    pub fn entries(&self) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        for ledger in self.ledgers()? {
            for entry in items(&ledger["spec"]["entries"]).iter().filter(|entry| entry["uid"].is_string()) {
                let origin = if entry["adopted"] == true { " adopted" } else { "" };
                entries.push(format!("{} {}{origin}", text(&ledger["spec"]["app"]["name"]), text(&entry["name"])));
            }
        }
        entries.sort();
        Ok(entries)
    }
}

pub fn annotated(object: Value, name: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {format!("argocd.argoproj.io/{name}"): value}}}))
}

pub fn cascading() -> Value {
    merged(App::automated(), json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}))
}

pub fn policy(sync_policy: Value) -> Value {
    json!({"spec": {"syncPolicy": sync_policy}})
}

/// Waits for a condition of this type that holds all of `words`.
pub fn condition(app: &App, kind: &str, words: &[&str]) -> Result<Value> {
    let fits = |condition: &Value| {
        condition["type"] == kind && words.iter().all(|word| text(&condition["message"]).contains(word))
    };
    app.until(&format!("a {kind} says {words:?}"), |app| items(&app["status"]["conditions"]).iter().any(fits))
}

/// Waits for an operation that is under way and whose message holds `words`.
pub fn waiting(app: &App, words: &str) -> Result<Value> {
    app.until(words, |app| {
        let state = &app["status"]["operationState"];
        state["phase"] == "Running" && text(&state["message"]).contains(words) && app["operation"].is_object()
    })
}
