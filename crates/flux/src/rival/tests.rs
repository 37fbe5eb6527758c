use serde_json::{Value, json};

use super::*;

pub fn workload(program: &str, replicas: u8, args: &[&str]) -> Object {
    let container = json!({"image": format!("example.com:5000/fluxcd/{program}:v1@sha256:0"), "args": args});
    let spec = json!({"replicas": replicas, "template": {"spec": {"containers": [{"name": "proxy"}, container]}}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "ops", "name": program}, "spec": spec})
        .into()
}

fn object(kind: Kind, namespace: &str, labels: Value) -> Object {
    let api_version = format!("{}/{}", kind.group(), kind.version());
    json!({"apiVersion": api_version, "kind": kind.name(), "metadata": {"namespace": namespace, "labels": labels}})
        .into()
}

fn why(workloads: &[Object], settings: &Settings, object: &Object) -> Option<String> {
    why_left_alone(&workloads.iter().filter_map(Controller::of).collect::<Vec<_>>(), settings, object)
}

#[test]
fn a_controller_is_known_in_any_distribution_and_its_namesakes_are_not() {
    let program = |metadata: Value, container: Value| {
        let spec = json!({"template": {"spec": {"containers": [container]}}});
        let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec});
        Controller::of(&workload.into()).map(|it| it.program)
    };
    let labels = json!({"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/component": "helm-controller"});
    for (metadata, container) in [
        (json!({"name": "cd"}), json!({"image": "vendor/fluxcd-helm-controller:1"})),
        (json!({}), json!({"image": "mirror/helm-controller", "env": [{"name": "RUNTIME_NAMESPACE"}]})),
        (json!({"labels": labels}), json!({"image": "mirror/17"})),
        (json!({"name": "helm-controller", "namespace": "flux-system"}), json!({})),
    ] {
        assert_eq!(program(metadata, container), Some(Program::Helm));
    }
    assert_eq!(program(json!({"name": "helm-controller"}), json!({"image": "rancher/helm-controller:1"})), None);
    assert_eq!(program(json!({"namespace": "flux-system"}), json!({"image": "fluxcd/notification-controller"})), None);
}

#[test]
fn one_that_is_unsharded_keeps_everything_until_its_last_pod_has_gone() {
    let (settings, release) = (Settings::default(), object(Kind::HelmRelease, "shop", json!({})));
    let mut stopped = workload("source-controller", 0, &[]);
    assert_eq!(why(&[stopped.clone()], &settings, &release), None);
    stopped.set(&["status", "replicas"], 1);
    let unreadable = workload("source-controller", 1, &["--watch-label-selector=$(SHARD)"]);
    for running in [stopped, unreadable, workload("kustomize-controller", 1, &["--watch-label-selector="])] {
        assert!(why(&[running], &settings, &release).unwrap().contains("Scale it to 0"));
    }
}

#[test]
fn a_shard_keeps_only_what_it_selects() {
    let shard = [workload("source-controller", 1, &["--watch-label-selector", "shard in (a, b)"])];
    let is_kept = |kind, labels| why(&shard, &Settings::default(), &object(kind, "shop", labels)).is_some();
    assert!(is_kept(Kind::HelmChart, json!({"shard": "b"})));
    assert!(!is_kept(Kind::HelmChart, json!({})) && !is_kept(Kind::HelmRelease, json!({"shard": "b"})));
}

#[test]
fn no_limit_on_tenants_is_lost() {
    let flags = ["--no-cross-namespace-refs", "--default-service-account", "tenant", "--no-remote-bases=false"];
    let (stopped, app) = ([workload("helm-controller", 0, &flags)], object(Kind::Kustomization, "shop", json!({})));
    let reason = why(&stopped, &Settings::default(), &app).unwrap();
    assert!(reason.contains(r#"flux.noCrossNamespaceRefs: "true", flux.defaultServiceAccount: "tenant" into"#));
    let mut settings = Settings { no_cross_namespace_refs: true, ..Settings::default() };
    assert!(!why(&stopped, &settings, &app).unwrap().contains("noCross"));
    settings.default_service_account = "other".to_owned();
    assert_eq!(why(&stopped, &settings, &app), None);
    assert_eq!(why(&[workload("source-controller", 0, &flags)], &Settings::default(), &app), None);
}

#[test]
fn a_flux_for_one_namespace_is_not_widened_to_all() {
    let narrow = |replicas| workload("kustomize-controller", replicas, &["--watch-all-namespaces=false"]);
    let ask =
        |all: &[Object], namespace| why(all, &Settings::default(), &object(Kind::Kustomization, namespace, json!({})));
    assert!(ask(&[narrow(1)], "ops").is_some() && ask(&[narrow(0)], "ops").is_none());
    assert!(ask(&[narrow(0)], "shop").unwrap().contains("never ran"));
    assert_eq!(ask(&[narrow(1), workload("kustomize-controller", 0, &[])], "shop"), None);
}

#[test]
fn what_would_start_a_fight() {
    let sharded = |selector: &str| workload("helm-controller", 1, &[&format!("--watch-label-selector={selector}")]);
    let instance = |annotations| {
        let metadata = json!({"annotations": annotations});
        Object::new(json!({"apiVersion": "fluxcd.controlplane.io/v1", "kind": "FluxInstance", "metadata": metadata}))
    };
    for rival in [workload("helm-controller", 1, &[]), sharded("!shard"), instance(json!({}))] {
        assert!(would_fight(&rival) && (is_instance(&rival.key()) || may_be_one(&rival.key(), &rival)));
    }
    let disabled = instance(json!({"fluxcd.controlplane.io/reconcile": "disabled"}));
    assert!(![workload("helm-controller", 0, &[]), sharded("shard=a"), disabled].iter().any(would_fight));
}
