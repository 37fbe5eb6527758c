//! The kinds of Flux that are not run, and which of its controllers can stay for each.

use wharf_manifest::{GroupKind, Object};

use super::{Note, Setup, Topic};
use crate::Kind;
use crate::rival::{Program, SELECTOR_FLAG, is_instance, would_fight};

const IMAGE: &str = "image.toolkit.fluxcd.io";
const NOTIFICATION: &str = "notification.toolkit.fluxcd.io";
const OPERATOR: &str = "fluxcd.controlplane.io";
const WATCHER: &str =
    "Keep source-watcher, and install Wharfinger with --artifacts, so that it can download the sources";

/// Group, kind and cure.
const KEPT: [(&str, &str, &str); 6] = [
    (IMAGE, "ImageRepository", "Keep image-reflector-controller, which needs none of the others"),
    (IMAGE, "ImagePolicy", "Keep image-reflector-controller, which needs none of the others"),
    (IMAGE, "ImageUpdateAutomation", "Keep image-automation-controller. Wharfinger applies what it commits"),
    (NOTIFICATION, "Receiver", "Keep notification-controller. Wharfinger answers the requests that it makes"),
    ("source.extensions.fluxcd.io", "ArtifactGenerator", WATCHER),
    (OPERATOR, "ResourceSet", "Keep the Flux Operator. Wharfinger runs the objects that it makes"),
];

pub fn other_kinds() -> impl Iterator<Item = GroupKind> {
    let special = [(Kind::SOURCE_GROUP, "Bucket"), (NOTIFICATION, "Alert"), (OPERATOR, "FluxInstance")];
    KEPT.into_iter()
        .map(|(group, kind, _)| (group, kind))
        .chain(special)
        .map(|(group, kind)| GroupKind::new(group, kind))
}

pub fn note(object: &Object, setup: &Setup) -> Option<Note> {
    let key = object.key();
    if is_instance(&key) {
        let cure = "Annotate it with fluxcd.controlplane.io/reconcile=disabled, in Git if it is there, before you stop \
            them. Do not delete it, which uninstalls Flux with its definitions";
        let problem = "the Flux Operator would start Flux's controllers again";
        return would_fight(object).then(|| Topic::StopsTheMove.of(key, problem, cure));
    }
    if key.is(NOTIFICATION, "Alert") {
        let problem =
            "Wharfinger sends nothing to notification-controller, so it falls silent for what Wharfinger runs";
        let cure = "No controller of Flux can stay for that. Alert on Wharfinger's metrics or on its Kubernetes Events";
        return Some(Topic::Unsupported.of(key, problem, cure));
    }
    if key.is(Kind::SOURCE_GROUP, "Bucket") {
        let mut shards = setup.controllers.iter().filter(|it| it.program == Program::Source && it.keeps_to_labelled());
        let cure = format!(
            "Keep source-controller for the Buckets alone: label them sharding.fluxcd.io/key=buckets, and give it \
             --{SELECTOR_FLAG}=sharding.fluxcd.io/key=buckets"
        );
        return (!shards.any(|it| it.claims(object)))
            .then(|| Topic::StaysWithFlux.of(key, "Wharfinger does not run it", cure));
    }
    let (.., cure) = KEPT.iter().find(|(group, kind, _)| key.is(group, kind))?;
    Some(Topic::StaysWithFlux.of(key, "Wharfinger does not run it", cure))
}
