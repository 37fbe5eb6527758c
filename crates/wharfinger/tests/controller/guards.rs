//! Each reason for a prune to wait, and what releases it.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged};
use wharf_testbed::{App, Content, Kubelet, until};

use crate::stage::{Stage, annotated, condition, policy, waiting};

const HELD: &str = "DeletionHeldWarning";

fn owned_by(object: Value, owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference =
        json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true});
    merged(object, json!({"metadata": {"ownerReferences": [reference]}}))
}

#[test]
fn a_config_map_waits_for_its_pods_and_then_goes_with_no_new_sync() -> Result<()> {
    let stage = Stage::new("mounted")?;
    let web = |name: &str| {
        merged(
            objects::deployment("mounted", "web"),
            json!({"spec": {"template": {"spec": {"volumes": [{"name": "v", "configMap": {"name": name}}]}}}}),
        )
    };
    let old = stage.config_map("old", "1");
    let app = stage.app(&[&old, &web("old")], json!({}))?;
    let kubelet = Kubelet::start(stage.client, "mounted");
    app.sync(json!({}))?;
    app.healthy()?;
    drop(kubelet);
    app.push([("old.yaml", &stage.config_map("new", "2")), ("web.yaml", &web("new"))])?;
    app.sync(json!({"prune": true}))?;
    condition(&app, HELD, &["ConfigMap mounted/old", "in use by Pod mounted/web-"])?;
    let _kubelet = Kubelet::start(stage.client, "mounted");
    stage.client.gone(&old)?;
    app.synced().map(drop)
}

#[test]
fn a_confirmation_counts_only_if_it_is_given_after_the_question() -> Result<()> {
    let stage = Stage::new("confirm")?;
    let precious = annotated(stage.config_map("precious", "1"), "sync-options", "Prune=confirm");
    let early = annotated(json!({}), "deletion-approved", "2099-01-01T00:00:00Z");
    let app = stage.app(&[&precious, &stage.config_map("other", "1")], early)?;
    app.sync(json!({}))?;
    app.push([("precious.yaml", Content::Removed)])?;
    let ticket = app.start_sync(json!({"prune": true}))?;
    let live = waiting(&app, "approval to delete ConfigMap confirm/precious")?;
    assert!(
        items(&live["status"]["resources"]).iter().any(|resource| resource["requiresDeletionConfirmation"] == true)
    );
    stage.spares(&stage.client.live(&precious)?)?;
    stage.approve(&app)?;
    assert_eq!(app.finish_sync(&ticket)?["phase"], "Succeeded");
    stage.client.gone(&precious)
}

#[test]
fn an_approval_does_not_cover_a_stranger_that_came_after_the_report() -> Result<()> {
    let stage = Stage::new("latecomer")?;
    let namespace = objects::namespace("latecomer-extra");
    let app = stage.app(&[&namespace, &stage.config_map("other", "1")], json!({}))?;
    app.sync(json!({}))?;
    stage.client.create(&objects::claim("latecomer-extra", "first"))?;
    app.push([("latecomer-extra.yaml", Content::Removed)])?;
    condition(&app, HELD, &["latecomer-extra/first"])?;
    let second = stage.client.create(&objects::claim("latecomer-extra", "second"))?;
    stage.approve(&app)?;
    app.sync(json!({"prune": true}))?;
    condition(&app, HELD, &["latecomer-extra/second", "wharf approve latecomer"])?;
    stage.spares(&second)?;
    stage.approve(&app)?;
    stage.client.gone(&second)
}

#[test]
fn an_object_that_owns_a_definition_waits_for_that_kinds_objects() -> Result<()> {
    let stage = Stage::new("provider")?;
    let role = |name| objects::object("rbac.authorization.k8s.io/v1", "ClusterRole", "", name, json!({}));
    let app = stage.app(&[&role("provider"), &stage.config_map("other", "1")], App::automated())?;
    app.synced()?;
    let provider = stage.client.live(&role("provider"))?;
    let revision = stage.client.create(&owned_by(role("provider-revision"), &provider))?;
    stage.client.define(&[owned_by(objects::definition("provider.example.com", "Bucket"), &revision)])?;
    stage.client.create(&objects::object("provider.example.com/v1", "Bucket", "provider", "photos", json!({})))?;
    app.push([("provider.yaml", Content::Removed)])?;
    condition(&app, HELD, &["ClusterRole provider", "Bucket provider/photos"])?;
    stage.spares(&provider)
}

