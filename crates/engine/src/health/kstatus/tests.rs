use serde_json::json;
use wharf_manifest::yaml;

use super::*;

/// Each case is the fields that are laid over `base`, by their dotted paths.
#[track_caller]
fn check(api_version: &str, kind: &str, base: &str, cases: &[(&str, Status)]) {
    for (changes, expected) in cases {
        let metadata = json!({"name": "a", "generation": 2});
        let mut object = Object::new(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
        for fields in [base, changes] {
            for (path, value) in yaml::parse(&format!("{{{fields}}}")).unwrap().as_object().unwrap() {
                object.set(&path.split('.').collect::<Vec<_>>(), value.clone());
            }
        }
        assert_eq!(of(&object).status, *expected, "{kind} with {changes}: {}", of(&object).message);
    }
}

#[test]
fn any_kind_is_read_by_its_generation_and_conditions() {
    let cases = [
        ("", Current),
        ("metadata.deletionTimestamp: x, status.observedGeneration: 1", Terminating),
        ("status.observedGeneration: 1, status.conditions: [{type: Stalled, status: 'True'}]", InProgress),
        ("status.observedGeneration: 2, status.conditions: [{type: Ready, status: 'True'}]", Current),
        ("status.conditions: [{type: Ready, status: 'False'}]", InProgress),
        ("status.conditions: [{type: Ready, status: Unknown}]", InProgress),
        ("status.conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]", InProgress),
        ("status.conditions: [{type: Stalled, status: 'True'}, {type: Reconciling, status: 'True'}]", Failed),
        ("status.conditions: [{type: Stalled, status: 'False'}, {type: Synced, status: 'False'}]", Current),
        ("status.conditions: [1, null, x]", Current),
    ];
    check("example.com/v1", "Deployment", "", &cases);
}

#[test]
fn a_workload_is_current_when_all_its_counts_agree() {
    let counts = "spec.replicas: 2, status.replicas: 2, status.updatedReplicas: 2, status.readyReplicas: 2, \
        status.availableReplicas: 2, status.currentReplicas: 2, status.fullyLabeledReplicas: 2, \
        status.conditions: [{type: Available, status: 'True'}]";
    let common = [("", Current), ("status.readyReplicas: 1", InProgress), ("status.replicas: 3", InProgress)];
    ["Deployment", "StatefulSet", "ReplicaSet"].iter().for_each(|kind| check("apps/v1", kind, counts, &common));
    let rolled_out = "spec.progressDeadlineSeconds: 600, status.conditions: [{type: Available, status: 'True'}, \
        {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]";
    let cases = [
        ("status.updatedReplicas: 1", InProgress),
        ("status.availableReplicas: 1", InProgress),
        ("status.conditions: []", InProgress),
        ("spec.progressDeadlineSeconds: 600", InProgress),
        (rolled_out, Current),
        ("status.conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]", Failed),
    ];
    check("apps/v1", "Deployment", counts, &cases);
    let cases = [
        ("status.readyReplicas: 0, spec.updateStrategy.type: OnDelete", Current),
        ("status.updateRevision: b", InProgress),
        ("status.currentReplicas: 1", InProgress),
        (
            "status.updatedReplicas: 1, status.updateRevision: b, spec.updateStrategy.rollingUpdate.partition: 1",
            Current,
        ),
        ("status.updatedReplicas: 1, spec.updateStrategy.rollingUpdate.partition: 0", InProgress),
    ];
    check("apps/v1", "StatefulSet", counts, &cases);
    check(
        "apps/v1",
        "ReplicaSet",
        counts,
        &[("status.conditions: [{type: ReplicaFailure, status: 'True'}]", InProgress)],
    );
    let cases = [("", InProgress), ("status.observedGeneration: 2", Current)];
    check("apps/v1", "DaemonSet", "status.desiredNumberScheduled: 0", &cases);
    check("apps/v1", "DaemonSet", "status.observedGeneration: 2", &[("status.desiredNumberScheduled: 1", InProgress)]);
}

#[test]
fn a_job_is_waited_for_to_its_end_and_a_pod_is_not() {
    let cases = [
        ("status.startTime: x, status.active: 1", InProgress),
        ("spec.suspend: true", Current),
        ("status.conditions: [{type: Complete, status: 'True'}]", Current),
        ("status.conditions: [{type: Complete, status: 'False'}, {type: Failed, status: 'True'}]", Failed),
    ];
    check("batch/v1", "Job", "", &cases);
    let cases = [
        ("", InProgress),
        ("status.phase: Pending", InProgress),
        ("status.phase: Failed", Current),
        ("status.conditions: [{type: Ready, status: 'True'}]", Current),
        ("status.containerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}}]", Failed),
    ];
    check("v1", "Pod", "status.phase: Running", &cases);
}

#[test]
fn claims_services_and_definitions_have_rules_of_their_own() {
    check(
        "v1",
        "PersistentVolumeClaim",
        "",
        &[("status.phase: Pending", InProgress), ("status.phase: Bound", Current)],
    );
    check("v1", "Service", "spec.type: LoadBalancer", &[("", InProgress), ("spec.clusterIP: 10.0.0.1", Current)]);
    let cases = [
        ("status.conditions: [{type: Established, status: 'False', reason: Installing}]", InProgress),
        ("status.conditions: [{type: NamesAccepted, status: 'False'}]", Failed),
        ("status.conditions: [{type: NamesAccepted, status: 'True'}, {type: Established, status: 'True'}]", Current),
    ];
    check("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &cases);
}
