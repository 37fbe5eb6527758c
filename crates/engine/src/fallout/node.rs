//! What the census keeps of one object.

use wharf_manifest::{GroupKind, Object, ObjectKey, split_api_version};

use super::Tie;
use crate::guard::{Content, holds_data};

const SNAPSHOTS: &str = "snapshot.storage.k8s.io";

pub(super) struct Node {
    pub key: ObjectKey,
    /// More than its metadata was seen.
    pub whole: bool,
    pub data: bool,
    /// Nobody would miss it.
    pub disposable: bool,
    pub owners: Vec<String>,
    /// What it names as its composite, if it is a Crossplane claim.
    pub composite: Option<ObjectKey>,
    /// What it goes with although that is not its owner.
    attachment: Option<Tie>,
}

impl Node {
    pub fn of_metadata(object: &Object) -> Self {
        let Content { stake, owners, disposable } = Content::of(object);
        let claim = object.label("crossplane.io/claim-namespace").zip(object.label("crossplane.io/claim-name"));
        let attachment = claim.map(|(namespace, name)| Tie::Claim(namespace.to_owned(), name.to_owned()));
        Self { key: stake.key, whole: false, data: holds_data(object), disposable, owners, composite: None, attachment }
    }

    pub fn of_whole(object: &Object) -> Self {
        let node = Self::of_metadata(object);
        let text = |field| object.text(&["spec", "resourceRef", field]);
        let composite = ObjectKey::new(split_api_version(text("apiVersion")).0, text("kind"), "", text("name"));
        Self {
            whole: true,
            composite: Some(composite).filter(|key| !key.name.is_empty()),
            attachment: binding(object).or(node.attachment),
            ..node
        }
    }

    pub fn ties(&self) -> impl Iterator<Item = Tie> {
        let places = [Tie::Namespace(self.key.namespace.clone()), Tie::Kind(self.key.group_kind())];
        self.owners.iter().cloned().map(Tie::Owner).chain(places).chain(self.attachment.clone())
    }
}

/// By UID, since a released volume still names its former claim.
fn binding(object: &Object) -> Option<Tie> {
    let (policy, reference) = match (object.group(), object.kind()) {
        ("", "PersistentVolume") => ("persistentVolumeReclaimPolicy", "claimRef"),
        (SNAPSHOTS, "VolumeSnapshotContent") => ("deletionPolicy", "volumeSnapshotRef"),
        _ => return None,
    };
    (object.text(&["spec", policy]) == "Delete").then(|| Tie::Binding(object.text(&["spec", reference, "uid"]).into()))
}

/// Whether only the spec of such an object tells what it goes with.
pub fn is_listed_whole(kind: &GroupKind) -> bool {
    matches!((kind.group.as_str(), kind.kind.as_str()), ("", "PersistentVolume") | (SNAPSHOTS, "VolumeSnapshotContent"))
}

/// Whether its body may show that it holds data, or that it is a Crossplane claim.
pub(super) fn body_matters(key: &ObjectKey) -> bool {
    let is_custom = key.group_kind().is_custom();
    is_custom || key.is_secret() || key.is("apps", "StatefulSet")
}
