//! `doctor`, `takeover` and `handback` against a real control plane. What Argo CD would have left is made by hand.

use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{App, Client, ControlPlane, Controller, GitServer};

const CONTROLLER: &str = "wharfinger.dev/controller";
const SKIP: &str = "argocd.argoproj.io/skip-reconcile";
const OPTIONS: &str = "argocd.argoproj.io/sync-options";

static PLANE: LazyLock<Result<ControlPlane>> = LazyLock::new(ControlPlane::start);

/// An installation of its own, tracking by label, with one app that Argo CD has synced.
struct Scene {
    plane: &'static ControlPlane,
    client: &'static Client,
    controller: Controller,
    app: App,
    settings: Value,
}

impl Scene {
    fn new(name: &str) -> Result<Self> {
        let plane = PLANE.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let client = plane.client();
        let controller = Controller::install(plane, env!("CARGO_BIN_EXE_wharf"), &format!("{name}-home"))?
            .with_flags(&["--alongside"]);
        controller.configure(json!({"application.resourceTrackingMethod": "label"}))?;
        client.ensure_namespace(name)?;
        let settings = objects::config_map(name, "honest-settings", json!({"colour": "blue"}));
        let repo = GitServer::start()?.repo(name)?;
        repo.commit([("settings.yaml", &settings)])?;
        let resource = json!({"kind": "ConfigMap", "namespace": name, "name": "honest-settings", "status": "Synced"});
        let status = json!({"sync": {"status": "Synced"}, "resources": [resource]});
        let app =
            App::create(&controller, name, &repo, json!({"metadata": {"labels": {"team": "a"}}, "status": status}))?;
        let scene = Self { plane, client, controller, app, settings };
        client.apply_as("argocd-controller", &scene.marked(scene.settings.clone()))?;
        Ok(scene)
    }

    fn marked(&self, object: Value) -> Value {
        merged(object, json!({"metadata": {"labels": {"app.kubernetes.io/instance": self.app.name()}}}))
    }

    fn operators_claim(&self) -> Result<Value> {
        self.client.create_as("strimzi-cluster-operator", &self.marked(objects::claim(self.app.name(), "kafka-data")))
    }

    /// Checks the exit status, and gives standard output or, for an error, standard error.
    fn wharf(&self, words: &[&str], status: i32) -> Result<String> {
        let output = self.controller.command(&[words, &["-n", self.controller.namespace()]].concat())?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        println!("$ wharf {}\n{stderr}{stdout}", words.join(" "));
        ensure!(output.status.code() == Some(status), "{words:?} ended with {}", output.status);
        Ok(if status == 2 { stderr } else { stdout })
    }

    fn annotations(&self) -> Result<[Value; 2]> {
        let app = self.app.read()?;
        Ok([CONTROLLER, SKIP].map(|key| app["metadata"]["annotations"][key].clone()))
    }

    fn ledgers(&self) -> Result<usize> {
        Ok(self.client.list("wharfinger.dev/v1", "Ledger", self.controller.namespace())?.len())
    }

    fn take_over(&mut self) -> Result<()> {
        self.controller.start()?;
        self.wharf(&["takeover", self.app.name()], 0)?;
        self.app.synced().map(drop)
    }
}

#[test]
fn the_doctor_names_only_what_is_wrong_and_only_reads() -> Result<()> {
    let scene = Scene::new("checkup")?;
    assert!(scene.wharf(&["doctor"], 0)?.contains("Nothing found in 1 app "));

    scene.operators_claim()?;
    let restored = merged(objects::claim("checkup", "restored"), json!({"spec": {"volumeName": "old"}}));
    let file = scene.plane.folder().join("restored.json");
    std::fs::write(
        &file,
        merged(restored, json!({"metadata": {"annotations": {OPTIONS: "prune=false"}}})).to_string(),
    )?;
    scene.client.kubectl(&["apply", "-f", &file.to_string_lossy()])?;
    let mut resources = objects::items(&scene.app.read()?["status"]["resources"]).to_vec();
    resources
        .push(json!({"kind": "PersistentVolumeClaim", "namespace": "checkup", "name": "restored", "status": "Synced"}));
    let spec = json!({"syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}});
    scene.client.patch(scene.app.address(), json!({"spec": spec, "status": {"resources": resources}}))?;
    let login = objects::secret("checkup-home", "login", json!({"url": scene.app.repo().url(), "password": "llama"}));
    scene
        .client
        .create(&merged(login, json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "repository"}}})))?;

    let mark = scene.controller.audit_mark()?;
    let text = scene.wharf(&["doctor"], 1)?;
    assert!(text.contains("checkup/kafka-data (app checkup) [holds data]: made by strimzi-cluster-operator"));
    assert!(!text.contains("honest-settings") && !text.contains("llama"));
    assert!(scene.wharf(&["doctor", "-o", "markdown"], 1)?.starts_with("## Argo CD would prune"));
    let json: Value = serde_json::from_str(&scene.wharf(&["doctor", "-o", "json"], 1)?)?;
    let checks: Vec<&str> =
        objects::items(&json["findings"]).iter().map(|found| objects::text(&found["check"])).collect();
    assert_eq!(checks, ["WouldPrune", "UnheededProtection", "ClaimWouldFail", "Workaround"]);
    assert!(
        scene.controller.requests_since(mark)?.iter().all(|request| matches!(request.verb.as_str(), "get" | "list"))
    );
    Ok(())
}

