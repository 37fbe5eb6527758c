//! ApplicationSets: what they make, and above all what they leave alone.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::remotes::{Response, WebServer};
use wharf_testbed::{App, AuditMark, Content, Controller, throughout, until};

use crate::metrics::shows;
use crate::stage::{Stage, plane};

const ARGO: &str = "argoproj.io/v1alpha1";
const REFRESH: &str = "argocd.argoproj.io/application-set-refresh";
/// Longer than a set gathers news of its apps.
const A_WHILE: Duration = Duration::from_millis(900);

struct Set<'a> {
    stage: &'a Stage,
    live: Value,
}

impl<'a> Set<'a> {
    /// Each app is called `name`, and syncs the folder of that name by itself.
    fn create(stage: &'a Stage, generator: Value, name: &str, overrides: Value) -> Result<Self> {
        let spec = json!({
            "project": "default",
            "source": {"repoURL": stage.repo.url(), "path": format!("apps/{name}"), "targetRevision": "main"},
            "destination": {"name": "in-cluster", "namespace": stage.name},
        });
        let template = merged(App::automated(), json!({"metadata": {"name": name}, "spec": spec}));
        let spec = merged(json!({"generators": [generator], "template": template}), overrides);
        let set = objects::object(ARGO, "ApplicationSet", stage.controller.namespace(), "fleet", json!({"spec": spec}));
        Ok(Self { stage, live: stage.client.create(&set)? })
    }

    fn app(&self, name: &str) -> Value {
        objects::object(ARGO, "Application", self.stage.controller.namespace(), name, json!({}))
    }

    fn edit(&self, spec: Value) -> Result<()> {
        self.stage.client.patch(&self.live, json!({"spec": spec})).map(drop)
    }

    fn refresh(&self) -> Result<()> {
        self.stage.client.patch(&self.live, json!({"metadata": {"annotations": {REFRESH: "true"}}}))?;
        self.until("the refresh is done", |set| set["metadata"]["annotations"][REFRESH].is_null())
    }

    fn until(&self, what: &str, check: impl Fn(&Value) -> bool) -> Result<()> {
        let waited = until(what, || Ok(check(&self.stage.client.live(&self.live)?)));
        waited.with_context(|| format!("{:?}\n{}", self.stage.client.get(&self.live), self.stage.controller.log()))
    }

    fn says(&self, kind: &str, words: &str) -> Result<()> {
        let fits = |it: &Value| it["type"] == kind && text(&it["message"]).contains(words);
        self.until(words, |set| items(&set["status"]["conditions"]).iter().any(fits))
    }

    /// Waits until it owns exactly these apps, and they are Synced.
    fn has(&self, names: &[&str]) -> Result<()> {
        self.until(&format!("it has {names:?}"), |set| {
            let apps = items(&set["status"]["resources"]);
            apps.iter().map(|app| text(&app["name"])).eq(names.iter().copied())
                && apps.iter().all(|app| app["status"] == "Synced")
        })
    }
}

/// Those to apps and sets.
fn writes_since(by: &Controller, mark: AuditMark) -> Result<Vec<String>> {
    let writes = by.requests_since(mark)?.into_iter().filter(|it| it.is_write());
    Ok(writes.filter(|it| it.resource.starts_with("application")).map(|it| it.to_string()).collect())
}

fn commit_folders(stage: &Stage, names: &[&str], value: &str) -> Result<String> {
    stage.repo.commit(names.iter().map(|name| (format!("apps/{name}/all.yaml"), stage.config_map(name, value))))
}

fn list(names: &[&str]) -> Value {
    json!({"list": {"elements": names.iter().map(|name| json!({"name": name})).collect::<Value>()}})
}

fn configure(stage: &Stage, name: &str, data: Value) -> Result<()> {
    stage.client.apply(&objects::config_map(stage.controller.namespace(), name, data)).map(drop)
}

fn deliver(to: &Controller, event: &str, body: &Value) -> Result<()> {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    agent.post(format!("{}/api/webhook", to.url())).header("X-GitHub-Event", event).send(body.to_string())?;
    Ok(())
}

