//! One control plane and one controller for all tests, and a namespace, repository and app for each.

use std::io::Write;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, AuditMark, Client, ControlPlane, Controller, GitServer, Request};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The shared controller's `argocd-cm` ignores these annotations on all kinds: by pointer, and by jq.
pub const IGNORED_EVERYWHERE: [&str; 2] = ["ignored-by-pointer", "ignored-by-jq"];
/// It also ignores whatever this field manager owns.
pub const TRUSTED_EVERYWHERE: &str = "trusted-everywhere";
const REFRESH: &str = "argocd.argoproj.io/refresh";

pub struct Shared {
    pub plane: ControlPlane,
    pub controller: Controller,
    git: GitServer,
}

pub fn shared() -> Result<&'static Shared> {
    static SHARED: OnceLock<Result<Shared>> = OnceLock::new();
    let start = || {
        let plane = ControlPlane::start()?;
        let mut controller = install(&plane, "argocd")?;
        let [by_pointer, by_jq] = IGNORED_EVERYWHERE;
        let rules = json!({
            "jsonPointers": [format!("/metadata/annotations/{by_pointer}")],
            "jqPathExpressions": [format!(".metadata.annotations.\"{by_jq}\"")],
            "managedFieldsManagers": [TRUSTED_EVERYWHERE],
        });
        controller.configure(json!({"resource.customizations.ignoreDifferences.all": rules.to_string()}))?;
        controller.start()?;
        Ok(Shared { plane, controller, git: GitServer::start()? })
    };
    SHARED.get_or_init(start).as_ref().map_err(|error| anyhow!("{error:#}"))
}

pub fn install(plane: &ControlPlane, namespace: &str) -> Result<Controller> {
    Controller::install(plane, env!("CARGO_BIN_EXE_wharf"), namespace)
}

/// An app with manual syncs, which deploys to the namespace of its name.
pub struct Case<'a> {
    pub app: App,
    pub client: &'a Client,
    pub controller: &'a Controller,
    namespace: String,
}

impl<'a> Case<'a> {
    /// `spec` is merged over the app's.
    pub fn new(name: &str, spec: Value) -> Result<Self> {
        Self::under(&shared()?.controller, name, spec)
    }

    pub fn with_options(name: &str, options: &[&str]) -> Result<Self> {
        Self::new(name, json!({"syncPolicy": {"syncOptions": options}}))
    }

    pub fn under(controller: &'a Controller, name: &str, spec: Value) -> Result<Self> {
        let Shared { plane, git, .. } = shared()?;
        plane.client().ensure_namespace(name)?;
        let repo = git.repo(name)?;
        repo.commit([("README", "")])?;
        let app = App::create(controller, name, &repo, json!({"spec": spec}))?;
        Ok(Self { app, client: plane.client(), controller, namespace: name.to_owned() })
    }

    pub fn ns(&self) -> &str {
        &self.namespace
    }

    pub fn commit(&self, objects: &[&Value]) -> Result<()> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.app.repo().commit([("objects.json", list.to_string())]).map(drop)
    }

    /// Has everything compared afresh, so that nothing rests on how soon a watch reports.
    pub fn hard_refresh(&self) -> Result<Value> {
        self.client.patch(self.app.address(), json!({"metadata": {"annotations": {REFRESH: "hard"}}}))?;
        self.app.until("the refresh is done", |app| app["metadata"]["annotations"][REFRESH].is_null())
    }

    /// Commits and syncs, proves that the app is then at rest, and gives the writes that it took.
    pub fn deploy(&self, objects: &[&Value]) -> Result<Vec<String>> {
        let mark = self.controller.audit_mark()?;
        self.commit(objects)?;
        self.hard_refresh()?;
        self.app.sync(json!({"prune": true}))?;
        self.at_rest()?;
        self.writes_since(mark)
    }

    /// Commits and syncs, which must fail and write nothing. Gives the reason.
    pub fn refused(&self, objects: &[&Value]) -> Result<String> {
        let mark = self.controller.audit_mark()?;
        self.commit(objects)?;
        self.hard_refresh()?;
        let state = self.app.try_sync(json!({}))?;
        ensure!(state["phase"] == "Failed", "the sync did not fail\n{}", self.app.diagnosis());
        let granted: Vec<_> =
            self.requests_since(mark)?.into_iter().filter(|it| it.is_write() && it.status < 300).collect();
        ensure!(granted.is_empty(), "a failed sync wrote {granted:?}");
        Ok(text(&state["message"]).to_owned())
    }

    /// The app is Synced by dry runs made now, and another sync writes nothing.
    pub fn at_rest(&self) -> Result<()> {
        self.app.synced()?;
        let mark = self.controller.audit_mark()?;
        let status = self.hard_refresh()?["status"]["sync"]["status"].take();
        ensure!(status == "Synced", "a fresh comparison disagrees\n{}", self.app.diagnosis());
        self.app.sync(json!({"prune": true}))?;
        ensure!(self.requests_since(mark)?.iter().any(|request| request.dry_run), "nothing was compared afresh");
        let writes = self.writes_since(mark)?;
        ensure!(writes.is_empty(), "a sync of a Synced app wrote {writes:?}");
        Ok(())
    }

    pub fn writes_since(&self, mark: AuditMark) -> Result<Vec<String>> {
        Ok(self.requests_since(mark)?.iter().filter(|it| it.is_write()).map(ToString::to_string).collect())
    }

    fn requests_since(&self, mark: AuditMark) -> Result<Vec<Request>> {
        Ok(self.controller.requests_since(mark)?.into_iter().filter(|it| it.namespace == self.namespace).collect())
    }

    pub fn live(&self, object: &Value) -> Result<Value> {
        self.client.get(object)?.with_context(|| format!("{} does not exist", objects::describe(object)))
    }

    /// The messages of the app's conditions of one type.
    pub fn conditions(&self, kind: &str) -> Result<String> {
        Ok(conditions(&self.app.read()?, kind))
    }

    /// A client-side apply, by the real kubectl.
    pub fn kubectl_apply(&self, object: &Value) -> Result<()> {
        let mut file = tempfile::NamedTempFile::with_suffix(".json")?;
        file.write_all(object.to_string().as_bytes())?;
        self.client.kubectl(&["apply", "--validate=false", "-f", &file.path().to_string_lossy()]).map(drop)
    }

    /// Changes the live object with a JSON patch, as `kubectl edit` would.
    pub fn edit(&self, manager: &str, object: &Value, steps: Value) -> Result<Value> {
        let path = format!("{}?fieldManager={manager}", self.client.path(object)?);
        self.client.request("PATCH", &path, Some(("application/json-patch+json", &steps)))?.json()
    }
}

pub fn conditions(app: &Value, kind: &str) -> String {
    let wanted = items(&app["status"]["conditions"]).iter().filter(|condition| condition["type"] == kind);
    wanted.map(|condition| text(&condition["message"])).collect::<Vec<_>>().join("\n")
}

/// A Deployment called `web`, with `fields` merged into its one container.
pub fn web(namespace: &str, fields: Value) -> Value {
    let mut web = objects::deployment(namespace, "web");
    let main = &mut web["spec"]["template"]["spec"]["containers"][0];
    *main = merged(main.take(), fields);
    web
}

pub fn containers(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"]
}

pub fn service(namespace: &str, name: &str, spec: Value) -> Value {
    objects::object("v1", "Service", namespace, name, json!({"spec": spec}))
}

pub fn annotated(object: Value, annotations: Value) -> Value {
    merged(object, json!({"metadata": {"annotations": annotations}}))
}
