//! The installed Deployment, run as its Pod would be.

use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects::{self, describe, merged};
use wharf_testbed::{App, Container, Controller, GitServer, until};

use crate::support::*;

#[test]
fn the_pod_syncs_every_kind_of_source_with_its_token_and_one_folder() -> Result<()> {
    if !Container::is_possible_or_skip()? {
        return Ok(());
    }
    let (plane, home) = (plane()?, "podded");
    wharf_in(home, &["install"], 0)?;
    let container = Container::start(plane, WHARF, &new_pod(plane.client(), home)?)?;
    let map = |name: &str| objects::config_map("", name, json!({"key": "value"})).to_string();
    let repo = GitServer::start()?.repo(home)?;
    repo.commit([
        ("plain/map.json", map("plain")),
        ("helm/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}".to_owned()),
        ("helm/templates/map.yaml", map("{{ .Release.Name }}")),
        ("kustomize/kustomization.yaml", "{resources: [map.json], nameSuffix: mize}".to_owned()),
        ("kustomize/map.json", map("kusto")),
    ])?;
    let (handle, mark) = (Controller::install(plane, WHARF, home)?, plane.audit_mark()?);
    for name in ["plain", "helm", "kustomize"] {
        let spec = json!({"source": {"path": name}, "destination": {"namespace": home}});
        let synced = App::create(&handle, name, &repo, merged(App::automated(), json!({"spec": spec})))?.synced();
        synced.inspect_err(|_| println!("{}", container.log()))?;
        let writes = plane.writes_since(mark)?;
        let write = writes.iter().find(|it| it.namespace == home && it.resource == "configmaps" && it.name == name);
        assert_eq!(write.map(|it| it.user.as_str()), Some("system:serviceaccount:podded:wharfinger"));
    }
    plane.client().live(&objects::secret(home, "argocd-initial-admin-secret", json!({})))?;
    assert!(container.stop()?.success());
    Ok(())
}

#[test]
fn it_upgrades_itself_from_git_and_prunes_nothing_that_it_runs_on() -> Result<()> {
    if !Container::is_possible_or_skip()? {
        return Ok(());
    }
    let (plane, home) = (plane()?, "itself");
    let client = plane.client();
    wharf_in(home, &["install", "--insecure"], 0)?;
    let old = Container::start(plane, WHARF, &new_pod(client, home)?)?;
    let manifests = wharf_in(home, &["install", "--dry-run"], 0)?;
    let parts = objects_in(&manifests)?.iter().map(|part| client.live(part)).collect::<Result<Vec<_>>>()?;
    let repo = GitServer::start()?.repo(home)?;
    repo.commit([("wharfinger.yaml", manifests)])?;
    let mark = plane.audit_mark()?;
    let app = App::create(&Controller::install(plane, WHARF, home)?, home, &repo, App::automated())?;
    app.synced()?;
    let writes = plane.writes_since(mark)?;
    assert!(
        !writes.iter().any(|it| it.user.contains(home) && it.verb == "patch" && it.resource != "applications"),
        "{writes:?}"
    );

    // The next wave waits for the new Pod, so the sync is under way when the old one ends.
    let later = json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-wave": "1"}}});
    let later = merged(objects::config_map(home, "later", json!({})), later);
    let upgrade = wharf_in(home, &["install", "--dry-run", "--image", "wharfinger:next"], 0)?;
    let upgrade = upgrade.replace("fsGroup: 65532", "");
    app.push([("wharfinger.yaml", upgrade), ("later.json", later.to_string())])?;
    let pod = new_pod(client, home)?;
    assert_eq!(pod["spec"]["containers"][0]["image"], "wharfinger:next");
    assert_eq!(pod["spec"]["securityContext"].get("fsGroup"), None, "Git can drop what the install wrote");
    app.until("the sync waits", |app| app["status"]["operationState"]["phase"] == "Running")?;
    assert!(old.stop()?.success() && client.get(&later)?.is_none());
    let _new = Container::start(plane, WHARF, &pod)?;
    assert_eq!(app.synced()?["status"]["operationState"]["phase"], "Succeeded");
    assert!(client.get(&later)?.is_some());

    // Our chart takes the place of the manifests.
    std::process::Command::new("cp").arg("-r").arg(deploy("chart")).arg(repo.folder().join("chart")).status()?;
    repo.commit([("chart/own.yaml", "{insecure: true, image: {tag: next}, podAnnotations: {from: chart}}")])?;
    let helm = json!({"spec": {"source": {"path": "chart", "helm": {"valueFiles": ["own.yaml"]}}}});
    client.patch(app.address(), helm)?;
    app.refresh()?;
    until("the chart is applied", || {
        Ok(client.live(&our_deployment(home))?["spec"]["template"]["metadata"]["annotations"]["from"] == "chart")
    })?;

    client.patch(app.address(), json!({"spec": {"source": {"path": "other", "helm": null}}}))?;
    app.push([("other/map.json", objects::config_map(home, "other", json!({})).to_string())])?;
    client.gone(&later)?;
    app.until("every prune is held", |app| {
        let is_held =
            |part| has_condition(app, "DeletionHeldWarning", &format!("{} is not pruned", objects::text(part)));
        // The chart has looked that definition up, which takes it out of the ledger.
        let names = parts.iter().map(|part| &part["metadata"]["name"]);
        names.filter(|name| *name != "ledgers.wharfinger.dev").all(is_held) && app["operation"].is_null()
    })?;
    for part in &parts {
        assert!(client.is_intact(part)?, "{}", describe(part));
    }

    // It is still running, and would heal whatever is deleted.
    client.patch(app.address(), json!({"spec": {"source": {"path": "."}}}))?;
    app.synced()?;
    wharf_in(home, &["uninstall"], 0)?;
    assert_eq!(client.get(&our_deployment(home))?, None);
    Ok(())
}
