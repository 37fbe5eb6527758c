use serde_json::{Value, json};
use wharf_engine::login::Proof;

use super::*;

const PROD: &str = "https://prod.example.com";

fn secret(name: &str, data: &[(&str, &str)]) -> Object {
    let data: Value = data.iter().map(|(key, value)| (*key, STANDARD.encode(value))).collect();
    let annotations = json!({LAST_APPLIED: "llama", "team": "a"});
    let metadata = json!({"name": name, "labels": {SECRET_TYPE: "cluster", "env": "prod"}, "annotations": annotations});
    json!({"metadata": metadata, "data": data}).into()
}

fn resolve(clusters: &Clusters, server: &str, name: &str) -> Result<Arc<Cluster>, String> {
    clusters.resolve(&Destination { server: server.into(), name: name.into(), ..Destination::default() })
}

fn with_config(server: &str, config: &str) -> Clusters {
    Clusters::read(&[&secret("one", &[("server", server), ("config", config)])], true)
}

fn login(server: &str, config: Value) -> Option<Login> {
    resolve(&with_config(server, &config.to_string()), server, "").unwrap().login.clone()
}

#[test]
fn a_destination_is_found_by_server_or_by_a_unique_name() {
    let prod = secret("a", &[("name", "prod"), ("server", "https://prod.example.com/\n"), ("namespaces", "a, b,")]);
    let clusters = Clusters::read(&[&prod], true);
    let found = resolve(&clusters, "", "prod").unwrap();
    assert_eq!(resolve(&clusters, &format!("{PROD}/"), "").unwrap(), found);
    assert_eq!(found.namespaces, ["a", "b"]);
    assert_eq!((json!(found.labels), json!(found.annotations)), (json!({"env": "prod"}), json!({"team": "a"})));
    assert_eq!(*resolve(&clusters, "", "in-cluster").unwrap(), Cluster::own());
    assert!(resolve(&clusters, "", "dev").is_err() && resolve(&clusters, PROD, "prod").is_err());

    let clusters = Clusters::read(&[&secret("b", &[("name", "prod"), ("server", PROD)]), &prod], true);
    assert!(resolve(&clusters, "", "prod").unwrap_err().starts_with("two clusters"));
    assert_eq!(resolve(&clusters, PROD, "").unwrap(), found);
    assert!(clusters.warnings["b"][0].contains("same server"));
}

#[test]
fn a_secret_can_rename_limit_or_break_our_own_cluster() {
    let own = secret("own", &[("name", "hub"), ("server", IN_CLUSTER_SERVER), ("namespaces", "shop")]);
    for (server, name) in [(IN_CLUSTER_SERVER, ""), ("", "hub"), ("", "in-cluster")] {
        let found = resolve(&Clusters::read(&[&own], true), server, name).unwrap();
        assert!(found.login.is_none() && !found.serves_namespace("other"));
        assert!(resolve(&Clusters::read(&[&own], false), server, name).unwrap_err().contains("inClusterEnabled"));
    }
    assert!(resolve(&with_config(IN_CLUSTER_SERVER, "{"), "", "in-cluster").unwrap_err().contains("Secret one"));
    assert!(login(IN_CLUSTER_SERVER, json!({"tlsClientConfig": {"insecure": false}})).is_none());
    assert!(login(IN_CLUSTER_SERVER, json!({"bearerToken": "t"})).unwrap().is_own_server);
}

#[test]
fn keys_are_read_in_any_case_and_the_aws_helper_is_built_in() {
    let aws =
        login(PROD, json!({"bearerToken": "t", "awsAuthConfig": {"clusterName": "prod", "roleArn": "r"}})).unwrap();
    assert!(matches!(&aws.proof, Proof::Aws(aws) if aws.role_arn == "r"));
    let helper =
        |args| login(PROD, json!({"execProviderConfig": {"command": "argocd-k8s-auth", "args": args}})).unwrap();
    assert_eq!(helper(json!(["aws", "--cluster-name", "prod", "--role-arn=r"])), aws);
    assert!(matches!(helper(json!(["gcp"])).proof, Proof::Exec(_)));
}

#[test]
fn faults_name_the_key_and_never_the_value() {
    for (server, config, cause) in [
        (PROD, r#"{"bearerToken": llama}"#, "line 1, column 17"),
        (PROD, r#""llama""#, "not a JSON object"),
        (PROD, r#"{"tlsClientConfig": {"insecure": "llama"}}"#, "config.tlsClientConfig.insecure"),
        (PROD, r#"{"tlsClientConfig": {"keyData": "llama!"}}"#, "keyData"),
        (PROD, r#"{"bearerToken": "llama", "password": "llama"}"#, "remove one"),
        (PROD, r#"{"execProviderConfig": {"env": {"A": "llama"}}}"#, "command must be set"),
        (PROD, r#"{"token": "llama", "password": "llama", "proxyUrl": "http://a:llama@b"}"#, "config.token"),
        ("https://me:llama@prod.example.com", "", "no user"),
    ] {
        let clusters = with_config(server, config);
        assert!(clusters.warnings["one"][0].contains(cause), "{:?}", clusters.warnings);
        assert!(!format!("{clusters:?}").contains("llama"), "{cause}");
    }
}
