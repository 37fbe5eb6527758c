//! A namespace and a repository for each test.
//!
//! A controller runs the Flux objects of every namespace, so a cluster has room for one. Most tests share it. Those
//! that restart it, change its settings or start Flux's own take turns on a second control plane.

use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, describe, items, merged, text};
use wharf_testbed::{
    AuditMark, Client, Content, ControlPlane, Controller, GitServer, Repo, Request, flux, programs, throughout, until,
};

pub const WHARF: &str = env!("CARGO_BIN_EXE_wharf");
pub const SOURCE: &str = "source.toolkit.fluxcd.io/v1";
pub const KUSTOMIZE: &str = "kustomize.toolkit.fluxcd.io/v1";
pub const HELM: &str = "helm.toolkit.fluxcd.io/v2";
/// The controller's namespace, on every control plane.
pub const HOME: &str = "wharfinger";

const KINDS: [(&str, &str); 7] = [
    (KUSTOMIZE, "Kustomization"),
    (HELM, "HelmRelease"),
    (SOURCE, "GitRepository"),
    (SOURCE, "OCIRepository"),
    (SOURCE, "HelmRepository"),
    (SOURCE, "HelmChart"),
    (SOURCE, "Bucket"),
];

static SHARED: LazyLock<Result<(ControlPlane, Controller)>> = LazyLock::new(|| {
    let plane = plane_with_definitions()?;
    let mut controller = Controller::install(&plane, WHARF, HOME)?;
    controller.start()?;
    Ok((plane, controller))
});
static SECOND: LazyLock<Result<ControlPlane>> = LazyLock::new(plane_with_definitions);
static DEFINITIONS: LazyLock<Result<Vec<Value>>> = LazyLock::new(flux::definitions);
static TURN: Mutex<()> = Mutex::new(());

fn plane_with_definitions() -> Result<ControlPlane> {
    let plane = ControlPlane::start()?;
    plane.client().define(started(&DEFINITIONS)?)?;
    Ok(plane)
}

fn started<T>(outcome: &'static LazyLock<Result<T>>) -> Result<&'static T> {
    outcome.as_ref().map_err(|error| anyhow!("{error:#}"))
}

enum Runner {
    Shared(&'static Controller),
    /// Fields drop in order: the controller ends before the next test has its turn.
    Own {
        controller: Box<Controller>,
        _turn: Option<MutexGuard<'static, ()>>,
    },
}

pub struct Stage<'a> {
    /// Of the test's namespace and repository.
    pub name: &'static str,
    pub plane: &'a ControlPlane,
    pub client: &'a Client,
    pub repo: Repo,
    runner: Runner,
}

impl Stage<'static> {
    /// With the controller that all share, which is running.
    pub fn new(name: &'static str) -> Result<Self> {
        let (plane, controller) = started(&SHARED)?;
        Self::with(plane, name, Runner::Shared(controller))
    }

    /// With a controller of its own, not yet started, in a cluster with no other test's Flux objects or settings.
    pub fn alone(name: &'static str, flags: &[&str]) -> Result<Self> {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let plane = started(&SECOND)?;
        clear(plane.client())?;
        let controller = Box::new(Controller::install(plane, WHARF, HOME)?.with_flags(flags));
        Self::with(plane, name, Runner::Own { controller, _turn: Some(turn) })
    }
}

impl<'a> Stage<'a> {
    /// On a control plane that the test has started, and with a controller that it has installed.
    pub fn on(plane: &'a ControlPlane, name: &'static str, controller: Controller) -> Result<Self> {
        Self::with(plane, name, Runner::Own { controller: Box::new(controller), _turn: None })
    }

    fn with(plane: &'a ControlPlane, name: &'static str, runner: Runner) -> Result<Self> {
        plane.client().ensure_namespace(name)?;
        Ok(Self { name, plane, client: plane.client(), repo: GitServer::start()?.repo(name)?, runner })
    }

    pub fn controller(&self) -> &Controller {
        match &self.runner {
            Runner::Shared(controller) => controller,
            Runner::Own { controller, .. } => controller,
        }
    }

