//! What Git drops leaves the cluster, whoever deployed it first.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, config_map, items, merged};

use crate::support::{Case, LAST_APPLIED, containers, service, web};

/// Adopts what `deployer` made with no write, and then drops a key of it.
fn adopt_and_drop(name: &str, deployer: impl Fn(&Case, &Value) -> Result<()>) -> Result<()> {
    let case = Case::new(name, json!({}))?;
    let both = config_map(name, "settings", json!({"stays": "1", "goes": "2"}));
    deployer(&case, &both)?;
    case.client.patch_as("operator", &both, json!({"data": {"theirs": "3"}}))?;
    assert_eq!(case.deploy(&[&both])?, [""; 0]);

    case.deploy(&[&config_map(name, "settings", json!({"stays": "1"}))])?;
    let live = case.live(&both)?;
    assert_eq!(live["data"], json!({"stays": "1", "theirs": "3"}));
    let ours = items(&live["metadata"]["managedFields"]).iter().filter(|entry| entry["manager"] == "argocd-controller");
    assert_eq!(ours.map(|entry| &entry["operation"]).collect::<Vec<_>>(), ["Apply"]);
    Ok(())
}

#[test]
fn a_field_that_helm_wrote_goes() -> Result<()> {
    adopt_and_drop("after-helm", |case, object| case.client.create_as("helm", object).map(drop))
}

#[test]
fn a_field_that_argo_cd_wrote_by_update_goes() -> Result<()> {
    adopt_and_drop("after-argo", |case, object| case.client.create_as("argocd-controller", object).map(drop))
}

#[test]
fn a_field_that_kubectl_applied_goes() -> Result<()> {
    adopt_and_drop("after-kubectl", |case, object| case.kubectl_apply(object))
}

#[test]
fn a_field_of_an_object_with_no_owners_goes() -> Result<()> {
    adopt_and_drop("after-restore", |case, object| {
        case.client.create(object)?;
        let bare = case.client.patch(object, json!({"metadata": {"managedFields": [{}]}}))?;
        assert_eq!(bare["metadata"]["managedFields"], Value::Null);
        Ok(())
    })
}

#[test]
fn a_list_item_of_an_object_with_no_owners_goes() -> Result<()> {
    let case = Case::new("restored-list", json!({}))?;
    let with = |names: &[&str]| {
        web(case.ns(), json!({"env": names.iter().map(|name| json!({"name": name, "value": "1"})).collect::<Value>()}))
    };
    case.client.create(&with(&["A", "B", "THEIRS"]))?;
    case.client.patch(&with(&[]), json!({"metadata": {"managedFields": [{}]}}))?;
    assert_eq!(case.deploy(&[&with(&["A", "B"])])?, [""; 0]);
    case.deploy(&[&with(&["A"])])?;
    assert_eq!(containers(&case.live(&with(&[]))?)[0]["env"], containers(&with(&["A", "THEIRS"]))[0]["env"]);
    Ok(())
}

#[test]
fn a_field_goes_though_a_deployer_has_since_overwritten_it() -> Result<()> {
    let case = Case::new("overwritten", json!({}))?;
    let both = config_map(case.ns(), "settings", json!({"stays": "1", "goes": "2"}));
    case.deploy(&[&both])?;
    case.kubectl_apply(&merged(both.clone(), json!({"data": {"goes": "3"}})))?;
    case.deploy(&[&config_map(case.ns(), "settings", json!({"stays": "1"}))])?;
    assert_eq!(case.live(&both)?["data"], json!({"stays": "1"}));
    Ok(())
}

#[test]
fn last_applied_is_rewritten_in_kubectls_bytes_and_only_with_a_change() -> Result<()> {
    let case = Case::new("last-applied", json!({}))?;
    let page = |text: &str| config_map(case.ns(), "page", json!({"z": text, "a": "é\u{2028}\t"}));
    let annotation = || anyhow::Ok(case.live(&page(""))?["metadata"]["annotations"][LAST_APPLIED].take());
    case.kubectl_apply(&page("<b>&</b>"))?;
    let kubectls = annotation()?;
    case.kubectl_apply(&page("old"))?;
    let stale = annotation()?;

    case.client.patch(&page(""), json!({"data": {"z": "edited"}}))?;
    assert_eq!(case.deploy(&[&page("edited")])?, [""; 0]);
    assert_eq!(annotation()?, stale);
    case.deploy(&[&page("<b>&</b>")])?;
    assert_eq!(annotation()?, kubectls);

    let large = "x".repeat(300_000);
    case.deploy(&[&page(&large)])?;
    assert_eq!(annotation()?, Value::Null);
    assert!(case.live(&page(""))?["data"]["z"] == large.as_str());
    Ok(())
}

#[test]
fn replicas_stay_under_an_autoscaler_that_is_only_in_the_cluster() -> Result<()> {
    let case = Case::new("autoscaled", json!({}))?;
    let [scaled, plain] = ["scaled", "plain"].map(|name| objects::deployment(case.ns(), name));
    let four = |it: &Value| merged(it.clone(), json!({"spec": {"replicas": 4}}));
    case.deploy(&[&four(&scaled), &four(&plain)])?;
    let spec =
        json!({"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "scaled"}});
    let scaler = objects::object("autoscaling/v2", "HorizontalPodAutoscaler", case.ns(), "it", json!({"spec": spec}));
    case.client.create(&scaler)?;

    let changed = merged(scaled.clone(), json!({"spec": {"minReadySeconds": 3}}));
    case.deploy(&[&changed, &plain])?;
    let spec = case.live(&scaled)?["spec"].take();
    assert_eq!([&spec["replicas"], &spec["minReadySeconds"], &case.live(&plain)?["spec"]["replicas"]], [4, 3, 1]);
    assert!(case.conditions("FieldsKeptInfo")?.contains("spec.replicas is kept: an autoscaler"));
    Ok(())
}

#[test]
fn a_removal_by_update_sends_no_port_that_a_dry_run_made_up() -> Result<()> {
    let case = Case::new("made-up-port", json!({}))?;
    let old = service(case.ns(), "front", json!({"ports": [{"port": 80}], "sessionAffinity": "ClientIP"}));
    case.kubectl_apply(&old)?;
    case.deploy(&[&service(case.ns(), "front", json!({"ports": [{"port": 80}], "type": "NodePort"}))])?;
    let spec = case.live(&old)?["spec"].take();
    assert_eq!([&spec["type"], &spec["sessionAffinity"]], ["NodePort", "None"]);
    Ok(())
}

#[test]
fn a_kept_field_that_only_the_ledger_knows_stays_reported() -> Result<()> {
    let case = Case::new("kept-adopted", json!({}))?;
    let plain = objects::claim(case.ns(), "data");
    let classed = merged(plain.clone(), json!({"spec": {"storageClassName": "slow"}}));
    case.client.create_as("helm", &classed)?;
    case.deploy(&[&classed])?;
    assert_eq!(case.deploy(&[&plain])?, [""; 0]);
    assert!(case.conditions("FieldsKeptInfo")?.contains("spec.storageClassName is kept"));
    Ok(())
}
