//! What people read: the status, the Events, and why an app is refused.

use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::{App, Kubelet, until};

use crate::stage::{Stage, condition};

#[test]
fn the_status_and_the_events_read_as_argo_cds_do() -> Result<()> {
    let stage = Stage::new("reading")?;
    let app = stage.app(&[&objects::deployment("reading", "web")], json!({}))?;
    app.until("it is Missing", |app| app["status"]["health"]["status"] == "Missing")?;
    app.sync(json!({}))?;
    assert_eq!(app.read()?["status"]["health"]["status"], "Progressing");
    let _kubelet = Kubelet::start(stage.client, "reading");
    let live = app.healthy()?;
    let status = &live["status"];
    let web = json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "reading", "name": "web"});
    assert_eq!(status["resources"], json!([merged(web, json!({"status": "Synced", "health": {"status": "Healthy"}}))]));
    assert_eq!(
        (&status["sourceType"], &status["sync"]["comparedTo"]["source"]),
        (&json!("Directory"), &live["spec"]["source"])
    );
    assert_eq!(
        (&status["history"][0]["id"], text(&status["history"][0]["revision"])),
        (&json!(0), stage.repo.head()?.as_str())
    );
    assert!(text(&status["reconciledAt"]) >= text(&status["operationState"]["finishedAt"]));
    until("the Events are there", || {
        let events = stage.client.list("v1", "Event", stage.controller.namespace())?;
        let has = |reason: &str, words: &str| {
            events.iter().any(|event| event["reason"] == reason && text(&event["message"]).contains(words))
        };
        Ok(has("OperationStarted", "initiated sync")
            && has("OperationCompleted", "succeeded")
            && has("ResourceUpdated", "Progressing -> Healthy"))
    })
}

#[test]
fn every_bad_file_is_named_with_its_line() -> Result<()> {
    let stage = Stage::new("broken")?;
    let app = stage.app(&[&stage.config_map("good", "1")], App::automated())?;
    app.synced()?;
    app.push([
        ("a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}}\n"),
        ("b.yaml", "\n\napiVersion: v1\nkind: ConfigMap\n"),
    ])?;
    let live = condition(&app, "ComparisonError", &["a.yaml:3", "b.yaml:3"])?;
    assert_eq!(
        (&live["status"]["sync"]["status"], &live["status"]["health"]["status"]),
        (&json!("Unknown"), &json!("Healthy"))
    );
    Ok(())
}

#[test]
fn what_is_not_honoured_is_reported_or_refused() -> Result<()> {
    let stage = Stage::new("unheeded")?;
    let spec = json!({"syncPolicy": {"automated": {"selfheal": true}, "syncOptions": ["CreateNamspace=true"]}});
    let app = stage.app(&[&stage.config_map("settings", "1")], json!({"spec": spec}))?;
    app.synced()?;
    condition(&app, "NotHonouredWarning", &["spec.syncPolicy.automated.selfheal"])?;
    condition(&app, "SyncOptionWarning", &["CreateNamspace=true", "CreateNamespace=true"])?;
    for (spec, words) in [
        (json!({"source": {"kustomize": {"namePrefixes": "a-"}}}), "source.kustomize.namePrefixes"),
        (json!({"destination": {"server": "https://elsewhere.invalid"}}), "no cluster has the server"),
    ] {
        stage.client.patch(app.address(), json!({"spec": spec}))?;
        assert_eq!(condition(&app, "InvalidSpecError", &[words])?["status"]["sync"]["status"], "Unknown");
    }
    Ok(())
}

#[test]
fn a_local_repository_needs_the_flag() -> Result<()> {
    for (name, flags) in [("local-no", &[][..]), ("local-yes", &["--allow-local-repos"])] {
        let mut stage = Stage::stopped(name, flags)?;
        stage.controller.start()?;
        let source = json!({"spec": {"source": {"repoURL": stage.repo.folder(), "targetRevision": "HEAD"}}});
        let app = stage.app(&[&stage.config_map("settings", "1")], merged(App::automated(), source))?;
        if flags.is_empty() { condition(&app, "ComparisonError", &["--allow-local-repos"]) } else { app.synced() }?;
    }
    Ok(())
}

#[test]
fn the_count_of_rollouts_costs_no_dry_run_unless_git_declares_it() -> Result<()> {
    const COUNT: &str = "deployment.kubernetes.io/revision";
    let stage = Stage::new("rollouts")?;
    let (web, mark) = (objects::deployment(stage.name, "web"), stage.controller.audit_mark()?);
    let app = stage.app(&[&web], json!({}))?;
    let is_counted = |count: &str| Ok(stage.client.live(&web)?["metadata"]["annotations"][COUNT] == count);
    app.sync(json!({}))?;
    until("the rollout is counted", || is_counted("1"))?;
    app.refresh()?;
    assert!(!stage.controller.requests_since(mark)?.iter().any(|request| request.dry_run));

    // It is as in Git without a write of ours, so no field's owner tells of the next count.
    app.push([("web.yaml", merged(web.clone(), json!({"metadata": {"annotations": {COUNT: "1"}}})))])?;
    app.synced()?;
    let counted = json!({"metadata": {"annotations": {COUNT: "2"}}});
    let sets = stage.client.list("apps/v1", "ReplicaSet", stage.name)?;
    sets.iter().try_for_each(|set| stage.client.patch(set, counted.clone()).map(drop))?;
    until("the count moves", || is_counted("2"))?;
    app.until("it is OutOfSync", |app| app["status"]["sync"]["status"] == "OutOfSync").map(drop)
}
