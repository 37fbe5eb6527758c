use std::fs;
use std::path::Path;

use wharf_manifest::{GroupKind, Object, yaml};

use super::Status::{Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
use super::{Status, assess, has_check};

pub(super) fn object(api_version: &str, kind: &str, fields: &str) -> Object {
    Object::new(yaml::parse(&format!("{{apiVersion: {api_version}, kind: {kind}, {fields}}}")).unwrap())
}

/// Each case is an object's fields, its status, and a part of its message.
#[track_caller]
pub(super) fn check(api_version: &str, kind: &str, cases: &[(&str, Status, &str)]) {
    for (fields, status, message) in cases {
        let object = object(api_version, kind, fields);
        let health = assess(&object).unwrap();
        assert!(has_check(&object.group_kind()));
        assert_eq!(health.status, *status, "{fields}");
        assert!(health.message.contains(message), "{fields}: {}", health.message);
    }
}

const UNSEEN: (&str, Status, &str) =
    ("metadata: {generation: 2}, status: {observedGeneration: 1}", Progressing, "seen");

#[test]
fn statuses_run_from_best_to_worst() {
    let all = [Healthy, Suspended, Progressing, Missing, Degraded, Unknown];
    assert!(all.is_sorted());
    assert_eq!(all.map(Status::as_str).join(" "), "Healthy Suspended Progressing Missing Degraded Unknown");
}

#[test]
fn other_kinds_have_health_only_while_terminating() {
    assert!(!has_check(&GroupKind::new("serving.knative.dev", "Service")));
    assert_eq!(assess(&object("serving.knative.dev/v1", "Service", "")), None);
    let leaving = object("v1", "ConfigMap", "metadata: {deletionTimestamp: '2026-01-02T03:04:05Z'}");
    assert_eq!(assess(&leaving).unwrap().status, Progressing);
}

#[test]
#[rustfmt::skip]
fn a_deleted_hook_keeps_its_outcome() {
    let deleted = |finalizer: &str| format!(
        "metadata: {{deletionTimestamp: '2026-01-02T03:04:05Z', finalizers: [{finalizer}]}}, status: {{phase: Failed}}"
    );
    check("v1", "Pod", &[
        (&deleted("argocd.argoproj.io/hook-finalizer"), Degraded, ""),
        (&deleted("example.com/other"), Progressing, "deleted"),
    ]);
}

#[test]
#[rustfmt::skip]
fn deployments() {
    check("apps/v1", "Deployment", &[
        UNSEEN,
        ("metadata: {generation: 2}, spec: {paused: true}", Suspended, "paused"),
        ("status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}", Degraded, "deadline"),
        ("metadata: {generation: 1}, status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}", Progressing, "seen"),
        ("spec: {replicas: 3}, status: {updatedReplicas: 1}", Progressing, "1 of 3 pods are updated"),
        ("spec: {replicas: 1}, status: {replicas: 3, updatedReplicas: 1}", Progressing, "stop: 2"),
        ("spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1}", Progressing, "0 of 1 pods are available"),
        ("spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}", Healthy, ""),
        ("spec: {replicas: 0}", Healthy, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn replica_sets_and_daemon_sets() {
    check("apps/v1", "ReplicaSet", &[
        UNSEEN,
        ("status: {conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}", Degraded, "quota"),
        ("spec: {replicas: 2}, status: {availableReplicas: 1}", Progressing, "1 of 2"),
        ("spec: {replicas: 2}, status: {availableReplicas: 2}", Healthy, ""),
    ]);
    check("apps/v1", "DaemonSet", &[
        UNSEEN,
        ("status: {desiredNumberScheduled: 2, numberAvailable: 2}", Progressing, "updated"),
        ("status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2}", Progressing, "available"),
        ("status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}", Healthy, ""),
        ("spec: {updateStrategy: {type: OnDelete}}, status: {desiredNumberScheduled: 2}", Healthy, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn stateful_sets() {
    let rolling = |strategy: &str| format!(
        "spec: {{replicas: 3, updateStrategy: {strategy}}}, \
         status: {{observedGeneration: 1, readyReplicas: 3, updatedReplicas: 1, currentRevision: a, updateRevision: b}}"
    );
    check("apps/v1", "StatefulSet", &[
        UNSEEN,
        ("", Progressing, "seen"),
        ("spec: {replicas: 2}, status: {observedGeneration: 1, readyReplicas: 1}", Progressing, "1 of 2 pods are ready"),
        ("spec: {replicas: 2}, status: {observedGeneration: 1, readyReplicas: 2}", Healthy, ""),
        (&rolling("{type: RollingUpdate}"), Progressing, "revision b"),
        (&rolling("{rollingUpdate: {partition: 0}}"), Progressing, "1 of 3 pods are updated"),
        (&rolling("{rollingUpdate: {partition: 2}}"), Healthy, ""),
        (&rolling("{rollingUpdate: {partition: 9}}"), Healthy, ""),
        (&rolling("{type: OnDelete}"), Healthy, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn pods() {
    let pulling = "status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]}";
    let ready = "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}";
    let asking = |more: &str| format!(
        "metadata: {{annotations: {{argocd.argoproj.io/ignore-restart-policy: 'true', {more}}}}}, spec: {{restartPolicy: Never}}"
    );
    let ended = |how: &str| format!("status: {{phase: Failed, containerStatuses: [{{name: a, state: {{terminated: {how}}}}}]}}");
    check("v1", "Pod", &[
        ("status: {phase: Pending}", Progressing, ""),
        (&format!("spec: {{restartPolicy: Always}}, {pulling}"), Degraded, "ErrImagePull"),
        (&format!("spec: {{restartPolicy: Never}}, {pulling}"), Progressing, ""),
        (&format!("spec: {{restartPolicy: Always}}, {ready}"), Healthy, ""),
        (&format!("spec: {{restartPolicy: OnFailure}}, {ready}"), Progressing, ""),
        (&format!("{}, {ready}", asking("")), Healthy, ""),
        (&format!("{}, {pulling}", asking("")), Degraded, "ErrImagePull"),
        (&format!("{}, {ready}", asking("helm.sh/hook: pre-install")), Progressing, ""),
        ("status: {phase: Running}", Progressing, ""),
        ("status: {phase: Running, containerStatuses: [{lastState: {terminated: {exitCode: 1}}}]}", Degraded, ""),
        ("status: {phase: Succeeded}", Healthy, ""),
        ("status: {phase: Failed, message: evicted}", Degraded, "evicted"),
        (&ended("{exitCode: 3}"), Degraded, "Container a exited with code 3"),
        (&ended("{exitCode: 137, reason: OOMKilled}"), Degraded, "memory"),
        ("status: 7", Unknown, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn jobs() {
    check("batch/v1", "Job", &[
        ("status: {active: 1}", Progressing, ""),
        ("status: {conditions: [{type: Complete, status: 'True'}]}", Healthy, ""),
        ("status: {conditions: [{type: Failed, status: 'True', message: limit}]}", Degraded, "limit"),
        ("status: {conditions: [{type: Suspended, status: 'True'}]}", Suspended, ""),
        ("status: {conditions: [{type: Suspended, status: 'False'}]}", Progressing, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn claims_addresses_and_aggregated_apis() {
    check("v1", "PersistentVolumeClaim", &[
        ("status: {phase: Bound}", Healthy, ""),
        ("status: {phase: Pending}", Progressing, "volume"),
        ("status: {phase: Lost}", Degraded, "gone"),
        ("", Unknown, ""),
    ]);
    check("v1", "Service", &[
        ("spec: {type: NodePort}", Healthy, ""),
        ("spec: {type: LoadBalancer}", Progressing, "address"),
        ("spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}", Healthy, ""),
    ]);
    check("networking.k8s.io/v1", "Ingress", &[
        ("", Progressing, "address"),
        ("status: {loadBalancer: {ingress: [{}]}}", Healthy, ""),
    ]);
    check("apiregistration.k8s.io/v1", "APIService", &[
        ("", Progressing, ""),
        ("status: {conditions: [{type: Available, status: 'False', message: no endpoints}]}", Progressing, "no endpoints"),
        ("status: {conditions: [{type: Available, status: 'True'}]}", Healthy, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn autoscalers() {
    let able = r#"{"type": "AbleToScale", "status": "True"}"#;
    let inactive = |reason: &str| format!("status: {{conditions: [{able}, {{type: ScalingActive, status: 'False', reason: {reason}}}]}}");
    check("autoscaling/v2", "HorizontalPodAutoscaler", &[
        ("", Progressing, ""),
        (&inactive("ScalingDisabled"), Healthy, ""),
        (&inactive("FailedGetResourceMetric"), Healthy, ""),
        ("status: {conditions: [{type: ScalingActive, reason: InvalidSelector, message: selector}]}", Degraded, "selector"),
        ("status: {conditions: [{type: AbleToScale, status: 'False', reason: FailedGetScale}]}", Degraded, ""),
    ]);
    let annotated = |json: &str| format!("metadata: {{annotations: {{autoscaling.alpha.kubernetes.io/conditions: '{json}'}}}}");
    check("autoscaling/v1", "HorizontalPodAutoscaler", &[
        ("", Progressing, ""),
        (&annotated(&format!("[{able}]")), Healthy, ""),
        (&annotated("["), Unknown, "JSON"),
    ]);
}

/// Argo CD's own fixtures are not ours to ship, so they are used only where they lie beside the workspace.
#[test]
fn agrees_with_argo_cd_on_its_fixtures() {
    ["health-builtin", "health-custom"].into_iter().for_each(agrees_with_table);
}

fn agrees_with_table(name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/argocd").join(name);
    if !folder.is_dir() {
        println!("skipped: there is no {}", folder.display());
        return;
    }
    let table = fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let rows: Vec<_> = table.lines().skip(1).map(|row| row.split_once('\t').unwrap()).collect();
    let verdict = |file: &str| {
        let object = Object::new(yaml::parse(&fs::read_to_string(folder.join(file)).unwrap()).unwrap());
        assess(&object).map_or("None", |health| health.status.as_str())
    };
    let wrong: Vec<_> = rows.iter().filter(|(file, expected)| verdict(file) != *expected).collect();
    println!("{} of {} verdicts agree", rows.len() - wrong.len(), rows.len());
    assert!(!rows.is_empty() && wrong.is_empty(), "{wrong:?}");
}