#[test]
fn one_setting_holds_every_delete_of_data() -> Result<()> {
    let stage = Stage::new("data")?;
    stage.client.create(&objects::config_map(
        stage.controller.namespace(),
        "wharfinger-cm",
        json!({"confirmDataDeletion": "true"}),
    ))?;
    stage.client.define(&[objects::definition("data.example.com", "Database")])?;
    let database = objects::object("data.example.com/v1", "Database", "data", "orders", json!({"spec": {"size": 1}}));
    let (claim, owner, plain) =
        (objects::claim("data", "disk"), stage.config_map("owner", "1"), stage.config_map("plain", "1"));
    let app = stage.app(&[&database, &claim, &owner, &plain, &stage.config_map("other", "1")], App::automated())?;
    app.synced()?;
    stage.client.patch_as(
        "crossplane",
        &database,
        json!({"spec": {"resourceRef": {"kind": "XDatabase", "name": "orders-x"}}}),
    )?;
    stage.client.create(&owned_by(objects::claim("data", "owned"), &stage.client.live(&owner)?))?;
    app.push(["orders", "disk", "owner", "plain"].map(|name| (format!("{name}.yaml"), Content::Removed)))?;
    stage.client.gone(&plain)?;
    for (object, stake) in
        [("Database", "data/orders"), ("PersistentVolumeClaim", "data/disk"), ("ConfigMap data/owner", "data/owned")]
    {
        condition(&app, HELD, &[object, &format!("{stake} would be lost")])?;
    }
    stage.approve(&app)?;
    stage.client.gone(&claim)?;
    stage.client.gone(&owner)
}

#[test]
fn a_sibling_that_cannot_render_holds_the_prune_until_it_can() -> Result<()> {
    let stage = Stage::new("siblings")?;
    let moved = stage.config_map("moved", "1");
    stage.repo.commit([
        ("a/moved.yaml", &moved),
        ("a/a.yaml", &stage.config_map("a", "1")),
        ("b/b.yaml", &stage.config_map("b", "1")),
    ])?;
    let (giver, taker) = (stage.app_for("a", App::automated())?, stage.app_for("b", policy(json!({"automated": {}})))?);
    giver.synced()?;
    taker.synced()?;
    let before = stage.client.live(&moved)?;
    giver.push([("a/moved.yaml", Content::Removed), ("b/moved.yaml", "kind: [".into())])?;
    condition(&giver, HELD, &["ConfigMap siblings/moved", "moved to b, unable to render"])?;
    giver.push([("b/moved.yaml", &stage.config_map("moved", "2"))])?;
    giver.synced()?;
    taker.synced()?;
    assert!(stage.client.is_intact(&before)?);
    assert_eq!(stage.entries()?, ["a a", "b b", "b moved"]);
    Ok(())
}

#[test]
fn what_the_controller_runs_on_is_never_pruned() -> Result<()> {
    let stage = Stage::new("vital")?;
    let settings = objects::config_map(stage.controller.namespace(), "argocd-rbac-cm", json!({}));
    let app = stage.app(&[&settings, &stage.config_map("other", "1")], App::automated())?;
    app.synced()?;
    app.push([("argocd-rbac-cm.yaml", Content::Removed)])?;
    condition(&app, HELD, &["the controller itself runs on it"])?;
    stage.approve(&app)?;
    stage.spares(&stage.client.live(&settings)?)
}