#[test]
fn a_set_follows_git_and_deletes_only_its_own_apps_when_all_is_well() -> Result<()> {
    let stage = Stage::new("generating")?;
    commit_folders(&stage, &["cart", "till", "old"], "1")?;
    let git = json!({"repoURL": stage.repo.url(), "revision": "main", "directories": [{"path": "apps/*"}]});
    let set = Set::create(&stage, json!({"git": git}), "{{path.basename}}", json!({}))?;
    set.has(&["cart", "old", "till"])?;
    shows(&stage.controller, "argocd_appset_owned_applications", &[r#"name="fleet""#], 3.0)?;
    assert_eq!(stage.repo.traffic().fetches, 1);
    let old = stage.client.live(&set.app("old"))?;

    // A folder is renamed, and a stranger has the new name.
    let stranger = App::create(&stage.controller, "new", &stage.repo, json!({}))?.read()?;
    stage.repo.commit([("apps/old/all.yaml", Content::Removed)])?;
    commit_folders(&stage, &["new"], "1")?;
    deliver(
        &stage.controller,
        "push",
        &json!({"ref": "refs/heads/main", "repository": {"html_url": stage.repo.url()}}),
    )?;
    set.says("ErrorOccurred", "the app new exists, and this set does not own it")?;
    assert_eq!(stage.client.live(&stranger)?["spec"], stranger["spec"]);

    for (change, words) in [
        (json!({"generators": [{"git": git}, {"plugin": {}}]}), "generators[1]: plugin: this release does not support"),
        (json!({"generators": [{"git": merged(git.clone(), json!({"revision": "gone"}))}]}), "has no branch"),
        (json!({"generators": [{"git": git}, {"git": git}]}), "more than once"),
        (json!({"generators": [{"git": git}], "templatePatch": "a: {"}), "templatePatch: "),
    ] {
        set.edit(change)?;
        set.says("ErrorOccurred", words)?;
    }
    configure(&stage, "wharfinger-pauses", json!({"app.old": "why not"}))?;
    set.edit(json!({"templatePatch": null}))?;
    set.says("ErrorOccurred", "does not own it")?;
    stage.client.delete(&stranger)?;
    set.says("ResourcesUpToDate", "the app old is paused")?;
    assert!(stage.client.is_intact(&old)?);

    set.edit(json!({"syncPolicy": {"applicationsSync": "create-update"}}))?;
    set.says("ResourcesUpToDate", "Every app is as the set generates it")?;
    configure(&stage, "wharfinger-pauses", json!({}))?;
    stage.spares(&old)?;
    set.edit(json!({"syncPolicy": null}))?;
    set.has(&["cart", "new", "till"])?;
    stage.client.gone(&stage.config_map("old", ""))?;

    // An app's status reaches the set's, and asks Git nothing.
    let listings = stage.repo.traffic().listings;
    configure(&stage, "wharfinger-pauses", json!({"app.cart": "so that it stays OutOfSync"}))?;
    until("it is paused", || Ok(stage.client.live(&set.app("cart"))?["status"]["conditions"].is_array()))?;
    stage.client.delete(&stage.config_map("cart", ""))?;
    set.until("it shows the drift", |set| set["status"]["resources"][0]["status"] == "OutOfSync")?;
    assert_eq!(stage.repo.traffic().listings, listings);
    Ok(())
}

#[test]
fn sets_are_left_to_argo_cd_while_it_runs_and_taken_over_without_a_write_to_an_app() -> Result<()> {
    let mut stage = Stage::stopped("inheriting", &[])?;
    commit_folders(&stage, &["cart", "till"], "1")?;
    let label = json!({"metadata": {"labels": {"app.kubernetes.io/name": "argocd-applicationset-controller"}}});
    let rival = stage.client.create(&merged(objects::deployment(stage.controller.namespace(), "sets"), label))?;
    stage.controller.start()?;
    let parameters = json!([{"name": "tag", "value": "git", "forceString": false}]);
    let ignored = json!([{"name": "cart", "jqPathExpressions": [r#".spec.info[] | select(.name == "by")"#]}]);
    let template = json!({"spec": {"info": [{"name": "team", "value": "a"}], "source": {"kustomize": {}}}});
    let overrides = json!({"template": template, "ignoreApplicationDifferences": ignored});
    let set = Set::create(&stage, list(&["cart", "till"]), "{{name}}", overrides)?;
    let owner = json!({
        "apiVersion": ARGO, "kind": "ApplicationSet", "name": "fleet", "uid": set.live["metadata"]["uid"], "controller": true,
    });
    let metadata = json!({
        "ownerReferences": [owner], "finalizers": ["resources-finalizer.argocd.argoproj.io"],
        "annotations": {"wharfinger.dev/controller": "wharfinger", "argocd.argoproj.io/skip-reconcile": "true"},
    });
    let info = json!([{"name": "by", "value": "hand"}, {"name": "team", "value": "a"}]);
    let own = json!({"source": {"path": "apps/cart", "kustomize": null}, "info": info, "future": parameters});
    let spec = merged(set.live["spec"]["template"]["spec"].clone(), own);
    let cart = stage.client.create(&merged(set.app("cart"), json!({"metadata": metadata, "spec": spec})))?;
    until("the app is run", || Ok(stage.client.live(&cart)?["status"]["sync"]["status"] == "Synced"))?;
    throughout(A_WHILE, "the set is left alone", || Ok(stage.client.live(&set.live)?["status"].is_null()))?;

    // A limit that only its Deployment knows of is not lost with it.
    let mut stopped = stage.client.live(&rival)?["spec"].take();
    stopped["template"]["spec"]["containers"][0]["args"] = json!(["--policy=create-update"]);
    stage.client.patch(&rival, json!({"spec": merged(stopped, json!({"replicas": 0}))}))?;
    set.says("ErrorOccurred", r#"write applicationsetcontroller.policy: "create-update" in"#)?;
    assert_eq!(stage.client.get(&set.app("till"))?, None);
    stage.client.delete(&rival)?;
    set.has(&["cart", "till"])?;
    let inherited = stage.client.live(&cart)?;
    assert_eq!((&inherited["spec"], &inherited["metadata"]["annotations"]), (&spec, &metadata["annotations"]));
    let mark = stage.controller.audit_mark()?;
    set.refresh()?;
    until("only the annotation is removed", || {
        Ok(writes_since(&stage.controller, mark)? == ["patch applicationsets/fleet"])
    })?;

    stage.client.patch(&cart, json!({"metadata": {"labels": {"edited": "yes"}}}))?;
    until("the edit is undone", || Ok(stage.client.live(&cart)?["metadata"]["labels"].is_null()))?;
    set.edit(json!({"template": {"spec": {"info": [{"name": "team", "value": "b"}]}}}))?;
    let changed = merged(spec, json!({"info": [info[0], {"name": "team", "value": "b"}]}));
    until("only the template's change is made", || Ok(stage.client.live(&cart)?["spec"] == changed))?;

    // One edit both drops an app and asks for its objects to stay.
    let object = stage.client.live(&stage.config_map("till", ""))?;
    set.edit(json!({"generators": [list(&["cart"])], "syncPolicy": {"preserveResourcesOnDeletion": true}}))?;
    set.has(&["cart"])?;
    assert!(stage.client.is_intact(&object)?);

    // With a finalizer to wait for us, a set that may not delete lets its apps go.
    let finalizers = json!({"finalizers": metadata["finalizers"]});
    let policy = json!({"syncPolicy": {"applicationsSync": "create-update"}});
    stage.client.patch(&set.live, json!({"metadata": finalizers, "spec": policy}))?;
    stage.client.delete(&set.live)?;
    stage.client.gone(&set.live)?;
    assert!(items(&stage.client.live(&cart)?["metadata"]["ownerReferences"]).is_empty());
    stage.spares(&cart)?;

    // Its successor adopts what it has left.
    let set = Set::create(&stage, list(&["cart"]), "{{name}}", json!({}))?;
    set.has(&["cart"])?;
    assert!(stage.client.is_intact(&cart)? && stage.client.live(&cart)?["spec"]["info"].is_null());
    Ok(())
}

#[test]
fn a_rolling_sync_goes_step_by_step_and_is_deleted_in_reverse() -> Result<()> {
    let stage = Stage::new("rolling")?;
    commit_folders(&stage, &["canary", "prod"], "1")?;
    let step =
        |name| json!({"matchExpressions": [{"key": "stage", "operator": "In", "values": [name]}], "maxUpdate": 1});
    let steps = json!({"steps": [step("canary"), step("prod")]});
    let overrides = json!({
        "strategy": {"type": "RollingSync", "rollingSync": steps, "deletionOrder": "Reverse"},
        "template": {"metadata": {"labels": {"stage": "{{name}}"}}},
    });
    let set = Set::create(&stage, list(&[]), "{{name}}", overrides)?;
    set.says("NotHonouredWarning", "enable.progressive.syncs")?;
    configure(&stage, "argocd-cmd-params-cm", json!({"applicationsetcontroller.enable.progressive.syncs": "true"}))?;
    set.says("RolloutProgressing", "complete")?;
    set.edit(json!({"generators": [list(&["canary", "prod"])]}))?;
    set.has(&["canary", "prod"])?;
    set.says("RolloutProgressing", "complete")?;

    // Only the later step is told of a commit, which leaves the canary waiting for its claim.
    let claim = objects::claim(stage.name, "data");
    stage.repo.commit([("apps/canary/claim.yaml", &claim)])?;
    commit_folders(&stage, &["canary", "prod"], "2")?;
    stage
        .client
        .patch(&set.app("prod"), json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}))?;
    set.until("the canary is on its way", |set| {
        items(&set["status"]["applicationStatus"]).iter().map(|it| &it["status"]).eq(["Progressing", "Waiting"])
            && set["status"]["resources"][0]["status"] == "Synced"
    })?;
    let prod = stage.config_map("prod", "");
    throughout(A_WHILE, "the later step waits", || Ok(stage.value_of(&prod)? == "1"))?;
    stage.repo.commit([("apps/canary/claim.yaml", Content::Removed)])?;
    stage
        .client
        .patch(&set.app("canary"), json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}))?;
    until("the later step follows", || Ok(stage.value_of(&prod)? == "2"))?;

    let mark = stage.controller.audit_mark()?;
    stage.client.delete(&set.live)?;
    stage.client.gone(&set.live)?;
    let deletes: Vec<_> =
        writes_since(&stage.controller, mark)?.into_iter().filter(|it| it.starts_with("delete")).collect();
    assert_eq!(deletes, ["delete applications/prod", "delete applications/canary"]);
    Ok(())
}

#[test]
fn pull_requests_come_by_webhook_through_any_replica_and_a_failing_host_costs_no_app() -> Result<()> {
    let stage = Stage::new("previewing")?;
    commit_folders(&stage, &["pr-1", "pr-2"], "1")?;
    let open = Arc::new(Mutex::new(Some(1)));
    let number = open.clone();
    let host = WebServer::plain(move |asked| match *wharf_cluster::lock(&number) {
        Some(number) if asked.authorization == "Bearer llama" => {
            let (head, base) = (json!({"ref": "fix", "sha": "0".repeat(40)}), json!({"ref": "main"}));
            let pull = json!({"number": number, "title": "A", "user": {"login": "ada"}, "labels": [], "head": head, "base": base});
            Response::ok(json!([pull]).to_string())
        }
        _ => Response::status(401),
    })?;
    let token =
        stage.client.create(&objects::secret(stage.controller.namespace(), "token", json!({"key": "llama"})))?;
    configure(&stage, "argocd-cmd-params-cm", json!({"applicationsetcontroller.enable.tokenref.strict.mode": "true"}))?;
    let mut second = Controller::install(plane()?, env!("CARGO_BIN_EXE_wharf"), stage.controller.namespace())?;
    second.start()?;
    let mark = second.audit_mark()?;
    let github = json!({"owner": "a", "repo": "b", "api": host.url, "tokenRef": {"secretName": "token", "key": "key"}});
    let set = Set::create(&stage, json!({"pullRequest": {"github": github}}), "pr-{{number}}", json!({}))?;
    set.says("ErrorOccurred", "needs the label")?;
    assert!(host.log().is_empty());
    stage.client.patch(&token, json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "scm-creds"}}}))?;
    set.has(&["pr-1"])?;
    let first = stage.client.live(&set.app("pr-1"))?;

    let event = json!({"action": "closed", "repository": {"full_name": "a/b"}});
    *wharf_cluster::lock(&open) = None;
    deliver(&stage.controller, "pull_request", &event)?;
    set.says("ErrorOccurred", "No app is changed or deleted")?;
    assert!(stage.client.is_intact(&first)?);
    *wharf_cluster::lock(&open) = Some(2);
    deliver(&second, "pull_request", &event)?;
    set.has(&["pr-2"])?;
    let by_second = writes_since(&second, mark)?.into_iter().filter(|it| it.contains("applicationsets"));
    assert!(by_second.eq(["patch applicationsets/fleet"]));
    assert!(!stage.controller.log().contains("llama"));
    Ok(())
}

#[test]
fn a_cluster_that_goes_takes_its_app_and_leaves_its_objects() -> Result<()> {
    let stage = Stage::new("spreading")?;
    commit_folders(&stage, &["edge"], "1")?;
    let selector = json!({"matchLabels": {"argocd.argoproj.io/secret-type": "cluster"}});
    let overrides = json!({"template": {"spec": {"destination": {"name": "{{name}}"}}}});
    let set = Set::create(&stage, json!({"clusters": {"selector": selector}}), "{{name}}", overrides)?;
    set.says("ResourcesUpToDate", "Every app")?;
    let secret = stage.client.create(&crate::clusters::registration(&stage, "edge", plane()?)?)?;
    set.has(&["edge"])?;
    let object = stage.client.live(&stage.config_map("edge", ""))?;
    stage.client.delete(&secret)?;
    set.has(&[])?;
    stage.spares(&object)
}
