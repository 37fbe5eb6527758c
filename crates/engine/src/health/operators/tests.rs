use crate::health::Status::{Degraded, Healthy, Progressing, Suspended, Unknown};
use crate::health::tests::{check, object};
use crate::health::{Status, assess};

/// Conditions written as `Type=Status/Reason@generation`.
fn conditions(short: &str) -> String {
    let one = |word: &str| {
        let (word, generation) = word.split_once('@').unwrap_or((word, "null"));
        let (name, rest) = word.split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        format!("{{type: {name}, status: '{status}', reason: '{reason}', observedGeneration: {generation}}}")
    };
    format!("conditions: [{}]", short.split_whitespace().map(one).collect::<Vec<_>>().join(", "))
}

/// The object is in its second generation.
#[track_caller]
fn by_conditions(group: &str, kind: &str, cases: &[(&str, Status)]) {
    for (short, status) in cases {
        let fields = format!("metadata: {{generation: 2}}, status: {{{}}}", conditions(short));
        check(&format!("{group}/v1"), kind, &[(&fields, *status, "")]);
    }
}

fn stale(short: &str) -> String {
    format!("metadata: {{generation: 2}}, status: {{observedGeneration: 1, {}}}", conditions(short))
}

#[test]
fn a_status_that_is_absent_or_malformed_is_progressing() {
    let kinds = "argoproj.io/AnalysisRun argoproj.io/ApplicationSet argoproj.io/Rollout argoproj.io/Sensor \
        argoproj.io/Workflow bitnami.com/SealedSecret cert-manager.io/Certificate cert-manager.io/Issuer \
        external-secrets.io/ClusterExternalSecret external-secrets.io/PushSecret gateway.networking.k8s.io/Gateway \
        gateway.networking.k8s.io/GRPCRoute helm.toolkit.fluxcd.io/HelmRelease kafka.strimzi.io/Kafka \
        keda.sh/ScaledJob minio.min.io/Tenant monitoring.coreos.com/Prometheus postgresql.cnpg.io/Cluster \
        s3.aws.upbound.io/Bucket snapshot.storage.k8s.io/VolumeSnapshot";
    for (group, kind) in kinds.split_whitespace().map(|kind| kind.split_once('/').unwrap()) {
        for fields in ["", "status: {}", "status: 7, spec: []", "status: {conditions: [7, null, {}], parents: [1]}"] {
            check(&format!("{group}/v1"), kind, &[(fields, Progressing, "")]);
        }
    }
}

#[test]
fn a_failure_shows_while_the_object_is_being_deleted() {
    let deleted =
        |short| format!("metadata: {{deletionTimestamp: '2026-01-02T03:04:05Z'}}, status: {{{}}}", conditions(short));
    let (stuck, going) = (deleted("Synced=False/ReconcileError"), deleted("Ready=True"));
    check("s3.aws.upbound.io/v1", "Bucket", &[(&stuck, Degraded, "ReconcileError"), (&going, Progressing, "deleted")]);
}

#[test]
fn child_apps_and_templates_have_no_health() {
    for kind in ["Application", "AnalysisTemplate", "WorkflowTemplate"] {
        assert_eq!(assess(&object("argoproj.io/v1alpha1", kind, "status: {phase: Failed}")), None);
    }
}

