use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, GitServer, until};

use super::{Scene, assert_has, assert_refused, words};
use crate::server::plane;

const HOME: &str = "https://kubernetes.default.svc";

#[test]
fn projects_are_edited_without_loss_and_their_tokens_come_and_go() -> Result<()> {
    let scene = Scene::new("registry-projects", &["projects, get, shop", "projects, update, shop"])?;
    let (client, admin, tenant) = (plane()?.client(), &scene.admin, &scene.tenant);
    let address =
        |name, fields| objects::object("argoproj.io/v1alpha1", "AppProject", "registry-projects", name, fields);
    let (shop, repo) = (address("shop", json!({})), GitServer::start()?.repo("shop")?);
    let create = format!("proj create shop --dest {HOME},shop --src {}", repo.url());
    admin.run(&words(&create))?;
    admin.run(&words(&create))?;
    assert_has(&admin.refused(&words("proj create shop"))?, "is different");

    let kinds = |kind: &str| json!([{"group": "", "kind": kind}]);
    let every_field = json!({
        "description": "all", "sourceRepos": ["*"], "sourceNamespaces": ["a"], "permitOnlyProjectScopedClusters": true,
        "destinations": [{"name": "a", "namespace": "b"}], "signatureKeys": [{"keyID": "4AEE18F83AFDEB23"}],
        "clusterResourceWhitelist": [{"group": "", "kind": "A", "name": "a"}], "clusterResourceBlacklist": kinds("B"),
        "namespaceResourceWhitelist": kinds("C"), "namespaceResourceBlacklist": kinds("D"),
        "orphanedResources": {"warn": false, "ignore": [{"group": "a", "kind": "B", "name": "c"}]},
        "destinationServiceAccounts": [{"server": "*", "namespace": "a", "defaultServiceAccount": "b"}],
        "roles": [{"name": "a", "description": "b", "groups": ["c"]}],
        "syncWindows": [{
            "kind": "allow", "schedule": "0 9 * * *", "duration": "1h", "timeZone": "Asia/Tokyo", "description": "a",
            "namespaces": ["b"], "clusters": ["c"], "andOperator": true,
        }],
    });
    let (full, file) = (address("full", json!({"spec": every_field})), plane()?.folder().join("full-project.json"));
    std::fs::write(&file, full.to_string())?;
    admin.run(&words("proj create full"))?;
    admin.run(&words(&format!("proj create --upsert --file {}", file.display())))?;
    assert_eq!(client.live(&full)?["spec"], full["spec"]);

    // The project default is there before it is stored.
    admin.run(&words("proj set default --description everybody"))?;
    let default = client.live(&address("default", json!({})))?;
    assert_eq!((text(&default["spec"]["description"]), &default["spec"]["sourceRepos"]), ("everybody", &json!(["*"])));
    assert_has(&admin.refused(&words("proj delete default"))?, "cannot be deleted");

    let window =
        json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"], "syncOverrun": true});
    let unseen =
        json!({"syncWindows": [window], "namespaceResourceWhitelist": [], "roles": [{"name": "ci", "later": 1}]});
    client.patch(
        &shop,
        json!({"spec": unseen, "metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}),
    )?;
    admin.run(&words("proj windows enable-manual-sync shop 0"))?;
    tenant.run(&words("proj role add-policy shop ci --action get --permission allow --object *"))?;
    let changes = json!({"syncWindows": [merged(window, json!({"manualSync": true}))]});
    let role = json!({"name": "ci", "later": 1, "policies": ["p, proj:shop:ci, applications, get, shop/*, allow"]});
    let rest =
        json!({"roles": [role], "sourceRepos": [repo.url()], "destinations": [{"server": HOME, "namespace": "shop"}]});
    assert_eq!(client.live(&shop)?["spec"], merged(merged(unseen, changes), rest));
    assert_eq!(items(&scene.get("projects/shop/syncwindows")?["windows"]).len(), 1);

    assert_eq!(tenant.run(&words("proj list -o name"))?, "shop\n");
    assert_has(&tenant.refused(&words("proj add-source shop https://example.com/a"))?, "repositories, update");
    assert_has(&tenant.refused(&words("proj allow-cluster-resource shop * *"))?, "clusters, update");
    assert_has(&tenant.refused(&words("proj role create-token default ci"))?, "permission denied");

    let token = admin.run(&words("proj role create-token shop ci --id first --expires-in 1h --token-only"))?;
    let status = || Ok::<_, anyhow::Error>(scene.send_as(token.trim(), "GET", "projects/shop", &Value::Null)?.status);
    until("the token is good", || Ok(status()? == 200))?;
    let with_token = scene.get("projects/shop")?;
    let record = &with_token["spec"]["roles"][0]["jwtTokens"][0];
    assert_eq!(client.live(&shop)?["status"]["jwtTokensByRole"]["ci"]["items"], json!([record]));
    assert_eq!(record["exp"].as_i64(), record["iat"].as_i64().map(|time| time + 3600));
    assert_refused(
        &scene.send("POST", "projects/shop/roles/ci/token", &json!({"id": "first"}))?,
        400,
        "choose another",
    );
    admin.run(&["proj", "role", "delete-token", "shop", "ci", &record["iat"].to_string()])?;
    until("the token is revoked", || Ok(status()? == 401))?;

    let put = |project: &Value| scene.send("PUT", "projects/shop", &json!({"project": project}));
    assert_refused(&put(&with_token)?, 409, "has been modified");
    let current = scene.get("projects/shop")?;
    let revived = merged(with_token.clone(), json!({"metadata": current["metadata"]}));
    assert_refused(&put(&revived)?, 400, "or has revoked");
    assert_refused(
        &scene.send("POST", "projects", &json!({"project": revived, "upsert": true}))?,
        400,
        "or has revoked",
    );
    assert_refused(
        &put(&merged(current.clone(), json!({"metadata": {"resourceVersion": null}})))?,
        400,
        "resourceVersion",
    );
    let foreign =
        json!({"spec": {"roles": [{"name": "ci", "policies": ["p, proj:shop:ci, applications, get, */*, allow"]}]}});
    assert_refused(&put(&merged(current, foreign))?, 400, "in the role ci");

    let base = json!({"metadata": {"name": "base"}, "spec": {"sourceRepos": ["https://example.com/base"], "roles": [{"name": "a"}]}});
    assert_eq!(scene.send("POST", "projects", &json!({"project": base}))?.status, 200);
    assert_eq!(
        scene.get("projects/shop/detailed")?["globalProjects"][0]["spec"],
        json!({"sourceRepos": ["https://example.com/base"]})
    );
    assert_has(&tenant.run(&words("proj get shop"))?, &repo.url());

    let place = json!({"spec": {"project": "shop", "destination": {"namespace": "shop"}}});
    let app = App::create(&scene.server.0, "till", &repo, place)?;
    assert_has(
        &admin.refused(&["proj", "remove-source", "shop", &repo.url()])?,
        "1 application (till) would become invalid",
    );
    assert_has(&admin.refused(&["proj", "remove-destination", "shop", HOME, "shop"])?, "would become invalid");
    assert_has(&admin.refused(&words("proj delete shop"))?, "referenced by 1 application");
    client.delete(app.address())?;
    client.gone(app.address())?;
    admin.run(&words("proj delete shop"))?;
    assert_eq!(client.get(&shop)?, None);

    let events = scene.events()?;
    for deed in [
        "admin created the project shop",
        "tenant updated the project shop",
        "admin deleted the token first of the role ci",
        "admin deleted the project shop",
    ] {
        assert_has(&events, deed);
    }
    Ok(())
}
