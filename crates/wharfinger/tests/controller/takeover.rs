//! Starting from what Argo CD left, and staying out of its way.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::{App, until};

use crate::stage::{Stage, annotated, condition};

#[test]
fn only_what_argo_cd_applied_is_taken_over_under_each_tracking_method() -> Result<()> {
    for (name, method) in [("by-label", "label"), ("by-annotation", "annotation"), ("by-both", "annotation+label")] {
        let mut stage = Stage::stopped(name, &[])?;
        stage.controller.configure(json!({"application.resourceTrackingMethod": method}))?;
        let marked = |object: &str| {
            let with_id =
                annotated(stage.config_map(object, "1"), "tracking-id", &format!("{name}:/ConfigMap:{name}/{object}"));
            merged(with_id, json!({"metadata": {"labels": {"app.kubernetes.io/instance": name}}}))
        };
        let declared = stage.client.create_as("argocd-controller", &marked("declared"))?;
        let leftover = stage.client.apply_as("argocd-controller", &marked("leftover"))?;
        let spared = [
            stage.client.create_as("operator", &marked("look-alike"))?,
            stage.client.create_as("argocd-controller", &stage.config_map("unmarked", "1"))?,
            stage.client.create_as("argocd-controller", &annotated(marked("hook"), "hook", "PreSync"))?,
        ];
        let unlisted = stage.client.create_as("argocd-controller", &marked("unlisted"))?;
        let listed = |live: &Value| json!({"version": "v1", "kind": "ConfigMap", "namespace": name, "name": live["metadata"]["name"]});
        let resources: Vec<Value> = [&declared, &leftover].into_iter().chain(&spared).map(listed).collect();
        let app = stage.app(
            &[&stage.config_map("declared", "1")],
            merged(App::automated(), json!({"status": {"resources": resources}})),
        )?;
        stage.controller.start()?;
        app.synced()?;
        assert_eq!((stage.client.get(&leftover)?, stage.client.live(&declared)?), (None, declared));
        assert_eq!(stage.entries()?, [format!("{name} declared")]);
        for live in spared.iter().chain([&unlisted]) {
            assert!(stage.client.is_intact(live)?);
        }
    }
    Ok(())
}

#[test]
fn new_objects_get_the_marks_of_the_configured_method() -> Result<()> {
    let mut stage = Stage::stopped("marking", &[])?;
    stage.controller.configure(json!({"application.resourceTrackingMethod": "annotation+label", "application.instanceLabelKey": "example.com/app"}))?;
    stage.controller.start()?;
    let role = objects::object("rbac.authorization.k8s.io/v1", "ClusterRole", "", "marking", json!({}));
    stage.app(&[&role], App::automated())?.synced()?;
    let metadata = &stage.client.live(&role)?["metadata"];
    assert_eq!(metadata["labels"], json!({"example.com/app": "marking"}));
    assert_eq!(
        metadata["annotations"],
        json!({"argocd.argoproj.io/tracking-id": "marking:rbac.authorization.k8s.io/ClusterRole:marking/marking"})
    );
    Ok(())
}

#[test]
fn an_app_that_a_rival_reconciles_is_left_alone_until_that_stops() -> Result<()> {
    let stage = Stage::new("rival")?;
    let settings = stage.config_map("settings", "git");
    let app = stage.app(&[&settings], App::automated())?;
    app.synced()?;
    let mut second = 0;
    until("the rival is noticed", || {
        second += 1;
        let status = json!({"status": {"reconciledAt": jiff::Timestamp::from_second(second)?}});
        let live = stage.client.patch_as("argocd-application-controller", app.address(), status)?;
        Ok(text(&live["status"]["conditions"][0]["type"]) == "RivalControllerError")
    })?;
    condition(&app, "RivalControllerError", &["argocd-application-controller"])?;
    stage.client.patch(&settings, json!({"data": {"key": "theirs"}}))?;
    wharf_testbed::throughout(std::time::Duration::from_secs(1), "it is left alone", || {
        Ok(stage.value_of(&settings)? == "theirs")
    })?;
    until("it is healed once the rival is quiet", || Ok(stage.value_of(&settings)? == "git"))?;
    app.until("the condition goes", |app| app["status"]["conditions"].is_null()).map(drop)
}

#[test]
fn alongside_an_app_of_argo_cds_is_never_written_to_and_keeps_what_it_declares() -> Result<()> {
    let mut stage = Stage::stopped("beside", &["--alongside"])?;
    stage.controller.start()?;
    let moved = stage.config_map("moved", "1");
    stage.repo.commit([
        ("ours/moved.yaml", &moved),
        ("ours/a.yaml", &stage.config_map("a", "1")),
        ("theirs/b.yaml", &stage.config_map("b", "1")),
    ])?;
    let theirs = stage.app_for("theirs", App::automated())?;
    let before = theirs.read()?;
    let ours = stage.app_for(
        "ours",
        merged(App::automated(), json!({"metadata": {"annotations": {"wharfinger.dev/controller": "wharfinger"}}})),
    )?;
    ours.synced()?;
    ours.push([("ours/moved.yaml", wharf_testbed::Content::Removed), ("theirs/moved.yaml", (&moved).into())])?;
    condition(&ours, "DeletionHeldWarning", &["the app theirs declares it"])?;
    assert_eq!((theirs.read()?, stage.client.get(&stage.config_map("b", "1"))?), (before, None));

    let resources =
        json!([{"version": "v1", "kind": "ConfigMap", "namespace": "beside", "name": "moved", "status": "Synced"}]);
    stage.client.patch_as(
        "argocd-application-controller",
        theirs.address(),
        json!({"status": {"resources": resources}}),
    )?;
    ours.synced()?;
    stage.spares(&stage.client.live(&moved)?)
}
