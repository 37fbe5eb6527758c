//! What the routes for apps answer.

use anyhow::{Context, Result};
use base64::prelude::*;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, text};
use wharf_testbed::{App, GitServer, Repo, until};

use crate::server::{APPS, Answer, Server, plane};

struct Admin {
    server: Server,
    bearer: String,
    repo: Repo,
}

impl Admin {
    fn new(name: &str) -> Result<Self> {
        let server = Server::new(&format!("{name}-home"))?;
        plane()?.client().ensure_namespace(name)?;
        Ok(Self { bearer: format!("Bearer {}", server.token()?), server, repo: GitServer::start()?.repo(name)? })
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Result<Answer> {
        self.server.send(method, &format!("{APPS}{path}"), &[("authorization", &self.bearer)], &body.to_string())
    }

    fn get(&self, path: &str) -> Result<Answer> {
        self.call("GET", path, Value::Null)
    }
}

fn named(list: &Value, name: &str) -> Option<Value> {
    items(list).iter().find(|item| item["name"] == name).cloned()
}

#[test]
fn apps_are_listed_filtered_and_refreshed() -> Result<()> {
    let admin = Admin::new("listed")?;
    admin.repo.commit([("a.yaml", &objects::config_map("listed", "a", json!({})))])?;
    let app = App::create(&admin.server.0, "one", &admin.repo, json!({"metadata": {"labels": {"team": "a"}}}))?;
    App::create(&admin.server.0, "two", &admin.repo, json!({"spec": {"project": "other"}}))?;
    let repo = format!("repo={}", text(&app.read()?["spec"]["source"]["repoURL"]));
    for (query, expected) in [
        ("", "one two"),
        ("name=two", "two"),
        ("projects=other&projects=third", "two"),
        ("selector=team+in+(a,b)", "one"),
        (&repo, "one two"),
        ("repo=other", ""),
    ] {
        let list = admin.get(&format!("?{query}"))?.body;
        let names: Vec<&str> = items(&list["items"]).iter().map(|app| text(&app["metadata"]["name"])).collect();
        assert_eq!(names.join(" "), expected, "{query}");
    }
    for (path, status) in [
        ("?selector=a+b", 400),
        ("?fields=items", 400),
        ("?appNamespace=other", 400),
        ("/none", 403),
        ("/none?project=default", 404),
        ("/one?project=other", 404),
        ("/one?project=default", 200),
    ] {
        assert_eq!(admin.get(path)?.status, status, "{path}");
    }
    for kind in ["normal", "hard"] {
        let commit = admin.repo.commit([("a.yaml", &objects::config_map("listed", kind, json!({})))])?;
        assert_eq!(admin.get(&format!("/one?refresh={kind}"))?.body["status"]["sync"]["revision"], commit);
    }
    Ok(())
}

#[test]
fn syncs_are_started_refused_and_stopped() -> Result<()> {
    let admin = Admin::new("asked")?;
    admin.repo.commit([("a.yaml", &objects::config_map("asked", "a", json!({})))])?;
    let app = App::create(&admin.server.0, "asked", &admin.repo, json!({}))?;
    let sync = |body| admin.call("POST", "/asked/sync", body);
    let terminate = || admin.call("DELETE", "/asked/operation", Value::Null);
    assert_eq!((sync(json!({"manifests": ["{}"]}))?.status, terminate()?.status), (400, 400));
    assert_eq!(sync(json!({"name": "asked", "prune": true}))?.body["operation"]["initiatedBy"]["username"], "admin");
    app.synced()?;

    admin.repo.commit([("a.yaml", &objects::config_map("asked", "a", json!({"not a key": ""})))])?;
    assert_eq!(sync(json!({"retryStrategy": {"limit": 5, "backoff": {"duration": "1m"}}}))?.status, 200);
    app.until("the sync is under way", |app| app["status"]["operationState"]["phase"] == "Running")?;
    assert_eq!(sync(json!({}))?.body["code"], 9);
    assert_eq!(terminate()?.status, 200);
    app.until("the sync has ended", |app| app["operation"].is_null())?;

    plane()?.client().patch(app.address(), App::automated())?;
    assert!(text(&sync(json!({"revision": "v1"}))?.body["message"]).contains("automated sync"));
    Ok(())
}

#[test]
fn the_tree_has_descendants_and_the_diff_hides_secrets() -> Result<()> {
    let admin = Admin::new("shown")?;
    let declared = |password: &str, value: &str, map: &str| {
        [
            ("login.yaml", objects::secret("shown", "login", json!({"password": password, "user": "vicuna"}))),
            ("settings.yaml", objects::config_map("shown", "settings", json!({"key": value}))),
            ("map.yaml", objects::config_map("shown", map, json!({}))),
            ("web.yaml", objects::deployment("shown", "web")),
        ]
    };
    admin.repo.commit(declared("llama", "1", "old").iter().map(|(file, object)| (file, object)))?;
    let app = App::create(&admin.server.0, "shown", &admin.repo, json!({}))?;
    app.sync(json!({}))?;
    let (web, replica_set) = until("the tree has the ReplicaSet", || {
        let nodes = &admin.get("/shown/resource-tree")?.body["nodes"];
        Ok(named(nodes, "web").zip(items(nodes).iter().find(|node| node["kind"] == "ReplicaSet").cloned()))
    })?;
    assert!(web["uid"].is_string() && web["createdAt"].is_string() && web["health"]["status"].is_string(), "{web}");
    assert_eq!(replica_set["parentRefs"][0]["uid"], web["uid"]);
    assert!(text(&named(&replica_set["info"], "Evidence").unwrap()["value"]).contains("Deployment/web"));

    app.push(declared("alpaca", "2", "new").iter().map(|(file, object)| (file, object)))?;
    let list = admin.get("/shown/managed-resources")?.body["items"].take();
    let state = |name: &str, which: &str| -> Result<Value> {
        Ok(serde_json::from_str(text(&named(&list, name).with_context(|| format!("{name} in {list}"))?[which]))?)
    };
    for name in ["login", "settings", "old", "new", "web"] {
        let differs = state(name, "normalizedLiveState")? != state(name, "predictedLiveState")?;
        let modified = named(&list, name).unwrap()["modified"] == true;
        assert_eq!((differs, modified), (name != "web", name != "web"), "{name}");
    }
    assert!(state("old", "targetState")?.is_null() && state("new", "liveState")?.is_null());
    assert_eq!(state("settings", "predictedLiveState")?["data"]["key"], "2");
    let (live, target) = (state("login", "liveState")?, state("login", "targetState")?);
    assert!(live["data"]["user"] == target["data"]["user"] && live["data"]["password"] != target["data"]["password"]);
    for value in ["llama", "alpaca", "vicuna"] {
        assert!(!list.to_string().contains(value) && !list.to_string().contains(&BASE64_STANDARD.encode(value)));
    }
    assert_eq!(items(&admin.get("/shown/managed-resources?kind=Secret")?.body["items"]).len(), 1);
    Ok(())
}

#[test]
fn an_error_does_not_quote_the_credentials_in_a_repository_address() -> Result<()> {
    let admin = Admin::new("quoted")?;
    let url = admin.repo.url().replace("://", "://user:llama@").replace("quoted", "absent");
    App::create(&admin.server.0, "quoted", &admin.repo, json!({"spec": {"source": {"repoURL": url}}}))?;
    let answer = admin.get("/quoted/managed-resources")?;
    assert!(answer.status == 400 && !answer.body.to_string().contains("llama"), "{answer:?}");
    assert!(!admin.server.0.log().contains("llama"));
    assert!(admin.get("")?.body.to_string().contains("absent") && !admin.get("")?.body.to_string().contains("llama"));
    Ok(())
}

#[test]
fn an_app_that_argo_cd_runs_is_shown_but_not_written_to() -> Result<()> {
    let admin = Admin::new("theirs")?;
    admin.repo.commit([("a.yaml", &objects::config_map("theirs", "a", json!({})))])?;
    let theirs = json!({"metadata": {"annotations": {"wharfinger.dev/controller": "argocd"}}});
    let app = App::create(&admin.server.0, "theirs", &admin.repo, theirs)?;
    let before = app.read()?;
    assert_eq!(admin.get("/theirs")?.status, 200);
    for answer in [admin.call("POST", "/theirs/sync", json!({}))?, admin.get("/theirs?refresh=normal")?] {
        assert!(answer.status == 400 && text(&answer.body["message"]).contains("wharf takeover theirs"));
    }
    assert_eq!(app.read()?, before);
    Ok(())
}
