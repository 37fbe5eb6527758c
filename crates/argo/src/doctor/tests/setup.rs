//! Findings about apps and settings.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wharf_manifest::GroupKind;

use super::*;
use crate::doctor::Credential;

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
        (json!({"spec": {"destination": {"server": "https://far.example.com"}}}), "only to its own cluster"),
        (json!({"spec": {"source": {"helm": {"values": "a: b"}}}}), "source.helm.values"),
        (json!({"spec": {"source": {"repoURL": "git@example.com:a/b"}}}), "only over HTTP(S)"),
        (json!({"spec": {"source": {"targetRevision": "1.*"}}}), "version range"),
        (json!({"metadata": {"namespace": "team"}}), "only the apps in the namespace argocd"),
        (json!({"status": {"resources": [{"kind": "Job", "name": "migrate", "hook": true}]}}), "hooks: Job migrate"),
    ] {
        let told = problems(&setup(vec![app("shop", &[], patch)], &[]), Check::Unsupported);
        assert!(told.contains(words) && told.lines().count() == 1, "{told}");
    }
}

#[test]
fn a_project_that_may_not_be_read_is_not_missing() {
    let unread = setup(vec![app("shop", &[], json!({"spec": {"project": "team"}}))], &[]);
    assert_eq!(examine(&unread), []);
    let read = Setup { projects: Some(Default::default()), ..unread };
    assert!(problems(&read, Check::Unsupported).contains("team does not exist"));
}

#[test]
fn credentials_are_named_and_never_shown() {
    let data = json!({"url": STANDARD.encode("https://me:llama@git.example.com/team"), "password": "bGxhbWE="});
    let labels = json!({"argocd.argoproj.io/secret-type": "repo-creds"});
    let secret = patched(marked("Secret", "team-login", ""), json!({"metadata": {"labels": labels}, "data": data}));
    let ssh = json!({"spec": {"source": {"repoURL": "ssh://me:llama@example.com/a"}}});
    let apps = vec![app("shop", &[], json!({})), app("other", &[], ssh)];
    let told = problems(
        &Setup { credentials: Credential::of(&secret).into_iter().collect(), ..setup(apps, &[]) },
        Check::Unsupported,
    );
    assert!(told.contains("Secret shop/team-login") && told.lines().count() == 2 && !told.contains("llama"), "{told}");
}
