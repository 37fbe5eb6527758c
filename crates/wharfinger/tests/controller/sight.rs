//! What the commands, the API and the pages show of apps in other clusters and namespaces, and with several sources.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Client, ControlPlane, GitServer, until};

use crate::clusters::{registration, to};
use crate::projects::{in_team, set_project};
use crate::stage::{Stage, condition};

const APPS: &str = "/api/v1/applications";

struct Admin<'a> {
    stage: &'a Stage,
    token: String,
}

impl<'a> Admin<'a> {
    fn of(stage: &'a Stage) -> Result<Self> {
        let nobody = Self { stage, token: String::new() };
        let login = json!({"username": "admin", "password": stage.controller.admin_password()?});
        Ok(Self { stage, token: text(&nobody.post("/api/v1/session", login)?.1["token"]).to_owned() })
    }

    /// A GET, unless there is a body and its type.
    fn send(&self, path: &str, body: Option<(&str, &str)>) -> Result<(u16, String)> {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let (agent, url) = (config.build().new_agent(), self.stage.controller.url() + path);
        let bearer = format!("Bearer {}", self.token);
        let mut answer = match body {
            None => agent.get(url).header("authorization", bearer).call()?,
            Some((kind, body)) => agent.post(url).header("authorization", bearer).content_type(kind).send(body)?,
        };
        Ok((answer.status().as_u16(), answer.body_mut().read_to_string()?))
    }

    fn page(&self, path: &str) -> Result<String> {
        let (status, body) = self.send(path, None)?;
        ensure!(status == 200, "{path}: {status} {body}");
        Ok(body)
    }

    fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.page(&format!("{APPS}{path}"))?)?)
    }

    fn post(&self, path: &str, body: Value) -> Result<(u16, Value)> {
        let (status, answer) = self.send(path, Some(("application/json", &body.to_string())))?;
        Ok((status, serde_json::from_str(&answer)?))
    }

    /// Presses the button of a plan's page.
    fn confirm(&self, plan: &str, action: &str) -> Result<()> {
        let page = self.page(plan)?;
        let field = |name: &str| {
            let value = page.split_once(&format!(r#"name="{name}" value=""#))?.1.split_once('"')?.0;
            Some(format!("{name}={value}"))
        };
        let form: Vec<String> = ["revision", "deletes", "rollback"].into_iter().filter_map(field).collect();
        let (status, answer) = self.send(action, Some(("application/x-www-form-urlencoded", &form.join("&"))))?;
        ensure!(status == 303, "{answer}");
        Ok(())
    }
}

/// Checks the exit status, and gives stdout or, for an error, stderr.
fn wharf(stage: &Stage, status: i32, line: &str) -> Result<String> {
    let is_about_objects = line.starts_with("why") || line.starts_with("unmanaged");
    let home = [if is_about_objects { "--controller-namespace" } else { "-n" }, stage.controller.namespace()];
    let output = stage.controller.command(&line.split(' ').chain(home).collect::<Vec<_>>())?;
    ensure!(output.status.code() == Some(status), "wharf {line}: {output:?}");
    Ok(String::from_utf8(if status == 2 { output.stderr } else { output.stdout })?)
}

fn answer(stage: &Stage, status: i32, line: &str) -> Result<Value> {
    Ok(serde_json::from_str(&wharf(stage, status, &format!("{line} -o json"))?)?)
}

fn names(objects: &Value) -> Vec<&str> {
    items(objects).iter().map(|object| text(&object["name"])).collect()
}

fn look_alike(stage: &Stage, client: &Client, name: &str, mark: &str) -> Result<Value> {
    let id = format!("{mark}:/ConfigMap:{}/{name}", stage.name);
    let marked = json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": id}}});
    client.create(&merged(stage.config_map(name, "1"), marked))
}

#[test]
fn an_app_is_seen_in_its_own_cluster_and_a_dead_one_costs_no_other() -> Result<()> {
    let (stage, far) = (Stage::new("distant")?, ControlPlane::start()?);
    far.client().ensure_namespace(stage.name)?;
    stage.client.create(&registration(&stage, "far", &far)?)?;
    let (here, there) = (stage.config_map("settings", "at-home"), stage.config_map("settings", "abroad"));
    stage.repo.commit([("near/all.yaml", &here), ("shop/all.yaml", &there)])?;
    stage.app_for("near", App::automated())?.synced()?;
    let app = stage.app_for("shop", to("far"))?;
    app.synced()?;
    stage.client.patch(app.address(), json!({"spec": {"syncPolicy": null}}))?;
    let uid = far.client().live(&there)?["metadata"]["uid"].clone();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "uid": uid});
    far.client().create(&merged(stage.config_map("child", "1"), json!({"metadata": {"ownerReferences": [owner]}})))?;
    look_alike(&stage, far.client(), "copy", "shop")?;

    assert_eq!(names(&answer(&stage, 0, "tree shop")?["objects"]), ["settings", "copy", "child"]);
    assert_eq!(answer(&stage, 0, "why cm/child -n distant --cluster far")?["app"]["name"], "shop");
    assert_eq!(answer(&stage, 0, "why cm/settings -n distant")?["app"]["name"], "near");
    let strays = answer(&stage, 0, "unmanaged --cluster far")?;
    assert_eq!((names(&strays["objects"])[0], &strays["objects"][0]["looksLike"]), ("copy", &json!("shop")));
    assert!(!names(&strays["objects"]).iter().any(|name| ["shop", "settings"].contains(name)), "{strays}");
    assert!(wharf(&stage, 2, "unmanaged --cluster fra")?.contains("no cluster has the name fra"));
    assert!(wharf(&stage, 1, "handback shop --dry-run")?.contains("distant/copy"));

    let admin = Admin::of(&stage)?;
    assert!(admin.page("/apps/shop")?.contains("/objects/ConfigMap/distant/child?cluster=far"));
    assert!(admin.page("/objects/ConfigMap/distant/settings?cluster=far")?.contains("abroad"));
    assert!(admin.page("/objects/ConfigMap/distant/settings")?.contains("at-home"));
    assert!(admin.page("/unmanaged?cluster=far")?.contains("look-alike of shop"));
    app.push([("shop/all.yaml", &stage.config_map("settings", "moving"))])?;
    let managed = &admin.get("/shop/managed-resources")?["items"][0];
    let (live, predicted) = (text(&managed["liveState"]), text(&managed["predictedLiveState"]));
    assert!(live.contains("abroad") && predicted.contains("moving") && predicted.contains(text(&uid)), "{managed}");

    stage.repo.commit([("shop/all.yaml", &stage.config_map("other", "1"))])?;
    assert_eq!(names(&answer(&stage, 1, "plan shop")?["apps"][0]["objects"][0]["takesAlong"]), ["child"]);

    stage.client.patch(app.address(), to("in-cluster"))?;
    condition(&app, "DeletionHeldWarning", &["no longer targets"])?;
    assert!(wharf(&stage, 0, "approve shop")?.contains("Approved"));

    stage.client.patch(app.address(), to("far"))?;
    drop(far);
    assert!(wharf(&stage, 2, "tree shop")?.contains("cannot connect to the cluster"));
    until("the page tells", || Ok(admin.page("/apps/shop")?.contains("cannot read the cluster far")))?;
    let tree = admin.get("/near/resource-tree")?;
    assert_eq!(names(&tree["nodes"]), ["settings"], "{tree}");
    Ok(())
}

