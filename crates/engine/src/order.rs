//! The order of a sync: by wave, then by kind.

use std::collections::{BTreeMap, BTreeSet};

use wharf_manifest::{GroupKind, ObjectKey};

use crate::desired::Declaration;

/// What others need comes first. This is Argo CD's order.
const KINDS: [&str; 30] = [
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
];

/// A custom resource comes after all of Kubernetes' own kinds, even if it shares a name with one.
pub fn rank(key: &ObjectKey) -> usize {
    KINDS.iter().position(|kind| *kind == key.kind && !key.group_kind().is_custom()).unwrap_or(KINDS.len())
}

/// Each object's wave. A Namespace or a definition moves forward to the first wave that needs it.
pub(crate) fn waves(declaration: &Declaration) -> BTreeMap<&ObjectKey, i64> {
    let mut by_namespace: BTreeMap<&str, i64> = BTreeMap::new();
    let mut by_kind: BTreeMap<GroupKind, i64> = BTreeMap::new();
    for (key, desired) in &declaration.objects {
        let wave = desired.handling.wave;
        for first in
            [by_namespace.entry(&key.namespace).or_insert(wave), by_kind.entry(key.group_kind()).or_insert(wave)]
        {
            *first = wave.min(*first);
        }
    }
    let mut waves = BTreeMap::new();
    for (key, desired) in &declaration.objects {
        let needed = match desired.defines() {
            Some(kind) => by_kind.get(&kind),
            None => by_namespace.get(key.name.as_str()).filter(|_| key.is_namespace()),
        };
        waves.insert(key, desired.handling.wave.min(needed.copied().unwrap_or(i64::MAX)));
    }
    waves
}

/// Prunes run the waves backwards: what was applied last goes first.
pub(crate) fn reversed(waves: &BTreeSet<i64>) -> BTreeMap<i64, i64> {
    waves.iter().copied().zip(waves.iter().rev().copied()).collect()
}