#[test]
#[rustfmt::skip]
fn rollouts() {
    let old = |strategy: &str, status: &str| format!(
        "spec: {{strategy: {strategy}}}, status: {{currentPodHash: b, updatedReplicas: 1, availableReplicas: 1, {status}}}"
    );
    check("argoproj.io/v1alpha1", "Rollout", &[
        ("metadata: {generation: 2}, status: {observedGeneration: '1', phase: Degraded}", Progressing, "seen"),
        ("metadata: {generation: 2}, status: {observedGeneration: 7f9c, phase: Healthy}", Healthy, ""),
        ("metadata: {annotations: {rollout.argoproj.io/workload-generation: '3'}}, spec: {workloadRef: {}}, \
          status: {workloadObservedGeneration: '2', phase: Healthy}", Progressing, "seen"),
        ("status: {phase: Degraded, message: aborted}", Degraded, "aborted"),
        ("status: {phase: Paused, controllerPause: true, pauseConditions: [{}]}", Suspended, ""),
        ("status: {phase: Paused, controllerPause: true}", Progressing, "resuming"),
        ("spec: {paused: true}", Suspended, "paused"),
        (&old("{canary: {}}", &conditions("Progressing=False/RolloutAborted")), Degraded, ""),
        (&old("{canary: {}}", "stableRS: a"), Progressing, "steps"),
        (&old("{canary: {}}", "stableRS: b, replicas: 2"), Progressing, "Old pods"),
        (&old("{canary: {trafficRouting: {}}}", "stableRS: b, replicas: 2"), Healthy, ""),
        (&old("{blueGreen: {}}", "blueGreen: {activeSelector: a}"), Progressing, "switch"),
        (&old("{blueGreen: {}}", "blueGreen: {activeSelector: b}, stableRS: a"), Progressing, "analysis"),
        (&old("{blueGreen: {}}", "blueGreen: {activeSelector: b}, stableRS: b"), Healthy, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_rest_of_argo() {
    check("argoproj.io/v1alpha1", "Experiment", &[
        ("status: {phase: Running}", Progressing, "Running"),
        ("status: {phase: Successful}", Healthy, ""),
        ("status: {phase: Error, message: no metrics}", Degraded, "no metrics"),
        ("status: {phase: Inconclusive}", Unknown, "Inconclusive"),
    ]);
    check("argoproj.io/v1alpha1", "Workflow", &[
        ("spec: {suspend: true}, status: {phase: Running}", Progressing, ""),
        ("status: {phase: Succeeded}", Healthy, ""),
        ("status: {phase: Failed}", Degraded, ""),
    ]);
    by_conditions("argoproj.io", "CronWorkflow", &[("", Healthy), ("SubmissionError=True", Degraded)]);
    by_conditions("argoproj.io", "Sensor", &[
        ("DependenciesProvided=True Deployed=Unknown", Progressing),
        ("Deployed=Unknown TriggersProvided=False", Degraded),
        ("Deployed=True TriggersProvided=True", Healthy),
    ]);
    by_conditions("argoproj.io", "ApplicationSet", &[
        ("ErrorOccurred=False ResourcesUpToDate=True", Healthy),
        ("ResourcesUpToDate=True RolloutProgressing=True", Progressing),
        ("RolloutProgressing=True ErrorOccurred=True", Degraded),
    ]);
}

#[test]
#[rustfmt::skip]
fn certificates_and_secrets() {
    by_conditions("cert-manager.io", "Certificate", &[
        ("Ready=True@2", Healthy),
        ("Ready=True@1", Progressing),
        ("Ready=False/Expired Issuing=True", Progressing),
        ("Ready=False/DoesNotExist", Progressing),
        ("Ready=False/DoesNotExist Issuing=False/Failed", Degraded),
    ]);
    by_conditions("cert-manager.io", "Issuer", &[("Ready=False@1", Progressing), ("Ready=False@2", Degraded)]);
    by_conditions("bitnami.com", "SealedSecret", &[("Synced=True", Healthy), ("Synced=False", Degraded)]);
    check("bitnami.com/v1alpha1", "SealedSecret", &[(&stale("Synced=True"), Progressing, "seen")]);
    by_conditions("external-secrets.io", "ExternalSecret", &[("Ready=True", Healthy), ("Ready=False", Degraded)]);
    by_conditions("external-secrets.io", "ClusterExternalSecret", &[
        ("NotReady=True Ready=True", Healthy),
        ("Ready=True NotReady=False", Healthy),
        ("Ready=True PartiallyReady=True", Degraded),
        ("Ready=False", Degraded),
    ]);
}

#[test]
#[rustfmt::skip]
fn crossplane() {
    by_conditions("rds.aws.upbound.io", "Instance", &[
        ("Synced=True Ready=False/Creating", Progressing),
        ("Synced=True@1 Ready=True", Progressing),
        ("Synced=True@2 Ready=True", Healthy),
        ("Ready=True LastAsyncOperation=False", Degraded),
        ("Ready=True Synced=False/ReconcilePaused", Progressing),
    ]);
    by_conditions("pkg.crossplane.io", "Provider", &[
        ("Installed=False/UnpackingPackage", Progressing),
        ("Installed=True", Progressing),
        ("Installed=True Healthy=Unknown", Progressing),
        ("Installed=True Healthy=True", Healthy),
        ("Installed=True Healthy=False", Degraded),
        ("Installed=False Healthy=True", Degraded),
    ]);
    by_conditions("pkg.crossplane.io", "Function", &[("Installed=False Healthy=True", Progressing)]);
    check("apiextensions.crossplane.io/v1", "EnvironmentConfig", &[("", Healthy, "")]);
    check("lambda.aws.upbound.io/v1", "CodeSigningConfig", &[
        ("spec: {forProvider: {}}", Progressing, ""),
        ("metadata: {annotations: {crossplane.io/paused: 'true'}}", Suspended, "paused"),
    ]);
}

#[test]
#[rustfmt::skip]
fn flux() {
    by_conditions("helm.toolkit.fluxcd.io", "HelmRelease", &[
        ("Ready=True@2 Released=True TestSuccess=True", Healthy),
        ("Ready=False@1", Progressing),
        ("Ready=Unknown Reconciling=True/Progressing", Progressing),
        ("Ready=False/UpgradeFailed Reconciling=True/ProgressingWithRetry", Degraded),
        ("Stalled=True/RetriesExceeded@2", Degraded),
    ]);
    check("source.toolkit.fluxcd.io/v1", "HelmRepository", &[
        ("spec: {suspend: true}", Suspended, ""),
        ("spec: {type: oci}", Healthy, ""),
        (&stale("Ready=True"), Progressing, "seen"),
        (&stale("Ready=False/Failed@2"), Degraded, "Failed"),
    ]);
}

#[test]
#[rustfmt::skip]
fn gateways_and_routes() {
    const GROUP: &str = "gateway.networking.k8s.io";
    by_conditions(GROUP, "GatewayClass", &[("Accepted=Unknown/Pending", Progressing), ("Accepted=True", Healthy)]);
    by_conditions(GROUP, "Gateway", &[
        ("Accepted=True Programmed=True", Healthy),
        ("Accepted=True@1 Programmed=True@1", Progressing),
        ("Accepted=True Programmed=False/AddressNotAssigned", Progressing),
        ("Programmed=False Accepted=False/Invalid", Degraded),
    ]);
    let listener = format!("status: {{{}, listeners: [{{name: web, {}}}]}}", conditions("Programmed=True"), conditions("Conflicted=True/HostnameConflict"));
    check(&format!("{GROUP}/v1"), "Gateway", &[(&listener, Degraded, "Listener web: HostnameConflict")]);
    let parents = |a: &str, b: &str| format!(
        "metadata: {{generation: 2}}, status: {{parents: [{{parentRef: {{name: a}}, {}}}, {{{}}}]}}", conditions(a), conditions(b)
    );
    check(&format!("{GROUP}/v1"), "HTTPRoute", &[
        (&parents("Accepted=False@1", "Accepted=True@2"), Healthy, ""),
        (&parents("Accepted=True@1", "Accepted=True@1"), Progressing, "seen"),
        (&parents("Accepted=True ResolvedRefs=False/BackendNotFound", "Accepted=True"), Degraded, "Parent a: Backend"),
    ]);
}

#[test]
#[rustfmt::skip]
fn scalers_and_monitors() {
    by_conditions("keda.sh", "ScaledObject", &[
        ("Ready=Unknown Active=Unknown", Progressing),
        ("Ready=Unknown/PartialTriggerError", Degraded),
        ("Ready=True Active=False", Healthy),
        ("Ready=True Fallback=True", Degraded),
        ("Ready=True Paused=True", Suspended),
    ]);
    by_conditions("monitoring.coreos.com", "Prometheus", &[
        ("Available=True@2 Reconciled=True@2", Healthy),
        ("Available=True@1", Progressing),
        ("Available=Degraded/SomePodsNotReady", Progressing),
        ("Available=False/NoPodReady", Degraded),
        ("Available=True Reconciled=False", Degraded),
    ]);
    check("monitoring.coreos.com/v1", "Prometheus", &[("spec: {paused: true}", Suspended, "")]);
}

#[test]
#[rustfmt::skip]
fn data_services() {
    by_conditions("kafka.strimzi.io", "Kafka", &[
        ("Warning=True Ready=True", Healthy),
        ("NotReady=True/Creating", Progressing),
        ("NotReady=True/TimeoutException", Degraded),
        ("ReconciliationPaused=True", Suspended),
    ]);
    check("kafka.strimzi.io/v1", "KafkaTopic", &[
        (&stale("Ready=True"), Progressing, "seen"),
        (&format!("status: {{{}}}", conditions("Ready=False/KafkaError")), Degraded, "KafkaError"),
    ]);
    check("minio.min.io/v2", "Tenant", &[
        ("status: {currentState: Initialized}", Healthy, ""),
        ("status: {currentState: Waiting for Pods to be ready}", Progressing, "Pods"),
        ("status: {currentState: Different versions across MinIO Zones}", Degraded, "versions"),
    ]);
    check("postgresql.cnpg.io/v1", "Cluster", &[
        ("status: {phase: Cluster in healthy state}", Healthy, ""),
        ("status: {phase: Applying configuration}", Progressing, ""),
        ("status: {phase: Failing over, phaseReason: to db-2}", Degraded, "Failing over: to db-2"),
        ("status: {phase: Cluster is unrecoverable and needs manual intervention}", Degraded, ""),
        ("metadata: {annotations: {cnpg.io/reconciliationLoop: disabled}}", Suspended, ""),
    ]);
    by_conditions("postgresql.cnpg.io", "Cluster", &[("cnpg.io/hibernation=True", Suspended)]);
    check("snapshot.storage.k8s.io/v1", "VolumeSnapshot", &[
        ("status: {readyToUse: true}", Healthy, ""),
        ("status: {readyToUse: false, error: {message: no class}}", Degraded, "no class"),
    ]);
}