#[test]
fn a_misspelt_protection_protects_and_an_extraneous_object_is_tolerated() -> Result<()> {
    let stage = Stage::new("spelling")?;
    let misspelt = annotated(stage.config_map("misspelt", "1"), "sync-options", "Prunne=false");
    let generated = annotated(stage.config_map("generated", "1"), "compare-options", "IgnoreExtraneous");
    let app = stage.app(&[&misspelt, &generated, &stage.config_map("other", "1")], App::automated())?;
    app.synced()?;
    condition(&app, "SyncOptionWarning", &["misspelt.yaml", "looks like Prune=false"])?;
    app.push([("generated.yaml", Content::Removed)])?;
    app.synced()?;
    app.sync(json!({"prune": true}))?;
    stage.spares(&stage.client.live(&generated)?)?;
    app.push([("misspelt.yaml", Content::Removed)])?;
    stage.client.gone(&generated)?;
    condition(&app, HELD, &["spelling/misspelt", "Prune=false"])?;
    stage.client.patch(&misspelt, json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": null}}}))?;
    stage.client.gone(&misspelt)
}

#[test]
fn a_kind_that_becomes_excluded_is_neither_applied_nor_pruned() -> Result<()> {
    let stage = Stage::new("excluded")?;
    let account = objects::object("v1", "ServiceAccount", "excluded", "robot", json!({}));
    let app = stage.app(&[&account, &stage.config_map("other", "1")], App::automated())?;
    app.synced()?;
    stage.controller.configure(json!({"resource.exclusions": "- kinds: [ServiceAccount]"}))?;
    condition(&app, "ExcludedResourceWarning", &["ServiceAccount excluded/robot"])?;
    app.push([("robot.yaml", Content::Removed)])?;
    app.synced()?;
    stage.spares(&stage.client.live(&account)?)
}

#[test]
fn a_refused_delete_is_tried_again() -> Result<()> {
    let stage = Stage::new("refused")?;
    let (group, locked) = ("admissionregistration.k8s.io/v1", stage.config_map("locked", "1"));
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["configmaps"], "resourceNames": ["locked"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "message": "not today"}]});
    stage.client.create(&objects::object(group, "ValidatingAdmissionPolicy", "", "refused", json!({"spec": spec})))?;
    let spec = json!({"policyName": "refused", "validationActions": ["Deny"]});
    let binding = stage.client.create(&objects::object(
        group,
        "ValidatingAdmissionPolicyBinding",
        "",
        "refused",
        json!({"spec": spec}),
    ))?;
    let app = stage.app(&[&locked, &stage.config_map("other", "1")], json!({}))?;
    app.sync(json!({}))?;
    until("the policy is in force", || {
        Ok(stage.client.kubectl(&["delete", "-n", "refused", "cm/locked", "--dry-run=server"]).is_err())
    })?;
    app.push([("locked.yaml", Content::Removed)])?;
    app.start_sync(json!({"prune": true}))?;
    app.until("the refusal shows", |app| {
        app["status"]["operationState"]["phase"] == "Failed" && app["status"]["sync"]["status"] == "OutOfSync"
    })?;
    stage.client.delete(&binding)?;
    stage.client.gone(&locked)
}

#[test]
fn an_object_that_moves_to_an_app_that_its_parent_has_yet_to_create_waits_for_it() -> Result<()> {
    let stage = Stage::new("splitting")?;
    let data = objects::claim("splitting", "data");
    let files = [
        ("old/data.yaml", &data),
        ("old/a.yaml", &stage.config_map("a", "1")),
        ("root/b.yaml", &stage.config_map("b", "1")),
    ];
    stage.repo.commit(files)?;
    let (old, root) = (stage.app_for("old", App::automated())?, stage.app_for("root", json!({}))?);
    let mut new = merged(json!({"spec": old.synced()?["spec"]}), json!({"spec": {"source": {"path": "new"}}}));
    new = objects::object("argoproj.io/v1alpha1", "Application", stage.controller.namespace(), "new", new);
    let before = stage.client.live(&data)?;
    old.push([("old/data.yaml", Content::Removed), ("new/data.yaml", data.into()), ("root/new.yaml", new.into())])?;
    condition(&old, HELD, &["splitting/data", "moved to new"])?;
    root.sync(json!({}))?;
    old.synced()?;
    assert!(stage.client.is_intact(&before)? && stage.entries()?.contains(&"new data".to_owned()));
    Ok(())
}
