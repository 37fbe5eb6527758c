use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use wharf_testbed::objects::{items, merged, text};
use wharf_testbed::{App, GitServer, until};

use super::{Scene, assert_has, assert_refused, data, escaped, words};
use crate::server::plane;

const HOME: &str = "https://kubernetes.default.svc";

#[test]
fn clusters_are_added_by_connecting_and_a_caller_borrows_nothing_of_the_controllers() -> Result<()> {
    let scene = Scene::new("registry-clusters", &["clusters, *, shop/*"])?;
    let (admin, tenant, file) = (&scene.admin, &scene.tenant, plane()?.admin_kubeconfig("registrar")?);
    let kubeconfig: Value = serde_json::from_slice(&fs::read(&file)?)?;
    let (place, context) = (&kubeconfig["clusters"][0]["cluster"], text(&kubeconfig["current-context"]));
    let (server, flags) = (text(&place["server"]), format!("--kubeconfig {} --yes", file.display()));

    let post = |token: &str, cluster: Value| scene.send_as(token, "POST", "clusters", &cluster);
    let with = |config: Value| {
        let config = merged(json!({"tlsClientConfig": {"caData": place["certificate-authority-data"]}}), config);
        post(&scene.token, json!({"server": server, "config": config}))
    };
    assert_refused(&with(json!({}))?, 400, "cannot connect");
    assert_refused(&with(json!({"bearerToken": "hunter2"}))?, 400, "cannot connect");
    let trace = plane()?.folder().join("plugin-ran");
    assert_refused(&with(json!({"execProviderConfig": {"command": "touch", "args": [trace]}}))?, 400, "run a program");
    assert!(!trace.exists());
    assert_refused(&post(&scene.tenant_token, json!({"server": HOME, "project": "shop"}))?, 403, "permission denied");
    let impostor = json!({"server": server, "project": "shop", "name": "in-cluster"});
    assert_refused(&post(&scene.tenant_token, impostor)?, 403, "permission denied");

    let add = format!("cluster add {context} {flags} --project shop --label tier=prod");
    tenant.run(&words(&add))?;
    let secret = scene.secret_with("server", server)?.context("no Secret")?;
    assert!(text(&secret["metadata"]["name"]).starts_with("cluster-127.0.0.1-"));
    let config: Value = serde_json::from_str(&data(&secret, "config"))?;
    let key = text(&config["tlsClientConfig"]["keyData"]);
    assert!(!key.is_empty());
    assert_eq!(tenant.run(&words("cluster list -o server"))?.trim(), server);

    plane()?.client().patch(&secret, json!({"stringData": {"later": "kept"}}))?;
    tenant.run(&["cluster", "set", context, "--namespace", "a", "--namespace", "b"])?;
    let secret = plane()?.client().live(&secret)?;
    assert_eq!(["namespaces", "later"].map(|key| data(&secret, key)), ["a,b", "kept"]);
    assert_eq!((data(&secret, "config"), text(&secret["metadata"]["labels"]["tier"])), (config.to_string(), "prod"));
    let path = format!("clusters/{}", escaped(server));
    let moved = scene.send_as(&scene.tenant_token, "PUT", &format!("{path}?updatedFields=project"), &json!({}))?;
    assert_refused(&moved, 403, "permission denied");
    // What is shown has no credentials, and so would cut the cluster off.
    assert_refused(&scene.send("PUT", &path, &scene.get(&path)?)?, 400, "cannot connect");

    App::create(&scene.server.0, "till", &GitServer::start()?.repo("till")?, json!({}))?;
    until("the app is counted", || {
        Ok(scene.get("clusters/in-cluster?id.type=name")?["info"]["applicationsCount"] == 1)
    })?;
    let list = scene.get("clusters")?;
    assert_eq!(items(&list["items"]).iter().map(|it| text(&it["server"])).collect::<Vec<_>>(), [server, HOME]);
    for item in items(&list["items"]) {
        assert_eq!(item["info"]["connectionState"]["status"], "Successful", "{item}");
        assert!(text(&item["info"]["serverVersion"]).starts_with("v1."));
    }

    assert_has(&admin.refused(&words("cluster rm in-cluster --yes"))?, "cannot be removed");
    assert_has(&admin.refused(&["cluster", "set", "in-cluster", "--name", context])?, "another cluster has the name");
    admin.run(&words("cluster set in-cluster --label tier=home"))?;
    assert_eq!(scene.secret_with("server", HOME)?.context("no Secret")?["metadata"]["labels"]["tier"], "home");
    // It also takes its service account out of the cluster, which it looks up in the usual kubeconfig.
    let removal = tenant.command(&["cluster", "rm", context, "--yes"])?.env("KUBECONFIG", &file).output()?;
    assert!(removal.status.success(), "{}", String::from_utf8_lossy(&removal.stderr));
    assert_eq!(scene.secret_with("server", server)?, None);
    let events = scene.events()?;
    for verb in ["created", "updated", "deleted"] {
        assert_has(&events, &format!("tenant {verb} the cluster {context} ({server})"));
    }
    assert!(![list.to_string(), events, scene.server.0.log()].concat().contains(key));
    Ok(())
}
