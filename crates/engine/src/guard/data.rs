//! Which objects hold data: deleting one loses something that Git cannot bring back.

use wharf_manifest::{FieldSet, Object, Path, managers};

use crate::observed::is_ours;

const DATA_KINDS: [(&str, &str); 10] = [
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("kafka.strimzi.io", "Kafka"),
    ("kafka.strimzi.io", "KafkaNodePool"),
    ("kafka.strimzi.io", "KafkaTopic"),
    ("minio.min.io", "Tenant"),
    ("postgresql.cnpg.io", "Backup"),
    ("postgresql.cnpg.io", "Cluster"),
    ("snapshot.storage.k8s.io", "VolumeSnapshot"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
];

pub fn holds_data(live: &Object) -> bool {
    DATA_KINDS.contains(&(live.group(), live.kind()))
        || takes_its_claims_along(live)
        || stands_for_cloud_resources(live)
        || has_keys_from_elsewhere(live)
}

fn takes_its_claims_along(live: &Object) -> bool {
    live.is("apps", "StatefulSet")
        && live.text(&["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]) == "Delete"
}

/// Crossplane's claims, composites and managed resources are of kinds that users define, so only their shape tells.
fn stands_for_cloud_resources(live: &Object) -> bool {
    let has = |path: &[&str]| !live.at(path).is_null();
    let composes =
        ["resourceRef", "resourceRefs", "compositionRef", "crossplane"].iter().any(|field| has(&["spec", field]));
    let policies = live.items(&["spec", "managementPolicies"]);
    let may_delete = policies.is_empty() || policies.iter().any(|policy| policy == "*" || policy == "Delete");
    composes || (has(&["spec", "forProvider"]) && live.text(&["spec", "deletionPolicy"]) != "Orphan" && may_delete)
}

/// A Secret whose values we wrote can be made again from Git. One that somebody else filled cannot.
fn has_keys_from_elsewhere(live: &Object) -> bool {
    let Some(data) = live.at(&["data"]).as_object().filter(|_| live.is("", "Secret")) else { return false };
    let ours: FieldSet = managers(live).filter(|entry| is_ours(entry.name())).map(|entry| entry.fields()).collect();
    // Owning `data` itself is not enough: Git may declare it empty, for an operator to fill.
    let is_listed = |field: &str, key: &str| ours.at(&Path::of_fields(&[field, key])).is_member();
    data.keys().any(|key| !is_listed("data", key) && !is_listed("stringData", key))
}
