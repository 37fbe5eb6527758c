//! The kinds of well-known operators.

mod argo;
mod cert_manager;
mod crossplane;
mod flux;
mod gateway;
mod keda;
mod minio;
mod postgres;
mod prometheus;
mod rollout;
mod secrets;
mod snapshot;
mod strimzi;
#[cfg(test)]
mod tests;

use super::Check;

pub(super) fn check_for(group: &str, kind: &str) -> Option<Check> {
    Some(match (group, kind) {
        ("argoproj.io", "AnalysisRun" | "Experiment") => argo::analysis,
        ("argoproj.io", "ApplicationSet") => argo::application_set,
        ("argoproj.io", "CronWorkflow") => argo::cron_workflow,
        ("argoproj.io", "EventBus" | "EventSource" | "Sensor") => argo::events,
        ("argoproj.io", "Rollout") => rollout::check,
        ("argoproj.io", "Workflow") => argo::workflow,
        ("bitnami.com", "SealedSecret") => secrets::sealed,
        ("cert-manager.io", "Certificate") => cert_manager::certificate,
        ("cert-manager.io", "ClusterIssuer" | "Issuer") => cert_manager::issuer,
        ("external-secrets.io", "ClusterExternalSecret") => secrets::cluster_external,
        ("external-secrets.io", "ClusterSecretStore" | "ExternalSecret" | "PushSecret" | "SecretStore") => {
            secrets::external
        }
        ("gateway.networking.k8s.io", "Gateway") => gateway::gateway,
        ("gateway.networking.k8s.io", "GatewayClass") => gateway::class,
        ("gateway.networking.k8s.io", "GRPCRoute" | "HTTPRoute") => gateway::route,
        ("helm.toolkit.fluxcd.io", "HelmRelease")
        | ("image.toolkit.fluxcd.io", "ImagePolicy" | "ImageRepository" | "ImageUpdateAutomation")
        | ("kustomize.toolkit.fluxcd.io", "Kustomization")
        | ("notification.toolkit.fluxcd.io", "Receiver")
        | ("source.toolkit.fluxcd.io", "Bucket" | "GitRepository" | "HelmChart" | "HelmRepository" | "OCIRepository") => {
            flux::check
        }
        (
            "kafka.strimzi.io",
            "Kafka" | "KafkaBridge" | "KafkaConnect" | "KafkaConnector" | "KafkaTopic" | "KafkaUser",
        ) => strimzi::check,
        ("keda.sh", "ScaledJob" | "ScaledObject") => keda::check,
        ("minio.min.io", "Tenant") => minio::tenant,
        ("monitoring.coreos.com", "Prometheus") => prometheus::check,
        ("postgresql.cnpg.io", "Cluster") => postgres::cluster,
        ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent") => snapshot::check,
        _ if group.ends_with(".crossplane.io") || group.ends_with(".upbound.io") => crossplane::check,
        _ => return None,
    })
}
