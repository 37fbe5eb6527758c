//! Syncs: on request, automated, in waves, retried, stopped and resumed.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Content, Kubelet, until};

use crate::stage::{Stage, annotated, condition, policy, waiting};

fn results(state: &Value) -> Vec<String> {
    let row =
        |result: &Value| format!("{} {} {}", text(&result["name"]), text(&result["status"]), text(&result["message"]));
    let mut rows: Vec<String> = items(&state["syncResult"]["resources"]).iter().map(row).collect();
    rows.sort();
    rows
}

#[test]
fn a_dry_run_and_a_partial_sync_do_only_what_they_say() -> Result<()> {
    let stage = Stage::new("partial")?;
    let (one, two) = (stage.config_map("one", "1"), stage.config_map("two", "2"));
    let app = stage.app(&[&one, &two], json!({}))?;
    assert_eq!(
        results(&app.sync(json!({"dryRun": true}))?),
        ["one Synced created (dry run)", "two Synced created (dry run)"]
    );
    assert_eq!(
        results(&app.sync(json!({"resources": [{"kind": "ConfigMap", "name": "two"}]}))?),
        ["two Synced created"]
    );
    assert_eq!((stage.client.get(&one)?, &app.read()?["status"]["history"]), (None, &Value::Null));
    app.push([("two.yaml", Content::Removed)])?;
    assert_eq!(results(&app.sync(json!({}))?), ["one Synced created", "two PruneSkipped ignored (requires pruning)"]);
    assert_eq!(results(&app.sync(json!({"prune": true}))?), ["one Synced unchanged", "two Pruned pruned"]);
    Ok(())
}

#[test]
fn a_sync_to_an_older_commit_leaves_the_app_out_of_sync() -> Result<()> {
    let stage = Stage::new("rollback")?;
    let app = stage.app(&[&stage.config_map("settings", "old")], json!({}))?;
    let old = stage.repo.head()?;
    let new = app.push([("settings.yaml", &stage.config_map("settings", "new"))])?;
    app.sync(json!({}))?;
    app.sync(json!({"revision": old}))?;
    let status = &app.read()?["status"];
    assert_eq!(stage.value_of(&stage.config_map("settings", ""))?, "old");
    assert_eq!((&status["sync"]["status"], text(&status["sync"]["revision"])), (&json!("OutOfSync"), new.as_str()));
    assert_eq!(
        items(&status["history"]).iter().map(|entry| text(&entry["revision"])).collect::<Vec<_>>(),
        [&new, &old]
    );
    Ok(())
}

#[test]
fn a_wave_waits_for_health_through_a_crash() -> Result<()> {
    let mut stage = Stage::new("waves")?;
    let later = annotated(stage.config_map("later", "1"), "sync-wave", "1");
    let app = stage.app(&[&objects::deployment("waves", "web"), &later], json!({}))?;
    let ticket = app.start_sync(json!({}))?;
    waiting(&app, "healthy state of Deployment waves/web")?;
    stage.controller.crash();
    stage.controller.start()?;
    app.refresh()?;
    assert_eq!(stage.client.get(&later)?, None);
    let _kubelet = Kubelet::start(stage.client, "waves");
    assert_eq!(app.finish_sync(&ticket)?["phase"], "Succeeded");
    app.synced().map(drop)
}

#[test]
fn a_waiting_sync_can_be_terminated_or_overtaken() -> Result<()> {
    let stage = Stage::new("stuck")?;
    let later = annotated(stage.config_map("later", "1"), "sync-wave", "1");
    let app = stage.app(&[&objects::deployment("stuck", "web"), &later], App::automated())?;
    waiting(&app, "healthy state")?;
    stage.client.patch(app.address(), json!({"status": {"operationState": {"phase": "Terminating"}}}))?;
    condition(&app, "SyncError", &["Operation terminated"])?;
    app.push([("notes.md", "Another commit")])?;
    waiting(&app, "healthy state")?;
    app.push([("web.yaml", Content::Removed)])?;
    app.synced().map(drop)
}

#[test]
fn a_failed_automated_sync_is_retried_and_then_waits_for_a_commit() -> Result<()> {
    let stage = Stage::new("retries")?;
    let homeless = objects::config_map("retries-absent", "homeless", json!({}));
    let app = stage.app(
        &[&homeless],
        policy(json!({"automated": {"selfHeal": true}, "retry": {"limit": 1, "backoff": {"duration": "1s"}}})),
    )?;
    condition(&app, "SyncError", &["homeless.yaml", "retries-absent", "retried 1 times"])?;
    stage.client.ensure_namespace("retries-absent")?;
    app.refresh()?;
    assert_eq!(stage.client.get(&homeless)?, None);
    app.push([("notes.md", "Another commit")])?;
    app.synced().map(drop)
}

