//! Findings about live objects.

use wharf_manifest::LAST_APPLIED;

use super::*;
use crate::MANAGER;

const CLAIM: &str = "PersistentVolumeClaim";

fn doomed(patch: Value, live: &[&Object]) -> Vec<String> {
    let findings = found(&setup(vec![app("shop", &[], patch)], live), Check::WouldPrune);
    findings.into_iter().map(|finding| finding.object.name).collect()
}

#[test]
fn strays_are_named_with_their_maker_and_data_first() {
    let (map, claim) = (marked("ConfigMap", "a", "operator"), marked(CLAIM, "z", "strimzi"));
    let findings = examine(&setup(vec![app("shop", &[], json!({}))], &[&map, &claim]));
    assert_eq!(findings.iter().map(|finding| finding.holds_data).collect::<Vec<_>>(), [true, false]);
    assert_eq!(findings[0].problem, "made by strimzi, goes with the next sync that prunes");
}

#[test]
fn what_argo_cd_spares_or_applied_is_no_stray() {
    let with = |kind, metadata: Value| patched(marked(kind, "x", "operator"), json!({"metadata": metadata}));
    let token = json!({"kubernetes.io/service-account.name": "a", "kubernetes.io/service-account.uid": "1"});
    for spared in [
        marked("ConfigMap", "x", MANAGER),
        marked("Endpoints", "x", "kube-controller-manager"),
        marked("Event", "x", "operator"),
        with("Pod", json!({"ownerReferences": [{"kind": "Job"}]})),
        with("Pod", json!({"annotations": {"helm.sh/hook": "test"}})),
        with("Secret", json!({"annotations": token})),
        options(marked(CLAIM, "x", "operator"), "Delete=false, Prune=false"),
    ] {
        assert_eq!(doomed(json!({}), &[&spared]), [""; 0], "{spared:?}");
    }
}

#[test]
fn a_stateful_sets_claims_have_an_inferred_parent() {
    let spec = json!({"apiVersion": "apps/v1", "spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}});
    let set = patched(marked("StatefulSet", "db", MANAGER), spec);
    let [a, b, c] = ["data-db-0", "old-data-db-12", "data-db-x"].map(|name| marked(CLAIM, name, "k"));
    assert_eq!(doomed(json!({}), &[&set, &a, &b, &c]), ["data-db-x"]);
}

#[test]
fn the_objects_option_beats_the_apps_and_must_be_exact() {
    let protective = json!({"spec": {"syncPolicy": {"syncOptions": ["Prune=false"]}}});
    let (plain, exposed) = (marked(CLAIM, "plain", "k"), options(marked(CLAIM, "exposed", "k"), "Prune=False"));
    assert_eq!(doomed(protective, &[&plain, &exposed]), ["exposed"]);
}

#[test]
fn apps_that_argo_cd_has_not_compared_or_no_longer_runs_have_no_strays() {
    let claim = marked(CLAIM, "data", "k");
    assert_eq!(doomed(json!({"status": null}), &[&claim]), [""; 0]);
    assert_eq!(
        doomed(json!({"metadata": {"annotations": {"wharfinger.dev/controller": "wharfinger"}}}), &[&claim]),
        [""; 0]
    );
}

#[test]
fn only_protections_that_argo_cd_misses_are_reported() {
    let (wrong, right) = (
        options(marked(CLAIM, "wrong", MANAGER), "prune=false"),
        options(marked(CLAIM, "right", MANAGER), "Prune=false"),
    );
    let shop = app("shop", &[&wrong, &right], json!({"spec": {"syncPolicy": {"syncOptions": ["Delete = confirm"]}}}));
    assert_eq!(
        problems(&setup(vec![shop], &[&wrong, &right]), Check::UnheededProtection),
        "PersistentVolumeClaim shop/wrong: what is written looks like Prune=false, but protects nothing\n\
         Application argocd/shop: what is written looks like Delete=confirm, but protects nothing\n"
    );
}

fn claim_problems(entry: Value, sync_options: &[&str]) -> String {
    let spec = json!({"volumeName": "pv", "storageClassName": "fast"});
    let metadata = json!({"annotations": {LAST_APPLIED: json!({"spec": spec}).to_string()}, "managedFields": [entry]});
    let claim = patched(marked(CLAIM, "data", ""), json!({"metadata": metadata, "spec": spec}));
    let shop = app("shop", &[&claim], json!({"spec": {"syncPolicy": {"syncOptions": sync_options}}}));
    problems(&setup(vec![shop], &[&claim]), Check::ClaimWouldFail)
}

#[test]
fn a_claim_fails_when_a_sync_would_unset_what_git_never_declared() {
    let entry = |manager: &str, operation: &str, annotation: &str| {
        let fields =
            json!({"f:metadata": {"f:annotations": {format!("f:{annotation}"): {}}}, "f:spec": {"f:volumeName": {}}});
        json!({"manager": manager, "operation": operation, "fieldsV1": fields})
    };
    let (by_hand, server_side) =
        (|| entry("kubectl-client-side-apply", "Update", LAST_APPLIED), "ServerSideApply=true");
    assert!(claim_problems(by_hand(), &[]).contains("a kubectl apply recorded spec.volumeName, which"));
    assert!(claim_problems(by_hand(), &[server_side]).contains("will inherit"));
    assert!(claim_problems(entry("velero", "Update", "other"), &["Replace=true"]).contains("Replace=true"));
    assert!(
        claim_problems(entry(MANAGER, "Apply", "pv.kubernetes.io/bind-completed"), &[server_side])
            .contains("has inherited")
    );
    assert_eq!(claim_problems(by_hand(), &[server_side, "ClientSideApplyMigration=false"]), "");
    assert_eq!(claim_problems(entry(MANAGER, "Update", LAST_APPLIED), &[]), "");
    assert_eq!(claim_problems(entry(MANAGER, "Apply", "other"), &[server_side]), "");
}

#[test]
fn apps_fight_only_within_one_cluster() {
    let map = marked("ConfigMap", "common", MANAGER);
    let far = json!({"spec": {"destination": {"server": "https://far.example.com"}}});
    let apps = vec![app("a", &[&map], json!({})), app("b", &[&map], json!({})), app("c", &[&map], far)];
    assert_eq!(problems(&setup(apps, &[]), Check::SharedObject), "ConfigMap shop/common: declared by a, b\n");
}

#[test]
fn dropping_a_workaround_from_a_pod_template_restarts_pods() {
    let template = json!({"metadata": {"annotations": {ANNOTATION: "Prune=false"}}});
    let spec = json!({"template": {"persistentVolumeClaim": template, "pod": template}});
    let pool = patched(
        marked("KafkaNodePool", "brokers", MANAGER),
        json!({"apiVersion": "kafka.strimzi.io/v1", "spec": spec}),
    );
    let findings = found(&setup(vec![app("shop", &[&pool], json!({}))], &[&pool]), Check::Workaround);
    let told: Vec<_> =
        findings.iter().map(|finding| (finding.problem.contains("template.pod."), finding.restarts_pods)).collect();
    assert_eq!(told, [(false, false), (true, true)]);
}
