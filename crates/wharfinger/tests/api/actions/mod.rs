//! Resource actions.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Argocd, GitServer, until};

use crate::server::{APPS, Answer, Server, plane};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

struct Scene {
    server: Server,
    token: String,
    app: App,
}

impl Scene {
    /// The app has the name of its namespace.
    fn new(server: Server, name: &str, declared: &[&Value], overrides: Value) -> Result<Self> {
        let repo = GitServer::start()?.repo(name)?;
        repo.commit(declared.iter().enumerate().map(|(index, object)| (format!("{index}.yaml"), *object)))?;
        let app = App::create(&server.0, name, &repo, overrides)?;
        until("the app is synced", || Ok(app.try_sync(json!({}))?["phase"] == "Succeeded"))?;
        Ok(Self { token: server.token()?, server, app })
    }

    fn run(&self, object: &Value, action: &str, parameters: Value) -> Result<Answer> {
        let (group, metadata) =
            (text(&object["apiVersion"]).split_once('/').unwrap_or_default().0, &object["metadata"]);
        let request = json!({
            "group": group, "kind": object["kind"], "namespace": metadata["namespace"], "resourceName": metadata["name"],
            "action": action, "resourceActionParameters": parameters,
        });
        let path = format!("{APPS}/{}/resource/actions/v2", self.app.name());
        self.server.send("POST", &path, &[("token", &self.token)], &request.to_string())
    }

    fn refusal(&self, object: &Value, action: &str) -> Result<String> {
        let answer = self.run(object, action, json!([]))?;
        assert_eq!(answer.status, 400, "{action}: {answer:?}");
        Ok(text(&answer.body["message"]).to_owned())
    }
}