#[test]
fn two_apps_of_one_name_are_told_apart() -> Result<()> {
    let stage = Stage::new("namesake")?;
    set_project(
        &stage,
        json!({"sourceNamespaces": [stage.name], "namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]}),
    )?;
    let (ours, theirs) = (stage.config_map("ours", "1"), stage.config_map("theirs", "1"));
    stage.repo.commit([("shop/all.yaml", &ours), ("tenant/all.yaml", &theirs)])?;
    let first = stage.app_for("shop", App::automated())?;
    let spec = merged(first.synced()?["spec"].clone(), json!({"source": {"path": "tenant"}, "syncPolicy": null}));
    let second =
        objects::object("argoproj.io/v1alpha1", "Application", stage.name, "shop", in_team(json!({"spec": spec})));
    stage.client.create(&second)?;
    let admin = Admin::of(&stage)?;
    assert_eq!(items(&admin.get("")?["items"]).len(), 1);
    assert_eq!(admin.send("/apps/namesake_shop", None)?.0, 404);

    let parameters = json!({"application.namespaces": stage.name});
    stage.client.create(&objects::config_map(stage.controller.namespace(), "argocd-cmd-params-cm", parameters))?;
    until("both are listed", || Ok(items(&admin.get("")?["items"]).len() == 2))?;
    assert_eq!(items(&admin.get("?appNamespace=namesake")?["items"]).len(), 1);
    assert!(admin.page("/")?.contains(r#"href="/apps/namesake_shop">namesake/shop<"#));
    assert_eq!(admin.post(&format!("{APPS}/shop/sync"), json!({"appNamespace": stage.name}))?.0, 200);
    until("the app is Synced", || Ok(stage.client.live(&second)?["status"]["sync"]["status"] == "Synced"))?;

    let uid = &stage.client.live(&theirs)?["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "theirs", "uid": uid});
    let forbidden = objects::secret(stage.name, "login", json!({}));
    stage.client.create(&merged(forbidden, json!({"metadata": {"ownerReferences": [owner]}})))?;
    look_alike(&stage, stage.client, "copy", "namesake_shop")?;
    assert_eq!(names(&answer(&stage, 0, "tree shop")?["objects"]), ["ours"]);
    assert_eq!(names(&answer(&stage, 0, "tree namesake/shop")?["objects"]), ["theirs", "copy"]);
    assert_eq!(admin.send("/objects/Secret/namesake/login?app=namesake_shop", None)?.0, 409);
    assert_eq!(answer(&stage, 0, "why cm/theirs -n namesake")?["prune"]["app"], "namesake/shop");
    assert_eq!(names(&answer(&stage, 0, "plan --all")?["apps"]), ["namesake/shop", "shop"]);
    assert!(wharf(&stage, 0, "takeover namesake/shop --dry-run")?.contains("1 app would"));
    assert!(wharf(&stage, 1, "handback namesake/shop --dry-run")?.contains("namesake/copy"));

    wharf(&stage, 0, "pause namesake/shop")?;
    assert!(stage.client.live(&second)?["status"].to_string().contains("wharf resume namesake/shop"));
    assert!(!first.read()?["status"].to_string().contains("PausedWarning"));
    assert!(wharf(&stage, 0, "resume namesake/shop")?.contains("is lifted"));
    Ok(())
}

#[test]
fn several_sources_are_planned_synced_and_rolled_back_together() -> Result<()> {
    let (stage, other) = (Stage::new("plural")?, GitServer::start()?.repo("plural-other")?);
    let commit = |value: &str| {
        let first = stage.repo.commit([("a.yaml", &stage.config_map("a", value))])?;
        anyhow::Ok([first, other.commit([("b.yaml", &stage.config_map("b", value))])?])
    };
    let old = commit("old")?;
    let sources =
        [&stage.repo, &other].map(|repo| json!({"repoURL": repo.url(), "path": ".", "targetRevision": "main"}));
    let app =
        App::create(&stage.controller, "plural", &stage.repo, json!({"spec": {"source": null, "sources": sources}}))?;
    let admin = Admin::of(&stage)?;
    let deployed = |entries: usize| {
        app.until("the sync ends", |app| {
            items(&app["status"]["history"]).len() == entries && app["operation"].is_null()
        })?;
        let value = |name| stage.value_of(&stage.config_map(name, ""));
        anyhow::Ok([value("a")?, value("b")?])
    };
    admin.confirm("/apps/plural/plan", "/apps/plural/sync")?;
    assert_eq!(deployed(1)?, ["old", "old"]);
    app.refresh()?;
    assert_eq!(answer(&stage, 0, "why cm/b -n plural")?["app"]["sources"][1]["revision"], old[1]);

    let new = commit("new")?;
    let plan = answer(&stage, 1, &format!("plan plural --revision {}", old[0]))?;
    assert_eq!(plan["apps"][0]["commit"], format!("{},{}", old[0], new[1]));
    app.refresh()?;
    let body = json!({"revisions": [old[1]], "sourcePositions": [2]});
    assert_eq!(admin.post(&format!("{APPS}/plural/sync"), body)?.0, 200);
    assert_eq!(deployed(2)?, ["new", "old"]);

    let rollback = |id: i64| admin.post(&format!("{APPS}/plural/rollback"), json!({"id": id}));
    let spec = app.read()?["spec"].clone();
    assert_eq!(rollback(9)?.1["code"], 3);
    assert_eq!(rollback(0)?.1["operation"]["sync"]["syncStrategy"], json!({"apply": {}}));
    assert_eq!(deployed(3)?, ["old", "old"]);
    assert!(admin.page("/apps/plural/history")?.contains(&format!("{:.7}, {:.7}", new[0], old[1])));
    admin.confirm("/apps/plural/plan?rollback=1", "/apps/plural/sync")?;
    assert_eq!(deployed(4)?, ["new", "old"]);
    assert_eq!(app.read()?["spec"], spec);
    stage.client.patch(app.address(), App::automated())?;
    assert!(text(&rollback(0)?.1["message"]).contains("automated sync"));
    Ok(())
}