#[test]
fn automation_does_only_what_its_policy_allows() -> Result<()> {
    let stage = Stage::new("policy")?;
    let (kept, dropped) = (stage.config_map("kept", "git"), stage.config_map("dropped", "1"));
    let app = stage.app(&[&kept, &dropped], policy(json!({"automated": {}})))?;
    app.synced()?;
    let is_out_of_sync = |app: &Value| app["status"]["sync"]["status"] == "OutOfSync";
    stage.client.patch(&kept, json!({"data": {"key": "drift"}}))?;
    app.until("drift shows", is_out_of_sync)?;
    app.refresh()?;
    assert_eq!(stage.value_of(&kept)?, "drift");

    app.push([("dropped.yaml", Content::Removed)])?;
    until("the new commit is synced", || Ok(stage.value_of(&kept)? == "git"))?;
    stage.spares(&stage.client.live(&dropped)?)?;
    stage.client.patch(app.address(), policy(json!({"automated": {"prune": true}})))?;
    stage.client.gone(&dropped)?;

    app.push([("kept.yaml", Content::Removed)])?;
    condition(&app, "SyncError", &["allowEmpty"])?;
    stage.spares(&stage.client.live(&kept)?)?;
    stage.client.patch(app.address(), policy(json!({"automated": {"allowEmpty": true}})))?;
    stage.client.gone(&kept)
}

#[test]
fn the_destination_namespace_is_made_and_labelled_but_never_owned() -> Result<()> {
    let stage = Stage::new("landing")?;
    let settings = objects::config_map("", "settings", json!({}));
    let sync_policy =
        json!({"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": {"labels": {"team": "a"}}});
    let place = json!({"spec": {"destination": {"namespace": "landing-new"}}});
    let app = stage.app(&[&settings], merged(merged(crate::stage::cascading(), policy(sync_policy)), place))?;
    assert_eq!(items(&app.synced()?["status"]["resources"]).len(), 1);
    let namespace = stage.client.live(&objects::namespace("landing-new"))?;
    assert_eq!(
        (&namespace["metadata"]["labels"]["team"], &namespace["metadata"]["annotations"]),
        (&json!("a"), &Value::Null)
    );
    stage.client.delete(app.address())?;
    stage.client.gone(app.address())?;
    stage.spares(&namespace)
}

#[test]
fn a_parent_makes_a_child_app_and_dropping_it_cascades() -> Result<()> {
    let stage = Stage::new("family")?;
    let leaf = stage.config_map("leaf", "1");
    let child = merged(
        objects::object(
            "argoproj.io/v1alpha1",
            "Application",
            stage.controller.namespace(),
            "child",
            crate::stage::cascading(),
        ),
        json!({"spec": {
            "project": "default", "source": {"repoURL": stage.repo.url(), "path": "child", "targetRevision": "main"},
            "destination": {"name": "in-cluster", "namespace": "family"},
        }}),
    );
    stage.repo.commit([
        ("parent/child.yaml", &child),
        ("parent/own.yaml", &stage.config_map("own", "1")),
        ("child/leaf.yaml", &leaf),
    ])?;
    let parent = stage.app_for("parent", App::automated())?;
    stage.client.live(&leaf)?;
    parent.refresh()?;
    parent.synced()?;
    parent.push([("parent/child.yaml", Content::Removed)])?;
    stage.client.gone(&leaf)?;
    parent.synced().map(drop)
}

#[test]
fn a_new_destination_is_synced_whole_even_without_self_heal() -> Result<()> {
    let stage = Stage::new("moving")?;
    let settings = |namespace| objects::config_map(namespace, "settings", json!({}));
    let app = stage.app(&[&settings("")], policy(json!({"automated": {"prune": true}})))?;
    app.synced()?;
    stage.client.ensure_namespace("moving-on")?;
    stage.client.patch(app.address(), json!({"spec": {"destination": {"namespace": "moving-on"}}}))?;
    stage.client.gone(&settings("moving"))?;
    assert!(stage.client.get(&settings("moving-on"))?.is_some());
    Ok(())
}

#[test]
fn going_back_after_a_sync_that_failed_halfway_is_a_sync() -> Result<()> {
    let stage = Stage::new("reverting")?;
    let settings = stage.config_map("settings", "good");
    let app = stage.app(&[&settings], policy(json!({"automated": {}, "retry": {"limit": 0}})))?;
    app.synced()?;
    let good = stage.repo.head()?;
    let doomed = annotated(objects::config_map("reverting-absent", "doomed", json!({})), "sync-wave", "1");
    app.push([("settings.yaml", &stage.config_map("settings", "bad")), ("doomed.yaml", &doomed)])?;
    condition(&app, "SyncError", &["doomed"])?;
    assert_eq!(stage.value_of(&settings)?, "bad");
    stage.client.patch(app.address(), json!({"spec": {"source": {"targetRevision": good}}}))?;
    until("the good commit is back", || Ok(stage.value_of(&settings)? == "good"))
}

#[test]
fn a_dry_run_of_another_branch_makes_nothing_ours() -> Result<()> {
    let stage = Stage::new("peeking")?;
    let app = stage.app(&[&stage.config_map("own", "1")], App::automated())?;
    app.synced()?;
    let theirs = stage.client.create(&stage.config_map("theirs", "1"))?;
    stage.repo.git(&["checkout", "-q", "-b", "proposal"])?;
    stage.repo.commit([("theirs.yaml", &stage.config_map("theirs", "1"))])?;
    app.sync(json!({"dryRun": true, "revision": "proposal"}))?;
    app.refresh()?;
    assert_eq!(stage.entries()?, ["peeking own"]);
    stage.spares(&theirs)
}