#[test]
fn the_doctor_makes_do_with_what_it_may_read() -> Result<()> {
    let mut scene = Scene::new("reader")?;
    scene.controller = scene.controller.unprivileged(scene.plane)?;
    assert!(scene.wharf(&["doctor"], 2)?.contains("cannot list the Applications"));
    let resources = "--resource=applications.argoproj.io,configmaps,persistentvolumeclaims";
    scene.client.kubectl(&["create", "clusterrole", "reader", "--verb=get,list", resources])?;
    let user = format!("--user={}", scene.controller.user());
    scene.client.kubectl(&["create", "clusterrolebinding", "reader", "--clusterrole=reader", &user])?;
    let text = wharf_testbed::until("the role is in force", || Ok(scene.wharf(&["doctor"], 0).ok()))?;
    assert_eq!(text.matches("you may not list them").count(), 1);
    scene.operators_claim()?;
    assert!(scene.wharf(&["doctor"], 1)?.contains("kafka-data"));
    Ok(())
}

#[test]
fn an_app_goes_there_and_back_with_no_write_to_its_objects() -> Result<()> {
    let mut scene = Scene::new("round")?;
    let mark = scene.controller.audit_mark()?;
    assert!(scene.wharf(&["handback", "round"], 0)?.contains("nothing to hand back"));
    let text = scene.wharf(&["takeover", "-l", "team=a", "--dry-run"], 0)?;
    assert!(text.contains("Nothing would change") && text.contains("No Wharfinger controller is running"));
    assert_eq!(scene.annotations()?, [Value::Null, Value::Null]);

    scene.take_over()?;
    assert_eq!(scene.annotations()?, ["wharfinger", "true"]);
    assert!(scene.wharf(&["takeover", "round"], 0)?.contains("already"));

    scene.client.patch(scene.app.address(), json!({"spec": {"syncPolicy": {"syncOptions": ["Prunne=false"]}}}))?;
    scene
        .app
        .until("a condition of ours is set", |app| app["status"]["conditions"][0]["type"] == "SyncOptionWarning")?;
    assert!(scene.wharf(&["handback", "round", "--dry-run"], 0)?.contains("Argo CD needs exactly Prune=false"));
    assert_eq!(scene.ledgers()?, 1);
    scene.wharf(&["handback", "round"], 0)?;
    assert_eq!((scene.annotations()?, scene.ledgers()?), ([json!("argocd"), Value::Null], 0));
    assert_eq!(scene.app.read()?["status"]["conditions"], Value::Null);
    assert!(scene.wharf(&["handback", "round"], 0)?.contains("nothing to hand back"));
    assert_eq!(scene.controller.writes_since(mark)?, []);
    Ok(())
}

#[test]
fn a_takeover_that_would_not_work_or_last_is_refused() -> Result<()> {
    let scene = Scene::new("refused")?;
    let refusal = || scene.wharf(&["takeover", "refused"], 1);
    assert!(scene.wharf(&["takeover", "absent"], 2)?.contains("there is no app absent"));
    assert!(scene.wharf(&["takeover", "-l", "team=b"], 2)?.contains("matches team=b"));

    scene.client.patch(scene.app.address(), json!({"operation": {"sync": {}}}))?;
    assert!(refusal()?.contains("a sync is under way"));

    let set = scene.client.create(&objects::object(
        "argoproj.io/v1alpha1",
        "ApplicationSet",
        "refused-home",
        "fleet",
        json!({"spec": {"generators": [], "template": {}}}),
    ))?;
    let owner = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "fleet", "uid": set["metadata"]["uid"]});
    scene.client.patch(scene.app.address(), json!({"operation": null, "metadata": {"ownerReferences": [owner]}}))?;
    assert!(refusal()?.contains("spec.preservedFields.annotations"));

    scene.client.patch(&set, json!({"spec": {"preservedFields": {"annotations": [CONTROLLER, SKIP]}}}))?;
    let new = objects::config_map("refused", "migrate", json!({}));
    scene.app.repo().commit([("new.yaml", &new)])?;
    assert!(scene.wharf(&["takeover", "refused", "--dry-run"], 0)?.contains("would create ConfigMap refused/migrate"));
    let hook = merged(new, json!({"metadata": {"annotations": {"argocd.argoproj.io/hook": "PreSync"}}}));
    scene.app.repo().commit([("new.yaml", hook)])?;
    assert!(!scene.wharf(&["takeover", "refused", "--dry-run"], 0)?.contains("would create"));
    assert_eq!(scene.annotations()?, [Value::Null, Value::Null]);
    Ok(())
}

#[test]
fn a_handback_waits_until_nothing_is_at_stake_and_can_be_resumed() -> Result<()> {
    let mut scene = Scene::new("stakes")?;
    scene.take_over()?;
    let claim = scene.operators_claim()?;
    let protect =
        |object: &Value, text: &str| scene.client.patch(object, json!({"metadata": {"annotations": {OPTIONS: text}}}));
    protect(&scene.settings, "prune=false")?;
    scene.app.push([("settings.yaml", objects::config_map("stakes", "successor", json!({})))])?;
    let text = scene.wharf(&["handback", "stakes"], 1)?;
    assert!(
        text.contains("kafka-data [holds data]: made by strimzi")
            && text.contains("honest-settings: its prune is held")
    );
    assert_eq!((scene.annotations()?, scene.ledgers()?), ([json!("wharfinger"), json!("true")], 1));

    protect(&claim, "Prune=false")?;
    protect(&scene.settings, "Prune=false")?;
    scene.controller.stop()?;
    // As an interrupted handback leaves it.
    scene.client.patch(scene.app.address(), json!({"metadata": {"annotations": {CONTROLLER: "argocd"}}}))?;
    scene.wharf(&["handback", "stakes"], 0)?;
    assert_eq!((scene.annotations()?, scene.ledgers()?), ([json!("argocd"), Value::Null], 0));
    Ok(())
}
