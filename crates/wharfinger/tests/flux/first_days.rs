//! From a cluster with no Argo CD and nothing of ours, to the uninstall. It has our own definitions of Flux's kinds.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{Client, ControlPlane, Controller, GitServer, Repo, flux, programs};

use crate::stage::*;

const SHOP: &str = "shop";
const RBAC: &str = "rbac.authorization.k8s.io";

fn wharf(plane: &ControlPlane, kubeconfig: &Path, words: &[&str], status: i32) -> Result<String> {
    let mut command = Command::new(WHARF);
    command.args(words).env_clear().env("PATH", programs::search_path()?).env("HOME", plane.folder());
    let output = command.env("KUBECONFIG", kubeconfig).output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    ensure!(output.status.code() == Some(status), "{words:?} ended with {}: {stdout}{stderr}", output.status);
    Ok(stdout)
}

/// Gives the user the roles of these files in `deploy/rbac`.
fn grant(client: &Client, user: &str, files: &[&str]) -> Result<()> {
    for file in files {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../deploy/rbac/{file}.yaml"));
        for role in wharf_manifest::yaml::read_objects(&std::fs::read(path)?).0.iter().map(|it| &it.object) {
            let reference = json!({"apiGroup": RBAC, "kind": role.kind(), "name": role.name()});
            let fields = json!({"roleRef": reference, "subjects": [{"kind": "User", "name": user}]});
            let (kind, name) = (format!("{}Binding", role.kind()), format!("{}-{user}", role.name()));
            client.apply(role.json())?;
            client.apply(&objects::object(role.api_version(), &kind, role.namespace(), &name, fields))?;
        }
    }
    Ok(())
}

/// A Flux that runs, and has applied an older commit. Gives its Deployment.
fn as_flux_left_it(client: &Client, repo: &Repo) -> Result<Value> {
    let marks = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": SHOP});
    let map = |name: &str, value: &str| objects::config_map(SHOP, name, json!({"key": value}));
    let mut entries = Vec::new();
    for name in ["same", "changed", "dropped"] {
        client.apply_as("kustomize-controller", &merged(map(name, "1"), json!({"metadata": {"labels": marks}})))?;
        entries.push(json!({"id": format!("shop_{name}__ConfigMap"), "v": "v1"}));
    }
    let commit = repo.commit([("apps/all.yaml", json!([map("same", "1"), map("changed", "2")]))])?;
    let create = |api_version, kind, name, spec: Value, status| {
        let object =
            objects::object(api_version, kind, SHOP, name, json!({"spec": merged(spec, json!({"interval": "1h"}))}));
        client.patch_status_as("gotk", &client.create(&object)?, status)
    };
    let artifact = json!({"artifact": {"revision": format!("main@sha1:{commit}")}});
    create(SOURCE, "GitRepository", "main", json!({"url": repo.url(), "ref": {"branch": "main"}}), artifact)?;
    create(SOURCE, "GitRepository", "joined", json!({"url": repo.url(), "include": [{}]}), json!({}))?;
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": "main"}, "path": "apps", "prune": true});
    create(KUSTOMIZE, "Kustomization", "apps", spec, json!({"inventory": {"entries": entries}}))?;

    client.define(&[objects::definition("notification.toolkit.fluxcd.io", "Receiver")])?;
    client.create(&objects::object("notification.toolkit.fluxcd.io/v1", "Receiver", SHOP, "hook", json!({})))?;
    client.ensure_namespace("flux-system")?;
    let is_it = |it: &Value| it["kind"] == "Deployment" && it["metadata"]["name"] == "kustomize-controller";
    let mut deployment = flux::components(&[])?.into_iter().find(is_it).unwrap_or_default();
    deployment["spec"]["template"]["spec"]["containers"][0]["args"] =
        json!(["--no-remote-bases", "--sops-age-secret=keys"]);
    client.create(&deployment)
}

