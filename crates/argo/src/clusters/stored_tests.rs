use serde_json::{Value, json};

use super::stored::{FIELDS, Record, records};
use crate::registration::{set, text};
use crate::{IN_CLUSTER_SERVER, SECRET_TYPE};

const EKS: &str = "https://ABC.gr7.eu-west-1.eks.amazonaws.com";

fn cluster(server: &str, fields: Value) -> Result<Record, String> {
    Record::new(server, "argocd")?.edited(&fields, &FIELDS)
}

#[test]
fn the_controllers_own_cluster_is_listed_once_unless_it_is_disabled() {
    let names = |secrets, is_enabled| -> Vec<String> {
        records(secrets, "argocd", is_enabled).iter().map(|record| record.cluster.name.clone()).collect()
    };
    let home = cluster(IN_CLUSTER_SERVER, json!({"name": "home"})).unwrap().secret;
    assert!(home.name().starts_with("cluster-kubernetes.default.svc-"));
    assert_eq!(names(vec![], true), ["in-cluster"]);
    assert_eq!(names(vec![home.clone()], true), ["home"]);
    assert!(names(vec![home], false).is_empty());
}

#[test]
fn a_config_runs_nothing_and_sends_the_controllers_identity_only_to_aws() {
    let aws = json!({"clusterName": "prod"});
    assert!(cluster(EKS, json!({"config": {"awsAuthConfig": aws}})).unwrap().borrows_identity());
    assert!(cluster(IN_CLUSTER_SERVER, json!({})).unwrap().borrows_identity());
    assert!(!cluster(EKS, json!({"config": {"bearerToken": "t"}})).unwrap().borrows_identity());
    for (server, config, fault) in [
        (EKS, json!({"execProviderConfig": {"command": "sh"}}), "would run a program"),
        (IN_CLUSTER_SERVER, json!({"execProviderConfig": {}}), "would run a program"),
        (EKS, json!({"awsAuthConfig": aws, "proxyUrl": "http://p"}), "only for"),
        (EKS, json!({"awsAuthConfig": aws, "tlsClientConfig": {"insecure": true}}), "only for"),
        ("http://a.eks.amazonaws.com", json!({"awsAuthConfig": aws}), "only for"),
        ("https://a.eks.amazonaws.com.example.com", json!({"awsAuthConfig": aws}), "only for"),
        ("https://example.com/a.eks.amazonaws.com", json!({"awsAuthConfig": aws}), "only for"),
        ("https://a.eks.amazonaws.com:x@example.com", json!({}), "no user"),
        ("https://kubernetes.default.svc /", json!({}), "must be a URL"),
        ("shop/https://example.com", json!({}), "must be a URL"),
        (EKS, json!({"bearerToken": "t", "password": "p"}), "remove one"),
    ] {
        let said = cluster(server, json!({"config": config})).err().unwrap_or_default();
        assert!(said.contains(fault), "{server}: {said}");
    }
}

#[test]
fn an_edit_changes_only_its_fields_and_a_config_leaves_no_credential_behind() {
    let mut stored = cluster(EKS, json!({"labels": {"a": "1"}, "namespaces": ["x", "y"], "shard": 0})).unwrap();
    set(&mut stored.secret, "later", "kept");
    set(&mut stored.secret, "config", r#"{"BearerToken": "hunter2", "proxyUrl": "http://a:hunter2@p", "later": 1}"#);
    let renamed = stored.edited(&json!({"name": "prod", "namespaces": [""]}), &["name", "namespaces"]).unwrap();
    let config = json!({"tlsClientConfig": {"insecure": false}, "proxyUrl": "http://p"});
    assert_eq!(
        renamed.shown(),
        json!({"server": EKS, "name": "prod", "config": config, "labels": {"a": "1"}, "shard": 0})
    );
    assert!(text(&renamed.secret, "config").contains("hunter2"));

    let replaced = renamed.edited(&json!({"config": {"proxyUrl": "http://q"}}), &FIELDS).unwrap().secret;
    assert_eq!(text(&replaced, "config"), r#"{"later":1,"proxyUrl":"http://q"}"#);
    assert_eq!((text(&replaced, "later").as_str(), replaced.label(SECRET_TYPE)), ("kept", Some("cluster")));
    assert!(stored.edited(&json!({"labels": {SECRET_TYPE: "repository"}}), &["labels"]).is_err());
    assert!(stored.edited(&json!({}), &["server"]).is_err());
}
