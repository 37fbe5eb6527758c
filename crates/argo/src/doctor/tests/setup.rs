//! Findings about apps and settings.

use wharf_manifest::GroupKind;

use super::*;
use crate::admission::Rules;
use crate::doctor::SetReview;

fn ruled(setup: Setup) -> Setup {
    let (settings, none) = (setup.settings.at("argocd"), Default::default());
    Setup { rules: Some(Rules::read(&settings, &none, &none, &[])), settings, ..setup }
}

fn excluding(kinds: &[&str]) -> Setup {
    let map = marked("ConfigMap", "settings", crate::MANAGER);
    let served = [("", "Endpoints"), ("cilium.io", "CiliumIdentity"), ("", "PersistentVolumeClaim")];
    Setup {
        settings: settings(json!({
            "resource.exclusions": json!([{"kinds": kinds}]).to_string(),
            "resource.customizations.ignoreResourceUpdates.all": "jsonPointers: [/status]",
        })),
        served: served.iter().map(|(group, kind)| GroupKind::new(group, kind)).collect(),
        ..setup(vec![app("shop", &[&map], json!({}))], &[&map])
    }
}

#[test]
fn a_stock_installation_has_no_finding() {
    assert_eq!(examine(&excluding(&["Endpoints", "CiliumIdentity"])), []);
}

#[test]
fn exclusions_ignore_rules_and_options_can_go() {
    assert!(problems(&excluding(&["PersistentVolumeClaim"]), Check::Workaround).contains("has PersistentVolumeClaim."));
    let rule = json!({"kind": "PersistentVolumeClaim", "jsonPointers": ["/spec/volumeName", "/spec/resources"]});
    let spec = json!({"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}});
    let told = problems(&setup(vec![app("shop", &[], json!({"spec": spec}))], &[]), Check::Workaround);
    assert!(told.contains("has /spec/volumeName of claims") && told.contains("RespectIgnoreDifferences"), "{told}");
}

#[test]
fn each_obstacle_to_a_takeover_is_named() {
    for (patch, words) in [
        (json!({"spec": {"destination": {"server": "https://far.example.com"}}}), "far.example.com"),
        (json!({"spec": {"source": {"helm": {"valeus": "a: b"}}}}), "source.helm.valeus"),
        (json!({"metadata": {"namespace": "team"}}), "application.namespaces"),
    ] {
        let told = problems(&ruled(setup(vec![app("shop", &[], patch)], &[])), Check::Unsupported);
        assert!(told.contains(words) && told.lines().count() == 1, "{told}");
    }
}

#[test]
fn a_project_that_may_not_be_read_is_not_missing() {
    let unread = setup(vec![app("shop", &[], json!({"spec": {"project": "team"}}))], &[]);
    assert_eq!(examine(&unread), []);
    assert!(problems(&ruled(unread), Check::Unsupported).contains("team does not exist"));
}

#[test]
fn a_set_is_named_only_for_what_it_would_not_get() {
    let with = |generators: serde_json::Value, refusal: Option<&str>| {
        let object =
            json!({"kind": "ApplicationSet", "metadata": {"name": "fleet"}, "spec": {"generators": generators}});
        let review = SetReview { object: object.into(), refusal: refusal.map(str::to_owned), notes: Vec::new() };
        Setup { application_sets: vec![review], ..Setup::default() }
    };
    let supported = json!([{"list": {"elements": [{"plugin": {}}]}, "plugin": null}, {"pullRequest": {"gitlab": {}}}]);
    assert_eq!(examine(&with(supported.clone(), None)), []);
    assert!(problems(&with(supported, Some("no such function")), Check::Unsupported).contains("no such function"));
    let nested = json!([{"matrix": {"generators": [{"merge": {"generators": [{"plugin": {}}]}}, {"scmProvider": {"gitea": {}}}]}}]);
    let told = problems(&with(nested, Some("the first of them")), Check::Unsupported);
    assert!(
        told.contains("plugin generator") && told.contains("scmProvider.gitea") && told.lines().count() == 2,
        "{told}"
    );
}

#[test]
fn single_sign_on_is_a_finding_only_if_it_needs_a_dex() {
    let told = |data| problems(&Setup { settings: settings(data), ..Setup::default() }, Check::WorksDifferently);
    assert!(told(json!({"dex.config": "connectors: []"})).contains("runs none"));
    assert_eq!(told(json!({"dex.config": "connectors: []", "oidc.config": "name: a", "accounts.ci": "apiKey"})), "");
    assert!(told(json!({"users.anonymous.enabled": "true"})).contains("must sign in"));
}