#[test]
fn workloads_are_restarted_scaled_and_suspended_and_the_app_stays_synced() -> Result<()> {
    let client = plane()?.client();
    client.ensure_namespace("acting")?;
    let web = objects::deployment("acting", "web");
    let pod = merged(web["spec"]["template"].clone(), json!({"spec": {"restartPolicy": "Never"}}));
    let spec = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": pod}}});
    let report = objects::object("batch/v1", "CronJob", "acting", "report", json!({"spec": spec}));
    let stranger = client.create(&objects::deployment("acting", "stranger"))?;
    let scene = Scene::new(Server::new("acting-home")?, "acting", &[&web, &report], json!({}))?;
    let argocd = Argocd::bearing(&scene.server.0, &scene.token)?;

    let listed = argocd.run(&["app", "actions", "list", "acting"])?;
    let rows = listed.lines().filter(|row| row.contains("Deployment"));
    let rows: Vec<String> = rows.map(|row| row.split_whitespace().skip(3).collect()).collect();
    assert_eq!(rows, ["pausefalse", "restartfalse", "resumetrue", "scalefalse"], "{listed}");
    argocd.run(&["app", "actions", "run", "acting", "restart", "--kind", "Deployment"])?;
    assert_eq!(scene.run(&web, "scale", json!([{"name": "replicas", "value": "3"}]))?.status, 200);
    assert_eq!(scene.run(&report, "suspend", json!([]))?.status, 200);
    assert_eq!(scene.app.refresh()?["status"]["sync"]["status"], "Synced");
    scene.app.sync(json!({}))?;
    let spec = &client.live(&web)?["spec"];
    assert!(spec["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string());
    assert_eq!((&spec["replicas"], &client.live(&report)?["spec"]["suspend"]), (&json!(3), &json!(true)));

    // The Job is a descendant, and its status has a route of its own.
    assert_eq!(scene.run(&report, "create-job", json!([]))?.status, 200);
    let job = client.list("batch/v1", "Job", "acting")?.remove(0);
    until("the Job is in the tree", || Ok(scene.run(&job, "terminate", json!([]))?.status == 200))?;
    assert_eq!(client.live(&job)?["status"]["conditions"][0]["type"], "FailureTarget");

    assert!(scene.refusal(&stranger, "restart")?.contains("is not one of the objects of acting"));
    assert!(scene.refusal(&web, "scale")?.contains("needs the parameter replicas"));
    assert!(scene.refusal(&web, "explode")?.contains("does not exist"));
    let events = client.list("v1", "Event", "acting-home")?;
    let ran = events.iter().filter(|event| event["reason"] == "ResourceActionRan");
    let ran: Vec<&str> = ran.map(|event| text(&event["message"])).collect();
    assert!(ran.len() == 5 && ran.contains(&"admin ran action restart on resource apps/Deployment/web"), "{ran:?}");
    Ok(())
}

fn scripts(discovery: &str, definitions: &[(&str, &str)]) -> String {
    let definitions: Vec<Value> =
        definitions.iter().map(|(name, it)| json!({"name": name, "action.lua": it})).collect();
    json!({"discovery.lua": discovery, "definitions": definitions}).to_string()
}

#[test]
fn a_script_stays_within_its_object_its_project_and_its_identity() -> Result<()> {
    let (client, controller) = (plane()?.client(), Server::install("scripted-home")?);
    client.ensure_namespace("scripted")?;
    let rule = json!({"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "create", "patch"]});
    client.create(&objects::object(RBAC, "Role", "scripted", "deployer", json!({"rules": [rule]})))?;
    let binding = json!({
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": "scripted"}],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "deployer"},
    });
    client.create(&objects::object(RBAC, "RoleBinding", "scripted", "deployer", binding))?;
    let project = json!({"spec": {
        "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "scripted"}],
        "destinationServiceAccounts": [{"server": "*", "namespace": "scripted", "defaultServiceAccount": "deployer"}],
    }});
    client.create(&objects::object("argoproj.io/v1alpha1", "AppProject", "scripted-home", "team", project))?;

    let creating = |kind: &str, metadata: &str| {
        format!(
            "obj.data.count = actionParams.count or '0'
             local new = {{apiVersion = 'v1', kind = '{kind}', metadata = {{{metadata}}}}}
             return {{{{operation = 'patch', resource = obj}}, {{operation = 'create', resource = new}}}}"
        )
    };
    let of_maps = scripts(
        "return {note = {params = {{name = 'count'}}}, frozen = {disabled = true}}",
        &[
            ("note", &creating("ConfigMap", "generateName = 'note-'")),
            ("elsewhere", &creating("ConfigMap", "name = 'note', namespace = 'default'")),
            ("cluster-wide", &creating("Namespace", "name = 'note', namespace = 'scripted'")),
            ("account", &creating("ServiceAccount", "name = 'note'")),
            ("rename", "obj.metadata.name = 'other'; return obj"),
            ("frozen", "return obj"),
        ],
    );
    let of_secrets = scripts(
        "return {rotate = {displayName = obj.data.password}}",
        &[("rotate", "obj.data.previous = obj.data.password; return obj"), ("fail", "error(obj.data.password)")],
    );
    let of_apps = scripts(
        "",
        &[
            ("mark", "obj.metadata.labels = {marked = 'yes'}; return obj"),
            ("copy", "obj.metadata.name = 'copy'; return {{operation = 'create', resource = obj}}"),
        ],
    );
    controller.configure(json!({
        "application.sync.impersonation.enabled": "true",
        "resource.customizations.actions.ConfigMap": of_maps,
        "resource.customizations.actions.argoproj.io_Application": of_apps,
        "resource.customizations": json!({"Secret": {"actions": of_secrets}}).to_string(),
    }))?;
    let settings = objects::config_map("scripted", "settings", json!({"colour": "blue"}));
    let keys = objects::secret("scripted", "keys", json!({"password": "llamas"}));
    let scene =
        Scene::new(Server::start(controller)?, "scripted", &[&settings, &keys], json!({"spec": {"project": "team"}}))?;
    let list = |kind: &str, name: &str| {
        let query = format!("kind={kind}&namespace=scripted&resourceName={name}");
        scene.server.0.get(&scene.token, &format!("{APPS}/scripted/resource/actions?{query}"))
    };

    let expected = json!([{"name": "frozen", "disabled": true}, {"name": "note", "params": [{"name": "count"}]}]);
    assert_eq!(list("ConfigMap", "settings")?["actions"], expected);
    for (action, words) in [
        ("elsewhere", "is not permitted in the AppProject team"),
        ("cluster-wide", "clusterResourceWhitelist"),
        ("account", "system:serviceaccount:scripted:deployer"),
        ("rename", "another object"),
        ("frozen", "is disabled"),
    ] {
        let refusal = scene.refusal(&settings, action)?;
        assert!(refusal.contains(words), "{refusal}");
    }
    assert_eq!(client.live(&settings)?["data"], json!({"colour": "blue"}));
    assert_eq!(scene.run(&settings, "note", json!([{"name": "count", "value": "7"}]))?.status, 200);
    let live = client.live(&settings)?;
    let writer = items(&live["metadata"]["managedFields"]).iter().find(|entry| entry.to_string().contains("f:count"));
    assert_eq!(
        (&live["data"]["count"], writer.map(|entry| text(&entry["manager"]))),
        (&json!("7"), Some("wharfinger"))
    );
    let maps = client.list("v1", "ConfigMap", "scripted")?;
    assert_eq!(maps.iter().filter(|map| text(&map["metadata"]["name"]).starts_with("note-")).count(), 1);

    assert!(scene.refusal(scene.app.address(), "copy")?.contains("may only patch the app itself"));
    assert_eq!(scene.run(scene.app.address(), "mark", json!([]))?.status, 200);
    assert_eq!(scene.app.read()?["metadata"]["labels"]["marked"], "yes");

    assert_eq!(list("Secret", "keys")?["actions"][0]["displayName"], "++++++++");
    assert!(scene.refusal(&keys, "fail")?.ends_with("fails on line 1"));
    assert_eq!(scene.run(&keys, "rotate", json!([]))?.status, 200);
    assert_eq!(client.live(&keys)?["data"], json!({"password": "bGxhbWFz", "previous": "bGxhbWFz"}));
    assert!(!scene.server.0.log().contains("bGxhbWFz"));
    Ok(())
}