    /// To start, stop or crash it.
    pub fn own(&mut self) -> Result<&mut Controller> {
        match &mut self.runner {
            Runner::Shared(_) => bail!("this controller is shared: use Stage::alone"),
            Runner::Own { controller, .. } => Ok(controller),
        }
    }

    /// Replaces the data of `wharfinger-cm`.
    pub fn configure(&mut self, data: Value) -> Result<()> {
        let settings = objects::config_map(self.own()?.namespace(), "wharfinger-cm", data);
        self.client.apply(&settings).map(drop)
    }

    /// One of Flux's objects in the test's namespace, not created. Only a request or an event reconciles it.
    pub fn object(&self, api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
        objects::object(api_version, kind, self.name, name, json!({"spec": merged(json!({"interval": "1h"}), spec)}))
    }

    /// The GitRepository `main`, for the test's repository. It is not created.
    pub fn git_repository(&self) -> Value {
        self.object(SOURCE, "GitRepository", "main", json!({"url": self.repo.url(), "ref": {"branch": "main"}}))
    }

    /// One that prunes, for the folder of its name in `main`. It is not created.
    pub fn kustomization(&self, name: &str, spec: Value) -> Value {
        let source = json!({"kind": "GitRepository", "name": "main"});
        let usual = json!({"sourceRef": source, "path": format!("./{name}"), "prune": true});
        self.object(KUSTOMIZE, "Kustomization", name, merged(usual, spec))
    }

    /// One for the chart in the folder of its name in `main`. It is not created.
    pub fn helm_release(&self, name: &str, spec: Value) -> Value {
        let chart = json!({"chart": format!("./{name}"), "sourceRef": {"kind": "GitRepository", "name": "main"}});
        self.object(HELM, "HelmRelease", name, merged(json!({"chart": {"spec": chart}}), spec))
    }

    pub fn config_map(&self, name: &str, value: &str) -> Value {
        objects::config_map(self.name, name, json!({"key": value}))
    }

    /// Commits, creates `main` if need be, and waits until it has the commit. Gives the revision, as Flux writes it.
    pub fn push<P: AsRef<std::path::Path>>(
        &self,
        files: impl IntoIterator<Item = (P, impl Into<Content>)>,
    ) -> Result<String> {
        let (revision, source) = (format!("main@sha1:{}", self.repo.commit(files)?), self.git_repository());
        match self.client.get(&source)? {
            Some(_) => drop(self.request(&source)?),
            None => drop(self.client.create(&source)?),
        }
        self.until(&source, "has the commit", |live| live["status"]["artifact"]["revision"] == revision)?;
        Ok(revision)
    }

    /// Asks for a reconciliation, as `flux reconcile` does, and waits until the status has answered.
    pub fn reconcile(&self, object: &Value) -> Result<Value> {
        let token = self.request(object)?;
        self.until(object, "has answered", |live| live["status"]["lastHandledReconcileAt"] == token)
    }

