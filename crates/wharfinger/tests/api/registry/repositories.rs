use anyhow::{Context, Result};
use serde_json::{Value, json};
use wharf_testbed::GitServer;
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::remotes::{Guard, Registry, Response, WebServer};

use super::{Scene, assert_has, assert_refused, data, escaped, words};
use crate::server::plane;

/// `me:hunter2`
const BASIC: &str = "Basic bWU6aHVudGVyMg==";
const LOGIN: &str = "--username me --password hunter2";

#[test]
fn repositories_are_tried_stored_and_listed_and_their_credentials_stay_put() -> Result<()> {
    let scene = Scene::new("registry-repos", &["repositories, *, shop/*"])?;
    let (client, admin, tenant) = (plane()?.client(), &scene.admin, &scene.tenant);
    let git = GitServer::start()?.repo("open")?;
    git.commit([("a.yaml", "{}")])?;
    let charts = WebServer::plain(|asked| match asked.authorization == BASIC {
        true => Response::ok("apiVersion: v1\nentries: {}\n"),
        false => Response::status(401),
    })?;
    let [own, lent] = ["own", "team/lent"].map(|path| format!("{}/{path}", charts.url));
    let add = |url: &str, flags: &str| format!("repo add {url} --type helm --name charts {flags}").trim().to_owned();

    admin.run(&["repo", "add", &git.url()])?;
    assert_has(&admin.refused(&words(&add(&own, "--username me --password hunter3")))?, "status 401");
    admin.run(&words(&add(&own, LOGIN)))?;
    let secret = scene.secret_with("url", &own)?.context("no Secret")?;
    assert!(text(&secret["metadata"]["name"]).starts_with("repo-"));
    assert_eq!(["type", "password"].map(|key| data(&secret, key)), ["helm", "hunter2"]);
    client.patch(&secret, json!({"stringData": {"later": "kept"}}))?;
    admin.run(&words(&add(&own, LOGIN)))?;
    assert_has(&admin.refused(&words(&add(&own, &format!("{LOGIN} --enable-lfs"))))?, "is different");
    admin.run(&words(&add(&own, &format!("{LOGIN} --enable-lfs --upsert"))))?;
    assert_eq!(
        ["later", "enableLfs"].map(|key| client.live(&secret).map(|it| data(&it, key)).ok()),
        ["kept", "true"].map(|it| Some(it.to_owned()))
    );

    admin.run(&words(&format!("repocreds add {}/team {LOGIN}", charts.url)))?;
    assert_has(&admin.run(&words("repocreds list"))?, &format!("{}/team  me", charts.url));
    assert_has(&tenant.refused(&words(&add(&lent, "")))?, "permission denied");
    tenant.run(&words(&add(&lent, "--project shop")))?;
    assert_eq!(tenant.run(&words("repo list -o url"))?.trim(), lent);
    assert_has(&tenant.refused(&["repo", "rm", &own])?, "permission denied");

    // Neither a template's credentials nor those that an edit replaces go to a proxy of the caller's.
    let proxy = WebServer::plain(|_| Response::status(502))?;
    let detour = json!({"repo": lent, "type": "helm", "project": "shop", "proxy": proxy.url});
    assert_refused(
        &scene.send_as(&scene.tenant_token, "PUT", &format!("repositories/{}", escaped(&lent)), &detour)?,
        400,
        "proxy",
    );
    assert_has(
        &tenant.refused(&words(&add(&lent, &format!("--project shop --proxy {}", proxy.url))))?,
        "through a proxy",
    );
    assert!(proxy.log().is_empty());
    let local = json!({"repo": git.folder()});
    assert_refused(&scene.send("POST", "repositories", &local)?, 400, "local path");
    let cloudy = json!({"repo": git.url(), "project": "shop", "gcpServiceAccountKey": "hunter2"});
    assert_refused(&scene.send("POST", "repositories", &cloudy)?, 400, "not supported");

    let declared =
        objects::secret("registry-repos", "declared", json!({"url": format!("{}/closed", charts.url), "type": "helm"}));
    client.create(&merged(
        declared.clone(),
        json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "repository"}}}),
    ))?;
    let list = scene.get("repositories")?;
    let state = |url: &str| {
        let item = items(&list["items"]).iter().find(|item| text(&item["repo"]).ends_with(url));
        item.map(|item| (text(&item["connectionState"]["status"]), item["inheritedCreds"] == true))
    };
    let expected = [("Successful", false), ("Successful", false), ("Successful", true), ("Failed", false)];
    assert_eq!(["/open", "/own", "/lent", "/closed"].map(state), expected.map(Some));
    let listings = git.traffic().listings;
    admin.run(&["repo", "get", &git.url()])?;
    assert_eq!(git.traffic().listings, listings);
    admin.run(&["repo", "get", &git.url(), "--refresh", "hard"])?;
    assert_eq!(git.traffic().listings, listings + 1);

    if let Some(open) = Registry::start_or_skip()? {
        for (guard, name) in [(Guard::Token("team/lib"), "/team/lib"), (Guard::Password, "")] {
            let registry = open.guarded(guard)?;
            let trial = |password: &str| {
                let query = format!("type=helm&enableOci=true&insecure=true&username=me&password={password}");
                scene.send(
                    "POST",
                    &format!("repositories/{}/validate?{query}", escaped(&format!("{}{name}", registry.host))),
                    &Value::Null,
                )
            };
            assert_eq!(trial("hunter2")?.status, 200);
            assert_refused(&trial("hunter3")?, 400, "check the credentials");
        }
    }

    admin.run(&["repo", "rm", &own, &format!("{}/closed", charts.url)])?;
    tenant.run(&["repo", "rm", &lent])?;
    admin.run(&["repocreds", "rm", &format!("{}/team", charts.url)])?;
    assert_eq!(items(&scene.get("repositories")?["items"]).len(), 1);
    assert_eq!(scene.secret_with("password", "hunter2")?, None);
    assert_eq!(client.live(&declared)?["metadata"]["labels"], Value::Null);
    let events = scene.events()?;
    assert_has(&events, &format!("tenant created the repository {lent}"));
    assert_has(&events, "admin deleted the credential template");
    assert!(![list.to_string(), events, scene.server.0.log()].concat().contains("hunter"));
    Ok(())
}