#[test]
fn it_is_examined_run_with_few_rights_and_uninstalled() -> Result<()> {
    let (plane, repo) = (&ControlPlane::start()?, GitServer::start()?.repo(SHOP)?);
    let (client, admin) = (plane.client(), plane.admin_kubeconfig("admin")?);
    let definitions: Value = serde_json::from_str(&wharf(plane, &admin, &["crds", "--flux", "-o", "json"], 0)?)?;
    client.define(items(&definitions["items"]))?;
    [SHOP, "argocd"].into_iter().try_for_each(|name| client.ensure_namespace(name))?;
    grant(client, "reader", &["doctor"])?;
    grant(client, "planner", &["doctor", "plan", "app-objects", "flux-commands"])?;
    let rival = as_flux_left_it(client, &repo)?;

    let mark = plane.audit_mark()?;
    let examine = |user: &str| -> Result<(Vec<String>, Value)> {
        let answer = wharf(plane, &plane.unprivileged_kubeconfig(user)?, &["doctor", "-o", "json"], 1)?;
        let answer: Value = serde_json::from_str(&answer)?;
        let found = items(&answer["findings"])
            .iter()
            .map(|it| format!("{} {}", text(&it["check"]), text(&it["object"]["name"])));
        Ok((found.collect(), answer))
    };
    let mut expected = vec![
        "LimitWouldBeLost kustomize-controller",
        "Unsupported joined",
        "FirstSyncDeletes dropped",
        "FirstSyncChanges apps",
        "FluxMustStop kustomize-controller",
        "StaysWithFlux hook",
        "WorksDifferently kustomize-controller",
    ];
    let (found, answer) = examine("planner")?;
    assert_eq!(found, expected, "{answer:#}");
    assert_eq!(answer["findings"][3]["problem"], "it would change ConfigMap shop/changed");
    let (found, answer) = examine("reader")?;
    expected.retain(|line| !line.starts_with("FirstSync"));
    assert!(found == expected && answer["unread"][0]["kind"] == "Kustomization", "{answer:#}");
    assert!(wharf(plane, &admin, &["plan", "--all"], 1)?.contains("shop/dropped"));
    assert_eq!(plane.writes_since(mark)?, []);

    client.delete(&rival)?;
    let controller = Controller::install(plane, WHARF, "argocd")?.unprivileged(plane)?;
    grant(client, controller.user(), &["serve", "flux", "app-objects"])?;
    let mut stage = Stage::on(plane, SHOP, controller)?;
    stage.own()?.start()?;
    let apps = stage.ready(&stage.kustomization("apps", json!({})))?;
    client.gone(&stage.config_map("dropped", ""))?;

    client.kubectl(&[
        "-n",
        SHOP,
        "create",
        "rolebinding",
        "web",
        "--clusterrole=admin",
        "--serviceaccount=shop:default",
    ])?;
    let chart = json!({"apiVersion": "v2", "name": "web", "version": "1.0.0"});
    stage.repo.commit([("web/Chart.yaml", chart), ("web/templates/a.yaml", stage.config_map("web", "1"))])?;
    let url = stage.repo.url();
    stage.flux(&["create", "source", "git", "charts", "--url", &url, "--branch=main"])?;
    stage.flux(&[
        "create",
        "hr",
        "web",
        "--source=GitRepository/charts",
        "--chart=./web",
        "--service-account=default",
    ])?;
    client.live(&stage.config_map("web", ""))?;
    assert!(stage.flux(&["get", "all"])?.contains("helmchart/shop-web"));
    assert!(client.kubectl(&["-n", SHOP, "get", "ks"])?.contains("Applied revision"));
    stage.flux(&["delete", "hr", "web", "--silent"])?;
    client.gone(&stage.object(SOURCE, "HelmChart", "shop-web", json!({})))?;
    stage.own()?.stop()?;
    let refused: Vec<_> = stage.controller().requests_since(mark)?.into_iter().filter(|it| it.status == 403).collect();
    assert_eq!(refused, []);

    client.delete(&apps)?;
    grant(client, "remover", &["uninstall", "plan", "flux-commands"])?;
    let told = wharf(plane, &plane.unprivileged_kubeconfig("remover")?, &["uninstall", "-n", "argocd"], 0)?;
    assert!(told.contains("Kustomization shop/apps, which was being deleted, lost finalizers.fluxcd.io"), "{told}");
    client.gone(&apps)?;
    assert!(client.get(&stage.config_map("same", ""))?.is_some());
    Ok(())
}