    fn request(&self, object: &Value) -> Result<String> {
        let token = jiff::Timestamp::now().to_string();
        self.client.patch(object, json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}}))?;
        Ok(token)
    }

    /// Gives the live object. A failure shows its status and the end of the log.
    pub fn until(&self, object: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let found = until(&format!("{} {what}", describe(object)), || Ok(self.client.get(object)?.filter(&holds)));
        found.with_context(|| {
            let (live, log) = (self.client.get(object).ok().flatten().unwrap_or_default(), self.controller().log());
            let lines: Vec<&str> = log.lines().filter(|line| line.contains(self.name)).collect();
            format!("its status is {:#}\n{}", live["status"], lines[lines.len().saturating_sub(15)..].join("\n"))
        })
    }

    /// At its current generation.
    pub fn ready(&self, object: &Value) -> Result<Value> {
        self.until(object, "is Ready", is_ready)
    }

    /// Waits until a Kustomization is Ready at this revision.
    pub fn applied(&self, object: &Value, revision: &str) -> Result<Value> {
        self.until(object, &format!("has applied {revision}"), |live| {
            is_ready(live) && live["status"]["lastAppliedRevision"] == revision
        })
    }

    /// Waits until Ready is False for this reason, and gives the message.
    pub fn failed(&self, object: &Value, reason: &str) -> Result<String> {
        let live = self.until(object, &format!("fails with {reason}"), |live| {
            condition(live, "Ready")["status"] == "False" && condition(live, "Ready")["reason"] == reason
        })?;
        Ok(text(&condition(&live, "Ready")["message"]).to_owned())
    }

    /// Waits for a condition of this type whose message holds all of `words`.
    pub fn says(&self, object: &Value, kind: &str, words: &[&str]) -> Result<Value> {
        self.until(object, &format!("has a {kind} that says {words:?}"), |live| {
            let found = condition(live, kind);
            found.is_object() && words.iter().all(|word| text(&found["message"]).contains(word))
        })
    }

    /// Nobody deletes the object for a while.
    pub fn spares(&self, live: &Value) -> Result<()> {
        throughout(Duration::from_millis(700), "the object is spared", || self.client.is_intact(live))
    }

    pub fn events(&self, object: &Value) -> Result<Vec<Value>> {
        let mut events = self.client.list("v1", "Event", text(&object["metadata"]["namespace"]))?;
        events.retain(|it| {
            it["involvedObject"]["kind"] == object["kind"] && it["involvedObject"]["name"] == object["metadata"]["name"]
        });
        Ok(events)
    }

    /// The controller's writes in the test's namespace, those to Flux's objects and Events included.
    pub fn writes_since(&self, mark: AuditMark) -> Result<Vec<Request>> {
        Ok(self.controller().writes_since(mark)?.into_iter().filter(|write| write.namespace == self.name).collect())
    }

    /// Runs the real `flux` in the test's namespace. It must succeed. Gives its output, then its messages.
    pub fn flux(&self, words: &[&str]) -> Result<String> {
        printed(words, self.output("flux", &[words, &["--timeout=60s"]].concat())?, 0)
    }

    /// Runs the real `helm` in the test's namespace. It must succeed. Gives its output alone.
    pub fn helm(&self, words: &[&str]) -> Result<String> {
        let output = self.output("helm", words)?;
        let stdout = String::from_utf8(output.stdout.clone())?;
        printed(words, output, 0).map(|_| stdout)
    }

    /// Runs a program as the tester, in the test's namespace. The exit status is the caller's to judge.
    pub fn output(&self, program: &str, words: &[&str]) -> Result<Output> {
        let mut command = Command::new(programs::find(program)?);
        command.env_clear().env("PATH", programs::search_path()?).env("HOME", self.plane.folder());
        command.env("KUBECONFIG", self.plane.kubeconfig()).args(["--namespace", self.name]).args(words);
        Ok(command.stdin(Stdio::null()).output()?)
    }

    /// Runs a subcommand of `wharf`, which must end with this status. Gives its output, then its messages.
    pub fn wharf(&self, words: &[&str], status: i32) -> Result<String> {
        let flag = if matches!(words, ["why" | "unmanaged", ..]) { "--controller-namespace" } else { "--namespace" };
        printed(words, self.controller().command(&[words, &[flag, self.controller().namespace()]].concat())?, status)
    }
}

fn printed(words: &[&str], Output { status, stdout, stderr }: Output, expected: i32) -> Result<String> {
    let text = String::from_utf8([stdout, stderr].concat())?;
    ensure!(status.code() == Some(expected), "{words:?} ended with {status}: {text}");
    Ok(text)
}

/// Null if there is none.
pub fn condition<'a>(live: &'a Value, kind: &str) -> &'a Value {
    items(&live["status"]["conditions"]).iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

pub fn is_ready(live: &Value) -> bool {
    condition(live, "Ready")["status"] == "True"
        && live["status"]["observedGeneration"] == live["metadata"]["generation"]
}

/// Removes what the last test left that a controller would act on. None is running.
fn clear(client: &Client) -> Result<()> {
    client.define(started(&DEFINITIONS)?)?;
    for (api_version, kind) in KINDS {
        for object in client.list(api_version, kind, "")? {
            client.patch(&object, json!({"metadata": {"finalizers": null}}))?;
            client.delete(&object)?;
        }
    }
    client.kubectl(&["delete", "deployments,pods", "--all", "--all-namespaces", "--wait=false"])?;
    client.kubectl(&["delete", "leases,configmaps", "--all", "--namespace", HOME, "--wait=false"]).map(drop)
}
