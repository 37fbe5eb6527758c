//! What is read from the objects themselves.

use serde_json::Value;

use super::*;

fn has_data(version: &str, kind: &str, spec: Value) -> bool {
    holds_data(&json!({"apiVersion": version, "kind": kind, "spec": spec}).into())
}

#[test]
fn kinds_that_hold_data_are_known_by_group_too() {
    assert!(
        has_data("v1", "PersistentVolumeClaim", json!({})) && has_data("postgresql.cnpg.io/v1", "Cluster", json!({}))
    );
    assert!(!has_data("example.com/v1", "Cluster", json!({})) && !has_data("v1", "ConfigMap", json!({})));
}

#[test]
fn a_stateful_set_holds_data_if_it_takes_its_claims_along() {
    let with = |policy| has_data("apps/v1", "StatefulSet", json!({"persistentVolumeClaimRetentionPolicy": policy}));
    assert!(with(json!({"whenDeleted": "Delete"})));
    assert!(!with(json!({"whenDeleted": "Retain", "whenScaled": "Delete"})) && !with(Value::Null));
}

#[test]
fn a_cloud_resource_holds_data_unless_a_delete_leaves_it_behind() {
    let with = |spec| has_data("example.com/v1", "Bucket", spec);
    assert!(with(json!({"forProvider": {}})) && with(json!({"resourceRef": {}})) && with(json!({"crossplane": {}})));
    assert!(with(json!({"forProvider": {}, "managementPolicies": ["Observe", "Delete"]})));
    assert!(!with(json!({"forProvider": {}, "managementPolicies": ["Observe"]})));
    assert!(!with(json!({"forProvider": {}, "deletionPolicy": "Orphan"})));
}

#[test]
fn a_secret_holds_data_if_somebody_else_filled_it() {
    let with = |manager: &str, fields: Value| {
        let metadata = json!({"managedFields": [{"manager": manager, "operation": "Apply", "fieldsV1": fields}]});
        let data = json!({"a": "eA==", "b": "eA=="});
        holds_data(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}).into())
    };
    let both = json!({"f:data": {"f:a": {}}, "f:stringData": {"f:b": {}}});
    assert!(!with("argocd-controller", both.clone()) && with("operator", both));
    assert!(with("argocd-controller", json!({"f:data": {"f:a": {}}})));
    // Git declared `data: {}`, for an operator to fill.
    assert!(with("argocd-controller", json!({"f:data": {}})));
    assert!(with("argocd-controller", json!({})));
}

#[test]
fn only_an_owner_that_controls_is_a_controller() {
    let owner = |name, controller| json!({"apiVersion": "v1", "kind": "X", "name": name, "uid": name, "controller": controller});
    let controller = |owners| {
        let facts = Facts::of(&json!({"metadata": {"ownerReferences": owners}}).into(), Disposal::default());
        facts.controller.map(|stake| stake.uid)
    };
    assert_eq!(controller(json!([owner("a", false), owner("b", true)])), Some("b".into()));
    assert_eq!(controller(json!([owner("a", false)])), None);
}

/// Whether the Pod uses the ConfigMap `x`, and the Secret `x`.
fn used(spec: Value, phase: &str) -> [bool; 2] {
    let pod = json!({"metadata": {"namespace": "shop"}, "spec": spec, "status": {"phase": phase}}).into();
    ["ConfigMap", "Secret"].map(|kind| used_by(&pod).contains(&ObjectKey::new("", kind, "shop", "x")))
}

#[test]
fn every_way_to_refer_to_a_config_map_or_secret_is_a_use() {
    let (config, secret, x) = ([true, false], [false, true], json!({"name": "x"}));
    for (spec, expected) in [
        (json!({"volumes": [{"configMap": x}]}), config),
        (json!({"volumes": [{"projected": {"sources": [{"configMap": x}, {"secret": x}]}}]}), [true; 2]),
        (json!({"initContainers": [{"envFrom": [{"configMapRef": x}]}]}), config),
        (json!({"containers": [{"env": [{"valueFrom": {"configMapKeyRef": x}}]}]}), config),
        (json!({"volumes": [{"secret": {"secretName": "x"}}]}), secret),
        (json!({"volumes": [{"csi": {"nodePublishSecretRef": x}}]}), secret),
        (json!({"ephemeralContainers": [{"envFrom": [{"secretRef": x}]}]}), secret),
        (json!({"containers": [{"env": [{"valueFrom": {"secretKeyRef": x}}]}]}), secret),
        (json!({"imagePullSecrets": [x]}), secret),
        (json!({"containers": [x], "volumes": [{"name": "x", "configMap": {"name": "y"}}]}), [false; 2]),
    ] {
        assert_eq!(used(spec.clone(), "Pending"), expected, "{spec}");
    }
}

#[test]
fn a_pod_that_has_ended_uses_nothing() {
    let spec = json!({"volumes": [{"configMap": {"name": "x"}}]});
    assert_eq!(["Running", "Succeeded", "Failed"].map(|phase| used(spec.clone(), phase)[0]), [true, false, false]);
}
