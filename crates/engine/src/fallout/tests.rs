use serde_json::{Value, json};
use wharf_manifest::{Difference, Path};

use super::*;
use crate::compare::{Change, ChangeKind};
use crate::request::{Request, Validation, Verb};

/// Its name is its UID.
fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Object {
    let metadata = json!({"namespace": namespace, "name": name, "uid": name});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).into()
}

fn with(mut object: Object, path: &[&str], value: Value) -> Object {
    object.set(path, value);
    object
}

fn owned(object: Object, owners: &[&str]) -> Object {
    with(object, &["metadata", "ownerReferences"], owners.iter().map(|uid| json!({"uid": uid})).collect())
}

fn map(name: &str, owners: &[&str]) -> Object {
    owned(object("v1", "ConfigMap", "shop", name), owners)
}

fn volume(name: &str, claim_uid: &str, policy: &str) -> Object {
    let spec = json!({"persistentVolumeReclaimPolicy": policy, "claimRef": {"name": "claim", "uid": claim_uid}});
    with(object("v1", "PersistentVolume", "", name), &["spec"], spec)
}

fn deletion(object: &Object) -> Deletion {
    Deletion { key: object.key(), uid: object.uid().to_owned(), propagation: Propagation::Foreground }
}

fn census(objects: &[Object]) -> Census {
    let mut census = Census::default();
    objects.iter().for_each(|object| census.add_whole(object));
    census
}

/// The names of the casualties, with `!` for data.
fn lost(census: &Census, deletions: &[Deletion]) -> Vec<String> {
    let casualties = census.fallout(deletions).into_values().flat_map(|fallout| fallout.casualties);
    casualties.map(|lost| format!("{}{}", lost.key.name, if lost.data { "!" } else { "" })).collect()
}

fn lost_with_first(objects: &[Object]) -> Vec<String> {
    lost(&census(objects), &[deletion(&objects[0])])
}

#[test]
fn descendants_go_unless_an_owner_lives() {
    let all = [map("a", &[]), map("b", &[]), map("child", &["a"]), map("deep", &["child"]), map("both", &["a", "b"])];
    assert_eq!(lost_with_first(&all), ["child", "deep"]);
    assert_eq!(lost(&census(&all), &[deletion(&all[0]), deletion(&all[1])]), ["both", "child", "deep"]);
}

#[test]
fn a_cycle_ends_and_an_unlisted_owner_spares_nothing() {
    assert_eq!(lost_with_first(&[map("a", &["b"]), map("b", &["a", "unlisted"])]), ["b"]);
}

#[test]
fn owners_count_across_scopes_as_kubernetes_counts_them() {
    let role = |name, owners| owned(object("rbac.authorization.k8s.io/v1", "ClusterRole", "", name), owners);
    assert_eq!(lost_with_first(&[role("top", &[]), map("child", &["top"]), role("ignored", &["child"])]), ["child"]);
}

#[test]
fn orphaning_spares_children_but_not_the_volume() {
    let claim = object("v1", "PersistentVolumeClaim", "shop", "claim");
    let orphaning = [Deletion { propagation: Propagation::Orphan, ..deletion(&claim) }];
    let census = census(&[claim, map("child", &["claim"]), volume("disk", "claim", "Delete")]);
    assert_eq!(lost(&census, &orphaning), ["disk!"]);
    assert!(census.fallout(&orphaning)[&orphaning[0].key].data);
}

#[test]
fn a_namespace_takes_its_contents_and_their_volumes() {
    let all = [
        object("v1", "Namespace", "", "shop"),
        map("kube-root-ca.crt", &[]),
        map("settings", &[]),
        object("v1", "ConfigMap", "other", "elsewhere"),
        object("v1", "PersistentVolumeClaim", "shop", "claim"),
        volume("disk", "claim", "Delete"),
        volume("retained", "claim", "Retain"),
        volume("released", "an-earlier-claim", "Delete"),
    ];
    assert_eq!(lost_with_first(&all), ["disk!", "claim!", "settings"]);
}

#[test]
fn a_definition_takes_its_objects_and_a_snapshot_its_content() {
    let (version, name) = ("snapshot.storage.k8s.io/v1", "volumesnapshots.snapshot.storage.k8s.io");
    let content = |name, policy: &str| {
        let spec = json!({"deletionPolicy": policy, "volumeSnapshotRef": {"uid": "nightly"}});
        with(object(version, "VolumeSnapshotContent", "", name), &["spec"], spec)
    };
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name);
    let snapshot = object(version, "VolumeSnapshot", "shop", "nightly");
    let mut census = census(&[snapshot.clone(), content("content", "Delete"), content("retained", "Retain")]);
    census.add_definition(name.to_owned(), snapshot.group_kind());
    assert_eq!(lost(&census, &[deletion(&definition)]), ["nightly!", "content!"]);
}

#[test]
fn a_crossplane_claim_is_followed_once_it_has_been_read() {
    let labels = json!({"crossplane.io/claim-namespace": "shop", "crossplane.io/claim-name": "db"});
    let made = |kind, name| with(object("example.org/v1", kind, "", name), &["metadata", "labels"], labels.clone());
    let (claim, instance) = (object("example.org/v1", "Db", "shop", "db"), owned(made("Instance", "sql"), &["db-x"]));
    let (mut census, deletions) = (Census::default(), [deletion(&claim)]);
    for object in [&claim, &made("XDb", "db-x"), &instance, &made("XOther", "of-another-kind-of-claim")] {
        census.add_metadata(object);
    }
    assert_eq!(census.unread(&deletions), [(claim.group_kind(), "shop".to_owned())].into());

    let reference = json!({"apiVersion": "example.org/v1", "kind": "XDb", "name": "db-x"});
    census.add_whole(&with(claim, &["spec", "resourceRef"], reference));
    assert!(census.unread(&deletions).contains(&(instance.group_kind(), String::new())));
    census.add_whole(&with(instance, &["spec", "forProvider"], json!({})));
    assert_eq!(lost(&census, &deletions), ["sql!", "db-x"]);
}

#[test]
fn pods_restart_for_a_template_that_rolls_or_a_recreation() {
    let restarts = |body: &Object, kind, path: &[&str], propagation| {
        let request = Request {
            verb: Verb::Apply,
            body: body.clone(),
            manager: "",
            validation: Validation::Strict,
            confidential: false,
        };
        let differences = vec![Difference { path: Path::of_fields(path), before: None, after: Some(json!(1)) }];
        restarts(&Change { kind, request, then_apply: None, differences, rivals: Vec::new() }, propagation)
    };
    let (template, usual) = (&["spec", "template", "metadata", "labels", "a"], Propagation::Foreground);
    let (set, job) = (object("apps/v1", "StatefulSet", "shop", "db"), object("batch/v1", "Job", "shop", "once"));
    let on_delete = with(set.clone(), &["spec", "updateStrategy", "type"], json!("OnDelete"));
    assert!(restarts(&set, ChangeKind::Update, template, usual));
    assert!(!restarts(&set, ChangeKind::Update, &["spec", "replicas"], usual));
    assert!(!restarts(&on_delete, ChangeKind::Update, template, usual));
    assert!(restarts(&job, ChangeKind::Recreate, template, usual));
    assert!(!restarts(&set, ChangeKind::Recreate, &["spec", "serviceName"], Propagation::Orphan));
    assert!(!restarts(&map("settings", &[]), ChangeKind::Recreate, &["data"], usual));
    assert!(restarts(&object("v1", "Pod", "shop", "one"), ChangeKind::Update, &["spec", "image"], usual));
}
